"""Queueing effects, in any process. DBOS is slow to import, so that waits until it is needed."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.background import background
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.db.database import Database
from stepwell.db.prepared import Prepared
from stepwell.effects.dbos_tables import migrate_dbos
from stepwell.effects.links import links
from stepwell.effects.shares import Share
from stepwell.operations.context import Context
from stepwell.operations.feature import About, Effect

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

# These names are stored with queued work, so changing one would strand it.
APPLICATION = "stepwell"
APPLICATION_VERSION = "1"
EFFECT_WORKFLOW = "effect"
CHORE_WORKFLOW = "chore"

_LINK = Prepared(sa.insert(links))


class EffectQueue:
    def __init__(self, database: Database, effects: Iterable[Effect]) -> None:
        self.database = database
        self.effects = {effect.name: effect for effect in effects}
        self.wake_starter: Callable[[], None] | None = None
        """Set while this process does background work."""
        migrate_dbos(database)

    def put(self, ctx: Context, name: str, payload: JsonObject, at: datetime | None) -> None:
        effect, work = self.effects[name], background.get()
        about = effect.about(ctx, payload)
        account_id = payload.get("account_id") or ctx.caller.account_id or (work.account_id if work else "")
        share = Share(effect.lane, account_id, about.share or name)
        self.enqueue(ctx.db, share, about, name, payload, at, failures=0)
        if wake_starter := self.wake_starter:
            ctx.after_commit.append(wake_starter)

    def enqueue(
        self,
        db: sa.Connection,
        share: Share,
        about: About,
        name: str,
        payload: JsonObject,
        at: datetime | None,
        failures: int,
    ) -> None:
        options = _options(EFFECT_WORKFLOW, effect_id := f"{share.lane}:{new_id()}", share)
        if at is not None and (delay := (at - clock.now()).total_seconds()) > 0:
            options["delay_seconds"] = delay
        self.client.enqueue_in_transaction(db, options, share.lane, name, payload, failures)
        if about.run_id:
            link = {"effect_id": effect_id, "name": name, "run_id": about.run_id, "step_id": about.step_id}
            _LINK.write(db, [{**link, "sent_key": about.sent_key}])

    def put_chore(self, db: sa.Connection, name: str, due: datetime) -> None:
        """Queues a chore, unless another server has done so for this due time."""
        time = clock.format_time(due)
        options = _options(CHORE_WORKFLOW, f"chores:{name}:{time}", Share("chores", "", name))
        self.client.enqueue_in_transaction(db, options, time, name)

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


def _options(workflow: str, workflow_id: str, share: Share) -> "EnqueueOptions":
    return {
        "workflow_name": workflow,
        "workflow_id": workflow_id,
        "queue_name": share.lane,
        "queue_partition_key": share.key,
        "app_version": APPLICATION_VERSION,
    }
