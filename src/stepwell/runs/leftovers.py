"""Dropping the timers and calls of the steps that a move has closed."""

from typing import cast

from stepwell.effects.dropping import drop_effects
from stepwell.engine.machine.entries import StepEntry, address_of
from stepwell.runs.run import RunMoved

_CUT_SHORT = ("withdrawn", "timed_out")


def drop_for_closed(move: RunMoved) -> None:
    """Looks in the queue only for the steps that may have left something there, so that others pay nothing.

    A step that the move has opened again loses nothing, as its commands are still to be carried out.
    """
    run, closed = move.run, set()
    for entry in (cast(StepEntry, each) for each in move.entries if "step_id" in each):
        if not run.is_open(address := address_of(entry), entry["round"]):
            step = run.graph.at(address)
            handler = run.ctx.services.step_handlers.get(step.kind)
            if entry["kind"] in _CUT_SHORT or (handler and handler.leaves_effects(run, step)):
                closed.add(address)
    drop_effects(run.ctx, run.id, closed)
