"""Putting a graph into rows, in an order that crosses few lines.

Boxes take the even rows, and each arrow's label has a place in an odd one. A longer arrow also has a place
in every row that it passes, so nothing is ever drawn over a box or a label. Arrows to one box share those.
"""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

_SWEEPS = 3
_LEAN = 0.4
"""How far to the left of a box its loops count, in places."""


@dataclass(frozen=True)
class Box:
    width: int
    height: int


@dataclass(frozen=True)
class Arrow:
    """An edge between two boxes, given by their positions. Arrows that are not loops form no cycle."""

    source: int
    target: int
    is_loop: bool
    label: Box


@dataclass(eq=False)
class Place:
    row: int
    width: int = 0
    height: int = 0
    is_box: bool = False
    in_loop: bool = False
    has_loops: bool = False
    depth: int = 0
    """The longest way down from here. Boxes count by their height, so a step outweighs an end."""
    above: list["Place"] = field(default_factory=list)
    below: list["Place"] = field(default_factory=list)
    index: int = -1
    x: float = 0
    """The x of its middle."""


class Rows:
    def __init__(self, boxes: Sequence[Box], arrows: Sequence[Arrow]) -> None:
        self.boxes = [
            Place(2 * rank, box.width, box.height, is_box=True)
            for box, rank in zip(boxes, _ranks(len(boxes), arrows), strict=True)
        ]
        self._onward: dict[Place, Place] = {}
        self._lanes: dict[tuple[int, int], Place] = {}
        self.ways = [self._connect(arrow) for arrow in arrows]
        self.rows = self._first_order()
        self._measure_depths()
        self._reduce_crossings()

    def _connect(self, arrow: Arrow) -> list[Place]:
        """Lists an arrow's places: its source, its label, any that it passes, and its target."""
        source, target = self.boxes[arrow.source], self.boxes[arrow.target]
        # A loop to a box that is not above starts downwards, like any other arrow.
        row = source.row + (-1 if target.row < source.row else 1)
        label = Place(row, arrow.label.width, arrow.label.height, in_loop=arrow.is_loop)
        _join(source, label)
        source.has_loops |= arrow.is_loop
        target.has_loops |= arrow.is_loop
        way = [source, label]
        while not (place := way[-1]).is_box:
            if place not in self._onward:
                row = place.row + (1 if place.row < target.row else -1)
                lane = Place(row, in_loop=arrow.is_loop)
                onward = target if row == target.row else self._lanes.setdefault((arrow.target, row), lane)
                _join(place, onward)
                self._onward[place] = onward
            way.append(self._onward[place])
        return way

    def _first_order(self) -> list[list[Place]]:
        """Orders the rows depth first, which keeps each branch together."""
        places = [*self.boxes, *self._onward]
        rows: list[list[Place]] = [[] for _ in range(max(place.row for place in places) + 1)]
        pending = [place for place in reversed(places) if not place.above]
        while pending:
            if (place := pending.pop()).index < 0:
                place.index = len(rows[place.row])
                rows[place.row].append(place)
                pending += sorted(place.below, key=lambda each: not each.in_loop)[::-1]
        return rows

    def _measure_depths(self) -> None:
        for row in reversed(self.rows):
            for place in row:
                below = (each.depth for each in place.below if not each.in_loop)
                place.depth = 1 + place.is_box * place.height + max(below, default=0)

    def _reduce_crossings(self) -> None:
        best, fewest = [list(row) for row in self.rows], self._crossings()
        for _ in range(_SWEEPS):
            if fewest == 0:
                break
            for row in reversed(self.rows):
                _sort(row, downwards=False)
            for row in self.rows:
                _sort(row, downwards=True)
            if (crossings := self._crossings()) < fewest:
                best, fewest = [list(row) for row in self.rows], crossings
        self.rows = best
        for row in best:
            _number(row)

    def _crossings(self) -> int:
        count = 0
        for row in self.rows:
            links = sorted((_end(one, other), _end(other, one)) for one in row for other in one.below)
            seen: list[float] = []
            for _, lower in links:
                count += len(seen) - bisect_right(seen, lower)
                insort(seen, lower)
        return count


def _ranks(count: int, arrows: Sequence[Arrow]) -> list[int]:
    sources: dict[int, list[int]] = {box: [] for box in range(count)}
    for arrow in arrows:
        if not arrow.is_loop:
            sources[arrow.target].append(arrow.source)
    ranks = [0] * count
    for box in TopologicalSorter(sources).static_order():
        ranks[box] = max((ranks[source] + 1 for source in sources[box]), default=0)
    return ranks


def _join(one: Place, other: Place) -> None:
    upper, lower = (one, other) if one.row < other.row else (other, one)
    upper.below.append(lower)
    lower.above.append(upper)


def _end(place: Place, other: Place) -> float:
    """Returns where in its row the line from `other` meets this place."""
    return place.index - (_LEAN if place.is_box and other.in_loop else 0)


def _sort(row: list[Place], *, downwards: bool) -> None:
    """Sorts a row by where its places' neighbours are. A place that has none stays where it is."""
    middles = {
        place: sum(_end(each, place) for each in linked) / len(linked)
        for place in row
        if (linked := place.above if downwards else place.below)
    }
    moved = iter(sorted(middles, key=middles.__getitem__))
    row[:] = [next(moved) if place in middles else place for place in row]
    _number(row)


def _number(row: list[Place]) -> None:
    for index, place in enumerate(row):
        place.index = index
