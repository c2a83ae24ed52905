"""The ledger of idempotency keys: a key does its work once, in the transaction that records it."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, canonical
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.db.database import lock
from stepwell.db.schema import JsonText, Time, column, table
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, Operation, Waiting
from stepwell.operations.pruning import delete_before
from stepwell.operations.vault import Vault

KEPT_FOR = timedelta(days=7)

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


class KeyedCall:
    """A call to an operation that changes data, with the idempotency key that came with it."""

    def __init__(
        self, vault: Vault, caller: Caller, operation: Operation[Any, Any], args: Shape, key: str, **more: str
    ) -> None:
        """`more` is what the key stands for beside the arguments."""
        assert operation.idempotency is not None
        self._idempotency, self._args = operation.idempotency, args
        self._primary_key = {"principal_id": caller.id, "channel": caller.channel, "key": key}
        self._operation = f"{caller.channel}.{operation.name}"
        # Keyed, because the arguments may hold a secret.
        self._fingerprint = vault.fingerprint("ledger", canonical(args.as_json() | more))

    def once(self, ctx: Context, work: Callable[[], Any]) -> Any:
        """Does the work and records the key, or answers as `replay` does."""
        if (earlier := self.replay(ctx)) is not None:
            return earlier
        outcome = work()
        result = outcome.result if isinstance(outcome, Waiting) else outcome
        kept = {part: result[part] for part in self._idempotency.keep if part in result}
        entry = {**self._primary_key, "operation": self._operation, "fingerprint": self._fingerprint}
        ctx.db.execute(_ADD, entry | {"kept": kept, "created_at": ctx.now})
        return outcome

    def replay(self, ctx: Context) -> Any:
        """Answers a repeat of an earlier call. Returns None if the key is new."""
        lock(ctx.db, "ledger", *self._primary_key.values())
        if (earlier := ctx.db.execute(_FIND, self._primary_key).first()) is None:
            return None
        if (earlier.operation, earlier.fingerprint) != (self._operation, self._fingerprint):
            message = Message(
                "operations.key_reused",
                "This idempotency key was already used, with {differing}. Use a new key for a new call.",
                differing="other arguments" if earlier.operation == self._operation else earlier.operation,
            )
            raise Refusal("IDEMPOTENCY_KEY_MISMATCH", message)
        return _read_current(ctx, self._idempotency, self._args, earlier.kept)


def prune(services: Services) -> None:
    delete_before(services, ledger.c.created_at, clock.now() - KEPT_FOR)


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
