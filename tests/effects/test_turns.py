"""Nobody's background work waits for anyone else's."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from stepwell.core.background import Background, background
from stepwell.core.turns import Turns
from stepwell.effects.shares import LANES
from stepwell.operations.context import BACKGROUND_WRITERS
from stepwell.operations.feature import Effect
from stepwell.runs import arrivals
from stepwell.triggers import changes
from tests.support.effects import queued
from tests.support.records import add, field
from tests.support.sites import new_site, reply
from tests.support.steps import outcome, read, save_tool, save_workflow, start, tool_step
from tests.support.time_travel import later
from tests.support.world import World, eventually, new_world


@pytest.fixture
def site():
    """Its page `hanging` answers nothing, and lists in `hung_up` the callers that have left."""
    with new_site() as site:

        def hang(handler):
            handler.close_connection = True
            handler.rfile.read()
            site.hung_up.append(handler.path)

        site.hanging, site.hung_up = site.on("/hang", hang), []
        yield site


@pytest.fixture
def world(backend, site, tmp_path):
    with new_world(backend, tmp_path, allow_outbound=(site.place,)) as world:
        save_tool(world, http={"url": site.hanging}, timeout="PT5M")
        yield world


@pytest.mark.slow
def test_hanging_calls_hold_up_no_other_tool_or_account_and_end_with_their_runs(world, site):
    boss, other, places = world.operator, world.add_account("other"), LANES["outbound"]
    save_workflow(boss, tool_step())
    hanging = [start(boss) for _ in range(places + 6)]
    world.app.start()
    eventually(lambda: len(site.seen) == places)

    quick = {
        "job": "Answer",
        "input_schema": {"type": "object"},
        "http": {"url": site.on("/", reply({"a": 1}))},
    }
    for actor, tool_id in ((boss, "tool:quick"), (other, "tool:quote")):
        actor.call("save_tool", tool={"id": tool_id, **quick})
        assert outcome(actor, start(actor, tool_step(tool_id), id="workflow:quick")) == {"a": 1}
    assert (len(site.seen), site.hung_up) == (places + 2, [])

    for run_id in reversed(hanging):
        boss.call("cancel_run", run_id=run_id)
    eventually(lambda: len(site.hung_up) == places and not queued(world))
    assert len(site.seen) == places + 2


@pytest.mark.parametrize("by", ["http", "mcp"])
def test_a_call_is_dropped_when_another_process_cancels_its_run(world, site, by):
    save_tool(world, timeout="PT5M", **{by: {"url": site.hanging} | ({"tool": "t"} if by == "mcp" else {})})
    run_id = start(world.operator, tool_step())
    world.app.start()
    eventually(lambda: site.seen)
    elsewhere = World(world.settings)
    with closing(elsewhere.app):
        elsewhere.operator.call("cancel_run", run_id=run_id)
    eventually(lambda: site.hung_up and not queued(world))
    assert len(site.seen) == 1


@pytest.mark.parametrize("closed", ["timed out", "withdrawn"])
def test_a_call_is_dropped_when_its_step_closes(world, site, closed, monkeypatch):
    call = {"id": "quote", "kind": "ask", "config": {"name": "tool:quote", "input": {}}}
    rival = {"id": "rival", "kind": "wait", "config": {"for": "PT1H"}}
    end = {"id": "end", "kind": "end", "config": {"outcome": "done"}}
    if closed == "timed out":
        steps, edge = [{**call, "timeout": "PT1H"}, end], {"from": "quote", "kind": "timeout"}
    else:
        steps, edge = [call, rival, end], {"from": "rival", "kind": "always"}
    world.app.start()
    run_id = start(world.operator, definition={"steps": steps, "edges": [{**edge, "to": "end"}]})
    eventually(lambda: site.seen)
    later(monkeypatch, hours=2)
    arrivals.catch_up(world.services, {"run_id": run_id})
    eventually(lambda: site.hung_up and not queued(world, "PENDING"))
    assert read(world.operator, run_id)["status"] == "completed"


def test_a_mail_is_dropped_with_its_run(world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        world.services.settings = replace(
            world.settings, smtp_url=f"smtp://127.0.0.1:{server.getsockname()[1]}"
        )
        mail = {"to": "ann@example.com", "subject": "Hello", "text": "Hello"}
        run_id = start(world.operator, tool_step("tool:mail.send", mail))
        world.app.start()
        with server.accept()[0] as line:
            line.settimeout(20)  # Less than the sender's own patience.
            line.sendall(b"220 ready\r\n")
            assert line.recv(1000).lower().startswith(b"ehlo")
            world.operator.call("cancel_run", run_id=run_id)
            assert line.recv(1000) == b""
    eventually(lambda: not queued(world))


def test_another_accounts_trigger_does_not_wait_behind_a_flood(world, monkeypatch):
    flooding, other, started = world.operator, world.add_account("other"), []
    step = {"id": "look", "title": "Look", "do": "Look.", "submit": {"type": "object"}}
    for actor, count in ((flooding, 40), (other, 1)):
        actor.call("save_entity", entity={"key": "item", "name": "Item", "fields": [field("name")]})
        save_workflow(actor, step, subject={"entity": "item"}, triggers=[{"on": "record_created"}])
        for _ in range(count):
            add(actor, "item")
    start_run = changes.start_run
    monkeypatch.setattr(
        changes, "start_run", lambda ctx, *rest: started.append(ctx.caller.id) or start_run(ctx, *rest)
    )
    world.app.start()
    eventually(lambda: len(started) == 41)
    assert started.index(other.id) < 5


@pytest.mark.parametrize("lane", ["quick", "bulk", "bulk_outbound"])
def test_what_an_effect_queues_counts_against_its_account(world, lane):
    held, release, other = [], threading.Event(), world.add_account("other")

    def spawn(services, payload):
        services.write(lambda ctx: [ctx.queue("hold", payload) for _ in range(payload["count"])])

    def hold(_, payload):
        held.append(payload["count"])
        release.wait()

    world.services.queue.effects |= {"spawn": Effect("spawn", spawn), "hold": Effect("hold", hold, lane)}
    world.app.start()
    try:
        world.services.write(lambda ctx: ctx.queue("spawn", {"count": 20}), world.operator.caller)
        eventually(lambda: len(held) == LANES[lane])
        world.services.write(lambda ctx: ctx.queue("spawn", {"count": 1}), other.caller)
        eventually(lambda: 1 in held)
        assert held == [20] * LANES[lane] + [1]
    finally:
        release.set()
    eventually(lambda: len(held) == 21)


def test_on_sqlite_a_write_waits_for_only_a_few_of_background_work(lite):
    services, order = lite.services, []

    def write(name, account=None):
        background.set(account and Background("", account))
        services.write(lambda _: order.append(name))

    def waiting():
        return services.background_writers.waiting + services.write_lock.waiting

    with ThreadPoolExecutor(32) as pool, services.write_turn():
        for number, writer in enumerate([*[("flood", "a")] * 30, ("other", "b"), ("caller",)], 1):
            pool.submit(write, *writer)
            eventually(lambda number=number: waiting() == number, every=0.001)
    assert order.index("caller") <= BACKGROUND_WRITERS
    assert order.index("other") <= 2 * BACKGROUND_WRITERS + 1


def test_a_thread_that_comes_straight_back_to_a_turnstile_goes_behind_those_waiting():
    turnstile, order = Turns(1), []

    def go(name):
        with turnstile.blocking():
            order.append(name)

    with ThreadPoolExecutor(1) as pool:
        with turnstile.blocking():
            pool.submit(go, "waiting")
            eventually(lambda: turnstile.waiting)
        go("back")
    assert order == ["waiting", "back"]
