"""The host's side of a kind of step: carrying out its commands, and what callers can do about it."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core.errors import forbidden
from stepwell.core.jsondata import Json, JsonObject
from stepwell.db.schema import Select
from stepwell.engine.machine.commands import Command
from stepwell.engine.machine.entries import Actor, Admitted, TimerRang, Voted
from stepwell.engine.machine.step import Step
from stepwell.runs.access import may_act
from stepwell.runs.answering import admit
from stepwell.runs.attachments import of_caller
from stepwell.runs.run import CARRYING, Arrival, Run

Submission = Literal["output", "run_again", "cannot_do"]


class NextCall(TypedDict):
    tool: str
    arguments: JsonObject


class OpenStep(TypedDict):
    step_id: str
    title: str
    round: int
    kind: str
    index: NotRequired[int]
    """Which item it is, from 0, of a step that is done for each of `count`."""
    count: NotRequired[int]
    child_run_id: NotRequired[str]


class StepView(OpenStep):
    run_id: NotRequired[str]
    """The child run that it is a step of, if any."""
    do: str | None
    submit: JsonObject | None
    checks: list[JsonObject]
    given: Json
    feedback: JsonObject | None
    runs_tool: JsonObject | None
    task_id: str | None
    until: NotRequired[str]
    checking: NotRequired[bool]
    problems: NotRequired[list[JsonObject]]


class StepHandler:
    """Handles the open steps of one kind. A feature lists its handlers; this one suits a wait."""

    answers_soon = False
    """Whether a call that opens such a step waits a moment for its answer."""
    needs_assistant = False
    """Whether only the starter's assistant can make such a step go on."""
    stuck_in: tuple[Select, ...] = ()
    """Queries for the `run_id` and `error` of every step of which `is_stuck` holds."""

    def execute(self, run: Run, step: Step, command: Command) -> None:
        """Carries out a command other than a timer."""

    def arrivals(self, run: Run, step: Step) -> Iterator[Arrival]:
        """Yields what has happened to the open step, and has not been taken yet."""
        if timer := due_timer(run, step):
            yield timer

    def leaves_effects(self, run: Run, step: Step) -> bool:
        """Tells whether work may still be queued for a step that has had its wait or its call: its time-out,
        or a question whose verdict is no longer needed."""
        return bool(step.timeout) or step.id in run.graph.awaiting_verdicts

    def can_answer(self, run: Run, step: Step) -> bool:
        """Tells whether the caller can answer the step now. Whoever may act on a run can, if it is stuck."""
        return may_act(run.ctx.caller, run) and self.is_stuck(run, step)

    def is_stuck(self, run: Run, step: Step) -> bool:
        """Tells whether the step has failed, and waits to be retried."""
        return False

    def is_checking(self, run: Run, step: Step) -> bool:
        """Tells whether an output of the step is waiting for verdicts."""
        return False

    def is_in_doubt(self, run: Run, step: Step) -> bool:
        """Tells whether the step is stuck on a call that may have had its effect."""
        call = self.runs_tool(run, step)
        return bool(call and call["in_doubt"])

    def is_under_way(self, run: Run, step: Step) -> bool:
        """Tells whether work on the step would be lost, or left in doubt, if its run were moved now."""
        return self.is_checking(run, step)

    def may_act(self, run: Run, step: Step) -> bool:
        """Tells whether the step may change something outside its run."""
        return False

    def only_reads(self, run: Run, step: Step) -> bool:
        """Tells whether the step only reads, so that a successor runs it afresh."""
        return False

    def carry_fault(self, run: Run, step: Step, answer: Admitted | Voted) -> str | None:
        """Says why an answer cannot be carried, for a reason that its history does not show."""
        return None

    def hold_for_verdicts(self, run: Run, step: Step, event: Admitted) -> None:
        """Keeps a carried output while its verdicts are sought."""
        raise NotImplementedError

    def task_id(self, run: Run, step: Step) -> str | None:
        return None

    def child_id(self, run: Run, step: Step) -> str | None:
        """Gives the id of the run that the step has started, and waits for."""
        return None

    def is_settling(self, run: Run, step: Step) -> bool:
        """Tells whether the step is likely to move in a moment, with no caller's help."""
        return self.answers_soon and not self.is_stuck(run, step)

    def runs_tool(self, run: Run, step: Step) -> JsonObject | None:
        """Gives the part of the step's view that says how its call stands."""
        return None

    def next_call(self, run: Run, step: Step) -> NextCall:
        """Gives the call that a caller who can answer the step makes next."""
        arguments = {"run_id": run.id, **run.where(step)}
        # An assistant that only follows `next_call` must neither repeat an effect nor overwrite a change.
        if self.is_stuck(run, step) and not (self.is_in_doubt(run, step) or _is_in_conflict(run, step)):
            arguments["run_again"] = True
        return {"tool": "submit_workflow_step", "arguments": arguments}

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        """Refuses what submit_workflow_step may not do to the step."""
        raise forbidden("runs.step_is_wait", 'Step "{step}" is a wait, which ends on its own.', step=step.id)

    def submit(self, run: Run, step: Step, output: Json, by: Actor) -> None:
        """Takes an output that `require_submittable` let through."""
        admit(run, step, output, by, of_caller(run.ctx))


def _is_in_conflict(run: Run, step: Step) -> bool:
    """Tells whether a stuck step's last attempt failed on someone's change."""
    return run.entries_of(step, "write_conflict", "retried", "opened")[-1]["kind"] == "write_conflict"


def due_timer(run: Run, step: Step) -> Arrival | None:
    """Gives an open step's first timer, if that is due."""
    # An opening holds all that its step is given, so it is loaded only if the step has a timer.
    has_timer = step.timeout is not None or step.is_timer
    if has_timer and (timer := step.first_timer(run.opening(step))) and timer.at <= run.ctx.now:
        return Arrival(timer.at, step, partial(run.apply_to, step, TimerRang(kind=timer.event)))
    return None


def child_of(run: Run, step: Step, *, lock: bool = False) -> Run | None:
    child_id = handler_of(run, step).child_id(run, step)
    return Run.load(run.ctx, child_id, lock=lock) if child_id else None


def walk_open_steps(run: Run, *, into_children: bool, lock: bool = False) -> Iterator[tuple[Run, Step]]:
    """Yields each open step with its run, and then those of its child. Parents are locked before children."""
    for step in run.open_steps():
        yield run, step
        if into_children and (child := child_of(run, step, lock=lock)):
            yield from walk_open_steps(child, into_children=True, lock=lock)


def handler_of(run: Run, step: Step) -> StepHandler:
    kind = CARRYING if step.address in run.state.carrying else step.kind
    return cast(StepHandler, run.ctx.services.step_handlers[kind])
