"""A run's data by root, read from its history only when a path asks for it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Final, cast

from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.machine.entries import (
    GUEST,
    Admitted,
    Entry,
    Gathered,
    Listed,
    Read,
    Started,
    first_run,
    name_of,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.values.paths import ITEM_ROOTS, ROOTS, STEP_ROOTS

EntryAt = Callable[[int], Entry]


class _ByStep(Mapping[str, Json]):
    """Values by step id, each made from the entry at the step's position. A position of 0 is no value."""

    def __init__(self, graph: Graph, position: Callable[[int], int], read: Callable[[int], Json]) -> None:
        self._order, self._position, self._read = graph.order, position, read

    def __contains__(self, step_id: object) -> bool:
        return step_id in self._order and bool(self._position(self._order[str(step_id)]))

    def __getitem__(self, step_id: str) -> Json:
        if step_id not in self:
            raise KeyError(step_id)
        return self._read(self._position(self._order[step_id]))

    def __iter__(self) -> Iterator[str]:
        return (step_id for step_id in self._order if step_id in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class RunScope(Mapping[str, Json]):
    def __init__(
        self,
        graph: Graph,
        state: State,
        entry: EntryAt,
        this_step: str | None = None,
        previous: list[int] | None = None,
        *,
        item_at: int = 0,
        this_at: int = 0,
    ) -> None:
        """While an output is under check, `previous` has the state's `answers` from before it.

        For an item, `item_at` is the entry with its value, and `this_at` that with its output under check.
        """
        self._graph, self._state, self._entry, self._previous = graph, state, entry, previous or state.answers
        self._this_step, self._item_at, self._this_at = this_step, item_at, this_at

    def __contains__(self, root: object) -> bool:
        if root == "this":
            return bool(self._this())
        if root in ITEM_ROOTS:
            return bool(self._item_at)
        if root in ("record", "records"):
            return bool(self._state.subject_at) and root in self._entry(self._state.subject_at)
        return root in ROOTS

    def __getitem__(self, root: str) -> Json:
        if root == "this" and (at := self._this()):
            return output_at(self._entry, at)
        if root not in self:
            raise KeyError(root)
        if root in STEP_ROOTS:
            position = self._previous.__getitem__ if root == "previous" else self._state.standing
            value = _answers if root == "answered" else output_at
            return _ByStep(self._graph, position, partial(value, self._entry))
        if root in ITEM_ROOTS:
            listed = cast(Listed, self._entry(self._item_at))
            return listed["item"] if root == "item" else listed["index"]
        if root in ("record", "records"):
            read = cast(Read, self._entry(self._state.subject_at))
            return read["record"] if root == "record" else read["records"]
        started = cast(Started, self._entry(0))
        return _about(started) if root == "run" else started["input"]

    def _this(self) -> int:
        if self._this_at or self._this_step is None:
            return self._this_at
        return self._state.standing(self._graph.order[self._this_step])

    def __iter__(self) -> Iterator[str]:
        return (root for root in ROOTS if root in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def output_at(entry_at: EntryAt, seq: int) -> Json:
    """Gives the output in an entry. That of a step with items is put together from theirs."""
    if (entry := cast("Admitted | Gathered", entry_at(seq)))["kind"] != "gathered":
        return entry["output"]
    items = [output_at(entry_at, at) if at else None for at in entry["answers"]]
    return {"items": items, "failed": entry["failed"]}


def _answers(entry_at: EntryAt, seq: int) -> list[JsonObject]:
    """Lists who gave an output or each of its items, or who voted on them. A computed one is nobody's."""
    entry = cast(Admitted, entry_at(seq))
    if parts := cast(Gathered, entry).get("answers", entry.get("votes")):
        return [answer for at in parts if at for answer in _answers(entry_at, at)]
    return [_answer(entry)] if "by" in entry else []


def _answer(entry: Admitted) -> JsonObject:
    keys: Final = ("by", "on_behalf_of", "at", "channel", "output")
    answer: JsonObject = {key: entry[key] for key in keys if key in entry}
    if "carried" in entry:
        answer["at"] = entry["carried"]["at"]
    if entry.get("channel") == GUEST:
        answer |= {"by": name_of(entry), "guest": entry["by"]}
    return answer


def _about(started: Started) -> JsonObject:
    first = first_run(started)
    about = {"id": first["run_id"], "started_at": first["at"]}
    return {**about, "started_by": started["by"]} if "@" in started["by"] else about
