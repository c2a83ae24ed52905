"""What a successor takes over from the runs that it continues. The host carries by it, and `verify` holds it.

An answer is *carried* when the successor admits it again, in the name of whoever gave it. Its entry names the
original, and it passes the successor's own schema and checks like any other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol, cast

from stepwell.core.attachments import Attached, attachments_of, moved
from stepwell.engine.machine.entries import (
    ANSWERS,
    Admitted,
    Answer,
    Carried,
    Continues,
    Entry,
    Opened,
    Resumption,
    Signed,
    Started,
    StepEntry,
    Voted,
    address_of,
    first_run,
    starters,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import PENDING, STANDS, State
from stepwell.engine.machine.step import Step

_OF_ITS_PLACE = ("seq", "at", "rules", "halted", "previous", "hash", "step_id", "round", "index", "files")


class Past(Protocol):
    """A run that has ended."""

    id: str
    graph: Graph
    state: State

    @property
    def started(self) -> Started: ...

    def entry(self, seq: int) -> Entry: ...

    def of_kinds(self, kinds: Collection[str], step_id: str, round_: int | None = None) -> list[StepEntry]:
        """Gives a step's entries of some kinds, oldest first: those of one round, or of all."""


class Standing(NamedTuple):
    """The answers that stood for one step or item when its run ended: its output, or its votes."""

    past: Past
    opening: Opened
    answers: list[Admitted | Voted]

    @property
    def step(self) -> Step:
        return self.past.graph.at(address_of(self.opening))

    def original(self, answer: Admitted | Voted) -> Carried:
        """Names the entry with which an answer was first given."""
        if "carried" in answer:
            return answer["carried"]
        original: Carried = {"run_id": self.past.id, "seq": answer["seq"], "at": answer["at"]}
        before = self.past.entry(answer["seq"] - 1)
        return {**original, "signed": before["digest"]} if before["kind"] == "signed" else original

    def event(self, answer: Admitted | Voted) -> Admitted | Voted:
        """Gives the event that carries an answer, without its step and its attachments."""
        same = {key: value for key, value in answer.items() if key not in _OF_ITS_PLACE}
        return cast(Admitted | Voted, {**same, "carried": self.original(answer)})


def signature_in(entry: Entry, graph: Graph) -> Signed | None:
    """Gives the signature that an entry records, or that it carries along with an answer."""
    if entry["kind"] == "signed":
        return entry
    if (entry["kind"] != "admitted" and entry["kind"] != "voted") or "votes" in entry:
        return None
    if (original := entry.get("carried")) is None or "signed" not in original:
        return None
    action = graph.steps[entry["step_id"]].choice(entry["output"])
    return cast(
        Signed,
        {**entry, "kind": "signed", "at": original["at"], "action": action, "digest": original["signed"]},
    )


def standing(past: Past, step_id: str) -> list[Standing]:
    """Lists what stood of a step's last round, with one element for each item that had an answer."""
    entries = _last_round(past, step_id, ("opened", "admitted", "voted", "gathered"))
    has_closed = any(each["kind"] in ("admitted", "gathered") and "index" not in each for each in entries)
    if has_closed and past.state.phases[past.graph.order[step_id]] != STANDS:
        return []
    answers = defaultdict(list)
    for each in entries:
        if each["kind"] == "voted" or (each["kind"] == "admitted" and "votes" not in each):
            answers[address_of(each)].append(each)
    openings = (each for each in entries if each["kind"] == "opened")
    return [Standing(past, each, answers[address_of(each)]) for each in openings if answers[address_of(each)]]


def consulted(pasts: Sequence[Past], step_id: str, redo: Collection[str]) -> Iterator[Past]:
    """Yields the predecessors whose answers to a step may be carried, nearest first.

    One that has settled the step, has sent it back or was told to redo it, hides those before it.
    """
    for past in pasts:
        if step_id in redo:
            return
        yield past
        if "continues" not in past.started:
            return
        index = past.graph.order.get(step_id)
        rounds = 0 if index is None else past.state.rounds[index]
        if rounds > 1 or (rounds and past.state.phases[cast(int, index)] in (STANDS, PENDING)):
            return
        redo = past.started["continues"].get("redo", ())


def continuation(
    past: Past, graph: Graph, by: str, redo: Collection[str], *, is_move: bool
) -> tuple[Continues, list[Attached]]:
    """Gives what the first entry of a run's successor says of it, and the attachments in that."""
    continues: Continues = {
        "run_id": past.id,
        "by": by,
        "first": first_run(past.started),
        "starters": sorted(starters(past.started)),
    }
    if redo:
        continues["redo"] = sorted(redo)
    if barred := bars(past, graph):
        continues["barred"] = barred
    resumed, files = dict[str, Resumption](), list[Attached]()
    for step in (each for each in graph.steps.values() if each.id not in redo):
        for address, resumption, attached in _resumptions(past, step, is_move):
            if resumption.get("feedback", {"from": step.id})["from"] not in graph.steps:
                del resumption["feedback"]
            if resumption:
                resumed[address] = resumption
                files += moved(attached, (), ("resumed", address)) if "feedback" in resumption else ()
    if resumed:
        continues["resumed"] = resumed
    return continues, files


def bars(past: Past, graph: Graph) -> dict[str, list[str]]:
    """Gives whom each step of a successor bars for what they did before it, by the old rule or the new."""
    found = {}
    for step in (each for each in graph.steps.values() if each.not_by):
        versions = [step, *filter(None, [past.graph.steps.get(step.id)])]
        named = {name for each in versions for name in each.not_by}
        answers = cast(list[Answer], [each for name in named for each in past.of_kinds(ANSWERS, name)])
        if names := set[str]().union(*(each.barred(past.started, answers) for each in versions)):
            found[step.id] = sorted(names)
    return found


def _resumptions(past: Past, step: Step, is_move: bool) -> Iterator[tuple[str, Resumption, list[Attached]]]:
    """Yields what the rounds of a step keep as they open again: why they were sent back, and their time."""
    for address in past.state.resuming:
        if address.partition("[")[0] == step.id:
            files = moved(attachments_of(past.started), ("continues", "resumed", address))
            yield address, past.started["continues"]["resumed"][address].copy(), files
    if step.id not in past.graph.steps or past.graph.steps[step.id].kind != step.kind:
        return
    entries = _last_round(past, step.id, ("opened", "withdrawn", "timed_out"))
    closings = {address_of(each): each for each in entries if each["kind"] != "opened"}
    ended_at = past.entry(past.state.length - 1)["at"]
    for opening in (each for each in entries if each["kind"] == "opened"):
        resumption, closing = Resumption(), closings.get(address_of(opening))
        was_open = closing is not None and closing["at"] == ended_at
        # A run that is retried has its time afresh for what it was still at, but need not wait twice.
        if step.is_timer or (is_move if was_open else closing and closing["kind"] == "timed_out"):
            resumption["since"] = opening.get("since", opening["at"])
        if "feedback" in opening and "index" not in opening:
            resumption["feedback"] = opening["feedback"]
        yield address_of(opening), resumption, moved(attachments_of(opening), ("feedback",), ("feedback",))


def _last_round(past: Past, step_id: str, kinds: Collection[str]) -> list[StepEntry]:
    """Gives entries of a step's last round, unless a loop has reset the step since."""
    index = past.graph.order.get(step_id)
    if index is None or past.state.phases[index] == PENDING or not past.state.rounds[index]:
        return []
    return past.of_kinds(kinds, step_id, past.state.rounds[index])
