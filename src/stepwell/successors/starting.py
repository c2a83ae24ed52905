"""Starting a run's successor, on the current version of its workflow."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.errors import Problem, conflict, invalid
from stepwell.core.ids import new_id
from stepwell.core.shapes import Id
from stepwell.core.text import hint
from stepwell.engine.document.compiler import Workflow
from stepwell.engine.evidence.carrying import continuation
from stepwell.identity.callers import load_caller
from stepwell.records.access.rights import Rights
from stepwell.records.query.subjects import readable_ids
from stepwell.runs.attachments import in_run, places_under
from stepwell.runs.control import cancel
from stepwell.runs.run import Run, RunContinued, done_by
from stepwell.runs.starting import Start, require_input, start_run
from stepwell.runs.tables import runs
from stepwell.workflows.access import Released, startable
from stepwell.workflows.versions import compiled

Redo = Annotated[list[Id], Field(max_length=limits.STEPS)]


def current_version(run: Run) -> tuple[Caller, Released]:
    """Gives a run's starter, and the version that they would start now. Refuses if no successor can start."""
    ctx, row = run.ctx, run.row
    if row["root_run_id"] is not None:
        raise conflict(
            "runs.retry_parent",
            "A child is continued only through the run that started it, which is {id}.",
            id=row["root_run_id"],
        )
    if row["continued_as"] is not None:
        raise conflict(
            "runs.already_retried", "This run was already continued, as run {id}.", id=row["continued_as"]
        )
    if len(run.predecessors) >= limits.SUCCESSORS:
        raise conflict(
            "runs.too_many_successors",
            "A run can be continued {limit} times. Start a new one.",
            limit=limits.SUCCESSORS,
        )
    mine = row["starter_id"] == ctx.caller.id
    starter = ctx.caller if mine else load_caller(ctx.db, row["starter_id"], ctx.caller.channel)
    if starter is None:
        raise conflict(
            "runs.starter_deactivated", "Its starter has been deactivated. Start a new run yourself."
        )
    return starter, startable(ctx.acting_as(starter), row["workflow_id"])


def start_successor(run: Run, redo: Redo) -> Run:
    """Continues a locked run, and ends it first if it is still running."""
    ctx, row, started = run.ctx, run.row, run.started
    starter, released = current_version(run)
    workflow = compiled(ctx.db, released.version_id)
    require_steps(workflow, redo)
    _require_same_subject(run, workflow, starter)
    _require_no_running_child(run)
    attached = places_under(started, "input")
    files = require_input(workflow, started["input"], in_run(run), attached)
    is_move, successor_id = run.state.status == "running", new_id()
    if is_move:
        cancel(run, done_by(ctx.caller), None, successor_id)
    trigger = started.get("trigger", {}).copy()
    trigger.pop("stopped", None)
    start = Start(
        started["input"],
        started.get("record_ids", []),
        row["name"],
        batch_id=row["batch_id"],
        trigger=trigger,
        retry=None if is_move else {"run_id": run.id, "by": ctx.caller.label},
        continues=(run, *continuation(run, workflow.graph, ctx.caller.label, set(redo), is_move=is_move)),
        files=files,
        readers=_lasting_readers(run, workflow),
        run_id=successor_id,
    )
    successor = start_run(ctx.acting_as(starter), released, start)
    ctx.db.execute(runs.update().filter_by(id=run.id).values(continued_as=successor.id, needs=None))
    successor.ctx = ctx
    ctx.announce(RunContinued(run, successor))
    run.signal()
    return successor


def require_steps(workflow: Workflow, redo: Redo) -> None:
    steps = workflow.graph.steps
    problems = [
        Problem.at(
            ("redo", index),
            "runs.no_step_to_redo",
            "is no step of the current version. {hint}",
            hint=hint(name, steps),
        )
        for index, name in enumerate(redo)
        if name not in steps
    ]
    if problems:
        raise invalid("the arguments", problems)


def _require_same_subject(run: Run, workflow: Workflow, starter: Caller) -> None:
    record_ids, subject = run.started.get("record_ids", []), workflow.document.subject
    if subject != run.workflow.document.subject:
        raise conflict("runs.subject_changed", "The workflow now runs on another subject. Start a new run.")
    if subject and readable_ids(Rights.of(run.ctx, starter), subject.entity, record_ids) != record_ids:
        raise conflict("runs.record_gone", "Its record is deleted, or its starter can no longer read it.")


def _require_no_running_child(run: Run) -> None:
    """Refuses while a descendant may still act, which includes one whose cancelling is on its way."""
    running = sa.select(runs.c.id).filter_by(root_run_id=run.id, status="running").limit(1)
    if run.workflow.child_ids and (child_id := run.ctx.db.scalar(running)):
        raise conflict(
            "runs.child_running",
            "Its child {id} is still running. Try again once that has ended.",
            id=child_id,
        )


def _lasting_readers(run: Run, workflow: Workflow) -> frozenset[str]:
    """Keeps the readers that the starter was told of. A version that discloses more must name them too."""
    discloses_more = set(workflow.document.discloses) - set(run.workflow.document.discloses)
    return run.readers & workflow.readers if discloses_more else run.readers
