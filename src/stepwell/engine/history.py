"""A run's history: chaining its entries by hash, and replaying them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

from stepwell.core.clock import format_time, parse_time
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, dumps, sha256
from stepwell.engine.checks.rules import RULES, Rules
from stepwell.engine.graph import ANSWERED, Graph, Step
from stepwell.engine.machine import CLOSING_EVENTS, CONSEQUENCES, RunFailure, advance
from stepwell.engine.rules1 import RULES_1
from stepwell.engine.state import State

_CLOSED_BY = {"admitted": ANSWERED, "failed": ANSWERED - {"human"}, "woke": {"wait"}}
_RULES = {rules.number: rules for rules in (RULES_1, RULES)}


class BrokenHistory(Exception):
    def __init__(self, seq: int, cause: str) -> None:
        super().__init__(f"Entry {seq} does not hold: {cause}")
        self.seq = seq


def chain(entries: Iterable[JsonObject], head: str | None) -> Iterator[tuple[str, str]]:
    """Each entry as compact JSON with the hash of the one before in `previous`, and the hash of that text."""
    for entry in entries:
        text = dumps({**entry, "previous": head})
        head = sha256(text)
        yield text, head


def replay(graph: Graph, history: Sequence[JsonObject]) -> State:
    """Takes every event again, with its schemas and checks, and demands the same entries, chained.

    An entry here is as `chain` wrote it, with its `hash` added.
    """
    state, head = State.before_start(graph), None
    while state.length < len(history):
        state, entries = _take_again(graph, state, history)
        for entry in entries:
            if (seq := entry["seq"]) >= len(history):
                raise BrokenHistory(seq, f'it is missing; an entry "{entry["kind"]}" belongs here')
            recorded = _without(history[seq], "hash")
            if dumps(_gist(recorded)) != dumps(_gist({**entry, "previous": head})):
                raise BrokenHistory(seq, "it is not what follows from the entries before it")
            if history[seq].get("hash") != (head := sha256(dumps(recorded))):
                raise BrokenHistory(seq, "its hash does not match its content")
    return state


def _gist(entry: JsonObject) -> JsonObject:
    """Whether there were problems, without their wording, which changes between releases."""
    gist = {key: bool(value) if key in ("problems", "error") else value for key, value in entry.items()}
    if isinstance(feedback := entry.get("feedback"), dict):
        gist["feedback"] = {**feedback, "problems": bool(feedback.get("problems"))}
    return gist


def _take_again(graph: Graph, state: State, history: Sequence[JsonObject]) -> tuple[State, list[JsonObject]]:
    seq = state.length
    event = _without(history[seq], "seq", "previous", "hash", "rules")
    try:
        number = history[seq].get("rules", state.rules)
        if number not in _RULES or number < state.rules:
            raise BrokenHistory(seq, f"this release cannot go from rules {state.rules} to rules {number}")
        if cause := _impossible(graph, state, event) or _untimely(
            graph, state, event, history, _RULES[number]
        ):
            raise BrokenHistory(seq, cause)
        return advance(graph, state, event, _Recorded(history, seq), _RULES[number])
    except Refusal as refusal:
        raise BrokenHistory(seq, "; ".join(map(str, refusal.problems))) from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BrokenHistory(seq, f"it is malformed ({error})") from None


def _impossible(graph: Graph, state: State, event: JsonObject) -> str | None:
    kind = event["kind"]
    if (kind == "started") != (state.length == 0):
        return 'a history has one entry "started", at its beginning'
    if kind in CONSEQUENCES:
        return f'nothing before it leads to an entry "{kind}"'
    if state.status != "running":
        return "the run had ended"
    if kind in CLOSING_EVENTS:
        step_id = event["step_id"]
        if step_id not in state.open or state.rounds[graph.order[step_id]] != event["round"]:
            return f'round {event["round"]} of step "{step_id}" was not open'
        if kind in _CLOSED_BY and graph.steps[step_id].kind not in _CLOSED_BY[kind]:
            return f'step "{step_id}" cannot be closed by an entry "{kind}"'
    return None


def _untimely(
    graph: Graph, state: State, event: JsonObject, history: Sequence[JsonObject], rules: Rules
) -> str | None:
    if event["kind"] not in ("woke", "timed_out"):
        return None
    step = graph.steps[event["step_id"]]
    due = due_time(step, history[state.open[step.id]], event["kind"])
    if due is None:
        return f'step "{step.id}" has no timeout'
    early = parse_time(event["at"]) + rules.timer_slack < due
    return f'step "{step.id}" was not due to end until {format_time(due)}' if early else None


def due_time(step: Step, opening: JsonObject, event: str) -> datetime | None:
    """Gives the earliest time at which a timer's event, `woke` or `timed_out`, can close an open step."""
    opened = parse_time(opening["at"])
    if event == "woke":
        return max(opened, parse_time(opening["until"]))
    return None if step.timeout is None else opened + step.timeout


class _Recorded:
    """The facts of one move, taken from the entries that follow its event."""

    def __init__(self, history: Sequence[JsonObject], seq: int) -> None:
        self._history = history
        end = next(
            (at for at in range(seq + 1, len(history)) if history[at].get("kind") not in CONSEQUENCES), None
        )
        self._unused = list(history[seq + 1 : end])

    def entry(self, seq: int) -> JsonObject:
        return self._history[seq]

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        return list(self._next("looked_up").get("found", ()))

    def subject(self) -> JsonObject | None:
        read = self._next("read")
        if "error" in read:
            raise RunFailure(read["error"])
        return {root: read[root] for root in ("record", "records") if root in read} or None

    def _next(self, kind: str) -> JsonObject:
        position = next((at for at, entry in enumerate(self._unused) if entry["kind"] == kind), None)
        return {} if position is None else self._unused.pop(position)


def _without(entry: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in entry.items() if key not in keys}
