import shutil
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.engine.evidence.verify import verify
from stepwell.maintenance.backup import back_up, restore
from tests.support.pooler import postgres_url
from tests.support.servers import cli
from tests.support.sites import HANG, new_site, reply
from tests.support.steps import outcome, save_tool, start, tool_step
from tests.support.world import Actor, World, eventually, new_database, new_world
from tests.tasks.office import APPROVE, Office, quotes


@contextmanager
def writing(world):
    """Adds orders without a pause. Gives the list of those that were acknowledged."""
    done, added = threading.Event(), []

    def write():
        while not done.is_set():
            fields = {"item": f"Paper {len(added)}", "supplier": "A", "total": 1}
            world.operator.call("create_record", entity_id="purchase_order", fields=fields)
            added.append(fields["item"])
            done.wait(0.05)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            eventually(lambda: added or writer.done())
            yield added
        finally:
            done.set()
        writer.result()


@contextmanager
def copied(world, file, folder):
    """The settings of a restored copy, made as the manual says."""
    if world.settings.database_url is None:
        assert cli(world, "backup", file, fresh=True).returncode == 0
        assert cli(None, "restore", file, "--data", folder, fresh=True).returncode == 0
        assert {each.stat().st_mode & 0o777 for each in (file, *folder.iterdir())} == {0o600}
        yield replace(world.settings, data=folder)
        return
    if not shutil.which("pg_dump"):
        pytest.skip("needs PostgreSQL: pg_dump is not on the PATH")
    with new_database("postgres") as url:
        direct = postgres_url(world.services.database.url.database).render_as_string(hide_password=False)
        old, new = (each.replace("+psycopg", "") for each in (direct, url))
        subprocess.run(["pg_dump", "--format=custom", f"--file={file}", old], check=True)
        subprocess.run(
            ["pg_restore", "--no-owner", "--single-transaction", f"--dbname={new}", file], check=True
        )
        yield replace(world.settings, data=folder, database_url=url, secret_key=world.services.vault.key)


def test_a_copy_made_while_serving_finishes_the_runs_in_flight(backend, tmp_path, launch):
    with (
        new_site() as site,
        new_world(backend, tmp_path / "old", allow_outbound=(site.place,), lease_seconds=2) as world,
    ):
        office = Office(world)
        token, public_key = office.requester.token(), world.operator.call("get_evidence_key")["public_key"]
        with_manager = office.request()
        with_ai = office.requester.call(
            "start_workflow", workflow_id="workflow:purchase", input={"item": "Desks", "budget": 900}
        )
        save_tool(
            world,
            http={"url": site.on("/", HANG, reply({"total": 2}))},
            secret="hush",
            timeout="PT1H",
            idempotent=True,
        )
        server = launch(world)
        with_tool = start(world.operator, tool_step())
        eventually(lambda: site.seen)
        with writing(world) as added:
            before = set(added)
            with copied(world, tmp_path / "backup", tmp_path / "new") as settings:
                server.kill()
                new = World(settings)
                with closing(new.app):
                    new.app.start()
                    assert outcome(new.operator, with_tool) == {"total": 2}
                    assert [seen.headers["Authorization"] for seen in site.seen] == ["Bearer hush"] * 2
                    requester = Actor(new, new.app.authenticate(token, "mcp").id)
                    with_ai = requester.call(
                        "submit_workflow_step", run_id=with_ai["run_id"], step_id="quotes", output=quotes(800)
                    )
                    for run in (with_manager, with_ai):
                        finish(new, office, run, public_key)
                    assert before | {"Laptops", "Desks"} <= ordered_items(new)
                    assert ordered_items(new, filter={"search": "desks"}) == {"Desks"}


def finish(world, office, run, public_key):
    manager = replace(office.manager, world=world)
    manager.call("submit_task", record_id=run["step"]["task_id"], payload=APPROVE)
    eventually(lambda: world.operator.call("read_workflow_run", run_id=run["run_id"])["status"] != "running")
    evidence = world.operator.call("get_evidence", run_id=run["run_id"])
    assert verify(evidence, public_key).state.status == "completed"


def ordered_items(world, **more):
    items, page = set(), {"next_cursor": None}
    while not items or page.get("next_cursor"):
        arguments = {"entity_id": "purchase_order", "limit": 100, "cursor": page["next_cursor"], **more}
        page = world.operator.via("rest").call("search_records", **arguments)
        assert page["records"]
        items |= {each["fields"]["item"] for each in page["records"]}
    return items


@pytest.fixture
def file(lite, tmp_path):
    back_up(lite.settings, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def repacked(file, **changes):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, changes.get(name.rpartition(".")[2], content))


def other_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("notes.txt", "Hello")


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda file: file.write_bytes(b""), "is not a backup"),
        (lambda file: file.write_bytes(b"SQLite format 3\0"), "is not a backup"),
        (other_zip, "is not a backup"),
        (lambda file: file.write_bytes(b"PGDMP\1"), "pg_restore"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1000]), "damaged or cut short"),
        (lambda file: repacked(file, db=b"not a database" * 100), "damaged or cut short"),
        (lambda file: repacked(file, db=b""), "damaged or cut short"),
        (lambda file: repacked(file, key=b"k" * 40), "damaged or cut short"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(file, tmp_path, spoil, says):
    spoil(file)
    with pytest.raises(Refusal, match=says):
        restore(Settings(tmp_path / "new"), file)
    assert not any((tmp_path / "new").iterdir())


@pytest.mark.slow
def test_a_changed_byte_is_refused_or_harmless(file, tmp_path):
    good, refused = file.read_bytes(), 0
    restore(Settings(tmp_path / "good"), file)
    for place in [*range(0, 140, 3), *range(140, len(good), 3000), *range(len(good) - 140, len(good))]:
        file.write_bytes(good[:place] + bytes([good[place] ^ 0x81]) + good[place + 1 :])
        try:
            restore(Settings(folder := tmp_path / str(place)), file)
        except Refusal:
            refused += 1
        else:
            for name in ("stepwell.db", "server.key"):
                assert (folder / name).read_bytes() == (tmp_path / "good" / name).read_bytes()
    assert refused > 50


def test_a_backup_from_a_newer_release_is_refused(lite, tmp_path, monkeypatch):
    lite.services.write(lambda ctx: ctx.db.execute(sa.text("UPDATE sw_version SET version_num = '9999'")))
    with monkeypatch.context() as newer:
        newer.setattr("stepwell.db.migrate.revisions", lambda: ["9999"])
        back_up(lite.settings, tmp_path / "backup.zip")
    with pytest.raises(Refusal, match="newer release"):
        restore(Settings(tmp_path / "new"), tmp_path / "backup.zip")
    assert not any((tmp_path / "new").iterdir())


def test_nothing_is_ever_replaced_or_made_up(lite, file, tmp_path):
    (tmp_path / "stale").mkdir()
    (tmp_path / "stale" / "stepwell.db-wal").touch()
    for attempt, settings, path, says in [
        (restore, lite.settings, file, "replaces nothing"),
        (restore, Settings(tmp_path / "stale"), file, "replaces nothing"),
        (restore, Settings(tmp_path / "new", secret_key="k" * 40), file, "Unset it"),
        (back_up, lite.settings, file, "exists already"),
        (back_up, lite.settings, tmp_path / "no" / "b.zip", "no folder"),
        (back_up, Settings(tmp_path / "typo"), tmp_path / "b.zip", "no database"),
        (back_up, replace(lite.settings, secret_key="k" * 40), tmp_path / "b.zip", "is another"),
    ]:
        with pytest.raises(Refusal, match=says):
            attempt(settings, path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["backup.zip", "data", "new", "stale"]


def test_a_key_from_the_variable_and_a_database_elsewhere_go_along(tmp_path):
    old = Settings(tmp_path / "old", f"sqlite:///{tmp_path}/old.db", secret_key="k" * 40)
    World(old).app.close()
    back_up(old, tmp_path / "backup.zip")
    restore(new := Settings(tmp_path / "new", f"sqlite:///{tmp_path}/db/new.db"), tmp_path / "backup.zip")
    with closing(World(new).app) as app:
        assert app.services.vault.key == "k" * 40


def test_on_postgresql_a_backup_says_what_to_run(tmp_path):
    pytest.importorskip("psycopg")
    with pytest.raises(Refusal, match=r"pg_dump .*server key") as refused:
        back_up(Settings(tmp_path, "postgresql://u:hush@db.invalid/x"), tmp_path / "file")
    assert "hush" not in refused.value.message
