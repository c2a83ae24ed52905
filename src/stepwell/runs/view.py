"""The run view: what every run operation answers with."""

from dataclasses import dataclass
from typing import NotRequired

from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.jsondata import Json, JsonObject, dumps, size
from stepwell.engine.graph import Step
from stepwell.engine.state import STANDS, Status
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting
from stepwell.runs.access import may_act, readable
from stepwell.runs.replacements import ReplacedTool, replaced_tools
from stepwell.runs.run import Run
from stepwell.runs.tables import history

_RESULT_BYTES = 256 * limits.KIB
_ADMITTED_BYTES = 16 * limits.KIB
_OPENING_CHARACTERS = 300
_TOOL_SECONDS = 2


@dataclass
class OfferAsked:
    """Asks whoever keeps tasks whether the caller can answer this one now."""

    task_id: str
    answerable: bool = False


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
    replaced_tools: NotRequired[list[ReplacedTool]]
    repeated: NotRequired[bool]
    already_started: NotRequired[bool]
    input_differs: NotRequired[bool]


class Admitted(TypedDict):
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
        "next_call": shown and _next_call(run, shown, mine is not None),
        "result": _result(run) if run.state.status == "completed" else None,
    }
    if not steps and (replaced := replaced_tools(run, run.state.length)):
        view["replaced_tools"] = replaced
    return view


def view_after_move(run: Run) -> RunView | Waiting[RunView]:
    """Gives a tool that this call opened a moment to answer, which saves the AI a call."""

    def look(ctx: Context) -> RunView | Waiting[RunView]:
        return unless_working(readable(ctx, run.id))

    def unless_working(now: Run) -> RunView | Waiting[RunView]:
        working = any(
            step.kind == "tool" and now.handed_out(step.id).state == "working" for step in now.open_steps()
        )
        return Waiting(run_view(now), run.id, _TOOL_SECONDS, look) if working else run_view(now)

    return unless_working(run) if run.opened_a_tool else run_view(run)


def first_answerable(run: Run) -> Step | None:
    acts = may_act(run.ctx.caller, run)
    for step in run.open_steps():
        if step.kind == "human":
            asked = OfferAsked(run.handed_out(step.id).task_id)
            run.ctx.announce(asked)
            if asked.answerable:
                return step
        elif (
            acts and step.kind != "wait" and (step.kind == "ai" or run.handed_out(step.id).state != "working")
        ):
            return step
    return None


def admitted(run: Run) -> list[Admitted]:
    return [_admitted(run, entry) for entry in run.entries(history.c.kind == "admitted")]


def _admitted(run: Run, entry: JsonObject) -> Admitted:
    view: Admitted = {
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
    # What a task shows is for those to whom it is offered.
    private = step.kind == "human"
    opening = {} if private else run.opening(step.id)
    gates = () if private else run.graph.gates.get(step.id, ())
    view: StepView = {
        "step_id": step.id,
        "title": step.title,
        "round": run.round_of(step.id),
        "kind": step.kind,
        "do": step.do,
        "submit": None if private else step.submit,
        "checks": [rule.as_json() for gate in gates for rule in gate.rules],
        "given": opening.get("given", {}),
        "feedback": opening.get("feedback"),
        "runs_tool": None,
        "task_id": run.handed_out(step.id).task_id if private else None,
    }
    if step.kind in ("tool", "agent"):
        row = run.handed_out(step.id)
        view["runs_tool"] = {
            "tool_id": step.target,
            "state": row.state,
            "error": row.error,
            "problems": row.problems or [],
            "allow_override": step.id in run.workflow.overridable,
        }
    if "until" in opening:
        view["until"] = opening["until"]
    return view


def _next_call(run: Run, step: StepView, is_mine: bool) -> NextCall:
    if not is_mine:
        return {"tool": "read_workflow_run", "arguments": {"run_id": run.id, "wait_seconds": 25}}
    if step["task_id"] is not None:
        return {"tool": "get_task", "arguments": {"record_id": step["task_id"]}}
    arguments = {"run_id": run.id, "step_id": step["step_id"], "round": step["round"]}
    return {
        "tool": "submit_workflow_step",
        "arguments": arguments | ({"run_again": True} if step["runs_tool"] else {}),
    }


def _result(run: Run) -> JsonObject:
    standing = [
        seq for seq, phase in zip(run.state.answers, run.state.phases, strict=True) if phase == STANDS
    ]
    entries = run.entries_at(standing)
    result = {entry["step_id"]: entry["output"] for entry in entries}
    if (excess := size(result) - _RESULT_BYTES) > 0:
        for entry in sorted(entries, key=lambda each: -size(each["output"])):
            if excess <= 0:
                break
            result[entry["step_id"]] = _opening(run, entry)
            excess -= size(entry["output"]) - size(result[entry["step_id"]])
    return result


def _opening(run: Run, entry: JsonObject) -> JsonObject:
    arguments = {"run_id": run.id, "step_id": entry["step_id"], "round": entry["round"]}
    return {
        "opening": dumps(entry["output"])[:_OPENING_CHARACTERS],
        "read_whole_output": {"tool": "read_workflow_run", "arguments": arguments},
    }
