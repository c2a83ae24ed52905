"""When the starter may answer in a tool's place, and who is told that they did."""

import pytest
from playwright.sync_api import expect

from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.evidence.verify import verify
from tests.support.browser import review
from tests.support.graphs import GO, check, graph_document, list_document, start
from tests.support.steps import read, save_tool
from tests.tasks.office import PASSWORD

EXIT = {"$kind": "binding", "values": ["steps", "tests", "exit"]}
PASS = {"says": "The tests pass", "kind": "expr", "expr": "this.exit == 0"}


def ask(name, **given):
    return {
        "id": "next",
        "kind": "ask",
        "config": {"name": name, "input": {"do": "Go.", "submit": GO, **given}},
    }


def task(**config):
    return {"id": "next", "kind": "human", "config": {"assignees": {"starter": True}, **config}}


@pytest.mark.parametrize(
    ("following", "edge", "allowed"),
    [
        (ask("ai"), ("always",), True),
        (ask("ai", exit=EXIT), ("always",), True),
        (task(), ("when", "input.x"), True),
        (ask("agent:clerk", exit=EXIT), ("always",), False),
        (ask("tool:other", exit=EXIT), ("always",), False),
        (task(show={"Exit": EXIT}), ("always",), False),
        (task(assignees={"people": [EXIT]}), ("always",), False),
        (check("next", "tests", "true"), ("always",), False),
        (ask("ai") | {"if": "steps.tests.exit == 0"}, ("always",), False),
        (ask("ai") | {"if": "steps[input.name].exit == 0"}, ("always",), False),
        (ask("ai"), ("when", "this.exit == 0"), False),
        ({"id": "next", "kind": "wait", "config": {"until": EXIT}}, ("always",), False),
    ],
)
def test_by_default_only_if_nothing_but_the_starters_own_ai_reads_it(following, edge, allowed):
    tests = {"id": "tests", "kind": "ask", "config": {"name": "tool:tests"}}
    workflow = compile_workflow(graph_document([tests, following], [("tests", "next", *edge)]))
    assert ("tests" in workflow.overridable) == allowed


def test_a_later_check_relies_on_it_too():
    tests = {"id": "tests", "run_tool": {"tool_id": "tool:tests"}}
    document = list_document(tests, {"id": "next", "checks": [PASS | {"expr": "steps.tests.exit == 0"}]})
    assert compile_workflow(document).overridable == set()


def failed_tests(world, starter, **run_tool):
    save_tool(world, workers={"roles": ["admin"]})
    signing = {
        "assignees": {"starter": True},
        "show": {"Exit": {"from": ["steps", "tests", "exit"]}},
        "actions": [{"id": "ship", "label": "Ship", "sign": True}, {"id": "keep", "label": "Keep"}],
    }
    tests = {
        "id": "tests",
        "title": "Tests",
        "run_tool": {"tool_id": "tool:quote", **run_tool},
        "checks": [PASS],
    }
    steps = [tests, {"id": "approve", "human": signing}]
    run = start(starter, {"id": "workflow:ship", "job": "Ship it", "mcp": True, "steps": steps})
    worker = world.service("worker", "admin")
    worker.call(
        "finish_job", job_id=worker.call("take_job", tool_id="tool:quote")["job_id"], output={"exit": 1}
    )
    return {"run_id": run["run_id"], "step_id": "tests", "output": {"exit": 0}}


def test_failing_tests_cannot_be_declared_passed(world):
    ann = world.person("ann", "admin")
    answer = failed_tests(world, ann)
    assert read(ann, answer["run_id"])["step"]["runs_tool"]["allow_override"] is False
    assert ann.refused("submit_workflow_step", **answer).code == "FORBIDDEN"


def test_where_the_author_allows_it_the_task_the_last_reply_and_verify_say_so(world):
    ann = world.person("ann", "admin")
    answer = failed_tests(world, ann, allow_override=True)
    assert read(ann, answer["run_id"])["step"]["runs_tool"]["allow_override"] is True
    task_id = ann.call("submit_workflow_step", **answer)["step"]["task_id"]
    [told] = ann.call("submit_task", record_id=task_id, payload={"_action": "keep"})["replaced_tools"]
    assert (told["step_id"], told["by"]) == ("tests", ann.email) and "not from tool:quote" in told["warning"]
    assert read(ann, answer["run_id"])["replaced_tools"] == [told]
    verified = verify(ann.call("get_evidence", run_id=answer["run_id"]), None)
    assert ([each["step_id"] for each in verified.replaced_tools], verified.under_rules_1) == (["tests"], 0)


@pytest.mark.slow
def test_the_task_page_and_the_signing_page_say_so(lite, serve, browse):
    ann = lite.person("ann", "admin", password=PASSWORD)
    run = ann.call("submit_workflow_step", **failed_tests(lite, ann, allow_override=True))
    page = browse(serve(lite), ann)
    warning = page.get_by_text("The tool of “Tests” failed, and ann@example.com gave a result in its place")
    page.goto(f"/tasks/{run['step']['task_id']}")
    expect(warning).to_be_visible()
    review(page, "task-replaced-tool")
    page.get_by_role("button", name="Ship…").click()
    expect(page.get_by_label("Your password")).to_be_visible()
    expect(warning).to_be_visible()
    review(page, "sign-replaced-tool")
