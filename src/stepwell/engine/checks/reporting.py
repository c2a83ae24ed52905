"""Naming paths and values in the faults of checks."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from stepwell.core.errors import Path, format_path
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message, joined
from stepwell.engine.checks.base import Fault
from stepwell.engine.values.paths import EACH, Found, several, stem
from stepwell.schemas.messages import either

# One check that fails on thousands of values must leave room in the refusal for the others.
OWN_PROBLEMS = 10
_NAMED_VALUES = 50


def each_offender(path: Json, offenders: list[Found], fault: Callable[[Json], Message]) -> Iterator[Fault]:
    """Gives the first offending values a fault each, and names the rest in one."""
    for at, value in offenders[:OWN_PROBLEMS]:
        yield at, joined(" ", [brief(value) if at[0] == "this" else located((at, value)), fault(value)])
    if rest := offenders[OWN_PROBLEMS:]:
        yield stem(path), same_goes_for(some(rest, located))


def same_goes_for(values: Message) -> Message:
    return Message("check.same", "the same goes for {values}", values=values)


def spell(paths: Json) -> str:
    """Spells one path or several, as `items[*].id or input.ids`."""
    return reduce(either, map(_place, several(paths)))


def located(found: Found) -> str:
    at, value = found
    shown = brief(value)
    return Message("check.at", "{value} (at {place})", value=shown, place=_place(at)) if at else shown


def some(items: Sequence[Json], name: Callable[[Json], str], most: int = _NAMED_VALUES) -> Message:
    named = joined(", ", map(name, items[:most]))
    if len(items) <= most:
        return named
    return Message("check.and_more", "{named} and {rest:,} more", named=named, rest=len(items) - most)


def _place(path: Path) -> str:
    if path == ("this",):
        return Message("check.the_output", "the output")
    return format_path(path[1:] if path[0] == "this" else path).replace(f".{EACH}", f"[{EACH}]")
