"""Running effects and chores. DBOS is one per process, and so is a started `Runner`."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from typing import cast

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from stepwell.core import clock
from stepwell.core.background import Background, background
from stepwell.core.ids import new_id
from stepwell.core.interruption import Interrupted, interruption
from stepwell.core.jsondata import JsonObject
from stepwell.effects import rows
from stepwell.effects.dropping import about_this_effect
from stepwell.effects.faults import is_outage
from stepwell.effects.queue import (
    APPLICATION,
    APPLICATION_VERSION,
    CHORE_WORKFLOW,
    EFFECT_WORKFLOW,
    EffectQueue,
)
from stepwell.effects.shares import LANES
from stepwell.effects.starter import Starter
from stepwell.effects.timetable import Timetable
from stepwell.operations.context import Context, Services
from stepwell.operations.faults import cause_of
from stepwell.operations.feature import Chore, Feature
from stepwell.operations.leases import SERVERS, Leases

log = logging.getLogger("stepwell")

MOST_TRIES = 4
# A try counts only if the database can store that it failed, so these are not used up while that is away.
MOST_TRIES_IN_OUTAGES = 12
_BEATS_PER_LEASE = 6
_LONGEST_BACK_OFF = 300
_GRACE_SECONDS = 3
# The clock may be set meanwhile.
_LONGEST_WAIT_FOR_A_CHORE = 5
# A chore's finished row is what stops a second server from doing the same due time again.
_KEEP_FINISHED = timedelta(minutes=10)


class _Unfinished(BaseException):
    """DBOS records no outcome for this, so the effect stays pending and is taken over."""


class Runner:
    def __init__(self, services: Services, queue: EffectQueue, features: Sequence[Feature]) -> None:
        self._services = services
        self._queue = queue
        chores = (
            *(chore for feature in features for chore in feature.chores),
            Chore("effects.prune", "*/5 * * * *", lambda _: self.prune()),
            Chore("effects.restart_pauses", "* * * * *", lambda _: self.restart_pauses()),
        )
        self._chores = {chore.name: chore for chore in chores}
        self._beat_seconds = services.settings.lease_seconds / _BEATS_PER_LEASE
        self._id = new_id()
        self._leases = Leases(services.database, services.settings.lease_seconds)
        self._alive = ExitStack()
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="stepwell-heartbeat", daemon=True)
        self._timekeeper = threading.Thread(target=self._queue_chores, name="stepwell-chores", daemon=True)

    def start(self) -> None:
        # With a handler in place DBOS adds none of its own, and its warnings join our log.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        self._dbos = DBOS(config=self._config())

        @DBOS.workflow(name=EFFECT_WORKFLOW, max_recovery_attempts=None)
        def effect(lane: str, name: str, payload: JsonObject, failures: int) -> None:
            self._run(partial(self._run_effect, name, payload, failures))

        @DBOS.workflow(name=CHORE_WORKFLOW, max_recovery_attempts=None)
        def chore(due: str, name: str) -> None:
            self._run(partial(self._run_chore, name))

        register = self._queue.client.register_queue
        queues = {lane: register(lane, worker_concurrency=places) for lane, places in LANES.items()}
        self._starter = Starter(self._services, self._dbos, queues, self._id)
        self._services.write(lambda ctx: rows.adopt_shareless(ctx.db))
        self._alive.enter_context(self._leases.held(SERVERS, self._id))
        DBOS.listen_queues([])
        DBOS.launch()
        self._queue.wake_starter = self._starter.wake
        self._starter.start()
        self._watcher.start()
        self._timekeeper.start()

    def stop(self, interrupt: Callable[[], None]) -> None:
        """Takes no more work, and gives what is running a moment to finish before calling `interrupt`."""
        self._stopping.set()
        self._queue.wake_starter = None
        for stop in self._dbos.background_thread_stop_events:
            stop.set()
        self._starter.stop(1)
        self._wait_until_idle(_GRACE_SECONDS)
        interrupt()
        self._wait_until_idle(1)
        self._watcher.join(_GRACE_SECONDS)
        self._timekeeper.join(1)
        DBOS.destroy(destroy_registry=True)
        try:
            self._alive.close()
        except Exception:
            log.exception("Could not hand over background work; it is taken over when its lease ends")

    def prune(self, older_than: timedelta = _KEEP_FINISHED) -> None:
        while self._services.write(lambda ctx: rows.delete_finished(ctx.db, older_than)):
            if self._stopping.is_set():
                break
        self._leases.prune()

    def restart_pauses(self) -> None:
        pausing = {name for name, effect in self._queue.effects.items() if effect.pauses}
        self._services.write(lambda ctx: rows.restart_pauses(ctx.db, pausing))

    def _config(self) -> DBOSConfig:
        database = self._queue.database
        return {
            "name": APPLICATION,
            "application_version": APPLICATION_VERSION,
            "executor_id": self._id,
            "system_database_url": database.url.render_as_string(),
            "system_database_engine": database.writer,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "enable_otlp": False,
            "log_level": "WARNING",
            # We use no notifications, but stopping waits for their listener to finish its sleep.
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.1,
        }

    def _run(self, work: Callable[[], None]) -> None:
        effect_id = str(DBOS.workflow_id)
        running = self._starter.running[effect_id]
        # Outside DBOS's context a handler may queue effects, without the commit that a step costs.
        context = contextvars.Context()
        context.run(background.set, Background(effect_id, running.share.account_id))
        context.run(interruption.set, running.interruption)
        with suppress(Interrupted):
            context.run(work)

    def _run_effect(self, name: str, payload: JsonObject, failures: int) -> None:
        if name == rows.NOTHING:
            return
        effect = self._queue.effects[name]
        try:
            effect.handler(self._services, payload)
            return
        except Exception as raised:
            fault = raised
        if self._stopping.is_set():
            raise _Unfinished
        if failures + 1 < (MOST_TRIES_IN_OUTAGES if is_outage(fault) else MOST_TRIES):
            pause = min(2**failures, _LONGEST_BACK_OFF)
            log.error("The effect %s failed, and is tried again in %d s", name, pause, exc_info=fault)
            try:
                self._services.write(partial(self._queue_again, name, payload, failures + 1, pause))
            except Exception:
                raise _Unfinished from None
        else:
            log.error("The effect %s failed %d times, and is given up", name, failures + 1, exc_info=fault)
            # Even with nothing to record, it is given up only if the database is there.
            give_up = effect.give_up or (lambda *_: None)
            try:
                self._services.write(lambda ctx: give_up(ctx, payload, cause_of(fault)))
            except Exception as raised:
                if is_outage(raised):
                    raise _Unfinished from None
                log.exception("The failure of the effect %s could not be recorded", name)

    def _queue_again(self, name: str, payload: JsonObject, failures: int, pause: float, ctx: Context) -> None:
        share = self._starter.running[cast(Background, background.get()).effect_id].share
        at = ctx.now + timedelta(seconds=pause)
        self._queue.enqueue(ctx.db, share, about_this_effect(ctx), name, payload, at, failures)

    def _queue_chores(self) -> None:
        timetable = Timetable({name: chore.cron for name, chore in self._chores.items()}, clock.now())
        while not self._stopping.wait(min(timetable.seconds_to_next(clock.now()), _LONGEST_WAIT_FOR_A_CHORE)):
            try:
                for name, due in timetable.due(clock.now()):
                    with self._services.write_turn(), self._queue.database.write() as db:
                        self._queue.put_chore(db, name, due)
                    self._starter.wake()
            except Exception as fault:
                log.warning("A chore could not be queued: %s", fault)
                self._stopping.wait(_LONGEST_WAIT_FOR_A_CHORE)

    def _run_chore(self, name: str) -> None:
        try:
            if chore := self._chores.get(name):
                chore.handler(self._services)
        except Exception:
            log.exception("The chore %s failed, and is done again at its next time", name)

    def _watch(self) -> None:
        while True:
            try:
                self._leases.renew(SERVERS, self._id)
                self._take_over()
            except Exception as fault:
                log.warning("The heartbeat failed: %s", fault)
            if self._stopping.wait(self._beat_seconds):
                return

    def _take_over(self) -> None:
        """Queues again the work of silent processes, and our own that a database fault let drop."""
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        # Read second, as a process beats before it takes any work.
        with self._services.database.read() as db:
            living = self._leases.living(db, SERVERS) | {self._id}
        if gone := {each.executor_id for each in pending if each.executor_id} - living:
            taken = DBOS.recover_workflows(sorted(gone))
            log.info("Took over %d effects from servers that have stopped", len(taken))
            self._starter.wake()
        for each in pending:
            is_stale = abs(time.time() - (each.updated_at or 0) / 1000) > self._beat_seconds
            is_ours = each.executor_id == self._id
            if is_ours and is_stale and each.workflow_id not in self._starter.running:
                DBOS.resume_workflow(each.workflow_id, queue_name=each.queue_name)

    def _wait_until_idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._starter.running and time.monotonic() < deadline:
            time.sleep(0.01)
