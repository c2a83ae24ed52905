import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import environment

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def repository(tmp_path):
    """Its last commit changes two files."""
    folder = tmp_path / "repository"
    folder.mkdir()
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for price in ("cost", "cost * quantity  # đơn giá"):
        (folder / "price.py").write_text(f"total = {price}\n")
        (folder / "read me.md").write_text(f"The total is {len(price)}.\n")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Price"], check=True)
    return folder


def review(world, repository, *flags, env=None, midway=lambda: None):
    command = [sys.executable, EXAMPLES / "review_a_diff.py", "--pause", *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=repository, env=environment(world, env), **pipes) as script:
        printed = ""
        for line in script.stdout:
            printed += line
            if "press Enter" in line:
                midway()
                script.stdin.close()
    assert script.returncode == 0, printed
    _, read, findings, verdict = printed.split("== ")
    assert "price.py" in read and "no/such/file.py" in read
    assert "password = " in findings and "probably" in findings
    assert "Every finding is weighed" in verdict and "is completed: request_changes" in verdict
    return printed


@pytest.mark.slow
def test_a_review_over_http_survives_the_server_being_killed(world, launch, repository):
    server, token = launch(world), world.service("reviewer").token()

    def restart():
        server.kill()
        server.start()

    printed = review(world, repository, "--url", server.url, env={"STEPWELL_TOKEN": token}, midway=restart)
    assert "Connected with MCP 2026-07-28" in printed


def test_a_review_as_an_older_client(lite, serve, repository):
    flags = ("--url", serve(lite).url, "--protocol", "2025-06-18")
    printed = review(lite, repository, *flags, env={"STEPWELL_TOKEN": lite.person("ann").token()})
    assert "Connected with MCP 2025-06-18" in printed


@pytest.mark.slow
def test_a_review_over_stdio_is_done_by_the_local_owner(lite, repository):
    review(lite, repository, "--stdio")
    [run] = lite.operator.call("find_runs")["runs"]
    admitted = lite.operator.call("read_workflow_run", run_id=run["run_id"])["admitted"]
    assert [(each["by"], each["channel"]) for each in admitted] == [("owner@localhost", "mcp")] * 3


def test_the_debate_runs_both_sides_then_the_judge(lite, serve):
    assistant = serve(lite).mcp(lite.person("ann"))
    saved = assistant.call("save_workflow", workflow=json.loads((EXAMPLES / "debate.json").read_text()))
    run = assistant.call("start_workflow", workflow_id=saved["workflow_id"], input={"question": "Move?"})
    assert {step["step_id"] for step in run["open_steps"]} == {"pro", "con"}

    def submit(how, step_id, **output):
        return how("submit_workflow_step", run_id=run["run_id"], step_id=step_id, output=output)

    assert submit(assistant.refused, "judge", decision="yes", weighed=[])["code"] == "WRONG_STEP"
    submit(assistant.call, "con", reasons=["cost"])
    assert submit(assistant.refused, "pro", reasons=["space", "space"])["code"] == "OUTPUT_REFUSED"
    assert submit(assistant.call, "pro", reasons=["space", "light"])["step"]["given"] == {"against": ["cost"]}
    assert "cost" in submit(assistant.refused, "judge", decision="yes", weighed=["space", "light"])["message"]
    done = submit(assistant.call, "judge", decision="yes", weighed=["space", "light", "cost"])
    assert (done["status"], done["result"]["judge"]["decision"]) == ("completed", "yes")
