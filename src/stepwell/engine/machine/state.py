"""Where a run stands. It holds no data of the run, only positions in its history, so it stays small."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from stepwell.core.errors import conflict
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.machine.entries import OfRound, Status
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.step import Step

FORMAT = 3
"""A state with none of the keys that format 3 added is stored as format 2."""
_SINCE_FORMAT_3 = ("has_files", "votes", "is_successor", "carrying", "resuming")

# A step's phase.
PENDING = "."
OPEN = "o"
STANDS = "s"
"""Finished, with an output that stands."""
CLOSED = "c"
"""Finished without an output, skipped, passed over or withdrawn by the run's end."""

# An edge's decision.
UNDECIDED = "."
TAKEN = "y"
NOT_TAKEN = "n"


@dataclass
class State:
    """The state of a run. Its lists follow the graph's order of steps, and of edges."""

    phases: list[str]
    decisions: list[str]
    rounds: list[int]
    answers: list[int]
    """The history entry with each step's last output, whether or not it stands; 0 if there is none."""
    open: dict[str, int] = field(default_factory=dict)
    """The history entry that opened each open step or item, by its address."""
    passes: dict[str, int] = field(default_factory=dict)
    """How often each step was passed over."""
    subject_at: int = 0
    """The history entry with the subject as it was last read."""
    length: int = 0
    """How many entries the history has."""
    status: Status = "running"
    outcome: str | None = None
    error: str | None = None
    verdicts: dict[str, list[int]] = field(default_factory=dict)
    """The history entries with the verdicts on the output that each open step is holding."""
    rules: int = 1
    """The number of the rules that the last move followed."""
    items: dict[str, list[int]] = field(default_factory=dict)
    """By open step, the entry that closed each of its items: negative if it was given up, 0 until then."""
    has_files: bool = False
    """Whether any entry has an attachment. Until one has, nothing needs to follow them through bindings."""
    votes: dict[str, list[int]] = field(default_factory=dict)
    """The history entries with the votes so far on each open step or item."""
    is_successor: bool = False
    carrying: list[str] = field(default_factory=list)
    """The open steps and items for which the host has yet to carry an earlier answer, or to resume them."""
    resuming: list[str] = field(default_factory=list)
    """The steps and items that have not opened yet, and keep something of a predecessor when they do."""

    @classmethod
    def before_start(cls, graph: Graph) -> "State":
        steps = len(graph.steps)
        return cls([PENDING] * steps, [UNDECIDED] * len(graph.edges), [0] * steps, [0] * steps)

    @classmethod
    def from_json(cls, stored: JsonObject) -> "State":
        if stored["format"] > FORMAT:
            raise conflict(
                "runs.newer_format",
                "A newer release of Stepwell stored this run. Upgrade this server to open it.",
            )
        values = {**stored, "phases": list(stored["phases"]), "decisions": list(stored["decisions"])}
        del values["format"]
        return cls(**values)

    def round_of(self, graph: Graph, step: Step) -> OfRound:
        """Names the current round of a step or an item, as its entries do."""
        where: OfRound = {"step_id": step.id, "round": self.rounds[graph.order[step.id]]}
        return where if step.index is None else {**where, "index": step.index}

    def standing(self, index: int) -> int:
        """Gives the position of the output that stands for the step at an index, or 0."""
        return self.answers[index] if self.phases[index] == STANDS else 0

    def listed_at(self, step: Step) -> int:
        """Gives the position of the entry with the value of an open step's item, or 0 if it is no item."""
        return 0 if step.index is None else self.open[step.id] + 1 + step.index

    def as_json(self) -> JsonObject:
        letters = {"phases": "".join(self.phases), "decisions": "".join(self.decisions)}
        stored = {"format": 2, **vars(self), **letters}
        for key in _SINCE_FORMAT_3:
            if stored[key]:
                stored["format"] = FORMAT
            else:
                del stored[key]
        return stored

    def copy(self) -> "State":
        fields: Iterable[tuple[str, Json]] = vars(self).items()
        return State(**{key: each.copy() if type(each) in (list, dict) else each for key, each in fields})
