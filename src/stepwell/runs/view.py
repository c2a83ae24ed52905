"""The run view: what every run operation answers with."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json, JsonObject, dumps, size
from stepwell.core.messages import verbatim
from stepwell.engine.evidence.assurance import OutputAssurance
from stepwell.engine.machine.admission import refusal
from stepwell.engine.machine.entries import Admitted, Ended, Opened, Status, Submitted
from stepwell.engine.machine.step import Step
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting
from stepwell.runs.access import readable
from stepwell.runs.handlers import NextCall, OpenStep, StepView, handler_of
from stepwell.runs.replacements import ReplacedTool, replaced_tools
from stepwell.runs.run import Run
from stepwell.runs.tables import history

_RESULT_BYTES = 256 * limits.KIB
_ADMITTED_BYTES = 16 * limits.KIB
_OPENING_CHARACTERS = 300
_TOOL_SECONDS = 2
_VERDICT_SECONDS = 25


class RunView(TypedDict):
    run_id: str
    instance_id: str
    link: str
    workflow_id: str
    version_id: str
    name: str
    status: Status
    outcome_label: str | None
    error: str | None
    step: StepView | None
    open_steps: list[OpenStep]
    next_call: NextCall | None
    result: JsonObject | None
    output: NotRequired[JsonObject]
    assurance: NotRequired[list[OutputAssurance]]
    replaced_tools: NotRequired[list[ReplacedTool]]
    repeated: NotRequired[bool]
    already_started: NotRequired[bool]
    input_differs: NotRequired[bool]


class AdmittedView(TypedDict):
    step_id: str
    round: int
    admitted_at: str
    by: str
    channel: str
    output: Json
    replaced_tool: NotRequired[bool]


def run_view(run: Run) -> RunView:
    steps = run.open_steps()
    mine = first_answerable(run)
    shown = _step_view(run, mine or steps[0]) if steps else None
    view: RunView = {
        "run_id": run.id,
        "instance_id": run.id,
        "link": f"/instances/{run.id}",
        "workflow_id": run.row["workflow_id"],
        "version_id": run.row["version_id"],
        "name": run.row["name"],
        "status": run.state.status,
        "outcome_label": run.state.outcome,
        "error": run.state.error,
        "step": shown,
        "open_steps": [_open_step(run, step) for step in steps],
        "next_call": _next_call(run, mine) if steps else None,
        "result": _result(run) if run.state.status == "completed" else None,
    }
    if run.graph.output and run.state.status == "completed":
        view["output"] = cast(Ended, run.entry(run.state.length - 1)).get("output", {})
    if run.state.status == "completed":
        view["assurance"] = run.assurance().rows()
    if not steps and (replaced := replaced_tools(run, run.state.length)):
        view["replaced_tools"] = replaced
    return view


def view_after_move(run: Run) -> RunView | Waiting[RunView]:
    """Gives a tool that this call opened a moment to answer, which saves the AI a call."""

    def look(ctx: Context) -> RunView | Waiting[RunView]:
        return unless_working(readable(ctx, run.id))

    def unless_working(now: Run) -> RunView | Waiting[RunView]:
        handlers = ((step, handler_of(now, step)) for step in now.open_steps())
        working = any(handler.answers_soon and not handler.is_stuck(now, step) for step, handler in handlers)
        return Waiting(run_view(now), run.id, _TOOL_SECONDS, look) if working else run_view(now)

    called_a_tool = any(handler_of(run, step).answers_soon for step in run.called)
    return unless_working(run) if called_a_tool else run_view(run)


def view_after_checks(run: Run, step: Step, round_: int) -> RunView | Waiting[RunView]:
    """Waits for the verdicts on an output, and then answers as if they had been there at once."""

    def look(ctx: Context) -> RunView | Waiting[RunView]:
        now = readable(ctx, run.id)
        if now.is_open(step.id, round_):
            if handler_of(now, step).is_checking(now, step):
                return Waiting(run_view(now), run.id, _VERDICT_SECONDS, look)
            if step.by_starter and (problems := _last_refusal(now, step)):
                raise refusal(
                    step,
                    (
                        Problem(tuple(each["path"]), verbatim(each["message"]), each.get("says"))
                        for each in problems
                    ),
                )
        return run_view(now)

    # Even a refusal that is already known has to wait for the commit, which counts the try.
    is_open = run.is_open(step.id, round_)
    return Waiting(run_view(run), run.id, _VERDICT_SECONDS, look) if is_open else view_after_move(run)


def _last_refusal(run: Run, step: Step) -> list[JsonObject]:
    """Gives the problems of the open round's last held output, if its verdicts refused it."""
    this_round = (history.c.step_id == step.id, history.c.round == run.round_of(step.id))
    tries = run.entries(history.c.kind.in_(("submitted", "refused")), *this_round)
    return cast(Submitted, tries[-1]).get("problems", []) if tries else []


def first_answerable(run: Run) -> Step | None:
    return next((step for step in run.open_steps() if handler_of(run, step).can_answer(run, step)), None)


def admitted(run: Run) -> list[AdmittedView]:
    return [_admitted(run, entry) for entry in run.admissions()]


def _admitted(run: Run, entry: Admitted) -> AdmittedView:
    view: AdmittedView = {
        "step_id": entry["step_id"],
        "round": entry["round"],
        "admitted_at": entry["at"],
        "by": entry["by"],
        "channel": entry["channel"],
        "output": entry["output"] if size(entry["output"]) <= _ADMITTED_BYTES else _opening(run, entry),
    }
    return {**view, "replaced_tool": True} if entry.get("replaced_tool") else view


def _open_step(run: Run, step: Step) -> OpenStep:
    return {"step_id": step.id, "title": step.title, "round": run.round_of(step.id), "kind": step.kind}


def _step_view(run: Run, step: Step) -> StepView:
    handler = handler_of(run, step)
    opening: Opened = {"kind": "opened"} if step.is_private else run.opening(step.id)
    view: StepView = {
        "step_id": step.id,
        "title": step.title,
        "round": run.round_of(step.id),
        "kind": step.kind,
        "do": step.do,
        "submit": None if step.is_private else step.submit,
        "checks": [] if step.is_private else run.checks_of(step),
        "given": opening.get("given", {}),
        "feedback": dict(opening["feedback"]) if "feedback" in opening else None,
        "runs_tool": handler.runs_tool(run, step),
        "task_id": handler.task_id(run, step),
    }
    if "until" in opening:
        view["until"] = opening["until"]
    if step.id in run.graph.awaiting_verdicts:
        view["checking"] = handler.is_checking(run, step)
        if problems := _last_refusal(run, step):
            view["problems"] = problems
    return view


def _next_call(run: Run, mine: Step | None) -> NextCall:
    if mine is None:
        return {"tool": "read_workflow_run", "arguments": {"run_id": run.id, "wait_seconds": 25}}
    return handler_of(run, mine).next_call(run, mine)


def _result(run: Run) -> JsonObject:
    entries = run.standing()
    result = {entry["step_id"]: entry["output"] for entry in entries}
    if (excess := size(result) - _RESULT_BYTES) > 0:
        for entry in sorted(entries, key=lambda each: -size(each["output"])):
            if excess <= 0:
                break
            result[entry["step_id"]] = _opening(run, entry)
            excess -= size(entry["output"]) - size(result[entry["step_id"]])
    return result


def _opening(run: Run, entry: Admitted) -> JsonObject:
    arguments = {"run_id": run.id, "step_id": entry["step_id"], "round": entry["round"]}
    return {
        "opening": dumps(entry["output"])[:_OPENING_CHARACTERS],
        "read_whole_output": {"tool": "read_workflow_run", "arguments": arguments},
    }
