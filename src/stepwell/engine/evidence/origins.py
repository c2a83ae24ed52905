"""Where the values of a run come from, traced back through whatever only passed them on."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, cast

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.engine.machine.entries import Admitted, Entry, Origin
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Step
from stepwell.engine.values.bindings import paths_in
from stepwell.engine.values.paths import EACH, ITEM_ROOTS, STEP_ROOTS, stem, values_at

UNCONFIRMED: frozenset[Origin] = frozenset({"ai", "replaced_tool", "through_assistant", "guest"})
"""The origins that are only somebody's word."""
_Key = Literal["input", "record", "records", "output", "answers", "failed", "votes"]


class History(Protocol):
    def entry(self, seq: int) -> Entry: ...

    def outline(self) -> Iterable[tuple[int, str, str | None]]:
        """Gives the position, the kind and the address of every entry, oldest first."""


class Part(NamedTuple):
    """The values at a path inside one history entry's data, and whose they are."""

    origin: Origin
    seq: int
    within: Path
    is_incidental: bool = False
    """Whether it only comes along inside a tool's own output, as a fetched page's address does."""


class _Reading(NamedTuple):
    path: Path
    at: int
    """The position in the history at which the path was read."""
    is_sure: bool = True
    """False if it may have found nothing, as a loop had reset an output on the way to it."""
    is_incidental: bool = False


class Origins:
    def __init__(self, graph: Graph, state: State, history: History) -> None:
        self.graph, self.state, self.history = graph, state, history

    def parts(self, paths: Iterable[Path], at: int, reader: Step | None = None) -> set[Part]:
        """Traces what some paths held at a position in the history, for the step that read them.

        Where that is in doubt, it keeps what would weaken the values, and drops what would strengthen them.
        """
        pending = list(self._as_read(paths, at, reader))
        seen, found = set(pending), set[Part]()
        while pending:
            reading = pending.pop()
            for each, is_sure in self._follow(reading):
                each = each._replace(is_incidental=True) if reading.is_incidental else each
                if isinstance(each, Part):
                    found |= {each} if is_sure or each.origin in UNCONFIRMED else set()
                elif (each := each._replace(is_sure=is_sure)) not in seen:
                    seen.add(each)
                    pending.append(each)
        return found

    def own_parts(self, step: Step, seq: int) -> set[Part]:
        """Gives a part for each answer behind the output at a position, but for what it only passed on."""
        return {
            Part(origin, at, ())
            for each, answer in self.answers(step, seq)
            for at in self.votes(answer)
            if (origin := each.origin(cast(Admitted, self.history.entry(at)), ()))
        }

    def passed_on(self, step: Step, seq: int) -> set[Part]:
        """Traces the output at a position, if any of it may come from elsewhere than its own parts."""
        for each, at in self.answers(step, seq):
            entry = cast(Admitted, self.history.entry(at))
            if each.passes_on(entry, ()) is not None or each.origin(entry, ()) == "record":
                return self.parts([("steps", step.id)], seq + 1)
        return set()

    def answers(self, step: Step, seq: int) -> list[tuple[Step, int]]:
        """Lists what gave the step's output at a position, and where: itself, or each of its items."""
        if not step.spreads:
            return [(step, seq)]
        return [(step.item(index), at) for index, at in enumerate(self._data(seq, "answers")) if at]

    def votes(self, seq: int) -> list[int]:
        """Gives the positions of the votes behind the output at a position; with none, that position."""
        return self._data(seq, "votes") or [seq]

    def standing(self, step_id: str) -> int:
        """Gives the position of the step's output that stands, or 0."""
        return self.state.standing(self.graph.order[step_id])

    def answer_before(self, step_id: str, at: int) -> int:
        """Gives the position of the step's last output before a position, standing or not; or 0."""
        index = self.graph.order[step_id]
        if (last := self.state.answers[index]) < at:
            return last
        kinds = ("admitted", "computed", "gathered") if self.state.rounds[index] > 1 else ()
        return max((self.last_before(kind, step_id, at) for kind in kinds), default=0)

    def subject_before(self, at: int) -> int:
        return self.state.subject_at if self.state.subject_at < at else self.last_before("read", None, at)

    def last_before(self, kind: str, step_id: str | None, at: int) -> int:
        """Gives the position of the last such entry before a position, or 0."""
        positions = self._positions[kind, step_id]
        return positions[index - 1] if (index := bisect_left(positions, at)) else 0

    @cached_property
    def _positions(self) -> dict[tuple[str, str | None], list[int]]:
        positions = defaultdict(list)
        for seq, kind, step_id in self.history.outline():
            positions[kind, step_id].append(seq)
        return positions

    def _follow(self, reading: _Reading) -> Iterator[tuple[Part | _Reading, bool]]:
        """Takes a reading one step back, and tells of each finding whether it was surely there."""
        (root, *rest), at, is_sure, _ = reading
        if root == "input":
            yield Part("input", 0, tuple(rest)), is_sure and _holds(self._data(0, "input"), rest)
        elif root in ("record", "records") and (seq := self.subject_before(at)):
            # In an expression `*` is also any key, where a path finds nothing, so only the stem counts.
            if _holds(records := self._data(seq, cast(_Key, root)), stem(rest)):
                yield Part("record", seq, tuple(rest)), is_sure and _holds(records, rest)
                yield from ((each, is_sure) for each in self._written_into(records, seq))
        elif root in STEP_ROOTS:
            named = self.graph.steps if rest[:1] in ([], [EACH]) else self.graph.steps.keys() & rest[:1]
            if root == "answered" and rest[2:3] not in ([], ["output"], [EACH]):
                return
            for step in map(self.graph.steps.__getitem__, named):
                # A gate is applied at the position of its output, which stands already.
                if seq := self.answer_before(step.id, at if root == "previous" else at + 1):
                    stood = is_sure and (root == "previous" or seq == self.standing(step.id))
                    for giver, answer, within in self._givers(step, seq, str(root), tuple(rest[1:])):
                        for given_at in self.votes(answer):
                            source = given_at if root == "answered" else answer
                            held = stood and _holds(self._data(source, "output"), within)
                            yield from ((each, held) for each in self._output(giver, given_at, within))

    def _givers(self, step: Step, seq: int, root: str, path: Path) -> Iterator[tuple[Step, int, Path]]:
        """Yields each step or item that a path leads into, its output's position, and the path in that."""
        if not step.spreads:
            yield step, seq, path[2:] if root == "answered" else path
        elif root != "answered" and path[:1] == ("failed",):
            for each in self._data(seq, "failed"):
                item = step.item(each["index"])
                yield item, self.last_before("failed", item.address, seq), ()
        else:
            one = path[1] if root != "answered" and path[1:] and str(path[1]).isdigit() else None
            for index, at in enumerate(self._data(seq, "answers")):
                if at and one in (None, index):
                    yield step.item(index), at, path[2:]

    def _output(self, step: Step, seq: int, within: Path) -> Iterator[Part | _Reading]:
        entry = cast(Admitted, self.history.entry(seq))
        if "output" not in entry:
            # Why an item was given up is only the word of whoever gave it up.
            yield Part("ai", seq, ())
            return
        if within and not any(values_at(stem(within), entry["output"])):
            return
        if origin := step.origin(entry, within):
            yield Part(origin, seq, within)
        if origin == "record" and step.writes() is None:
            yield from self._written_into(entry["output"], seq)
        for each in self._readings(step.passes_on(entry, within), step, seq):
            yield each._replace(is_incidental=origin is not None)

    def _written_into(self, records: Json, at: int) -> Iterator[_Reading]:
        """Yields what this run had written into the records that it read at a position."""
        for step in self.graph.steps.values():
            if (written := step.writes()) is not None:
                seq, text = at, dumps(records)
                while seq := self.answer_before(step.id, seq):
                    for writer, wrote_at in self.answers(step, seq):
                        if self._data(wrote_at, "output")["record_id"] in text:
                            yield from self._readings(written, writer, wrote_at)

    def _readings(self, template: Json, step: Step, seq: int) -> Iterator[_Reading]:
        """Yields the paths of a step's template, as they were read for its output at a position."""
        if paths := list(paths_in(template)):
            yield from self._as_read(paths, self.last_before("opened", step.address, seq) or seq, step)

    def _as_read(self, paths: Iterable[Path], at: int, reader: Step | None) -> Iterator[_Reading]:
        """Yields the readings of some paths. An item was read from its source when its list was frozen."""
        for path in paths:
            if reader is not None and path[0] in ITEM_ROOTS:
                if not 0 < (frozen := self.state.open.get(reader.id, 0)) < at:
                    frozen = self.last_before("opened", reader.id, at)
                yield from (_Reading(each, frozen) for each in reader.rooted([path]))
            else:
                yield _Reading(path, at)

    def _data(self, seq: int, key: _Key) -> Json:
        return cast(JsonObject, self.history.entry(seq)).get(key)


def _has_content(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_content, value.values() if isinstance(value, dict) else value))
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _holds(data: Json, path: Sequence[str | int]) -> bool:
    return any(_has_content(value) for _, value in values_at(path, data))
