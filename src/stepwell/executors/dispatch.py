"""Sending each attempt to where it is answered: this transaction, a worker's queue, or an effect."""

from contextlib import suppress
from datetime import datetime, timedelta

import sqlalchemy as sa

from stepwell.catalog.lookup import Agent, Tool
from stepwell.catalog.saving import CatalogChanged
from stepwell.core.caller import ADMIN
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import upsert
from stepwell.db.prepared import Prepared
from stepwell.db.schema import Row
from stepwell.effects.dropping import drop_effects
from stepwell.executors import inline_tools, journal, record_tools, submissions
from stepwell.executors.answers import Answer
from stepwell.executors.attempts import Attempt
from stepwell.executors.calls import Call
from stepwell.executors.tables import jobs, questions
from stepwell.executors.verdicts import VerdictCall
from stepwell.identity.callers import callers_with_roles
from stepwell.identity.principals import OPERATOR
from stepwell.operations.context import Context
from stepwell.operations.faults import Fault, as_fault, isolated
from stepwell.outbound.failures import Failure
from stepwell.runs.run import Run

CALL = "executors.call"
CALL_FOR_BATCH = "executors.call_for_batch"
EXPIRE_JOB = "executors.expire_job"
DISPATCH_AGAIN = "executors.dispatch_again"
# Neither a loop of steps that answer at once, nor a long queue, may keep one transaction open for long.
_MOST_IN_ONE_TRANSACTION = 20
# The operator may be running a worker, though no role says so.
_SECONDS_FOR_THE_OPERATOR = 5
KEPT = "The answer is kept: run_again: true uses it, and makes no new call."
_THIS = [part == sa.bindparam(part.name) for part in jobs.primary_key]
_DROP = Prepared(jobs.delete().where(*_THIS).returning(jobs.c.expires_at))


def awaited(ctx: Context, attempt: Attempt, *, lock: bool = True, resume: bool = False) -> Call | None:
    """Loads an attempt's call, or gives None once the run no longer waits for it.

    `resume` is for the one sender of a call: a step that is stuck on its silence works again.
    """
    run = Run.load(ctx, attempt.run_id, lock=lock)
    if run is None or not run.is_open(attempt.step_id, attempt.round) or run.is_abandoned:
        return None
    if attempt.part:
        question = ctx.db.execute(sa.select(questions).filter_by(**attempt.key, stuck=False)).first()
        return VerdictCall(attempt, run, question._asdict()) if question else None
    call = Call(attempt, run)
    row = run.open_step(call.step)
    if row["attempt"] != attempt.number or submissions.find(run, call.step):
        return None
    if row["state"] != "working":
        if not resume:
            return None
        run.update_open_step(call.step, state="working", error=None, problems=None)
    return call


def dispatch(call: Call) -> None:
    """Starts an attempt."""
    # Whoever retries several steps of a run counts on them all staying open meanwhile.
    is_busy = len(call.run.called) > _MOST_IN_ONE_TRANSACTION or call.run.has_done_enough
    if call.attempt.number > 1 or is_busy or call.run.is_abandoned:
        hand_over(call)
    else:
        begin(call)


def on_catalog_changed(ctx: Context, changed: CatalogChanged) -> None:
    queue = queue_name(ctx.caller.account_id, changed.id)
    if not changed.has_workers and ctx.db.scalar(sa.select(jobs.c.id).filter_by(queue=queue).limit(1)):
        ctx.queue(DISPATCH_AGAIN, {"queue": queue, "before": new_id()})


def send_on(ctx: Context, payload: JsonObject, stopped: str | None = None) -> None:
    """Sends on the jobs of a tool or agent that workers no longer run, a few to a transaction.

    With `stopped`, a cause, it leaves the steps of those few stuck instead, and goes on to the others.
    """
    query = sa.select(jobs).where(jobs.c.queue == payload["queue"], jobs.c.id < payload["before"])
    if stranded := ctx.db.execute(query.limit(_MOST_IN_ONE_TRANSACTION)).all():
        ctx.queue(DISPATCH_AGAIN, payload)
    for job in stranded:
        if call := _withdraw(ctx, job):
            if stopped is not None:
                call.halt(Failure(stopped, in_doubt=job.takes > 0))
            elif job.takes and not call.is_repeatable():
                call.halt(Failure("Its tool was changed while a worker had the job.", in_doubt=True))
            else:
                queue_call(call)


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
    """Gives an answer from outside to the run, and says whether it was taken.

    If a fault keeps the run from moving, the answer is stored, so that it need not be asked for again."""
    ctx = call.run.ctx
    try:
        with isolated(ctx):
            problems = call.offer(callee, answer)
            if problems and (again := call.turn_down(callee, answer, problems)):
                begin(Call(again, call.run))
            return not problems
    except Fault as fault:
        kept = KEPT if journal.keep_answer(ctx, call.attempt, answer) else ""
        _halt_as_stored(call, f"{callee.id} has answered, but the run could not go on. {fault} {kept}")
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
    if as_stored := awaited(call.run.ctx, call.attempt):
        as_stored.halt(Failure(cause))


def queue_call(call: Call, at: datetime | None = None, *, retries: int = 0, waits: int = 0) -> None:
    whose = {"account_id": call.run.row["account_id"], "target": call.target[1]}
    payload = {"attempt": call.attempt._asdict(), "retries": retries, "waits": waits, **whose}
    call.run.ctx.queue(CALL_FOR_BATCH if call.in_batch else CALL, payload, at)


def queue_name(account_id: str | None, target: str) -> str:
    """Names a queue of jobs, and the topic on which its workers wait. No agent has a tool's id."""
    return f"{account_id}/{target}"


def queue_of(callee: Tool | Agent) -> str:
    return queue_name(callee.provider.id if callee.provider else callee.account_id, callee.document.id)


def attempt_of(job: Row) -> Attempt:
    return Attempt(job.run_id, job.step_id, job.round, job.attempt, job.refused, job.part)


def has_job(call: Call) -> bool:
    query = sa.select(jobs.c.id).filter_by(**call.attempt.key, attempt=call.attempt.number)
    return call.run.ctx.db.scalar(query) is not None


def drop_job(ctx: Context, attempt: Attempt) -> None:
    # The expiries of verdicts' jobs, of which a step may have several, go when it closes.
    if any(job["expires_at"] for job in _DROP.rows(ctx.db, attempt.key)) and not attempt.part:
        drop_effects(ctx, attempt.run_id, [attempt.step_id], EXPIRE_JOB)


def give_up_expiry(ctx: Context, key: JsonObject, cause: str) -> None:
    """Leaves the step stuck, as nothing else would end its wait for a worker that may not exist."""
    job = ctx.db.execute(sa.select(jobs).filter_by(**key)).first()
    if job and (call := _withdraw(ctx, job)):
        call.halt(Failure(cause, in_doubt=job.takes > 0))


def _withdraw(ctx: Context, job: Row) -> Call | None:
    """Deletes a job, unless a worker has taken it meanwhile, and gives its call if the run still waits."""
    call = awaited(ctx, attempt_of(job))
    return call if ctx.db.execute(jobs.delete().where(jobs.c.id == job.id)).rowcount else None


def hand_over(call: Call) -> None:
    """Begins a call as `begin` does, but leaves to an effect whatever would move the run."""
    with suppress(Failure):
        if (callee := call.callee()).document.workers and not journal.kept_answer(call.run.ctx, call.attempt):
            _queue_job(call, callee)
            return
    queue_call(call)


def _answer_here(call: Call, tool: Tool | Agent) -> None:
    """Runs an inline tool. Its write commits with its admission or not at all, so it happens exactly once."""
    record_tools.check(call)
    with call.run.ctx.db.begin_nested() as savepoint:
        call.note_sent(tool)
        try:
            answer = inline_tools.run(call)
        except Failure:
            raise
        except Exception as error:
            raise Failure(str(as_fault(error))) from None
        if problems := call.offer(tool, answer):
            savepoint.rollback()
    if problems:
        call.turn_down(tool, answer, problems)


def _queue_job(call: Call, callee: Tool | Agent) -> None:
    ctx, attempt, queue = call.run.ctx, call.attempt, queue_of(callee)
    about = {"round": attempt.round, "attempt": attempt.number, "refused": attempt.refused}
    waiting = {"id": new_id(), "available_at": ctx.now, "holder_id": None, "takes": 0, "leased": False}
    seconds = _seconds_to_live(call, callee)
    expires_at = None if seconds is None else ctx.now + timedelta(seconds=seconds)
    offer = {
        "queue": queue,
        "in_batch": call.in_batch,
        "barred": " ".join(call.barred),
        "expires_at": expires_at,
    }
    upsert(ctx.db, jobs, **attempt.key, **about, **waiting, **offer)
    if expires_at:
        ctx.queue(EXPIRE_JOB, attempt.key, expires_at)
    ctx.signal(queue)


def _seconds_to_live(call: Call, callee: Tool | Agent) -> float | None:
    """Gives the time after which a job is given up, if there may be nobody to take it."""
    ctx, workers = call.run.ctx, callee.document.workers
    if callee.provider:
        return 0 if callee.provider.id in call.barred else ctx.services.settings.lease_seconds
    if not call.barred or workers is None:
        return None
    holders = callers_with_roles(ctx.db, str(callee.account_id), [ADMIN, *workers.roles])
    others = (each for each in holders if each.id not in call.barred and each.label != OPERATOR)
    return None if any(each.can("job.take") for each in others) else _SECONDS_FOR_THE_OPERATOR
