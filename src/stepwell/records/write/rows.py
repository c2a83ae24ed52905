"""Writing an entity's rows together with their words and history. Access is the caller's to check."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.text import fold
from stepwell.db.prepared import Prepared
from stepwell.db.schema import Row, from_micros, to_micros
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.entities import word_index
from stepwell.records.entities.file_holds import hold_files, release_row
from stepwell.records.entities.model import Entity
from stepwell.records.entities.tables import history
from stepwell.records.types.base import Stored

Values = Mapping[str, Stored]
"""Stored values by field name."""

ADD_HISTORY = Prepared(history.insert())
_N = sa.bindparam("number", type_=sa.BigInteger)


def columns(entity: Entity, values: Values) -> dict[str, Any]:
    row = {}
    for name, value in values.items():
        field = entity.fields[name]
        row[field.column] = value
        if field.folded:
            row[field.folded] = None if value is None or value.isascii() else fold(value)
    return row


def values_of(entity: Entity, row: Row) -> dict[str, Stored]:
    cells = row._mapping
    return {name: cells[field.column] for name, field in entity.fields.items()}


def insert(rights: Rights, entity: Entity, values: Values) -> int:
    db, now = rights.ctx.db, to_micros(rights.ctx.now)
    system = {"version": 1, "created_by": rights.actor, "created_at": now, "updated_at": now}
    n: int = db.execute(entity.table.insert(), columns(entity, values) | system).inserted_primary_key[0]  # type: ignore[index]
    word_index.index_words(db, entity, {n: values})
    hold_files(rights.ctx, entity, {n: values})
    note_source(rights, entity, n, n)
    return n


def note_source(rights: Rights, entity: Entity, first: int, last: int) -> None:
    """Notes where these new rows came from, in one row, so that a large import stays quick."""
    if rights.source:
        _add_history(rights, entity, -last, 1, rights.ctx.now, {"source": rights.source, "first": first})


def load(db: sa.Connection, entity: Entity, n: int, *, to_delete: bool = False) -> Row | None:
    """Loads and locks a whole row. Only a deletion keeps others from referring to it meanwhile."""
    query = entity.statement(
        ("lock", to_delete),
        lambda: (
            sa.select(entity.table).where(entity.table.c.n == _N).with_for_update(key_share=not to_delete)
        ),
    )
    return db.execute(query, {"number": n}).first()


def change(rights: Rights, entity: Entity, row: Row, values: Values) -> frozenset[str]:
    """Updates a row, and returns the names of the fields that changed. If none did, the version stays."""
    db, table, before = rights.ctx.db, entity.table, values_of(entity, row)
    changed = {name: value for name, value in values.items() if value != before[name]}
    if not changed:
        return frozenset()
    # `updated_at` can stand in for the version, so it moves forward whatever the servers' clocks say.
    version, at = row.version + 1, max(to_micros(rights.ctx.now), row.updated_at + 1)
    update = entity.statement("update", lambda: table.update().where(table.c.n == _N))
    db.execute(update, {"number": row.n, **columns(entity, changed), "version": version, "updated_at": at})
    if any(entity.fields[name].type.searched for name in changed):
        word_index.delete_words(db, entity, row.n)
        word_index.index_words(db, entity, {row.n: before | changed})
    hold_files(rights.ctx, entity, {row.n: changed})
    pairs = {name: (before[name], value) for name, value in changed.items()}
    _add_history(rights, entity, row.n, version, from_micros(at), history_changes(rights, entity, pairs))
    return frozenset(changed)


def remove(ctx: Context, entity: Entity, n: int) -> None:
    db = ctx.db
    release_row(ctx, entity, n)
    db.execute(entity.table.delete().where(entity.table.c.n == n))
    db.execute(history.delete().where(history.c.entity_id == entity.id, history.c.n == n))
    word_index.delete_words(db, entity, n)


def history_changes(rights: Rights, entity: Entity, pairs: Mapping[str, tuple[Stored, Stored]]) -> JsonObject:
    """Converts each changed field's values, before and after, into the `changes` of a history's entry."""
    changes: JsonObject = {"source": rights.source} if rights.source else {}
    for name, pair in pairs.items():
        field = entity.fields[name]
        changes[str(field.slot)] = [field.type.to_history(rights, field, each) for each in pair]
    return changes


def _add_history(rights: Rights, entity: Entity, n: int, version: int, at: datetime, changes: Json) -> None:
    channel = "tool" if rights.writer_id else rights.ctx.caller.channel
    entry = {"entity_id": entity.id, "n": n, "version": version, "at": at, "changes": changes}
    ADD_HISTORY.write(rights.ctx.db, [{**entry, "by": rights.actor, "channel": channel}])
