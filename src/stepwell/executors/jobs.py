"""Jobs: attempts that workers take, hold under a lease, and finish.

A taken job is its worker's until its `available_at`, and beyond that while it has a lease in `Leases`, where
renewing waits for no writer.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, NotRequired, Self

import sqlalchemy as sa
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from stepwell.catalog.lookup import Agent, Tool, find_agent, find_tool
from stepwell.core import clock
from stepwell.core.attachments import WithFiles, attachments_of, with_files
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, forbidden, not_found
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Shape
from stepwell.db.schema import Row
from stepwell.executors import submissions
from stepwell.executors.answers import Answer
from stepwell.executors.calls import Call
from stepwell.executors.dispatch import (
    EXPIRE_JOB,
    attempt_of,
    awaited,
    drop_job,
    queue_of,
    settle,
    settle_failure,
)
from stepwell.executors.tables import jobs
from stepwell.files.access import FilesWanted
from stepwell.files.tables import holds
from stepwell.operations.context import Context, Services
from stepwell.operations.feature import in_transaction
from stepwell.operations.leases import leases_of
from stepwell.operations.operation import KEEP_RESULT, Idempotency, Waiting, operation
from stepwell.operations.waiting import StampsWanted
from stepwell.outbound.failures import Failure

# A job that kills whichever worker takes it must not go round for ever.
MOST_TAKES = 5
_MOST_PASSED_OVER = 50
_LAPSED = "Its worker stopped answering, so the job is offered to another."
_NOBODY = (
    "Nobody can take its job, which never goes to the run's starter or to whoever gave the answer. "
    "Give another key one of its workers' roles, and send run_again: true."
)
_PROVIDER_ENDED = (
    "The process whose --command provided it has ended. Start it again, and send run_again: true."
)
_PROVIDERS = "providers"
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)

_NEXT = (
    sa.select(jobs)
    .where(jobs.c.queue == sa.bindparam("queue"), jobs.c.in_batch == sa.bindparam("in_batch"))
    .where(jobs.c.available_at <= sa.bindparam("now"), ~jobs.c.barred.contains(sa.bindparam("taker")))
    .order_by(jobs.c.available_at)
    .limit(1)
)
_LOCK_NEXT = _NEXT.with_for_update(skip_locked=True)
_HELD = sa.select(jobs).where(jobs.c.id == sa.bindparam("job_id"), jobs.c.holder_id == sa.bindparam("holder"))
_CHANGE = jobs.update().where(jobs.c.id == sa.bindparam("job_id"))


class TakeJob(Shape):
    tool_id: Id | None = None
    agent_id: Id | None = None
    wait_seconds: Annotated[float, Field(ge=0, le=25)] = 0
    """With no job to take, how long to wait for one before answering."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.tool_id is None) == (self.agent_id is None):
            raise InvalidValue("executors.one_target", "Give exactly one of tool_id and agent_id.")
        return self


class ExtendJob(Shape):
    job_id: Id


class FinishJob(ExtendJob):
    output: JsonObject | None = None
    text: str | None = None
    """Instead of `output`: text with the JSON in it, which may be amid prose or in a code fence."""
    error: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    """Instead of `output`: why the job failed."""
    in_doubt: bool = False
    """With `error`: the work was cut short, and may have had its effect."""

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if [self.output, self.text, self.error].count(None) != 2:
            raise InvalidValue("executors.one_result", "Give exactly one of output, text and error.")
        if self.in_doubt and self.error is None:
            raise InvalidValue("executors.doubt_without_error", "in_doubt goes only with error.")
        return self


class Job(WithFiles):
    job_id: str | None
    input: NotRequired[JsonObject]
    prompt: NotRequired[str]
    idempotency_key: NotRequired[str]
    lease_seconds: NotRequired[float]
    timeout_seconds: NotRequired[float | None]


class Lease(TypedDict):
    job_id: str
    lease_seconds: float


class Finished(TypedDict):
    job_id: str
    admitted: bool
    checking: NotRequired[bool]


def _take_again(ctx: Context, args: TakeJob, kept: JsonObject) -> Job:
    if kept["job_id"] is None:
        return {"job_id": None}
    job = held_job(ctx, kept["job_id"])
    return view_of_job(job.id, job.takes, _renew(ctx, job), served_by_caller(ctx, args))


@operation("POST /jobs/take", needs="job.take", idempotency=Idempotency(("job_id",), _take_again))
def take_job(ctx: Context, args: TakeJob) -> Job | Waiting[Job]:
    """Takes the next job of a tool (with its `input`) or an agent (with its `prompt`) that workers run.
    The job is yours for `lease_seconds`: call extend_job well before that, and finish_job when done.

    `job_id` is null if you got none: call again. A wait ends early, with null, as soon as a job is there
    to take."""
    callee = served_by_caller(ctx, args)
    queue = queue_of(callee)
    for _ in range(_MOST_PASSED_OVER):
        if (job := _next(ctx, queue, lock=True)) is None:
            break
        if call := _still_wanted(ctx, job):
            call.note_sent(callee)
            kept_alive = {} if callee.provider else {"expires_at": None}
            lease = {"holder_id": ctx.caller.id, "takes": job.takes + 1, **_renewed(ctx, job.takes + 1)}
            ctx.db.execute(_CHANGE, {"job_id": job.id, "id": (job_id := new_id()), **lease, **kept_alive})
            return view_of_job(job_id, job.takes + 1, call, callee)
    nothing: Job = {"job_id": None}

    def look(later: Context) -> Job | Waiting[Job]:
        return nothing if _next(later, queue, lock=False) else waiting

    waiting = Waiting(nothing, queue, args.wait_seconds, look)
    return waiting if args.wait_seconds else nothing


@contextmanager
def _keep_lease(services: Services, caller: Caller, args: ExtendJob) -> Iterator[None]:
    """Keeps a job its worker's for as long as their call queues."""

    def look(ctx: Context) -> tuple[Row | None, bool]:
        job = _find_held(ctx, args.job_id)
        return job, job is not None and _lease_left(ctx, job, services.settings.lease_seconds / 2)

    job, lasts = services.read(look, caller)
    if job and not lasts:
        leases_of(services).renew(job.queue, job.id)
    with leases_of(services).kept(job.queue, job.id) if job else nullcontext():
        yield


@contextmanager
def _renew_at_once(services: Services, caller: Caller, args: ExtendJob) -> Iterator[Lease | None]:
    """Extends a lease with no write transaction, unless it has lapsed or its step has to be seen to."""

    def in_order(ctx: Context) -> tuple[Row, float] | None:
        job = _find_held(ctx, args.job_id)
        # With time to spare, so that nobody takes the job between this look and the renewal.
        is_safe = job and _lease_left(ctx, job, services.settings.lease_seconds / 10)
        if job and is_safe and awaited(ctx, attempt_of(job), lock=False):
            return job, _lease_seconds(ctx, job.takes)
        return None

    lease: Lease | None = None
    if found := services.read(in_order, caller):
        job, seconds = found
        leases_of(services).renew(job.queue, job.id, seconds)
        lease = {"job_id": job.id, "lease_seconds": seconds}
    with _keep_lease(services, caller, args):
        yield lease


@operation("POST /jobs/{job_id}/extend", needs="job.take", idempotency=KEEP_RESULT, on_arrival=_renew_at_once)
def extend_job(ctx: Context, args: ExtendJob) -> Lease:
    """Keeps a job yours for another `lease_seconds`. NOT_FOUND means that you should stop working on it."""
    job = held_job(ctx, args.job_id)
    _renew(ctx, job)
    return {"job_id": args.job_id, "lease_seconds": _lease_seconds(ctx, job.takes)}


@operation(
    "POST /jobs/{job_id}/finish",
    needs="job.take",
    idempotency=KEEP_RESULT,
    on_arrival=_keep_lease,
    moves_runs=True,
    repeatable=True,
)
def finish_job(ctx: Context, args: FinishJob) -> Finished:
    """Ends a job with its output, or with an error. The output is checked like any other: `admitted` says
    whether it passed, or that a verdict was recorded, and `checking` that it waits for verdicts. An agent's
    refused output comes back as a new job, with the problems in its prompt."""
    call = _renew(ctx, held_job(ctx, args.job_id))
    drop_job(ctx, call.attempt)
    try:
        if args.error is not None:
            raise Failure(args.error, in_doubt=args.in_doubt)
        answer = Answer(args.output) if args.text is None else Answer.written(args.text)
        callee = call.callee()
    except Failure as failure:
        settle_failure(call, failure)
        return {"job_id": args.job_id, "admitted": False}
    taken = settle(call, callee, answer)
    if taken and not call.attempt.part and submissions.find(call.run, call.step):
        return {"job_id": args.job_id, "admitted": False, "checking": True}
    return {"job_id": args.job_id, "admitted": taken}


def note_lapsed(services: Services) -> None:
    """Says on their steps which jobs have lost their worker, since no other may come to take them."""

    def note(ctx: Context, job: Row) -> None:
        if _lease_left(ctx, job):
            return
        call = awaited(ctx, attempt_of(job))
        still = _CHANGE.where(jobs.c.available_at < ctx.now)
        if ctx.db.execute(still, {"job_id": job.id, "leased": False}).rowcount and call:
            if call.is_repeatable():
                call.note(_LAPSED)
            else:
                _leave_with_its_worker(call, job)

    due = sa.select(jobs).where(jobs.c.leased == sa.true(), jobs.c.available_at < clock.now())
    lapsed = services.read(
        lambda ctx: [job for job in ctx.db.execute(due).all() if not _lease_left(ctx, job)]
    )
    for job in lapsed:
        services.write(partial(note, job=job))


def bring_back_future_jobs(services: Services) -> None:
    """Makes due the jobs that were queued or leased while the clock was ahead."""
    ahead = jobs.c.available_at > leases_of(services).horizon(), jobs.c.available_at < _NEVER
    if services.read(lambda ctx: ctx.db.scalar(sa.select(jobs.c.id).where(*ahead).limit(1))):
        services.write(lambda ctx: ctx.db.execute(jobs.update().where(*ahead).values(available_at=ctx.now)))


@in_transaction
def expire_job(ctx: Context, key: JsonObject) -> None:
    """Leaves a step stuck if its job's time has run out: nobody may take it, or its provider has ended."""
    job = ctx.db.execute(sa.select(jobs).filter_by(**key)).first()
    if job is None or job.expires_at is None:
        return
    call, provider = awaited(ctx, attempt_of(job)), job.queue.partition("/")[0]
    if job.expires_at > ctx.now:
        ctx.queue(EXPIRE_JOB, key, job.expires_at)
    elif provider not in job.barred and provider in leases_of(ctx.services).living(ctx.db, _PROVIDERS):
        ctx.queue(EXPIRE_JOB, key, ctx.now + timedelta(seconds=ctx.services.settings.lease_seconds))
    elif ctx.db.execute(jobs.delete().filter_by(id=job.id, expires_at=job.expires_at)).rowcount and call:
        is_provided = not job.queue.startswith(call.run.row["account_id"])
        cause = _PROVIDER_ENDED if is_provided and provider not in call.barred else _NOBODY
        call.halt(Failure(cause, in_doubt=job.takes > 0))
    elif call:
        ctx.queue(EXPIRE_JOB, key)


@contextmanager
def providing(services: Services, provider: Caller) -> Iterator[None]:
    """Shows that the process which provides a tool or agent still lives, and so keeps its jobs."""
    with leases_of(services).kept(_PROVIDERS, provider.id):
        leases_of(services).renew(_PROVIDERS, provider.id)
        yield


def renew_leases(services: Services) -> None:
    """Renews every job's lease as a server starts, since workers could not while none ran."""

    def renew(ctx: Context) -> None:
        for takes in range(1, MOST_TAKES + 1):
            ctx.db.execute(jobs.update().filter_by(leased=True, takes=takes).values(_renewed(ctx, takes)))

    services.write(renew)


def stamp_queues(ctx: Context, wanted: StampsWanted) -> None:
    """Stamps each queue with the jobs that are there to take: the new ones, and each whose lease is over."""
    if not (queues := [topic for topic in wanted.topics if "/" in topic]):
        return
    taken = sa.case((jobs.c.leased, jobs.c.id)).label("taken")
    due = sa.select(jobs.c.queue, taken, sa.func.count(), sa.func.max(jobs.c.id))
    due = due.where(jobs.c.queue.in_(queues), jobs.c.available_at <= ctx.now)
    rows = ctx.db.execute(due.group_by(jobs.c.queue, taken)).all()
    renewed = leases_of(ctx.services).living(ctx.db, *queues) if any(row.taken for row in rows) else ()
    for row in rows:
        if row.taken not in renewed:
            wanted.add(row.queue, tuple(row))


def grant_to_workers(ctx: Context, wanted: FilesWanted) -> None:
    """Lets a worker read the files of a run while it has one of that run's jobs."""
    if ctx.caller.can("job.take"):
        has_job = sa.exists().where(jobs.c.run_id == holds.c.holder_id, jobs.c.holder_id == ctx.caller.id)
        wanted.grant(ctx.db.scalars(sa.select(holds.c.file_id).where(wanted.holds_by("run"), has_job)))


def served_by_caller(ctx: Context, args: TakeJob) -> Tool | Agent:
    caller, target = ctx.caller, args.tool_id or str(args.agent_id)
    callee = (find_tool if args.tool_id else find_agent)(ctx, caller.account_id, target)
    is_others = callee and (
        callee.account_id != caller.account_id or (callee.provider or caller).id != caller.id
    )
    if callee is None or is_others or callee.document.workers is None:
        what = "tool" if args.tool_id else "agent"
        raise not_found(f"{what} that workers run", f"Check the id, and that the {what} has `workers`.")
    if not caller.is_admin and caller.roles.isdisjoint(roles := callee.document.workers.roles):
        raise forbidden(
            "executors.not_a_worker",
            "Taking the jobs of {target} needs one of the roles: {roles}.",
            target=target,
            roles=", ".join(roles),
        )
    return callee


def _next(ctx: Context, queue: str, *, lock: bool) -> Row | None:
    """Finds the caller's next job in a queue. A batch's jobs go after all others."""
    for in_batch in (False, True):
        values = {"queue": queue, "in_batch": in_batch, "now": ctx.now, "taker": ctx.caller.id}
        query = _LOCK_NEXT if lock else _NEXT
        if (job := ctx.db.execute(query, values).first()) and job.leased:
            renewed = leases_of(ctx.services).living(ctx.db, queue)
            job = ctx.db.execute(query.where(jobs.c.id.not_in(renewed)), values).first()
        if job:
            return job
    return None


def _still_wanted(ctx: Context, job: Row) -> Call | None:
    """Drops a job that cannot be handed out, and fails its step if that is still waiting."""
    attempt = attempt_of(job)
    try:
        if job.takes >= MOST_TAKES:
            raise Failure(f"{job.takes} workers in turn took the job and then stopped answering.")
        # Without the run's lock, which others take before the job's.
        if (call := awaited(ctx, attempt, lock=False)) is None:
            drop_job(ctx, attempt)
        elif job.takes and not call.is_repeatable():
            if call := awaited(ctx, attempt):
                _leave_with_its_worker(call, job)
            return None
        else:
            call.callee()
        return call
    except Failure as failure:
        drop_job(ctx, attempt)
        if call := awaited(ctx, attempt):
            settle_failure(call, failure)
        return None


def _leave_with_its_worker(call: Call, job: Row) -> None:
    """Makes the step stuck and offers the job to nobody else. Its worker may still come back and finish."""
    call.run.ctx.db.execute(_CHANGE, {"job_id": job.id, "leased": False, "available_at": _NEVER})
    call.halt(Failure("Its worker took the job and then stopped answering.", in_doubt=True))


def _lease_seconds(ctx: Context, takes: int) -> float:
    """Doubles the lease at each take, as one also lapses when it is the server that is slow or away."""
    return ctx.services.settings.lease_seconds * 2.0 ** (takes - 1)


def _lease_left(ctx: Context, job: Row, seconds: float = 0) -> bool:
    """Tells whether a taken job is its worker's for more than `seconds` yet."""
    if job.leased and job.available_at > ctx.now + timedelta(seconds=seconds):
        return True
    return bool(job.leased) and job.id in leases_of(ctx.services).living(ctx.db, job.queue, margin=seconds)


def _renewed(ctx: Context, takes: int) -> JsonObject:
    return {"leased": True, "available_at": ctx.now + timedelta(seconds=_lease_seconds(ctx, takes))}


def _find_held(ctx: Context, job_id: str) -> Row | None:
    return ctx.db.execute(_HELD, {"job_id": job_id, "holder": ctx.caller.id}).first()


def held_job(ctx: Context, job_id: str) -> Row:
    if (job := _find_held(ctx, job_id)) is None:
        raise not_yours()
    return job


def _renew(ctx: Context, job: Row) -> Call:
    """Renews a job's lease and gives its call. A step that was stuck on the holder's silence works again."""
    if (call := awaited(ctx, attempt_of(job), resume=True)) is None:
        raise not_yours()
    # On PostgreSQL another worker may have taken it before the run was locked.
    if not ctx.db.execute(_CHANGE, {"job_id": job.id, **_renewed(ctx, job.takes)}).rowcount:
        raise not_yours()
    return call


def not_yours() -> Refusal:
    return not_found("job", "It was finished or withdrawn, or its lease ended and another worker took it.")


def view_of_job(job_id: str, takes: int, call: Call, callee: Tool | Agent) -> Job:
    job: Job = {
        "job_id": job_id,
        "idempotency_key": call.attempt.idempotency_key,
        "lease_seconds": _lease_seconds(call.run.ctx, takes),
        "timeout_seconds": call.seconds(callee),
    }
    with_files(job, [*call.attachments(callee), *attachments_of(call.run.opening(call.step))])
    return {**job, "prompt": call.prompt()} if isinstance(callee, Agent) else {**job, "input": call.given}
