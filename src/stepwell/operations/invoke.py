"""The one path of every call: authorize, validate, deduplicate, and run in a transaction."""

import logging
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from anyio import to_thread

from stepwell.core.caller import Caller, Channel
from stepwell.core.errors import Code, Refusal, not_found
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.text import hint, limit_hints
from stepwell.db.outages import find_outage
from stepwell.operations import ledger
from stepwell.operations.arguments import read_arguments
from stepwell.operations.context import Services
from stepwell.operations.operation import Operation, Waiting
from stepwell.operations.rates import RateLimit
from stepwell.operations.signals import until_set

T = TypeVar("T")
log = logging.getLogger("stepwell")
# How soon a waiting call notices a change that another process made.
_LOOK_EVERY = 0.5
_OUTAGE_RETRY_AFTER = 5
Observer = Callable[[Caller, str, Code | None, float, str], None]
"""Told of each call: its caller, operation, refusal if any, seconds without any waiting, and request id."""


class Invoker:
    """Raises only `Refusal`."""

    def __init__(self, services: Services, operations: Iterable[Operation[Any, Any]]) -> None:
        self.services = services
        self.operations = {operation.name: operation for operation in operations}
        self.observers: list[Observer] = []
        self._rate = RateLimit(services.settings.calls_per_minute, "calls")

    def offered(self, channel: Channel) -> list[Operation[Any, Any]]:
        return [operation for operation in self.operations.values() if operation.offered_by(channel)]

    def invoke(self, caller: Caller, name: str, arguments: Json, request_id: str = "") -> JsonObject:
        """Blocks, and answers at once where `call` would wait for a run to move."""
        outcome = self._observed(caller, name, arguments, request_id)
        result: JsonObject = outcome.result if isinstance(outcome, Waiting) else outcome
        return result

    async def call(self, caller: Caller, name: str, arguments: Json, request_id: str = "") -> JsonObject:
        outcome = await to_thread.run_sync(self._observed, caller, name, arguments, request_id)
        if isinstance(outcome, Waiting):
            outcome = await self._wait(caller, outcome, request_id)
        result: JsonObject = outcome
        return result

    def perform(self, caller: Caller, name: str, work: Callable[[], T], request_id: str) -> T:
        """Counts, guards and observes `work` as a call. One that needs a file comes straight here."""

        def counted() -> T:
            self._rate.spend(caller.id)
            return work()

        began, code = time.perf_counter(), None
        try:
            return _guarded(counted, request_id)
        except Refusal as refusal:
            code = refusal.code
            raise
        finally:
            for observe in self.observers:
                observe(caller, name, code, time.perf_counter() - began, request_id)

    def _observed(self, caller: Caller, name: str, arguments: Json, request_id: str) -> Any:
        known = name if name in self.operations else "unknown"
        return self.perform(caller, known, partial(self._run, caller, name, arguments), request_id)

    def _run(self, caller: Caller, name: str, arguments: Json) -> Any:
        operation = self._find(name, caller.channel)
        operation.authorize(caller)
        args, key = read_arguments(operation, arguments)
        if (idempotency := operation.idempotency) is None:
            return self.services.read(lambda ctx: operation.handler(ctx, args), caller)
        if key is None:
            return self.services.write(lambda ctx: operation.handler(ctx, args), caller)
        return self.services.write(lambda ctx: ledger.once(ctx, operation, idempotency, args, key), caller)

    def _find(self, name: str, channel: Channel) -> Operation[Any, Any]:
        operation = self.operations.get(name)
        if operation is None or not operation.offered_by(channel):
            raise not_found("operation", hint(name, (each.name for each in self.offered(channel))))
        return operation

    async def _wait(self, caller: Caller, waiting: Waiting[Any], request_id: str) -> Any:
        deadline = time.monotonic() + waiting.seconds
        look = partial(self.services.read, waiting.look, caller)
        with self.services.signals.listen(waiting.topic) as changed:
            while True:
                outcome = await to_thread.run_sync(_guarded, look, request_id)
                if not isinstance(outcome, Waiting):
                    return outcome
                if (left := deadline - time.monotonic()) <= 0 or self.services.signals.ended:
                    return outcome.result
                await until_set(changed, min(left, _LOOK_EVERY))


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
        advice = "Try again shortly, with the same idempotency key if the call had one."
        return Refusal("INTERNAL", f"{cause} {advice}", retry_after=_OUTAGE_RETRY_AFTER)
    log.exception("A call failed", extra={"request_id": request_id})
    return Refusal(
        "INTERNAL",
        "The server could not complete this call. Try again, with the same idempotency key if it had one. "
        "If it keeps failing, give the operator the request id.",
    )
