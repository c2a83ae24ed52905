"""Which event may follow which entries, for live runs and replay alike."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import cast

from stepwell.core.clock import format_time, parse_time
from stepwell.engine.machine.entries import Closing, Entry, Event, Opened, Voted, address_of, people_of
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import Step


class Role(Enum):
    STARTS = auto()
    """Comes first, and only there."""
    STOPS = auto()
    """Comes while the run is running, and ends it."""
    CLOSES = auto()
    """Comes while its round is open, for a step that takes it, and closes the round."""
    RINGS = auto()
    """Closes a round likewise, but not before the step's timer is due."""
    COUNTS = auto()
    """Comes while its round is open, for a step that counts votes, and closes the round if it decides it."""
    NOTES = auto()
    """Comes while its round is open, for a step that takes it, and moves nothing."""
    RESUMES = auto()
    """Comes once, for a round of a successor that was not closed by carried answers, and moves nothing."""
    FOLLOWS = auto()
    """Is written by the machine, as a consequence of the event before it."""


TRANSITIONS: dict[str, Role] = {
    "started": Role.STARTS,
    "cancelled": Role.STOPS,
    "aborted": Role.STOPS,
    "admitted": Role.CLOSES,
    "failed": Role.CLOSES,
    "voted": Role.COUNTS,
    "woke": Role.RINGS,
    "timed_out": Role.RINGS,
    "attempt_failed": Role.NOTES,
    "retried": Role.NOTES,
    "submitted": Role.NOTES,
    "verdict": Role.NOTES,
    "refused": Role.NOTES,
    "write_conflict": Role.NOTES,
    "overwriting": Role.NOTES,
    "claimed": Role.NOTES,
    "assigned": Role.NOTES,
    "released": Role.NOTES,
    "overdue": Role.NOTES,
    "signed": Role.NOTES,
    "resumed": Role.RESUMES,
    "child_started": Role.NOTES,
    "passed_over": Role.NOTES,
    "read": Role.FOLLOWS,
    "looked_up": Role.FOLLOWS,
    "opened": Role.FOLLOWS,
    "listed": Role.FOLLOWS,
    "gathered": Role.FOLLOWS,
    "given_up": Role.FOLLOWS,
    "computed": Role.FOLLOWS,
    "checked": Role.FOLLOWS,
    "withdrawn": Role.FOLLOWS,
    "ended": Role.FOLLOWS,
}
CLOSINGS = frozenset(
    {"withdrawn", *(kind for kind, role in TRANSITIONS.items() if role in (Role.CLOSES, Role.RINGS))}
)
"""The kinds of entry after which an open round is no longer open."""


class InvalidTransition(Exception):
    """An event cannot follow the history so far. The text says why."""


def is_consequence(entry: Mapping[str, object]) -> bool:
    """Tells whether only the machine writes such an entry. That includes an output decided by votes."""
    return TRANSITIONS.get(str(entry.get("kind"))) is Role.FOLLOWS or "votes" in entry


def require_transition(
    graph: Graph, state: State, event: Event, entry_at: Callable[[int], Entry], timer_slack: timedelta
) -> None:
    kind, role = event["kind"], TRANSITIONS.get(event["kind"])
    if (role is Role.STARTS) != (state.length == 0):
        raise InvalidTransition('a history has one entry "started", at its beginning')
    if role is None or is_consequence(event):
        raise InvalidTransition(f'nothing before it leads to an entry "{kind}"')
    if state.status != "running":
        raise InvalidTransition("the run had ended")
    if role in (Role.STARTS, Role.STOPS):
        return
    step = _step_taking(graph, state, cast(Closing, event))
    address = step.address
    if event["kind"] == "voted":
        _require_new_voter(event, [cast(Voted, entry_at(seq)) for seq in state.votes.get(address, ())])
    if role is Role.RINGS:
        timers = cast(Mapping[str, datetime], step.timers(cast(Opened, entry_at(state.open[address]))))
        if (due := timers.get(kind)) is None:
            raise InvalidTransition(f'step "{address}" has no timeout')
        if parse_time(event["at"]) + timer_slack < due:
            raise InvalidTransition(f'step "{address}" was not due to end until {format_time(due)}')


def _step_taking(graph: Graph, state: State, event: Closing) -> Step:
    """Gives the step or item that an event is about, if that is open and takes such an event."""
    kind, address, round_ = event["kind"], address_of(event), event["round"]
    if address not in state.open or state.rounds[graph.order[event["step_id"]]] != round_:
        raise InvalidTransition(f'round {round_} of step "{address}" was not open')
    step = graph.at(address)
    other_answer = "admitted" if step.counts_votes else "voted"
    takes = address in state.carrying if TRANSITIONS[kind] is Role.RESUMES else kind in step.events
    if not takes or kind == other_answer or (step.spreads and kind != "timed_out"):
        raise InvalidTransition(f'step "{address}" cannot take an entry "{kind}"')
    return step


def _require_new_voter(vote: Voted, earlier: list[Voted]) -> None:
    voters = {name.lower() for each in earlier for name in people_of(each)}
    if again := voters & {name.lower() for name in people_of(vote)}:
        raise InvalidTransition(f'{min(again)} has already voted on step "{address_of(vote)}"')
