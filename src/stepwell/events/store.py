"""Keeping deliveries, for 7 days."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from stepwell.catalog.lookup import SavedEvent
from stepwell.core import clock
from stepwell.core.errors import sendable
from stepwell.core.ids import new_id
from stepwell.core.jsondata import sha256
from stepwell.db.database import lock
from stepwell.events.reasons import Reason
from stepwell.events.tables import deliveries, receipts
from stepwell.operations.context import Context, Services
from stepwell.operations.pruning import delete_before

KEPT_FOR = timedelta(days=7)
ANY_KEY = ""
REFUSALS_KEPT = 20
_LONGEST_DETAIL = 500


def key_hash(key: str | None) -> str:
    return ANY_KEY if key is None else sha256(key)


def lock_event(ctx: Context, account_id: str, event_id: str, *, shared: bool = False) -> None:
    """Orders an event's deliveries among themselves, and against the steps that open to wait for it.

    A delivery holds the lock alone, and opening steps share it. So whichever commits second sees the other.
    """
    lock(ctx.db, "event", account_id, event_id, shared=shared)


def of_event(account_id: str, event_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(deliveries.c.account_id == account_id, deliveries.c.event == event_id)


def next_time(ctx: Context, event: SavedEvent) -> datetime:
    """Gives now, or a moment after the last accepted delivery if the clock is not past it. Needs the lock."""
    latest = sa.select(sa.func.max(deliveries.c.received_at)).filter_by(status="accepted")
    last: datetime | None = ctx.db.scalar(latest.where(of_event(event.account_id, event.id)))
    return ctx.now if last is None else max(ctx.now, last + timedelta(microseconds=1))


def add(ctx: Context, event: SavedEvent, status: str, detail: str | None = None, /, **values: object) -> str:
    row = {"account_id": event.account_id, "event": event.id, "status": status, "received_at": ctx.now}
    values["detail"] = detail and sendable(detail[:_LONGEST_DETAIL])
    ctx.db.execute(deliveries.insert(), {**row, **values, "id": (delivery_id := new_id())})
    return delivery_id


def add_refused(ctx: Context, event: SavedEvent, reason: Reason, detail: str | None) -> None:
    """Lists a delivery that anyone could have made, in place of the oldest such."""
    add(ctx, event, "refused", detail, reason=reason)
    refused = (
        sa.select(deliveries.c.id).filter_by(status="refused").where(of_event(event.account_id, event.id))
    )
    older = refused.order_by(deliveries.c.received_at.desc()).offset(REFUSALS_KEPT)
    ctx.db.execute(deliveries.delete().where(deliveries.c.id.in_(ctx.db.scalars(older).all())))


def is_repeat(ctx: Context, event: SavedEvent, fingerprint: str | None) -> bool:
    """Tells whether a delivery has counted. One that was dropped counts again once the event is edited."""
    if fingerprint is None:
        return False
    earlier = sa.select(*deliveries.c["status", "reason", "received_at"]).filter_by(fingerprint=fingerprint)
    return any(
        at > ctx.now - KEPT_FOR and (status == "accepted" or reason == "erased" or at >= event.updated_at)
        for status, reason, at in ctx.db.execute(earlier.where(of_event(event.account_id, event.id))).all()
    )


def erase_deliveries(ctx: Context, which: sa.ColumnElement[bool]) -> None:
    """Empties some deliveries, which then reach no more runs. A repeat of one is still recognised."""
    emptied = dict.fromkeys(("payload", "key", "key_hash"))
    ctx.db.execute(deliveries.update().where(which).values(status="dropped", reason="erased", **emptied))


def prune(services: Services) -> None:
    """Deletes what is too old. Receipts go last, as their events could still be had."""
    before = clock.now() - KEPT_FOR
    for table in (deliveries, receipts):
        delete_before(services, table.c.received_at, before)
