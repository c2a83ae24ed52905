"""The effect that ends waits and times steps out."""

from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import TimerRang
from stepwell.operations.context import Context, Services
from stepwell.runs.run import TIMER, Run


def ring_timer(services: Services, timer: JsonObject) -> None:
    def ring(ctx: Context) -> None:
        run = Run.load(ctx, timer["run_id"], lock=True)
        if run is None or not run.is_open(step_id := timer["step_id"], timer["round"]):
            return
        step = run.graph.steps[step_id]
        due = step.timers(run.opening(step))[timer["event"]]
        # Another server's clock may have rung it, and evidence with an early timer does not verify.
        if ctx.now < due:
            ctx.queue(TIMER, timer, due)
        else:
            run.apply_to(step, TimerRang(kind=timer["event"]))

    services.write(ring)


def give_up_timer(ctx: Context, timer: JsonObject, cause: str) -> None:
    """Fails the run that a timer could not move, which would otherwise wait for ever."""
    run = Run.load(ctx, timer["run_id"], lock=True)
    if run is not None and run.is_open(timer["step_id"], timer["round"]):
        reason = f'The run could not go on from step "{timer["step_id"]}". {cause}'
        run.apply({"kind": "aborted", "reason": reason})
