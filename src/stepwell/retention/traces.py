"""Everything that is stored about a run, and deleting it, a share to a transaction."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from stepwell.attention.tables import alerts
from stepwell.comments.tables import comments, unread
from stepwell.core import limits
from stepwell.db.database import bytes_of
from stepwell.db.schema import JsonText, Row
from stepwell.effects.dropping import erase_effects
from stepwell.events.store import erase_deliveries
from stepwell.events.tables import deliveries, receipts, waits
from stepwell.executors.tables import calls, jobs, questions, submissions
from stepwell.files.holds import release_for_good
from stepwell.files.tables import holds
from stepwell.operations.context import Context
from stepwell.records.entities import tables as record_tables
from stepwell.records.entities.model import TASK_ENTITY, current_model
from stepwell.runs.people import run_people
from stepwell.runs.tables import acts, history, open_steps, readers, run_values, run_words, runs, subjects
from stepwell.tasks.tables import guests, inbox, tasks, voters

SHARE_BYTES = 4 * limits.MIB
"""About how much one transaction deletes."""
_ROW_BYTES = 2 * limits.KIB
"""What a row counts for, beside its long values."""

OF_TASKS = (inbox.c.task_id, voters.c.task_id, guests.c.task_id)
OF_RUNS = (
    *(table.c.run_id for table in (unread, comments, jobs, calls, submissions, questions, waits)),
    *(table.c.run_id for table in (open_steps, acts, subjects, readers, run_people, run_words, history)),
    run_values.c.owner_id,
    alerts.c.about_id,
)
"""The columns by which a row simply goes with a task, or with a run. `_traces` has the rest."""

Where = sa.ColumnElement[bool]


class _Trace(NamedTuple):
    table: sa.Table
    which: Where
    remove: Callable[[Context, Where], object] | None = None
    """Takes the place of a plain DELETE."""


def delete_some(ctx: Context, account_id: str, group: Sequence[Row]) -> None:
    """Deletes one share of what is stored about some erased runs, and with the last share their own rows."""
    left = SHARE_BYTES
    for table, which, remove in _traces(ctx, account_id, group):
        keys, key = [], sa.tuple_(*table.primary_key)
        query = sa.select(_size(ctx, table), *table.primary_key).where(which)
        with ctx.db.execute(query.limit(left // _ROW_BYTES + 1)) as rows:
            for size, *values in rows:
                keys.append(tuple(values))
                if (left := left - size) <= 0:
                    break
        # `which` is repeated for its index, which a list of compound keys does not use.
        if keys and remove:
            remove(ctx, which & key.in_(keys))
        elif keys:
            ctx.db.execute(table.delete().where(which, key.in_(keys)))
        if left <= 0:
            return
    ids = [run.id for run in group]
    ctx.db.execute(runs.delete().where(runs.c.id.in_(ids)))
    # Once more, for what an effect that was running as they were marked has queued.
    erase_effects(ctx, ids)


def _traces(ctx: Context, account_id: str, group: Sequence[Row]) -> Iterator[_Trace]:
    """Yields rows before those that they refer to, or by which they are found."""
    ids, roots = [run.id for run in group], [run.id for run in group if run.parent_run_id is None]
    task_ids = sa.select(tasks.c.id).where(tasks.c.run_id.in_(ids))
    yield _Trace(holds, holds.c.holder_id.in_(ids), release_for_good)
    yield _Trace(holds, holds.c.holder_id.in_(task_ids), release_for_good)
    yield from (_Trace(column.table, column.in_(task_ids)) for column in OF_TASKS)
    yield _Trace(tasks, tasks.c.run_id.in_(ids), partial(_delete_tasks, account_id))
    if roots:
        # A child's receiver is that of its first ancestor, then "/", which sorts just before "0".
        had = sa.or_(*((receipts.c.receiver >= root) & (receipts.c.receiver < f"{root}0") for root in roots))
        for taken in (sa.select(receipts.c.delivery_id).where(had), _starting_events(ctx, roots)):
            whole = deliveries.c.id.in_(taken) & deliveries.c.payload.is_not(None)
            yield _Trace(deliveries, whole, erase_deliveries)
        yield _Trace(receipts, had)
    yield from (_Trace(column.table, column.in_(ids)) for column in OF_RUNS)


def _size(ctx: Context, table: sa.Table) -> sa.ColumnElement[int]:
    size: sa.ColumnElement[int] = sa.literal(_ROW_BYTES)
    for column in table.c:
        if isinstance(column.type, JsonText) or column.name in ("entry", "value", "text"):
            size += sa.func.coalesce(bytes_of(ctx.db, column), 0)
    return size


def _starting_events(ctx: Context, roots: list[str]) -> list[str]:
    starts = sa.select(history.c.entry).where(history.c.run_id.in_(roots), history.c.seq == 0)
    triggers = (json.loads(entry).get("trigger", {}) for entry in ctx.db.scalars(starts))
    return [trigger["event_id"] for trigger in triggers if "event_id" in trigger]


def _delete_tasks(account_id: str, ctx: Context, which: Where) -> None:
    """Deletes tasks with their `workflow_task` records."""
    model = current_model(ctx, account_id)
    ids = ctx.db.scalars(tasks.delete().where(which).returning(tasks.c.id)).all()
    entity, numbers = model.built_in[TASK_ENTITY], [place[1] for place in map(model.locate, ids) if place]
    past = record_tables.history
    ctx.db.execute(past.delete().where(past.c.entity_id == entity.id, past.c.n.in_(numbers)))
    ctx.db.execute(entity.words.delete().where(entity.words.c.rowid.in_(numbers)))
    ctx.db.execute(entity.table.delete().where(entity.table.c.n.in_(numbers)))
