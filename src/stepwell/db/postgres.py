"""Connections to PostgreSQL, directly or through a pooler such as PgBouncer.

A pooler may give each transaction another session. So nothing in Stepwell relies on a session's state: locks,
cursors and temporary tables end with their transaction. Only here, and only on a direct connection, is a
session used, to save work: for prepared statements and one setting.
"""

import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import Refusal

# Left to the system, a call to a PostgreSQL whose machine has vanished waits for up to two hours.
_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# Otherwise a frozen server would keep its locks, and with them its runs, for ever.
_IDLE_LIMIT = "idle_in_transaction_session_timeout = '30s'"
# A connection that was lent this lately, and has heard nothing since, is taken to be alive.
TRUSTED_SECONDS = 1.0


def postgres_engine(url: sa.URL, *, kept: int, most: int) -> sa.Engine:
    """Makes a pool of up to `most` connections, of which `kept` stay open while they are idle."""
    try:
        engine = sa.create_engine(
            url.set(query={**_TIMEOUTS, **url.query}),
            pool_size=kept,
            max_overflow=most - kept,
            pool_timeout=60,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ModuleNotFoundError:
        message = "PostgreSQL needs Stepwell's `postgres` extra. Install it and try again."
        raise Refusal("VALIDATION_ERROR", message) from None
    sa.event.listen(engine, "connect", _configure)
    # A "begin" listener would do the same, but having any listener slows every statement.
    engine.dialect.do_begin = partial(_begin, engine.dialect.loaded_dbapi)  # type: ignore[method-assign]
    engine.dialect.do_ping = partial(_ping, engine.dialect.do_ping)  # type: ignore[method-assign]
    return engine


@contextmanager
def without_transaction(db: sa.Connection) -> Iterator[None]:
    """Makes each `Prepared` statement its own transaction, at less cost than SQLAlchemy's option."""
    driver: Any = db.connection.dbapi_connection
    driver.autocommit = True
    try:
        yield
    finally:
        try:
            driver.autocommit = False
        except db.dialect.loaded_dbapi.Error:
            db.invalidate()


def allow_pauses(db: sa.Connection) -> None:
    """Keeps PostgreSQL from ending a transaction that sits idle while a file is worked on."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _configure(connection: Any, _record: object) -> None:
    # A pooler makes up the process id that it greets a client with, as no one process will serve it.
    if connection.execute("SELECT pg_backend_pid()").fetchone()[0] == connection.info.backend_pid:
        connection.execute(f"SET {_IDLE_LIMIT}")
    else:
        connection.prepare_threshold = None
    connection.commit()
    connection.lent_at = time.monotonic()


def _ping(ask_server: Callable[[Any], bool], dbapi_connection: Any) -> bool:
    """Spares a busy connection the round trip. One that the server has closed has something to read."""
    before, dbapi_connection.lent_at = dbapi_connection.lent_at, time.monotonic()
    is_recent = dbapi_connection.lent_at - before < TRUSTED_SECONDS and not dbapi_connection.closed
    return (is_recent and _is_silent(dbapi_connection.fileno())) or ask_server(dbapi_connection)


def _is_silent(socket: int) -> bool:
    # Windows has no `poll`, and elsewhere `select` refuses a descriptor with a high number.
    if not hasattr(select, "poll"):
        return not select.select([socket], [], [], 0)[0]
    watch = select.poll()
    watch.register(socket, select.POLLIN)
    return not watch.poll(0)


def _begin(psycopg: Any, dbapi_connection: Any) -> None:
    """Begins and sets the idle limit in one round trip, behind a pooler. Otherwise psycopg begins."""
    is_pooled = dbapi_connection.prepare_threshold is None
    if is_pooled and not dbapi_connection.autocommit:
        level = dbapi_connection.isolation_level
        begin = f"BEGIN ISOLATION LEVEL {level.name.replace('_', ' ')}" if level else "BEGIN"
        result = dbapi_connection.pgconn.exec_(f"{begin}; SET LOCAL {_IDLE_LIMIT}".encode())
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.OperationalError(result.get_error_message())
