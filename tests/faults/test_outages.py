"""What callers are told while the database is out of service, and that one server gets over it alone."""

import sqlite3
from contextlib import closing, contextmanager
from functools import partial

import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.db.outages import find_outage
from tests.faults.cluster import new_cluster
from tests.faults.fleet import full_disk
from tests.support.graphs import graph_document
from tests.support.records import add, define, field, found
from tests.support.servers import ServerProcess
from tests.support.world import World, eventually

WAIT = graph_document([{"id": "rest", "kind": "wait", "config": {"for": "PT2S"}}], [])


@contextmanager
def stopped(cluster):
    cluster.stop()
    try:
        yield
    finally:
        cluster.start()


@pytest.fixture
def cluster(backend):
    if backend == "sqlite":
        yield None
        return
    with new_cluster() as cluster:
        yield cluster


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_callers_are_told_to_try_again_and_the_server_recovers(cluster, tmp_path):
    world = World(Settings(tmp_path, cluster and cluster.url, lease_seconds=3))
    with closing(world.app), ServerProcess(world) as server:
        define(world, "memo", field("text"))
        world.operator.call("save_workflow", workflow=WAIT)
        ann = world.person("ann", "admin")
        rest, assistant = server.rest(ann), server.rest(ann.token("mcp"))
        memo = {"fields": {"text": "kept"}}
        create = partial(rest.post, "/entities/memo/records", json=memo, headers={"Idempotency-Key": "k"})
        call = {"name": "create_record", "arguments": {"entity_id": "memo", **memo}}
        run_id = rest.post("/runs", json={"workflow_id": WAIT["id"]}).json()["run_id"]

        with stopped(cluster) if cluster else full_disk([server.process], len(server.log) + 8000):
            cause, refused = "is not answering" if cluster else "disk may be full", create()
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
            assert cause in refused.json()["error"]["message"]
            told = assistant.post(
                "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            )
            assert (cause in told.text, told.headers["Retry-After"]) == (True, "5")
            if cluster:
                page = server.rest().get(server.url, headers={"Cookie": "stepwell_session=aft_any"})
                assert (page.status_code, "database is full or not answering" in page.text) == (503, True)
            else:
                assert rest.get(f"/runs/{run_id}").is_success
            # SQLite's heartbeat has a file of its own, which is small enough to be written still.
            eventually(lambda: ("The heartbeat failed" if cluster else "OperationalError") in server.log)

        assert [create().status_code, create().status_code] == [201, 201]
        assert found(ann, "memo", "text") == ["kept"]
        later = rest.post("/runs", json={"workflow_id": WAIT["id"]}).json()["run_id"]
        for each in (run_id, later):
            eventually(lambda each=each: rest.get(f"/runs/{each}").json()["status"] == "completed")
        assert refused.headers["X-Request-Id"] in server.log


def test_a_write_that_fills_sqlite_midway_keeps_nothing(lite):
    """SQLite then ends the whole transaction by itself, so undoing the savepoint fails too."""
    define(lite, "memo", field("text", "long_text"))
    with lite.services.database.write() as db:
        db.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(Refusal, match="disk may be full"):
        add(lite.operator, "memo", text="x" * 60_000)
    with lite.services.database.write() as db:
        db.exec_driver_sql("PRAGMA max_page_count = 1000000")
    add(lite.operator, "memo", text="kept")
    assert found(lite.operator, "memo", "text") == ["kept"]


def test_a_faulty_query_is_no_outage(world):
    with pytest.raises((sa.exc.DBAPIError, sqlite3.Error)) as caught, world.services.database.read() as db:
        db.exec_driver_sql("SELECT nothing_of_the_kind")
    assert find_outage(caught.value) is None
