import sys
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest

from stepwell.core.errors import Refusal
from stepwell.executors.jobs import note_lapsed
from tests.support import commands
from tests.support.servers import cli, environment
from tests.support.steps import (
    agent_step,
    outcome,
    read,
    save_agent,
    save_tool,
    save_workflow,
    start,
    tool_step,
)
from tests.support.world import eventually, new_world

WORKERS = {"roles": ["runner"]}
# It does what its input says, and notes each start in the file `starts`.
OBEY = """
import json, os, sys, time
print(os.getpid(), file=open("starts", "a"), flush=True)
exec(json.load(sys.stdin)["do"])
"""


@pytest.fixture
def world(tmp_path):
    with new_world("sqlite", tmp_path / "data", lease_seconds=2) as world:
        world.operator.call("save_role", role={"key": "runner", "permissions": ["job.take"]})
        save_tool(world, workers=WORKERS)
        save_workflow(world.operator, tool_step(given={"do": {"from": ["input", "do"]}}))
        yield world


@pytest.fixture
def workers(world, tmp_path):
    token = world.service("w", "runner").token()

    def begin(server, *flags, script=OBEY, target=("--tool", "tool:quote")):
        words = ["worker", *target, *flags, "--", sys.executable, "-I", "-S", "-c", script]
        remote = {"STEPWELL_TOKEN": token, "STEPWELL_URL": server.url} if server else {}
        env = environment(None if server else world, remote)
        process = stack.enter_context(commands.start(*words, env=env, cwd=tmp_path))
        stack.callback(process.terminate)
        return process

    with ExitStack() as stack:
        yield begin


def order(world, do):
    return world.operator.call("start_workflow", workflow_id="workflow:w", input={"do": do})["run_id"]


def starts(folder):
    return (
        [int(pid) for pid in (folder / "starts").read_text().split()] if (folder / "starts").exists() else []
    )


def until(name):
    return f"while not os.path.exists('{name}'): time.sleep(0.02)\nprint('{{}}')"


def test_each_way_that_a_command_ends(world, serve, workers):
    save_tool(world, workers=WORKERS, timeout="PT3S")
    workers(serve(world), "--concurrency", "3")
    causes = {
        "time.sleep(600)": "timeout of 3 s",
        "print('x' * 99999, file=sys.stderr); sys.exit('no paper')": "xx\nno paper",
        "sys.stdout.buffer.write(b'\\0 hello')": "no valid JSON",
        "sys.stdout.buffer.write('{\"a\": \"café\"}'.encode('latin-1'))": "not UTF-8",
        "while True: print('x' * 9999); time.sleep(0.001)": "1 MiB",
        "print('\\1' * 1000000)": "4 MiB",
    }
    runs = {order(world, do): cause for do, cause in causes.items()}
    ours = order(world, "print('Done:', json.dumps({'env': [n for n in os.environ if 'STEPWELL_' in n]}))")
    assert outcome(world.operator, ours) == {"env": ["STEPWELL_IDEMPOTENCY_KEY", "STEPWELL_FILES"]}
    for run_id, cause in runs.items():
        error = outcome(world.operator, run_id)["error"]
        assert cause in error
        assert ("may have happened" in error) == (cause not in ("xx\nno paper", "no valid JSON"))


@pytest.mark.slow
def test_a_command_that_outlasts_its_lease_runs_once(world, serve, workers, tmp_path):
    workers(serve(world), "--concurrency", "2")
    assert outcome(world.operator, order(world, "time.sleep(5); print('{}')")) == {}
    assert len(starts(tmp_path)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("idempotent", [True, False])
def test_the_job_of_a_worker_that_died_goes_to_another_if_it_may(world, serve, workers, tmp_path, idempotent):
    save_tool(world, workers=WORKERS, idempotent=idempotent)
    server, run_id = serve(world), order(world, until("go"))
    first = workers(server)
    eventually(lambda: starts(tmp_path))
    first.kill()
    first.wait()
    (tmp_path / "go").touch()
    eventually(
        lambda: note_lapsed(world.services) or read(world.operator, run_id)["step"]["runs_tool"]["error"]
    )
    workers(server)
    assert outcome(world.operator, order(world, "print('{}')")) == {}
    ended = outcome(world.operator, run_id)
    assert ended == {} if idempotent else "may have happened" in ended["error"]
    assert len(starts(tmp_path)) == (3 if idempotent else 2)


@pytest.mark.slow
def test_a_worker_keeps_its_job_while_the_server_is_away(world, launch, workers, tmp_path):
    server, run_id = launch(world), order(world, until("go"))
    workers(server, "--concurrency", "2")
    eventually(lambda: starts(tmp_path))
    server.kill()
    (tmp_path / "go").touch()
    server.start()
    assert outcome(world.operator, run_id) == {}
    assert outcome(world.operator, order(world, "print('{}')")) == {}
    assert len(starts(tmp_path)) == 2


def test_a_reply_that_is_lost_loses_no_job(world, serve, workers, tmp_path):
    world.services.settings = replace(world.settings, lease_seconds=3600)
    cancelled, kept, takes = order(world, "print('{}')"), order(world, "print('{}')"), []

    def lose_replies(caller, operation, *_):
        """The first take's job is withdrawn before it is repeated, and the third take's is not."""
        takes.extend([operation] if operation == "take_job" else [])
        if operation == "take_job" and len(takes) in (1, 3):
            if len(takes) == 1:
                world.operator.call("cancel_run", run_id=cancelled)
            raise Refusal("INTERNAL", "The reply was lost.")

    world.app.invoker.observers.append(lose_replies)
    workers(serve(world))
    assert outcome(world.operator, kept) == {}
    assert len(starts(tmp_path)) == 1


def test_a_command_is_ended_with_its_step_or_its_worker(world, serve, workers, tmp_path):
    cancelled, kept = order(world, until("never")), order(world, until("never"))
    worker = workers(serve(world))
    eventually(lambda: starts(tmp_path))
    world.operator.call("cancel_run", run_id=cancelled)
    eventually(lambda: len(starts(tmp_path)) == 2)
    worker.terminate()
    assert worker.wait() == 0
    assert not any(map(psutil.pid_exists, starts(tmp_path)))
    assert read(world.operator, kept)["step"]["runs_tool"]["state"] == "working"


def test_an_agent_on_the_local_data_corrects_itself(world, workers):
    save_agent(world, workers=WORKERS)
    run_id = start(world.operator, agent_step())
    script = """import sys; print('So: {"total": %d}' % (5 if 'refused' in sys.stdin.read() else -1))"""
    workers(None, script=script, target=("--agent", "clerk"))
    assert outcome(world.operator, run_id) == {"total": 5}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--tool", "tool:quote"], "and a command"),
        (["--tool", "tool:quote", "--", "./missing.sh"], "was not found"),
        (["--tool", "tool:nope", "--", sys.executable, "--help"], "no such tool that workers run"),
    ],
)
def test_a_worker_that_cannot_work_says_so(world, words, advice):
    done = cli(world, "worker", *words)
    assert (done.returncode, advice in done.stderr) == (1, True), done.stderr
