"""How each kind of sender signs a delivery, names it, and tests a new address."""

import base64
import hmac
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from stepwell.catalog.documents import Verify
from stepwell.catalog.webhooks import standard_key
from stepwell.core.jsondata import JsonObject
from stepwell.events.reasons import Reason

_WINDOW_SECONDS = 300


@dataclass(frozen=True, repr=False)
class Post:
    """A request to an event's address."""

    headers: Mapping[str, str]
    """With names in lower case, and values as Latin-1."""
    body: bytes
    token: str = ""
    """From the query."""

    def header(self, name: str) -> str:
        return self.headers.get(name, "")


@dataclass(frozen=True)
class Reply:
    body: JsonObject | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Scheme(ABC):
    wraps_forms = False
    """Whether the sender's forms hold their JSON in the one field `payload`."""
    shows_replies = False
    """Whether the sender shows a reply's body to its users, so that there must be none."""
    id_field: str | None = None
    """The key of the payload that names a delivery, if the sender has one."""

    @abstractmethod
    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        """Says why the request is not the sender's own, of just now."""

    def identity(self, post: Post, payload: JsonObject) -> bytes | None:
        """Gives what a repeat of the delivery would have too. None if a repeat cannot be told."""
        name = payload.get(self.id_field) if self.id_field else None
        return name.encode() if name and isinstance(name, str) else post.body

    def challenge(self, post: Post, secret: str) -> Reply | None:
        """Answers a handshake that is all in the headers, and whose body means nothing."""
        return None

    def handshake(self, post: Post, payload: JsonObject) -> Reply | None:
        """Answers a handshake that is in the payload."""
        return None


class Standard(Scheme):
    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        name, time = post.header("webhook-id"), post.header("webhook-timestamp")
        given = post.header("webhook-signature").split() if name else []
        digest = _sign(standard_key(secret), f"{name}.{time}.", post.body)
        return _mismatch(given, f"v1,{base64.b64encode(digest).decode()}") or _staleness(time, now)

    def identity(self, post: Post, payload: JsonObject) -> bytes:
        return post.header("webhook-id").encode()

    def challenge(self, post: Post, secret: str) -> Reply | None:
        if not (challenge := post.header("webhook-challenge")):
            return None
        digest = _sign(_sign(standard_key(secret), "wev-v1"), challenge)
        return Reply(headers={"webhook-challenge-response": f"v1,{base64.b64encode(digest).decode()}"})


class GitHub(Scheme):
    """GitHub signs only the body, so neither a time nor its delivery id can be trusted."""

    wraps_forms = True

    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        digest = _sign(secret.encode(), "", post.body)
        return _mismatch([post.header("x-hub-signature-256")], f"sha256={digest.hex()}")

    def handshake(self, post: Post, payload: JsonObject) -> Reply | None:
        is_ping = post.header("x-github-event") == "ping" or {"zen", "hook_id"} <= payload.keys()
        return Reply() if is_ping else None


class Stripe(Scheme):
    id_field = "id"

    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        parts = [each.strip().partition("=") for each in post.header("stripe-signature").split(",")]
        time = next((value for name, _, value in parts if name == "t"), "")
        given = [value for name, _, value in parts if name == "v1"]
        return _mismatch(given, _sign(secret.encode(), f"{time}.", post.body).hex()) or _staleness(time, now)


class Slack(Scheme):
    wraps_forms = shows_replies = True
    id_field = "event_id"

    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        time = post.header("x-slack-request-timestamp")
        digest = _sign(secret.encode(), f"v0:{time}:", post.body)
        return _mismatch([post.header("x-slack-signature")], f"v0={digest.hex()}") or _staleness(time, now)

    def handshake(self, post: Post, payload: JsonObject) -> Reply | None:
        if payload.get("type") == "url_verification":
            return Reply({"challenge": payload.get("challenge")})
        return Reply() if payload.get("ssl_check") == "1" else None


class Token(Scheme):
    def fault(self, post: Post, secret: str, now: datetime) -> Reason | None:
        kind, _, bearer = post.header("authorization").partition(" ")
        return _mismatch([bearer.strip() if kind.lower() == "bearer" else "", post.token], secret)

    def identity(self, post: Post, payload: JsonObject) -> bytes | None:
        return post.header("idempotency-key").encode() or None


SCHEMES: dict[Verify, Scheme] = {
    "standard": Standard(),
    "github": GitHub(),
    "stripe": Stripe(),
    "slack": Slack(),
    "token": Token(),
}


def _sign(key: bytes, prefix: str, body: bytes = b"") -> bytes:
    return hmac.digest(key, prefix.encode("latin-1") + body, "sha256")


def _mismatch(given: Iterable[str], expected: str) -> Reason | None:
    if not (offered := [each.encode(errors="replace") for each in given if each]):
        return "unsigned"
    return None if any(hmac.compare_digest(each, expected.encode()) for each in offered) else "bad_signature"


def _staleness(time: str, now: datetime) -> Reason | None:
    is_fresh = re.fullmatch(r"[0-9]{1,12}", time) and abs(now.timestamp() - int(time)) <= _WINDOW_SECONDS
    return None if is_fresh else "stale"
