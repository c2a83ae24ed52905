"""Cutting a table into batches, each of which is a small part of a second's work."""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.db.database import bytes_of
from stepwell.records.entities.model import Entity
from stepwell.records.types.base import Expression

ROWS = 2000
_BYTES = limits.MIB
_BYTES_OF_A_CELL = 8


class Batch(NamedTuple):
    keys: list[int]
    is_last: bool


def first_batch(
    db: sa.Connection, key: Expression, texts: Iterable[Expression], *where: Expression, lock: bool = False
) -> Batch:
    """Gives the lowest keys among some rows: as many as are quick to work on, given their texts' sizes."""
    sizes = (bytes_of(db, each) for each in texts)
    query = sa.select(key, *sizes).where(*where).order_by(key).limit(ROWS)
    keys, total = list[int](), 0
    with db.execute(query.with_for_update(read=True) if lock else query) as rows:
        for n, *cells in rows:
            if total >= _BYTES:
                return Batch(keys, False)
            keys.append(n)
            total += sum(filter(None, cells)) + _BYTES_OF_A_CELL * len(cells)
    return Batch(keys, len(keys) < ROWS)


def first_records(db: sa.Connection, entity: Entity, *where: Expression, lock: bool = False) -> Batch:
    table = entity.table
    texts = (
        table.c[each.column] for each in entity.fields.values() if isinstance(each.type.sql_type, sa.String)
    )
    return first_batch(db, table.c.n, texts, *where, lock=lock)
