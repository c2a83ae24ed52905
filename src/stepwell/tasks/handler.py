"""The host's side of a step that a person answers."""

from stepwell.core.errors import forbidden
from stepwell.engine.machine.commands import CloseTask, Command, OpenTask, RecordVote
from stepwell.engine.machine.entries import Admitted, Voted
from stepwell.engine.machine.step import Step
from stepwell.engine.steps.human import Human
from stepwell.runs.handlers import NextCall, StepHandler, Submission
from stepwell.runs.run import Run
from stepwell.tasks import lifecycle
from stepwell.tasks.successors import doer_fault, proposal_fault
from stepwell.tasks.task import Task


class TaskHandler(StepHandler):
    def execute(self, run: Run, step: Step, command: Command) -> None:
        assert isinstance(step, Human)
        if isinstance(command, OpenTask):
            lifecycle.open_task(run, step)
        elif isinstance(command, RecordVote):
            lifecycle.record_vote(Task.of(run, self.task_id(run, step)))
        elif isinstance(command, CloseTask):
            status = "completed" if command.completed else "withdrawn"
            Task.of(run, str(run.remove_open_step(step))).change(status=status, finished_at=run.ctx.now)
        else:
            lifecycle.update_bars(Task.of(run, self.task_id(run, step)))

    def leaves_effects(self, run: Run, step: Step) -> bool:
        assert isinstance(step, Human)
        return (step.due, step.remind) != (None, None) or super().leaves_effects(run, step)

    def can_answer(self, run: Run, step: Step) -> bool:
        task, caller = Task.of(run, self.task_id(run, step)), run.ctx.caller
        return task.held_by(caller) or task.claimable_by(caller)

    def carry_fault(self, run: Run, step: Step, answer: Admitted | Voted) -> str | None:
        assert isinstance(step, Human)
        audience, (prefill, _) = lifecycle.widest_audience(run, step), lifecycle.prefill_of(run, step)
        return proposal_fault(run, answer, prefill) or doer_fault(run, step, answer, audience)

    def task_id(self, run: Run, step: Step) -> str:
        return run.open_step(step)["task_id"]

    def next_call(self, run: Run, step: Step) -> NextCall:
        return {"tool": "get_task", "arguments": {"record_id": self.task_id(run, step)}}

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        raise forbidden(
            "runs.step_is_task",
            'Step "{step}" is a person\'s task. They answer it with submit_task.',
            step=step.id,
        )
