"""Cancelling or aborting a run, and telling what of it can be retried."""

from collections.abc import Iterator
from typing import Annotated, cast

from pydantic import Field

from stepwell.engine.machine.entries import Actor, Cancelled
from stepwell.engine.machine.step import Step
from stepwell.operations.context import Context
from stepwell.operations.operation import operation
from stepwell.runs.access import OneRun, to_act_on
from stepwell.runs.handlers import handler_of, walk_open_steps
from stepwell.runs.run import Run, done_by
from stepwell.runs.submitting import run_ended
from stepwell.runs.tables import history
from stepwell.runs.view import REPLAY_VIEW, RunView, run_view


class CancelRun(OneRun):
    reason: Annotated[str, Field(max_length=4000)] | None = None


@operation(
    "POST /runs/{run_id}/cancel",
    idempotency=REPLAY_VIEW,
    destructive=True,
    mcp="listed",
    moves_runs=True,
)
def cancel_run(ctx: Context, args: CancelRun) -> RunView:
    """Cancel a run, with its tasks and child runs. What it has done is not undone. Confirm with your user
    first."""
    run = to_act_on(ctx, args.run_id)
    if run.state.status == "cancelled":
        return {**run_view(run), "repeated": True}
    if run.state.status != "running":
        raise run_ended(run)
    cancel(run, done_by(ctx.caller), args.reason)
    return run_view(run)


def cancel(run: Run, by: Actor, reason: str | None, continued_as: str | None = None) -> None:
    event: Cancelled = {
        "kind": "cancelled",
        "by": by["by"],
        "channel": by["channel"],
        "client": by["client"],
        "reason": reason,
    }
    if continued_as:
        event["continued_as"] = continued_as
    run.apply(event)


def abort(run: Run, address: str, cause: str) -> None:
    """Fails a run whose step would wait for ever, as the background work for it has been given up."""
    run.apply({"kind": "aborted", "reason": f'The run could not go on from step "{address}". {cause}'})


def may_continue(run: Run) -> bool:
    """Tells whether the caller, who may act on a run, may start its successor by retrying it."""
    if run.row["continued_as"] or run.row["parent_run_id"] or run.state.status in ("running", "completed"):
        return False
    stops = cast(list[Cancelled], run.entries(history.c.kind == "cancelled"))
    return run.ctx.caller.can("instance.admin") or all(each["by"] == run.ctx.caller.label for each in stops)


def stuck_steps(run: Run, *, lock: bool = False) -> Iterator[tuple[Run, Step]]:
    """Yields the stuck steps of a run and its descendants."""
    for holder, step in walk_open_steps(run, into_children=True, lock=lock):
        if handler_of(holder, step).is_stuck(holder, step):
            yield holder, step
