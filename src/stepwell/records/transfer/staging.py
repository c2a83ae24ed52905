"""Where an import's rows wait: temporary tables, which vanish with their connection however it ends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa

from stepwell.db.database import Database
from stepwell.db.schema import Text
from stepwell.records.entities.model import Entity

_CACHE_KIB = 16 * 1024


class Stage:
    """An import's staging tables. `rows` has each record as it will be, a new one as minus its line."""

    def __init__(self, database: Database, db: sa.Connection, entity: Entity) -> None:
        self.db, self.entity, self._database = db, entity, database
        self.rows = _temporary(
            "sw_import_rows",
            sa.Column("words", Text, doc="NULL if they stay as they are"),
            sa.Column("revealing", Text, doc="The sensitive fields that the row writes"),
            sa.Column("version", sa.Integer, doc="Of the stored record that it changes"),
            sa.Column("changes", Text),
            *(column for field in entity.fields.values() for column in field.sql_columns()),
            sa.Column("covered", Text, doc="A 1 or 0 for each row rule, as the record was before"),
        )
        self.matched = _temporary("sw_import_matched")
        with db.begin():
            if database.is_sqlite:
                db.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")
            for table in (self.rows, self.matched):
                table.create(db)

    def add(self, table: sa.Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """Inserts rows, each of which has the table's first columns, in order."""
        if not rows:
            return
        names = ", ".join(table.c.keys()[: len(rows[0])])
        with self.db.begin():
            if self._database.is_sqlite:
                marks = ", ".join("?" * len(rows[0]))
                self.db.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)
            else:
                cursor: Any = self.db.connection.cursor()
                with cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)

    def clear(self) -> None:
        with self.db.begin():
            for table in (self.rows, self.matched):
                self.db.execute(table.delete())

    def analyze(self) -> None:
        """Gathers the planner's statistics, which PostgreSQL never does itself for a temporary table."""
        if not self._database.is_sqlite:
            with self.db.begin():
                self.db.exec_driver_sql(f"ANALYZE {self.rows.name}, {self.matched.name}")

    @contextmanager
    def writing(self) -> Iterator[sa.RootTransaction]:
        """Opens a write transaction on the connection that sees the stage."""
        is_sqlite, table = self._database.is_sqlite, self.entity.table
        # Holding SQLite's one write connection, unused, takes a turn among this process's writers.
        with self._database.writer.connect() if is_sqlite else nullcontext(), self.db.begin() as transaction:
            if is_sqlite:
                # Writing before reading is what BEGIN IMMEDIATE does.
                self.db.execute(table.delete().where(sa.false()))
            yield transaction


@contextmanager
def open_stage(database: Database, entity: Entity) -> Iterator[Stage]:
    with (database.reader if database.is_sqlite else database.writer).connect() as db:
        db.detach()
        yield Stage(database, db, entity)


def allow_pauses(db: sa.Connection) -> None:
    """Keeps PostgreSQL from ending a snapshot that sits idle while a file is worked on."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _temporary(name: str, *columns: sa.Column[Any]) -> sa.Table:
    # On SQLite the key is the table's own order, and costs no index.
    line = sa.Column("line", sa.Integer, primary_key=True, autoincrement=False)
    return sa.Table(
        name, sa.MetaData(), line, sa.Column("n", sa.BigInteger), *columns, prefixes=["TEMPORARY"]
    )
