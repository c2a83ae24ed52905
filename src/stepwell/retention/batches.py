"""Erasing a batch's input, once all its runs are erased and it starts no more."""

from collections.abc import Sequence

import sqlalchemy as sa

from stepwell.batches.tables import batches, queued
from stepwell.db.schema import Select
from stepwell.files.holds import Holder, is_by, release_for_good
from stepwell.operations.context import Context
from stepwell.retention.tables import add_erasure
from stepwell.runs.erased import erased_runs
from stepwell.runs.tables import run_values, runs

_BY_ERASING = {"by": "stepwell", "channel": "tool", "client": None}
_WAITS = sa.exists().where(queued.c.batch_id == batches.c.id, queued.c.error.is_(None))

SPENT = sa.select(batches.c.id).where(
    sa.exists().where(erased_runs.c.batch_id == batches.c.id),
    ~sa.exists().where(runs.c.batch_id == batches.c.id),
    batches.c.cancelled.is_not(None) | ~_WAITS,
    batches.c.input != {},
)
"""Selects the batches whose input is to be erased."""


def empty_batches(ctx: Context, ids: Select | Sequence[str]) -> None:
    """Erases the input of those of some batches that are spent."""
    spent = SPENT.add_columns(batches.c.account_id, batches.c.cancelled).where(batches.c.id.in_(ids))
    for batch_id, account_id, cancelled in ctx.db.execute(spent.with_for_update(of=batches)).all():
        unstarted = queued.update().where(queued.c.batch_id == batch_id, queued.c.error.is_not(None))
        # Without their input, the runs that could not start must never be tried again.
        if ctx.db.execute(unstarted.values(error="It could not start. Its batch has been erased.")).rowcount:
            cancelled = cancelled or _BY_ERASING
        ctx.db.execute(batches.update().filter_by(id=batch_id).values(input={}, cancelled=cancelled))
        ctx.db.execute(run_values.delete().filter_by(owner_id=batch_id))
        release_for_good(ctx, is_by(Holder("batch", batch_id)))
        add_erasure(ctx, account_id, "batch", batch_id, "deleted")
