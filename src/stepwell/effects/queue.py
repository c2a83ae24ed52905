"""Queueing effects, in any process. DBOS is slow to import, so that waits until it is needed."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import Database, insert
from stepwell.effects.tables import dbos_releases

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

# These names are stored with queued work, so changing one would strand it.
APPLICATION = "stepwell"
APPLICATION_VERSION = "1"
EFFECT_WORKFLOW = "effect"


class EffectQueue:
    def __init__(self, database: Database, lanes: Mapping[str, str]) -> None:
        """`lanes` gives each effect's lane by its name."""
        self.database = database
        self.wake_lane: Callable[[str], None] | None = None
        """Set while this process does background work."""
        self._lanes = lanes
        _migrate_dbos(database)

    def put(self, db: sa.Connection, name: str, payload: JsonObject, at: datetime | None) -> None:
        self.enqueue(db, self._lanes[name], name, payload, at, failures=0)

    def wake(self, name: str) -> None:
        if wake_lane := self.wake_lane:
            wake_lane(self._lanes[name])

    def enqueue(
        self, db: sa.Connection, lane: str, name: str, payload: JsonObject, at: datetime | None, failures: int
    ) -> None:
        options: EnqueueOptions = {
            "workflow_name": EFFECT_WORKFLOW,
            "workflow_id": f"{lane}:{new_id()}",
            "queue_name": lane,
            "app_version": APPLICATION_VERSION,
        }
        if at is not None and (delay := (at - clock.now()).total_seconds()) > 0:
            options["delay_seconds"] = delay
        self.client.enqueue_in_transaction(db, options, lane, name, payload, failures)

    @cached_property
    def client(self) -> "DBOSClient":
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        # Lazy, or it would wait for the connection that the calling transaction holds.
        return DBOSClient(
            system_database_engine=self.database.writer,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
        )


def _migrate_dbos(database: Database) -> None:
    """Migrates the tables of DBOS. It takes a lock of its own, so processes may start together."""
    release = version("dbos")
    with database.read() as db:
        if db.scalar(sa.select(dbos_releases).where(dbos_releases.c.release == release)):
            return
    from dbos import DBOS

    DBOS.migrate(database.url.render_as_string(hide_password=False))
    with database.write() as db:
        db.execute(insert(db, dbos_releases).values(release=release).on_conflict_do_nothing())
