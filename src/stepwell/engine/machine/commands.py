"""What a move asks its host to do about a step. Replay ignores commands."""

from dataclasses import dataclass
from datetime import datetime

from stepwell.engine.machine.entries import TimerKind


@dataclass(frozen=True)
class Command:
    pass


class Moving(Command):
    """A command that may close its step at once. It comes last, and is dropped if the step has closed."""


@dataclass(frozen=True)
class SetTimer(Command):
    """Sends the run this event at this time, if the round is still open then."""

    event: TimerKind
    at: datetime


class OpenTask(Command):
    """Offers the step to its people."""


class UpdateBars(Command):
    """Works out again whom `not_by` bars from the step's task."""


class RecordVote(Command):
    """Takes the task from its holder, who has voted, and returns it to the others unless it is decided."""


@dataclass(frozen=True)
class CloseTask(Command):
    completed: bool


@dataclass(frozen=True)
class MakeCall(Moving):
    """Calls the step's tool or agent, or again whichever call it is stuck on."""

    again: bool = False


class SeekVerdicts(Moving):
    """Asks for the verdicts that the step's held output lacks or, if it has all, admits or refuses it."""


class DropCall(Command):
    """Forgets the step's calls, whose answers are no longer wanted."""


@dataclass(frozen=True)
class StartChild(Moving):
    """Starts the run that the step waits for, or that a stuck step was held back from."""

    again: bool = False


class DropChild(Command):
    """Cancels the step's child, unless it has ended."""


class AwaitEvent(Command):
    """Has the step wait for an event, which may have come already."""


class StopAwaiting(Command):
    """Forgets that the step waits for an event."""


@dataclass(frozen=True)
class Addressed:
    """A command, with the round of the step or item that it is for."""

    address: str
    round: int
    command: Command
