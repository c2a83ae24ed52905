import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
import sqlalchemy as sa
from dbos import DBOS

from stepwell.app import App
from stepwell.core import clock
from stepwell.core.settings import Settings
from stepwell.effects.runner import MOST_TRIES, MOST_TRIES_IN_OUTAGES, Runner
from stepwell.effects.shares import LANES
from stepwell.operations.feature import Chore, Effect, Feature, in_transaction
from stepwell.registry import FEATURES
from tests.support.freezing import freeze
from tests.support.world import eventually, new_database


@pytest.fixture
def settings(backend, tmp_path):
    with new_database(backend) as url:
        yield Settings(data=tmp_path, database_url=url, lease_seconds=3)


@contextmanager
def app_with(settings, *effects, chores=(), start=True):
    with closing(App(settings, [*FEATURES, Feature(effects=effects, chores=chores)])) as app:
        if start:
            app.start()
        yield app


def queue(app, name, at=None, **payload):
    app.services.write(lambda ctx: ctx.queue(name, payload, at))


def noting(seen, name="note", lane="quick"):
    return Effect(name, lambda _, payload: seen.append(payload), lane)


def test_an_effect_runs_only_if_its_transaction_commits(settings):
    seen = []

    def fail(ctx):
        ctx.queue("note", {"n": 1})
        raise ZeroDivisionError

    with app_with(settings, noting(seen), start=False) as app:
        with pytest.raises(ZeroDivisionError):
            app.services.write(fail)
        queue(app, "note", n="đề")
    assert seen == []
    with app_with(settings, noting(seen)):
        eventually(lambda: seen)
    assert seen == [{"n": "đề"}]


def test_timers_wait_for_their_time_and_hold_no_threads(settings):
    fired = []
    with app_with(settings, Effect("timer", lambda *_: fired.append(clock.now()))) as app:
        threads, due = threading.active_count(), clock.now() + timedelta(seconds=1)
        app.services.write(lambda ctx: [ctx.queue("timer", {}, due + timedelta(days=1)) for _ in range(200)])
        queue(app, "timer", due)
        eventually(lambda: fired)
        assert threading.active_count() < threads + 20
    assert len(fired) == 1
    assert fired[0] >= due


def test_an_effect_that_raises_is_tried_again_and_may_queue_others(settings, caplog):
    tries, seen = [], []

    def flaky(services, payload):
        tries.append(time.monotonic())
        if len(tries) == 1:
            raise OSError("disk full")
        services.write(lambda ctx: ctx.queue("note", payload))

    with app_with(settings, Effect("flaky", flaky), noting(seen)) as app:
        queue(app, "flaky", n=1)
        assert eventually(lambda: seen) == [{"n": 1}]
    assert tries[1] - tries[0] >= 1
    assert "disk full" in caplog.text


@pytest.mark.parametrize(
    ("error", "given_up"),
    [
        (KeyError("secret"), True),
        (sa.exc.OperationalError(None, None, EOFError()), False),
    ],
)
def test_an_effect_that_keeps_failing_is_given_up_unless_the_database_is_away(
    tmp_path, monkeypatch, error, given_up
):
    monkeypatch.setattr("stepwell.effects.runner._LONGEST_BACK_OFF", 0)
    tries, ends = [], []

    def failing(_, payload):
        tries.append(payload)
        if len(tries) <= 6:
            raise error
        ends.append("done")

    effect = Effect("bad", failing, give_up=lambda _ctx, _payload, cause: ends.append(cause))
    with app_with(Settings(tmp_path), effect) as app:
        queue(app, "bad")
        [end] = eventually(lambda: ends)
    assert (len(tries), "KeyError" in end, "secret" in end) == (4 if given_up else 7, given_up, False)


@pytest.mark.parametrize(("fault", "most"), [("idle", MOST_TRIES), ("cut off", MOST_TRIES_IN_OUTAGES)])
def test_an_effect_that_ends_its_own_connection_is_given_up(tmp_path, monkeypatch, fault, most):
    monkeypatch.setattr("stepwell.effects.runner._LONGEST_BACK_OFF", 0)
    tries, ends = [], []

    def work(ctx, payload):
        tries.append(payload)
        if fault == "idle":
            ctx.db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 10")
            select.select([ctx.db.connection.dbapi_connection.fileno()], [], [], 60)
        ctx.db.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    effect = Effect("slow", in_transaction(work), give_up=lambda _ctx, _payload, cause: ends.append(cause))
    with new_database("postgres") as url, app_with(Settings(tmp_path, url), effect) as app:
        queue(app, "slow")
        eventually(lambda: ends)
    assert len(tries) == most


def test_an_effect_is_not_lost_when_its_retry_cannot_be_stored(settings, monkeypatch):
    tries = []

    def flaky(services, payload):
        tries.append(payload)
        if len(tries) == 1:
            monkeypatch.setattr(services.queue, "enqueue", lambda *_: 1 / 0)
            raise OSError("disk full")

    with app_with(settings, Effect("flaky", flaky)) as app:
        queue(app, "flaky")
        eventually(lambda: len(tries) == 2)


def test_a_full_lane_holds_up_no_other(settings):
    held, seen, release = [], [], threading.Event()

    def hold(_, payload):
        held.append(payload)
        release.wait()

    with app_with(settings, Effect("hold", hold, "bulk"), noting(seen)) as app:
        for n in range(10):
            queue(app, "hold", n=n)
        eventually(lambda: held)
        queue(app, "note")
        eventually(lambda: seen)
        running = len(held)
        release.set()
        eventually(lambda: len(held) == 10)
    assert running == LANES["bulk"]


def test_finished_work_is_pruned_and_waiting_work_is_not(settings):
    seen = []
    with app_with(settings, noting(seen)) as app:
        queue(app, "note")
        queue(app, "note", clock.now() + timedelta(days=1))
        eventually(lambda: DBOS.list_workflows(name="effect", status="SUCCESS"))
        runner = Runner(app.services, app.services.queue, ())
        runner.prune()
        assert DBOS.list_workflows(name="effect", status="SUCCESS")
        runner.prune(timedelta(seconds=-1))
        assert not DBOS.list_workflows(name="effect", status="SUCCESS")
        assert DBOS.list_workflows(name="effect", status="DELAYED")


OTHER_PROCESS = """
import sys, time
from pathlib import Path
from stepwell.app import App
from stepwell.core.settings import Settings
from stepwell.operations.feature import Chore, Effect, Feature

def hang(*_):
    print("hanging", flush=True)
    time.sleep(600)

def tick(_):
    with open(sys.argv[1] + "/ticks", "a") as file:
        print(file=file)

feature = Feature(effects=[Effect("note", hang)], chores=[Chore("tick", "* * * * * *", tick)])
app = App(Settings(Path(sys.argv[1]), sys.argv[2] or None, lease_seconds=6), [feature])
app.start()
print("started", flush=True)
time.sleep(600)
"""


@contextmanager
def other_process(settings):
    command = [sys.executable, "-c", OTHER_PROCESS, str(settings.data), settings.database_url or ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["died", "froze"])
def test_the_work_of_a_process_is_taken_over_only_once_it_is_silent(settings, fate):
    seen = []
    with other_process(settings) as other, app_with(settings, noting(seen), start=False) as app:
        assert other.stdout.readline() == "started\n"
        queue(app, "note", n=1)
        assert other.stdout.readline() == "hanging\n"
        app.start()
        time.sleep(1)
        assert seen == []
        freeze(app.services, other)
        other.send_signal(fate)
        assert eventually(lambda: seen) == [{"n": 1}]


@pytest.mark.slow
def test_processes_start_together_and_do_a_chore_once_for_each_due_time(settings):
    ticks = settings.data / "ticks"
    with other_process(settings) as one, other_process(settings) as two:
        assert [one.stdout.readline(), two.stdout.readline()] == ["started\n"] * 2
        both_up = len(ticks.read_text()) if ticks.exists() else 0
        eventually(lambda: ticks.exists() and len(ticks.read_text()) >= both_up + 4)
    with app_with(settings, start=False) as app:
        queued = [each.input["args"] for each in app.services.queue.client.list_workflows(name="chore")]
    due_times = {due for due, name in queued if name == "tick"}
    assert len(ticks.read_text()) <= len(due_times)


def test_opening_an_app_again_does_not_import_dbos(lite):
    code = (
        "import sys; from pathlib import Path; from stepwell.app import App, Settings;"
        "App(Settings(Path(sys.argv[1]))).close(); sys.exit('dbos' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, lite.settings.data]).returncode == 0


def test_a_chore_that_fails_is_done_again_at_its_next_time(tmp_path):
    tries = []
    with app_with(Settings(tmp_path), chores=[Chore("bad", "* * * * * *", lambda _: tries.append(1) / 0)]):
        eventually(lambda: len(tries) >= 2)
