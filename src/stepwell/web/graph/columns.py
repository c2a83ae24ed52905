"""Giving each place its x. Places that follow each other are lined up in columns, which move as one."""

from bisect import bisect
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from stepwell.web.graph.rows import Place

GAP = 18
EAR = 20
"""How far to the left of a box its loops turn."""
_ROUNDS = 12


@dataclass(eq=False)
class _Column:
    x: float = 0
    left: dict["_Column", float] = field(default_factory=dict)
    """Its neighbours, each with the least distance to keep."""
    right: dict["_Column", float] = field(default_factory=dict)
    pulls: list[tuple["_Column", float]] = field(default_factory=list)
    """The columns that it has lines to, each with the distance at which that line is straight."""


def reach_left(place: Place) -> float:
    return place.width / 2 + (EAR if place.has_loops else 0)


def assign_x(rows: list[list[Place]], margin: int) -> None:
    """Sets the `x` of every place, with the leftmost edge at `margin`."""
    columns = _align(rows)
    for row in rows:
        for one, other in pairwise(row):
            left, right = columns[one], columns[other]
            distance = max(left.right.get(right, 0), one.width / 2 + GAP + reach_left(other))
            left.right[right] = right.left[left] = distance
    for place, column in columns.items():
        for other in place.below:
            if columns[other] is not column:
                shift = _port(other, place) - _port(place, other)
                column.pulls.append((columns[other], shift))
                columns[other].pulls.append((column, -shift))
    _compact(list(TopologicalSorter({column: column.left for column in columns.values()}).static_order()))
    start = min(column.x - reach_left(place) for place, column in columns.items())
    for place, column in columns.items():
        place.x = round(column.x - start) + margin


def _port(place: Place, other: Place) -> float:
    return -reach_left(place) if place.is_box and other.in_loop else 0


def _align(rows: list[list[Place]]) -> dict[Place, _Column]:
    """Aligns places into columns. No two columns cross, so they have an order from left to right."""
    columns = {place: _Column() for place in rows[0]}
    for upper, lower in pairwise(rows):
        links = [(one, other) for one in upper for other in one.below if one.in_loop == other.in_loop]
        chosen = [(-1, -1), (len(upper), len(lower))]
        for one, other in sorted(links, key=_priority):
            at = bisect(chosen, (one.index, other.index))
            before, after = chosen[at - 1], chosen[at]
            if before[0] < one.index < after[0] and before[1] < other.index < after[1]:
                chosen.insert(at, (one.index, other.index))
                columns[other] = columns[one]
        columns |= {place: _Column() for place in lower if place not in columns}
    return columns


def _priority(link: tuple[Place, Place]) -> tuple[bool, bool, int, float]:
    """Ranks a link for alignment: long lines, then neighbours, the longest branch, and the middle one."""
    one, other = link
    if not (one.is_box or other.is_box):
        return False, any(each.is_box for each in (*one.above, *other.below)), 0, 0
    if one.is_box:
        detour, branch, siblings = not any(each.is_box for each in other.below), other, one.below
    else:
        detour, branch, siblings = not any(each.is_box for each in one.above), one, other.above
    indexes = [each.index for each in siblings if not each.in_loop]
    return True, detour, -other.depth, abs(branch.index - sum(indexes) / len(indexes))


def _compact(columns: list[_Column]) -> None:
    """Packs the columns, then lets each drift towards its lines as far as its neighbours allow."""
    for column in columns:
        column.x = max((each.x + distance for each, distance in column.left.items()), default=0)
    for _ in range(_ROUNDS):
        for column in (*reversed(columns), *columns):
            wishes = [each.x + shift for each, shift in column.pulls] or [column.x]
            x = sum(wishes) / len(wishes)
            x = min([x, *(each.x - distance for each, distance in column.right.items())])
            column.x = max([x, *(each.x + distance for each, distance in column.left.items())])
