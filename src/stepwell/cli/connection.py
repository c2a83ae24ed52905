"""Calling operations from a command: on the local data as its operator, or on a running server."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast
from urllib.parse import quote

import httpx2

from stepwell.cli.options import Target
from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.errors import Problem, Refusal, invalid, not_found
from stepwell.core.jsondata import JsonObject, dumps, require_storable
from stepwell.core.settings import Settings
from stepwell.core.text import hint
from stepwell.operations.files import QUIET, Download, Progress

if TYPE_CHECKING:
    from stepwell.app import App

_API = "/api/v1"
_IN_PATH = re.compile(r"\{(\w+)\}")


class Unreachable(ConnectionError):
    """No answer came from a Stepwell server. Trying again may help."""


@dataclass(frozen=True)
class InProcess:
    app: "App"
    caller: Caller

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        return self.app.invoker.invoke(self.caller, name, arguments)

    def upload(
        self, name: str, arguments: JsonObject, file: IO[bytes], progress: Progress = QUIET
    ) -> JsonObject:
        return self.app.invoker.invoke(self.caller, name, arguments, file=file, progress=progress)

    def download(
        self, name: str, arguments: JsonObject, out: IO[bytes], progress: Progress = QUIET
    ) -> Mapping[str, str]:
        """Writes an operation's file, and gives the headers that it would be sent with."""
        declared = cast(Download, self.app.invoker.operations[name].file)
        return declared.attachment(self.upload(name, arguments, out, progress)).headers


class Remote:
    def __init__(self, url: str) -> None:
        token = os.environ.get("STEPWELL_TOKEN", "").strip()
        if not (token and token.isascii() and token.isprintable()):
            advice = "Put a service key or an API token in STEPWELL_TOKEN, to use with --url."
            raise Refusal("UNAUTHENTICATED", advice)
        self.url = url.rstrip("/").removesuffix(_API)
        try:
            self.http = httpx2.Client(
                base_url=self.url + _API,
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx2.Timeout(600, connect=10),
            )
        except httpx2.InvalidURL as error:
            raise invalid("--url", [Problem((), str(error))]) from None

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        method, path, rest = self._route(name, arguments)
        if method == "GET":
            return self.send(method, path, params=_query(rest))
        return self.send(method, path, json=rest)

    def upload(
        self, name: str, arguments: JsonObject, file: IO[bytes], progress: Progress = QUIET
    ) -> JsonObject:
        method, path, rest = self._route(name, arguments)
        size = file.seek(0, os.SEEK_END)

        def blocks() -> Iterator[bytes]:
            file.seek(0)
            while block := file.read(limits.MIB):
                progress("Sending", file.tell() / size)
                yield block
            progress("Saving", None)

        patient = httpx2.Timeout(None, connect=10)
        headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        return self.send(
            method, path, params=_query(rest), content=blocks(), headers=headers, timeout=patient
        )

    def download(
        self, name: str, arguments: JsonObject, out: IO[bytes], progress: Progress = QUIET
    ) -> Mapping[str, str]:
        """Writes an operation's file, and gives the headers that it came with."""
        method, path, rest = self._route(name, arguments)
        progress("Fetching", None)
        try:
            with self.http.stream(method, path, params=_query(rest)) as response:
                self.check(response)
                for block in response.iter_bytes():
                    out.write(block)
                return response.headers
        except httpx2.HTTPError as error:
            raise Unreachable(f"The download from {self.url} broke off: {error}. Try again.") from None

    def _route(self, name: str, arguments: JsonObject) -> tuple[str, str, JsonObject]:
        """Gives a call's method and path, and the arguments that are not in the path."""
        if name not in self._routes:
            raise not_found("operation", hint(name, self._routes))
        require_storable([list(arguments), *arguments.values()], f"the arguments of {name}")
        method, path = self._routes[name]
        if left_out := [each for each in _IN_PATH.findall(path) if arguments.get(each) is None]:
            method, path = self._routes.get("_without_".join([name, *left_out]), (method, path))
        rest = dict(arguments)
        for key in _IN_PATH.findall(path):
            value = rest.pop(key, None)
            if not isinstance(value, str) or value in ("", ".", ".."):
                raise invalid(f"the arguments of {name}", [Problem((key,), "is required, as text")])
            path = path.replace(f"{{{key}}}", quote(value, safe=""))
        return method, path, rest

    def send(self, method: str, path: str, **request: Any) -> JsonObject:
        try:
            response = self.http.request(method, path, **request)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(
                f"Cannot reach {self.url}: {error}. Check --url, and that it is serving."
            ) from None
        self.check(response)
        return self._json(response)

    def check(self, response: httpx2.Response) -> None:
        """Raises the refusal that a reply holds, if it is one."""
        if response.is_success:
            return
        match self._json(response):
            case {"error": {"code": code, "message": str(message)} as error}:
                raise Refusal(code, message, retry_after=error.get("retry_after"))
        raise self._not_stepwell(response)

    def close(self) -> None:
        self.http.close()

    @cached_property
    def _routes(self) -> dict[str, tuple[str, str]]:
        """Asks the server for its routes, since it may be another version than this command."""
        paths = self.send("GET", "/openapi.json").get("paths", {})
        return {
            operation["operationId"]: (method.upper(), path.removeprefix(_API))
            for path, methods in paths.items()
            for method, operation in methods.items()
        }

    def _json(self, response: httpx2.Response) -> JsonObject:
        response.read()
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise self._not_stepwell(response) from None

    def _not_stepwell(self, response: httpx2.Response) -> Unreachable:
        return Unreachable(
            f"{self.url} did not answer as Stepwell does (HTTP {response.status_code}). Check --url."
        )


def _query(arguments: JsonObject) -> dict[str, str]:
    given = {key: value for key, value in arguments.items() if value is not None}
    return {key: value if isinstance(value, str) else dumps(value) for key, value in given.items()}


@contextmanager
def open_app(settings: Settings) -> Iterator["App"]:
    from stepwell.app import App

    with closing(App(settings)) as app:
        yield app


@contextmanager
def connect(target: Target, settings: Settings | None = None) -> Iterator[InProcess | Remote]:
    if target.url:
        with closing(Remote(target.url)) as remote:
            yield remote
    else:
        with open_app(settings or target.settings()) as app:
            yield InProcess(app, app.operator(target.account))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        message = f"{path} is not UTF-8 text. Save it as UTF-8 and try again."
        raise Refusal("VALIDATION_ERROR", message) from None
