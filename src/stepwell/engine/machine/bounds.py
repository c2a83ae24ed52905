"""The bounds on one move of a live run: its work, and what it stores.

A move that passes one is made again with `halted` on its event, and then ends the run. So replay needs no
bounds, and they can change between releases.
"""

from contextlib import suppress
from typing import NamedTuple

from stepwell.core import limits, work
from stepwell.core.jsondata import Json, size
from stepwell.engine.machine.advance import Move, advance
from stepwell.engine.machine.chain import chain
from stepwell.engine.machine.entries import Entry, Event
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.recorder import Facts
from stepwell.engine.machine.state import State
from stepwell.engine.values.sharing import Values, hashes_in

_TOO_MUCH_WORK = (
    "The conditions, bindings and check steps that come next need more than the limit of "
    f"{limits.MOVE_STEPS:,} steps of work together. Give them less data, or do fewer of them at once."
)
_TOO_MUCH_DATA = (
    "The steps that come next would store more than the limit of 16 MiB together. Give them less data, or "
    "open fewer of them at once."
)


class BoundedMove(NamedTuple):
    move: Move
    packed: list[Entry]
    """The move's entries as they are stored."""
    chained: list[tuple[str, str]]
    """The text and the hash of each of those."""
    steps: int
    """The work that it took."""


def advance_within_bounds(
    graph: Graph, state: State, event: Event, facts: Facts, values: Values, head: str | None
) -> BoundedMove:
    """Takes one event as `advance` does. An output whose own checks need too much work is refused."""
    cause, known = _TOO_MUCH_WORK, set(values.by_hash)
    with suppress(work.OverWork), work.within(work.Budget(limits.MOVE_STEPS)) as budget:
        move = advance(graph, state, event, facts, values=values)
        packed = list(map(values.pack, move.entries))
        new_values = [values.by_hash[digest] for digest in hashes_in(packed) - known]
        if chained := _chain_if_it_fits(packed, head, new_values):
            return BoundedMove(move, packed, chained, budget.spent)
        cause = _TOO_MUCH_DATA
    halted = event.copy()
    halted["halted"] = cause
    move = advance(graph, state, halted, facts, values=values)
    packed = list(map(values.pack, move.entries))
    return BoundedMove(move, packed, list(chain(packed, head)), limits.MOVE_STEPS)


def _chain_if_it_fits(
    packed: list[Entry], head: str | None, values: list[Json]
) -> list[tuple[str, str]] | None:
    """Stops writing as soon as the entries and their new values are over the limit."""
    room, chained = limits.MOVE_BYTES, []
    for value in values:
        if (room := room - size(value)) < 0:
            return None
    for text, digest in chain(packed, head):
        if (room := room - len(text.encode())) < 0:
            return None
        chained.append((text, digest))
    return chained
