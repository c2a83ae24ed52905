"""The one path of every call: authorize, validate, deduplicate, and run in a transaction."""

import hashlib
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedIOBase
from typing import IO, Any, TypeVar, cast

from anyio import to_thread

from stepwell.core.caller import Caller, Channel
from stepwell.core.errors import Code, Refusal, bad_input, not_found
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.core.text import hint, limit_hints
from stepwell.db.outages import find_outage
from stepwell.operations.arguments import read_arguments
from stepwell.operations.context import Context, Services
from stepwell.operations.files import QUIET, Progress, Transfer, Upload, require_file_size, run_in_file_thread
from stepwell.operations.ledger import KeyedCall
from stepwell.operations.operation import Deferred, Operation, Waiting
from stepwell.operations.preparation import Preparation
from stepwell.operations.rates import RateLimit
from stepwell.operations.waiting import Waiters

T = TypeVar("T")
log = logging.getLogger("stepwell")
_OUTAGE_RETRY_AFTER = 5
Observer = Callable[[Caller, str, Code | None, float, str], None]
"""A callback for each call, given its caller, operation, refusal, seconds of work and request id."""


@dataclass(frozen=True)
class _Arrived:
    """A call that has been through its `on_arrival`, and has yet to write."""

    write: Callable[[], Any]


@dataclass
class Claim:
    """A caller who is yet to be authenticated, which `Invoker.call` does on the thread of the call."""

    account_id: str
    """Whose turn a write waits for."""
    authenticate: Callable[[], Caller]
    caller: Caller | None = None
    """Still None after a refusal, if that was of the credential."""


class Invoker:
    """Calls operations by name, for every front end. A call raises nothing but `Refusal`."""

    def __init__(self, services: Services, operations: Iterable[Operation[Any, Any]]) -> None:
        self.services = services
        self.operations = {operation.name: operation for operation in operations}
        self.observers: list[Observer] = []
        self._rate = RateLimit(services.settings.calls_per_minute, "calls")

    def offered(self, channel: Channel) -> list[Operation[Any, Any]]:
        return [operation for operation in self.operations.values() if operation.offered_by(channel)]

    def invoke(
        self,
        caller: Caller,
        name: str,
        arguments: Json,
        request_id: str = "",
        *,
        file: IO[bytes] | None = None,
        progress: Progress = QUIET,
    ) -> JsonObject:
        """Calls an operation on this thread, and answers at once where `call` would wait for a run to move.

        `file` is the seekable file that the operation reads or writes, if it carries one.
        """
        transfer = None if file is None else Transfer(self.services, caller, file, progress, None)
        observed = partial(self._observed, caller, name, request_id)
        with ExitStack() as held:
            outcome = observed(partial(self._begin, caller, name, arguments, held, transfer))
            if isinstance(outcome, _Arrived):
                outcome = observed(outcome.write)
        if isinstance(outcome, Deferred):
            outcome = _guarded(outcome.work, request_id)
        elif isinstance(outcome, Waiting) and outcome.is_stand_in:
            outcome = _guarded(partial(self.services.read, outcome.poll, caller), request_id)
        return cast(JsonObject, outcome.result if isinstance(outcome, Waiting) else outcome)

    async def call(self, who: Caller | Claim, name: str, arguments: Json, request_id: str = "") -> JsonObject:
        """Calls an operation on another thread. A write first waits for its account's turn."""
        operation, writers = self.operations.get(name), self.services.writers

        def begin() -> tuple[Caller, Any]:
            if isinstance(who, Claim):
                caller = who.caller = _guarded(who.authenticate, request_id)
            else:
                caller = who
            work = partial(self._begin, caller, name, arguments, held)
            return caller, self._observed(caller, name, request_id, work)

        with ExitStack() as held:
            queues = operation and operation.writes and not operation.on_arrival
            caller, outcome = await (
                writers.run(who.account_id, begin) if queues else to_thread.run_sync(begin)
            )
            if isinstance(outcome, _Arrived):
                write = partial(self._observed, caller, name, request_id, outcome.write)
                outcome = await writers.run(caller.account_id, write)
        if isinstance(outcome, Deferred):
            outcome = await run_in_file_thread(self.services, partial(_guarded, outcome.work, request_id))
        elif isinstance(outcome, Waiting):
            look = partial(_guarded, partial(self.services.read, outcome.poll, caller), request_id)
            outcome = await self.services.shared(Waiters).wait(caller.account_id, outcome, look)
        return cast(JsonObject, outcome)

    def precheck(self, caller: Caller, name: str, arguments: Json) -> None:
        """Raises the refusals of an upload that do not depend on its file. It does not count as a call."""
        operation, args, _ = self._accept(caller, name, arguments)
        if isinstance(upload := operation.file, Upload):
            self.services.read(lambda ctx: upload.precheck(ctx, args), caller)

    def _observed(self, caller: Caller, name: str, request_id: str, work: Callable[[], Any]) -> Any:
        began, code, outcome = time.perf_counter(), None, None
        try:
            outcome = _guarded(work, request_id)
            return outcome
        except Refusal as refusal:
            code = refusal.code
            raise
        finally:
            known = name if name in self.operations else "unknown"
            for observe in () if isinstance(outcome, _Arrived) else self.observers:
                observe(caller, known, code, time.perf_counter() - began, request_id)

    def _begin(
        self, caller: Caller, name: str, arguments: Json, held: ExitStack, transfer: Transfer | None = None
    ) -> Any:
        self._rate.spend(caller.id)
        operation, args, key = self._accept(caller, name, arguments)
        if operation.on_arrival:
            result = held.enter_context(operation.on_arrival(self.services, caller, args))
            is_done = result is not None and key is None
            return result if is_done else _Arrived(partial(self._run, caller, operation, args, key))
        if operation.file is None:
            return self._run(caller, operation, args, key)
        if transfer is None:
            raise bad_input(
                "transfer.file_needed",
                "{name} carries a file. Use its own command, or its REST route: {route}.",
                name=name,
                route=operation.route,
            )
        return self._transfer(transfer, operation, args, key)

    def _accept(
        self, caller: Caller, name: str, arguments: Json
    ) -> tuple[Operation[Any, Any], Shape, str | None]:
        """Authorizes and validates a call, and returns its operation, arguments and idempotency key."""
        operation = self.operations.get(name)
        if operation is None or not operation.offered_by(caller.channel):
            raise not_found("operation", hint(name, (each.name for each in self.offered(caller.channel))))
        operation.authorize(caller)
        args, key = read_arguments(operation, arguments)
        return operation, args, None if operation.idempotency and operation.idempotency.exempt(args) else key

    def _run(self, caller: Caller, operation: Operation[Any, Any], args: Shape, key: str | None) -> Any:
        keyed = None if key is None else KeyedCall(self.services.vault, caller, operation, args, key)

        def work(ctx: Context) -> Any:
            ctx = replace(ctx, idempotency_key=key) if key else ctx
            handle = partial(operation.handler, ctx, args)
            return keyed.once(ctx, handle) if keyed else handle()

        if operation.writes:
            return Preparation().write(self.services, work, caller)
        return self.services.read(work, caller)

    def _transfer(
        self, transfer: Transfer, operation: Operation[Any, Any], args: Shape, key: str | None
    ) -> Any:
        """Runs an operation that carries a file. A key stands for the uploaded bytes too."""
        if isinstance(upload := operation.file, Upload):
            require_file_size(transfer.file.seek(0, os.SEEK_END), upload.limit)
            if key is not None:
                transfer.file.seek(0)
                sha256 = hashlib.file_digest(cast(BufferedIOBase, transfer.file), "sha256").hexdigest()
                keyed = KeyedCall(self.services.vault, transfer.caller, operation, args, key, sha256=sha256)
                if (earlier := self.services.write(keyed.replay, transfer.caller)) is not None:
                    return earlier
                transfer = replace(transfer, deduplicate=keyed.once)
            self.services.read(lambda ctx: upload.precheck(ctx, args), transfer.caller)
            transfer.file.seek(0)
        return operation.handler(transfer, args)


def _guarded(work: Callable[[], T], request_id: str) -> T:
    try:
        with limit_hints():
            return work()
    except Refusal:
        raise
    except Exception as error:
        raise internal(request_id) from error


def internal(request_id: str) -> Refusal:
    """Logs the exception being handled, and gives the refusal that says nothing of it."""
    if found := find_outage(sys.exception()):
        cause, error = found
        log.error("%s %s", cause, error, extra={"request_id": request_id})
        message = Message(
            "operations.outage",
            "{cause} Try again shortly, with the same idempotency key if the call had one.",
            cause=cause,
        )
        return Refusal("INTERNAL", message, retry_after=_OUTAGE_RETRY_AFTER)
    log.exception("A call failed", extra={"request_id": request_id})
    message = Message(
        "operations.internal",
        "The server could not complete this call. Try again, with the same idempotency key if it "
        "had one. If it keeps failing, give the operator the request id.",
    )
    return Refusal("INTERNAL", message)
