"""move_runs: continuing runs in flight on the current version of their workflow."""

from dataclasses import replace
from functools import partial
from typing import Annotated, NotRequired, Self

import sqlalchemy as sa
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.errors import Refusal, conflict
from stepwell.core.jsondata import size
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Shape
from stepwell.engine.machine.entries import Status
from stepwell.operations.context import Context
from stepwell.operations.operation import Deferred, Idempotency, operation
from stepwell.runs.access import readable
from stepwell.runs.handlers import handler_of
from stepwell.runs.run import Run
from stepwell.runs.tables import runs
from stepwell.successors.fates import StepFate, assume_same_readings, fates
from stepwell.successors.starting import Redo, current_version, require_steps, start_successor
from stepwell.workflows.access import Released, find_row, find_startable, no_such_workflow
from stepwell.workflows.versions import compiled


class MoveRuns(Shape):
    workflow_id: Id | None = None
    """Takes its running runs that are not on the current version, oldest first."""
    after: Id | None = None
    """The `next_after` of the call before. Keep the other arguments."""
    run_ids: Annotated[list[Id], Field(min_length=1, max_length=limits.PAGE)] | None = None
    dry_run: bool = False
    """Only tell what would happen. It assumes that tools which only read give what they gave."""
    redo: Redo = Field(default=[])
    """Steps to do again though they were done. A tool then acts a second time."""
    version_id: Id | None = None
    """Move a run only if this is still the current version, as it was in the preview."""

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if (self.workflow_id is None) == (self.run_ids is None):
            raise InvalidValue("runs.one_choice", "Give either workflow_id or run_ids.")
        if self.run_ids and self.after and self.after not in self.run_ids:
            raise InvalidValue("runs.after_not_chosen", "With run_ids, after must be one of them.")
        return self


class Moving(TypedDict):
    run_id: str
    name: str
    moved: bool
    """In a dry run, whether it would be."""
    reason: NotRequired[str]
    """Why it is not moved."""
    continued_as: NotRequired[str]
    version_id: NotRequired[str]
    status: NotRequired[Status]
    """Of the successor, once it has taken over what it can."""
    outcome_label: NotRequired[str | None]
    error: NotRequired[str | None]
    steps: NotRequired[list[StepFate]]


class Moved(TypedDict):
    dry_run: bool
    runs: list[Moving]
    next_after: str | None
    """Unless it is null, more runs are to be moved: call again with this as `after`."""


# A run has one successor at most, so a repeat of the call moves none twice and needs no key.
@operation(
    "POST /runs/move",
    needs="instance.admin",
    idempotency=Idempotency((), exempt=lambda args: True),
    destructive=True,
    repeatable=False,
    moves_runs=True,
)
def move_runs(ctx: Context, args: MoveRuns) -> Moved | Deferred[Moved]:
    """Move running runs to the current version of their workflow. Each ends, and a successor takes over its
    work: an output is `carried` if its step is asked and given the same, else `asked_again`; a tool or
    child that has acted is then `stuck`, and never runs again unasked. A `later` step is decided when it is
    reached. Call it with dry_run first, and confirm what that says with your user. Go on with
    `after` until `next_after` is null."""
    chosen = _of_workflow(ctx, args.workflow_id, args) if args.workflow_id else _named(args)
    names = {each: readable(ctx, each).row["name"] for each in chosen[: limits.PAGE]}

    def move(run_id: str, name: str) -> Moving:
        """Moves one run in a transaction of its own, so that others can write in between."""
        try:
            return ctx.services.write(partial(_move, run_id, args), ctx.caller)
        except Refusal as refusal:
            return {"run_id": run_id, "name": name, "moved": False, "reason": refusal.message}

    def move_all() -> Moved:
        done = []
        for run_id, name in names.items():
            done.append(move(run_id, name))
            if ctx.caller.channel == "mcp" and _fill_a_reply(done):
                break
        more = done[-1]["run_id"] if chosen[len(done) :] else None
        return {"dry_run": args.dry_run, "runs": done, "next_after": more}

    return Deferred(move_all)


def _fill_a_reply(reports: list[Moving]) -> bool:
    """Tells whether two more reports might not fit. One that was left out could not be read again."""
    sizes = list(map(size, reports))
    return sum(sizes) + len(sizes) + 2 * max(*sizes, limits.KIB) > limits.REPLY_BYTES


def _named(args: MoveRuns) -> list[str]:
    run_ids = list(dict.fromkeys(args.run_ids or ()))
    return run_ids[run_ids.index(args.after) + 1 :] if args.after else run_ids


def _of_workflow(ctx: Context, workflow_id: str, args: MoveRuns) -> list[str]:
    released = _released(ctx, workflow_id)
    require_steps(compiled(ctx.db, released.version_id), args.redo)
    other_version = runs.c.version_id != released.version_id
    is_behind = other_version | runs.c.author_id.is_distinct_from(released.author_id)
    query = sa.select(runs.c.id).filter_by(
        account_id=ctx.caller.account_id,
        workflow_id=released.id_for(ctx.caller),
        status="running",
        parent_run_id=None,
    )
    query = query.where(is_behind, runs.c.id > (args.after or "")).order_by(runs.c.id)
    return list(ctx.db.scalars(query.limit(limits.PAGE + 1)))


def _released(ctx: Context, workflow_id: str) -> Released:
    """Finds a workflow's current version. Of the account's own, the caller need not be among the starters."""
    row = find_row(ctx, workflow_id)
    own = Released.of(row) if row and row.account_id == ctx.caller.account_id else None
    if (released := own or find_startable(ctx, workflow_id)) is None:
        raise no_such_workflow()
    return released


def _move(run_id: str, args: MoveRuns, ctx: Context) -> Moving:
    if not args.dry_run:
        run, successor = _continued(ctx, run_id, args)
        return {**_report(run, successor), "continued_as": successor.id}
    with ctx.db.begin_nested() as savepoint:
        run, successor = _continued(replace(ctx, after_commit=[], after_transaction=[]), run_id, args)
        assume_same_readings(successor)
        report = _report(run, successor)
        savepoint.rollback()
    return report


def _continued(ctx: Context, run_id: str, args: MoveRuns) -> tuple[Run, Run]:
    run = readable(ctx, run_id, lock=True)
    _, released = current_version(run)
    if run.state.status != "running":
        raise conflict(
            "runs.move_ended",
            "It is {status}, and only a running run is moved. retry_run continues one that failed or was "
            "cancelled.",
            status=run.state.status,
        )
    if args.version_id not in (None, released.version_id):
        raise conflict("runs.move_stale", "A newer version has been released. Preview the move again.")
    is_current = (run.row["version_id"], run.row["author_id"]) == (released.version_id, released.author_id)
    if is_current and not args.redo:
        raise conflict("runs.move_current", "It is on the current version already.")
    for step in run.open_steps():
        if handler_of(run, step).is_under_way(run, step):
            raise conflict(
                "runs.move_under_way",
                'Step "{step}" has a call or a child under way. Move the run once that has ended.',
                step=step.address,
            )
    return run, start_successor(run, args.redo)


def _report(run: Run, successor: Run) -> Moving:
    return {
        "run_id": run.id,
        "name": run.row["name"],
        "moved": True,
        "version_id": successor.row["version_id"],
        "status": successor.state.status,
        "outcome_label": successor.state.outcome,
        "error": successor.state.error,
        "steps": fates(successor),
    }
