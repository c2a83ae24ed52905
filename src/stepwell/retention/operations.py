"""The operations that erase a run or a person, and show what stays."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.clock import format_time
from stepwell.core.errors import conflict, not_found
from stepwell.core.shapes import Id, Shape
from stepwell.engine.machine.entries import Status
from stepwell.identity.principals import find_principal
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, Waiting, operation
from stepwell.retention import people, runs
from stepwell.retention.compaction import is_large
from stepwell.retention.tables import erasures, lock_erasing
from stepwell.retention.worker import ERASE
from stepwell.runs.access import OneRun, find_erased, readable
from stepwell.runs.finding import FindRuns, FoundRun, find_runs
from stepwell.runs.run import Run

_WAIT_SECONDS = 15


class Erasure(TypedDict):
    erasure: Literal["deleting", "deleted", "finished"]
    """deleted: no table has it. finished: nor has a file of SQLite's, which can take until the night."""


E = TypeVar("E", bound=Erasure)


def _progress(ctx: Context, erasure_id: str) -> Erasure:
    stage = ctx.db.scalar(sa.select(erasures.c.stage).filter_by(id=erasure_id))
    return {"erasure": "finished" if stage is None else "deleting" if stage == "deleting" else "deleted"}


def _once_finished(view: Callable[[Context], E], ctx: Context) -> E | Waiting[E]:
    result = view(ctx)
    if result["erasure"] == "finished" or (result["erasure"] == "deleted" and is_large(ctx)):
        return result
    return Waiting(result, ERASE, _WAIT_SECONDS, partial(_once_finished, view))


class ErasedRun(Erasure):
    run_id: str
    workflow_id: str
    status: Status
    outcome_label: str | None
    started_at: str
    ended_at: str
    last_hash: str
    """The hash of its history's last entry, by which a copy of its evidence can be recognised."""
    request_hash: str | None
    erased_at: str
    erased_by: str | None
    """Null if its retention had passed."""


@operation("GET /erased-runs/{run_id}")
def get_erased_run(ctx: Context, args: OneRun) -> ErasedRun:
    """Show what stays of an erased run, to its starter or to someone who reads every run."""
    if (row := find_erased(ctx, args.run_id)) is None:
        raise not_found("erased run")
    return {
        "run_id": row.id,
        "workflow_id": row.workflow_id,
        "status": row.status,
        "outcome_label": row.outcome,
        "started_at": format_time(row.started_at),
        "ended_at": format_time(row.ended_at),
        "last_hash": row.head,
        "request_hash": row.request_hash,
        "erased_at": format_time(row.erased_at),
        "erased_by": ctx.db.scalar(sa.select(principals.c.handle).filter_by(id=row.eraser_id)),
        **_progress(ctx, row.erased_with),
    }


@operation(
    "POST /runs/{run_id}/erase",
    needs="instance.admin",
    idempotency=Idempotency((), lambda ctx, args, kept: get_erased_run(ctx, args)),
    destructive=True,
)
def erase_run(ctx: Context, args: OneRun) -> ErasedRun | Waiting[ErasedRun]:
    """Erase an ended run for good, with its children and the runs that it continues: input, outputs, history,
    name, tasks, comments, and the files that nothing else holds. What it wrote to records stays. Confirm with
    your user first."""
    account_id = ctx.caller.account_id
    lock_erasing(ctx, account_id)
    if find_erased(ctx, args.run_id) is None:
        run_ids = _erasable(ctx, readable(ctx, args.run_id, lock=True))
        runs.begin_erasing(ctx, account_id, run_ids, ctx.caller.id)
        runs.delete_marked(ctx, account_id)
        ctx.queue(ERASE, {})
    return _once_finished(partial(get_erased_run, args=args), ctx)


def _erasable(ctx: Context, run: Run) -> list[str]:
    """Gives the ids of a run and its predecessors, unless it cannot be erased."""
    if root_id := run.row["root_run_id"]:
        raise conflict(
            "retention.child", "A child is erased only with its parent. Erase run {id}.", id=root_id
        )
    last = run
    while last.row["continued_as"] and (successor := Run.load(ctx, last.row["continued_as"])):
        last = successor
    if run.row["continued_as"]:
        raise conflict(
            "retention.continued",
            "This run was continued, and is erased only with its successor. Erase run {id}.",
            id=last.id,
        )
    if run.state.status == "running":
        raise conflict("retention.running", "This run has not ended. Cancel it first, or let it finish.")
    if runs.has_running_child(ctx, run_ids := runs.with_predecessors(ctx, run.id)):
        raise conflict(
            "retention.child_running", "Its children are still being cancelled. Try again shortly."
        )
    return run_ids


class ErasePerson(Shape):
    person: Id
    """An id or an email."""


class ErasedPerson(Erasure):
    principal_id: str
    shown_as: str
    """What records show in place of their email. find_runs takes it as `person`."""
    runs: list[FoundRun]
    """The newest of the runs that still name them."""
    complete: bool


def _erased_person(principal_id: str, ctx: Context) -> ErasedPerson:
    found = find_runs(ctx, FindRuns(person=principal_id, limit=100))
    return {
        "principal_id": principal_id,
        "shown_as": ctx.db.execute(sa.select(principals.c.handle).filter_by(id=principal_id)).scalar_one(),
        "runs": found["runs"],
        "complete": found["complete"],
        **_progress(ctx, principal_id),
    }


@operation(
    "POST /people/{person}/erase",
    needs="admin",
    idempotency=Idempotency(
        ("principal_id",), lambda ctx, args, kept: _erased_person(kept["principal_id"], ctx)
    ),
    destructive=True,
)
def erase_person(ctx: Context, args: ErasePerson) -> ErasedPerson | Waiting[ErasedPerson]:
    """Erase a deactivated person's name, email and credentials for good. Records show a former member in
    their place. The histories of the listed `runs` still name them, until erase_run erases those; if
    `complete` is false, say that the list is partial. Confirm with your user first."""
    lock_erasing(ctx, ctx.caller.account_id)
    found = find_principal(ctx.db, ctx.caller.account_id, args.person)
    if found is None or not found.is_person:
        raise not_found("person", "list_people shows them.")
    person = ctx.db.execute(sa.select(principals).filter_by(id=found.id).with_for_update()).one()
    if person.active:
        raise conflict("retention.active", "Only a deactivated person can be erased. Deactivate them first.")
    if not person.erased:
        people.begin_erasing(ctx, person)
        people.rewrite_records(ctx, person.account_id, person.id)
        ctx.queue(ERASE, {})
    return _once_finished(partial(_erased_person, person.id), ctx)
