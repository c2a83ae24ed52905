"""The cookies of one request, and those that its response sets."""

from datetime import timedelta
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import Response


class Cookies:
    def __init__(self, request: Request, public_url: str) -> None:
        self._received = request.cookies
        self._secure = public_url.startswith("https:")
        # With this prefix, a neighbouring subdomain cannot plant a cookie of ours.
        self._prefix = "__Host-stepwell_" if self._secure else "stepwell_"
        self._changes: dict[str, tuple[str, timedelta | None]] = {}

    def get(self, name: str) -> str:
        if name in self._changes:
            return self._changes[name][0]
        return self._received.get(self._prefix + name, "")

    def set(self, name: str, value: str, keep: timedelta | None = None) -> None:
        """Sets a cookie on the response. Without `keep`, it lasts until the browser closes."""
        self._changes[name] = (value, keep)

    def clear(self, name: str) -> None:
        self.set(name, "", timedelta(0))

    @property
    def zone(self) -> str:
        """Returns the browser's time zone, from the cookie that the page's script sets."""
        return unquote(self._received.get("stepwell_zone", ""))

    def send(self, response: Response) -> None:
        for name, (value, keep) in self._changes.items():
            seconds = None if keep is None else int(keep.total_seconds())
            response.set_cookie(self._prefix + name, value, seconds, secure=self._secure, httponly=True)
