"""Replaying a history, which shows that each entry follows from those before it."""

from collections.abc import Collection, Sequence
from typing import cast

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject, dumps, sha256
from stepwell.engine.checks.rules import RULES
from stepwell.engine.evidence.rules1 import RULES_1
from stepwell.engine.machine.admission import VerdictsNeeded
from stepwell.engine.machine.advance import Move, advance
from stepwell.engine.machine.entries import Entry, Event, Subject
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import RunFailure
from stepwell.engine.machine.transitions import InvalidTransition, is_consequence

RULES_BY_NUMBER = {rules.number: rules for rules in (RULES_1, RULES)}


class BrokenHistory(Exception):
    def __init__(self, seq: int, cause: str) -> None:
        super().__init__(f"Entry {seq} does not hold: {cause}")


def replay(graph: Graph, history: Sequence[JsonObject], packed: Sequence[JsonObject] = ()) -> State:
    """Takes every event again, with its schemas and checks, and demands the same entries, chained.

    An entry here is as `chain` wrote it, with its `hash` added. If any shares a value, `history` has the
    whole entries and `packed` those that were hashed.
    """
    state, head = State.before_start(graph), None
    while state.length < len(history):
        state, entries, _ = _take_again(graph, state, history)
        for entry in entries:
            if (seq := entry["seq"]) >= len(history):
                raise BrokenHistory(seq, f'it is missing; an entry "{entry["kind"]}" belongs here')
            if dumps(_gist(_without(history[seq], "hash"))) != dumps(_gist({**entry, "previous": head})):
                raise BrokenHistory(seq, "it is not what follows from the entries before it")
            if history[seq].get("hash") != (
                head := sha256(dumps(_without((packed or history)[seq], "hash")))
            ):
                raise BrokenHistory(seq, "its hash does not match its content")
    return state


def _gist(entry: JsonObject) -> JsonObject:
    """Keeps whether an entry has problems, and drops their wording, which changes between releases."""
    gist = {key: bool(value) if key in ("problems", "error") else value for key, value in entry.items()}
    if isinstance(feedback := entry.get("feedback"), dict):
        gist["feedback"] = {**feedback, "problems": bool(feedback.get("problems"))}
    return gist


def _take_again(graph: Graph, state: State, history: Sequence[JsonObject]) -> Move:
    seq = state.length
    event = cast(Event, _without(history[seq], "seq", "previous", "hash", "rules"))
    try:
        number = history[seq].get("rules", state.rules)
        if number not in RULES_BY_NUMBER or number < state.rules:
            raise InvalidTransition(f"this release cannot go from rules {state.rules} to rules {number}")
        return advance(graph, state, event, _Recorded(history, seq), RULES_BY_NUMBER[number])
    except (InvalidTransition, VerdictsNeeded) as error:
        raise BrokenHistory(seq, str(error)) from None
    except Refusal as refusal:
        raise BrokenHistory(seq, "; ".join(map(str, refusal.problems))) from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BrokenHistory(seq, f"it is malformed ({error})") from None


class _Recorded:
    """The facts of one move, taken from the entries that follow its event."""

    def __init__(self, history: Sequence[JsonObject], seq: int) -> None:
        self._history = history
        end = next((at for at in range(seq + 1, len(history)) if not is_consequence(history[at])), None)
        self._unused = list(history[seq + 1 : end])

    def entry(self, seq: int) -> Entry:
        return cast(Entry, self._history[seq])

    def exists(self, catalog: str, ids: list[str]) -> Collection[str]:
        return list(self._next("looked_up").get("found", ()))

    def subject(self) -> Subject | None:
        read = self._next("read")
        if "error" in read:
            raise RunFailure(read["error"])
        return (
            cast(Subject, {key: read[key] for key in ("record", "records", "files") if key in read}) or None
        )

    def _next(self, kind: str) -> JsonObject:
        position = next((at for at, entry in enumerate(self._unused) if entry["kind"] == kind), None)
        return {} if position is None else self._unused.pop(position)


def _without(entry: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in entry.items() if key not in keys}
