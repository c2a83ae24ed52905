"""A step as the machine sees it. Each kind in `engine/steps` overrides what is particular to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Literal, Self, TypeAlias

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.checks.base import BaseCheck, CheckContext
from stepwell.engine.machine.commands import Command, SetTimer
from stepwell.engine.machine.entries import (
    Admitted,
    Answer,
    Failed,
    Opened,
    Origin,
    Started,
    StepEntry,
    TimerKind,
    Voted,
    address,
    opened_at,
)
from stepwell.engine.values.bindings import PathBinding, bindings_in, paths_in
from stepwell.engine.values.paths import EACH, ITEM_ROOTS, STEP_ROOTS
from stepwell.schemas.validation import Schema

EdgeKind = Literal["always", "when", "action", "otherwise", "failed", "timeout", "error"]
Join = Literal["all", "any", "first"]
DEFAULT_MAX_ROUNDS = 10
DEFAULT_MAX_TRIES = 5


class RunFailure(Exception):
    """Ends the run as failed, with this cause."""


@dataclass(frozen=True)
class Judges:
    """The step has applied its checks, and closes at once."""

    problems: list[Problem]
    worded_for: Callable[["Step"], list[Problem]]
    """Words the problems again for whoever does the step that is sent back."""


@dataclass(frozen=True)
class Computes:
    """The step closes at once, and its output is this template, filled in."""

    template: JsonObject


@dataclass(frozen=True)
class Ends:
    """The step completes the run."""

    outcome: str


Arrival: TypeAlias = Opened | Judges | Computes | Ends
"""With `Opened`, the step stays open until an event closes it, and gives its own keys of that entry."""


@dataclass(frozen=True)
class Answered:
    """An admitted output or a vote, with what came before it in a history that is being verified."""

    entry: Admitted | Voted
    previous: Mapping[str, Json]
    opening: Opened
    started: Started
    earlier: list[Answer]
    child: Admitted | Failed | None
    """What the evidence of the child that its round started says came of it."""


@dataclass(frozen=True)
class Carrying:
    """An answer of a predecessor, with its step and opening there, and the successor as it takes it."""

    answer: Admitted | Voted
    step: "Step"
    opening: Opened
    new_opening: Opened
    started: Started
    earlier: Sequence[Answer]
    """The successor's answers to the steps that the step's `not_by` names."""


@dataclass(frozen=True)
class ForEach:
    """How a step is opened once for each item of a list."""

    items: Json
    """A template that gives the list."""
    at_once: int
    keep_going: bool

    def sources(self, path: Path, index: int | str = EACH) -> list[Path]:
        """Gives the paths of the run's data from which a path at the root `item` or `index` is read."""
        if path[0] == "index":
            return []
        if not isinstance(self.items, PathBinding):
            return list(paths_in(self.items))
        if self.items.take_all:
            return [(*self.items.path, *path[1:])]
        return [(*self.items.path, EACH if EACH in self.items.path else index, *path[1:])]


@dataclass(frozen=True, kw_only=True)
class Step:
    kind: ClassVar[str]
    events: ClassVar[frozenset[str]] = frozenset()
    """The kinds of event that it takes while it is open. With none, it never stays open."""
    commands: ClassVar[Mapping[str, Command]] = {}
    """What the host has to do about each kind of entry of the step, beside setting its `timers`."""
    own_edges: ClassVar[frozenset[EdgeKind]] = frozenset()
    """The kinds of edge that leave it, beyond those that follow from `events` or leave any step."""
    ends_run: ClassVar[bool] = False
    by_starter: ClassVar[bool] = False
    """Whether its refusals go to the starter, who can read the whole run."""
    after_timeout: ClassVar[str] = ""
    """What the cause adds when the step times out."""
    is_private: ClassVar[bool] = False
    """Whether what it is given is for its own people alone, and is left out of views of the run."""

    id: str
    title: str
    condition: str | None = None
    join: Join = "all"
    timeout: timedelta | None = None
    max_rounds: int = DEFAULT_MAX_ROUNDS
    max_tries: int = DEFAULT_MAX_TRIES
    do: str | None = None
    submit: JsonObject | None = None
    """The schema of the output; for a task, its form."""
    given: Json = field(default_factory=dict)
    """A template with bindings: what an AI, an agent or a tool is given, a person is shown, or is set."""
    target: str | None = None
    """The id of the tool or agent that is called."""
    subject: str | None = None
    """The step whose output is `this` for its condition, its `rules` and its edges, if not its own."""
    rules: tuple[BaseCheck, ...] = ()
    not_by: tuple[str, ...] = ()
    """The steps whose doers may not do this one."""
    for_each: ForEach | None = None
    index: int | None = None
    """Which item of a step with `for_each` this is. In all else an item is a step like any other."""

    @cached_property
    def address(self) -> str:
        return address(self.id, self.index)

    @cached_property
    def rule_paths(self) -> tuple[Path, ...]:
        """The paths of the run's data that its `rules` name."""
        return tuple(path for rule in self.rules for path in rule.reads())

    @property
    def spreads(self) -> bool:
        """Whether it stands for all of its items. Then it takes no answer and makes no call itself."""
        return self.for_each is not None and self.index is None

    def item(self, index: int) -> Self:
        return replace(self, index=index, timeout=None)

    def item_title(self, index: int, count: int) -> str:
        return f"{self.title} ({index + 1}/{count})"

    def title_in(self, opening: Opened) -> str:
        """Gives the title of a round or an item as it opened."""
        return self.title if self.index is None else self.item_title(self.index, opening["count"])

    def rooted(self, paths: Iterable[Path]) -> Iterator[Path]:
        """Yields paths that the step reads, with those into its item as paths into the item's source."""
        for path in paths:
            if self.for_each is not None and path[0] in ITEM_ROOTS:
                yield from self.for_each.sources(path, EACH if self.index is None else self.index)
            else:
                yield path

    @property
    def label(self) -> str:
        return self.title

    @property
    def instruction(self) -> str | None:
        """What whoever does the step is asked to do, in Markdown."""
        return self.do

    @property
    def has_output(self) -> bool:
        return "admitted" in self.events

    @property
    def is_timer(self) -> bool:
        """Whether all that it does is to let time pass."""
        return "woke" in self.events

    @property
    def doer(self) -> tuple[str, str | None]:
        """Who does it: its kind, and whichever tool, agent, workflow or event it names."""
        return self.kind, self.target

    @property
    def counts_votes(self) -> bool:
        """Whether each answer to it is a vote, from which the machine works out its output."""
        return False

    @property
    def decision_schema(self) -> JsonObject | None:
        """The schema of the output that votes decide."""
        return None

    @property
    def choices(self) -> dict[str, str]:
        """The label of each action that its `action` edges can name, by id."""
        return {}

    @cached_property
    def output_schema(self) -> Schema:
        return Schema.of(self.submit or {})

    def arrive(self, context: CheckContext, at: str) -> Arrival:
        """Says what happens when the run reaches the step, and its condition holds. May raise RunFailure."""
        return {"kind": "opened"}

    def problems(self, output: Json) -> list[Problem]:
        """Lists what is wrong with an output under the step's own schema."""
        return self.output_schema.problems(output)

    def skips_checks(self, output: Json) -> bool:
        """Tells whether an output is admitted without the step's gates."""
        return False

    def sources(self, template: Json) -> set[str]:
        """Gives the ids of the steps whose outputs reach this one, through a part of `given` or otherwise."""
        return {
            str(path[1]) for path in self.rooted(paths_in(template)) if path[0] in STEP_ROOTS and path[1:]
        }

    def origin(self, admitted: Admitted, within: Path) -> Origin | None:
        """Says who made the values at a path within an output, or None if the step only passed them on."""
        return "ai"

    def passes_on(self, admitted: Admitted, within: Path) -> Json:
        """Gives the template whose values come out again at a path within an output."""
        return None

    def writes(self) -> Json:
        """Gives the template whose values it writes into the record that its output names, if any."""
        return None

    def choice(self, output: Json) -> str | None:
        """Gives the id of the action that an output chose."""
        return None

    def decision(self, votes: Sequence[Json]) -> JsonObject | None:
        """Gives the step's output if the last of the outputs that were voted so far decides it."""
        return None

    def commands_for(self, entry: StepEntry) -> Iterator[Command]:
        """Yields what the host has to do about an entry. A step with items itself only sets its timers."""
        if entry["kind"] == "opened":
            yield from (SetTimer(event, at) for event, at in self.timers(entry).items())
        if entry["kind"] in self.commands and not self.spreads:
            yield self.commands[entry["kind"]]

    def timers(self, opening: Opened) -> dict[TimerKind, datetime]:
        """Gives the time at which each timer's event is due to close the round."""
        return {} if self.timeout is None else {"timed_out": opened_at(opening) + self.timeout}

    def first_timer(self, opening: Opened) -> SetTimer | None:
        """Gives the timer that is due first. A wait that ends just as it times out has ended in time."""
        timers = (SetTimer(event, at) for event, at in self.timers(opening).items())
        return min(timers, key=lambda each: (each.at, each.event == "timed_out"), default=None)

    def may_quote(self, path: Path) -> bool:
        """Tells whether a refusal may quote the values at a path to whoever does this step.

        Anyone but the starter gets only the output under check, and what the step's bindings showed them.
        """
        if self.by_starter or path[0] == "this" or path[:2] == ("steps", self.id):
            return True
        shown = (each for binding in bindings_in(self.given) for each in binding.shows())
        return any(_lies_within(path, each) for each in shown)

    def barred(self, started: Started, answers: Iterable[Answer]) -> set[str]:
        """Gives the people who may not do the step, from a run's first entry and the answers to its steps."""
        return set()

    def carry_fault(self, carrying: Carrying) -> str | None:
        """Says why a predecessor's answer does not answer this step, though both were given the same."""
        if carrying.step.doer != self.doer:
            return "another does it now"
        if carrying.step.instruction != self.instruction:
            return "its instruction has changed"
        return None

    def evidence_fault(self, answered: Answered) -> str | None:
        """Says why an output cannot have been admitted as the history claims, if replay would not show it."""
        entry = answered.entry
        if self.target not in (None, entry["by"]) and not entry.get("replaced_tool"):
            return f"it is not the answer of {self.target}, and does not say so"
        return None


def _lies_within(path: Path, outer: Path) -> bool:
    pairs = zip(path, outer, strict=False)
    return len(path) >= len(outer) and all(
        part == other or (other == EACH and isinstance(part, int)) for part, other in pairs
    )
