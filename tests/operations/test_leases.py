"""A long write costs no live worker or server its work."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta

import pytest

from stepwell.core import clock
from stepwell.db.database import Database
from stepwell.executors.jobs import bring_back_future_jobs, note_lapsed
from stepwell.operations.context import WRITES_AT_ONCE
from stepwell.operations.leases import SERVERS, Leases, leases_of
from tests.executors.test_jobs import WORKERS, new_worker, take
from tests.support.locks import long_write
from tests.support.steps import outcome, read, save_tool, start, tool_step
from tests.support.world import World, eventually


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the clock on, and lets the leases that are being kept be renewed at once."""
    now = [clock.now()]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    monkeypatch.setattr("stepwell.operations.leases._RENEWALS_PER_LEASE", 600)

    def pass_time(seconds):
        now[0] += timedelta(seconds=seconds)

    return pass_time


@pytest.fixture
def elsewhere(world):
    """Another process on the same data."""
    other = World(world.settings)
    with closing(other.app):
        yield other


@pytest.fixture
def taken(world, elsewhere, pass_time):
    worker, rival = new_worker(world), replace(new_worker(world, "rival"), world=elsewhere)
    save_tool(world, workers=WORKERS, idempotent=True)
    return start(world.operator, tool_step()), worker, take(worker)["job_id"], rival


def test_extending_a_lease_waits_for_no_writer(world, elsewhere, taken, serve, pass_time):
    run_id, worker, job_id, rival = taken
    rest = serve(world).rest(worker)
    with long_write(world):
        for _ in range(5):
            pass_time(20)
            assert rest.post(f"/jobs/{job_id}/extend").json() == {"job_id": job_id, "lease_seconds": 30}
    pass_time(29)
    note_lapsed(elsewhere.services)
    assert take(rival)["job_id"] is None
    assert read(world.operator, run_id)["step"]["runs_tool"]["error"] is None
    pass_time(40)
    assert take(rival)["job_id"]
    assert rest.post(f"/jobs/{job_id}/extend").status_code == 404


def test_a_job_stays_with_a_worker_whose_answer_is_queued(world, taken, serve, pass_time):
    run_id, worker, job_id, rival = taken
    rest, services, turns = serve(world).rest(worker), world.services, world.services.writers
    queue = f"{worker.caller.account_id}/tool:quote"
    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as ahead:
            for _ in range(WRITES_AT_ONCE // 2):
                ahead.enter_context(turns.blocking(worker.caller.account_id))
            finishing = pool.submit(rest.post, f"/jobs/{job_id}/finish", json={"output": {"total": 1}})
            eventually(lambda: turns.waiting)
            pass_time(100)
            eventually(lambda: services.read(lambda ctx: leases_of(services).living(ctx.db, queue)))
            assert take(rival)["job_id"] is None
        assert finishing.result().json()["admitted"]
    assert outcome(world.operator, run_id) == {"total": 1}


def test_a_heartbeat_waits_for_no_writer(world, pass_time):
    with closing(Database(world.settings)) as database:
        mine, theirs = Leases(world.services.database, 30), Leases(database, 30)

        def living():
            with database.read() as db:
                return theirs.living(db, SERVERS)

        with long_write(world), mine.held(SERVERS, "mine"):
            pass_time(100)
            assert eventually(living) == {"mine"}
        assert living() == set()


def test_a_job_that_was_taken_while_the_clock_was_a_day_ahead_lapses_in_time(world, pass_time):
    worker, rival = new_worker(world), new_worker(world, "rival")
    save_tool(world, workers=WORKERS, idempotent=True)
    pass_time(86_400)
    start(world.operator, tool_step())
    worker.call("extend_job", job_id=take(worker)["job_id"])
    start(world.operator)
    pass_time(-86_400)
    bring_back_future_jobs(world.services)
    assert [bool(take(rival)["job_id"]) for _ in range(3)] == [True, True, False]
