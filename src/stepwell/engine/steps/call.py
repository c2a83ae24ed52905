"""What steps share for which the server calls a tool, an agent or a judge: a failed call can be retried."""

from dataclasses import dataclass

from stepwell.engine.machine.commands import DropCall, MakeCall
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.base import CompiledStep


@dataclass(frozen=True, kw_only=True)
class Call(CompiledStep):
    events = frozenset({"admitted", "failed", "timed_out", "attempt_failed", "retried"})
    commands = dict.fromkeys(CLOSINGS, DropCall()) | {"retried": MakeCall(again=True)}
    takes_for_each = True
