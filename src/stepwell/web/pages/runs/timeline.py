"""A run's history as a timeline for each step."""

from dataclasses import dataclass, field

from stepwell.core.jsondata import JsonObject
from stepwell.engine.admission import chosen_action
from stepwell.engine.graph import Action, Graph, Step
from stepwell.engine.machine import CLOSING_EVENTS

_CLOSINGS = {*CLOSING_EVENTS, "withdrawn", "checked"}


@dataclass
class Round:
    """One round of a step. Each of its entries is None until it happens."""

    step: Step
    number: int
    opened: JsonObject | None = None
    closed: JsonObject | None = None
    signed: JsonObject | None = None
    failed_attempt: JsonObject | None = None
    holder: str | None = None
    is_overdue: bool = False

    @property
    def is_admitted(self) -> bool:
        return self.closed is not None and self.closed["kind"] == "admitted"

    @property
    def action(self) -> Action | None:
        return chosen_action(self.step, self.closed.get("output")) if self.closed else None

    @property
    def was_checked(self) -> bool:
        return self.is_admitted and not (self.action and self.action.skip_form)

    def add(self, entry: JsonObject) -> None:
        kind = entry["kind"]
        if kind == "opened":
            self.opened = entry
        elif kind in _CLOSINGS:
            self.closed = entry
        elif kind == "overdue":
            self.is_overdue = True
        elif kind == "signed":
            self.signed = entry
        elif kind in ("attempt_failed", "retried"):
            self.failed_attempt = entry if kind == "attempt_failed" else None
        elif kind in ("claimed", "assigned", "released"):
            self.holder = None if kind == "released" else entry.get("holder") or entry["by"]


@dataclass
class StepTimeline:
    step: Step
    state: str
    task_id: str | None
    rounds: dict[int, Round] = field(default_factory=dict)

    @property
    def last(self) -> Round | None:
        return next(reversed(self.rounds.values()), None)


def timelines(graph: Graph, run: JsonObject) -> dict[str, StepTimeline]:
    """Groups the result of get_run_history by step id."""
    by_step = {
        step_id: StepTimeline(graph.steps[step_id], progress["state"], progress["task_id"])
        for step_id, progress in run["steps"].items()
    }
    for entry in run["history"]:
        if "step_id" in entry:
            timeline, number = by_step[entry["step_id"]], entry["round"]
            timeline.rounds.setdefault(number, Round(timeline.step, number)).add(entry)
    return by_step
