"""Holding a successor's history to those of its predecessors."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from stepwell.core.attachments import attachments_of
from stepwell.core.jsondata import same
from stepwell.engine.evidence.carrying import Standing, bars, consulted, standing
from stepwell.engine.evidence.replay import BrokenHistory
from stepwell.engine.machine.entries import (
    ANSWERS,
    Admitted,
    Answer,
    Entry,
    Opened,
    Started,
    StepEntry,
    Voted,
    address_of,
    first_run,
    starters,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Carrying
from stepwell.engine.machine.transitions import is_consequence

_Originals = dict[tuple[str, int], tuple[Standing, Admitted | Voted]]


@dataclass
class Replayed:
    """A run whose history has been replayed."""

    id: str
    graph: Graph
    state: State
    history: list[Entry]

    @property
    def started(self) -> Started:
        return cast(Started, self.history[0])

    def entry(self, seq: int) -> Entry:
        return self.history[seq]

    def outline(self) -> Iterator[tuple[int, str, str | None]]:
        for each in cast(list[StepEntry], self.history):
            yield each["seq"], each["kind"], address_of(each) if "step_id" in each else None

    def of_kinds(self, kinds: Collection[str], step_id: str, round_: int | None = None) -> list[StepEntry]:
        about = (cast(StepEntry, each) for each in self.history if each["kind"] in kinds)
        return [each for each in about if each["step_id"] == step_id and round_ in (None, each["round"])]


def check_succession(run: Replayed, pasts: Sequence[Replayed]) -> None:
    """Raises BrokenHistory unless the run continues the first of `pasts`, and carried only what it may."""
    if run.started.get("continues", {}).get("run_id") != (pasts[0].id if pasts else None):
        raise BrokenHistory(0, "the file does not hold the evidence of exactly the run that it continues")
    if pasts:
        _check_start(run, pasts[0])
    unused: dict[str, _Originals] = {}
    openings: dict[str, Opened] = {}
    earlier: list[Answer] = []
    for entry in run.history:
        if entry["kind"] == "opened":
            openings[address_of(entry)] = entry
        elif (entry["kind"] == "admitted" or entry["kind"] == "voted") and "carried" in entry:
            if entry["step_id"] not in unused:
                unused[entry["step_id"]] = _originals(run.started, pasts, entry["step_id"])
            if not is_consequence(entry):
                _check_carried(run, entry, openings[address_of(entry)], unused[entry["step_id"]], earlier)
        if entry["kind"] in ANSWERS:
            earlier.append(cast(Answer, entry))


def _check_start(run: Replayed, past: Replayed) -> None:
    started, before = run.started, past.started
    continues = started["continues"]
    moved_to = {each.get("continued_as", run.id) for each in past.history if each["kind"] == "cancelled"}
    if past.state.status not in ("failed", "cancelled") or moved_to - {run.id}:
        raise BrokenHistory(0, "its predecessor did not end in a way that lets this run continue it")
    is_same = all(same(started.get(key), before.get(key)) for key in ("by", "input", "record_ids"))
    if not is_same or continues.get("first") != first_run(before):
        raise BrokenHistory(0, "it does not have the starter, the input and the records of its predecessor")
    if continues.get("starters") != sorted(starters(before)) or continues.get("barred", {}) != bars(
        past, run.graph
    ):
        raise BrokenHistory(0, "it does not bar everyone whom its predecessor barred")


def _originals(started: Started, pasts: Sequence[Replayed], step_id: str) -> _Originals:
    found: _Originals = {}
    for past in consulted(pasts, step_id, started.get("continues", {}).get("redo", ())):
        for each in standing(past, step_id):
            for answer in each.answers:
                original = each.original(answer)
                found.setdefault((original["run_id"], original["seq"]), (each, answer))
    return found


def _check_carried(
    run: Replayed, entry: Admitted | Voted, opening: Opened, unused: _Originals, earlier: list[Answer]
) -> None:
    named = entry["carried"] if isinstance(entry["carried"], dict) else {}
    if (found := unused.pop((str(named.get("run_id")), named.get("seq")), None)) is None:
        raise BrokenHistory(entry["seq"], "it carries no answer that stood in a predecessor, or one twice")
    stood, answer = found
    own = Standing(run, opening, [entry]).event(entry)
    if not same(own, stood.event(answer)) or any(
        each not in attachments_of(entry) for each in attachments_of(answer)
    ):
        raise BrokenHistory(entry["seq"], "it is not the answer that it claims to carry")
    if not same(opening.get("given", {}), stood.opening.get("given", {})):
        raise BrokenHistory(entry["seq"], "it carries an answer to a step that was given something else")
    carrying = Carrying(answer, stood.step, stood.opening, opening, run.started, earlier)
    if fault := run.graph.at(address_of(entry)).carry_fault(carrying):
        raise BrokenHistory(entry["seq"], f"its answer cannot be carried: {fault}")
