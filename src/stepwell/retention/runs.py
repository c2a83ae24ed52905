"""Erasing runs. A run is first marked, which hides it and leaves what stays, and then deleted in shares."""

from collections.abc import Sequence
from itertools import accumulate

import sqlalchemy as sa

from stepwell.db.schema import Row, Select
from stepwell.effects.dropping import erase_effects
from stepwell.operations.context import Context
from stepwell.retention.batches import empty_batches
from stepwell.retention.tables import add_erasure, erasures, lock_erasing
from stepwell.retention.traces import SHARE_BYTES, delete_some
from stepwell.runs.erased import ERASED, erased_runs, request_hash
from stepwell.runs.tables import LAST_ENTRY_AT, runs

MARKED_AT_ONCE = 500
_DELETED_AT_ONCE = 100

_KEPT = ("id", "account_id", "workflow_id", "starter_id", "started_at", "status", "head")


def with_predecessors(ctx: Context, run_id: str) -> list[str]:
    ids = [run_id]
    while earlier := ctx.db.scalar(sa.select(runs.c.continues).filter_by(id=ids[-1])):
        ids.append(earlier)
    return ids


def has_running_child(ctx: Context, run_ids: list[str]) -> bool:
    """Tells whether a descendant of ended runs has yet to be cancelled."""
    statuses = sa.select(runs.c.status).where(runs.c.root_run_id.in_(run_ids)).distinct()
    return "running" in ctx.db.scalars(statuses).all()


def begin_erasing(ctx: Context, account_id: str, run_ids: list[str], eraser_id: str | None) -> None:
    """Marks an ended run, which is locked, and its predecessors. `delete_marked` does the rest."""
    by = sa.literal(eraser_id, sa.Text).label("eraser_id"), sa.literal(run_ids[0]).label("erased_with")
    _mark(ctx, sa.select(*by).where(runs.c.id.in_(run_ids)))
    add_erasure(ctx, account_id, "run", run_ids[0], "deleting")


def delete_marked(ctx: Context, account_id: str) -> bool:
    """Does one transaction's share of erasing an account's marked runs. Returns whether there is more."""
    lock_erasing(ctx, account_id)
    is_marked = (runs.c.account_id == account_id) & (runs.c.status == ERASED)
    roots = ctx.db.scalars(sa.select(runs.c.id).where(is_marked, runs.c.parent_run_id.is_(None))).all()
    # Children read values that their first ancestor holds, so all are marked before anything is deleted.
    children = sa.select(*erased_runs.c["eraser_id", "erased_with"]).where(
        runs.c.root_run_id.in_(roots), erased_runs.c.id == runs.c.root_run_id, runs.c.status != ERASED
    )
    if _mark(ctx, children.limit(MARKED_AT_ONCE)) == MARKED_AT_ONCE:
        return True
    # Newest first, so that a task which is still listed can read what its run's ancestors hold.
    marked = sa.select(*runs.c["id", "parent_run_id", "size"]).where(is_marked).order_by(runs.c.id.desc())
    if group := _one_share(ctx.db.execute(marked.limit(_DELETED_AT_ONCE)).all()):
        delete_some(ctx, account_id, group)
    if ctx.db.scalar(marked.limit(1)):
        return True
    done = erasures.update().filter_by(stage="deleting", account_id=account_id, kind="run")
    ids = ctx.db.scalars(done.values(stage="deleted").returning(erasures.c.id)).all()
    empty_batches(ctx, sa.select(erased_runs.c.batch_id).where(erased_runs.c.id.in_(ids)))
    return False


def _one_share(marked: Sequence[Row]) -> Sequence[Row]:
    fitting = sum(total <= SHARE_BYTES for total in accumulate(run.size for run in marked))
    return marked[: max(fitting, 1)]


def _mark(ctx: Context, chosen: Select) -> int:
    """Hides the runs that a query selects, with their `eraser_id` and `erased_with`, and counts them."""
    read = runs.c[*_KEPT, "state", "request_key", "batch_id", "continued_as"]
    if rows := ctx.db.execute(chosen.add_columns(*read, LAST_ENTRY_AT.label("ended_at"))).all():
        ctx.db.execute(erased_runs.insert(), [_what_stays(row) | {"erased_at": ctx.now} for row in rows])
        hidden = {"status": ERASED, "name": "", "folded_name": "", "request_key": None, "needs": None}
        ids = [row.id for row in rows]
        ctx.db.execute(runs.update().where(runs.c.id.in_(ids)).values(hidden))
        erase_effects(ctx, ids)
    return len(rows)


def _what_stays(run: Row) -> dict[str, object]:
    return {
        **{name: getattr(run, name) for name in (*_KEPT, "ended_at", "eraser_id", "erased_with")},
        "outcome": run.state["outcome"],
        "request_hash": run.request_key and request_hash(run.starter_id, run.workflow_id, run.request_key),
        "batch_id": None if run.continued_as else run.batch_id,
    }
