"""The run view: what every run operation answers with."""

from functools import partial
from typing import Final, NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.attachments import WithFiles, attachments_of, with_files
from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json, JsonObject, dumps, size
from stepwell.core.repeats import REPEATS
from stepwell.engine.evidence.assurance import OutputAssurance
from stepwell.engine.machine.admission import refusal
from stepwell.engine.machine.entries import (
    Admitted,
    Carried,
    Ended,
    OfRound,
    Opened,
    Status,
    Submitted,
    Voted,
    round_in,
)
from stepwell.engine.machine.step import Step
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, Waiting
from stepwell.runs.access import may_read, readable
from stepwell.runs.attachments import attached_in
from stepwell.runs.handlers import NextCall, OpenStep, StepView, handler_of, walk_open_steps
from stepwell.runs.repeats import repeats_in_data, repeats_in_step
from stepwell.runs.replacements import ReplacedTool, replaced_tools
from stepwell.runs.run import Run

_RESULT_BYTES = 256 * limits.KIB
_ADMITTED_BYTES = 16 * limits.KIB
_EXCERPT_CHARACTERS = 300
_TOOL_SECONDS = 2
_VERDICT_SECONDS = 25


class RunView(WithFiles):
    run_id: str
    status: Status
    next_call: NextCall | None
    instance_id: str
    link: str
    workflow_id: str
    version_id: str
    name: str
    parent_run_id: NotRequired[str]
    continues: NotRequired[str]
    continued_as: NotRequired[str]
    outcome_label: str | None
    error: str | None
    step: StepView | None
    open_steps: list[OpenStep]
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
    index: NotRequired[int]
    admitted_at: str
    by: str
    channel: str
    output: Json
    replaced_tool: NotRequired[bool]
    on_behalf_of: NotRequired[str]
    carried: NotRequired[Carried]
    votes: NotRequired[list[JsonObject]]
    """Each vote on a task with a quorum. `by` is then only the last voter."""


def run_view(run: Run, *, into_children: bool = False, afresh: bool = False) -> RunView:
    """Shows a run. Look `into_children` only in a read, as a write has no lock on them.

    Unless it is shown `afresh`, a view for MCP notes the large values that its reader already has.
    """
    steps = run.open_steps()
    holder, mine = first_answerable(run, into_children=into_children) or (run, None)
    shown = view_of_step(holder, mine or steps[0]) if steps else None
    if shown and holder is not run:
        shown = {"run_id": holder.id, **shown}
    view: RunView = {
        "run_id": run.id,
        "status": run.state.status,
        "next_call": handler_of(holder, mine).next_call(holder, mine) if mine else _wait_call(run),
        "instance_id": run.id,
        "link": f"/instances/{run.id}",
        "workflow_id": run.row["workflow_id"],
        "version_id": run.row["version_id"],
        "name": run.row["name"],
        "outcome_label": run.state.outcome,
        "error": run.state.error,
        "step": shown,
        "open_steps": [_open_step(run, step) for step in steps],
        "result": _result(run) if run.state.status == "completed" else None,
    }
    for key in ("parent_run_id", "continues", "continued_as"):
        if other_id := run.row[key]:
            view[key] = other_id
    if run.graph.output and run.state.status == "completed":
        view["output"] = cast(Ended, run.entry(run.state.length - 1)).get("output", {})
    if run.state.status == "completed":
        view["assurance"] = run.assurance().rows()
        with_files(view, attached_in(run, "admitted", "computed", "ended"))
    elif steps and holder.state.has_files and not (step := mine or steps[0]).is_private:
        with_files(view, attachments_of(holder.opening(step)))
    if not steps and (replaced := replaced_tools(run, run.state.length)):
        view["replaced_tools"] = replaced
    if not afresh and (repeats := repeats_in_step(holder, shown) if shown else repeats_in_data(run, view)):
        cast(JsonObject, view)[REPEATS] = repeats
    return view


def brief_view(run: Run) -> JsonObject:
    """Shows a running run as an assistant's list has it: with the step that read_workflow_run would show."""
    holder, step = first_answerable(run, into_children=True) or (run, next(iter(run.open_steps()), None))
    in_child = {} if holder is run else {"run_id": holder.id}
    return {
        "run_id": run.id,
        "status": run.state.status,
        "next_call": _read_call(run.id),
        "instance_id": run.id,
        "link": f"/instances/{run.id}",
        "workflow_id": run.row["workflow_id"],
        "name": run.row["name"],
        "step": {**in_child, **_open_step(holder, step)} if step else None,
    }


def view_after_move(run: Run) -> RunView | Waiting[RunView]:
    """Gives a tool that this call opened a moment to answer, which saves the AI a call."""
    if _has_family(run):
        look = partial(_family_view, run.root_id)
        return Waiting(run_view(run), run.root_id, _TOOL_SECONDS, look, is_stand_in=True)
    called_a_tool = bool(run.state.carrying) or any(handler_of(run, step).answers_soon for step in run.called)
    return _view_once_settled(run) if called_a_tool else run_view(run)


def _view_once_settled(run: Run) -> RunView | Waiting[RunView]:
    view = run_view(run)
    if is_settling(run):
        return Waiting(view, run.id, _TOOL_SECONDS, lambda ctx: _view_once_settled(readable(ctx, run.id)))
    return view


def _replay_view(ctx: Context, args: object, kept: JsonObject) -> RunView | Waiting[RunView]:
    return view_after_move(readable(ctx, kept["run_id"], lock=True))


REPLAY_VIEW = Idempotency(("run_id",), _replay_view)


def view_of_repeat(run: Run) -> RunView | Waiting[RunView]:
    """Answers a repeated call as the first one was answered: with the first of the run's ancestors."""

    def look(ctx: Context) -> RunView:
        return {**run_view(readable(ctx, run.root_id), into_children=True), "repeated": True}

    view: RunView = {**run_view(run), "repeated": True}
    return Waiting(view, run.root_id, _TOOL_SECONDS, look, is_stand_in=True) if _has_family(run) else view


def _has_family(run: Run) -> bool:
    return bool(run.workflow.child_ids or run.row["parent_run_id"])


def _family_view(root_id: str, ctx: Context) -> RunView | Waiting[RunView]:
    """Shows the first of a run's ancestors, so that an assistant goes on until that one has ended."""
    root = readable(ctx, root_id)
    view = run_view(root, into_children=True)
    if view["next_call"] == _wait_call(root) and is_settling(root):
        return Waiting(view, root.id, _TOOL_SECONDS, partial(_family_view, root_id))
    return view


def is_settling(run: Run) -> bool:
    return any(handler_of(run, step).is_settling(run, step) for step in run.open_steps())


def view_after_checks(run: Run, step: Step, round_: int) -> RunView | Waiting[RunView]:
    """Waits for any verdicts on an output, and then answers as if they had been there at once."""
    # Even a refusal that is already known has to wait for the commit, which counts the try.
    if step.id in run.graph.awaiting_verdicts and run.is_open(step.address, round_):
        look = partial(_view_once_checked, run.id, step, round_)
        return Waiting(run_view(run), run.id, _VERDICT_SECONDS, look, is_stand_in=_has_family(run))
    return view_after_move(run)


def _view_once_checked(run_id: str, step: Step, round_: int, ctx: Context) -> RunView | Waiting[RunView]:
    run = readable(ctx, run_id)
    view = run_view(readable(ctx, run.root_id) if run.row["parent_run_id"] else run, into_children=True)
    if run.is_open(step.address, round_):
        if handler_of(run, step).is_checking(run, step):
            return Waiting(view, run_id, _VERDICT_SECONDS, partial(_view_once_checked, run_id, step, round_))
        if step.by_starter and (problems := _last_refusal(run, step)):
            raise refusal(step, map(Problem.from_json, problems))
    return view


def _last_refusal(run: Run, step: Step) -> list[JsonObject]:
    """Gives the problems of the open round's last held output, if its verdicts refused it."""
    tries = run.entries_of(step, "submitted", "refused")
    return cast(Submitted, tries[-1]).get("problems", []) if tries else []


def first_answerable(run: Run, *, into_children: bool) -> tuple[Run, Step] | None:
    """Finds the first open step that the caller can answer, with the run or descendant that it is in."""
    for holder, step in walk_open_steps(run, into_children=into_children):
        if handler_of(holder, step).can_answer(holder, step):
            return holder, step
    return None


def admitted_view(run: Run, entry: Admitted) -> AdmittedView:
    view: AdmittedView = {
        "step_id": entry["step_id"],
        "round": entry["round"],
        "admitted_at": entry["at"],
        "by": entry["by"],
        "channel": entry["channel"],
        "output": entry["output"]
        if size(entry["output"]) <= _ADMITTED_BYTES
        else _excerpt(run, entry, entry["output"]),
    }
    for key in ("index", "on_behalf_of", "carried"):
        if key in entry:
            view[key] = entry[key]
    if "votes" in entry:
        view["votes"] = [_vote(cast(Voted, run.entry(seq))) for seq in entry["votes"]]
    return {**view, "replaced_tool": True} if entry.get("replaced_tool") else view


def _vote(entry: Voted) -> JsonObject:
    keys: Final = ("by", "on_behalf_of", "at", "channel", "output")
    view: JsonObject = {key: entry[key] for key in keys if key in entry}
    if size(entry["output"]) > _ADMITTED_BYTES:
        view["output"] = {"opening": dumps(entry["output"])[:_EXCERPT_CHARACTERS]}
    return view


def _open_step(run: Run, step: Step) -> OpenStep:
    view: OpenStep = {
        "step_id": step.id,
        "title": step.title_in(opening)
        if step.is_private and "title" in (opening := run.opening(step))
        else step.title,
        "round": run.round_of(step.id),
        "kind": step.kind,
    }
    if step.index is not None:
        view["index"], view["count"] = step.index, len(run.state.items[step.id])
    if child_id := handler_of(run, step).child_id(run, step):
        view["child_run_id"] = child_id
    return view


def view_of_step(run: Run, step: Step) -> StepView:
    handler = handler_of(run, step)
    opening: Opened = {"kind": "opened"} if step.is_private else run.opening(step)
    view: StepView = {
        **cast(StepView, _open_step(run, step)),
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


def _wait_call(run: Run) -> NextCall | None:
    """Gives the call that waits for a run or, once a child has ended, for the first of its ancestors.

    For a run that is continued, it gives the call that reads its successor.
    """
    if successor_id := run.row["continued_as"]:
        return _read_call(successor_id)
    waited = run if run.state.status == "running" else run.lineage[-1]
    if waited.state.status != "running" or not may_read(run.ctx.caller, waited):
        return None
    return _read_call(waited.id, wait_seconds=25)


def _read_call(run_id: str, **arguments: Json) -> NextCall:
    return {"tool": "read_workflow_run", "arguments": {"run_id": run_id, **arguments}}


def _result(run: Run) -> JsonObject:
    entries = {seq: cast(Admitted, run.entry(seq)) for seq in run.standing()}
    result = {entry["step_id"]: run.output(seq) for seq, entry in entries.items()}
    if (excess := size(result) - _RESULT_BYTES) > 0:
        for entry in sorted(entries.values(), key=lambda each: -size(result[each["step_id"]])):
            if excess <= 0:
                break
            output = result[entry["step_id"]]
            result[entry["step_id"]] = _excerpt(run, entry, output)
            excess -= size(output) - size(result[entry["step_id"]])
    return result


def _excerpt(run: Run, entry: OfRound, output: Json) -> JsonObject:
    whole = _read_call(run.id, **round_in(entry))
    return {"opening": dumps(output)[:_EXCERPT_CHARACTERS], "read_whole_output": whole}
