"""Telling which item of a successor's `for_each` is which of a predecessor's."""

from collections import Counter
from typing import NamedTuple, cast

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, sha256
from stepwell.engine.machine.entries import Listed
from stepwell.engine.steps.base import CompiledStep
from stepwell.engine.values.bindings import paths_in
from stepwell.engine.values.paths import values_at
from stepwell.runs.run import Run


class Item(NamedTuple):
    """An item, wherever it is in its list."""

    fingerprint: str
    nth: int
    """How many equal ones come before it."""
    record: str | None
    """The hash of its `record_id`."""

    def is_like(self, other: "Item") -> bool:
        """Tells whether the two are equal, or are about one record."""
        return self.fingerprint == other.fingerprint or (bool(self.record) and self.record == other.record)


def items_of(run: Run, step_id: str, round_: int) -> list[Item]:
    items, seen = [], Counter[str]()
    for value in _values(run, step_id, round_):
        fingerprint = run.history.values.fingerprint(value)
        items.append(Item(fingerprint, seen[fingerprint], _record(value)))
        seen[fingerprint] += 1
    return items


def counterparts(run: Run, past: Run, step_id: str, now: list[Item], then: list[Item]) -> dict[int, int]:
    """Pairs the items of a step's last round in a run with those in a predecessor, by their indexes.

    Equal items are the same. So are two that have the same mark, if no other in their lists has it.
    """
    places = {item: index for index, item in enumerate(then)}
    pairs = {index: places[item] for index, item in enumerate(now) if item in places}
    if len(pairs) < min(len(now), len(then)):
        step = cast(CompiledStep, run.graph.steps[step_id])
        paths = [path for path in paths_in(step.templates()) if path[0] == "item"]
        here, there = _sole_marks(run, step_id, paths), _sole_marks(past, step_id, paths)
        pairs |= {here[mark]: there[mark] for mark in here.keys() & there.keys()}
    return pairs


def _sole_marks(run: Run, step_id: str, paths: list[Path]) -> dict[str, int]:
    """Gives items' indexes by a mark that no other has: their record, or else their parts at `paths`."""

    def mark(value: Json) -> str | None:
        if record := _record(value):
            return record
        parts = [list(values_at(path, {"item": value})) for path in paths]
        return run.history.values.fingerprint(parts) if any(parts) else None

    marks = list(map(mark, _values(run, step_id, run.round_of(step_id))))
    counts = Counter(marks)
    return {each: index for index, each in enumerate(marks) if each and counts[each] == 1}


def _values(run: Run, step_id: str, round_: int) -> list[Json]:
    return [each["item"] for each in cast(list[Listed], run.of_kinds(("listed",), step_id, round_))]


def _record(value: Json) -> str | None:
    found = value.get("record_id") if isinstance(value, dict) else None
    return sha256(found) if found and isinstance(found, str) else None
