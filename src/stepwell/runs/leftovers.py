"""Dropping the timers and calls of the steps that a move has closed."""

from collections.abc import Callable
from typing import cast

from stepwell.effects.dropping import drop_effects
from stepwell.engine.machine.entries import StepEntry, address_of
from stepwell.engine.machine.step import Step
from stepwell.runs.run import RunMoved

_CUT_SHORT = ("withdrawn", "timed_out")


def drop_for_closed(move: RunMoved, may_have_some: Callable[[Step, StepEntry], bool]) -> None:
    """Looks in the queue only for the steps that `may_have_some` picks, so that others pay nothing.

    A step that the move has opened again loses nothing, as its commands are still to be carried out.
    """
    run, entries = move.run, (cast(StepEntry, each) for each in move.entries if "step_id" in each)
    closed = {
        address
        for entry in entries
        if not run.is_open(address := address_of(entry), entry["round"])
        and may_have_some(run.graph.at(address), entry)
    }
    drop_effects(run.ctx, run.id, closed)


def on_run_moved(move: RunMoved) -> None:
    """Drops the effects of closed steps. One that closes in its own time has had its wait or its call, and
    leaves only its time-out, or a question whose verdict is no longer needed."""
    judged = move.run.graph.awaiting_verdicts
    drop_for_closed(
        move, lambda step, entry: entry["kind"] in _CUT_SHORT or bool(step.timeout) or step.id in judged
    )
