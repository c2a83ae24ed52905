"""Which event may follow which entries, for live runs and replay alike."""

from collections.abc import Callable
from datetime import timedelta
from enum import Enum, auto
from typing import cast

from stepwell.core.clock import format_time, parse_time
from stepwell.engine.machine.entries import Closing, Entry, Event, Opened, address_of
from stepwell.engine.machine.graph import Graph
from stepwell.engine.machine.state import State


class Role(Enum):
    STARTS = auto()
    """Comes first, and only there."""
    STOPS = auto()
    """Comes while the run is running, and ends it."""
    CLOSES = auto()
    """Comes while its round is open, for a step that takes it, and closes the round."""
    RINGS = auto()
    """Closes a round likewise, but not before the step's timer is due."""
    NOTES = auto()
    """Comes while its round is open, for a step that takes it, and moves nothing."""
    FOLLOWS = auto()
    """Is written by the machine, as a consequence of the event before it."""


TRANSITIONS: dict[str, Role] = {
    "started": Role.STARTS,
    "cancelled": Role.STOPS,
    "aborted": Role.STOPS,
    "admitted": Role.CLOSES,
    "failed": Role.CLOSES,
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


def require_transition(
    graph: Graph, state: State, event: Event, entry_at: Callable[[int], Entry], timer_slack: timedelta
) -> None:
    kind, role = event["kind"], TRANSITIONS.get(event["kind"])
    if (role is Role.STARTS) != (state.length == 0):
        raise InvalidTransition('a history has one entry "started", at its beginning')
    if role is None or role is Role.FOLLOWS:
        raise InvalidTransition(f'nothing before it leads to an entry "{kind}"')
    if state.status != "running":
        raise InvalidTransition("the run had ended")
    if role in (Role.STARTS, Role.STOPS):
        return
    closing = cast(Closing, event)
    address, round_ = address_of(closing), closing["round"]
    if address not in state.open or state.rounds[graph.order[closing["step_id"]]] != round_:
        raise InvalidTransition(f'round {round_} of step "{address}" was not open')
    step = graph.at(address)
    if kind not in step.events or (step.spreads and kind != "timed_out"):
        raise InvalidTransition(f'step "{address}" cannot take an entry "{kind}"')
    if role is Role.RINGS:
        if (due := step.timers(cast(Opened, entry_at(state.open[address]))).get(kind)) is None:
            raise InvalidTransition(f'step "{address}" has no timeout')
        if parse_time(event["at"]) + timer_slack < due:
            raise InvalidTransition(f'step "{address}" was not due to end until {format_time(due)}')
