"""Summaries of a step's history, which a process keeps so that no item has to read all the others.

They hold only positions and hashes. Each is kept under a hash of the history, as a preview is undone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from stepwell.engine.evidence.carrying import standing
from stepwell.engine.machine.entries import Carried, Opened
from stepwell.operations.context import Services
from stepwell.runs.acts import acting_rounds
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.successors.items import Item, counterparts, items_of

_KEPT = 128
T = TypeVar("T")
Original = tuple[str, int]
"""The run and the position at which an answer was first given."""


class Act(NamedTuple):
    """A round that acted."""

    given: str
    item: Item | None
    original: Original | None
    """Its output, if that stood."""


class Stood(NamedTuple):
    """A `Standing`, by the positions of its entries."""

    given: str
    opened: int
    answers: list[int]
    originals: list[Original]


class StepIndex(NamedTuple):
    """One step of a run that has ended."""

    standing: dict[int | None, Stood]
    """By the index of the item."""
    acts: list[Act]
    last_list: list[Item]
    lists: list[frozenset[Item]]
    """Those of all its rounds."""


class Pairing(NamedTuple):
    """How a successor's list stands to a predecessor's."""

    counterparts: dict[int, int]
    """By an item's index in the successor, its index in the predecessor's last round."""
    places: dict[Item, int]
    """The index in the successor of an item, as it is there or as it was in the predecessor."""


class ListIndex:
    """The list of a step's last round in a successor."""

    def __init__(self, run: Run, step_id: str) -> None:
        self._step_id, self._pairings = step_id, dict[str, Pairing]()
        self.items = items_of(run, step_id, run.round_of(step_id))

    def pairing(self, run: Run, past: Run) -> Pairing:
        if past.id not in self._pairings:
            before = step_index(past, self._step_id).last_list
            pairs = counterparts(run, past, self._step_id, self.items, before)
            places = {item: index for index, item in enumerate(self.items)}
            self._pairings[past.id] = Pairing(pairs, places | {before[pairs[now]]: now for now in pairs})
        return self._pairings[past.id]


def step_index(past: Run, step_id: str) -> StepIndex:
    return _kept(past, ("step", past.row["head"], step_id), lambda: _build(past, step_id))


def list_index(run: Run, step_id: str) -> ListIndex:
    """Gives the index of a list, which is kept while its step is open."""
    if step_id not in run.state.items:
        return ListIndex(run, step_id)
    last_listed = run.state.open[step_id] + len(run.state.items[step_id])
    its_hash = run.ctx.db.scalar(sa.select(history.c.hash).filter_by(run_id=run.id, seq=last_listed))
    return _kept(run, ("list", its_hash), lambda: ListIndex(run, step_id))


def given_in(run: Run, opening: Opened) -> str:
    """Gives the fingerprint of what a round was given."""
    return run.history.values.fingerprint(opening.get("given", {}))


def original_of(carried: Carried) -> Original:
    return carried["run_id"], carried["seq"]


def _cache(services: Services) -> dict[object, Any]:
    return {}


def _kept(run: Run, key: object, make: Callable[[], T]) -> T:
    cache = run.ctx.services.shared(_cache)
    if (found := cache.get(key)) is None:
        if len(cache) >= _KEPT:
            cache.clear()
        found = cache[key] = make()
    return cast(T, found)


def _build(past: Run, step_id: str) -> StepIndex:
    stood = {
        each.opening.get("index"): Stood(
            given_in(past, each.opening),
            each.opening["seq"],
            [answer["seq"] for answer in each.answers],
            [original_of(each.original(answer)) for answer in each.answers],
        )
        for each in standing(past, step_id)
    }
    outputs = {each.opened: each.originals[0] for each in stood.values()}
    rounds = past.round_of(step_id) if step_id in past.graph.steps else 0
    lists = {round_: items_of(past, step_id, round_) for round_ in range(1, rounds + 1)}
    acts = [
        Act(
            given_in(past, each),
            lists[each["round"]][each["index"]] if "index" in each else None,
            outputs.get(each["seq"]),
        )
        for each in acting_rounds(past, step_id)
    ]
    return StepIndex(stood, acts, lists.get(rounds, []), list(map(frozenset, lists.values())))
