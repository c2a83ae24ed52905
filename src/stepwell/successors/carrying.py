"""Deciding what becomes of each round that a successor opens: it is carried, asked again, or stuck."""

from collections.abc import Iterator
from functools import partial
from typing import cast

from stepwell.core.errors import Refusal, conflict
from stepwell.engine.evidence.carrying import Standing
from stepwell.engine.machine.admission import VerdictsNeeded
from stepwell.engine.machine.entries import ANSWERS, Admitted, Answer, AttemptFailed, Resumed, Voted
from stepwell.engine.machine.step import Carrying, Step
from stepwell.runs.answering import done_by_target, with_attachments
from stepwell.runs.attachments import in_run, places_under
from stepwell.runs.handlers import StepHandler, Submission, due_timer
from stepwell.runs.run import Arrival, Run
from stepwell.successors.predecessors import Predecessors

_OTHER_INPUTS = "what it is given has changed"
_NO_OUTPUT = "no output of that call stands for what it is given"
_HAS_ACTED = (
    "{what} has already acted in a run that this one continues, and {reason}. So this step was not run. Find "
    "out what was done there. To act all the same, send run_again: true or retry the run. If the work is "
    "done, {give}mend the workflow so that the step is as it was or is left out, and move the run."
)


class CarryHandler(StepHandler):
    """Stands in for a step's own handler while the round is carrying, which is rarely past a transaction."""

    answers_soon = True

    def arrivals(self, run: Run, step: Step) -> Iterator[Arrival]:
        yield Arrival(run.ctx.now, step, partial(_decide, run, step))

    def require_submittable(self, run: Run, step: Step, submission: Submission) -> None:
        raise conflict(
            "runs.still_carrying",
            'Step "{step}" may yet take its answer from the run before. Wait for it with read_workflow_run.',
            step=step.id,
        )


def _decide(run: Run, step: Step) -> None:
    handler: StepHandler = run.ctx.services.step_handlers[step.kind]
    before, reason, opened = run.shared(Predecessors), None, run.state.open[step.address]
    is_redone = step.id in before.redo
    if is_redone:
        reason = "redo names it"
    elif step.has_output and not handler.only_reads(run, step):
        if found := before.answers_to(step):
            reason = _carry_all(run, step, handler, found)
        elif before.had_answer(step):
            reason = _OTHER_INPUTS
    if step.address not in run.state.carrying or run.state.open[step.address] != opened:
        return
    if timer := due_timer(run, step):
        timer.take()
    elif (may_act := not is_redone and handler.may_act(run, step)) and before.has_acted(step):
        _hold(run, step, "It", reason or _NO_OUTPUT)
    elif may_act and before.may_replace_item(step):
        _hold(run, step, "Another item", "this one may stand in for an item that is gone from the list")
    elif may_act and (other := before.may_replace(step)):
        _hold(run, step, f'Step "{other.id}"', f'this one may stand in for "{other.id}"')
    else:
        run.apply_to(step, Resumed(kind="resumed", reason=reason) if reason else Resumed(kind="resumed"))


def _carry_all(run: Run, step: Step, handler: StepHandler, found: Standing) -> str | None:
    """Carries an output, or votes until they decide. Gives the reason if one of them is not carried."""
    reason, opened = None, run.state.open[step.address]
    for answer in found.answers:
        if run.state.open.get(step.address) == opened:
            reason = _carry(run, step, handler, found, answer) or reason
    return reason


def _carry(
    run: Run, step: Step, handler: StepHandler, found: Standing, answer: Admitted | Voted
) -> str | None:
    earlier = cast(list[Answer], [each for name in step.not_by for each in run.of_kinds(ANSWERS, name)])
    carrying = Carrying(answer, found.step, found.opening, run.opening(step), run.started, earlier)
    if fault := step.carry_fault(carrying) or handler.carry_fault(run, step, found.event(answer)):
        return fault
    attached = places_under(answer, "output")
    try:
        event = with_attachments(run, step, found.event(answer), in_run(cast(Run, found.past)), attached)
        run.apply_to(step, event)
    except VerdictsNeeded:
        run.apply_to(step, Resumed(kind="resumed", held=True))
        handler.hold_for_verdicts(run, step, cast(Admitted, event))
    except Refusal as refusal:
        if refusal.code != "OUTPUT_REFUSED":
            raise
        # A problem may quote what only the step's own people were shown.
        says = refusal.problems[0].says
        return f'its output fails the check "{says}"' if says else "its output does not fit today's schema"
    run.shared(Predecessors).note_carried(found.original(answer))
    return None


def _hold(run: Run, step: Step, what: str, reason: str) -> None:
    """Leaves a step stuck, as a call in doubt does."""
    give = "submit its output in the tool's place, or " if step.id in run.workflow.overridable else ""
    cause = _HAS_ACTED.format(what=what, reason=reason, give=give)
    run.apply_to(step, Resumed(kind="resumed", reason=reason, held=True))
    run.add_open_step(step, attempt=1, state="failed", error=cause, problems=[])
    note: AttemptFailed = {"kind": "attempt_failed", "problems": [], "reason": cause, "in_doubt": True}
    run.apply_to(step, note, done_by_target(step))
