"""A real server that is stopped or killed in the middle of a tool's call."""

import signal
import threading

import pytest

from stepwell.runs.run import Run
from tests.support.freezing import freeze
from tests.support.sites import HANG, reply
from tests.support.steps import outcome, read, save_tool, start, tool_step
from tests.support.world import eventually, new_world


@pytest.fixture
def world(backend, site, tmp_path):
    site.seen.clear()
    with new_world(backend, tmp_path, allow_outbound=(site.place,), lease_seconds=2) as world:
        yield world


@pytest.mark.slow
def test_a_kill_between_an_idempotent_answer_and_its_admission_admits_once(world, site, launch):
    locked, answered = threading.Event(), threading.Event()

    def first(handler):
        locked.wait()
        reply({"total": 1}, connection="close")(handler)
        # The server hangs up once it has read the whole answer.
        handler.rfile.read()
        answered.set()

    def kill_while_it_waits_to_admit(ctx):
        Run.load(ctx, run_id, lock=True)
        locked.set()
        answered.wait()
        server.kill()

    save_tool(world, http={"url": site.on("/", first, reply({"total": 2}))}, idempotent=True)
    server = launch(world)
    run_id = start(world.operator, tool_step())
    eventually(lambda: site.seen)
    world.services.write(kill_while_it_waits_to_admit)
    assert read(world.operator, run_id)["admitted"] == []
    world.app.start()
    assert outcome(world.operator, run_id) == {"total": 2}
    assert len(read(world.operator, run_id)["admitted"]) == 1
    one, two = (seen.headers["Idempotency-Key"] for seen in site.seen)
    assert one == two


@pytest.mark.slow
def test_stopping_does_not_wait_for_a_tool_that_hangs_and_costs_it_no_retry(world, site, launch):
    http = {"url": site.on("/", HANG, reply({"total": 2})), "method": "GET"}
    save_tool(world, http=http, timeout="PT1H", retries=0)
    server = launch(world, "--lease-seconds", 3600)
    run_id = start(world.operator, tool_step())
    eventually(lambda: site.seen)
    server.stop()
    assert "Traceback" not in server.log
    world.app.start()
    assert outcome(world.operator, run_id) == {"total": 2}


def test_a_post_is_not_sent_again_after_a_kill_until_someone_asks(world, site, launch):
    save_tool(world, http={"url": site.on("/", HANG, reply({"total": 2}))})
    server = launch(world)
    run_id = start(world.operator, tool_step())
    eventually(lambda: site.seen)
    server.kill()
    world.app.start()
    assert "may have happened" in outcome(world.operator, run_id)["error"]
    assert len(site.seen) == 1
    world.operator.call("submit_workflow_step", run_id=run_id, step_id="quote", run_again=True)
    assert outcome(world.operator, run_id) == {"total": 2}


@pytest.mark.slow
def test_the_answer_of_a_server_that_was_taken_for_dead_frees_the_stuck_step(world, site, launch):
    stuck = threading.Event()
    late = site.on("/", lambda handler: stuck.wait() and reply({"total": 1})(handler))
    save_tool(world, http={"url": late}, timeout="PT1H")
    server = launch(world)
    run_id = start(world.operator, tool_step())
    eventually(lambda: site.seen)
    freeze(world.services, server.process)
    world.app.start()
    assert "may have happened" in outcome(world.operator, run_id)["error"]
    stuck.set()
    server.process.send_signal(signal.SIGCONT)
    assert eventually(lambda: read(world.operator, run_id)["result"]) == {"quote": {"total": 1}}
    assert len(site.seen) == 1
