"""Running effects and chores. DBOS is one per process, and so is a started `Runner`."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, error

from stepwell.core import clock
from stepwell.core.jsondata import JsonObject
from stepwell.db.outages import find_outage
from stepwell.effects.heartbeat import Heartbeat
from stepwell.effects.queue import APPLICATION, APPLICATION_VERSION, EFFECT_WORKFLOW, EffectQueue
from stepwell.operations.context import Services
from stepwell.operations.faults import cause_of
from stepwell.operations.feature import Chore, Feature

log = logging.getLogger("stepwell")


class Lane(NamedTuple):
    at_once: int
    """How many of its effects one process runs at a time."""
    poll_seconds: float
    """Work queued here wakes its lane. Polling finds due timers and what other processes queued,
    and is most of what an idle server costs."""


LANES = {
    "quick": Lane(8, 0.5),
    "outbound": Lane(64, 1),
    "bulk": Lane(1, 2),
    "bulk_outbound": Lane(8, 3),
    "chores": Lane(2, 3),
}
MOST_TRIES = 4
_BEATS_PER_LEASE = 6
_LONGEST_BACK_OFF = 300
_GRACE_SECONDS = 3
# A chore's finished row is what stops a second server from doing the same due time again.
_KEEP_FINISHED = timedelta(minutes=10)
_PRUNED_AT_ONCE = 500


class _Unfinished(BaseException):
    """DBOS records no outcome for this, so the effect stays pending and is taken over."""


class Runner:
    def __init__(self, services: Services, queue: EffectQueue, features: Sequence[Feature]) -> None:
        self._services = services
        self._queue = queue
        self._effects = {effect.name: effect for feature in features for effect in feature.effects}
        self._chores = {chore.name: chore for feature in features for chore in feature.chores}
        self._chores["effects.prune"] = Chore("effects.prune", "*/5 * * * *", lambda _: self.prune())
        self._beat_seconds = services.settings.lease_seconds / _BEATS_PER_LEASE
        self._heartbeat = Heartbeat(services.database, services.settings.lease_seconds)
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="stepwell-heartbeat", daemon=True)

    def start(self) -> None:
        # With a handler in place DBOS adds none of its own, and its warnings join our log.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        self._dbos = DBOS(config=self._config())

        @DBOS.workflow(name=EFFECT_WORKFLOW, max_recovery_attempts=None)
        def effect(lane: str, name: str, payload: JsonObject, failures: int) -> None:
            # Outside DBOS's context a handler may queue effects, without the commit that a step costs.
            contextvars.Context().run(self._run_effect, lane, name, payload, failures)

        @DBOS.workflow(name="chore", max_recovery_attempts=None)
        def chore(due: datetime, name: str) -> None:
            contextvars.Context().run(self._run_chore, name)

        for lane, (at_once, poll_seconds) in LANES.items():
            self._queue.client.register_queue(
                lane, worker_concurrency=at_once, polling_interval_sec=poll_seconds
            )
        self._heartbeat.beat()
        DBOS.launch()
        # DBOS has no public hook for the moment when a lane has room again.
        self._running = self._dbos._active_workflows_set
        self._running.on_idle = self._refill
        self._queue.wake_lane = self._wake
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "workflow_fn": chore,
                    "schedule": schedule.cron,
                    "context": name,
                    "queue_name": "chores",
                }
                for name, schedule in self._chores.items()
            ]
        )
        for lane in LANES:
            self._wake(lane)
        self._watcher.start()

    def stop(self, interrupt: Callable[[], None]) -> None:
        """Takes no more work, and gives what is running a moment to finish before calling `interrupt`."""
        self._stopping.set()
        self._queue.wake_lane = None
        for stop in self._dbos.background_thread_stop_events:
            stop.set()
        self._wait_until_idle(_GRACE_SECONDS)
        interrupt()
        self._wait_until_idle(1)
        self._watcher.join(_GRACE_SECONDS)
        DBOS.destroy(destroy_registry=True)
        try:
            self._heartbeat.leave()
        except Exception:
            log.exception("Could not hand over background work; it is taken over when its lease ends")

    def prune(self, older_than: timedelta = _KEEP_FINISHED) -> None:
        before = clock.format_time(clock.now() - older_than)
        while not self._stopping.is_set() and (
            finished := DBOS.list_workflows(
                status="SUCCESS",
                completed_before=before,
                limit=_PRUNED_AT_ONCE,
                load_input=False,
                load_output=False,
            )
        ):
            DBOS.delete_workflows([each.workflow_id for each in finished])
        self._heartbeat.prune()

    def _config(self) -> DBOSConfig:
        database = self._queue.database
        return {
            "name": APPLICATION,
            "application_version": APPLICATION_VERSION,
            "executor_id": self._heartbeat.id,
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

    def _wake(self, lane: str) -> None:
        with suppress(error.DBOSException):  # It is stopping.
            DBOS.wake_queue(lane)

    def _refill(self, finished_id: str) -> None:
        """Wakes a lane that was full, as work may be waiting. Several may finish at once, hence half."""
        prefix = finished_id.partition(":")[0]
        lane = prefix if prefix in LANES else "chores"
        if self._running.count_for_queue(lane) + 1 >= LANES[lane].at_once // 2:
            self._wake(lane)

    def _run_effect(self, lane: str, name: str, payload: JsonObject, failures: int) -> None:
        effect = self._effects[name]
        try:
            effect.handler(self._services, payload)
            return
        except Exception as raised:
            fault = raised
        if self._stopping.is_set():
            raise _Unfinished
        # An outage of the database is no reason to give up.
        if failures + 1 < MOST_TRIES or find_outage(fault):
            pause = min(2 ** min(failures, 10), _LONGEST_BACK_OFF)
            log.error("The effect %s failed, and is tried again in %d s", name, pause, exc_info=fault)
            try:
                with self._queue.database.write() as db:
                    at = clock.now() + timedelta(seconds=pause)
                    self._queue.enqueue(db, lane, name, payload, at, failures + 1)
            except Exception:
                raise _Unfinished from None
        else:
            log.error("The effect %s failed %d times, and is given up", name, failures + 1, exc_info=fault)
            try:
                if give_up := effect.give_up:
                    self._services.write(lambda ctx: give_up(ctx, payload, cause_of(fault)))
            except Exception as raised:
                if find_outage(raised):
                    raise _Unfinished from None
                log.exception("The failure of the effect %s could not be recorded", name)

    def _run_chore(self, name: str) -> None:
        try:
            if chore := self._chores.get(name):
                chore.handler(self._services)
        except Exception:
            log.exception("The chore %s failed, and is done again at its next time", name)

    def _watch(self) -> None:
        while True:
            try:
                self._heartbeat.beat()
                self._take_over()
            except Exception as fault:
                log.warning("The heartbeat failed: %s", fault)
            if self._stopping.wait(self._beat_seconds):
                return

    def _take_over(self) -> None:
        """Queues again the work of silent processes, and our own that a database fault let drop."""
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        # Read second, as a process beats before it takes any work.
        living = self._heartbeat.living() | {self._heartbeat.id}
        if gone := {each.executor_id for each in pending if each.executor_id} - living:
            taken = DBOS.recover_workflows(sorted(gone))
            log.info("Took over %d effects from servers that have stopped", len(taken))
            for lane in LANES:
                self._wake(lane)
        long_ago = (time.time() - self._beat_seconds) * 1000
        for each in pending:
            ours = each.executor_id == self._heartbeat.id and (each.updated_at or 0) < long_ago
            if ours and not self._running.is_active(each.workflow_id):
                DBOS.resume_workflow(each.workflow_id, queue_name=each.queue_name)

    def _wait_until_idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._running.activeList() and time.monotonic() < deadline:
            time.sleep(0.01)
