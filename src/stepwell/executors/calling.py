"""The effect that calls a tool or model on another server, with no transaction open meanwhile.

An effect may run more than once. So before a call that must not be repeated, the journal records that it is
being sent, and an effect that finds that record leaves the step stuck instead of sending."""

import math
import random
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import count

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.errors import sendable
from stepwell.core.jsondata import JsonObject
from stepwell.effects.faults import is_outage
from stepwell.executors import inline_tools, journal
from stepwell.executors.answers import Answer
from stepwell.executors.attempts import Attempt
from stepwell.executors.calls import Call
from stepwell.executors.dispatch import KEPT, awaited, begin, has_job, queue_call, settle, settle_failure
from stepwell.executors.requests import Request
from stepwell.operations.context import Context, Services
from stepwell.operations.feature import About
from stepwell.outbound.failures import Failure

_MODEL_RETRIES = 3
# About ten minutes in all, for a model's server that is starting or loading its weights.
_MODEL_WAITS = 24
_LONGEST_MODEL_WAIT = 30
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 300
_LONGEST_RETRY_AFTER = 24 * 3600
_OUTAGE_PAUSE = 1
_TRIES_TO_CONCLUDE = 4
_INTERRUPTED = "The server was interrupted before it had stored the tool's answer."


@dataclass(frozen=True)
class _Try:
    attempt: Attempt
    retries: int
    waits: int
    """How many tries found a model's server unavailable. They are not among the `retries`."""

    @classmethod
    def of(cls, payload: JsonObject) -> "_Try":
        return cls(Attempt(**payload["attempt"]), payload["retries"], payload.get("waits", 0))


def call_out(services: Services, payload: JsonObject) -> None:
    this = _Try.of(payload)
    if (request := services.write(partial(_prepare, this))) is None:
        return
    # Imported here, as most processes never call out and HTTP clients are slow to import.
    from stepwell.executors.sending import send

    try:
        outcome: Answer | Failure = send(request)
    except Failure as failure:
        outcome = failure
    # The outcome is only in this process's memory, so it is held through an outage of the database.
    for tries in count(1):
        try:
            services.write(partial(_conclude, this, request, outcome))
            return
        except Exception as error:
            # What looks like an outage may be this transaction's own doing, if a plainer one goes through.
            is_suspect = not is_outage(error) or tries % _TRIES_TO_CONCLUDE == 0
            if (is_suspect and _put_aside(services, this, outcome)) or services.stopping.wait(_OUTAGE_PAUSE):
                raise


def _put_aside(services: Services, this: _Try, outcome: Answer | Failure) -> bool:
    """Stores an answer for the effect's next try, which then makes no new call. Gives False in an outage."""

    def keep(ctx: Context) -> None:
        if awaited(ctx, this.attempt) and isinstance(outcome, Answer):
            journal.keep_answer(ctx, this.attempt, outcome)

    try:
        services.write(keep)
    except Exception as error:
        if not is_outage(error):
            raise
        return False
    return True


def about_call(_: Context, payload: JsonObject) -> About:
    attempt = _Try.of(payload).attempt
    return About(attempt.run_id, attempt.step_id, payload["target"], attempt.idempotency_key)


def give_up(ctx: Context, payload: JsonObject, cause: str) -> None:
    """Leaves the step stuck, with the cause for which its effect kept failing."""
    attempt = _Try.of(payload).attempt
    if (call := awaited(ctx, attempt)) is None:
        return
    if journal.kept_answer(ctx, attempt):
        call.halt(Failure(f"{cause} {KEPT}"))
    else:
        noted = journal.current_try(ctx, attempt)
        call.halt(Failure(cause, in_doubt=bool(noted and noted.sent)))


def _prepare(this: _Try, ctx: Context) -> Request | None:
    """Gives the request to send, or deals with the attempt in this transaction and gives None."""
    if (call := awaited(ctx, this.attempt)) is None:
        return None
    noted, repeatable = journal.current_try(ctx, this.attempt), call.is_repeatable()
    if noted and noted.retries > this.retries:
        return None  # This effect has run before, and queued the next try.
    answer = journal.kept_answer(ctx, this.attempt)
    try:
        if noted and noted.sent and not repeatable and not answer:
            raise Failure(_INTERRUPTED, in_doubt=True)
        callee = call.callee()
    except Failure as failure:
        settle_failure(call, failure)
        return None
    if answer:
        journal.forget(ctx, this.attempt.run_id, this.attempt.step_id)
        settle(call, callee, answer)
        return None
    if callee.document.workers or inline_tools.runs(callee):
        journal.forget(ctx, this.attempt.run_id, this.attempt.step_id)
        if not has_job(call):
            begin(call)
        return None
    call.note_sent(callee)
    if not repeatable:
        journal.note_try(ctx, this.attempt, this.retries, sent=True)
    return Request(
        ctx.services,
        call.run.row["account_id"],
        callee,
        given=call.given if isinstance(callee, Tool) else call.prompt(),
        schema=call.schema,
        seconds=call.seconds(callee),
        idempotency_key=this.attempt.idempotency_key,
        repeatable=repeatable,
        is_last_try=this.retries >= _most_retries(callee),
        input_files={tuple(each["path"]): each for each in call.attachments(callee)},
    )


def _most_retries(callee: Tool | Agent) -> int:
    return callee.document.retries if isinstance(callee, Tool) else _MODEL_RETRIES


def _conclude(this: _Try, request: Request, outcome: Answer | Failure, ctx: Context) -> None:
    # A server that was taken for dead may still bring the outcome of the one call that was made.
    if (call := awaited(ctx, this.attempt, resume=not request.repeatable)) is None:
        return
    if isinstance(outcome, Answer):
        settle(call, request.callee, outcome)
    elif not outcome.passing or (outcome.in_doubt and not request.repeatable):
        settle_failure(call, outcome)
    elif outcome.retry_after > _LONGEST_RETRY_AFTER:
        settle_failure(call, Failure(f"Its Retry-After asks for a wait of more than a day. {outcome}"))
    else:
        _try_again(call, this, request, outcome)


def _try_again(call: Call, this: _Try, request: Request, failure: Failure) -> None:
    ctx, retries, waits, tries = call.run.ctx, this.retries, this.waits, this.retries + this.waits + 1
    if isinstance(request.callee, Agent) and failure.unavailable:
        back_off, waits = min(_FIRST_PAUSE * 2**waits, _LONGEST_MODEL_WAIT), waits + 1
    else:
        back_off, retries = min(_FIRST_PAUSE * 2**retries, _LONGEST_PAUSE), retries + 1
    if retries > _most_retries(request.callee) or waits > _MODEL_WAITS:
        settle_failure(call, Failure(f"Gave up after {tries} tries. {failure}") if tries > 1 else failure)
        return
    pause = max(back_off * random.uniform(1, 1.25), failure.retry_after)
    at = ctx.now + timedelta(seconds=pause)
    when = f"in about {math.ceil(pause)} s, at {at:%Y-%m-%d %H:%M:%S} UTC"
    call.note(sendable(f"Try {tries} failed, and the next is {when}. {failure}"))
    if not request.repeatable:
        journal.note_try(ctx, this.attempt, retries, sent=False)
    queue_call(call, at, retries=retries, waits=waits)
