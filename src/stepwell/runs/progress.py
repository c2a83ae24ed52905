"""How far a run has come: the state of each step, and the edges that it took."""

from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from stepwell.engine.evidence.assurance import Outcome
from stepwell.engine.machine.entries import ChildStarted, Entry, Opened, StepEntry, address_of
from stepwell.engine.machine.state import OPEN, PENDING, STANDS, TAKEN
from stepwell.engine.machine.step import Step
from stepwell.runs.handlers import handler_of
from stepwell.runs.run import Run

StepState = Literal["pending", "open", "stuck", "done", "skipped", "failed", "timed_out", "withdrawn"]
_AFTER: dict[str, StepState] = {
    "admitted": "skipped",
    "computed": "skipped",
    "gathered": "skipped",
    "failed": "failed",
    "given_up": "failed",
    "timed_out": "timed_out",
    "withdrawn": "withdrawn",
    "woke": "done",
    "checked": "done",
}
"""By the entry that last closed a step which has no output standing."""
_ITEM: dict[str, StepState] = {
    "admitted": "done",
    "failed": "failed",
    "withdrawn": "withdrawn",
    "opened": "open",
}
"""By the first of these entries that an item has."""


class ItemProgress(TypedDict):
    state: StepState
    task_id: str | None
    child_run_id: NotRequired[str]


class StepProgress(ItemProgress):
    round: int
    items: NotRequired[list[ItemProgress]]
    """Those of its last round, for a step with `for_each`."""


def step_progress(
    run: Run, entries: list[Entry], outcomes: dict[str, list[Outcome]]
) -> dict[str, StepProgress]:
    """Gives the progress of each step, by its id."""
    of_steps = [cast(StepEntry, each) for each in entries if "step_id" in each]
    closings = {address_of(each): each for each in of_steps if each["kind"] in _AFTER}
    last = {
        (address_of(each), each["kind"]): each
        for each in of_steps
        if each["round"] == run.round_of(each["step_id"])
    }

    def progress(step: Step, state: StepState) -> ItemProgress:
        is_open = step.address in run.state.open and not step.spreads
        if is_open and handler_of(run, step).is_stuck(run, step):
            state = "stuck"
        found: ItemProgress = {
            "state": state,
            "task_id": handler_of(run, step).task_id(run, step) if is_open else None,
        }
        if child := last.get((step.address, "child_started")):
            found["child_run_id"] = cast(ChildStarted, child)["run_id"]
        return found

    def of_step(step: Step) -> StepProgress:
        state = _state(run, step, closings.get(step.id), outcomes.get(step.id))
        found: StepProgress = {**cast(StepProgress, progress(step, state)), "round": run.round_of(step.id)}
        if step.spreads and state not in ("pending", "skipped") and (opened := last.get((step.id, "opened"))):
            items = map(step.item, range(cast(Opened, opened)["count"]))
            found["items"] = [
                progress(
                    item,
                    next((state for kind, state in _ITEM.items() if (item.address, kind) in last), "pending"),
                )
                for item in items
            ]
            if any(each["state"] == "stuck" for each in found["items"]):
                found["state"] = "stuck"
        return found

    return {step.id: of_step(step) for step in run.graph.steps.values()}


def setbacks(run: Run) -> dict[str, str]:
    """Says, by address, why a call that is still being tried takes long."""
    calls = {step.address: handler_of(run, step).runs_tool(run, step) for step in run.open_steps()}
    return {
        key: call["error"]
        for key, call in calls.items()
        if call and call["state"] == "working" and call["error"]
    }


def edges_taken(run: Run, entries: list[Entry]) -> list[int]:
    """Lists the forward edges as they stand, and each loop that has sent a step back."""
    openings = (entry for entry in entries if entry["kind"] == "opened")
    sent_back = {(entry["feedback"]["from"], entry["step_id"]) for entry in openings if "feedback" in entry}
    return [
        index
        for index, edge in enumerate(run.graph.edges)
        if run.state.decisions[index] == TAKEN
        or (index in run.graph.loops and (edge.source, edge.target) in sent_back)
    ]


def _state(run: Run, step: Step, closing: StepEntry | None, outcomes: list[Outcome] | None) -> StepState:
    phase, was_entered = run.state.phases[run.graph.order[step.id]], run.round_of(step.id) > 0
    if phase == OPEN:
        return "open"
    if phase == STANDS or (step.ends_run and was_entered):
        return "done"
    if phase == PENDING:
        return "pending"
    decisions = [run.state.decisions[index] for index in run.graph.forward_in[step.id]]
    if not was_entered or (decisions and TAKEN not in decisions):
        return "skipped"
    if closing is None:
        return "done"
    if closing["kind"] == "withdrawn" and run.state.status == "running":
        return "skipped"
    if closing["kind"] == "checked" and closing["problems"]:
        return "failed"
    return "skipped" if outcomes and set(outcomes) == {"not_applied"} else _AFTER[closing["kind"]]
