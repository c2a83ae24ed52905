"""A run's history as a timeline for each step.

Timelines are made from headings alone. A page then loads the rounds and items that it has room for.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import cast

from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.engine.evidence.carrying import signature_in
from stepwell.engine.machine.entries import StepEntry
from stepwell.engine.machine.step import Step
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.values.marks import Mark
from stepwell.runs.headings import headings
from stepwell.runs.progress import ITEM_STATES, ItemProgress, OpenInChild, StepProgress
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.web.pages.runs.room import Room

_CLOSINGS = {*CLOSINGS, "computed", "checked", "gathered", "given_up"}
_ALL_SHOWN = ("voted", "signed", "submitted", "verdict", "refused")
"""Of any other kind, a round shows only the last entry."""
_NEVER_SHOWN = ("passed_over", "write_conflict", "overwriting")
_URGENT_ITEMS = 10
_PREVIEW_CHARACTERS = 100
_URGENCY = ("stuck", "failed", "open")


@dataclass(eq=False)
class Try:
    """One output that waited for verdicts."""

    verdicts: list[StepEntry] = field(default_factory=list)
    refused: StepEntry | None = None


@dataclass(eq=False)
class Round:
    """One round of a step, or of one of its items.

    `opened` and `closed` are None until they happen, and only headings until the round is loaded.
    """

    step: Step
    number: int
    opened: StepEntry | None = None
    closed: StepEntry | None = None
    signatures: list[StepEntry] = field(default_factory=list)
    votes: list[StepEntry] = field(default_factory=list)
    failed_attempt: StepEntry | None = None
    resumed: StepEntry | None = None
    holder: str | None = None
    is_overdue: bool = False
    tries: list[Try] = field(default_factory=list)
    state: str = "pending"
    task_id: str | None = None
    child_run_id: str | None = None
    in_child: list[OpenInChild] = field(default_factory=list)
    items: "list[Round]" = field(default_factory=list)
    value: Json = None
    """Of an item: its value in the list."""
    positions: dict[str, int] = field(default_factory=dict)
    """The position of its last entry of each kind."""
    is_loaded: bool = False
    is_cut: bool = False
    """Whether the page cuts one of its values short."""

    @property
    def where(self) -> JsonObject:
        where = {"step_id": self.step.id, "round": self.number}
        return where if self.step.index is None else {**where, "index": self.step.index}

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

    @property
    def waits_for_person(self) -> bool:
        return bool(self.task_id) or any(each["task_id"] for each in self.in_child)

    @property
    def has_child(self) -> bool:
        return any("child_started" in each.positions for each in (self, *self.items))

    @property
    def preview(self) -> str:
        """An item's value in one short line."""
        if not self.is_loaded:
            return self.step.title
        parts = self.value.values() if isinstance(self.value, dict) else [self.value]
        text = " · ".join(_in_words(each) for each in parts if each is not None)
        return text if len(text) <= _PREVIEW_CHARACTERS else f"{text[:_PREVIEW_CHARACTERS]}…"

    def urgent_items(self) -> "list[Round]":
        """Picks the items that most need a look, and keeps them in the list's order."""
        ranks = {state: rank for rank, state in enumerate(_URGENCY)}
        picked = sorted(self.items, key=lambda item: ranks.get(item.state, len(ranks)))[:_URGENT_ITEMS]
        return sorted(picked, key=lambda item: item.step.index or 0)

    def leading_items(self) -> "list[Round]":
        """Gives one open item of each sort: stuck, waiting for a person, and waiting for anything else."""
        first: dict[int, Round] = {}
        for item in (each for each in self.items if each.state in ("open", "stuck")):
            first.setdefault(0 if item.state == "stuck" else 1 if item.waits_for_person else 2, item)
        return [first[rank] for rank in sorted(first)]

    def set_progress(self, progress: ItemProgress) -> None:
        """Takes in what the history alone does not tell."""
        self.state, self.task_id = progress["state"], progress["task_id"]
        self.in_child = progress.get("in_child", [])

    def load(self, run: Run, room: Room) -> None:
        """Loads its own entries, if the page has room for them all."""
        wanted = {seq for kind, seq in self.positions.items() if kind not in _NEVER_SHOWN}
        if room.has_any and not self.positions.keys().isdisjoint(_ALL_SHOWN):
            own = history.c.step_id == self.step.id, history.c.item == self.step.index
            during = history.c.seq.between(min(wanted), max(wanted))
            wanted |= {each["seq"] for each in headings(run, *own, during, history.c.kind.in_(_ALL_SHOWN))}
        if taken := room.take(run, sorted(wanted)):
            self.is_loaded, self.is_cut = True, taken.is_cut
            for entry in taken.entries:
                self._add(cast(StepEntry, entry))
                if signed := signature_in(cast(StepEntry, entry), run.graph):
                    self.signatures.append(signed)

    def note(self, heading: JsonObject) -> None:
        self.positions[heading["kind"]] = heading["seq"]
        if self.step.index is not None:
            self.state = ITEM_STATES.get(heading["kind"], self.state)
        if heading["kind"] in ("opened", *_CLOSINGS):
            self._add(cast(StepEntry, heading))

    def _add(self, entry: StepEntry) -> None:
        if entry["kind"] == "listed":
            self.value = entry["item"]
        elif entry["kind"] == "opened":
            self.opened = entry
            if "title" in entry:
                self.step = replace(self.step, title=self.step.title_in(entry))
        elif entry["kind"] == "child_started":
            self.child_run_id = entry["run_id"]
        elif entry["kind"] in _CLOSINGS:
            self.closed = entry
        elif entry["kind"] == "resumed":
            self.resumed = entry
        elif entry["kind"] in ("attempt_failed", "retried"):
            self.failed_attempt = entry if entry["kind"] == "attempt_failed" else None
        else:
            self._add_note(entry)

    def _add_note(self, entry: StepEntry) -> None:
        """Takes in an entry about the round's verdicts or its task."""
        if entry["kind"] == "submitted":
            self.tries.append(Try())
        elif entry["kind"] == "verdict":
            self.tries[-1].verdicts.append(entry)
        elif entry["kind"] == "refused":
            self.tries[-1].refused = entry
        elif entry["kind"] == "overdue":
            self.is_overdue = True
        elif entry["kind"] == "voted":
            self.votes.append(entry)
            self.holder = None
        elif entry["kind"] == "claimed" or entry["kind"] == "assigned":
            self.holder = entry.get("holder") or entry["by"]
        elif entry["kind"] == "released":
            self.holder = None


def _in_words(value: Json) -> str:
    if isinstance(value, Mark):
        return value.file["name"]
    return value if isinstance(value, str) else dumps(value)


@dataclass
class StepTimeline:
    step: Step
    state: str
    rounds: dict[int, Round] = field(default_factory=dict)
    """Its last few rounds, by number."""

    @property
    def last(self) -> Round | None:
        return next(reversed(self.rounds.values()), None)

    @property
    def current(self) -> Round | None:
        """The last round, unless a loop has set it aside."""
        is_set_aside = self.state == "pending" or (self.state == "skipped" and not self.step.rules)
        return None if is_set_aside else self.last

    @property
    def earlier(self) -> list[Round]:
        """The rounds that no longer stand, latest first."""
        return [each for each in reversed(self.rounds.values()) if each is not self.current]

    @property
    def left_out(self) -> int:
        """How many of its earlier rounds are not loaded."""
        return min(self.rounds, default=1) - 1 + sum(not each.is_loaded for each in self.earlier)


def rounds_in(run: Run, listed: list[JsonObject]) -> list[Round]:
    """Groups the headings of whole rounds, oldest first."""
    counts = Counter((each["step_id"], each["round"]) for each in listed if each["kind"] == "listed")
    rounds: dict[tuple[str, int], Round] = {}
    for heading in listed:
        if (key := (heading["step_id"], heading["round"])) not in rounds:
            step, number = run.graph.steps[key[0]], key[1]
            titles = (step.item_title(index, counts[key]) for index in range(counts[key]))
            items = [Round(replace(step.item(at), title=title), number) for at, title in enumerate(titles)]
            rounds[key] = Round(step, number, items=items)
        (rounds[key].items[heading["index"]] if "index" in heading else rounds[key]).note(heading)
    return list(rounds.values())


def timelines(run: Run, listed: list[JsonObject], steps: dict[str, StepProgress]) -> dict[str, StepTimeline]:
    """Groups the headings of each step's last few rounds, by the step's id."""
    by_step = {key: StepTimeline(run.graph.steps[key], progress["state"]) for key, progress in steps.items()}
    for round_ in rounds_in(run, listed):
        by_step[round_.step.id].rounds[round_.number] = round_
    for step_id, progress in steps.items():
        if last := by_step[step_id].last:
            last.set_progress(progress)
            for item, of_item in zip(last.items, progress.get("items", ()), strict=False):
                item.set_progress(of_item)
    return by_step


def by_need(steps: dict[str, StepTimeline], *, all_items: bool = False) -> Iterator[Round]:
    """Yields the rounds and items that a page shows, those first that a reader most needs."""
    current = [each.current for each in steps.values() if each.current]
    for state in ("stuck", "failed", "open"):
        for round_ in (each for each in current if each.state == state):
            yield from (round_, *round_.leading_items())
    yield from current
    for round_ in current:
        yield from round_.items if all_items else round_.urgent_items()
    for round_ in filter(None, chain.from_iterable(zip_longest(*(each.earlier for each in steps.values())))):
        yield from (round_, *round_.items) if all_items else (round_,)
