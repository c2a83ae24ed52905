"""Where an import's rows wait: temporary tables and files, which vanish however the import ends."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any

import sqlalchemy as sa

from stepwell.db.database import Database
from stepwell.db.schema import Text
from stepwell.records.entities.model import Entity
from stepwell.records.entities.tables import models

Rows = Sequence[tuple[Any, ...]]
_CACHE_KIB = 16 * 1024


class Stage(ABC):
    """An import's staging tables. `rows` has each record as it will be, a new one as minus its line.

    All rows are added first. Then the stage is read, and then it is written from, once.
    """

    def __init__(self, database: Database, entity: Entity, closing: ExitStack) -> None:
        self._database, self._closing = database, closing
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

    def add(self, table: sa.Table, rows: Rows) -> None:
        """Adds rows, each of which has the table's first columns, in order."""
        if rows:
            self._add(f"{table.name} ({', '.join(table.c.keys()[: len(rows[0])])})", rows)

    @abstractmethod
    def _add(self, columns: str, rows: Rows) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Lends the connection that sees the stage. No lock that is taken on it outlasts the block."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Lends that connection in a write transaction, which commits unless it is rolled back."""


class _SqliteStage(Stage):
    """Its tables belong to a connection of its own."""

    @cached_property
    def _db(self) -> sa.Connection:
        db = self._closing.enter_context(self._database.reader.connect())
        db.detach()
        with db.begin():
            db.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")
            for table in (self.rows, self.matched):
                table.create(db)
        return db

    def _add(self, columns: str, rows: Rows) -> None:
        with self._db.begin():
            self._db.exec_driver_sql(f"INSERT INTO {columns} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def clear(self) -> None:
        with self._db.begin():
            for table in (self.rows, self.matched):
                self._db.execute(table.delete())

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._db.begin():
            yield self._db

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        # Holding the one write connection, unused, takes a turn among this process's writers.
        with self._database.writer.connect(), self._db.begin():
            # Writing before reading is what BEGIN IMMEDIATE does.
            self._db.execute(models.delete().where(sa.false()))
            yield self._db


class _PostgresStage(Stage):
    """Its tables last for one transaction, as a pooler requires. Until that begins the rows wait in a file,
    so that an import never holds one connection while it waits for a second."""

    def __init__(self, database: Database, entity: Entity, closing: ExitStack) -> None:
        super().__init__(database, entity, closing)
        self._file, self._batches = closing.enter_context(TemporaryFile()), 0  # noqa: SIM115

    @cached_property
    def _db(self) -> sa.Connection:
        db = self._closing.enter_context(self._database.writer.connect())
        self._closing.callback(_retire, db)
        for table in (self.rows, self.matched):
            table.create(db)
        self._file.seek(0)
        cursor: Any = db.connection.cursor()
        with cursor:
            for _ in range(self._batches):
                columns, rows = pickle.load(self._file)
                with cursor.copy(f"COPY {columns} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
        # PostgreSQL never gathers statistics for a temporary table itself.
        db.exec_driver_sql(f"ANALYZE {self.rows.name}, {self.matched.name}")
        return db

    def _add(self, columns: str, rows: Rows) -> None:
        pickle.dump((columns, rows), self._file)
        self._batches += 1

    def clear(self) -> None:
        self._file.seek(0)
        self._batches = 0

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._db.begin_nested() as savepoint:
            yield self._db
            savepoint.rollback()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        yield self._db
        self._db.commit()


@contextmanager
def open_stage(database: Database, entity: Entity) -> Iterator[Stage]:
    with ExitStack() as closing:
        yield (_SqliteStage if database.is_sqlite else _PostgresStage)(database, entity, closing)


def _retire(db: sa.Connection) -> None:
    """Keeps a connection from being lent again. Its prepared statements would not fit another stage."""
    if not db.invalidated:
        db.detach()


def _temporary(name: str, *columns: sa.Column[Any]) -> sa.Table:
    # On SQLite the key is the table's own order, and costs no index.
    line = sa.Column("line", sa.Integer, primary_key=True, autoincrement=False)
    columns = (line, sa.Column("n", sa.BigInteger), *columns)
    return sa.Table(name, sa.MetaData(), *columns, prefixes=["TEMPORARY"], postgresql_on_commit="DROP")
