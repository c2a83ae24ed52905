"""How a run moves.

Theory of operation
-------------------

A run is its history: a list of entries (`entries.py`). Some are *events*, which come from outside: the start,
an output, a failure, a timer, a claim. The others are their *consequences*, such as a step opening or the run
ending. The `State` only sums the history up, as positions in it, and can always be rebuilt from it.

`advance` makes one *move*. It is a pure function, and goes through four stages:

1. `transitions.py` decides whether the event may come now.
2. The event is taken. An output must pass its schema and gates, or the move is refused and nothing is kept.
   If a gate needs a judge's or a tool's verdict, that must be in the history already, as an event of its own.
   A step that closes decides each of its outgoing edges, as taken or not taken.
3. The run settles. A step whose incoming edges are decided is entered if one was taken, and else skipped,
   which decides its own edges in turn. An edge that leads back resets its target and all after it, and the
   target opens for a new *round*. When no step is left open, the run has completed.
4. The steps that the new entries are about give *commands* (`commands.py`): open a task, call a tool, set a
   timer. The host carries them out after it has stored the move, and whatever comes of them is a new event.

A step with `for_each` opens as a whole, and then each *item* opens and closes like a step of its own,
under an address such as `review[3]` (`items.py`). Only the whole has edges.

A step that counts *votes* takes several answers, each from another person. The one that decides it is
followed by the step's output, as a consequence (`votes.py`).

A *successor* continues another run. Each round that it opens for a step with no output yet is *carrying*: it
gives no commands until the host has either brought the predecessor's answers, as events like any other, or
has said that the round is `resumed`.

The machine knows no kind of step. It asks each step (`step.py`) what happens on arrival, which events it
takes, and which commands follow.

The time is in the event, and whatever a move looks up through `Facts` is written into the history. So taking
the same events again gives the same entries, with no database, which is how evidence is verified.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, cast

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, listed
from stepwell.core.jsondata import Json, JsonObject, size
from stepwell.core.messages import message_of
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.rules import RULES, Rules
from stepwell.engine.machine import items, votes
from stepwell.engine.machine.admission import require_admissible
from stepwell.engine.machine.commands import Addressed, Moving, UpdateBars
from stepwell.engine.machine.entries import (
    Closing,
    Ended,
    Entry,
    Event,
    Feedback,
    Opened,
    Started,
    Status,
    StepEntry,
    address_of,
)
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.recorder import Facts, Recorder
from stepwell.engine.machine.scope import RunScope
from stepwell.engine.machine.state import CLOSED, NOT_TAKEN, OPEN, PENDING, STANDS, TAKEN, UNDECIDED, State
from stepwell.engine.machine.step import Computes, EdgeKind, Ends, ForEach, Judges, RunFailure, Step
from stepwell.engine.machine.transitions import CLOSINGS, require_transition
from stepwell.engine.values.bindings import BindingError
from stepwell.engine.values.sharing import Values

_Problems = Callable[[Step], list[Problem]]
"""Words why a step is sent back, for whoever does that step."""


class Move(NamedTuple):
    state: State
    entries: list[Entry]
    """The event, and then its consequences."""
    commands: list[Addressed]


def advance(
    graph: Graph, state: State, event: Event, facts: Facts, rules: Rules = RULES, values: Values | None = None
) -> Move:
    """Takes one event. Raises InvalidTransition, OUTPUT_REFUSED or VerdictsNeeded, and changes nothing."""
    require_transition(graph, state, event, facts.entry, rules.timer_slack)
    machine = _Machine(graph, state.copy(), facts, rules, event["at"], values or Values())
    if state.rules != rules.number:
        event = event.copy()
        event["rules"] = machine.state.rules = rules.number
    try:
        machine.take(event)
        machine.settle()
    except RunFailure as failure:
        machine.end("failed", error=str(failure))
    entries = list(machine.entries.values())
    return Move(machine.state, entries, list(_commands(graph, state, machine, entries)))


def trial_context(graph: Graph, state: State, facts: Facts, step: Step, output: Json) -> CheckContext:
    """Gives the context in which an open step's checks would see an output, without moving the run."""
    trial = Recorder(graph, state.copy(), facts, RULES, "", Values())
    return CheckContext(trial.stand(step, trial.write({"kind": "admitted", "output": output})), facts.exists)


def _commands(graph: Graph, before: State, move: Recorder, entries: list[Entry]) -> Iterator[Addressed]:
    """Yields the commands of a move.

    A round that it both opened and withdrew is handed to nobody, and nor is one for which an answer may yet
    be carried. That one gets the commands of its opening when it is resumed.
    """
    after = move.state
    for entry in (cast(StepEntry, each) for each in entries if "step_id" in each):
        address, round_ = address_of(entry), entry["round"]
        was_open = address in before.open and before.rounds[graph.order[entry["step_id"]]] == round_
        if entry["kind"] == "resumed":
            commands = graph.at(address).commands_for(cast(Opened, move.entry(after.open[address])))
            held = Moving if entry.get("held") else ()
            yield from (Addressed(address, round_, each) for each in commands if not isinstance(each, held))
        elif address in (before if was_open else after).carrying:
            continue
        elif was_open or after.open.get(address) == entry["seq"]:
            yield from (Addressed(address, round_, each) for each in graph.at(address).commands_for(entry))
    event = entries[0]
    if event["kind"] == "admitted" or event["kind"] == "failed" or event["kind"] == "voted":
        for address, _ in sorted(before.open.items() & after.open.items()):
            step = graph.steps[address.partition("[")[0]]
            is_idle = (step.spreads and address == step.id) or address in after.carrying
            if event["step_id"] in step.not_by and not is_idle:
                yield Addressed(address, after.rounds[graph.order[step.id]], UpdateBars())


class _Machine(Recorder):
    """The work of one move: taking its event, and following edges until the run has settled."""

    def __init__(
        self, graph: Graph, state: State, facts: Facts, rules: Rules, at: str, values: Values
    ) -> None:
        super().__init__(graph, state, facts, rules, at, values)
        self.halted: str | None = None
        self.ready: list[tuple[int, int, str]] = []
        self.sent_back: dict[str, Feedback] = {}
        self.computed_bytes = 0

    def take(self, event: Event) -> None:
        seq, self.halted = self.write(event), event.get("halted")
        if event["kind"] == "started":
            self.begin(event)
        elif event["kind"] == "cancelled":
            self.end("cancelled")
        elif event["kind"] == "aborted":
            raise RunFailure(event["reason"])
        elif event["kind"] in CLOSINGS:
            self.take_closing(cast(Closing, event), seq)
        elif event["kind"] == "voted":
            if decided := votes.count(self, self.graph.at(address_of(event)), seq):
                self.take_closing(cast(Closing, self.entry(decided)), decided)
        elif event["kind"] == "resumed":
            self.state.carrying.remove(address_of(event))
        elif event["kind"] == "verdict":
            self.state.verdicts[address_of(event)] = [*self.state.verdicts.get(address_of(event), ()), seq]
        elif event["kind"] == "submitted" or event["kind"] == "refused":
            self.state.verdicts.pop(address_of(event), None)

    def begin(self, event: Started) -> None:
        if "continues" in event:
            self.state.is_successor = True
            self.state.resuming = list(event["continues"].get("resumed", ()))
        if stopped := event.get("trigger", {}).get("stopped") or self.halted:
            raise RunFailure(stopped)
        self.read_subject()
        self.consider(self.graph.steps)

    def take_closing(self, event: Closing, seq: int) -> None:
        step = self.graph.at(address_of(event))
        opened, verdicts = self.state.open.pop(step.address), self.state.verdicts.get(step.address, [])
        self.leave(step)
        if event["kind"] == "admitted" and step.counts_votes:
            self.stand(step, seq)
        elif event["kind"] == "admitted":
            self.admit(step, seq, opened, verdicts)
        if self.halted:
            self.set_phase(step.id, STANDS if event["kind"] == "admitted" and step.index is None else CLOSED)
            raise RunFailure(f'The run could not go on from step "{step.address}". {self.halted}')
        if step.index is not None:
            self.close_item(step, event, seq)
        elif event["kind"] == "failed":
            self.give_up(step, "error", f"could not be done: {event['reason']}")
        elif event["kind"] == "timed_out":
            self.give_up(step, "timeout", f"was still open when its timeout passed{step.after_timeout}")
        else:
            self.finish(step)

    def close_item(self, item: Step, event: Closing, seq: int) -> None:
        step = self.graph.steps[item.id]
        if event["kind"] == "failed" and not cast(ForEach, step.for_each).keep_going:
            del self.state.open[step.id]
            self.write_about(step, {"kind": "given_up"})
            self.give_up(step, "error", f"could not be done at index {item.index}: {event['reason']}")
        else:
            items.note_closed(self, item, seq, given_up=event["kind"] == "failed")
            self.go_on_with_items(step)

    def settle(self) -> None:
        while self.ready and self.state.status == "running":
            step = self.graph.steps[heapq.heappop(self.ready)[2]]
            if step.id in self.sent_back:
                self.enter(step, self.sent_back.pop(step.id))
            elif runs := self.will_run(step):
                self.end_race(step)
                self.enter(step)
            elif runs is False:
                self.close(step, [])
        if self.state.status == "running" and not self.state.open:
            self.complete()

    # Reaching a step

    def will_run(self, step: Step) -> bool | None:
        """Gives True if the step runs, False if it is skipped, and None if that is undecided or past."""
        if self.state.phases[self.graph.order[step.id]] != PENDING:
            return None
        decisions = {self.state.decisions[index] for index in self.graph.forward_in[step.id]}
        if UNDECIDED in decisions and not (step.join != "all" and TAKEN in decisions):
            return None
        return not decisions or TAKEN in decisions

    def consider(self, step_ids: Iterable[str]) -> None:
        """Queues the steps that are decided. Skips go first, as they may make an end ready; then ends."""
        for step in map(self.graph.steps.__getitem__, step_ids):
            runs = step.id in self.sent_back or self.will_run(step)
            if runs is not None:
                rank = 0 if not runs else 1 if step.ends_run else 2
                heapq.heappush(self.ready, (rank, self.graph.order[step.id], step.id))

    def end_race(self, step: Step) -> None:
        """Withdraws or skips whatever still leads only to a step with `join: first`."""
        for rival in self.graph.rivals(step.id) if step.join == "first" else ():
            if self.state.phases[self.graph.order[rival]] in (PENDING, OPEN):
                self.sent_back.pop(rival, None)
                self.withdraw(self.graph.steps[rival])
                self.close(self.graph.steps[rival], [])

    def enter(self, step: Step, feedback: Feedback | None = None) -> None:
        index, is_gate = self.graph.order[step.id], step.id in self.graph.gate_ids
        if not is_gate and self.state.rounds[index] + self.state.passes.get(step.id, 0) >= step.max_rounds:
            raise RunFailure(f'Step "{step.id}" was reached more than its max_rounds of {step.max_rounds}.')
        # The condition of a gate on items or on votes has been applied to each of them.
        gated = self.graph.steps[str(step.subject)] if is_gate else None
        condition = None if gated and (gated.spreads or gated.counts_votes) else step.condition
        if not self.is_true(condition, step.subject, f'step "{step.id}"'):
            self.state.passes[step.id] = self.state.passes.get(step.id, 0) + 1
            self.close(
                step, self.graph.edges_of(step.id, "always") + self.graph.edges_of(step.id, "otherwise")
            )
            return
        self.state.rounds[index] += 1
        if is_gate:
            self.finish(step)
            return
        try:
            self.arrive(step, feedback)
        except BindingError as error:
            raise RunFailure(f'In step "{step.id}", {error}') from None

    def arrive(self, step: Step, feedback: Feedback | None) -> None:
        if step.spreads:
            items.list_items(self, step, feedback)
            self.go_on_with_items(step)
            return
        match self.arrival(step):
            case Judges() as judges:
                self.judge(step, judges)
            case Computes(template):
                self.compute(step, template)
            case Ends(outcome):
                self.complete(outcome)
            case opened:
                self.open(step, opened, feedback)

    def go_on_with_items(self, step: Step) -> None:
        if items.open_or_gather(self, step):
            self.finish(step)

    def judge(self, step: Step, judges: Judges) -> None:
        self.write_about(step, {"kind": "checked", "problems": listed(judges.problems)})
        if not judges.problems:
            self.finish(step)
        elif failed := self.graph.edges_of(step.id, "failed"):
            self.close(step, failed, judges.worded_for)
        else:
            self.send_back(step, str(step.subject), judges.worded_for)

    def compute(self, step: Step, template: JsonObject) -> None:
        """Gives a step its output. Nobody could mend one that its gates refuse, so that fails the run."""
        output = self.output_of(template, f'step "{step.id}"')
        self.computed_bytes += size(output)
        if self.computed_bytes > limits.COMPUTED_BYTES:
            raise RunFailure(f'With step "{step.id}", steps in a row compute more than the limit of 16 MiB.')
        scope = self.stand(step, self.write_about(step, {"kind": "computed", "output": output}))
        try:
            require_admissible(self.graph, step, CheckContext(scope, self.exists, self.rules), (), ())
        except Refusal as refusal:
            self.set_phase(step.id, CLOSED)
            self.write_about(step, {"kind": "checked", "problems": listed(refusal.problems)})
            raise RunFailure(f'The output of step "{step.id}" was refused: {refusal.problems[0]}') from None
        self.finish(step)

    # Leaving a step

    def finish(self, step: Step) -> None:
        this, edges_of = step.subject or step.id, partial(self.graph.edges_of, step.id)
        action = step.choice(self.scope(this).get("this")) if step.choices else None
        chosen = [index for index in edges_of("action") if self.graph.edges[index].action == action]
        for index in edges_of("when"):
            edge = self.graph.edges[index]
            if self.is_true(edge.condition, this, f'the edge from "{edge.source}" to "{edge.target}"'):
                chosen.append(index)
        self.close(step, edges_of("always") + (chosen or edges_of("otherwise")))

    def give_up(self, step: Step, kind: EdgeKind, what_happened: str) -> None:
        self.withdraw_items(step)
        self.set_phase(step.id, CLOSED)
        failure = RunFailure(f'Step "{step.id}" {what_happened}')
        if not (edges := self.graph.edges_of(step.id, kind)):
            raise failure
        self.close(step, edges, lambda _: [Problem((), message_of(failure))])

    def close(self, step: Step, taken: list[int], problems: _Problems = lambda _: []) -> None:
        if self.state.phases[self.graph.order[step.id]] != STANDS:
            self.set_phase(step.id, CLOSED)
        if loops := [self.graph.edges[index].target for index in taken if index in self.graph.loops]:
            self.send_back(step, min(loops, key=self.graph.order.__getitem__), problems)
            return
        for index in self.graph.forward_out[step.id]:
            self.state.decisions[index] = TAKEN if index in taken else NOT_TAKEN
        self.consider(self.graph.edges[index].target for index in self.graph.forward_out[step.id])
        # A check that sent this step back from another branch has no edge from it, and is still waiting.
        self.consider(check.id for check in self.graph.later_checks.get(step.id, ()))

    def send_back(self, sender: Step, target: str, problems: _Problems) -> None:
        # A check has no output, so it passes on that of the step it judged, which is about to be reset.
        speaker = sender.id if sender.subject in (None, target) else sender.subject
        said = RunScope(self.graph, self.state, self.marked_entry, speaker).get("this")
        worded = listed(problems(self.graph.steps[target]))
        feedback: Feedback = {"from": sender.id, "output": said, "problems": worded}
        if said is not None and self.graph.steps[str(speaker)].counts_votes:
            feedback = votes.with_reasons(self, self.graph.steps[str(speaker)], feedback)
        reset = self.graph.downstream(target)
        for step_id in sorted(reset, key=self.graph.order.__getitem__):
            self.withdraw(self.graph.steps[step_id])
            self.set_phase(step_id, PENDING)
            self.sent_back.pop(step_id, None)
            for index in self.graph.forward_out[step_id]:
                self.state.decisions[index] = UNDECIDED
        self.ready = sorted(item for item in self.ready if item[2] not in reset | {sender.id})
        self.read_subject()
        self.sent_back[target] = feedback
        self.consider([target])

    def complete(self, outcome: str | None = None) -> None:
        output = self.graph.output and self.output_of(self.graph.output, "the workflow")
        self.end("completed", outcome=outcome, output=output)

    def end(
        self, status: Status, outcome: str | None = None, error: str | None = None, output: Json = None
    ) -> None:
        for address in list(self.state.open):
            self.withdraw(self.graph.at(address))
        self.state.status, self.state.outcome, self.state.error = status, outcome, error
        ended: Ended = {"kind": "ended", "status": status, "outcome": outcome, "error": error}
        self.write({**ended, "output": output} if output else ended)
