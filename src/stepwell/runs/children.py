"""The host's side of a step that runs another workflow.

A child's end and its cancelling travel as effects, so no transaction that holds a child waits for its parent.
"""

from dataclasses import replace
from typing import cast

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.core.errors import Refusal, forbidden, listed
from stepwell.core.jsondata import JsonObject, require_size
from stepwell.db.database import lock
from stepwell.engine.document.compiler import Workflow
from stepwell.engine.evidence.children import origins, report
from stepwell.engine.machine.commands import Command, StartChild
from stepwell.engine.machine.entries import ANSWERS, Actor, Answer, Ended, Failed, OfRound, address_of
from stepwell.engine.machine.step import Step
from stepwell.engine.steps.workflow import ChildRun, disclosure_fault, subject_fault
from stepwell.operations.context import Context
from stepwell.operations.feature import in_transaction
from stepwell.records.query.subjects import readable_ids
from stepwell.runs.answering import done_by_target
from stepwell.runs.attachments import in_run, places_under
from stepwell.runs.control import abort, cancel
from stepwell.runs.handlers import StepHandler, Submission, child_of
from stepwell.runs.run import Run, RunMoved
from stepwell.runs.starting import Start, require_input, start_run
from stepwell.runs.statistics import count_refusal
from stepwell.runs.tables import history, runs
from stepwell.runs.view import is_settling
from stepwell.workflows.access import Released, find_startable
from stepwell.workflows.versions import compiled

START = "runs.start_child"
ENDED = "runs.child_ended"
CANCEL = "runs.cancel_child"
_MOST_IN_ONE_TRANSACTION = 10


class _CannotStart(Exception):
    """A child cannot be started, so its step fails. The text says why."""


class ChildHandler(StepHandler):
    answers_soon = True

    def execute(self, run: Run, step: Step, command: Command) -> None:
        if not isinstance(command, StartChild):
            if child_id := run.remove_open_step(step):
                _queue_cancel(run, child_id)
            return
        if command.again:
            run.remove_open_step(step)
        run.add_open_step(step, attempt=0)
        # A run that is itself being started by its parent leaves its own children to later transactions.
        if len(run.called) > _MOST_IN_ONE_TRANSACTION or run.has_done_enough or run.ctx.cause is not None:
            run.ctx.queue(START, {"run_id": run.id, **run.where(step)})
        else:
            _start(run, cast(ChildRun, step))

    def child_id(self, run: Run, step: Step) -> str | None:
        return run.open_step(step)["child_run_id"]

    def is_settling(self, run: Run, step: Step) -> bool:
        if (child := child_of(run, step)) is None:
            return not self.is_stuck(run, step)
        return child.state.status != "running" or is_settling(child)

    def is_stuck(self, run: Run, step: Step) -> bool:
        """Tells whether a successor holds the step back, since a child of it has acted before."""
        return run.state.is_successor and run.open_step(step)["state"] == "failed"

    def is_under_way(self, run: Run, step: Step) -> bool:
        return self.child_id(run, step) is not None

    def may_act(self, run: Run, step: Step) -> bool:
        return True

    def runs_tool(self, run: Run, step: Step) -> JsonObject | None:
        if not self.is_stuck(run, step):
            return None
        standing = {"tool_id": step.doer[1], "state": "failed", "error": run.open_step(step)["error"]}
        return {**standing, "problems": [], "allow_override": False, "in_doubt": True}

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if submission != "output" and self.is_stuck(run, step):
            return
        raise forbidden(
            "runs.step_is_child",
            'Step "{step}" is another workflow\'s run, and ends with it. Follow `next_call` from '
            "read_workflow_run.",
            step=step.id,
        )


# Starting


@in_transaction
def start_later(ctx: Context, where: JsonObject) -> None:
    run, step = _open_round(ctx, where)
    if step and not run.open_step(step)["child_run_id"]:
        _start(run, step)


def give_up_start(ctx: Context, where: JsonObject, cause: str) -> None:
    run, step = _open_round(ctx, where)
    if step and not run.open_step(step)["child_run_id"]:
        abort(run, step.address, cause)


def _start(run: Run, step: ChildRun) -> None:
    given: JsonObject = run.opening(step).get("given", {})
    try:
        ctx, released = _startable(run, step.workflow_id)
        workflow = compiled(ctx.db, released.version_id)
        _require_room(run, released.id_for(ctx.caller))
        record_ids = _subject_ids(run, step, workflow, given.get("record_id"))
        if fault := disclosure_fault(workflow.document.discloses, run.workflow.document.discloses):
            raise _CannotStart(f"{fault}.")
        if not isinstance(given.get("input"), dict):
            raise _CannotStart("its input must be an object.")
        bound = places_under(run.opening(step), "given", "input")
        files = require_input(workflow, given["input"], in_run(run), bound)
    except (_CannotStart, Refusal) as error:
        cause = "; ".join(map(str, error.as_problems())) if isinstance(error, Refusal) else str(error)
        reason = f"{step.workflow_id} cannot be started: {cause}"
        run.apply_to(step, {"kind": "failed", "reason": reason}, done_by_target(step))
        return
    start = Start(given["input"], record_ids, parent=(run, step), files=files)
    child = start_run(replace(ctx, cause=run.cause()), released, start)
    run.update_open_step(step, child_run_id=child.id)
    run.apply_to(step, {"kind": "child_started", "run_id": child.id})


def _startable(run: Run, workflow_id: str) -> tuple[Context, Released]:
    """Finds a workflow that both the run's starter and its author can start, and acts as the starter."""
    starter, author = run.parties.starter, run.parties.author
    if starter is None or author is None:
        raise _CannotStart("the run's starter or its workflow's author is deactivated.")
    released = find_startable(run.ctx.acting_as(starter), workflow_id)
    if released is None or not released.open_to(author):
        raise _CannotStart(
            "it is not released, or the run's starter and its workflow's author may not both start it."
        )
    return run.ctx.acting_as(starter), released


def _require_room(run: Run, workflow_id: str) -> None:
    above = [each.row["workflow_id"] for each in reversed(run.lineage)]
    if workflow_id in above:
        raise _CannotStart(f"it would run itself: {' > '.join([*above, workflow_id])}.")
    if len(above) > limits.CHILD_DEPTH:
        raise _CannotStart(f"children nest {limits.CHILD_DEPTH} deep at most: {' > '.join(above)}.")
    lock(run.ctx.db, "descendants", run.root_id)
    count = sa.select(sa.func.count()).where(runs.c.root_run_id == run.root_id)
    if run.ctx.db.execute(count).scalar_one() >= limits.DESCENDANTS:
        raise _CannotStart(f"one run has {limits.DESCENDANTS:,} descendants at most.")


def _subject_ids(run: Run, step: Step, workflow: Workflow, record_id: object) -> list[str]:
    subject = workflow.document.subject
    if fault := subject_fault(subject.arity if subject else None, has_record="record_id" in step.given):
        raise _CannotStart(f"record_id: {fault}.")
    if subject is None:
        return []
    if not (isinstance(record_id, str) and readable_ids(run.rights(run.ctx), subject.entity, [record_id])):
        raise _CannotStart(f"record_id names no {subject.entity} record that this run can read.")
    return [record_id]


# Ending


def on_run_moved(ctx: Context, move: RunMoved) -> None:
    if move.run.row["parent_run_id"] and move.entries[-1]["kind"] == "ended":
        ctx.queue(ENDED, {"run_id": move.run.id})


@in_transaction
def report_end(ctx: Context, ended: JsonObject) -> None:
    """Closes the parent's step. That step is closed only once, so a repeat of this effect does nothing."""
    child = cast(Run, Run.load(ctx, ended["run_id"]))
    run, step = _open_round(ctx, dict(child.started["parent"]))
    if step is None:
        return
    answers = cast(list[Answer], child.entries(history.c.kind.in_(ANSWERS)))
    event = report(child.started, answers, cast(Ended, child.entry(child.state.length - 1)))
    if event["kind"] == "admitted":
        try:
            require_size(event["output"], "The output")
            run.apply_to(step, {**event, "origins": origins(child.assurance())}, done_by_target(step))
            return
        except Refusal as refusal:
            count_refusal(run, step.id, refusal.problems)
            cause = refusal.as_problems()[0]
            refused: Failed = {
                "kind": "failed",
                "problems": listed(refusal.problems),
                "reason": f"the output of its run {child.id} was refused: {cause}",
            }
            event = {**refused, "behind": event["behind"]} if "behind" in event else refused
    run.apply_to(step, event, done_by_target(step))


def give_up_report(ctx: Context, ended: JsonObject, cause: str) -> None:
    child = cast(Run, Run.load(ctx, ended["run_id"]))
    run, step = _open_round(ctx, dict(child.started["parent"]))
    if step:
        abort(run, step.address, cause)


def _queue_cancel(run: Run, child_id: str) -> None:
    if run.ctx.db.scalar(sa.select(runs.c.status).filter_by(id=child_id)) == "running":
        run.ctx.queue(CANCEL, {"run_id": child_id, "by": run.row["workflow_id"]})


@in_transaction
def cancel_child(ctx: Context, unwanted: JsonObject) -> None:
    child = cast(Run, Run.load(ctx, unwanted["run_id"], lock=True))
    if child.state.status == "running":
        by: Actor = {"by": unwanted["by"], "channel": ChildRun.kind, "client": None}
        cancel(child, by, "The step that started it is no longer open.")


def _open_round(ctx: Context, where: JsonObject) -> tuple[Run, ChildRun | None]:
    """Locks a parent, and gives it with its step, which is None once that round has closed."""
    run, address = cast(Run, Run.load(ctx, where["run_id"], lock=True)), address_of(cast(OfRound, where))
    return run, cast(ChildRun, run.graph.at(address)) if run.is_open(address, where["round"]) else None
