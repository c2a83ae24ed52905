"""The effect that calls a tool or model on another server, with no transaction open meanwhile."""

import math
import random
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.errors import Refusal, sendable
from stepwell.core.jsondata import Json, JsonObject
from stepwell.executors import record_tools
from stepwell.executors.answers import Answer
from stepwell.executors.attempts import Attempt, Failure
from stepwell.executors.dispatch import begin, queue_call, settle
from stepwell.executors.prompts import prompt
from stepwell.operations.context import Context, Services

_MODEL_RETRIES = 3
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 300
_LONGEST_RETRY_AFTER = 24 * 3600


@dataclass(frozen=True)
class _Request:
    callee: Tool | Agent
    given: Json
    """A tool's input, or an agent's prompt."""
    submit: JsonObject | None

    @property
    def most_retries(self) -> int:
        return self.callee.document.retries if isinstance(self.callee, Tool) else _MODEL_RETRIES


def call_out(services: Services, payload: JsonObject) -> None:
    attempt, retries = Attempt(**payload["attempt"]), payload["retries"]
    request = services.read(partial(_prepare, attempt))
    if request is None:
        services.write(partial(_begin_again, attempt))
        return
    try:
        outcome: Answer | Failure = _send(services, attempt, request, retries)
    except Failure as failure:
        outcome = failure
    services.write(partial(_conclude, attempt, request, retries, outcome))


def _prepare(attempt: Attempt, ctx: Context) -> _Request | None:
    """None if there is no request to send."""
    if (call := attempt.awaited(ctx, lock=False)) is None:
        return None
    try:
        callee = call.callee()
    except Failure:
        return None
    if callee.document.workers or record_tools.runs(callee):
        return None
    return _Request(callee, call.given if isinstance(callee, Tool) else prompt(call), call.step.submit)


def _begin_again(attempt: Attempt, ctx: Context) -> None:
    if call := attempt.awaited(ctx):
        begin(call)


def _send(services: Services, attempt: Attempt, request: _Request, retries: int) -> Answer:
    # Imported here, as most processes never call out and HTTP clients are slow to import.
    from stepwell.executors import chat, http_tools, web
    from stepwell.outbound.guard import FetchGuard, Guard, OutboundError

    guard, callee = services.shared(Guard), request.callee
    try:
        secret = callee.encrypted_secret and services.vault.decrypt(callee.encrypted_secret)
        if isinstance(callee, Agent):
            assert callee.document.model is not None
            return chat.ask(guard, callee.document.model, secret, request.given, request.submit)
        if callee.source == "builtin":
            last_try = retries >= request.most_retries
            return Answer(web.fetch(services.shared(FetchGuard), request.given["urls"], last_try=last_try))
        if callee.document.mcp:
            from stepwell.executors import mcp_tools

            return Answer(
                mcp_tools.call(guard, callee.document, secret, request.given, attempt.idempotency_key)
            )
        return Answer(http_tools.call(guard, callee.document, secret, request.given, attempt.idempotency_key))
    except OutboundError as error:
        raise Failure(str(error), passing=error.passing) from None
    except Refusal as refusal:
        raise Failure(refusal.summary) from None


def _conclude(
    attempt: Attempt, request: _Request, retries: int, outcome: Answer | Failure, ctx: Context
) -> None:
    if (call := attempt.awaited(ctx)) is None:
        return
    if isinstance(outcome, Answer):
        settle(call, request.callee, outcome)
    elif not outcome.passing:
        call.fail(outcome)
    elif outcome.retry_after > _LONGEST_RETRY_AFTER:
        call.fail(Failure(f"Its Retry-After asks for a wait of more than a day. {outcome}"))
    elif retries >= request.most_retries:
        call.fail(Failure(f"Gave up after {retries + 1} tries. {outcome}") if retries else outcome)
    else:
        back_off = min(_FIRST_PAUSE * 2**retries, _LONGEST_PAUSE) * random.uniform(1, 1.25)
        pause = max(back_off, outcome.retry_after)
        call.note(
            sendable(f"Try {retries + 1} failed, and the next is in about {math.ceil(pause)} s. {outcome}")
        )
        queue_call(call, retries + 1, ctx.now + timedelta(seconds=pause))
