"""Group commit: writers that queue for SQLite share one transaction, and so one wait for the disk.

A writer that finishes leaves the transaction open, and the next one works in a savepoint of it, unless more
have finished than are queued: if all were answered at once, clients and server would each wait for the other.
Each learns its outcome only after the commit, and that includes a refusal, which may rest on what another
wrote. If a writer takes long, one who waits for it undoes its savepoint and commits the rest. The slow one is
then run again, in a transaction that nobody waits for.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from threading import Event, Lock, RLock
from time import monotonic
from typing import Any, Self, TypeVar, cast

import sqlalchemy as sa

from stepwell.db.outages import find_outage

T = TypeVar("T")

MOST_WRITERS = 8
# An older transaction takes no more writers, and a party whose last write took longer joins none.
OPEN_SECONDS = 0.02
# How long finished writers wait for one that is still at work.
PATIENCE_SECONDS = 0.1


class Displaced(sqlite3.OperationalError):
    """Raised at the statements of a writer whose work was undone. Its name lets it pass as outages do."""

    sqlite_errorname = "SQLITE_BUSY"


class _GuardedCursor(sqlite3.Cursor):
    connection: "GuardedConnection"

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        return self._guarded(super().execute, sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        return self._guarded(super().executemany, sql, parameters)

    def _guarded(self, send: Callable[[str, Any], T], sql: str, parameters: Any) -> T:
        with self.connection.guard:
            if self.connection.is_displaced:
                raise Displaced("This write made way for others.")
            return send(sql, parameters)


class GuardedConnection(sqlite3.Connection):
    """A connection that one thread can take from another, between two statements."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.guard, self.is_displaced = RLock(), False

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        return super().cursor(_GuardedCursor)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        return self.cursor().executemany(sql, parameters)


@dataclass
class _Group:
    db: sa.Connection
    driver: GuardedConnection
    began: float
    finished: int = 0
    """How many writers wait for its commit."""
    at_work_since: float | None = None
    ended: Event = field(default_factory=Event)
    failure: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        outage = find_outage(error)
        self.failure = outage[1] if outage else error


class SharedCommits:
    """The open transaction of one process's write connection. `queued` counts those who wait for a turn."""

    def __init__(self, writer: sa.Engine, queued: Callable[[], int]) -> None:
        self._writer, self._queued = writer, queued
        self._open: _Group | None = None
        self._slow: set[str] = set()
        self._lock = Lock()

    def write(
        self, work: Callable[[sa.Connection], T], turn: AbstractContextManager[object], party: str
    ) -> T:
        """Does the work while it has `turn`, and returns or raises once the transaction is on disk."""
        group = None
        try:
            with turn:
                while True:
                    group = self._enter(party)
                    try:
                        with self._part(group, party):
                            return work(group.db)
                    except _Again:
                        pass
        finally:
            if group is not None:
                self._await_end(group)

    def flush(self) -> None:
        """Commits what is open, for one who has the turn and needs the connection to itself."""
        with self._lock:
            if self._open:
                self._end(self._open)

    def _enter(self, party: str) -> _Group:
        with self._lock:
            if self._open and party in self._slow:
                self._end(self._open)
            if group := self._open:
                group.at_work_since = monotonic()
                try:
                    group.driver.execute("SAVEPOINT writer")
                    return group
                except sqlite3.Error:
                    self._end(group)
        db = self._writer.connect()
        try:
            db.begin()
        except BaseException:
            db.close()
            raise
        self._open = _Group(db, cast(GuardedConnection, db.connection.dbapi_connection), monotonic())
        return self._open

    @contextmanager
    def _part(self, group: _Group, party: str) -> Iterator[None]:
        began, error = monotonic(), None
        try:
            yield
        except BaseException as raised:
            error = raised
            raise
        finally:
            with self._lock:
                is_slow = monotonic() - began > OPEN_SECONDS
                (self._slow.add if is_slow else self._slow.discard)(party)
                self._leave(group, error)

    def _leave(self, group: _Group, error: BaseException | None) -> None:
        group.at_work_since = None
        if group.driver.is_displaced:
            group.driver.is_displaced = False
            self._close(group)
            if error is None or isinstance(error, Exception):
                raise _Again
            return
        if error is not None and not group.finished:
            self._close(group)
            return
        try:
            if group.finished:
                if error is not None:
                    group.driver.execute("ROLLBACK TO writer")
                group.driver.execute("RELEASE writer")
        except sqlite3.Error as failure:
            # A full disk or a failed read can make SQLite end the whole transaction.
            group.fail(failure)
            self._close(group)
            return
        group.finished += 1
        has_room = group.finished < MOST_WRITERS and monotonic() - group.began < OPEN_SECONDS
        # Displacing a writer needs a SQLite that lets threads share a connection.
        if not (has_room and group.finished <= self._queued() and sqlite3.threadsafety == 3):
            self._end(group)

    def _await_end(self, group: _Group) -> None:
        wait = PATIENCE_SECONDS
        while not group.ended.wait(wait):
            wait = OPEN_SECONDS
            with self._lock:
                if group.ended.is_set():
                    break
                if group.at_work_since is None:
                    self._end(group)
                elif monotonic() - group.at_work_since > PATIENCE_SECONDS:
                    _displace(group)
        if group.failure is not None:
            raise group.failure

    def _end(self, group: _Group) -> None:
        try:
            group.driver.execute("COMMIT")
        except BaseException as failure:
            group.fail(failure)
        self._close(group)

    def _close(self, group: _Group) -> None:
        """Undoes what is not committed, and returns the connection, which may set off a checkpoint."""
        self._open = None
        group.ended.set()
        group.db.close()


class _Again(Exception):
    """The writer was displaced, so whatever it returned or raised does not count."""


def _displace(group: _Group) -> None:
    """Commits without the writer that is at work, which keeps the connection until it notices."""
    driver = group.driver
    with driver.guard:
        try:
            # This is refused while a writing statement has rows left to give.
            driver.execute("SAVEPOINT displacing")
        except sqlite3.Error:
            return
        try:
            driver.execute("ROLLBACK TO writer")
            driver.execute("COMMIT")
        except BaseException as failure:
            group.fail(failure)
        driver.is_displaced = True
    group.ended.set()
