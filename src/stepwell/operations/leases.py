"""Leases: until when a server, or a worker with a job, counts as alive.

Renewing one must not wait for other writes, or a long one would make the living look dead. So on PostgreSQL
it uses a reader's connection, and on SQLite, which has one write lock for each file, a small file of its own.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from threading import Lock, RLock, Thread

import sqlalchemy as sa
from sqlalchemy.schema import CreateTable

from stepwell.core import clock
from stepwell.db.database import Database, insert
from stepwell.db.schema import Time, column, table
from stepwell.operations.context import Services

log = logging.getLogger("stepwell")
SERVERS = "servers"
_RENEWALS_PER_LEASE = 6
_LONGEST = 16
"""A job's lease doubles at each take, up to this many times the usual length."""

leases = table(
    "leases",
    column("scope", primary_key=True, doc="Servers, providers, or a queue of jobs"),
    column("name", primary_key=True),
    column("until", Time),
)


class Leases:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._kept = Counter[tuple[str, str]]()
        self._keeper: Thread | None = None
        self._lock, self._writing = Lock(), RLock()

    def renew(self, scope: str, name: str, seconds: float | None = None) -> None:
        self._renew([(scope, name)], seconds or self._seconds)

    @contextmanager
    def kept(self, scope: str, name: str) -> Iterator[None]:
        """Keeps renewing a lease during the block, for the first time within a sixth of its length."""
        with self._lock:
            self._kept[scope, name] += 1
            if self._keeper is None:
                self._keeper = Thread(target=self._keep, name="stepwell-leases", daemon=True)
                self._keeper.start()
        try:
            yield
        finally:
            with self._lock:
                self._kept -= Counter([(scope, name)])

    @contextmanager
    def held(self, scope: str, name: str) -> Iterator[None]:
        """Takes a lease and keeps it during the block. Ending it then hands its work over at once."""
        self.renew(scope, name)
        with self.kept(scope, name):
            yield
        self.end((leases.c.scope == scope) & (leases.c.name == name))

    def living(self, db: sa.Connection, *scopes: str, margin: float = 0) -> set[str]:
        """Names the leases that last for more than `margin` seconds. `db` is any open transaction."""
        later = leases.c.until > clock.now() + timedelta(seconds=margin)
        query = sa.select(leases.c.name).where(leases.c.scope.in_(scopes), later, ~self._is_from_the_future())
        if not self._database.is_sqlite:
            return set(db.scalars(query))
        with self._engine.connect() as own:
            return set(own.scalars(query))

    def end(self, which: sa.ColumnElement[bool]) -> None:
        with self._writing, self._engine.begin() as db:
            db.execute(leases.delete().where(which))

    def prune(self) -> None:
        """Forgets the leases that are long over, in every scope."""
        self.end(leases.c.until < clock.now() - timedelta(seconds=self._seconds))

    def horizon(self) -> datetime:
        """Gives the time past which no lease reaches, unless the clock has been set back since."""
        return clock.now() + timedelta(seconds=self._seconds * _LONGEST) + clock.TOLERANCE

    def _is_from_the_future(self) -> sa.ColumnElement[bool]:
        return leases.c.until > self.horizon()

    @cached_property
    def _engine(self) -> sa.Engine:
        if not self._database.is_sqlite:
            return self._database.reader.execution_options(isolation_level="READ COMMITTED")
        url = self._database.url.set(database=f"{self._database.url.database}-leases")
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"timeout": 30})

        @sa.event.listens_for(engine, "engine_connect")
        def make_table(db: sa.Connection) -> None:
            # Each time, so that the file can be deleted.
            db.execute(CreateTable(leases, if_not_exists=True))
            db.commit()

        return engine

    def _renew(self, keys: Sequence[tuple[str, str]], seconds: float) -> None:
        with self._writing, self._engine.begin() as db:
            until = clock.now() + timedelta(seconds=seconds)
            longer = insert(db, leases).on_conflict_do_update(
                index_elements=["scope", "name"],
                set_={"until": until},
                where=(leases.c.until < until) | self._is_from_the_future(),
            )
            db.execute(longer, [{"scope": scope, "name": name, "until": until} for scope, name in keys])

    def _keep(self) -> None:
        while True:
            time.sleep(self._seconds / _RENEWALS_PER_LEASE)
            # Held from the listing on, so that a lease which has been ended is not renewed afterwards.
            with self._writing:
                with self._lock:
                    if not (keys := sorted(self._kept)):
                        self._keeper = None
                        return
                try:
                    self._renew(keys, self._seconds)
                except Exception as fault:
                    log.warning("Leases could not be renewed: %s", getattr(fault, "orig", fault))


def leases_of(services: Services) -> Leases:
    return services.shared(_leases)


def _leases(services: Services) -> Leases:
    return Leases(services.database, services.settings.lease_seconds)
