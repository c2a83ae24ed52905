"""Paths: how checks and bindings name values of a run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import takewhile
from operator import getitem
from typing import TypeAlias

from stepwell.core import limits, work
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json

Scope: TypeAlias = Mapping[str, Json]
"""A run's data by root. It and its `steps` may be lazy, so only what a path names is read."""
Found: TypeAlias = tuple[Path, Json]
"""A value, and the path without `*` that leads to it."""

STEP_ROOTS = ("steps", "answered", "previous")
"""The roots after which a step's id comes."""
ITEM_ROOTS = ("item", "index")
ROOTS = ("this", "input", *STEP_ROOTS, "record", "records", "run", *ITEM_ROOTS)
EACH = "*"
_STEPS_AN_ITEM = 4
# Naming `dict` spares most values the slow test for an abstract class.
_OBJECTS = (dict, Mapping)


def values_at(path: Sequence[str | int], scope: Scope) -> Iterator[Found]:
    """Yields the values at a path. A missing key and null yield nothing."""
    found: Iterator[Found] = iter([((), scope)])
    work.spend(_STEPS_AN_ITEM * len(path))
    # No data nests deeper than the limit, so the rest of a longer path could add only stack frames.
    for part in path[: 2 * limits.NESTING]:
        found = _descend(found, part)
    return found


def items_at(paths: Json, scope: Scope) -> Iterator[Found]:
    """Reads one path or several as a check does: a list at a path's end stands for its items."""
    for path in dict.fromkeys(several(paths)):
        for found in values_at(path, scope):
            yield from _descend([found], EACH) if isinstance(found[1], list) else [found]


def non_lists(path: Path, scope: Scope) -> Iterator[Found]:
    """Yields the values that stand where a `*` of the path needs a list."""
    for end in (index for index, part in enumerate(path) if part == EACH):
        yield from (found for found in values_at(path[:end], scope) if not isinstance(found[1], list))


def part_at(data: Json, path: Path) -> Json:
    """Gives the one part at a path that has no `*`, and is known to be there."""
    return reduce(getitem, path, data)


def stem(path: Iterable[str | int]) -> Path:
    """Cuts a path before its first `*`."""
    return tuple(takewhile(lambda part: part != EACH, path))


def several(paths: Json) -> list[Path]:
    """Gives a list of paths, for one path or for several."""
    return [tuple(path) for path in ([paths] if is_path(paths) else paths)]


def is_path(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) <= {str, int}


def _descend(found: Iterable[Found], part: str | int) -> Iterator[Found]:
    for at, value in found:
        if not isinstance(value, list):
            is_key = isinstance(part, str) and part != EACH and isinstance(value, _OBJECTS)
            if is_key and (inner := value.get(part)) is not None:
                yield (*at, part), inner
        elif part == EACH:
            work.spend(_STEPS_AN_ITEM * len(value))
            for index, item in enumerate(value):
                if item is not None:
                    yield (*at, index), item
        elif isinstance(part, int) and -len(value) <= part < len(value) and value[part] is not None:
            yield (*at, part % len(value)), value[part]
