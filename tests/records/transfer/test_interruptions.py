"""An import beside other callers, and one that is killed."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import count

import pytest
import sqlalchemy as sa

from stepwell.records.transfer.saving import Saver
from tests.records.transfer.support import as_csv, counts, load, records, stored, transfer
from tests.support.servers import environment
from tests.support.world import eventually, new_world

# Enough for an import into an empty SQLite table to drop its indexes and build them again.
MANY = as_csv([["id", "name"], *([at, f"name{at}"] for at in range(1, 6001))])
KILLED_AFTER = """
import os, signal, sys
from stepwell.cli import main
from stepwell.records.transfer import planning
from stepwell.records.transfer import saving
owner, name = {"reading": (planning.Plan, "_take"), "writing": (saving.Saver, "write")}[sys.argv.pop()]
work = getattr(owner, name)
setattr(owner, name, lambda *given: (work(*given), os.kill(os.getpid(), signal.SIGKILL)))
main()
"""


def contents(world):
    """Every table, with its indexes and its count of rows."""
    with world.services.database.read() as db:
        inspector = sa.inspect(db)
        return {
            name: (
                sorted(index["name"] for index in inspector.get_indexes(name)),
                db.scalar(sa.select(sa.func.count()).select_from(sa.table(name))),
            )
            for name in inspector.get_table_names()
        }


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["reading", "writing"])
def test_a_killed_import_leaves_nothing_behind(world, operator, tmp_path, moment):
    (file := tmp_path / "items.csv").write_bytes(MANY)
    (scratch := tmp_path / "scratch").mkdir()
    before = contents(world)
    command = [sys.executable, "-c", KILLED_AFTER, "import", "item", file, moment]
    assert subprocess.run(command, env=environment(world, {"TMPDIR": scratch})).returncode == -signal.SIGKILL
    assert contents(world) == before and not list(scratch.iterdir())
    assert counts(load(operator, MANY)) == (6000, 0, 0)


def test_other_callers_write_all_through_an_import(operator):
    made = operator.call("create_record", entity_id="item", fields={"id": 0})
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(load, operator, MANY)
        for turn in count(1):
            operator.call("create_record", entity_id="item", fields={"id": -turn, "parent": 0})
            operator.call("update_record", record_id=made["record_id"], version=turn, fields={"count": turn})
            if importing.done():
                break
    assert counts(importing.result()) == (6000, 0, 0)
    assert operator.call("search_records", entity_id="item")["total"] == 6001 + turn


def test_while_rows_are_saved_readers_go_on_and_writers_wait(operator, monkeypatch):
    write, waiting = Saver.write, []

    def write_and_let_others_try(saver):
        write(saver)
        waiting.append(pool.submit(operator.call, "create_record", entity_id="item", fields={"id": 2}))
        eventually(waiting[0].running)
        assert pool.submit(records, operator).result() == [] and not waiting[0].done()

    monkeypatch.setattr(Saver, "write", write_and_let_others_try)
    with ThreadPoolExecutor(2) as pool:
        load(operator, "id\n1\n")
    assert waiting[0].result()["version"] == 1 and stored(operator, "id") == [1, 2]


def test_postgres_does_not_end_the_snapshot_of_a_long_file(tmp_path):
    connections, timeouts = set(), set()

    def look(stage, share):
        if stage in ("Reading", "Exporting"):
            [idle] = (each for each in connections if each.info.transaction_status.name == "INTRANS")
            timeouts.add((stage, *idle.execute("SHOW idle_in_transaction_session_timeout").fetchone()))

    with new_world("postgres", tmp_path / "data") as world:
        fields = [{"name": "id", "type": "integer"}]
        world.operator.call("save_entity", entity={"key": "item", "name": "Item", "fields": fields})
        sa.event.listen(
            world.services.database.reader.pool, "checkout", lambda each, *_: connections.add(each)
        )
        load(world.operator, "id\n1\n", progress=look)
        transfer(world.operator, "export_records", {"entity_id": "item"}, file=BytesIO(), progress=look)
    assert timeouts == {("Reading", "0"), ("Exporting", "0")}
