"""Filling an empty PostgreSQL from a SQLite database of today's format, in the caller's transaction.

The migrations make the tables, and every table that they make is copied. So a new one needs nothing here.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.db import migrate
from stepwell.db.database import Database, lock
from stepwell.db.postgres import allow_pauses
from stepwell.effects import dbos_tables
from stepwell.identity.tables import accounts
from stepwell.maintenance.table_copy import Key, TableCopy
from stepwell.records.entities import storage
from stepwell.records.entities.model import Entity, Model, load_model
from stepwell.records.entities.tables import models

# DBOS has the last only on PostgreSQL.
_NOT_COPIED = {migrate.VERSION_TABLE, dbos_tables.VERSION_TABLE, "event_dispatch_kv"}
_FOREIGN_KEYS = sa.text(
    "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
    "WHERE contype = 'f' AND conrelid = ANY(CAST(:tables AS regclass[]))"
)
_NEW_DATABASE = "Make a new one with `createdb --encoding=UTF8 --template=template0 NAME`"


@contextmanager
def empty_postgres(database: Database) -> Iterator[sa.Connection]:
    """Opens the one transaction of a restore. A server that starts meanwhile waits for it."""
    with database.write() as db:
        allow_pauses(db)
        lock(db, "migrate")
        name, inspector = database.url.database, sa.inspect(db)
        if tables := inspector.get_table_names() + inspector.get_table_names(dbos_tables.SCHEMA):
            raise Refusal(
                "CONFLICT",
                f"The database {name} is not empty: it has the table {min(tables)}, and a restore replaces "
                f"nothing. {_NEW_DATABASE}, and restore before any server uses it.",
            )
        if (encoding := db.scalar(sa.text("SHOW server_encoding"))) != "UTF8":
            raise Refusal("CONFLICT", f"The database {name} has the encoding {encoding}. {_NEW_DATABASE}.")
        yield db


def fill(source: sa.Connection, target: sa.Connection) -> int:
    """Makes every table, copies and compares its rows, and returns how many those are."""
    try:
        migrate.upgrade(target)
        dbos_tables.upgrade_dbos(target)
        return _copy_fixed_tables(source, target) + _copy_entities(source, target)
    except (sa.exc.DBAPIError, psycopg.Error) as error:
        fault = getattr(error, "orig", error)
        if not isinstance(fault, psycopg.Error):
            raise
        # If there are too many tables for one transaction, the hint names the setting to raise.
        cause = ". ".join(filter(None, (fault.diag.message_primary, fault.diag.message_hint)))
        raise Refusal("CONFLICT", f"Nothing was restored. PostgreSQL refused: {cause or fault}") from None


def _copy_fixed_tables(source: sa.Connection, target: sa.Connection) -> int:
    made = sa.MetaData()
    for schema in (None, dbos_tables.SCHEMA):
        made.reflect(target, schema, only=lambda name, _: name not in _NOT_COPIED, resolve_fks=False)
    names = [table.fullname for table in made.tables.values()]
    # Without the foreign keys rows may come in any order, and adding them again checks each in one pass.
    keys = target.execute(_FOREIGN_KEYS, {"tables": names}).all()
    for name, key, _ in keys:
        target.exec_driver_sql(f"ALTER TABLE {name} DROP CONSTRAINT {key}")
    rows = 0
    for table in made.tables.values():
        # The backup has any row that a migration makes.
        target.execute(table.delete())
        rows += TableCopy(source, target, table).run()
    for name, key, definition in keys:
        target.exec_driver_sql(f"ALTER TABLE {name} ADD CONSTRAINT {key} {definition}")
    target.exec_driver_sql(f"ANALYZE {', '.join(names)}")
    return rows


def _copy_entities(source: sa.Connection, target: sa.Connection) -> int:
    rows = 0
    for row in source.execute(sa.select(models, accounts.c.key).join(accounts)).all():
        model = load_model(source, row)
        for entity in model.entities.values():
            rows += _copy_entity(source, target, row.key, model, entity)
    return rows


def _copy_entity(
    source: sa.Connection, target: sa.Connection, account: str, model: Model, entity: Entity
) -> int:
    def name_record(key: Key) -> str:
        [n] = key.values()
        return f"the record {model.record_id(entity, n)} of {entity.key}, in the account {account}"

    storage.create(target, entity)
    made = (sa.Table(each.name, sa.MetaData(), autoload_with=target) for each in (entity.table, entity.words))
    rows = sum(TableCopy(source, target, table, name_record).run() for table in made)
    storage.sync_indexes(target, model, entity)
    return rows
