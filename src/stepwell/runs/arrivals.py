"""The effects that wake a run for what has arrived: a timer that is due, or an event.

They only say when to look. `Run.catch_up` takes what it finds in the order in which it happened, so an effect
that runs twice, late or out of turn changes no outcome.
"""

from stepwell.core.jsondata import JsonObject
from stepwell.operations.context import Context
from stepwell.operations.feature import About, in_transaction
from stepwell.runs.control import abort
from stepwell.runs.run import TIMER, Run


@in_transaction
def ring_timer(ctx: Context, timer: JsonObject) -> None:
    run = Run.load(ctx, timer["run_id"], lock=True)
    if run is None or not run.is_open(step_id := timer["step_id"], timer["round"]):
        return
    step = run.graph.steps[step_id]
    due = step.timers(run.opening(step))[timer["event"]]
    # Another server's clock may have rung it, and evidence with an early timer does not verify.
    if ctx.now < due:
        ctx.queue(TIMER, timer, due)
    else:
        run.catch_up()


def about_step(_: Context, place: JsonObject) -> About:
    return About(place["run_id"], place["step_id"])


@in_transaction
def catch_up(ctx: Context, place: JsonObject) -> None:
    if run := Run.load(ctx, place["run_id"], lock=True):
        run.catch_up()


def give_up(ctx: Context, place: JsonObject, cause: str) -> None:
    """Fails the run that a timer or an event could not move, which would otherwise wait for ever."""
    run = Run.load(ctx, place["run_id"], lock=True)
    if run is not None and run.is_open(place["step_id"], place["round"]):
        abort(run, place["step_id"], cause)
