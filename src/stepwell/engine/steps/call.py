"""What steps share for which the server calls a tool, an agent or a judge: a failed call can be retried."""

from collections.abc import Iterator
from dataclasses import dataclass

from stepwell.engine.machine.commands import Command, DropCall, MakeCall
from stepwell.engine.machine.entries import StepEntry
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.base import CompiledStep


@dataclass(frozen=True, kw_only=True)
class Call(CompiledStep):
    events = frozenset({"admitted", "failed", "timed_out", "attempt_failed", "retried"})
    takes_for_each = True

    def commands(self, entry: StepEntry) -> Iterator[Command]:
        yield from super().commands(entry)
        if entry["kind"] == "retried" or (entry["kind"] == "opened" and self.target is not None):
            yield MakeCall(again=entry["kind"] == "retried")
        elif entry["kind"] in CLOSINGS:
            yield DropCall()
