"""The host's side of the steps that an AI, a tool or an agent answers."""

from typing import cast

import sqlalchemy as sa

from stepwell.core.errors import Problem, Refusal, bad_input, conflict, forbidden
from stepwell.core.jsondata import Json, JsonObject, same
from stepwell.db.schema import Select
from stepwell.engine.machine.commands import Command, DropCall, MakeCall
from stepwell.engine.machine.entries import Actor, Admitted, Voted
from stepwell.engine.machine.step import Step
from stepwell.executors import journal, submissions
from stepwell.executors.answers import Answer, form_problems
from stepwell.executors.attempts import Attempt
from stepwell.executors.calls import Call, may_change_something
from stepwell.executors.checking import seek_verdicts
from stepwell.executors.dispatch import dispatch, drop_job, hand_over
from stepwell.executors.tables import jobs, questions
from stepwell.outbound.failures import Failure
from stepwell.runs.access import may_act
from stepwell.runs.attachments import of_caller
from stepwell.runs.handlers import StepHandler, Submission
from stepwell.runs.lookups import callee_of
from stepwell.runs.run import Run
from stepwell.runs.tables import open_steps


class VerdictHandler(StepHandler):
    """Handles a step whose output may be held while judges and tools give their verdicts on it."""

    stuck_in: tuple[Select, ...] = (
        sa.select(questions.c.run_id, questions.c.error).where(questions.c.stuck),
    )

    def execute(self, run: Run, step: Step, command: Command) -> None:
        if isinstance(command, DropCall):
            submissions.drop(run, step)
        elif refused := seek_verdicts(run, step, again=isinstance(command, MakeCall)):
            self.on_refusal(run, step, *refused)

    def hold_for_verdicts(self, run: Run, step: Step, event: Admitted) -> None:
        by = cast(Actor, {key: value for key, value in event.items() if key in Actor.__optional_keys__})
        submissions.hold_output(run, step, submissions.Submission(event["output"], by, "", None))

    def on_refusal(self, run: Run, step: Step, held: submissions.Submission, problems: list[Problem]) -> None:
        """Follows up an output that its verdicts have refused, while the step has tries left."""

    def is_checking(self, run: Run, step: Step) -> bool:
        return any(not first.stuck for first in submissions.open_questions(run, step)[:1])

    def is_stuck(self, run: Run, step: Step) -> bool:
        return any(first.stuck for first in submissions.open_questions(run, step)[:1])

    def runs_tool(self, run: Run, step: Step) -> JsonObject | None:
        for first in submissions.open_questions(run, step)[:1]:
            state = "failed" if first.stuck else "working"
            standing = {"tool_id": first.target, "state": state, "error": first.error}
            return {**standing, "problems": [], "allow_override": False, "in_doubt": False}
        return None


class AiHandler(VerdictHandler):
    """Handles a step that the starter's AI answers."""

    needs_assistant = True

    def can_answer(self, run: Run, step: Step) -> bool:
        return may_act(run.ctx.caller, run) and not self.is_checking(run, step)

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if submission != "run_again" or self.is_stuck(run, step):
            return
        if self.is_checking(run, step):
            raise _still_checking(step)
        raise bad_input(
            "runs.step_needs_output",
            'run_again is for tools and agents. Step "{step}" needs an output.',
            step=step.id,
        )

    def submit(self, run: Run, step: Step, output: Json, by: Actor) -> None:
        held = submissions.find(run, step)
        if held and same(held.output, output):
            if self.is_stuck(run, step):
                run.apply_to(step, {"kind": "retried"}, by)
        elif held and self.is_checking(run, step):
            raise _still_checking(step)
        else:
            submissions.admit_or_hold(run, step, output, by, of_caller(run.ctx))


class CallHandler(VerdictHandler):
    """Handles a step whose own tool or agent is called, unless an output of it is held for verdicts."""

    stuck_in = (
        *VerdictHandler.stuck_in,
        sa.select(open_steps.c.run_id, open_steps.c.error).where(
            open_steps.c.state.in_(("failed", "refused"))
        ),
    )

    def execute(self, run: Run, step: Step, command: Command) -> None:
        is_held = submissions.find(run, step) is not None
        if is_held:
            super().execute(run, step, command)
        if isinstance(command, DropCall):
            run.remove_open_step(step)
            drop_job(run.ctx, Attempt(run.id, step.address, 0, 0))
            journal.forget(run.ctx, run.id, step.address)
        elif isinstance(command, MakeCall) and not is_held:
            if command.again:
                dispatch(self.next_attempt(run, step))
            else:
                run.add_open_step(step, attempt=1, state="working")
                dispatch(Call(Attempt(run.id, step.address, run.round_of(step.id), 1), run))

    def next_attempt(self, run: Run, step: Step, refused: JsonObject | None = None) -> Call:
        number = run.open_step(step)["attempt"] + 1
        run.update_open_step(step, attempt=number, state="working", error=None, problems=None)
        return Call(Attempt(run.id, step.address, run.round_of(step.id), number, refused), run)

    def is_stuck(self, run: Run, step: Step) -> bool:
        return super().is_stuck(run, step) or run.open_step(step)["state"] != "working"

    def runs_tool(self, run: Run, step: Step) -> JsonObject | None:
        if question := super().runs_tool(run, step):
            return question
        row = run.open_step(step)
        is_stuck = row["state"] != "working"
        return {
            "tool_id": step.target,
            "state": row["state"],
            "error": row["error"],
            "problems": row["problems"] or [],
            "allow_override": step.id in run.workflow.overridable,
            "in_doubt": is_stuck and "in_doubt" in run.entries_of(step, "attempt_failed")[-1],
        }

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if not self.is_stuck(run, step):
            raise conflict(
                "runs.still_working",
                "{target} is still working. Wait for it with read_workflow_run and wait_seconds.",
                target=step.target,
            )


class ToolHandler(CallHandler):
    answers_soon = True

    def is_under_way(self, run: Run, step: Step) -> bool:
        if self.is_stuck(run, step):
            return journal.kept_answer(run.ctx, Attempt(run.id, step.address, 0, 0)) is not None
        # The lock keeps a worker from taking the job meanwhile.
        job = sa.select(jobs.c.takes).filter_by(run_id=run.id, step_id=step.address).with_for_update()
        return bool(run.ctx.db.scalar(job) != 0)

    def may_act(self, run: Run, step: Step) -> bool:
        tool = callee_of(run.ctx, run.parties, "tool", str(step.target))
        return tool is None or may_change_something(tool)

    def only_reads(self, run: Run, step: Step) -> bool:
        return not self.may_act(run, step)

    def carry_fault(self, run: Run, step: Step, answer: Admitted | Voted) -> str | None:
        if answer.get("replaced_tool") and step.id not in run.workflow.overridable:
            return "nobody may answer in its tool's place any more"
        tool = callee_of(run.ctx, run.parties, "tool", str(step.target))
        if tool and not answer.get("replaced_tool") and form_problems(tool, Answer(answer["output"])):
            return "its output does not fit its tool's output_schema"
        return None

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        super().require_submittable(run, step, submission)
        if submission == "output" and step.id not in run.workflow.overridable:
            raise forbidden(
                "runs.no_override",
                "The output of {target} cannot be replaced. Mend what made it fail and send run_again: true, "
                "or say in cannot_do why that is not possible.",
                target=step.target,
            )


class AgentHandler(CallHandler):
    def hold_for_verdicts(self, run: Run, step: Step, event: Admitted) -> None:
        run.add_open_step(step, attempt=1, state="working")
        super().hold_for_verdicts(run, step, event)

    def on_refusal(self, run: Run, step: Step, held: submissions.Submission, problems: list[Problem]) -> None:
        call = self.next_attempt(run, step, held.refused)
        if "carried" in held.actor:
            hand_over(call)
            return
        try:
            if again := call.turn_down(call.callee(), Answer(held.output), problems):
                hand_over(Call(again, run))
        except Failure as failure:
            call.fail(failure)

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        if submission != "run_again":
            raise forbidden(
                "runs.step_is_agents",
                'Only its agent can answer step "{step}". If it failed, send run_again: true.',
                step=step.id,
            )
        super().require_submittable(run, step, submission)


def _still_checking(step: Step) -> Refusal:
    return conflict(
        "runs.still_checking",
        'An output for step "{step}" is being checked. Wait for it with read_workflow_run and wait_seconds.',
        step=step.id,
    )
