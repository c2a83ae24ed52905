"""Where the marks of a chart go, in percent, so that it fits any width and its text never scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

_TICKS = 4
_LABEL = 25
"""The room that a label needs on a phone."""


@dataclass(frozen=True)
class Span:
    start: float
    length: float


@dataclass(frozen=True)
class Mark:
    row: int
    x: float
    y: float
    column: Span
    """The bar between the value and zero, measured from the top."""

    @property
    def anchor(self) -> str:
        """Returns the label's text anchor, which points inwards near an edge."""
        return "start" if self.x < 8 else "end" if self.x > 92 else "middle"

    @property
    def label_middle(self) -> float:
        return self.x + {"start": _LABEL / 2, "middle": 0, "end": -_LABEL / 2}[self.anchor]


@dataclass(frozen=True)
class Plot:
    ticks: list[tuple[Decimal, float]]
    zero: float
    slot: float
    """The width of one place."""
    marks: list[Mark]
    line: list[tuple[float, float]]
    labelled: list[Mark]


def bars(values: Sequence[Decimal | None]) -> list[Span]:
    """Lays out a bar for each value. Each runs from zero, leftwards if it is negative."""
    numbers = [float(value or 0) for value in values]
    low, high = min([0, *numbers]), max([0, *numbers])
    scale = 100 / ((high - low) or 1)
    return [Span(round((min(each, 0) - low) * scale, 2), round(abs(each) * scale, 2)) for each in numbers]


def plot(points: Sequence[tuple[int, int, Decimal]], *, gaps_are_zero: bool) -> Plot:
    """Lays out a line chart from (place, row, value) points, sorted by place. Places may be skipped."""
    ticks = _ticks([value for _, _, value in points])
    first, places = points[0][0], points[-1][0] - points[0][0] + 1

    def x(place: int) -> float:
        return round((place - first + 0.5) * 100 / places, 3)

    def y(value: Decimal) -> float:
        return round(float((ticks[-1] - value) / (ticks[-1] - ticks[0])) * 100, 2)

    zero = y(Decimal(0))
    marks = [
        Mark(row, x(place), y(value), Span(min(y(value), zero), round(abs(y(value) - zero), 2)))
        for place, row, value in points
    ]
    heights = {place: y(value) for place, _, value in points}
    if gaps_are_zero:
        beside = (place + step for place in list(heights) for step in (-1, 1))
        heights = {place: zero for place in beside if 0 <= place - first < places} | heights
    line = [(x(place), heights[place]) for place in sorted(heights)]
    return Plot(
        [(tick, y(tick)) for tick in ticks],
        zero,
        round(100 / places, 3),
        marks,
        line,
        _with_room_for_labels(marks),
    )


def _ticks(values: list[Decimal]) -> list[Decimal]:
    """Chooses round axis ticks that take in zero and every value, and are whole where the values are."""
    low, high = min(Decimal(0), *values), max(Decimal(0), *values)
    rough = (high - low) / _TICKS
    if all(value == int(value) for value in values):
        rough = max(rough, Decimal(1))
    step = next(step for each in (1, 2, 5, 10) if (step := Decimal(each).scaleb(rough.adjusted())) >= rough)
    first = math.floor(low / step)
    return [at * step.normalize() for at in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _with_room_for_labels(marks: list[Mark]) -> list[Mark]:
    chosen = marks[:1]
    for mark in marks:
        if mark.label_middle - chosen[-1].label_middle >= _LABEL:
            chosen.append(mark)
    return chosen
