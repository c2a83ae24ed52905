"""Metrics, limits, stopping, pruning, and the databases that a process must refuse."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx2
import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from stepwell.app import App
from stepwell.core.errors import Refusal
from stepwell.db.schema import metadata
from stepwell.maintenance.metrics import serve_metrics
from stepwell.operations import pruning
from stepwell.registry import FEATURES
from tests.support.browser import visitor
from tests.support.oauth import Host
from tests.support.servers import cli, free_port
from tests.support.steps import save_tool, start, tool_step
from tests.support.time_travel import later
from tests.support.world import World, eventually
from tests.tasks.office import Office


def scrape(port):
    text = httpx2.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=60).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(each.name, *(value for _, value in sorted(each.labels.items()))): each.value for each in samples}


def test_metrics_count_calls_and_what_is_open(world):
    with serve_metrics(world.app.invoker, "127.0.0.1", port := free_port()):
        office = Office(world)
        office.request()
        office.manager.call("submit_task", record_id=office.task(), payload={"_action": "reject"})
        save_tool(world, http={"url": "https://prices.invalid/"})
        before = scrape(port)
        start(world.operator, tool_step())
        office.requester.refused("a name of the caller's")
        found = scrape(port)
    assert found["stepwell_calls_total", "mcp", "OK", "start_workflow"] == 2
    assert found["stepwell_calls_total", "mcp", "NOT_FOUND", "unknown"] == 1
    assert found["stepwell_call_seconds_count", "start_workflow"] == 3
    assert (found["stepwell_runs_running",], found["stepwell_database_up",]) == (2, 1)
    assert [found["stepwell_open_steps", state] for state in ("task", "working", "failed")] == [1, 1, 0]
    assert found["stepwell_background_waiting",] == before["stepwell_background_waiting",] + 1


def test_metrics_go_on_when_the_database_fails(lite):
    lite.services.write(lambda ctx: ctx.db.execute(sa.text("DROP TABLE sw_open_steps")))
    with serve_metrics(lite.app.invoker, "127.0.0.1", port := free_port()):
        assert scrape(port)["stepwell_database_up",] == 0


def test_the_metrics_port_has_the_limits_on_requests(lite, monkeypatch):
    with serve_metrics(lite.app.invoker, "127.0.0.1", port := free_port()):
        headers = {f"x-{n}": "x" * 20_000 for n in range(4)}
        assert (
            httpx2.get(f"http://127.0.0.1:{port}/metrics", headers=headers, trust_env=False).status_code
            == 431
        )
        monkeypatch.setattr("stepwell.core.limits.ARRIVAL_SECONDS", 0.05)
        with socket.create_connection(("127.0.0.1", port), timeout=60) as silent:
            assert silent.recv(1) == b""


def test_metrics_have_their_own_port_and_the_limits_can_be_set(lite, launch):
    limits = ("--calls-per-minute", 1, "--sign-ins-per-minute", 1, "--registrations-per-minute", 1)
    server = launch(lite, "--metrics-port", port := free_port(), *limits)
    assert visitor(server).get("/metrics").status_code == 404
    taken = cli(lite, "serve", "--port", 0, "--metrics-port", port)
    assert taken.returncode == 1 and "--metrics-port" in taken.stderr and "is serving" not in taken.stderr

    ann, bob = lite.person("ann"), lite.person("bob")
    assistant, api = server.mcp(ann), server.rest(ann)
    assistant.call("list_workflows")
    over_mcp, over_rest = assistant.refused("list_workflows"), api.get("/me")
    assert over_mcp["code"] == over_rest.json()["error"]["code"] == "RATE_LIMITED" and over_mcp["retry_after"]
    assert server.rest(bob).get("/me").is_success

    def sign_in(address):
        browser = visitor(server, x_forwarded_for=address)
        return browser.submit("/sign-in", page="/sign-in", email=ann.email, password="a wrong password")

    first, again, other = map(sign_in, ("192.0.2.1", "192.0.2.1", "192.0.2.2"))
    assert first.status_code == other.status_code == 401
    for limited in (over_rest, again, Host(server, bob).register()):
        assert limited.status_code == 429 and 0 < int(limited.headers["retry-after"]) <= 60
    found = scrape(port)
    assert found["stepwell_calls_total", "rest", "RATE_LIMITED", "get_me"] == found["stepwell_servers",] == 1


def test_stopping_ends_long_polls_and_lets_calls_finish(lite, launch):
    save_tool(lite, workers={"roles": ["admin"]})
    boss, run = lite.service("boss", "admin"), Office(lite).request()
    server = launch(lite, "--metrics-port", port := free_port())
    assistant, api = server.mcp(boss), server.rest(boss)
    assistant.tools()
    body = json.dumps({"name": "Renamed"}).encode()
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", server.port)) as slow:
        head = f"Host: localhost\r\nAuthorization: Bearer {boss.token()}\r\nContent-Length: {len(body)}"
        slow.sendall(
            f"PATCH /api/v1/account HTTP/1.1\r\n{head}\r\nContent-Type: application/json\r\n\r\n".encode()
        )
        # Both ask for longer than calls are given to finish, so they are answered early or cut off.
        reading = pool.submit(assistant.call, "read_workflow_run", run_id=run["run_id"], wait_seconds=25)
        taking = pool.submit(api.post, "/jobs/take", json={"tool_id": "tool:quote", "wait_seconds": 25})
        polls = {("stepwell_call_seconds_count", name) for name in ("read_workflow_run", "take_job")}
        eventually(lambda: polls <= scrape(port).keys())
        server.process.terminate()
        assert reading.result()["status"] == "running" and taking.result().json() == {"job_id": None}
        slow.sendall(body)
        assert slow.makefile("rb").read().startswith(b"HTTP/1.1 200")
    assert server.process.wait() == 0 and "ERROR" not in server.log
    assert lite.operator.call("get_me")["account"]["name"] == "Renamed"


def test_the_chores_remove_all_that_has_expired(world, serve, monkeypatch):
    server, ann = serve(world), world.person("ann")
    host = Host(server, ann)
    host.connect(), host.code(), host.register()
    visitor(server).submit("/sign-in", page="/sign-in", email=ann.email, password="a wrong password")
    for number in range(5):
        world.operator.call("invite_person", email=f"{number}@example.com", idempotency_key=str(number))
    lasting = ann.token()
    names = ("ledger", "credentials", "links", "oauth_connections", "oauth_clients", "password_failures")

    def rows_after_chores():
        for chore in (chore for feature in FEATURES for chore in feature.chores):
            chore.handler(world.services)
        counts = [sa.select(sa.func.count()).select_from(metadata.tables[f"sw_{name}"]) for name in names]
        return world.services.read(lambda ctx: [ctx.db.scalar(count) for count in counts])

    monkeypatch.setattr(pruning, "ROWS_AT_ONCE", 2)
    assert rows_after_chores() == [5, 3, 5, 2, 2, 1]
    later(monkeypatch, days=400)
    with monkeypatch.context() as stopping:
        stopping.setattr(world.services.stopping, "is_set", lambda: True)
        assert rows_after_chores() == [5, 3, 5, 2, 2, 1]
    assert rows_after_chores() == [0, 1, 0, 0, 1, 0]
    assert world.app.authenticate(lasting, "mcp").id == ann.id


def test_a_database_keeps_to_its_first_key(world, tmp_path):
    url = world.services.database.url.render_as_string(hide_password=False)
    elsewhere = replace(world.settings, data=tmp_path / "elsewhere", database_url=url)
    with pytest.raises(Refusal, match=r"there is none in .*STEPWELL_SECRET_KEY"):
        App(elsewhere)
    assert list(elsewhere.data.iterdir()) == []
    with pytest.raises(Refusal, match="is another"):
        App(replace(elsewhere, secret_key="k" * 40))
    App(replace(elsewhere, secret_key=(world.settings.data / "server.key").read_text())).close()


def test_a_lost_key_is_replaced_as_the_manual_says(lite):
    token = lite.person("ann").token()
    (lite.settings.data / "server.key").unlink()
    lite.services.write(lambda ctx: ctx.db.execute(sa.text("DELETE FROM sw_server_key")))
    renewed = World(lite.settings)
    assert renewed.app.authenticate(token, "mcp").email == "ann@example.com"
    assert renewed.operator.call("get_evidence_key") != lite.operator.call("get_evidence_key")
    renewed.app.close()
