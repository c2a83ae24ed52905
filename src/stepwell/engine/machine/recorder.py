"""What one move reads and writes: the history's new entries, and the opening and closing of rounds."""

from collections.abc import Collection
from functools import partial
from typing import Protocol, cast

from stepwell.cel.syntax import ExpressionError
from stepwell.core import limits
from stepwell.core.errors import Path, Problem, Refusal
from stepwell.core.jsondata import Json, JsonObject, exceeds, require_storable, same, size
from stepwell.core.work import OverWork
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.rules import Rules
from stepwell.engine.machine.admission import refusal, require_admissible
from stepwell.engine.machine.entries import (
    Entry,
    Feedback,
    Gathered,
    Listed,
    Opened,
    Read,
    Resumption,
    Started,
    StepEntry,
    Subject,
    Verdict,
    about,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.scope import RunScope, output_at
from stepwell.engine.machine.state import CLOSED, OPEN, STANDS, State
from stepwell.engine.machine.step import Arrival, RunFailure, Step
from stepwell.engine.values.bindings import BindingError, resolve
from stepwell.engine.values.marks import marked, passed_on, unmarked
from stepwell.engine.values.paths import STEP_ROOTS
from stepwell.engine.values.sharing import Values

_TOO_MUCH_WORK = Problem.at(
    (),
    "check.too_much_work",
    "Its schema and checks together need more than the limit of {limit:,} steps of work on this much data. "
    "Send less, or ask the workflow's author for fewer or simpler checks",
    limit=limits.MOVE_STEPS,
)


class Facts(Protocol):
    def entry(self, seq: int) -> Entry:
        """Gives an earlier entry of this run's history."""

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        """Gives those of the ids that the run's starter can see."""

    def subject(self) -> Subject | None:
        """Reads the run's records as they are now, if it has any. May raise RunFailure."""


class Recorder:
    """Holds a move's own copy of the state, and its entries. It knows nothing of edges."""

    def __init__(
        self, graph: Graph, state: State, facts: Facts, rules: Rules, at: str, values: Values
    ) -> None:
        self.graph, self.state, self.facts, self.rules, self.at = graph, state, facts, rules, at
        self.values = values
        self.entries: dict[int, Entry] = {}
        self._marked: dict[int, Entry] = {}

    # Rounds

    def open(self, step: Step, own: Opened, feedback: Feedback | None) -> None:
        opened: Opened = {"kind": "opened"}
        given = own["given"] if "given" in own else self.fill(step.given, step)
        if given != {}:
            if self.values.weight(given) > limits.GIVEN_BYTES:
                raise RunFailure(f'The bindings of step "{step.address}" give more than the limit of 4 MiB.')
            opened["given"] = given
        if feedback is not None:
            answer = self.last_answer(step)
            opened["feedback"] = {
                **feedback,
                "previous": output_at(self.marked_entry, answer) if answer else None,
            }
        opened |= self.take_resumption(step, but=opened)
        opened |= own
        if step.index is not None:
            opened["count"] = len(self.state.items[step.id])
        self.set_phase(step.id, OPEN)
        self.state.open[step.address] = self.write_about(step, opened)
        if self.state.is_successor and not self.state.answers[self.graph.order[step.id]]:
            self.state.carrying.append(step.address)

    def resumption(self, step: Step) -> Resumption:
        """Gives what a step or an item that is about to open keeps of a predecessor."""
        if step.address not in self.state.resuming:
            return {}
        return cast(Started, self.marked_entry(0))["continues"]["resumed"][step.address]

    def take_resumption(self, step: Step, but: Collection[str]) -> Opened:
        """Gives the keys that a step's opening takes from its resumption, which is then used up."""
        if kept := self.resumption(step):
            self.state.resuming.remove(step.address)
        return cast(Opened, {key: value for key, value in kept.items() if key not in but})

    def arrival(self, step: Step) -> Arrival:
        context = CheckContext(self.scope(step.subject, self.state.listed_at(step)), self.exists, self.rules)
        return step.arrive(context, self.resumption(step).get("since", self.at))

    def leave(self, step: Step) -> None:
        """Forgets what the state holds for an open round, beside that it is open."""
        self.state.verdicts.pop(step.address, None)
        self.state.votes.pop(step.address, None)
        if step.address in self.state.carrying:
            self.state.carrying.remove(step.address)

    def last_answer(self, step: Step) -> int:
        """Gives the position of an earlier round's output: for an item, if that had the same in its place."""
        answer = self.state.answers[self.graph.order[step.id]]
        if step.index is None or not answer:
            return answer
        gathered = cast(Gathered, self.entry(answer))
        if step.index >= len(gathered["answers"]):
            return 0
        was, now = (
            cast(Listed, self.entry(at))["item"]
            for at in (gathered["opened"] + 1 + step.index, self.state.listed_at(step))
        )
        return gathered["answers"][step.index] if same(was, now) else 0

    def stand(self, step: Step, seq: int) -> RunScope:
        """Lets the output in an entry stand, and gives the scope in which its gates see it.

        An item's output stands only with all the others.
        """
        if step.index is not None:
            return RunScope(
                self.graph, self.state, self.entry, item_at=self.state.listed_at(step), this_at=seq
            )
        previous = self.state.answers.copy()
        self.set_phase(step.id, STANDS)
        self.state.answers[self.graph.order[step.id]] = seq
        return RunScope(self.graph, self.state, self.entry, step.id, previous)

    def admit(self, step: Step, seq: int, opened: int, verdicts: list[int]) -> None:
        def shows(path: Path) -> bool:
            """Tells whether the step showed the values at a path, as they are now."""
            written = self.state.subject_at if path[0] in ("record", "records") else 0
            if path[0] in STEP_ROOTS and path[:2] != ("steps", step.id) and path[1:] and path[1] in order:
                written = self.state.answers[order[str(path[1])]]
            return step.may_quote(path) and (step.by_starter or written < opened)

        order = self.graph.order
        context = CheckContext(self.stand(step, seq), self.exists, self.rules, shows)
        absent = (
            cast(Started, self.entry(0)).get("absent", ()) if step.id in self.graph.awaiting_verdicts else ()
        )
        try:
            require_admissible(
                self.graph, step, context, (cast(Verdict, self.entry(at)) for at in verdicts), absent
            )
        except OverWork:
            raise refusal(step, [_TOO_MUCH_WORK]) from None

    def withdraw(self, step: Step) -> None:
        """Withdraws a step or an item, if it is open."""
        self.withdraw_items(step)
        if self.state.open.pop(step.address, None) is not None:
            self.leave(step)
            self.set_phase(step.id, CLOSED)
            self.write_about(step, {"kind": "withdrawn"})

    def withdraw_items(self, step: Step) -> None:
        if step.spreads and self.state.items.pop(step.id, None) is not None:
            for address in [each for each in self.state.open if each.startswith(f"{step.id}[")]:
                self.withdraw(self.graph.at(address))

    # The run's data

    def fill(self, template: Json, step: Step | None = None) -> Json:
        """Fills in a template, as a step reads it if one is given. Attachments in the result are marked."""
        this, item_at = (step.subject, self.state.listed_at(step)) if step else (None, 0)
        scope = self.scope(this, item_at)
        if not self.state.has_files:
            return resolve(template, scope)
        with_marks = RunScope(self.graph, self.state, self.marked_entry, this, item_at=item_at)
        return resolve(template, scope, partial(passed_on, with_marks))

    def output_of(self, template: JsonObject, whose: str) -> JsonObject:
        """Fills in the template of an output, within the limits of one that is submitted."""
        try:
            output: JsonObject = self.fill(template)
            if exceeds(output, limits.DOCUMENT_BYTES) or size(output) > limits.DOCUMENT_BYTES:
                raise RunFailure(f"The output of {whose} is over the limit of 1 MiB.")
            require_storable(output, "the output")
        except BindingError as error:
            raise RunFailure(f"In the output of {whose}, {error}") from None
        except Refusal as refusal:
            raise RunFailure(f"In the output of {whose}, {refusal.problems[0]}") from None
        return output

    def read_subject(self) -> None:
        try:
            subject = self.facts.subject()
        except RunFailure as failure:
            self.write({"kind": "read", "error": str(failure)})
            raise
        if subject is not None:
            self.state.subject_at = self.write(cast(Read, {"kind": "read", **subject}))

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        found = sorted(self.facts.exists(catalog, ids))
        self.write({"kind": "looked_up", "catalog": catalog, "found": found})
        return set(found)

    def is_true(self, condition: str | None, this_step: str | None, where: str) -> bool:
        try:
            return condition is None or self.rules.cel.holds(condition, self.scope(this_step))
        except ExpressionError as error:
            raise RunFailure(f"The condition of {where} cannot be evaluated: {error}") from None

    def scope(self, this_step: str | None = None, item_at: int = 0) -> RunScope:
        return RunScope(self.graph, self.state, self.entry, this_step, item_at=item_at)

    def entry(self, seq: int) -> Entry:
        return self.entries.get(seq) or self.facts.entry(seq)

    def marked_entry(self, seq: int) -> Entry:
        if seq not in self._marked:
            self._marked[seq] = marked(self.entry(seq))
        return self._marked[seq]

    def write(self, entry: Entry) -> int:
        """Adds an entry. The attachments that are marked in it become its `files`."""
        seq = self.state.length
        if "files" in entry:
            self.state.has_files = True
        elif self.state.has_files:
            entry, files = unmarked(entry)
            if files:
                entry["files"] = files
        self.entries[seq] = cast(Entry, {"seq": seq, "at": self.at, **entry})
        self.state.length += 1
        return seq

    def write_about(self, step: Step, entry: StepEntry) -> int:
        return self.write(about(self.state.round_of(self.graph, step), entry))

    def set_phase(self, step_id: str, phase: str) -> None:
        self.state.phases[self.graph.order[step_id]] = phase
