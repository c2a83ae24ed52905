"""`--command`: a judge or a test command that lives as long as the process."""

import json
import sys

import psutil
import pytest

from tests.support.servers import cli, stdio
from tests.support.steps import read
from tests.support.world import eventually

PYTEST = f"tool:tests={sys.executable} -B -m pytest -q -p no:cacheprovider -p no:schemathesis"
FIX = {
    "id": "workflow:fix",
    "job": "Fix a bug",
    "mcp": True,
    "steps": [
        {
            "id": "fix",
            "do": "Fix it.",
            "submit": {"type": "object", "required": ["what"]},
            "checks": [
                {
                    "says": "The tests pass",
                    "kind": "tested",
                    "tool_id": "tool:tests",
                    "expr": "result.exit_code == 0",
                }
            ],
        }
    ],
}


def repository(folder, cents="int(price * 100)"):
    folder.mkdir(exist_ok=True)
    (folder / "cart.py").write_text(f"def cents(price):\n    return {cents}\n")
    (folder / "test_cart.py").write_text(
        "from cart import cents\n\ndef test_cents():\n    assert cents(19.99) == 1999\n"
    )
    return folder


def begin(assistant, workflow=FIX):
    assistant.call("save_workflow", workflow=workflow)
    run = assistant.call("start_workflow", workflow_id="workflow:fix")
    return {"run_id": run["run_id"], "step_id": "fix", "output": {"what": "It is fixed. 1 passed in 0.31s"}}


def test_a_claimed_fix_is_refused_with_pytests_own_output_and_the_real_one_admitted(lite, tmp_path):
    here, elsewhere = repository(tmp_path / "here"), repository(tmp_path / "elsewhere", "1999")
    with (
        stdio(lite, "--command", PYTEST, cwd=here) as assistant,
        stdio(lite, "--command", PYTEST, cwd=elsewhere) as other,
    ):
        answer = begin(assistant)
        refused = assistant.refused("submit_workflow_step", **answer)
        assert refused["code"] == "OUTPUT_REFUSED" and "assert 1998 == 1999" in refused["message"]
        stuck = other.call("submit_workflow_step", **answer)["step"]["runs_tool"]["error"]
        assert "started in the folder here" in stuck and str(tmp_path) not in stuck
        repository(here, "round(price * 100)")
        assert assistant.call("submit_workflow_step", **answer)["status"] == "completed"
    (file := tmp_path / "run.json").write_text(
        json.dumps(lite.operator.call("get_evidence", run_id=answer["run_id"]))
    )
    assert "verdicts of judges and tools (2) as recorded" in cli(None, "verify", file).stdout
    assert "tool:tests" not in str(lite.operator.call("list_tools"))


def sleeper(tmp_path):
    (script := tmp_path / "sleep.py").write_text(
        "import os, time\nprint('begun', flush=True)\n"
        f"with open(r'{tmp_path / 'pid'}', 'w') as file: file.write(str(os.getpid()))\ntime.sleep(600)"
    )
    return f"tool:tests={sys.executable} -S {script}"


@pytest.mark.slow
def test_a_command_that_never_ends_leaves_its_cause_and_admits_nothing(lite, tmp_path):
    with stdio(lite, "--command", sleeper(tmp_path), "--command-timeout", "2") as assistant:
        view = assistant.call("submit_workflow_step", **begin(assistant))
    assert "did not end within its timeout of 2 s. begun" in view["step"]["runs_tool"]["error"]
    assert view["next_call"]["arguments"]["run_again"] is True
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.slow
def test_a_process_that_is_killed_while_checking_loses_nothing(lite, tmp_path):
    with stdio(lite, "--command", sleeper(tmp_path), "--lease-seconds", "2") as assistant:
        answer = begin(assistant)
        assistant.portal.start_task_soon(assistant.client.call_tool, "submit_workflow_step", answer)
        pid = tmp_path / "pid"
        command = psutil.Process(int(eventually(lambda: pid.exists() and pid.read_text())))
        command.parent().kill(), command.kill()
    passing = f"tool:tests={sys.executable} -c pass"
    with stdio(lite, "--command", passing, "--lease-seconds", "2") as assistant:
        eventually(
            lambda: "has ended" in (read(lite.operator, answer["run_id"])["step"]["runs_tool"]["error"] or "")
        )
        done = assistant.call("submit_workflow_step", run_id=answer["run_id"], step_id="fix", run_again=True)
    assert done["result"] == {"fix": answer["output"]}


def test_a_judge_and_an_agents_step_are_served_too(lite):
    judge = f"""agent:judge={sys.executable} -c 'print("{{\\"reason\\": \\"Sound\\", \\"pass\\": true}}")'"""
    writer = f"""agent:writer={sys.executable} -c 'print("{{\\"what\\": 1}}")'"""
    judged = {"says": "It is sound", "kind": "judged", "show": {"What": {"from": ["this", "what"]}}}
    workflow = FIX | {"steps": [FIX["steps"][0] | {"agent": "writer", "checks": [judged]}]}
    with stdio(lite, "--command", judge, "--command", writer) as assistant:
        run_id = begin(assistant, workflow)["run_id"]
        assert assistant.call("read_workflow_run", run_id=run_id, wait_seconds=25)["result"] == {
            "fix": {"what": 1}
        }


@pytest.mark.parametrize(
    ("flag", "words"), [("tests=pytest", "is not an id"), ("tool:tests=no-such-program", "not found")]
)
def test_a_flag_that_cannot_work_is_refused_at_the_start(lite, flag, words):
    done = cli(lite, "mcp", "--command", flag)
    assert done.returncode and words in done.stderr
