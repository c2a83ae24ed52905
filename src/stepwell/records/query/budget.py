"""Size budgets: whole parts of a result are left out, largest first, and never cut short."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from stepwell.core.jsondata import Json, size

R = TypeVar("R")


def within(budget: int, parts: Mapping[str, Json], build: Callable[[list[str], list[str], int], R]) -> R:
    """Builds the largest result that fits. `build` takes the names kept, the omissions and their count."""
    by_size = sorted(parts, key=lambda name: -size(parts[name]))

    def without(count: int) -> R:
        omitted = by_size[:count]
        return build([name for name in parts if name not in omitted], _sample(omitted, budget // 10), count)

    # Nothing fits while the parts alone are too large, so those counts are not even built.
    count, total = 0, sum(size(part) for part in parts.values())
    while count < len(parts) and (total > budget or size(without(count)) > budget):
        total -= size(parts[by_size[count]])
        count += 1
    return without(count)


def _sample(names: list[str], room: int) -> list[str]:
    kept: list[str] = []
    for name in names:
        if size([*kept, name]) <= room:
            kept.append(name)
    return kept
