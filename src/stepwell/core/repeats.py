"""Finding the large parts of some data that a reader has already met."""

from collections.abc import Iterable, Iterator

from stepwell.core import limits
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, exceeds, size

LARGE = 2 * limits.KIB
"""From about this many characters, a value is named and not repeated."""
REPEATS = "_repeats"
"""The key under which a view for MCP lists the paths of what its reader has. It is never sent."""
_TELLING = 64
"""Smaller values can be equal by chance."""
_LONGEST_PATH = 300


def is_large(value: Json) -> bool:
    """Tells whether a value is `LARGE`, and writes it out only if the estimate leaves a doubt."""
    return exceeds(value, LARGE // 3) and (exceeds(value, LARGE) or size(value) >= LARGE)


class Known:
    """Some values and all their parts. No value may change while this is in use."""

    def __init__(self, values: Iterable[Json] = ()) -> None:
        self._hashes: set[int] = set()
        self._measured: dict[int, tuple[int, int, Json]] = {}
        self.weight = 0
        """Roughly how many characters it has taken in."""
        for value in values:
            self.add(value)

    def add(self, value: Json) -> None:
        digest, weight = self._measure(value)
        if weight >= _TELLING and digest not in self._hashes:
            self._hashes.add(digest)
            self.weight += len(value) if isinstance(value, str) else _TELLING
            for _, member in members(value):
                self.add(member)

    def repeats_in(self, value: Json, at: Path) -> Iterator[Path]:
        """Yields the paths of a value's large parts that are known. An object keeps its small members."""
        inner = [path for key, each in members(value) for path in self._outermost(each, (*at, key))]
        yield from inner if inner and isinstance(value, dict) else self._outermost(value, at)

    def has_much_of(self, value: Json) -> bool:
        """Tells whether the known parts of a value are large together, as in a selection from a list."""
        return self._known_weight(value) >= LARGE

    def _outermost(self, value: Json, at: Path) -> Iterator[Path]:
        digest, weight = self._measure(value)
        if weight < LARGE or size(at) > _LONGEST_PATH:
            return
        if digest in self._hashes:
            yield at
            return
        for key, member in members(value):
            yield from self._outermost(member, (*at, key))

    def _known_weight(self, value: Json) -> int:
        digest, weight = self._measure(value)
        if weight < _TELLING:
            return 0
        return weight if digest in self._hashes else sum(self._known_weight(v) for _, v in members(value))

    def _measure(self, value: Json) -> tuple[int, int]:
        """Gives a value's hash and its rough size, and walks no object or list twice unless it is tiny."""
        if isinstance(value, str):
            return hash(value), len(value) + 3
        if not isinstance(value, dict | list):
            return hash((None, text := repr(value))), len(text) + 1
        if (found := self._measured.get(id(value))) is None:
            is_object = isinstance(value, dict)
            parts = list(map(self._measure, [*value, *value.values()] if isinstance(value, dict) else value))
            found = hash((is_object, *parts)), 2 + sum(weight for _, weight in parts), value
            if found[1] >= _TELLING:
                self._measured[id(value)] = found
        return found[:2]


def members(value: Json) -> Iterable[tuple[str | int, Json]]:
    """Gives the keys and values of an object, the positions and items of a list, and nothing otherwise."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()
