"""Connections. Readers have a pool of their own, so they never wait for a writer. SQLite has one writer."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.db.commits import GuardedConnection
from stepwell.db.postgres import postgres_engine, without_transaction
from stepwell.db.prepared import Prepared
from stepwell.db.wal import LOG_BYTES, PRAGMAS, WriteAheadLog

FILE_NAME = "stepwell.db"
# Writers queue behind the commit of a large import, so they are patient.
_WAIT_SECONDS = 300
_CONFLICT_STATES = ("40001", "40P01")
_NUMBER = sa.bindparam("number", type_=sa.BigInteger)
_LOCK = Prepared(sa.select(sa.func.pg_advisory_xact_lock(_NUMBER).label("taken")))
_LOCK_SHARED = Prepared(sa.select(sa.func.pg_advisory_xact_lock_shared(_NUMBER).label("taken")))


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._log: WriteAheadLog | None = None
        if self.is_sqlite:
            self.writer = _sqlite_engine(
                self.url, "BEGIN IMMEDIATE", GuardedConnection, pool_size=1, max_overflow=0
            )
            self.reader = _sqlite_engine(self.url, "BEGIN", sqlite3.Connection, pool_size=8, max_overflow=-1)
            self._log = log = WriteAheadLog(self.file)
            sa.event.listen(self.writer, "checkin", lambda *_: log.after_write())
        else:
            self.writer = postgres_engine(self.url, kept=8, most=20)
            self._readers = postgres_engine(self.url, kept=8, most=10)
            self.reader = self._readers.execution_options(isolation_level="REPEATABLE READ")
        self._shared: sa.Connection | None = None
        self._shared_lock = Lock()

    @property
    def file(self) -> Path:
        """Returns where a SQLite database is, whether or not it has been made."""
        return Path(str(self.url.database))

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Opens a read transaction, which sees one consistent snapshot."""
        with self.reader.connect() as connection:
            connection.begin()
            yield connection

    def write(self) -> AbstractContextManager[sa.Connection]:
        """Opens a write transaction. On SQLite a second one on the same thread would wait for the first."""
        return self.writer.begin()

    @contextmanager
    def shared_reader(self) -> Iterator[sa.Connection]:
        """Lends a connection for one `Prepared` query, which needs no transaction.

        On SQLite it is always the same one, which is cheaper than the pool. On PostgreSQL it saves the round
        trips that begin and end a transaction."""
        if self.is_sqlite:
            with self._shared_lock:
                self._shared = self._shared or self.reader.connect()
                yield self._shared
        else:
            with self._readers.connect() as db, without_transaction(db):
                yield db

    def purge_log(self) -> bool:
        """Empties SQLite's write-ahead log, where deleted text lingers. Call it outside any transaction.

        Returns False if a long read or another process's write was in the way. Writers wait for the copying,
        and up to a quarter of a second more.
        """
        if self._log is None:
            return True
        with self.writer.connect():
            return self._log.purge()

    def vacuum(self) -> None:
        """Rewrites a SQLite database, so that its unused space holds nothing. Writers wait until it ends."""
        if self.is_sqlite:
            with closing(self.writer.raw_connection()) as connection:
                connection.cursor().execute("VACUUM")

    def close(self) -> None:
        if self._log is not None:
            self._log.close()
        if self._shared is not None:
            self._shared.close()
            self._shared = None
        self.reader.dispose()
        self.writer.dispose()


def lock(db: sa.Connection, *name: str, shared: bool = False) -> None:
    """Holds a named lock until the transaction ends. A SQLite write already excludes all others."""
    if db.dialect.name == "postgresql":
        number = int.from_bytes(hashlib.sha256("\n".join(name).encode()).digest()[:8], signed=True)
        (_LOCK_SHARED if shared else _LOCK).rows(db, {"number": number})


def insert(db: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """Builds an INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if db.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(db: sa.Connection, table: sa.Table, /, **values: Any) -> None:
    keys = [column.name for column in table.primary_key]
    changes = {name: value for name, value in values.items() if name not in keys}
    db.execute(insert(db, table).values(values).on_conflict_do_update(index_elements=keys, set_=changes))


def bytes_of(db: sa.Connection, text: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    if db.dialect.name == "sqlite":
        return sa.func.length(sa.cast(text, sa.LargeBinary), type_=sa.Integer)
    return sa.func.octet_length(text, type_=sa.Integer)


def is_row_too_big(error: sa.exc.DBAPIError) -> bool:
    """Recognises PostgreSQL's "row is too big", whose code is shared and whose words are translated."""
    source = getattr(getattr(error.orig, "diag", None), "source_function", None)
    return getattr(error.orig, "sqlstate", None) == "54000" and source == "RelationGetBufferForTuple"


def is_transaction_conflict(error: sa.exc.DBAPIError) -> bool:
    """Tells whether PostgreSQL ended the transaction to let another through, so that it can run again."""
    return getattr(error.orig, "sqlstate", None) in _CONFLICT_STATES


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data / FILE_NAME))
    scheme, _, rest = settings.database_url.partition("://")
    if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        return sa.make_url(f"postgresql+psycopg://{rest}")
    if scheme == "sqlite" and rest not in ("", "/", "/:memory:"):
        return sa.make_url(settings.database_url)
    raise Refusal("VALIDATION_ERROR", "The database URL must start with postgresql:// or sqlite:///PATH.")


def _sqlite_engine(url: sa.URL, begin: str, factory: type[sqlite3.Connection], **pool: int) -> sa.Engine:
    engine = sa.create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": _WAIT_SECONDS, "factory": factory},
        pool_timeout=_WAIT_SECONDS,
        hide_parameters=True,
        **pool,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        _use_wal(connection)
        for pragma in (*PRAGMAS, f"journal_size_limit={LOG_BYTES}", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    # A "begin" listener would do the same, but having any listener slows every statement.
    engine.dialect.do_begin = lambda dbapi_connection: dbapi_connection.execute(begin)  # type: ignore[method-assign]
    # SQLAlchemy would compile each of these anew, as every savepoint has another name.
    engine.dialect.do_savepoint = partial(_on_savepoint, "SAVEPOINT")  # type: ignore[method-assign]
    engine.dialect.do_release_savepoint = partial(_on_savepoint, "RELEASE")  # type: ignore[method-assign]
    return engine


def _on_savepoint(verb: str, connection: sa.Connection, name: str) -> None:
    connection.connection.cursor().execute(f"{verb} {name}")


def _use_wal(connection: sqlite3.Connection) -> None:
    """Turns on WAL mode, and waits for its lock, which SQLite does not when processes start together."""
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
