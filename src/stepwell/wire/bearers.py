"""Authenticating a request on the thread that makes its call, which is quicker than anywhere else."""

from collections import OrderedDict
from functools import partial
from threading import Lock

from starlette.requests import Request

from stepwell.core import limits
from stepwell.core.caller import Caller, Channel
from stepwell.core.jsondata import sha256
from stepwell.operations.context import Services
from stepwell.operations.invoke import Claim
from stepwell.wire import http

_REMEMBERED = 10_000


class Bearers:
    """Remembers the account of each secret that worked when it was last used.

    That says only in whose queue a call waits. It grants nothing: the secret is looked up for every call.
    """

    def __init__(self, services: Services, channel: Channel) -> None:
        self._services = services
        self._channel: Channel = channel
        self._accounts: OrderedDict[str, str] = OrderedDict()
        self._lock = Lock()

    def claim(self, request: Request) -> Claim | None:
        """Puts authentication off, unless the request's body is more than a stranger may make us read."""
        secret, length = http.bearer(request), request.headers.get("content-length")
        if secret is None or length is None or int(length) > limits.ANONYMOUS_REQUEST_BYTES:
            return None
        account_id = self._accounts.get(digest := sha256(secret))
        return Claim(account_id, partial(self._check, secret, digest)) if account_id else None

    async def authenticate(self, request: Request) -> Caller:
        secret = http.bearer(request) or ""
        return await http.look_up(self._services, partial(self._check, secret, sha256(secret)))

    def _check(self, secret: str, digest: str) -> Caller:
        try:
            caller = http.caller_of(self._services, secret, self._channel)
        except Exception:
            with self._lock:
                self._accounts.pop(digest, None)
            raise
        with self._lock:
            self._accounts[digest] = caller.account_id
            if len(self._accounts) > _REMEMBERED:
                self._accounts.popitem(last=False)
        return caller
