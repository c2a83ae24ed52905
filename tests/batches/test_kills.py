"""The triage example, through a real worker, with the server killed on the way."""

from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from stepwell.records.access.rights import Rights
from stepwell.records.write import writing
from stepwell.runs.tables import history, subjects
from tests.support import commands
from tests.support.servers import ServerProcess, cli, environment
from tests.support.world import eventually, new_world

TRIAGE = Path(__file__).parents[2] / "examples" / "triage.yaml"
CATEGORIES = ("billing", "bug", "question")
# A ticket's subject is its category and how sure the agent is to be.
SORT = ["sed", "-nE", r's/.*"subject":"(\w+) ([0-9.]+)".*/{"category":"\1","quote":"\1","confidence":\2}/p']
UNSURE_ONE_IN = 250


@contextmanager
def triage(backend, folder, count, command):
    with new_world(backend, folder / "data", lease_seconds=5) as world:
        assert cli(world, "apply", TRIAGE).returncode == 0
        tickets = world.services.write(lambda ctx: add_tickets(ctx, count), world.operator.caller)
        env = environment(None, {"STEPWELL_TOKEN": world.service("w", "triage_worker").token()})
        with ServerProcess(world) as server:
            words = [
                "worker",
                "--url",
                server.url,
                "--agent",
                "triager",
                "--concurrency",
                "4",
                "--",
                *command,
            ]
            with commands.start(*words, env=env, cwd=folder) as worker:
                try:
                    yield world.person("ann", "support"), server, tickets
                finally:
                    worker.terminate()


def add_tickets(ctx, count):
    """Gives each one's id with its right category."""
    rights, tickets = Rights.of(ctx), {}
    for number in range(1, count + 1):
        category = CATEGORIES[number % 3]
        subject = f"{category} {0.9 if number % UNSURE_ONE_IN else 0.5}"
        tickets[writing.create(rights, "ticket", {"number": number, "subject": subject})] = category
    return tickets


def begin(ann):
    batch_id = ann.call("batch_run_workflow", workflow_id="workflow:triage", filter={})["batch_id"]
    return lambda: ann.call("get_batch", batch_id=batch_id)["counts"]


def assert_one_run_and_one_update_each(ann, tickets):
    subjects_of_runs = ann.world.services.read(
        lambda ctx: ctx.db.scalars(sa.select(subjects.c.record_id)).all()
    )
    assert Counter(subjects_of_runs) == dict.fromkeys(tickets, 1)
    # An update that changes nothing leaves no version, so the runs' histories are counted too.
    filed = sa.select(history.c.run_id).where(
        history.c.kind == "admitted", history.c.step_id.startswith("file")
    )
    filings = Counter(ann.world.services.read(lambda ctx: ctx.db.scalars(filed).all()))
    assert list(filings.values()) == [1] * len(tickets)
    caller = ann.caller
    for record_id, category in tickets.items():
        record = ann.world.app.invoker.invoke(caller, "get_record", {"record_id": record_id})
        assert (record["version"], record["fields"]["category"]) == (2, category)


@pytest.mark.slow
@pytest.mark.timeout(2400)
@pytest.mark.parametrize(("database", "count"), [("sqlite", 5000), ("postgres", 500)])
def test_tickets_are_sorted_once_each_though_the_server_is_killed_twice(database, count, tmp_path):
    with triage(database, tmp_path, count, SORT) as (ann, server, tickets):
        counts, unsure = begin(ann), count // UNSURE_ONE_IN
        eventually(lambda: counts()["queued"] < count * 0.8, 1200, every=0.2)
        server.kill()
        assert counts()["queued"] > 0
        server.start()
        eventually(lambda: counts()["completed"] > count / 3, 1200, every=0.2)
        server.kill()
        assert counts()["completed"] < count - unsure
        server.start()
        eventually(lambda: counts()["completed"] == count - unsure, 1200, every=1)
        tasks = eventually(lambda: len(work := ann.call("find_work", limit=100)["work"]) == unsure and work)
        for task in tasks:
            prefilled = ann.call("get_task", record_id=task["record_id"])["prefill"]
            ann.call("submit_task", record_id=task["record_id"], payload={**prefilled, "_action": "confirm"})
        assert counts()["completed"] == count
        assert_one_run_and_one_update_each(ann, tickets)


@pytest.mark.slow
def test_a_batch_of_one_is_killed_while_its_job_is_with_the_worker(backend, tmp_path):
    held = ["sh", "-c", 'touch taken; until [ -e go ]; do sleep 0.02; done; exec "$@"', "sh", *SORT]
    with triage(backend, tmp_path, 1, held) as (ann, server, tickets):
        counts = begin(ann)
        eventually((tmp_path / "taken").exists)
        server.kill()
        (tmp_path / "go").touch()
        server.start()
        eventually(lambda: counts()["completed"] == 1)
        assert_one_run_and_one_update_each(ann, tickets)
