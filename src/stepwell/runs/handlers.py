"""The host's side of a kind of step: carrying out its commands, and what callers can do about it."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message
from stepwell.engine.machine.commands import Command
from stepwell.engine.machine.entries import Actor
from stepwell.engine.machine.step import Step
from stepwell.runs.answering import admit
from stepwell.runs.run import Run

Submission = Literal["output", "run_again", "cannot_do"]


class NextCall(TypedDict):
    tool: str
    arguments: JsonObject


class OpenStep(TypedDict):
    step_id: str
    title: str
    round: int
    kind: str


class StepView(OpenStep):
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

    def execute(self, run: Run, step: Step, command: Command) -> None:
        """Carries out a command other than a timer."""
        raise NotImplementedError(command)

    def can_answer(self, run: Run, step: Step) -> bool:
        """Tells whether the caller can answer the step now."""
        return False

    def is_stuck(self, run: Run, step: Step) -> bool:
        """Tells whether the step has failed, and waits to be retried."""
        return False

    def is_checking(self, run: Run, step: Step) -> bool:
        """Tells whether an output of the step is waiting for verdicts."""
        return False

    def task_id(self, run: Run, step: Step) -> str | None:
        return None

    def runs_tool(self, run: Run, step: Step) -> JsonObject | None:
        """Gives the part of the step's view that says how its call stands."""
        return None

    def next_call(self, run: Run, step: Step) -> NextCall:
        """Gives the call that a caller who can answer the step makes next."""
        arguments = {"run_id": run.id, "step_id": step.id, "round": run.round_of(step.id)}
        return {"tool": "submit_workflow_step", "arguments": arguments}

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        """Refuses what submit_workflow_step may not do to the step."""
        message = Message(
            "runs.step_is_wait", 'Step "{step}" is a wait, which ends on its own.', step=step.id
        )
        raise Refusal("FORBIDDEN", message)

    def submit(self, run: Run, step: Step, output: Json, by: Actor) -> None:
        """Takes an output that `require_submittable` let through."""
        admit(run, step, output, by)


def handler_of(run: Run, step: Step) -> StepHandler:
    handler: StepHandler = run.ctx.services.step_handlers[step.kind]
    return handler
