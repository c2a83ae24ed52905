"""How far a run has come: the state of each step, and the edges that it took."""

from typing import Literal, cast

from typing_extensions import TypedDict

from stepwell.engine.evidence.assurance import Outcome
from stepwell.engine.machine.entries import Entry, StepEntry
from stepwell.engine.machine.state import OPEN, PENDING, STANDS, TAKEN
from stepwell.engine.machine.step import Step
from stepwell.runs.handlers import handler_of
from stepwell.runs.run import Run

StepState = Literal["pending", "open", "stuck", "done", "skipped", "failed", "timed_out", "withdrawn"]
_AFTER: dict[str, StepState] = {
    "admitted": "skipped",
    "computed": "skipped",
    "failed": "failed",
    "timed_out": "timed_out",
    "withdrawn": "withdrawn",
    "woke": "done",
    "checked": "done",
}
"""By the entry that last closed a step which has no output standing."""


class StepProgress(TypedDict):
    state: StepState
    round: int
    task_id: str | None


def step_progress(
    run: Run, entries: list[Entry], outcomes: dict[str, list[Outcome]]
) -> dict[str, StepProgress]:
    """Gives the progress of each step, by its id."""
    closings = {each["step_id"]: each for each in cast(list[StepEntry], entries) if each["kind"] in _AFTER}
    return {
        step.id: {
            "state": _state(run, step, closings.get(step.id), outcomes.get(step.id)),
            "round": run.round_of(step.id),
            "task_id": handler_of(run, step).task_id(run, step) if step.id in run.state.open else None,
        }
        for step in run.graph.steps.values()
    }


def setbacks(run: Run) -> dict[str, str]:
    """Says, by step id, why a call that is still being tried takes long."""
    calls = {step.id: handler_of(run, step).runs_tool(run, step) for step in run.open_steps()}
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
        return "stuck" if handler_of(run, step).is_stuck(run, step) else "open"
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
