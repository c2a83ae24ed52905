import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stepwell import workflows
from stepwell.core import yamldata
from stepwell.core.jsondata import dumps
from tests.support.browser import review, visitor
from tests.support.graphs import check, graph_document, list_document, start, submit
from tests.support.servers import cli
from tests.tasks.office import APPROVE, Office, quotes, work
from tests.web.tangle import tangle

BUILT_IN = Path(workflows.__file__).parent / "builtin"
MARKUP = "<b>x</b> {0} {{ 1 }}"


def states(page):
    return page.evaluate(
        "Object.fromEntries([...document.querySelectorAll('li[data-state]')]"
        ".map((each) => [each.id.slice(5), each.dataset.state]))"
    )


@pytest.mark.slow
def test_a_purchase_is_followed_live_to_its_signature(lite, serve, browse, tmp_path):
    office, server = Office(lite), serve(lite)
    lite.app.start()
    assistant = server.mcp(office.requester)
    given = {"item": "Laptops", "budget": 9000}
    run = assistant.call("start_workflow", workflow_id="workflow:purchase", input=given, name="Ten laptops")
    page = browse(server, office.requester)
    page.goto(run["link"])
    expect(page.get_by_label("What to tell your assistant")).to_contain_text(run["run_id"])
    review(page, "run-waiting")

    answer = {"run_id": run["run_id"], "step_id": "quotes"}
    assistant.call("submit_workflow_step", **answer, output=quotes(8000))
    expect(page.locator("#step-quotes")).to_contain_text("requester@example.com through an assistant")
    expect(page.locator("#step-quotes .rules .success")).to_have_count(3)
    expect(page.locator("#step-quotes tbody tr")).to_have_count(3)
    expect(page.get_by_text("Offered to: manager")).to_be_visible()
    expect(page.get_by_role("link", name="Open the task")).to_have_count(0)

    rework = {"_action": "rework", "comment": MARKUP}
    office.manager.call("submit_task", record_id=work(office.manager)[0], payload=rework)
    expect(page.locator("#step-quotes .notice")).to_contain_text(MARKUP)
    expect(page.locator(".edge.taken.loop")).to_have_count(1)
    assert states(page)["manager"] == "pending"

    assistant.call("submit_workflow_step", **answer, round=2, output=quotes(7000))
    office.manager.call("submit_task", record_id=work(office.manager)[0], payload=APPROVE)
    office.sign(work(office.finance)[0])
    expect(page.locator("h1 + [role=status]")).to_have_text("Completed")
    assert [step for step, state in states(page).items() if state == "done"] == [
        "quotes",
        "manager",
        "finance",
        "order",
    ]
    expect(page.locator("#step-finance")).to_contain_text("Signed by finance@example.com")
    expect(page.locator("[data-live]")).to_have_count(0)
    review(page, "run-completed")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download evidence").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    saved = json.loads(file.read_bytes())
    assert file.read_text() == dumps(saved)
    assert saved["history"] == office.requester.call("get_evidence", run_id=run["run_id"])["history"]
    assert cli(lite, "verify", str(file)).returncode == 0

    page.get_by_role("link", name="History").click()
    expect(page.locator(".timeline > li")).to_have_count(len(saved["history"]))
    expect(page.locator(".timeline")).to_contain_text("Chose “Ask for other quotes”")
    review(page, "run-history")


@pytest.mark.slow
def test_a_tangled_run_shows_where_it_stands_and_is_walked_by_keyboard(lite, serve, browse):
    ann = lite.person("ann", "member")
    run = start(ann, tangle())
    for step in (
        "read",
        "classify",
        "search",
        "interview",
        "survey",
        "sift",
        "transcribe",
        "merge",
        "outline",
    ):
        submit(ann, run, step)
    for round_, go in ((1, 1), (2, 0)):
        submit(ann, run, "draft", round=round_)
        submit(ann, run, "critique", go, round=round_)
    for step in ("cost", "assess", "assemble"):
        submit(ann, run, step)
    page = browse(serve(lite), ann, phone=True)
    page.goto(run["link"])
    shown = states(page)
    assert [shown[each] for each in ("draft", "mitigate", "answer", "review", "build")] == [
        "done",
        "skipped",
        "skipped",
        "open",
        "pending",
    ]
    expect(page.get_by_role("link", name="Open the task")).to_have_attribute("href", f"/tasks/{work(ann)[0]}")
    page.locator(".graph").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="Review the case, Person, In progress")).to_be_in_viewport()
    review(page, "run-tangle")
    page.get_by_label("Show the whole graph").check()
    assert page.locator(".graph").evaluate(
        "(g) => g.scrollWidth + g.scrollHeight <= g.offsetWidth + g.offsetHeight"
    )
    review(page, "run-tangle-whole")
    page.get_by_label("Show the whole graph").uncheck()
    page.locator(".graph").focus()
    page.keyboard.press("Tab")
    expect(page.locator(".node").first).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("#step-read .round")).to_be_in_viewport()


@pytest.mark.slow
def test_a_research_run_shows_each_output_with_its_checks(lite, serve, browse):
    ann = lite.person("ann", "member")
    case = yamldata.load((BUILT_IN / "research-to-plan.test.yaml").read_text()).value["tests"][0]
    run = ann.call("start_workflow", workflow_id="workflow:l078-research-to-plan", input=case["input"])
    page = browse(serve(lite), ann)
    for answer in (each for each in case["answers"] if "refused_by" not in each):
        ann.call(
            "submit_workflow_step", run_id=run["run_id"], step_id=answer["step"], output=answer["output"]
        )
    page.goto(run["link"])
    assert list(states(page).values()) == ["done", "skipped", "done", "done"]
    expect(page.locator("#step-findings .rules li")).to_have_count(6)
    expect(page.locator("#step-findings .rules .success").first).to_contain_text("word for word")
    expect(page.locator("#step-findings")).to_contain_text("Tests took 19 minutes")
    review(page, "run-research")


def test_waits_timeouts_and_overdue_tasks_are_told(lite, serve, browse):
    ann = lite.person("ann", "member")
    human = {"assignees": {"starter": True}, "due": "PT1S", "escalate_to": {"roles": ["admin"]}}
    steps = [
        "first",
        {"id": "slow", "timeout": "PT1S"},
        {"id": "ask", "kind": "human", "config": human},
        {"id": "rest", "kind": "wait", "config": {"for": "P2D"}},
        {"id": "rare", "if": "steps.first.go > 5"},
    ]
    edges = [("first", each, "always") for each in ("slow", "ask", "rare")] + [("slow", "rest", "timeout")]
    lite.app.start()
    run = start(ann, graph_document(steps, edges))
    submit(ann, run, "first")
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    expect(page.get_by_text("is now also offered to: admin")).to_be_visible()
    expect(page.get_by_text("waits until")).to_be_visible()
    assert states(page) == {
        "first": "done",
        "slow": "timed_out",
        "ask": "open",
        "rest": "open",
        "rare": "skipped",
    }
    expect(page.locator("#step-rare")).to_contain_text("Only if steps.first.go > 5")
    review(page, "run-timers")


def test_a_form_that_is_sent_twice_acts_once(lite, serve):
    ann = lite.person("ann", "member")
    ann.call("save_workflow", workflow=list_document("one"))
    client = visitor(serve(lite), ann)

    def twice(action):
        sent = client.hidden()
        first, second = (client.post(action, data=sent) for _ in range(2))
        assert (first.status_code, second.status_code, first.url) == (200, 200, second.url)
        return first.url.path

    link = twice("/workflows/workflow:list/start")
    ann.call("submit_workflow_step", run_id=link.split("/")[-1], step_id="one", cannot_do="No access")
    twice(twice(f"{link}/retry") + "/cancel")
    assert [run["status"] for run in ann.call("find_runs")["runs"]] == ["cancelled", "failed"]
    late = client.submit(f"{link}/retry")
    assert (late.status_code, "data-refusal" in late.text) == (409, True)


def test_checks_are_not_claimed_where_they_were_not_applied(lite, serve):
    ann = lite.person("ann", "member")
    actions = [{"id": "yes", "label": "Yes"}, {"id": "no", "label": "No", "skip_form": True}]
    human = {"assignees": {"starter": True}, "form": {"type": "object"}, "actions": actions}
    rule = {"says": "All is well", "kind": "expr", "expr": "true"}
    step = {"id": "ask", "title": "Ask", "human": human, "checks": [rule]}
    client = visitor(serve(lite), ann)
    for action, claimed in (("yes", True), ("no", False)):
        run = start(ann, {"id": "workflow:ask", "job": "Ask", "steps": [step]})
        ann.call("submit_task", record_id=run["step"]["task_id"], payload={"_action": action})
        assert ("All is well" in client.get(run["link"]).text) == claimed

    gate = {**check("gate", "a", "this.go > 5"), "if": "this.go > 1"}
    run = start(ann, graph_document(["a", gate], [("a", "gate", "always")]))
    submit(ann, run, "a", 0)
    assert '<li class="success">' not in client.get(run["link"]).text


def test_a_stuck_tool_is_explained_retried_and_cancelled(lite, serve, browse):
    lite.operator.call(
        "save_entity", entity={"key": "note", "name": "Note", "fields": [{"name": "text", "type": "text"}]}
    )
    ann = lite.person("ann", "admin")
    given = {"record_id": "missing", "fields": {"text": "x"}}
    step = {"id": "file", "title": MARKUP, "run_tool": {"tool_id": "tool:records.update", "input": given}}
    lite.app.start()
    run = start(ann, {"id": "workflow:file", "job": "File it", "steps": [step]}, name=MARKUP)
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    expect(page.locator("#step-file")).to_have_attribute("data-state", "stuck")
    cause = ann.call("read_workflow_run", run_id=run["run_id"])["step"]["runs_tool"]["error"]
    expect(page.locator(".notice.warning")).to_contain_text(cause)
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert page.locator("b").count() == 0
    review(page, "run-stuck")

    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".toast")).to_have_text("Trying again.")
    page.get_by_role("button", name="Cancel run").click()
    page.get_by_label("Reason").fill("y" * 4001)
    page.locator("#cancel").get_by_role("button", name="Cancel run").click()
    expect(page.locator("[aria-invalid]")).to_have_value("y" * 4001)
    page.get_by_label("Reason").fill(MARKUP)
    review(page, "run-cancel")
    page.locator("#cancel").get_by_role("button", name="Cancel run").click()
    expect(page.locator(".notice")).to_contain_text(MARKUP)
    assert states(page) == {"file": "withdrawn"}
    assert "retried" in [
        entry["kind"] for entry in ann.call("get_run_history", run_id=run["run_id"])["history"]
    ]


@pytest.mark.slow
def test_a_failed_run_is_replaced_once(lite, serve, browse):
    ann = lite.person("ann", "member")
    run = start(ann, list_document("one", "two"))
    ann.call("submit_workflow_step", run_id=run["run_id"], step_id="one", cannot_do="No access")
    page = browse(serve(lite), ann, locale="vi-VN")
    page.goto(run["link"])
    assert states(page) == {"one": "failed", "two": "pending"}
    review(page, "run-failed-vi")
    page.get_by_role("button", name="Thử lại").click()
    page.locator("#confirm [value=yes]").click()
    page.locator(f".summary a[href='{run['link']}']").click()
    expect(page.locator(".notice a")).to_be_visible()
    expect(page.get_by_role("button", name="Thử lại")).to_have_count(0)


@pytest.mark.slow
def test_runs_are_filtered_and_paged(lite, serve, browse):
    ann, server = lite.person("ann", "member"), serve(lite)
    page = browse(server, ann)
    page.goto("/instances")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    review(page, "runs-empty")
    first = start(ann, list_document("one"), name="Đề xuất " + "x" * 150)
    submit(ann, first, "one")
    for number in range(50):
        ann.call("start_workflow", workflow_id="workflow:list", name=f"Order {number}")
    page.reload()
    ann.call("cancel_run", run_id=ann.call("find_runs")["runs"][0]["run_id"])
    expect(page.locator("tbody tr").first).to_contain_text("Cancelled")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    review(page, "runs")
    page.get_by_label("Search names and inputs").fill("de xuat")
    page.keyboard.press("Enter")
    page.wait_for_url("**query=de*")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Status").select_option("running")
    expect(page.get_by_text("No runs match")).to_be_visible()
    assert visitor(server, ann).get("/instances?status=odd").status_code == 422


@pytest.mark.parametrize("tail", ["", "/history", "/evidence"])
def test_a_run_is_hidden_from_others(lite, serve, tail):
    run = start(lite.person("ann", "member"), list_document("one"))
    assert visitor(serve(lite), lite.person("bob", "member")).get(run["link"] + tail).status_code == 404


def test_a_batch_is_followed_retried_and_cancelled(lite, serve, browse):
    ann = lite.person("ann", "admin")
    ann.call(
        "save_entity", entity={"key": "item", "name": "Item", "fields": [{"name": "kind", "type": "text"}]}
    )
    ann.call("save_workflow", workflow=list_document("one", subject={"entity": "item"}))
    for kind in "abcd":
        ann.call("create_record", entity_id="item", fields={"kind": kind})
    batch = ann.call("batch_run_workflow", workflow_id="workflow:list", filter={})
    page = browse(serve(lite), ann)
    page.goto(batch["link"])
    lite.app.start()
    expect(page.locator("#count-running strong")).to_have_text("4")
    done, failed, *_ = ann.call("find_runs")["runs"]
    submit(ann, done, "one")
    ann.call("submit_workflow_step", run_id=failed["run_id"], step_id="one", cannot_do=MARKUP)
    expect(page.locator(".list")).to_contain_text(MARKUP)
    expect(page.get_by_text("2 of 4 ended")).to_be_visible()
    review(page, "batch")
    for button, count in (("Retry failures", "#count-running"), ("Cancel batch", "#count-cancelled")):
        page.get_by_role("button", name=button).click()
        page.locator("#confirm [value=yes]").click()
        expect(page.locator(f"{count} strong")).to_have_text("3")
    page.locator("#count-completed").click()
    page.locator("tbody a").click()
    expect(page.locator(".summary a[href^='/records/']")).to_have_text("d")
    expect(page.get_by_role("link", name="A batch")).to_have_attribute("href", batch["link"])


def test_computed_values_and_the_output_are_shown(lite, serve):
    rule = {"says": "It is text", "kind": "expr", "expr": "type(this.word) == string"}
    step = {"id": "shout", "set": {"word": {"$expr": "'hi'.upperAscii()"}}, "checks": [rule]}
    document = list_document(output={"greeting": {"$text": "{{ steps.shout.word }} all"}}) | {"steps": [step]}
    ann = lite.person("ann", "member")
    link, client = start(ann, document)["link"], visitor(serve(lite), ann)
    assert all(words in client.get(link).text for words in (">HI<", ">HI all<", ">Passed<"))
    assert "Values computed" in client.get(f"{link}/history").text
    assert "greeting" in client.get("/workflows/workflow:list").text
