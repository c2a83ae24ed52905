"""What a successor's predecessors answered and did."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

from stepwell.engine.evidence.carrying import Standing, consulted
from stepwell.engine.machine.entries import Admitted, Carried, Opened, Voted, address
from stepwell.engine.machine.state import CLOSED, PENDING
from stepwell.engine.machine.step import Step
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.successors.indexes import (
    Act,
    ListIndex,
    Original,
    Pairing,
    Stood,
    given_in,
    list_index,
    original_of,
    step_index,
)
from stepwell.successors.items import Item


class Predecessors:
    """A successor's view of its predecessors, for one transaction."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.redo = run.started["continues"].get("redo", [])
        self._lists: dict[tuple[str, int], ListIndex] = {}

    def answers_to(self, step: Step) -> Standing | None:
        """Finds the nearest answers that an open step or item had when it was given the same."""
        given = self._given(step)
        for past, stood in self._unused_answers(step):
            if stood.given == given:
                answers = [cast(Admitted | Voted, past.entry(seq)) for seq in stood.answers]
                return Standing(past, cast(Opened, past.entry(stood.opened)), answers)
        return None

    def had_answer(self, step: Step) -> bool:
        """Tells whether an open step or item had an answer that stood, whatever it was given."""
        return any(self._unused_answers(step))

    def note_carried(self, original: Carried) -> None:
        self._carried.add(original_of(original))

    def address_in(self, past: Run, step: Step) -> str | None:
        """Gives the address that an open step or item had in a predecessor's last round."""
        if step.index is None:
            return step.id
        index = self._counterpart(past, step)
        return None if index is None else address(step.id, index)

    def has_acted(self, step: Step) -> bool:
        """Tells whether an open step's call may repeat one that a predecessor sent for it or for its like."""
        for past in self._run.predecessors:
            if not (acts := self._uncarried_acts(past, step.id)):
                continue
            if step.index is None or self._like_acts(step, acts):
                return True
            places = self._pairing(past, step).places
            if any(act.item is None or places.get(act.item) == step.index for act in acts):
                return True
        return False

    def may_replace_item(self, step: Step) -> bool:
        """Tells whether an open item may stand in for one that has acted and is gone from the list.

        It may unless some list has had them both.
        """
        if step.index is None:
            return False
        gone = set[Item | None]()
        for past in self._run.predecessors:
            if acts := self._uncarried_acts(past, step.id):
                gone |= {act.item for act in acts}.difference(self._pairing(past, step).places)
        for past in self._run.predecessors if gone else ():
            index, at = step_index(past, step.id), self._counterpart(past, step)
            own = self._item(step) if at is None else index.last_list[at]
            gone.difference_update(*(each for each in index.lists if own in each))
        return bool(gone)

    def items_done(self, step: Step) -> Iterator[tuple[int | None, bool]]:
        """Yields for each item that was done and is not carried its index here, and whether it acted."""
        answering, done = list(self._consulted(step)), dict[int | Item | None, bool]()
        for past in self._run.predecessors:
            index, places = step_index(past, step.id), self._pairing(past, step).places
            for at, stood in index.standing.items():
                if at is not None and past in answering and self._is_unused(stood):
                    done.setdefault(places.get(index.last_list[at], index.last_list[at]), False)
            for act in self._uncarried_acts(past, step.id):
                done[act.item and places.get(act.item, act.item)] = True
        return ((key if isinstance(key, int) else None, has_acted) for key, has_acted in done.items())

    def may_replace(self, step: Step) -> Step | None:
        """Finds another step that has acted and is left out here, for which an open step may stand in.

        It may if it has the same doer, if it is new on the run's way, or if the two are branches. A step with
        a condition that is still ahead may yet be left out, for its own doer or for a new branch. One that
        stays is left out in part, if a call or an item of it has come here.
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
                if (stands_in and has_acted_in(past, old)) or self._takes_work_of(step, past, old):
                    return old
        return None

    def _takes_work_of(self, step: Step, past: Run, old: Step) -> bool:
        """Tells whether an open step may repeat a call of another, which that one may no longer make."""
        if old.doer != step.doer or old.id in self.redo:
            return False
        acts = self._like_acts(step, self._uncarried_acts(past, old.id))
        if not acts or (step.index is not None and self._counterpart(past, step) is not None):
            return False
        now = _version_in(self._run, old)
        if now is None or not (now.spreads or old.spreads):
            return now is None or now.given != old.given
        still_listed = self._pairing(past, now).places
        return any(act.item not in still_listed for act in acts)

    def _like_acts(self, step: Step, acts: list[Act]) -> list[Act]:
        """Gives the acts that were given what an open step is, or were for an item like its own."""
        given, own = self._given(step), self._item(step)
        return [act for act in acts if act.given == given or (own and act.item and own.is_like(act.item))]

    def _unused_answers(self, step: Step) -> Iterator[tuple[Run, Stood]]:
        """Yields what stood for an open step, nearest first. Among items, that is only its counterpart's."""
        for past in self._consulted(step):
            standing = step_index(past, step.id).standing
            if step.index is None or None in standing:
                its = list(standing.values())
            else:
                index = self._counterpart(past, step)
                its = [standing[index]] if index in standing else []
            yield from ((past, each) for each in its if self._is_unused(each))

    def _is_unused(self, stood: Stood) -> bool:
        return self._carried.isdisjoint(stood.originals)

    def _uncarried_acts(self, past: Run, step_id: str) -> list[Act]:
        return [act for act in step_index(past, step_id).acts if act.original not in self._carried]

    def _item(self, step: Step) -> Item | None:
        return None if step.index is None else self._list(step).items[step.index]

    def _counterpart(self, past: Run, item: Step) -> int | None:
        return self._pairing(past, item).counterparts.get(cast(int, item.index))

    def _pairing(self, past: Run, step: Step) -> Pairing:
        return self._list(step).pairing(self._run, past)

    def _list(self, step: Step) -> ListIndex:
        if (key := (step.id, self._run.round_of(step.id))) not in self._lists:
            self._lists[key] = list_index(self._run, step.id)
        return self._lists[key]

    def _consulted(self, step: Step) -> Iterator[Run]:
        return cast(Iterator[Run], consulted(self._run.predecessors, step.id, self.redo))

    def _given(self, step: Step) -> str:
        return given_in(self._run, self._run.opening(step))

    @cached_property
    def _carried(self) -> set[Original]:
        # The search in the text only spares reading the other entries.
        likely = self._run.entries(history.c.entry.contains('"carried":{'))
        return {original_of(each["carried"]) for each in cast(list[Admitted], likely) if "carried" in each}


def has_acted_in(past: Run, step: Step) -> bool:
    # A step that the engine does alone has no handler.
    handler = past.ctx.services.step_handlers.get(step.kind)
    return bool(handler and handler.may_act(past, step) and step_index(past, step.id).acts)


def _version_in(run: Run, step: Step) -> Step | None:
    """Gives a run's step of the same id, unless another does it."""
    other = run.graph.steps.get(step.id)
    return other if other and other.doer == step.doer else None


def _was_skipped(run: Run, step_id: str) -> bool:
    return run.state.phases[run.graph.order[step_id]] == CLOSED and not run.round_of(step_id)
