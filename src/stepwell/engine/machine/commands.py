"""What a move asks its host to do about a step. Replay ignores commands."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from stepwell.engine.machine.entries import TimerKind


@dataclass(frozen=True)
class SetTimer:
    """Sends the run this event at this time, if the round is still open then."""

    event: TimerKind
    at: datetime


@dataclass(frozen=True)
class OpenTask:
    """Offers the step to its people."""


@dataclass(frozen=True)
class UpdateBars:
    """Works out again whom `not_by` bars from the step's task."""


@dataclass(frozen=True)
class CloseTask:
    completed: bool


@dataclass(frozen=True)
class MakeCall:
    """Calls the step's tool or agent, or again whichever call it is stuck on."""

    again: bool = False


@dataclass(frozen=True)
class SeekVerdicts:
    """Asks for the verdicts that the step's held output lacks or, if it has all, admits or refuses it."""


@dataclass(frozen=True)
class DropCall:
    """Forgets the step's calls, whose answers are no longer wanted."""


@dataclass(frozen=True)
class StartChild:
    """Starts the run that the step waits for."""


@dataclass(frozen=True)
class DropChild:
    """Cancels the step's child, unless it has ended."""


@dataclass(frozen=True)
class AwaitEvent:
    """Has the step wait for an event, which may have come already."""


@dataclass(frozen=True)
class StopAwaiting:
    """Forgets that the step waits for an event."""


Command: TypeAlias = (
    SetTimer
    | OpenTask
    | UpdateBars
    | CloseTask
    | MakeCall
    | SeekVerdicts
    | DropCall
    | StartChild
    | DropChild
    | AwaitEvent
    | StopAwaiting
)
MOVING = (MakeCall, SeekVerdicts, StartChild)
"""The commands that may close their step at once, and so move the run again."""


@dataclass(frozen=True)
class Addressed:
    """A command, with the round of the step or item that it is for."""

    address: str
    round: int
    command: Command
