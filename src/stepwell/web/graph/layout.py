"""Where each box, label and line of a graph goes. It reads downwards, and loops go back up on the left."""

from dataclasses import dataclass
from functools import lru_cache

from stepwell.web.graph.columns import GAP, assign_x, reach_left
from stepwell.web.graph.rows import Arrow, Box, Place, Rows

_MARGIN = 20
_CORNER = 8
_HEAD = 6
_LEAST_GAP, _MOST_GAP, _GAP_PER_SHIFT = 15, 70, 0.17


@dataclass(frozen=True)
class Route:
    line: str
    head: str
    label_at: tuple[float, float]


@dataclass(frozen=True)
class Layout:
    """Positions are top left corners, and `line` and `head` are SVG paths."""

    width: float
    height: float
    boxes: list[tuple[float, float]]
    routes: list[Route]


@lru_cache(maxsize=32)
def lay_out(boxes: tuple[Box, ...], arrows: tuple[Arrow, ...]) -> Layout:
    return _Canvas(Rows(boxes, arrows)).layout()


class _Canvas:
    def __init__(self, graph: Rows) -> None:
        self.graph = graph
        assign_x(graph.rows, _MARGIN)
        self.tops: list[int] = []
        self.bottoms: list[int] = []
        y = _MARGIN
        for row in graph.rows:
            self.tops.append(y)
            self.bottoms.append(y + max(place.height for place in row))
            shift = max((abs(place.x - each.x) for place in row for each in place.below), default=0)
            y = self.bottoms[-1] + round(min(_LEAST_GAP + shift * _GAP_PER_SHIFT, _MOST_GAP))

    def layout(self) -> Layout:
        graph = self.graph
        width = max(row[-1].x + row[-1].width / 2 for row in graph.rows) + _MARGIN
        routes = [self._route(way) for way in graph.ways]
        return Layout(width, self.bottoms[-1] + _MARGIN, list(map(self._corner, graph.boxes)), routes)

    def _corner(self, place: Place) -> tuple[float, float]:
        return place.x - place.width / 2, self._middle(place) - place.height / 2

    def _middle(self, place: Place) -> int:
        return (self.tops[place.row] + self.bottoms[place.row]) // 2

    def _route(self, way: list[Place]) -> Route:
        source, *between, target = way
        label = between[0]
        if label.row < source.row:
            x, y = self._ear(source, label), self._middle(source) - _CORNER
            line = [f"M{self._corner(source)[0]:g} {y}H{x + _CORNER:g}q-{_CORNER} 0 -{_CORNER} -{_CORNER}"]
        else:
            x = source.x
            line = [f"M{x:g} {self._middle(source) + source.height / 2:g}"]
        rising, row = target.row < between[-1].row, source.row
        last_x = self._ear(target, between[-1]) if rising else target.x
        for next_x, next_row in (*((place.x, place.row) for place in between), (last_x, target.row)):
            # A loop from a box to itself turns round at its label, and needs the line down to there.
            if next_x != x or source is target:
                line.append(self._bend(x, row, next_x, next_row))
            x, row = next_x, next_row
        left, top = self._corner(target)
        if rising:
            y = self._middle(target) + _CORNER
            line.append(f"V{y + _CORNER}q0 -{_CORNER} {_CORNER} -{_CORNER}H{left - _HEAD:g}")
            head = f"M{left:g} {y}l-{_HEAD} -4v8z"
        else:
            line.append(f"V{top - _HEAD:g}")
            head = f"M{x:g} {top:g}l-4 -{_HEAD}h8z"
        return Route("".join(line), head, self._corner(label))

    def _bend(self, x: float, row: int, next_x: float, next_row: int) -> str:
        """Returns the SVG path from one row to the next, which is the only place a line moves sideways."""
        if next_row < row:
            start, end = self.tops[row], self.bottoms[next_row]
        else:
            start, end = self.bottoms[row], self.tops[next_row] - (0 if next_row % 2 else _HEAD)
        half = (start + end) / 2
        return f"V{start}C{x:g} {half:g} {next_x:g} {half:g} {next_x:g} {end}"

    def _ear(self, box: Place, lane: Place) -> float:
        """Returns the x where a loop turns beside a box: at its lane, unless something is in between."""
        x = min(lane.x, box.x - reach_left(box))
        if box.index == 0:
            return x
        neighbour = self.graph.rows[box.row][box.index - 1]
        return max(x, neighbour.x + neighbour.width / 2 + GAP)
