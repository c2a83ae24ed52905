"""Admitting an answer, and the attempts of tools and agents. Every channel ends up here."""

from collections.abc import Sequence
from typing import Literal

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, sendable
from stepwell.core.jsondata import Json, JsonObject, require_size
from stepwell.engine.graph import Step
from stepwell.engine.history import due_time
from stepwell.operations.context import Context, Services
from stepwell.runs.run import TIMER, Run
from stepwell.runs.statistics import count_refusal

_LONGEST_ERROR = 4000


def admit(run: Run, step: Step, output: Json, by: JsonObject) -> None:
    """Admits `output` to the open round and moves the run, or raises OUTPUT_REFUSED and writes nothing.

    `by` holds `by`, `channel` and whatever else the history should say of the answer.
    """
    require_size(output, "The output")
    try:
        run.apply("admitted", step_id=step.id, round=run.round_of(step.id), **by, output=output)
    except Refusal as refusal:
        if refusal.code == "OUTPUT_REFUSED":
            count_refusal(run, step.id, refusal.problems)
        raise


def awaiting(
    ctx: Context, run_id: str, step_id: str, round_: int, attempt: int, *, lock: bool = True
) -> Run | None:
    """The run, if this is still the attempt that it is waiting for. An answer to any other is dropped."""
    run = Run.load(ctx, run_id, lock=lock)
    if run is None or not run.is_open(step_id, round_):
        return None
    row = run.handed_out(step_id)
    return run if (row.attempt, row.state) == (attempt, "working") else None


def fail_attempt(
    run: Run,
    step: Step,
    state: Literal["failed", "refused"],
    error: str,
    problems: Sequence[Problem] = (),
    *,
    stay: bool = False,
) -> None:
    """The tool or agent has failed for good. The step takes its error edges, or stays open with the cause
    if it has none or is to `stay`."""
    error = sendable(error[:_LONGEST_ERROR])
    listed = [problem.as_json() for problem in problems[: limits.LISTED_PROBLEMS]]
    about = {"step_id": step.id, "round": run.round_of(step.id), **done_by_target(step), "problems": listed}
    if not stay and run.graph.has_edge(step.id, "error"):
        run.apply("failed", **about, reason=error)
    else:
        run.apply("attempt_failed", **about, reason=error)
        run.update_handed_out(step.id, state=state, error=error, problems=listed)


def attempt_again(run: Run, step: Step, by: JsonObject) -> None:
    attempt = run.handed_out(step.id).attempt + 1
    run.apply("retried", step_id=step.id, round=run.round_of(step.id), **by)
    run.update_handed_out(step.id, attempt=attempt, state="working", error=None, problems=None)
    run.want_attempt(step, attempt)


def done_by_target(step: Step) -> JsonObject:
    """How a history entry names a step's own tool or agent."""
    return {"by": step.target, "channel": step.kind}


def ring_timer(services: Services, timer: JsonObject) -> None:
    def ring(ctx: Context) -> None:
        run = Run.load(ctx, timer["run_id"], lock=True)
        if run is None or not run.is_open(step_id := timer["step_id"], timer["round"]):
            return
        due = due_time(run.graph.steps[step_id], run.opening(step_id), timer["event"])
        # Another server's clock may have rung it, and evidence with an early timer does not verify.
        if due and ctx.now < due:
            ctx.queue(TIMER, timer, due)
        else:
            run.apply(timer["event"], step_id=step_id, round=timer["round"])

    services.write(ring)


def give_up_timer(ctx: Context, timer: JsonObject, cause: str) -> None:
    """Fails the run that a timer could not move, which would otherwise wait for ever."""
    run = Run.load(ctx, timer["run_id"], lock=True)
    if run is not None and run.is_open(timer["step_id"], timer["round"]):
        run.apply("aborted", reason=f'The run could not go on from step "{timer["step_id"]}". {cause}')
