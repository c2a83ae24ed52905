"""Listing and dismissing the runs that wait for the caller."""

from typing import Literal, Self

import sqlalchemy as sa
from pydantic import model_validator
from typing_extensions import TypedDict

from stepwell.batches.tables import batches
from stepwell.core.clock import format_time
from stepwell.core.errors import not_found
from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Id, Limit, Shape
from stepwell.db.schema import Row, Select
from stepwell.executors.tables import submissions
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.runs.stuck import is_stuck
from stepwell.runs.tables import LAST_ENTRY_AT, runs

Need = Literal["stuck", "failed", "assistant"]


class FindWaitingRuns(Shape):
    limit: Limit = 20
    """How many to return at most, of each `need`."""


class WaitingRun(TypedDict):
    need: Need
    run_id: str
    """Of a batch, the latest of its `count` runs."""
    batch_id: str | None
    count: int
    name: str
    since: str


class WaitingRuns(TypedDict):
    runs: list[WaitingRun]
    complete: bool


@operation("GET /me/waiting-runs")
def find_waiting_runs(ctx: Context, args: FindWaitingRuns) -> WaitingRuns:
    """List your runs that are stuck, that have failed and are neither retried nor dismissed, or that wait for
    your assistant. A batch's runs are counted in one row. If `complete` is false, say that the list is
    partial."""
    own = sa.select(runs.c.id).filter_by(starter_id=ctx.caller.id)
    is_being_checked = sa.exists().where(submissions.c.run_id == runs.c.id)
    roots = own.with_only_columns(sa.func.coalesce(runs.c.root_run_id, runs.c.id))
    wanted: dict[Need, Select] = {
        "stuck": own.where(is_stuck(ctx), runs.c.parent_run_id.is_(None)),
        "failed": own.filter_by(needs="retry"),
        "assistant": roots.where(runs.c.needs == "assistant", ~is_being_checked),
    }
    groups = {need: _by_batch(ctx, ids, args.limit + 1) for need, ids in wanted.items()}
    return {
        "runs": [_described(ctx, need, each) for need, rows in groups.items() for each in rows[: args.limit]],
        "complete": all(len(rows) <= args.limit for rows in groups.values()),
    }


def _by_batch(ctx: Context, ids: Select, most: int) -> list[Row]:
    root = runs.alias()
    latest = sa.func.max(root.c.id).label("run_id")
    query = sa.select(latest, sa.func.count().label("size")).where(root.c.id.in_(ids))
    grouped = query.group_by(sa.func.coalesce(root.c.batch_id, root.c.id))
    return list(ctx.db.execute(grouped.order_by(latest.desc()).limit(most)))


def _described(ctx: Context, need: Need, group: Row) -> WaitingRun:
    query = sa.select(runs.c.name, runs.c.batch_id, batches.c.label, LAST_ENTRY_AT.label("since"))
    joined = query.outerjoin(batches, batches.c.id == runs.c.batch_id)
    run = ctx.db.execute(joined.where(runs.c.id == group.run_id)).one()
    return {
        "need": need,
        "run_id": group.run_id,
        "batch_id": run.batch_id,
        "count": group.size,
        "name": run.label or run.name,
        "since": format_time(run.since),
    }


class DismissFailure(Shape):
    run_id: Id | None = None
    batch_id: Id | None = None
    """Every failed run of this batch, in place of `run_id`."""

    @model_validator(mode="after")
    def _one_id(self) -> Self:
        if (self.run_id is None) == (self.batch_id is None):
            raise InvalidValue("runs.run_or_batch", "Give either run_id or batch_id.")
        return self


class Dismissed(TypedDict):
    dismissed: int


@operation("POST /me/waiting-runs/dismiss", idempotency=KEEP_RESULT, destructive=True)
def dismiss_failure(ctx: Context, args: DismissFailure) -> Dismissed:
    """Take a failed run of yours out of My Work. The run itself is unchanged, and can still be retried.
    Confirm with your user first."""
    chosen = runs.c.id == args.run_id if args.run_id else runs.c.batch_id == args.batch_id
    failed = chosen & (runs.c.starter_id == ctx.caller.id) & (runs.c.status == "failed")
    if not ctx.db.scalar(sa.select(sa.exists().where(failed))):
        raise not_found("failed run of yours", "find_waiting_runs lists them.")
    dismissing = runs.update().where(failed, runs.c.needs == "retry").values(needs=None)
    return {"dismissed": ctx.db.execute(dismissing).rowcount}
