"""Accepting an event, and the operations that send one and list deliveries."""

from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.catalog.lookup import EventArrived, SavedEvent, find_event
from stepwell.core.clock import format_time
from stepwell.core.errors import Problem, forbidden, invalid, not_found, sendable
from stepwell.core.jsondata import JsonObject, require_size
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.steps.receive import key_text
from stepwell.events import store
from stepwell.events.reasons import REASONS
from stepwell.events.tables import deliveries
from stepwell.events.waiting import sender_of, wake_waiting
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.operations.paging import Page, Paged, page

NOT_A_KEY = Message("events.not_a_key", "expected a text that is not empty, or a number")
_SHOWN_OF_KEY = 200
Status = Literal["accepted", "dropped", "ignored", "refused"]
_ACKNOWLEDGED = ("handshake", "repeated")


def accept(
    ctx: Context,
    event: SavedEvent,
    payload: JsonObject,
    key: str | None,
    *,
    sender: str | None = None,
    fingerprint: str | None = None,
) -> str:
    """Stores an event, and queues the work for the runs that it moves or starts. Needs the event's lock."""
    keys = {"key": key and sendable(key[:_SHOWN_OF_KEY]), "key_hash": store.key_hash(key)}
    origin = {"sender": sender, "fingerprint": fingerprint, "received_at": store.next_time(ctx, event)}
    delivery_id = store.add(ctx, event, "accepted", payload=payload, **keys, **origin)
    wake_waiting(ctx, event, key)
    ctx.announce(EventArrived(event, delivery_id, payload, sender_of(event.id, sender)))
    return delivery_id


class SendEvent(Shape):
    event: Id
    """The id of a saved event."""
    payload: JsonObject
    key: str | int | float | None = None
    """Which waiting steps it is for, such as an order's number. It is compared as text."""


class Sent(TypedDict):
    delivery_id: str


@operation("POST /events/{event}/send", idempotency=Idempotency(("delivery_id",)), moves_runs=True)
def send_event(ctx: Context, args: SendEvent) -> Sent:
    """Report that something has happened. Runs that wait for this event and key get the payload, now or
    within 7 days, and workflows that it triggers start. It needs a role in the event's `senders`. Confirm
    with your user first."""
    require_size(args.payload, "The payload")
    event = find_event(ctx, ctx.caller.account_id, args.event)
    senders = event.document.senders if event else None
    if event is None or senders is None or ctx.caller.roles.isdisjoint(senders.roles):
        if event is None or not ctx.caller.is_admin:
            raise not_found("event", "An administrator can say which you may send.")
        raise forbidden(
            "events.not_a_sender", "Sending {id} needs a role in its `senders`, even for you.", id=event.id
        )
    if (key := key_text(args.key)) is None and args.key is not None:
        raise invalid("the arguments", [Problem(("key",), NOT_A_KEY)])
    store.lock_event(ctx, event.account_id, event.id)
    return {"delivery_id": accept(ctx, event, args.payload, key, sender=ctx.caller.label)}


class ListDeliveries(Paged):
    event_id: Id


class Delivery(TypedDict):
    delivery_id: str
    received_at: str
    status: Status
    sender: str | None
    """Null if it came to the webhook."""
    key: str | None
    reason: str | None
    """Why it was not accepted."""
    detail: str | None


class Deliveries(Page):
    deliveries: list[Delivery]


@operation("GET /events/{event_id}/deliveries", needs="admin")
def list_deliveries(ctx: Context, args: ListDeliveries) -> Deliveries:
    """List what came in for an event in the last 7 days, newest first, with why any was dropped or refused.
    If `complete` is false, say that the list is partial."""
    if (event := find_event(ctx, ctx.caller.account_id, args.event_id)) is None:
        raise not_found("event", "list_events shows them.")
    shown = sa.select(*(each for each in deliveries.c if each.name != "payload"))
    query = shown.where(store.of_event(event.account_id, event.id))
    rows, end = page(ctx, query, deliveries.c.id, args, descending=True)
    listed: list[Delivery] = [
        {
            "delivery_id": row.id,
            "received_at": format_time(row.received_at),
            "status": "ignored" if row.reason in _ACKNOWLEDGED else row.status,
            "sender": row.sender,
            "key": row.key,
            "reason": REASONS.get(row.reason),
            "detail": row.detail,
        }
        for row in rows
    ]
    return {"deliveries": listed, **end}
