"""submit_workflow_step: the starter's AI answers a step."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, brief, same
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.engine.graph import ANSWERED, Step
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, Waiting, operation
from stepwell.runs.access import to_act_on
from stepwell.runs.answering import admit, attempt_again
from stepwell.runs.run import Run, done_by
from stepwell.runs.starting import replay_view
from stepwell.runs.tables import history
from stepwell.runs.view import RunView, run_view, view_after_move


class SubmitStep(Shape):
    run_id: Id
    step_id: Id
    round: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """The step's `round`. It is above 1 when a loop has opened the step again."""
    output: JsonObject | None = None
    """Your whole answer, in the shape of the step's `submit` schema."""
    run_again: bool = False
    """Instead of `output`: try a tool or agent again after it failed."""
    cannot_do: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    """Instead of `output`: why the step cannot be done honestly. This usually fails the run."""

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if [self.output is not None, self.run_again, self.cannot_do is not None].count(True) != 1:
            message = Message("runs.one_answer", "Give exactly one of output, run_again: true and cannot_do.")
            raise ValueError(message)
        return self


@operation(
    "POST /runs/{run_id}/steps/{step_id}", idempotency=Idempotency(("run_id",), replay_view), mcp="listed"
)
def submit_workflow_step(ctx: Context, args: SubmitStep) -> RunView | Waiting[RunView]:
    """Answer the open step of a run that your user has confirmed. Take `run_id`, `step_id` and `round` from
    `next_call`, and add `output`.

    The output is admitted only if it fits the step's `submit` schema and passes all its `checks`. The reply
    then shows the next `step`, or the `result` once the run is completed. OUTPUT_REFUSED lists every problem
    and keeps nothing: correct them all and send the whole output again. Never invent content to get past a
    check; if the step cannot be done, ask your user or say why in `cannot_do`. Sending the same output twice
    is harmless."""
    run = to_act_on(ctx, args.run_id)
    step = run.graph.steps.get(args.step_id)
    if step is None or not run.is_open(step.id, args.round):
        if step is not None and step.kind in ("ai", "tool") and _is_repeat(run, args):
            return {**run_view(run), "repeated": True}
        raise _not_open(run, args)
    _require_answerable_here(step, args)
    by = done_by(ctx.caller)
    if step.kind != "ai":
        _require_replaceable(run, step, args)
    if args.run_again:
        attempt_again(run, step, by)
    elif args.cannot_do is not None:
        run.apply("failed", step_id=step.id, round=args.round, **by, reason=args.cannot_do)
    else:
        admit(run, step, args.output, by | ({"replaced_tool": True} if step.kind == "tool" else {}))
    return view_after_move(run)


def _require_answerable_here(step: Step, args: SubmitStep) -> None:
    if step.kind == "human":
        message = Message(
            "runs.step_is_task",
            'Step "{step}" is a person\'s task. They answer it with submit_task.',
            step=step.id,
        )
        raise Refusal("FORBIDDEN", message)
    if step.kind == "agent" and not args.run_again:
        message = Message(
            "runs.step_is_agents",
            'Only its agent can answer step "{step}". If it failed, send run_again: true.',
            step=step.id,
        )
        raise Refusal("FORBIDDEN", message)
    if step.kind == "wait":
        raise Refusal(
            "FORBIDDEN",
            Message("runs.step_is_wait", 'Step "{step}" is a wait, which ends on its own.', step=step.id),
        )
    if step.kind == "ai" and args.run_again:
        message = Message(
            "runs.step_needs_output",
            'run_again is for tools and agents. Step "{step}" needs an output.',
            step=step.id,
        )
        raise Refusal("VALIDATION_ERROR", message)


def _require_replaceable(run: Run, step: Step, args: SubmitStep) -> None:
    if run.handed_out(step.id).state == "working":
        message = Message(
            "runs.still_working",
            "{target} is still working. Wait for it with read_workflow_run and wait_seconds.",
            target=step.target,
        )
        raise Refusal("CONFLICT", message)
    if args.output is not None and step.id not in run.workflow.overridable:
        message = Message(
            "runs.no_override",
            "The output of {target} cannot be replaced. Mend what made it fail and send run_again: true, "
            "or say in cannot_do why that is not possible.",
            target=step.target,
        )
        raise Refusal("FORBIDDEN", message)


def _is_repeat(run: Run, args: SubmitStep) -> bool:
    kind, key, sent = (
        ("admitted", "output", args.output)
        if args.cannot_do is None
        else ("failed", "reason", args.cannot_do)
    )
    earlier = run.entries(
        history.c.kind == kind, history.c.step_id == args.step_id, history.c.round == args.round
    )
    return not args.run_again and any(same(entry[key], sent) for entry in earlier)


def _not_open(run: Run, args: SubmitStep) -> Refusal:
    if run.state.status != "running":
        return run_ended(run)
    step = run.graph.steps.get(args.step_id)
    is_step = step is not None and step.kind in ANSWERED
    what = (
        f'Round {args.round} of step "{args.step_id}" is not open'
        if is_step
        else f'There is no step "{args.step_id}" to answer'
    )
    lines = [f"{what}, so nothing was kept. Open now:"]
    for each in run.open_steps():
        feedback = None if each.kind == "human" else run.opening(each.id).get("feedback")
        sent_back = (
            f"; it was sent back with this feedback: {_without_previous(feedback)}" if feedback else ""
        )
        lines.append(
            f'- step_id "{each.id}", round {run.round_of(each.id)} ({each.kind}: {each.title}){sent_back}'
        )
    details = "\n".join(lines)
    summary = Message("runs.step_not_open", "{details}\nread_workflow_run shows what to do.", details=details)
    return Refusal("WRONG_STEP", summary)


def _without_previous(feedback: JsonObject) -> str:
    return brief({key: value for key, value in feedback.items() if key != "previous" and value}, 4000)


def run_ended(run: Run) -> Refusal:
    cause = f" {run.state.error.rstrip('.')}." if run.state.error else ""
    message = Message(
        "runs.ended",
        "This run has ended: it is {status}.{cause} Start a new run if more is needed.",
        status=run.state.status,
        cause=cause,
    )
    return Refusal("RUN_ENDED", message)
