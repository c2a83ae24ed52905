"""Telling which item of a successor's `for_each` is which of a predecessor's."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, cast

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


def items_of(run: Run, step_id: str, round_: int) -> list[Item]:
    return _numbered(run.history.values.fingerprint(each["item"]) for each in _listed(run, step_id, round_))


def counterparts(run: Run, past: Run, step_id: str) -> dict[int, int]:
    """Pairs the items of a step's last round in a run with those in a predecessor, by their indexes.

    Equal items are the same. So are a new one and one that is gone, if they are equal in all that the step
    reads of them. A step that reads nothing of its items shows no such likeness.
    """
    now, then = (dict(enumerate(items_of(each, step_id, each.round_of(step_id)))) for each in (run, past))
    pairs = _paired(now, then)
    step = cast(CompiledStep, run.graph.steps[step_id])
    paths = [path for path in paths_in(step.templates()) if path[0] == "item"]

    def as_read(its: Run, indexes: list[int]) -> dict[int, Item]:
        listed = _listed(its, step_id, its.round_of(step_id))
        parts = ([list(values_at(path, {"item": listed[at]["item"]})) for path in paths] for at in indexes)
        return dict(zip(indexes, _numbered(map(its.history.values.fingerprint, parts)), strict=True))

    new, gone = sorted(now.keys() - pairs), sorted(then.keys() - pairs.values())
    return pairs | _paired(as_read(run, new), as_read(past, gone)) if paths and new and gone else pairs


def _listed(run: Run, step_id: str, round_: int) -> list[Listed]:
    return cast(list[Listed], run.of_kinds(("listed",), step_id, round_))


def _numbered(fingerprints: Iterable[str]) -> list[Item]:
    items, seen = [], Counter[str]()
    for each in fingerprints:
        items.append(Item(each, seen[each]))
        seen[each] += 1
    return items


def _paired(now: dict[int, Item], then: dict[int, Item]) -> dict[int, int]:
    places = {item: index for index, item in then.items()}
    return {index: places[item] for index, item in now.items() if item in places}
