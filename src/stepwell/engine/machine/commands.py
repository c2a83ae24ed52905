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


Command: TypeAlias = SetTimer | OpenTask | UpdateBars | CloseTask | MakeCall | SeekVerdicts | DropCall
MOVING = (MakeCall, SeekVerdicts)
"""The commands that may close their step at once, and so move the run again."""


@dataclass(frozen=True)
class Addressed:
    """A command, with the round of the step that it is for."""

    step_id: str
    round: int
    command: Command
