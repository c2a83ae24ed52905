"""retry_run: trying a run's stuck steps again, or continuing a run that has failed or was cancelled."""

from pydantic import Field

from stepwell.core.errors import bad_input, conflict, forbidden
from stepwell.engine.machine.entries import Retried
from stepwell.operations.context import Context
from stepwell.operations.operation import Waiting, operation
from stepwell.runs.access import OneRun, to_act_on
from stepwell.runs.control import may_continue, stuck_steps
from stepwell.runs.handlers import handler_of
from stepwell.runs.run import Run, done_by
from stepwell.runs.view import REPLAY_VIEW, RunView, view_after_move
from stepwell.successors.starting import Redo, current_version, start_successor


class RetryRun(OneRun):
    redo: Redo = Field(default=[])
    """Steps that the successor does again though they were done. A tool then acts a second time."""


@operation("POST /runs/{run_id}/retry", idempotency=REPLAY_VIEW, moves_runs=True)
def retry_run(ctx: Context, args: RetryRun) -> RunView | Waiting[RunView]:
    """Try a run's failed tools and agents again; calls in doubt only when nothing else is stuck, and one at a
    time. If the run itself has failed or was cancelled, start its successor on the current version. That
    takes over each output that still holds, and runs no tool again that has acted. Confirm with your user
    first."""
    run = to_act_on(ctx, args.run_id)
    if run.state.status == "cancelled" and not may_continue(run):
        current_version(run)
        raise forbidden(
            "runs.cancelled_by_another",
            "Someone else cancelled this run, so continuing it takes instance.admin.",
        )
    if run.state.status in ("failed", "cancelled"):
        return view_after_move(start_successor(run, args.redo))
    if args.redo:
        raise bad_input(
            "runs.redo_not_ended",
            "redo is for a run that has failed or was cancelled. For one that is running, use move_runs.",
        )
    return view_after_move(retry(run))


def retry(run: Run, batch_id: str | None = None) -> Run:
    """Gives the run that goes on: this one, or its successor. `batch_id` marks a whole batch's retry."""
    if run.state.status == "failed":
        return start_successor(run, [])
    if not (stuck := list(stuck_steps(run, lock=True))):
        raise conflict(
            "runs.nothing_to_retry",
            "There is nothing to retry: this run is {status}, and nothing in it failed.",
            status=run.state.status,
        )
    event: Retried = {"kind": "retried", "batch_id": batch_id} if batch_id else {"kind": "retried"}
    # Somebody has to look into each call that may have happened, so none is made again along with others.
    chosen = [
        (holder, step) for holder, step in stuck if not handler_of(holder, step).is_in_doubt(holder, step)
    ]
    if not chosen and not batch_id:
        chosen = stuck[:1]
    for holder, step in chosen:
        if step.address in holder.state.open:
            holder.apply_to(step, event, done_by(run.ctx.caller))
    return run
