"""The host's side of the steps of tools and agents."""

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.engine.machine.commands import Command, MakeCall
from stepwell.engine.machine.step import Step
from stepwell.executors import journal
from stepwell.executors.attempts import Attempt, Call
from stepwell.executors.dispatch import dispatch, drop_job
from stepwell.executors.record_conflicts import is_in_conflict
from stepwell.runs.access import may_act
from stepwell.runs.handlers import NextCall, StepHandler, Submission
from stepwell.runs.run import Run
from stepwell.runs.tables import history


class CallHandler(StepHandler):
    def execute(self, run: Run, step: Step, command: Command) -> None:
        if not isinstance(command, MakeCall):
            run.remove_open_step(step)
            drop_job(run.ctx, run.id, step.id)
            journal.forget(run.ctx, run.id, step.id)
            return
        if command.again:
            number = run.open_step(step.id)["attempt"] + 1
            run.update_open_step(step.id, attempt=number, state="working", error=None, problems=None)
        else:
            run.add_open_step(step, attempt=(number := 1), state="working")
        dispatch(Call(Attempt(run.id, step.id, run.round_of(step.id), number), run))

    def can_answer(self, run: Run, step: Step) -> bool:
        return may_act(run.ctx.caller, run) and self.is_stuck(run, step)

    def is_stuck(self, run: Run, step: Step) -> bool:
        return run.open_step(step.id)["state"] != "working"

    def runs_tool(self, run: Run, step: Step) -> JsonObject:
        row = run.open_step(step.id)
        return {
            "tool_id": step.target,
            "state": row["state"],
            "error": row["error"],
            "problems": row["problems"] or [],
            "allow_override": step.id in run.workflow.overridable,
            "in_doubt": row["state"] == "failed" and _is_in_doubt(run, step),
        }

    def next_call(self, run: Run, step: Step) -> NextCall:
        call = super().next_call(run, step)
        # An assistant that only follows `next_call` must neither repeat an effect nor overwrite a change.
        if not (_is_in_doubt(run, step) or is_in_conflict(run, step)):
            call["arguments"]["run_again"] = True
        return call

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if not self.is_stuck(run, step):
            message = Message(
                "runs.still_working",
                "{target} is still working. Wait for it with read_workflow_run and wait_seconds.",
                target=step.target,
            )
            raise Refusal("CONFLICT", message)


class ToolHandler(CallHandler):
    answers_soon = True

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        super().require_submittable(run, step, submission)
        if submission == "output" and step.id not in run.workflow.overridable:
            message = Message(
                "runs.no_override",
                "The output of {target} cannot be replaced. Mend what made it fail and send run_again: true, "
                "or say in cannot_do why that is not possible.",
                target=step.target,
            )
            raise Refusal("FORBIDDEN", message)


class AgentHandler(CallHandler):
    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if submission != "run_again":
            message = Message(
                "runs.step_is_agents",
                'Only its agent can answer step "{step}". If it failed, send run_again: true.',
                step=step.id,
            )
            raise Refusal("FORBIDDEN", message)
        super().require_submittable(run, step, submission)


def _is_in_doubt(run: Run, step: Step) -> bool:
    """Tells whether the call on which a step is stuck may have had its effect."""
    return "in_doubt" in run.entries(history.c.kind == "attempt_failed", history.c.step_id == step.id)[-1]
