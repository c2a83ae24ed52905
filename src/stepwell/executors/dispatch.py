"""Sending each attempt to where it is answered: this transaction, a worker's queue, or an effect."""

from contextlib import suppress
from datetime import datetime

import sqlalchemy as sa

from stepwell.catalog.lookup import Agent, Tool
from stepwell.catalog.saving import CatalogChanged
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import upsert
from stepwell.db.schema import Row
from stepwell.executors import inline_tools, journal, record_tools
from stepwell.executors.answers import Answer, offer, turn_down
from stepwell.executors.attempts import Attempt, Call, Failure
from stepwell.executors.tables import jobs
from stepwell.operations.context import Context, Services
from stepwell.operations.faults import Fault, as_fault, isolated

CALL = "executors.call"
CALL_FOR_BATCH = "executors.call_for_batch"
DISPATCH_AGAIN = "executors.dispatch_again"
# Neither a loop of steps that answer at once, nor a long queue, may keep one transaction open for long.
_MOST_IN_ONE_TRANSACTION = 20
_KEPT = "The answer is kept: run_again: true uses it, and makes no new call."
_DROP = jobs.delete().where(*(part == sa.bindparam(part.name) for part in jobs.primary_key))


def dispatch(call: Call) -> None:
    """Starts an attempt."""
    # Whoever retries several steps of a run counts on them all staying open meanwhile.
    if call.attempt.number > 1 or len(call.run.called) > _MOST_IN_ONE_TRANSACTION:
        _hand_over(call)
    else:
        begin(call)


def on_catalog_changed(ctx: Context, changed: CatalogChanged) -> None:
    queue = queue_name(ctx.caller.account_id, changed.id)
    if not changed.has_workers and ctx.db.scalar(sa.select(jobs.c.id).filter_by(queue=queue).limit(1)):
        ctx.queue(DISPATCH_AGAIN, {"queue": queue, "before": new_id()})


def dispatch_again(services: Services, payload: JsonObject) -> None:
    """The jobs of what workers no longer run go to wherever it runs now, or fail."""

    def some(ctx: Context) -> None:
        stranded = sa.select(jobs).where(jobs.c.queue == payload["queue"], jobs.c.id < payload["before"])
        rows = ctx.db.execute(stranded.limit(_MOST_IN_ONE_TRANSACTION)).all()
        for job in rows:
            call = attempt_of(job).awaited(ctx)
            if ctx.db.execute(jobs.delete().where(jobs.c.id == job.id)).rowcount and call:
                if job.takes and not call.is_repeatable():
                    call.halt(Failure("Its tool was changed while a worker had the job.", in_doubt=True))
                else:
                    queue_call(call)
        if rows:
            ctx.queue(DISPATCH_AGAIN, payload)

    services.write(some)


def begin(call: Call) -> None:
    try:
        callee = call.callee()
        if inline_tools.runs(callee):
            _answer_here(call, callee)
        elif callee.document.workers:
            _queue_job(call, callee)
        else:
            queue_call(call)
    except Failure as failure:
        call.fail(failure)


def settle(call: Call, callee: Tool | Agent, answer: Answer) -> bool:
    """Gives an answer from outside to the run, and says whether it was admitted.

    If a fault keeps the run from moving, the answer is stored, so that it need not be asked for again."""
    ctx = call.run.ctx
    try:
        with isolated(ctx):
            return _judge(call, callee, answer)
    except Fault as fault:
        journal.keep_answer(ctx, call.attempt, answer)
        _halt_as_stored(call, f"{callee.id} has answered, but the run could not go on. {fault} {_KEPT}")
        return False


def settle_failure(call: Call, failure: Failure) -> None:
    """Gives a failure from outside to the run. If its error edge meets a fault, the step shows both."""
    try:
        with isolated(call.run.ctx):
            call.fail(failure)
    except Fault as fault:
        _halt_as_stored(call, f"{failure} Then the run could not go on. {fault}")


def _halt_as_stored(call: Call, cause: str) -> None:
    """Loads the run again, since the one in `call` has made a move that was undone."""
    if as_stored := call.attempt.awaited(call.run.ctx):
        as_stored.halt(Failure(cause))


def _judge(call: Call, callee: Tool | Agent, answer: Answer) -> bool:
    if not (problems := offer(call, callee, answer)):
        return True
    if again := turn_down(call, callee, answer, problems):
        begin(Call(again, call.run))
    return False


def queue_call(call: Call, at: datetime | None = None, *, retries: int = 0, waits: int = 0) -> None:
    payload = {"attempt": call.attempt._asdict(), "retries": retries, "waits": waits}
    call.run.ctx.queue(CALL_FOR_BATCH if call.in_batch else CALL, payload, at)


def queue_name(account_id: str | None, target: str) -> str:
    """Also the topic on which its workers wait. A tool's id has a prefix that no agent's can have."""
    return f"{account_id}/{target}"


def attempt_of(job: Row) -> Attempt:
    return Attempt(job.run_id, job.step_id, job.round, job.attempt, job.refused)


def has_job(call: Call) -> bool:
    run_id, step_id, _, number, _ = call.attempt
    query = sa.select(jobs.c.id).filter_by(run_id=run_id, step_id=step_id, attempt=number)
    return call.run.ctx.db.scalar(query) is not None


def drop_job(ctx: Context, run_id: str, step_id: str) -> None:
    ctx.db.execute(_DROP, {"run_id": run_id, "step_id": step_id})


def _hand_over(call: Call) -> None:
    """Like `begin`, but leaves to an effect whatever would move the run."""
    with suppress(Failure):
        if (callee := call.callee()).document.workers and not journal.kept_answer(call.run.ctx, call.attempt):
            _queue_job(call, callee)
            return
    queue_call(call)


def _answer_here(call: Call, tool: Tool | Agent) -> None:
    """A write commits with its admission or not at all, which is what makes it exactly once."""
    record_tools.check(call)
    with call.run.ctx.db.begin_nested() as savepoint:
        try:
            answer = Answer(inline_tools.run(call))
        except Failure:
            raise
        except Exception as error:
            raise Failure(str(as_fault(error))) from None
        if problems := offer(call, tool, answer):
            savepoint.rollback()
    if problems:
        turn_down(call, tool, answer, problems)


def _queue_job(call: Call, callee: Tool | Agent) -> None:
    ctx, attempt, queue = call.run.ctx, call.attempt, queue_name(callee.account_id, callee.document.id)
    key = {"run_id": attempt.run_id, "step_id": attempt.step_id}
    about = {"round": attempt.round, "attempt": attempt.number, "refused": attempt.refused}
    waiting = {"id": new_id(), "available_at": ctx.now, "holder_id": None, "takes": 0, "leased": False}
    upsert(ctx.db, jobs, **key, **about, **waiting, queue=queue, in_batch=call.in_batch)
    ctx.signal(queue)
