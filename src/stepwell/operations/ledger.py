"""Safe retries: a key does its work once, in the transaction that records it."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, canonical
from stepwell.core.shapes import Shape
from stepwell.db.database import lock
from stepwell.db.schema import JsonText, Time, column, table
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, Operation, Waiting

KEPT_FOR = timedelta(days=7)
PRUNED_AT_ONCE = 2000

ledger = table(
    "ledger",
    column("principal_id", primary_key=True),
    column("channel", primary_key=True),
    column("key", primary_key=True),
    column("operation"),
    column("fingerprint"),
    column("kept", JsonText),
    column("created_at", Time, index=True),
)

_FIND = sa.select(ledger).where(*(part == sa.bindparam(part.name) for part in ledger.primary_key))
_ADD = sa.insert(ledger)


def once(ctx: Context, operation: Operation[Any, Any], again: Idempotency, args: Shape, key: str) -> Any:
    entry = {"principal_id": ctx.caller.id, "channel": ctx.caller.channel, "key": key}
    name = f"{ctx.caller.channel}.{operation.name}"
    # Keyed, because the arguments may hold a secret.
    fingerprint = ctx.services.vault.fingerprint("ledger", canonical(args.as_json()))
    lock(ctx.db, "ledger", *entry.values())
    if earlier := ctx.db.execute(_FIND, entry).first():
        if (earlier.operation, earlier.fingerprint) != (name, fingerprint):
            differing = "other arguments" if earlier.operation == name else earlier.operation
            raise Refusal(
                "IDEMPOTENCY_KEY_MISMATCH",
                f"This idempotency key was already used, with {differing}. Use a new key for a new call.",
            )
        return _read_again(ctx, again, args, earlier.kept)
    outcome = operation.handler(ctx, args)
    result = outcome.result if isinstance(outcome, Waiting) else outcome
    kept = {part: result[part] for part in again.keep if part in result}
    row = {"operation": name, "fingerprint": fingerprint, "kept": kept, "created_at": ctx.now}
    ctx.db.execute(_ADD, entry | row)
    return outcome


def is_used(ctx: Context, key: str) -> bool:
    entry = {"principal_id": ctx.caller.id, "channel": ctx.caller.channel, "key": key}
    return ctx.db.execute(_FIND, entry).first() is not None


def prune(services: Services) -> None:
    """A little at a time, so that a busy hour's keys do not hold up other writes."""
    while services.write(_forget_some):
        pass


def _forget_some(ctx: Context) -> int:
    old = sa.select(*ledger.primary_key).where(ledger.c.created_at < ctx.now - KEPT_FOR).limit(PRUNED_AT_ONCE)
    return ctx.db.execute(ledger.delete().where(sa.tuple_(*ledger.primary_key).in_(old))).rowcount


def _read_again(ctx: Context, again: Idempotency, args: Shape, kept: JsonObject) -> Any:
    if again.read is None:
        return kept
    try:
        return again.read(ctx, args, kept)
    except Refusal as refusal:
        if refusal.code != "NOT_FOUND":
            raise
    raise Refusal(
        "IDEMPOTENT_RESOURCE_GONE",
        "This call already succeeded, and what it made or changed is now deleted or out of your reach. "
        "Use a new idempotency key only if you mean to do it again.",
    )
