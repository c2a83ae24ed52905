"""The ledger of idempotency keys: a key does its work once, in the transaction that records it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, canonical
from stepwell.core.messages import Message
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


@dataclass(frozen=True)
class KeyedCall:
    """A call to an operation that changes data, with the idempotency key that came with it."""

    operation: Operation[Any, Any]
    args: Shape
    key: str
    file_sha256: str | None = None

    def once(self, ctx: Context, work: Callable[[], Any]) -> Any:
        """Does the work and records the key, or answers as `replay` does."""
        if (earlier := self.replay(ctx)) is not None:
            return earlier
        entry = self._entry(ctx)
        outcome = work()
        result = outcome.result if isinstance(outcome, Waiting) else outcome
        kept = {part: result[part] for part in self._idempotency.keep if part in result}
        ctx.db.execute(_ADD, entry | {"kept": kept, "created_at": ctx.now})
        return outcome

    def replay(self, ctx: Context) -> Any:
        """Answers a repeat of an earlier call. Returns None if the key is new."""
        primary_key = _primary_key(ctx, self.key)
        lock(ctx.db, "ledger", *primary_key.values())
        if (earlier := ctx.db.execute(_FIND, primary_key).first()) is None:
            return None
        entry = self._entry(ctx)
        if (earlier.operation, earlier.fingerprint) != (entry["operation"], entry["fingerprint"]):
            differing = "other arguments" if earlier.operation == entry["operation"] else earlier.operation
            message = Message(
                "operations.key_reused",
                "This idempotency key was already used, with {differing}. Use a new key for a new call.",
                differing=differing,
            )
            raise Refusal("IDEMPOTENCY_KEY_MISMATCH", message)
        return _read_current(ctx, self._idempotency, self.args, earlier.kept)

    @property
    def _idempotency(self) -> Idempotency:
        assert self.operation.idempotency is not None
        return self.operation.idempotency

    def _entry(self, ctx: Context) -> dict[str, str]:
        sent = self.args.as_json() | ({"sha256": self.file_sha256} if self.file_sha256 else {})
        return {
            **_primary_key(ctx, self.key),
            "operation": f"{ctx.caller.channel}.{self.operation.name}",
            # Keyed, because the arguments may hold a secret.
            "fingerprint": ctx.services.vault.fingerprint("ledger", canonical(sent)),
        }


def _primary_key(ctx: Context, key: str) -> dict[str, str]:
    return {"principal_id": ctx.caller.id, "channel": ctx.caller.channel, "key": key}


def prune(services: Services) -> None:
    """Deletes old keys a few at a time, so that a busy hour's keys do not hold up other writes."""
    while services.write(_delete_some):
        pass


def _delete_some(ctx: Context) -> int:
    old = sa.select(*ledger.primary_key).where(ledger.c.created_at < ctx.now - KEPT_FOR).limit(PRUNED_AT_ONCE)
    return ctx.db.execute(ledger.delete().where(sa.tuple_(*ledger.primary_key).in_(old))).rowcount


def _read_current(ctx: Context, idempotency: Idempotency, args: Shape, kept: JsonObject) -> Any:
    if idempotency.replay is None:
        return kept
    try:
        return idempotency.replay(ctx, args, kept)
    except Refusal as refusal:
        if refusal.code != "NOT_FOUND":
            raise
    message = Message(
        "operations.result_gone",
        "This call already succeeded, and what it made or changed is now deleted or out of your "
        "reach. Use a new idempotency key only if you mean to do it again.",
    )
    raise Refusal("IDEMPOTENT_RESOURCE_GONE", message)
