"""A run's history as a timeline for each step."""

from dataclasses import dataclass, field

from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.machine.entries import StepEntry
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Step
from stepwell.engine.machine.transitions import CLOSINGS

_CLOSINGS = {*CLOSINGS, "computed", "checked"}


@dataclass(eq=False)
class Try:
    """One output that waited for verdicts."""

    verdicts: list[StepEntry] = field(default_factory=list)
    refused: StepEntry | None = None

    def add(self, entry: StepEntry) -> None:
        if entry["kind"] == "refused":
            self.refused = entry
        else:
            self.verdicts.append(entry)


@dataclass
class Round:
    """One round of a step. Each of its entries is None until it happens."""

    step: Step
    number: int
    opened: StepEntry | None = None
    closed: StepEntry | None = None
    signed: StepEntry | None = None
    failed_attempt: StepEntry | None = None
    holder: str | None = None
    is_overdue: bool = False
    tries: list[Try] = field(default_factory=list)

    @property
    def output(self) -> Json:
        return self.closed.get("output") if self.closed else None

    @property
    def is_admitted(self) -> bool:
        return self.closed is not None and "output" in self.closed

    @property
    def action(self) -> str | None:
        """The label of the action that was chosen."""
        return self.step.choices.get(self.step.choice(self.output) or "")

    @property
    def is_being_checked(self) -> bool:
        return self.closed is None and any(last.refused is None for last in self.tries[-1:])

    def add(self, entry: StepEntry) -> None:
        if entry["kind"] == "opened":
            self.opened = entry
        elif entry["kind"] in _CLOSINGS:
            self.closed = entry
        elif entry["kind"] == "submitted":
            self.tries.append(Try())
        elif entry["kind"] in ("verdict", "refused"):
            self.tries[-1].add(entry)
        elif entry["kind"] == "overdue":
            self.is_overdue = True
        elif entry["kind"] == "signed":
            self.signed = entry
        elif entry["kind"] in ("attempt_failed", "retried"):
            self.failed_attempt = entry if entry["kind"] == "attempt_failed" else None
        elif entry["kind"] == "claimed" or entry["kind"] == "assigned":
            self.holder = entry.get("holder") or entry["by"]
        elif entry["kind"] == "released":
            self.holder = None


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
