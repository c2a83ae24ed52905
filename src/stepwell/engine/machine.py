"""How a run moves: `advance` takes one event, and gives the new state and the history entries it caused.

An event is itself a history entry, so a history can be replayed. What the run has to look up comes
from `Facts`, and is written into the history for the same reason.
"""

import heapq
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from stepwell.cel.syntax import ExpressionError
from stepwell.core import limits
from stepwell.core.clock import format_time, parse_time
from stepwell.core.errors import Path, Problem, Refusal
from stepwell.core.jsondata import Json, JsonObject, brief, exceeds
from stepwell.engine.admission import ACTION, admission_problems, check_problems, shown_by
from stepwell.engine.bindings import resolve
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.rules import RULES, Rules
from stepwell.engine.graph import EdgeKind, Graph, Step
from stepwell.engine.scope import RunScope
from stepwell.engine.state import CLOSED, NOT_TAKEN, OPEN, PENDING, STANDS, TAKEN, UNDECIDED, State, Status

CLOSING_EVENTS = frozenset({"admitted", "failed", "timed_out", "woke"})
"""Each closes the open step that it names. Events of unlisted kinds are notes, which move nothing."""
CONSEQUENCES = frozenset({"read", "looked_up", "opened", "checked", "withdrawn", "ended"})
"""The kinds of entry that only the engine writes."""


_Problems = Callable[[Step], list[Problem]]
"""Words why a step is sent back, for whoever does that step."""


class RunFailure(Exception):
    """Ends the run as failed, with this cause."""


class Facts(Protocol):
    def entry(self, seq: int) -> JsonObject:
        """An earlier entry of this run's history."""

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        """Those of the ids that the run's starter can see."""

    def subject(self) -> JsonObject | None:
        """`{"record": …}` or `{"records": …}` as of now, or None. May raise `RunFailure`."""


def advance(
    graph: Graph, state: State, event: JsonObject, facts: Facts, rules: Rules = RULES
) -> tuple[State, list[JsonObject]]:
    """The event comes first among the entries. Raises OUTPUT_REFUSED, and never changes `state`."""
    move = _Move(graph, state.copy(), facts, rules, event["at"])
    if state.rules != rules.number:
        event, move.state.rules = {**event, "rules": rules.number}, rules.number
    try:
        move.take(event)
        move.settle()
    except RunFailure as failure:
        move.end("failed", error=str(failure))
    return move.state, list(move.entries.values())


class _Move:
    def __init__(self, graph: Graph, state: State, facts: Facts, rules: Rules, at: str) -> None:
        self.graph, self.state, self.facts, self.rules, self.at = graph, state, facts, rules, at
        self.entries: dict[int, JsonObject] = {}
        self.ready: list[tuple[int, int, str]] = []
        self.sent_back: dict[str, JsonObject] = {}

    def take(self, event: JsonObject) -> None:
        kind, seq = event["kind"], self.write(**event)
        if kind == "started":
            if stopped := event.get("trigger", {}).get("stopped"):
                raise RunFailure(stopped)
            self.read_subject()
            self.consider(self.graph.steps)
        elif kind == "cancelled":
            self.end("cancelled")
        elif kind == "aborted":
            raise RunFailure(event["reason"])
        elif kind in CLOSING_EVENTS:
            step = self.graph.steps[event["step_id"]]
            opened = self.state.open.pop(step.id)
            self.set_phase(step.id, CLOSED)
            if kind == "admitted":
                self.admit(step, seq, opened)
            elif kind == "woke":
                self.finish(step)
            elif kind == "failed":
                self.give_up(step, "error", f"could not be done: {event['reason']}")
            else:
                self.give_up(step, "timeout", "was still open when its timeout passed")

    def settle(self) -> None:
        while self.ready and self.state.status == "running":
            step = self.graph.steps[heapq.heappop(self.ready)[2]]
            if step.id in self.sent_back:
                self.enter(step, self.sent_back.pop(step.id))
            elif runs := self.verdict(step):
                self.enter(step)
            elif runs is False:
                self.close(step, [])
        if self.state.status == "running" and not self.state.open:
            self.end("completed")

    # Reaching a step

    def verdict(self, step: Step) -> bool | None:
        """True if the step runs, False if it is skipped, and None if that is not decided or is past."""
        if self.state.phases[self.graph.order[step.id]] != PENDING:
            return None
        decisions = {self.state.decisions[index] for index in self.graph.forward_in[step.id]}
        if UNDECIDED in decisions and not (step.join == "any" and TAKEN in decisions):
            return None
        return not decisions or TAKEN in decisions

    def consider(self, step_ids: Iterable[str]) -> None:
        """Skips go first, as they may make an end ready; then ends; then the rest as listed."""
        for step in map(self.graph.steps.__getitem__, step_ids):
            runs = step.id in self.sent_back or self.verdict(step)
            if runs is not None:
                rank = 0 if not runs else 1 if step.kind == "end" else 2
                heapq.heappush(self.ready, (rank, self.graph.order[step.id], step.id))

    def enter(self, step: Step, feedback: JsonObject | None = None) -> None:
        index, is_gate = self.graph.order[step.id], step.id in self.graph.gate_ids
        if not is_gate and self.state.rounds[index] + self.state.passes.get(step.id, 0) >= step.max_rounds:
            raise RunFailure(f'Step "{step.id}" was reached more than its max_rounds of {step.max_rounds}.')
        if not self.is_true(step.condition, step.subject, f'step "{step.id}"'):
            self.state.passes[step.id] = self.state.passes.get(step.id, 0) + 1
            self.close(step, self.edges_of(step, "always", "otherwise"))
            return
        self.state.rounds[index] += 1
        if step.kind == "end":
            self.end("completed", outcome=step.outcome)
        elif is_gate:
            self.finish(step)
        elif step.kind == "check":
            self.check(step)
        else:
            self.open(step, feedback)

    def open(self, step: Step, feedback: JsonObject | None) -> None:
        details: JsonObject = {}
        if (given := resolve(step.given, self.scope())) != {}:
            if exceeds(given, limits.GIVEN_BYTES):
                raise RunFailure(f'The bindings of step "{step.id}" give more than the limit of 4 MiB.')
            details["given"] = given
        if feedback is not None:
            answer = self.state.answers[self.graph.order[step.id]]
            details["feedback"] = {**feedback, "previous": self.entry(answer)["output"] if answer else None}
        if step.kind == "wait":
            details["until"] = format_time(self.wake_time(step))
        self.set_phase(step.id, OPEN)
        self.state.open[step.id] = self.write_about(step.id, "opened", **details)

    def wake_time(self, step: Step) -> datetime:
        if step.wait_for is not None:
            return parse_time(self.at) + step.wait_for
        until = resolve(step.wait_until, self.scope())
        try:
            is_date = len(str(until)) == len("2026-12-25")
            return parse_time(f"{until}T00:00:00Z" if is_date else str(until))
        except ValueError as error:
            raise RunFailure(f'Step "{step.id}" cannot wait until {brief(until)}: {error}.') from None

    def check(self, step: Step) -> None:
        looked_up: dict[tuple[str, ...], Collection[str]] = {}

        def exists(catalog: str, ids: list[str]) -> Collection[str]:
            looked_up[catalog, *ids] = self.exists(catalog, ids)
            return looked_up[catalog, *ids]

        def worded_for(target: Step) -> list[Problem]:
            again = replace(
                context, exists=lambda catalog, ids: looked_up[catalog, *ids], shows=shown_by(target)
            )
            return check_problems(step, again)

        context = CheckContext(self.scope(step.subject), exists, self.rules)
        problems = check_problems(step, context) if "this" in context.scope else []
        self.write_about(step.id, "checked", problems=_listed(problems))
        if not problems:
            self.finish(step)
        elif failed := self.edges_of(step, "failed"):
            self.close(step, failed, worded_for)
        else:
            self.send_back(step, str(step.subject), worded_for)

    # Leaving a step

    def admit(self, step: Step, seq: int, opened: int) -> None:
        def is_current(path: Path) -> bool:
            """Tells whether the values at a path are still those with which the step opened."""
            if path[0] == "steps":
                return len(path) > 1 and self.state.answers[self.graph.order.get(str(path[1]), 0)] < opened
            return path[0] not in ("record", "records") or self.state.subject_at < opened

        self.set_phase(step.id, STANDS)
        self.state.answers[self.graph.order[step.id]] = seq
        context = CheckContext(self.scope(step.id), self.exists, self.rules, shown_by(step, is_current))
        if problems := admission_problems(self.graph, step, context):
            raise refused(step, problems)
        self.finish(step)

    def finish(self, step: Step) -> None:
        this = step.subject or step.id
        action = self.scope(this).get("this", {}).get(ACTION) if step.human else None
        chosen = [
            index for index in self.edges_of(step, "action") if self.graph.edges[index].action == action
        ]
        for index in self.edges_of(step, "when"):
            edge = self.graph.edges[index]
            if self.is_true(edge.condition, this, f'the edge from "{edge.source}" to "{edge.target}"'):
                chosen.append(index)
        self.close(step, self.edges_of(step, "always") + (chosen or self.edges_of(step, "otherwise")))

    def give_up(self, step: Step, kind: EdgeKind, what_happened: str) -> None:
        cause = f'Step "{step.id}" {what_happened}'
        if not (edges := self.edges_of(step, kind)):
            raise RunFailure(cause)
        self.close(step, edges, lambda _: [Problem((), cause)])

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
        said = self.scope(speaker).get("this")
        listed = _listed(problems(self.graph.steps[target]))
        reset = self.graph.downstream(target)
        for step_id in sorted(reset, key=self.graph.order.__getitem__):
            self.withdraw(step_id)
            self.set_phase(step_id, PENDING)
            self.sent_back.pop(step_id, None)
            for index in self.graph.forward_out[step_id]:
                self.state.decisions[index] = UNDECIDED
        self.ready = sorted(item for item in self.ready if item[2] not in reset | {sender.id})
        self.read_subject()
        self.sent_back[target] = {"from": sender.id, "output": said, "problems": listed}
        self.consider([target])

    def withdraw(self, step_id: str) -> None:
        if self.state.open.pop(step_id, None) is not None:
            self.set_phase(step_id, CLOSED)
            self.write_about(step_id, "withdrawn")

    def end(self, status: Status, outcome: str | None = None, error: str | None = None) -> None:
        for step_id in list(self.state.open):
            self.withdraw(step_id)
        self.state.status, self.state.outcome, self.state.error = status, outcome, error
        self.write(kind="ended", status=status, outcome=outcome, error=error)

    # The run's data

    def read_subject(self) -> None:
        try:
            subject = self.facts.subject()
        except RunFailure as failure:
            self.write(kind="read", error=str(failure))
            raise
        if subject is not None:
            self.state.subject_at = self.write(kind="read", **subject)

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        found = sorted(self.facts.exists(catalog, ids))
        self.write(kind="looked_up", catalog=catalog, found=found)
        return set(found)

    def is_true(self, condition: str | None, this_step: str | None, where: str) -> bool:
        try:
            return condition is None or self.rules.cel.holds(condition, self.scope(this_step))
        except ExpressionError as error:
            raise RunFailure(f"The condition of {where} cannot be evaluated: {error}") from None

    def scope(self, this_step: str | None = None) -> RunScope:
        return RunScope(self.graph, self.state, self.entry, this_step)

    def entry(self, seq: int) -> JsonObject:
        return self.entries.get(seq) or self.facts.entry(seq)

    def write(self, **details: Json) -> int:
        seq = self.state.length
        self.entries[seq] = {"seq": seq, "at": self.at, **details}
        self.state.length += 1
        return seq

    def write_about(self, step_id: str, kind: str, **details: Json) -> int:
        return self.write(
            kind=kind, step_id=step_id, round=self.state.rounds[self.graph.order[step_id]], **details
        )

    def set_phase(self, step_id: str, phase: str) -> None:
        self.state.phases[self.graph.order[step_id]] = phase

    def edges_of(self, step: Step, *kinds: EdgeKind) -> list[int]:
        return [index for index in self.graph.outgoing[step.id] if self.graph.edges[index].kind in kinds]


def _listed(problems: list[Problem]) -> list[JsonObject]:
    return [problem.as_json() for problem in problems[: limits.LISTED_PROBLEMS]]


def refused(step: Step, problems: list[Problem]) -> Refusal:
    return Refusal(
        "OUTPUT_REFUSED",
        f'The output for step "{step.id}" was refused, and nothing of it was kept. The step is still open. '
        "Correct every problem below and submit the whole output again:",
        problems,
    )
