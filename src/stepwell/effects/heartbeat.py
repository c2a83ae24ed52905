"""Which processes are alive, so that the work of the others can be taken over."""

from datetime import timedelta

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.ids import new_id
from stepwell.db.database import Database, upsert
from stepwell.effects.tables import servers


class Heartbeat:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.id = new_id()
        self._database = database
        self._lease = timedelta(seconds=lease_seconds)

    def beat(self) -> None:
        with self._database.write() as db:
            upsert(db, servers, id=self.id, alive_until=clock.now() + self._lease)

    def living(self) -> set[str]:
        with self._database.read() as db:
            return set(db.scalars(sa.select(servers.c.id).where(servers.c.alive_until > clock.now())))

    def leave(self) -> None:
        """Hands over at once whatever this process leaves unfinished."""
        with self._database.write() as db:
            db.execute(servers.delete().where(servers.c.id == self.id))

    def prune(self) -> None:
        with self._database.write() as db:
            db.execute(servers.delete().where(servers.c.alive_until < clock.now() - self._lease))
