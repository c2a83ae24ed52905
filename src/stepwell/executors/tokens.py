"""OAuth access tokens, got with client credentials. They are kept only in this process's memory."""

import json
import re
from collections import deque
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from threading import Lock
from urllib.parse import quote_plus, urlencode

from stepwell.catalog.endpoints import OAuth
from stepwell.core import clock
from stepwell.core.jsondata import Json
from stepwell.executors.credentials import basic
from stepwell.executors.http_tools import failure_of
from stepwell.operations.context import Services
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import Guard, Reply
from stepwell.outbound.secrets import Secrets

_MOST_CLIENTS = 1000
_TOKENS_REMEMBERED = 3
_UNSTATED_SECONDS = 3600
_LONGEST_SECONDS = 24 * 3600
_EARLY_SECONDS = 60
_TOKEN = re.compile(r"[!-~]{1,16000}")


class Client:
    """One client at one token URL. Calls that need a token at the same time share one request for it."""

    def __init__(self, guard: Guard, oauth: OAuth, secret: str) -> None:
        self._guard, self._oauth, self._secret = guard, oauth, secret
        self._basic = basic(quote_plus(oauth.client_id), quote_plus(secret))
        self._lock = Lock()
        self._tokens: deque[str] = deque(maxlen=_TOKENS_REMEMBERED)
        self._good: tuple[datetime, datetime] | None = None
        """From when until when the latest token is used. A clock that is set back leaves that span too."""
        self._failure: Failure | None = None
        self.secrets = Secrets([secret, self._basic.split()[-1]])
        """The secret and the latest tokens."""

    def token(self) -> tuple[str, bool]:
        """Gives a token that is good for a while, and says whether it was got for this call."""
        earlier_failure = self._failure
        with self._lock:
            if self._good and self._good[0] <= clock.now() < self._good[1]:
                return self._tokens[-1], False
            # Otherwise each waiting call would sit through a time-out of its own, one after another.
            if self._failure and self._failure is not earlier_failure:
                raise self._failure
            try:
                self._renew()
            except Failure as failure:
                # The tool itself has not been called.
                failure.in_doubt = False
                failure.args = (f"Its token_url gave no token. {self.secrets.hide_in_error(str(failure))}",)
                self._failure = failure
                raise
            return self._tokens[-1], True

    def forget(self, token: str) -> None:
        with self._lock:
            if self._tokens[-1] == token:
                self._good = None

    def _renew(self) -> None:
        asked_at, reply = clock.now(), self._post({"Authorization": self._basic}, {})
        # The standard has servers take Basic, but some take the client only in the body.
        if reply.status in (400, 401, 403):
            second = self._post({}, {"client_id": self._oauth.client_id, "client_secret": self._secret})
            reply = second if second.is_success or b"invalid_client" in reply.body else reply
        if not reply.is_success:
            raise failure_of(reply, self.secrets)
        granted: Json = None
        with suppress(ValueError, RecursionError):
            granted = json.loads(reply.body)
        token = granted.get("access_token") if isinstance(granted, dict) else None
        if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
            # The reply is not quoted: it may hold a token in some other form.
            raise Failure("Its reply is not JSON with an access_token. Check the URL.")
        self._tokens.append(token)
        self.secrets = Secrets([self._secret, self._basic.split()[-1], *self._tokens])
        seconds = _lifetime(granted.get("expires_in"))
        self._good = asked_at, asked_at + timedelta(seconds=seconds - min(_EARLY_SECONDS, seconds / 2))

    def _post(self, headers: dict[str, str], client: dict[str, str]) -> Reply:
        asked = self._oauth.model_dump(include={"scope", "audience"}, exclude_none=True)
        return self._guard.request(
            "POST",
            self._oauth.token_url,
            headers={
                "Accept": "application/json",
                "Content-Type": "application/x-www-form-urlencoded",
                **headers,
            },
            body=urlencode({"grant_type": "client_credentials", **asked, **client}).encode(),
        )


class Tokens:
    def __init__(self, services: Services) -> None:
        self._clients = lru_cache(_MOST_CLIENTS)(partial(Client, services.shared(Guard)))
        self._lock = Lock()

    def client(self, oauth: OAuth, secret: str) -> Client:
        with self._lock:
            return self._clients(oauth, secret)


def _lifetime(expires_in: Json) -> float:
    """Reads `expires_in`, which some servers send as text."""
    with suppress(TypeError, ValueError, OverflowError):
        return min(max(int(float(expires_in)), 0), _LONGEST_SECONDS)
    return _UNSTATED_SECONDS
