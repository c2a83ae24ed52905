"""Deleting the rows that have had their time."""

from datetime import datetime

import sqlalchemy as sa

from stepwell.operations.context import Services

ROWS_AT_ONCE = 500


def delete_before(
    services: Services, time: sa.Column[datetime], moment: datetime, *where: sa.ColumnElement[bool]
) -> None:
    """Deletes the rows whose `time` is before a moment, a few at once so that other writes get their turn."""
    is_old, key = sa.and_(time < moment, *where), time.table.primary_key
    some = sa.select(*key).where(is_old).limit(ROWS_AT_ONCE)
    # On a row that has just changed, PostgreSQL tests only the outer conditions again.
    deleting = time.table.delete().where(is_old, sa.tuple_(*key).in_(some))
    while not services.stopping.is_set() and services.write(lambda ctx: ctx.db.execute(deleting).rowcount):
        pass
