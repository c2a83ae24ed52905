"""What the steps of tools and agents share: the server calls them, and a failed call can be retried."""

from collections.abc import Iterator
from dataclasses import dataclass

from stepwell.engine.machine.commands import Command, DropCall, MakeCall
from stepwell.engine.machine.entries import StepEntry
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.base import CompiledStep


@dataclass(frozen=True, kw_only=True)
class Call(CompiledStep):
    events = frozenset({"admitted", "failed", "timed_out", "attempt_failed", "retried"})

    def commands(self, entry: StepEntry) -> Iterator[Command]:
        yield from super().commands(entry)
        if entry["kind"] in ("opened", "retried"):
            yield MakeCall(again=entry["kind"] == "retried")
        elif entry["kind"] in CLOSINGS:
            yield DropCall()
