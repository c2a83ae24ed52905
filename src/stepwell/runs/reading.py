"""Reading runs."""

from collections import Counter
from typing import Annotated, NotRequired, Self, cast

import sqlalchemy as sa
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.attachments import WithFiles, attachments_of, with_files
from stepwell.core.errors import not_found
from stepwell.core.jsondata import Json, JsonObject, size
from stepwell.core.messages import InvalidValue
from stepwell.core.repeats import REPEATS
from stepwell.core.shapes import Id, Shape
from stepwell.engine.evidence.assurance import OutputAssurance
from stepwell.engine.machine.entries import Admitted, Status, address, round_in
from stepwell.engine.values.sharing import hashes_in, unpack
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting, operation
from stepwell.runs.access import OneRun, readable
from stepwell.runs.attachments import attached_in
from stepwell.runs.handlers import NextCall, OpenStep, StepView
from stepwell.runs.history import of_step
from stepwell.runs.labels import subject_labels
from stepwell.runs.overview import Overview, StepsOverview, overview, steps_overview
from stepwell.runs.progress import edges_taken
from stepwell.runs.repeats import repeats_in_data
from stepwell.runs.replacements import ReplacedTool
from stepwell.runs.run import Run
from stepwell.runs.tables import history, runs
from stepwell.runs.view import (
    AdmittedView,
    RunView,
    admitted_view,
    brief_view,
    first_answerable,
    run_view,
    view_of_step,
)
from stepwell.workflows.versions import document_of

_IN_PROGRESS = 20


class ReadRun(Shape):
    run_id: Id | None = None
    step_id: Id | None = None
    """Gives just this step's output, whole."""
    round: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """By default, its last."""
    index: Annotated[int, Field(ge=0, le=limits.ITEMS)] | None = None
    """One item of it."""
    wait_seconds: Annotated[float, Field(ge=0, le=25)] = 0
    """Waits for the run to need you, or to end."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.step_id is not None and self.run_id is None:
            raise InvalidValue("runs.step_without_run", "step_id needs a run_id.")
        if (self.round, self.index) != (None, None) and self.step_id is None:
            raise InvalidValue("runs.round_without_step", "round and index need a step_id.")
        return self


class Reading(WithFiles, total=False):
    """The run view with `input` and `admitted`; or one step's output; or `runs` and `complete`."""

    run_id: str
    instance_id: str
    link: str
    workflow_id: str
    version_id: str
    name: str
    parent_run_id: str
    continues: str
    continued_as: str
    status: Status
    outcome_label: str | None
    error: str | None
    step: StepView | None
    open_steps: list[OpenStep]
    next_call: NextCall | None
    result: JsonObject | None
    assurance: list[OutputAssurance]
    replaced_tools: list[ReplacedTool]
    input: JsonObject
    admitted: list[AdmittedView]
    step_id: str
    round: int
    index: int
    output: Json
    runs: list[JsonObject]
    complete: bool


@operation("GET /runs/{run_id}", bare_route="GET /me/runs", mcp="listed")
def read_workflow_run(ctx: Context, args: ReadRun) -> Reading | Waiting[Reading]:
    """Pick a run up, or wait for it. Shows its open `step`, its `input` and the outputs `admitted` so far.
    With no `run_id`, lists your runs in progress; if `complete` is false, say that the list is partial."""
    return _in_progress(ctx) if args.run_id is None else _read(ctx, args, args.run_id)


def _read(ctx: Context, args: ReadRun, run_id: str) -> Reading | Waiting[Reading]:
    run = readable(ctx, run_id)
    if args.step_id is not None:
        return _output(run, args)
    is_waiting = bool(
        args.wait_seconds
        and run.state.status == "running"
        and first_answerable(run, into_children=True) is None
    )
    view = cast(Reading, run_view(run, into_children=True, afresh=not is_waiting))
    admitted = [admitted_view(run, entry) for entry in run.admissions()]
    reading: Reading = {**view, "input": run.started["input"], "admitted": admitted}
    with_files(reading, attached_in(run, "started", "admitted", "voted"))
    if "assurance" not in reading:
        reading["assurance"] = run.assurance().rows()
    # Whoever waits is following the run already. A step that is theirs is given in full even so.
    given = (step := view["step"]) and step["given"]
    if args.wait_seconds and (repeats := repeats_in_data(run, reading, given)):
        cast(JsonObject, reading).setdefault(REPEATS, []).extend(repeats)
    if is_waiting:
        return Waiting(reading, run.root_id, args.wait_seconds, lambda later: _look(later, args, run.id))
    return reading


def _look(ctx: Context, args: ReadRun, run_id: str) -> Reading | Waiting[Reading]:
    """Reads with the caller's rights of the moment, as they may have lost some while they waited."""
    if (caller := load_caller(ctx.db, ctx.caller.id, ctx.caller.channel)) is None:
        raise not_found("run")
    return _read(ctx.acting_as(caller), args, run_id)


def _in_progress(ctx: Context) -> Reading:
    mine = sa.select(runs).filter_by(
        account_id=ctx.caller.account_id, status="running", starter_id=ctx.caller.id, parent_run_id=None
    )
    rows = ctx.db.execute(mine.order_by(runs.c.id.desc()).limit(_IN_PROGRESS + 1)).all()
    views = [
        brief_view(run) if ctx.caller.channel == "mcp" else dict(run_view(run, into_children=True))
        for run in (Run.of(ctx, row) for row in rows[:_IN_PROGRESS])
    ]
    labels = subject_labels(ctx, [row.id for row in rows])
    for view, row in zip(views, rows, strict=False):
        view |= {"subject": labels[row.id]} if row.id in labels else {}
    return {"runs": views, "complete": len(rows) <= _IN_PROGRESS}


def _output(run: Run, args: ReadRun) -> Reading:
    has_output = history.c.kind.in_(("admitted", "computed", "gathered"))
    this = of_step(args.step_id, args.index, args.round)
    if not (entries := cast(list[Admitted], run.entries(has_output, this))):
        raise not_found("admitted output", "Without step_id, `admitted` lists those that the run has.")
    return {**cast(Reading, round_in(entries[-1])), "output": run.output(entries[-1]["seq"])}


@operation(None)
def whole_run_view(ctx: Context, args: OneRun) -> RunView:
    """Show a run as a write does."""
    return run_view(readable(ctx, args.run_id), afresh=True)


class OfStep(OneRun):
    step_id: Id
    round: int
    index: int | None = None


class ShownStep(WithFiles):
    step: StepView


@operation(None)
def step_view(ctx: Context, args: OfStep) -> ShownStep:
    """Show one open step, as a run's view does while that step is the first."""
    run, at = readable(ctx, args.run_id), address(args.step_id, args.index)
    step = next((each for each in run.open_steps() if each.address == at), None)
    if step is None or not run.is_open(at, args.round):
        raise not_found("open step", "read_workflow_run shows what is open now.")
    shown: ShownStep = {"step": view_of_step(run, step)}
    return shown if step.is_private else with_files(shown, attachments_of(run.opening(step)))


class GetStatus(Shape):
    instance_id: Id
    """The run's id."""


class InstanceStatus(TypedDict):
    instance_id: str
    name: str
    status: Status
    outcome_label: str | None


@operation("GET /instances/{instance_id}", mcp="listed")
def get_instance_status(ctx: Context, args: GetStatus) -> InstanceStatus:
    """Give only a run's status and outcome. read_workflow_run shows the rest."""
    run = readable(ctx, args.instance_id)
    return {
        "instance_id": run.id,
        "name": run.row["name"],
        "status": run.state.status,
        "outcome_label": run.state.outcome,
    }


class History(Overview, StepsOverview):
    workflow: JsonObject
    history: list[JsonObject]
    values: NotRequired[JsonObject]
    """Only if the entries repeat over 16 MiB of large values. They then name them in `shared`, by hash."""
    edges_taken: list[int]


@operation("GET /runs/{run_id}/history")
def get_run_history(ctx: Context, args: OneRun) -> History:
    """Show everything that happened in a run, oldest first, with its version of the workflow and the state
    of each step. `edges_taken` are positions among the edges of the workflow's graph."""
    run = readable(ctx, args.run_id)
    values = run.history.values_in(packed := run.history.packed())
    entries = [unpack(each, values) for each in packed]
    reply = {
        **overview(run),
        "workflow": document_of(ctx.db, run.row["version_id"]),
        "history": list(map(dict, entries)),
        "edges_taken": edges_taken(run, entries),
        **steps_overview(run, entries),
    }
    uses = Counter(digest for each in packed for digest in hashes_in([each]))
    if sum(size(values[digest]) * (count - 1) for digest, count in uses.items()) > limits.MOVE_BYTES:
        reply["history"], reply["values"] = list(map(dict, packed)), values
    return cast(History, reply)
