"""submit_workflow_step: the starter's AI answers a step."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, invalid
from stepwell.core.jsondata import JsonObject, brief, same
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shapes import Id
from stepwell.engine.machine.entries import Feedback, address
from stepwell.engine.machine.step import Step
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting, operation
from stepwell.runs.access import OneRun, to_act_on
from stepwell.runs.handlers import handler_of
from stepwell.runs.history import of_step
from stepwell.runs.run import Run, done_by
from stepwell.runs.tables import history
from stepwell.runs.view import REPLAY_VIEW, RunView, view_after_checks, view_of_repeat

_LISTED = 20


class SubmitStep(OneRun):
    step_id: Id
    round: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """The step's `round`."""
    index: Annotated[int, Field(ge=0, le=limits.ITEMS)] | None = None
    """The step's `index`, if it has one."""
    output: JsonObject | None = None
    """Your whole answer, as the step's `submit` describes."""
    run_again: bool = False
    """Instead of `output`: retry a failed tool or agent."""
    cannot_do: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    """Instead of `output`: why it cannot be done honestly. Usually fails the run."""

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if [self.output is not None, self.run_again, self.cannot_do is not None].count(True) != 1:
            raise InvalidValue(
                "runs.one_answer", "Give exactly one of output, run_again: true and cannot_do."
            )
        return self


@operation(
    "POST /runs/{run_id}/steps/{step_id}",
    idempotency=REPLAY_VIEW,
    mcp="listed",
    moves_runs=True,
)
def submit_workflow_step(ctx: Context, args: SubmitStep) -> RunView | Waiting[RunView]:
    """Answer the open step of a run that your user confirmed: the arguments of `next_call`, plus `output`.
    The reply has the next `step`, or the `result`. A refusal lists every problem and keeps nothing: mend them
    all and resend the whole output. Never invent content to pass a check; ask your user, or use `cannot_do`.
    Resending is harmless. If `step.checking`, a judge or test is at work: follow `next_call`, then mend any
    `step.problems`."""
    run = to_act_on(ctx, args.run_id)
    step = run.graph.steps.get(args.step_id)
    if step is not None:
        step = _item_named(step, args.index)
    if step is None or not run.is_open(step.address, args.round):
        if step is not None and step.by_starter and _is_repeat(run, args):
            return view_of_repeat(run)
        raise _not_open(run, args)
    handler, by = handler_of(run, step), done_by(ctx.caller)
    if args.run_again:
        handler.require_submittable(run, step, "run_again")
        run.apply_to(step, {"kind": "retried"}, by)
    elif args.cannot_do is not None:
        handler.require_submittable(run, step, "cannot_do")
        run.apply_to(step, {"kind": "failed", "reason": args.cannot_do}, by)
    else:
        handler.require_submittable(run, step, "output")
        handler.submit(run, step, args.output, by)
    return view_after_checks(run, step, args.round)


def _item_named(step: Step, index: int | None) -> Step:
    if step.spreads == (index is not None):
        return step if index is None else step.item(index)
    fault = Message("runs.no_items", "this step has no items. Leave it out")
    if step.spreads:
        fault = Message(
            "runs.needs_index", "is required, as this step is done for each item. `next_call` has it"
        )
    raise invalid("the arguments", [Problem(("index",), fault)])


def _is_repeat(run: Run, args: SubmitStep) -> bool:
    closings = history.c.kind.in_(("admitted", "failed"))
    return any(
        (entry["kind"] == "admitted" and args.output is not None and same(entry["output"], args.output))
        or (entry["kind"] == "failed" and entry["reason"] == args.cannot_do)
        for entry in run.entries(closings, of_step(args.step_id, args.index, args.round))
    )


def _not_open(run: Run, args: SubmitStep) -> Refusal:
    if run.state.status != "running":
        return run_ended(run)
    step = run.graph.steps.get(args.step_id)
    is_step = step is not None and "admitted" in step.events
    what = (
        f'Round {args.round} of step "{address(args.step_id, args.index)}" is not open'
        if is_step
        else f'There is no step "{args.step_id}" to answer'
    )
    lines = [f"{what}, so nothing was kept. Open now:"]
    for each in run.open_steps()[:_LISTED]:
        feedback = None if each.is_private else run.opening(each).get("feedback")
        sent_back = (
            f"; it was sent back with this feedback: {_without_previous(feedback)}" if feedback else ""
        )
        index = "" if each.index is None else f", index {each.index}"
        lines.append(
            f'- step_id "{each.id}", round {run.round_of(each.id)}{index} ({each.kind}: '
            f"{each.title}){sent_back}"
        )
    details = "\n".join(lines)
    summary = Message("runs.step_not_open", "{details}\nread_workflow_run shows what to do.", details=details)
    return Refusal("WRONG_STEP", summary)


def _without_previous(feedback: Feedback) -> str:
    return brief({key: value for key, value in feedback.items() if key != "previous" and value}, 4000)


def run_ended(run: Run) -> Refusal:
    if successor_id := run.row["continued_as"]:
        message = Message(
            "runs.continued",
            "This run has ended, and goes on as run {id}. Read that with read_workflow_run.",
            id=successor_id,
        )
        return Refusal("RUN_ENDED", message)
    cause = f" {run.state.error.rstrip('.')}." if run.state.error else ""
    message = Message(
        "runs.ended",
        "This run has ended: it is {status}.{cause} Start a new run if more is needed.",
        status=run.state.status,
        cause=cause,
    )
    return Refusal("RUN_ENDED", message)
