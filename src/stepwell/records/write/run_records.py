"""The built-in entity whose records mirror runs, so that dashboards can count and time them.

Every run writes here twice, so this has prepared statements in place of `rows`.
"""

from datetime import datetime

import sqlalchemy as sa

from stepwell.db.prepared import Prepared, write_together
from stepwell.db.schema import to_micros
from stepwell.operations.context import Context
from stepwell.records.access.rights import handle_of
from stepwell.records.entities.model import DURATION, RUN_ENTITY, Entity, current_model
from stepwell.records.entities.word_index import words_of
from stepwell.records.write import rows

DOCUMENT = {
    "key": RUN_ENTITY,
    "name": "Workflow run",
    "description": "A run of a workflow. It follows the run, and cannot be changed.",
    "label_field": "workflow",
    "fields": [
        {"name": "workflow", "type": "text"},
        {"name": "status", "type": "choice", "options": ["running", "completed", "failed", "cancelled"]},
        {"name": "outcome", "type": "text"},
        {"name": "started_at", "type": "datetime"},
        {"name": "ended_at", "type": "datetime"},
        {"name": DURATION, "type": "integer"},
    ],
}


class RunRecords:
    """Writes one account's records of runs, whatever the caller's grants are. A run's is row `n`."""

    def __init__(self, entity: Entity) -> None:
        self._entity, table, words = entity, entity.table, entity.words
        n = sa.bindparam("number", type_=sa.BigInteger)
        self._add, self._add_words = Prepared(table.insert()), Prepared(words.insert())
        self._change = Prepared(table.update().where(table.c.n == n))
        self._change_words = Prepared(words.update().where(words.c.rowid == n))

    @classmethod
    def of(cls, ctx: Context, account_id: str) -> "RunRecords":
        entity = current_model(ctx, account_id).built_in[RUN_ENTITY]
        return entity.statement("runs", lambda: cls(entity))

    def start(self, ctx: Context, n: int, workflow_id: str) -> None:
        """Adds the record of a run that the caller starts."""
        now, starter = to_micros(ctx.now), ctx.caller.email or handle_of(ctx.db, ctx.caller.id)
        values = {"workflow": workflow_id, "status": "running", "started_at": now}
        system = {"n": n, "version": 1, "created_by": starter, "created_at": now, "updated_at": now}
        write_together(
            ctx.db,
            (self._add, [rows.columns(self._entity, values) | system]),
            (self._add_words, [{"rowid": n, "words": words_of(self._entity, values)}]),
        )

    def end(
        self, ctx: Context, n: int, workflow_id: str, started_at: datetime, status: str, outcome: str | None
    ) -> None:
        entity, now = self._entity, to_micros(ctx.now)
        took = seconds_between(to_micros(started_at), now)
        values = {"status": status, "outcome": outcome or None, "ended_at": now, DURATION: took}
        system = {"number": n, "version": 2, "updated_at": now}
        words = words_of(entity, {"workflow": workflow_id, **values})
        changes = {
            str(field.slot): ["running" if name == "status" else None, field.to_wire(values[name])]
            for name, field in entity.fields.items()
            if values.get(name) is not None
        }
        entry = {"entity_id": entity.id, "n": n, "version": 2, "at": ctx.now, "changes": changes}
        write_together(
            ctx.db,
            (self._change, [rows.columns(entity, values) | system]),
            (self._change_words, [{"number": n, "words": words}]),
            (rows.ADD_HISTORY, [{**entry, "by": workflow_id, "channel": "tool"}]),
        )


def seconds_between(first: int, last: int) -> int:
    """Counts the whole seconds between two stored times, which the clocks of two servers may have given."""
    return max(last - first, 0) // 1_000_000
