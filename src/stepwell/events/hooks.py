"""A delivery to an event's address.

Until it is verified and known to be new, a delivery only reads. One that goes no further is listed after its
reply, and only a few a minute are, so that strangers cannot keep the database busy or fill it.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

from stepwell.catalog.documents import Webhook
from stepwell.catalog.lookup import SavedEvent, event_at
from stepwell.catalog.webhooks import WEBHOOK_CEL
from stepwell.cel.evaluation import Frame
from stepwell.cel.syntax import ExpressionError
from stepwell.core import clock
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, brief
from stepwell.core.messages import Message
from stepwell.engine.steps.receive import key_text
from stepwell.events import store
from stepwell.events.bodies import read_payload
from stepwell.events.reasons import Reason
from stepwell.events.schemes import SCHEMES, Post, Reply, Scheme
from stepwell.events.sending import NOT_A_KEY, accept
from stepwell.operations.context import Context, Services
from stepwell.operations.rates import RateLimit

_LISTED_A_MINUTE = 20
_UNVERIFIED = Message(
    "events.unverified",
    "This delivery was not taken. Check its address, its signature and its time. An administrator sees the "
    "reason among the event's deliveries.",
)
_CREDENTIALS = ("authorization", "cookie")


@dataclass(frozen=True)
class Outcome:
    answer: Reply | Refusal
    unlisted: Reason | None = None
    """Why it was not stored, for `list_refusal`."""
    detail: str | None = None


@dataclass(frozen=True)
class _Dropped:
    reason: Reason
    detail: str | None = None


class _Rates:
    def __init__(self, services: Services) -> None:
        self.stored = RateLimit(services.settings.calls_per_minute, "deliveries")
        self.listed = RateLimit(_LISTED_A_MINUTE, "refusals")


def deliver(services: Services, account_key: str, event_id: str, post: Post) -> Outcome:
    """Verifies a delivery, and stores it if it is new."""
    unverified = Refusal("UNAUTHENTICATED", _UNVERIFIED)
    event = services.read(lambda ctx: event_at(ctx, account_key, event_id))
    if event is None or (webhook := event.document.webhook) is None or event.encrypted_secret is None:
        return Outcome(unverified)
    try:
        secret = services.vault.decrypt(event.encrypted_secret)
    except Refusal:
        return Outcome(unverified, "unreadable_secret")
    scheme = SCHEMES[webhook.verify]
    if fault := scheme.fault(post, secret, clock.now()):
        return Outcome(unverified, fault)
    if reply := scheme.challenge(post, secret):
        return Outcome(reply, "handshake")
    try:
        payload = read_payload(post, scheme.wraps_forms)
    except Refusal as refusal:
        reason: Reason = "too_large" if refusal.code == "TOO_LARGE" else "malformed"
        return Outcome(refusal, reason, str(refusal.problems[0]) if refusal.problems else None)
    if reply := scheme.handshake(post, payload):
        return Outcome(reply, "handshake")
    return _store_once(services, event, webhook, post, payload)


def list_refusal(services: Services, account_key: str, event_id: str, outcome: Outcome) -> None:
    """Shows administrators a delivery that `deliver` did not store, unless there have been many of late."""
    reason = outcome.unlisted
    event = services.read(lambda ctx: event_at(ctx, account_key, event_id))
    if reason and event and event.document.webhook:
        with suppress(Refusal):
            services.shared(_Rates).listed.spend(f"{event.account_id}/{event.id}")
            services.write(lambda ctx: store.add_refused(ctx, event, reason, outcome.detail))


def _store_once(
    services: Services, event: SavedEvent, webhook: Webhook, post: Post, payload: JsonObject
) -> Outcome:
    scheme = SCHEMES[webhook.verify]
    identity = scheme.identity(post, payload)
    fingerprint = None if identity is None else hashlib.sha256(identity).hexdigest()
    repeated = Outcome(_reply(scheme, status="repeated"), "repeated")
    if fingerprint and services.read(lambda ctx: store.is_repeat(ctx, event, fingerprint)):
        return repeated
    try:
        services.shared(_Rates).stored.spend(f"{event.account_id}/{event.id}")
    except Refusal as refusal:
        return Outcome(refusal, "too_many")
    key = _key_or_drop(webhook, post, payload)

    def write(ctx: Context) -> Outcome:
        store.lock_event(ctx, event.account_id, event.id)
        if store.is_repeat(ctx, event, fingerprint):
            return repeated
        if isinstance(key, _Dropped):
            delivery_id = store.add(
                ctx, event, "dropped", key.detail, reason=key.reason, fingerprint=fingerprint
            )
            return Outcome(_reply(scheme, status="dropped", delivery_id=delivery_id))
        ctx = replace(ctx, idempotency_key=post.headers.get("idempotency-key"))
        delivery_id = accept(ctx, event, payload, key, fingerprint=fingerprint)
        return Outcome(_reply(scheme, status="accepted", delivery_id=delivery_id))

    return services.write(write)


def _key_or_drop(webhook: Webhook, post: Post, payload: JsonObject) -> str | _Dropped | None:
    headers = {name: value for name, value in post.headers.items() if name not in _CREDENTIALS}
    try:
        if webhook.if_ and not WEBHOOK_CEL.holds(webhook.if_, {"body": payload, "headers": headers}):
            return _Dropped("if_false")
    except ExpressionError as error:
        return _Dropped("if_failed", str(error))
    if webhook.key is None:
        return None
    try:
        value = WEBHOOK_CEL.value(webhook.key, Frame({"body": payload}))
    except ExpressionError as error:
        return _Dropped("key_failed", str(error))
    return key_text(value) or _Dropped("key_failed", f"It gave {brief(value)}: {NOT_A_KEY}.")


def _reply(scheme: Scheme, **body: str) -> Reply:
    return Reply(None if scheme.shows_replies else body)
