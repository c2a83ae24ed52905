"""What a successor's predecessors answered and did, looked up by what a step is given."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple, cast

from stepwell.engine.evidence.carrying import Standing, consulted, standing
from stepwell.engine.machine.entries import Admitted, Carried, Listed, Opened, Voted
from stepwell.engine.machine.state import CLOSED, PENDING
from stepwell.engine.machine.step import Step
from stepwell.operations.context import Services
from stepwell.runs.acts import acting_rounds
from stepwell.runs.run import Run
from stepwell.runs.tables import history

_KEPT_INDEXES = 64
_Original = tuple[str, int]


class _Act(NamedTuple):
    """A round that acted. Its values are fingerprints."""

    given: str
    item: str | None
    original: _Original | None
    """Its output, if that stood."""


class _Stood(NamedTuple):
    """A `Standing` by the positions of its entries, with the fingerprint of its item."""

    item: str | None
    opened: int
    answers: list[int]
    originals: list[_Original]


class _Index(NamedTuple):
    """One step of one run that has ended. It holds only positions and hashes, so a process can keep it."""

    standing: dict[str, list[_Stood]]
    """By the fingerprint of what was given."""
    acts: list[_Act]
    items: frozenset[str]


def _indexes(services: Services) -> dict[tuple[str | None, str], _Index]:
    """Makes the process's cache, without which each item would read all the others."""
    return {}


class Predecessors:
    """A successor's view of its predecessors, for one transaction."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.redo = run.started["continues"].get("redo", [])
        self._lists: dict[tuple[str, int], set[str]] = {}

    def answers_to(self, step: Step) -> Standing | None:
        """Finds the nearest answers, none of them carried yet, to a step that was given what this one is.

        Of items that were given the same, it takes its own, or else one that is gone from the list.
        """
        given, item = self._given(step), self._item(step)
        for past in self._consulted(step):
            alike = _index(past, step.id).standing.get(given, ())
            unused = [each for each in alike if self._carried.isdisjoint(each.originals)]
            own = (each for each in unused if each.item == item)
            gone = (each for each in unused if each.item not in self._listed(step))
            if found := next(chain(own, gone), None):
                answers = [cast(Admitted | Voted, past.entry(seq)) for seq in found.answers]
                return Standing(past, cast(Opened, past.entry(found.opened)), answers)
        return None

    def had_answer(self, step: Step) -> bool:
        """Tells whether a step that is no item had an answer that stood, whatever it was given."""
        return step.index is None and any(_index(past, step.id).standing for past in self._consulted(step))

    def note_carried(self, original: Carried) -> None:
        self._carried.add(_key(original))

    def has_acted(self, step: Step) -> bool:
        """Tells whether an open step's call may repeat one that a predecessor sent.

        An item is told from the others by its value and by what it is given. A new one may stand for any that
        has acted and is gone from the list.
        """
        indexes = [_index(past, step.id) for past in self._run.predecessors]
        acts = [act for each in indexes for act in each.acts if act.original not in self._carried]
        if step.index is None or not acts:
            return bool(acts)
        given, item = self._given(step), self._item(step)
        if any(act.item in (None, item) or act.given == given for act in acts):
            return True
        if any(item in each.items for each in indexes):
            return False
        return not {act.item for act in acts} <= self._listed(step)

    def may_replace(self, step: Step) -> Step | None:
        """Finds another step that has acted and is left out here, for which an open step may stand in.

        It may if it has the same doer, if it is new on the run's way, or if the two are branches. A step with
        a condition that is still ahead may yet be left out, for its own doer or for a new branch.
        """
        graph, state = self._run.graph, self._run.state
        for past in self._run.predecessors:
            is_new = _version_in(past, step) is None or _was_skipped(past, step.id)
            for old in (each for each in past.graph.steps.values() if each.id != step.id):
                now = _version_in(self._run, old)
                is_branch = now is not None and step.condition is not None
                if now is None or _was_skipped(self._run, old.id):
                    stands_in = old.doer == step.doer or is_new or is_branch
                else:
                    is_ahead = now.condition is not None and state.phases[graph.order[old.id]] == PENDING
                    stands_in = is_ahead and (old.doer == step.doer or (is_new and is_branch))
                if stands_in and has_acted_in(past, old):
                    return old
        return None

    def _consulted(self, step: Step) -> Iterator[Run]:
        return cast(Iterator[Run], consulted(self._run.predecessors, step.id, self.redo))

    def _given(self, step: Step) -> str:
        return _given(self._run, self._run.opening(step))

    def _item(self, step: Step) -> str | None:
        return None if step.index is None else _item(self._run, self._run.state.listed_at(step))

    def _listed(self, step: Step) -> set[str]:
        """Gives the fingerprints of the items in a step's open round."""
        if (key := (step.id, self._run.round_of(step.id))) not in self._lists:
            listed = self._run.of_kinds(("listed",), *key)
            self._lists[key] = {_item(self._run, each["seq"]) for each in listed}
        return self._lists[key]

    @cached_property
    def _carried(self) -> set[_Original]:
        # The search in the text only spares reading the other entries.
        likely = self._run.entries(history.c.entry.contains('"carried":{'))
        return {_key(each["carried"]) for each in cast(list[Admitted], likely) if "carried" in each}


def has_acted_in(past: Run, step: Step) -> bool:
    # A step that the engine does alone has no handler.
    handler = past.ctx.services.step_handlers.get(step.kind)
    return bool(handler and handler.may_act(past, step) and _index(past, step.id).acts)


def _version_in(run: Run, step: Step) -> Step | None:
    """Gives a run's step of the same id, unless another does it."""
    other = run.graph.steps.get(step.id)
    return other if other and other.doer == step.doer else None


def _was_skipped(run: Run, step_id: str) -> bool:
    return run.state.phases[run.graph.order[step_id]] == CLOSED and not run.round_of(step_id)


def _index(past: Run, step_id: str) -> _Index:
    # The key has the last hash, as a preview ends a run and then undoes that.
    cache, key = past.ctx.services.shared(_indexes), (past.row["head"], step_id)
    if (index := cache.get(key)) is None:
        if len(cache) >= _KEPT_INDEXES:
            cache.clear()
        index = cache[key] = _build_index(past, step_id)
    return index


def _build_index(past: Run, step_id: str) -> _Index:
    listed = past.of_kinds(("listed",), step_id)
    items = {(each["round"], each["index"]): _item(past, each["seq"]) for each in listed}

    def item_of(opening: Opened) -> str | None:
        return items.get((opening["round"], opening.get("index", -1)))

    by_given, outputs = defaultdict(list), {}
    for each in standing(past, step_id):
        opened, seqs = each.opening["seq"], [answer["seq"] for answer in each.answers]
        originals = [_key(each.original(answer)) for answer in each.answers]
        by_given[_given(past, each.opening)].append(_Stood(item_of(each.opening), opened, seqs, originals))
        outputs[opened] = originals[0]
    acting = acting_rounds(past, step_id)
    acts = [_Act(_given(past, each), item_of(each), outputs.get(each["seq"])) for each in acting]
    return _Index(dict(by_given), acts, frozenset(items.values()))


def _given(run: Run, opening: Opened) -> str:
    return run.history.values.fingerprint(opening.get("given", {}))


def _item(run: Run, seq: int) -> str:
    return run.history.values.fingerprint(cast(Listed, run.entry(seq))["item"])


def _key(original: Carried) -> _Original:
    return original["run_id"], original["seq"]
