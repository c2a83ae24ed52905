"""A batch's background work: starting, cancelling and retrying its runs, a few at a time."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

import sqlalchemy as sa

from stepwell.batches.tables import batches, queued
from stepwell.core.caller import Caller, Channel
from stepwell.core.jsondata import JsonObject
from stepwell.db.prepared import Prepared
from stepwell.db.schema import Row
from stepwell.files.holds import held_files
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context, Services
from stepwell.operations.faults import Fault, isolated
from stepwell.records.access.rights import Rights
from stepwell.records.query.subjects import readable_ids
from stepwell.runs.control import cancel
from stepwell.runs.run import Run
from stepwell.runs.starting import Start, require_input, start_run
from stepwell.runs.tables import runs
from stepwell.successors.retrying import retry
from stepwell.workflows.access import Released
from stepwell.workflows.versions import compiled

WORK = "batches.work"

_RUNS_A_TRANSACTION = 10
# Then it goes to the back of its lane, so that batches take turns.
_SECONDS_A_TURN = 2
_QUIET_SECONDS = 0.1
_STARTED = Prepared(
    queued.delete().filter_by(batch_id=sa.bindparam("batch_id"), position=sa.bindparam("position"))
)


def work(services: Services, payload: JsonObject) -> None:
    turn_ends = time.monotonic() + _SECONDS_A_TURN
    while (began := time.monotonic()) < turn_ends:
        if not services.write(lambda ctx: process_chunk(ctx, payload["batch_id"])):
            return
        time.sleep(_rest(time.monotonic() - began, services.is_called_since(began - _QUIET_SECONDS)))
    services.write(lambda ctx: ctx.queue(WORK, payload))


def _rest(worked: float, has_callers: bool) -> float:
    """Gives a pause of twice the work's time, so that most calls find the write lock and the interpreter
    free. With no callers about, a short one still lets in other processes, which only poll for the lock."""
    return min(2 * worked if has_callers else worked / 8, _SECONDS_A_TURN)


def give_up(ctx: Context, payload: JsonObject, cause: str) -> None:
    """Counts the records that still have no run as failed, so that the batch ends and can be retried."""
    ctx.db.execute(batches.update().filter_by(id=payload["batch_id"]).values(retry=None))
    ctx.db.execute(queued.update().filter_by(batch_id=payload["batch_id"], error=None).values(error=cause))


def process_chunk(ctx: Context, batch_id: str) -> bool:
    """Starts, cancels or retries a few of a batch's runs. Returns False if there was nothing left to do."""
    batch = ctx.db.execute(sa.select(batches).filter_by(id=batch_id).with_for_update(key_share=True)).one()
    if batch.cancelled is not None:
        return _cancel_chunk(ctx, batch)
    return _retry_chunk(ctx, batch) if batch.retry is not None else _start_chunk(ctx, batch)


def _load_requester(ctx: Context, principal_id: str, channel: Channel) -> Caller | None:
    """Loads who asked for the work, which goes on even if MCP has been turned off since."""
    caller = load_caller(ctx.db, principal_id, "tool")
    return caller and replace(caller, channel=channel)


def _start_chunk(ctx: Context, batch: Row) -> bool:
    waiting = sa.select(queued).filter_by(batch_id=batch.id, error=None).order_by(queued.c.position)
    if not (items := ctx.db.execute(waiting.limit(_RUNS_A_TRANSACTION)).all()):
        return False
    starter = _load_requester(ctx, batch.starter_id, batch.channel)
    workflow = compiled(ctx.db, batch.version_id)
    subject, held = workflow.document.subject, partial(held_files, ctx, "batch", batch.id)
    start = Start(batch.input, batch_id=batch.id, files=require_input(workflow, batch.input, held))
    assert subject is not None
    as_starter = ctx.acting_as(starter) if starter else None
    record_ids = [item.record_id for item in items]
    readable = readable_ids(Rights.of(as_starter), subject.entity, record_ids) if as_starter else []
    released = Released(
        batch.workflow_id,
        batch.version_id,
        batch.label,
        "",
        account_id=batch.account_id,
        author_id=batch.author_id,
    )
    for item in takewhile(lambda _: not ctx.work.is_spent, items):
        this = {"batch_id": batch.id, "position": item.position}
        try:
            if not (as_starter and item.record_id in readable):
                raise Fault("The record is deleted, or the batch's starter can no longer read it.")
            with isolated(ctx):
                start_run(as_starter, released, replace(start, record_ids=[item.record_id]))
            _STARTED.write(ctx.db, [this])
        except Fault as fault:
            ctx.db.execute(queued.update().filter_by(**this).values(error=str(fault)))
    return True


def _cancel_chunk(ctx: Context, batch: Row) -> bool:
    running = sa.select(runs.c.id).filter_by(batch_id=batch.id, status="running").limit(_RUNS_A_TRANSACTION)
    run_ids = ctx.db.scalars(running).all()
    for run_id in run_ids:
        if (run := Run.load(ctx, run_id, lock=True)) and run.state.status == "running":
            cancel(run, batch.cancelled, "Its batch was cancelled.")
    return bool(run_ids)


def _retry_chunk(ctx: Context, batch: Row) -> bool:
    """Retries a few runs, each once: one that fails again waits for the next retry."""
    rest = batch.retry["run_ids"]
    caller = _load_requester(ctx, batch.retry["principal_id"], batch.retry["channel"])
    for run_id in takewhile(lambda _: not ctx.work.is_spent, rest[:_RUNS_A_TRANSACTION]):
        rest = rest[1:]
        if caller and (run := Run.load(ctx.acting_as(caller), run_id, lock=True)):
            # One that was mended meanwhile, or can no longer start, stays as it is.
            with suppress(Fault), isolated(ctx):
                retry(run, batch.id)
    left = {**batch.retry, "run_ids": rest} if rest else None
    ctx.db.execute(batches.update().filter_by(id=batch.id).values(retry=left))
    return True
