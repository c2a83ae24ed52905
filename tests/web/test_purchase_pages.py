"""The purchase example in the browser, and signing."""

import hashlib
import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import review, visitor
from tests.support.servers import cli
from tests.tasks.office import APPROVE, PASSWORD, Office, human_workflow, quotes, work


@pytest.mark.slow
def test_a_purchase_from_its_start_form_to_a_signature_that_verifies(world, serve, browse, tmp_path):
    office, server = Office(world), serve(world)
    world.app.start()
    run_page = browse(server, office.requester)
    run_page.goto("/workflows/workflow:purchase/start")
    run_page.get_by_label("What to buy").fill("Máy chiếu")
    run_page.get_by_label("Budget").fill("9,000")
    run_page.get_by_role("button", name="Start", exact=True).click()
    run_page.wait_for_url("**/instances/*")
    run_page.evaluate("window.neverReloaded = true")

    assistant = server.mcp(office.requester)
    run = assistant.call("read_workflow_run", run_id=run_page.url.rpartition("/")[2])
    assistant.call(run["next_call"]["tool"], **run["next_call"]["arguments"], output=quotes(6000.5))
    expect(run_page.get_by_text("6,002.5")).to_be_attached()

    page = browse(server, office.manager)
    page.goto("/")
    page.get_by_role("link", name="Approve the purchase").click()
    expect(page.get_by_role("row")).to_have_text(["SupplierTotal", "A6,000.5", "B6,001.5", "C6,002.5"])
    page.get_by_label("Cost centre").select_option("IT")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("manager@example.com chose “Approve”.")).to_be_visible()

    page = browse(server, office.finance)
    page.goto("/")
    page.get_by_role("link", name="Sign for the spend").click()
    page.get_by_role("button", name="Sign…", exact=True).click()
    expect(page.get_by_role("definition")).to_contain_text(["Máy chiếu", "A", "6,000.5", "Sign"])
    page.get_by_label("Your password").fill(PASSWORD)
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_text("finance@example.com signed “Sign”.")).to_be_visible()

    expect(run_page.locator(".page-header")).to_contain_text("Completed")
    assert run_page.evaluate("window.neverReloaded")
    [order] = office.finance.call("search_records", entity_id="purchase_order")["records"]
    assert (order["fields"]["item"], order["fields"]["total"]) == ("Máy chiếu", "6000.50")

    with run_page.expect_download() as download:
        run_page.get_by_role("link", name="evidence").click()
    download.value.save_as(file := tmp_path / "run.json")
    [signed] = [entry for entry in json.loads(file.read_bytes())["history"] if entry["kind"] == "signed"]
    seen = '{"payload":{"_action":"approve"},"shown":{"Item":"Máy chiếu","Supplier":"A","Total":6000.5}}'
    assert (signed["by"], signed["channel"]) == (office.finance.email, "web")
    assert signed["digest"] == f"sha256:{hashlib.sha256(seen.encode()).hexdigest()}"
    key = world.operator.call("get_evidence_key")["public_key"]
    assert cli(None, "verify", file, "--public-key", key).returncode == 0


def test_the_requester_who_is_also_a_manager_is_refused_by_page(lite, serve):
    office, server = Office(lite), serve(lite)
    task_id = office.task()
    link, requester = f"/tasks/{task_id}", visitor(server, office.requester)
    assert requester.get(link).status_code == 404
    for roles, status in [(["manager"], 404), (["manager", "admin"], 403)]:
        lite.operator.call("update_principal", principal=office.requester.id, roles=roles)
        assert link not in requester.get("/work").text
        assert 'value="approve"' not in requester.get(link).text
        assert requester.submit(link, action="approve", **{"payload.cost_centre": "IT"}).status_code == status
        assert requester.submit(link, claim="").status_code == status
        assert requester.submit(f"{link}/assign", person=office.requester.email).status_code == status
    assert work(office.manager, holding="offered") == [task_id]


def test_following_links_changes_nothing(lite, serve):
    office, server = Office(lite), serve(lite)
    run = office.request(6000)
    office.manager.call("submit_task", record_id=run["step"]["task_id"], payload=APPROVE)
    [task_id], finance = work(office.finance), visitor(server, office.finance)
    before = lite.operator.call("get_evidence", run_id=run["run_id"])["history"]
    for path in ("", "?claim", "?action=reject", "/sign", f"/sign?action=approve&password={PASSWORD}"):
        assert finance.get(f"/tasks/{task_id}{path}").url.path == f"/tasks/{task_id}"
    for path in ("release", "assign?person=finance@example.com"):
        assert finance.get(f"/tasks/{task_id}/{path}").status_code == 404
    assert lite.operator.call("get_evidence", run_id=run["run_id"])["history"] == before


@pytest.fixture
def contract(lite):
    """A signer, and a task with a form for them to sign."""
    signer = lite.person("signer", password=PASSWORD)
    human = {
        "assignees": {"starter": True},
        "show": {"Terms": {"from": ["input", "terms"]}},
        "form": {
            "type": "object",
            "required": ["limit"],
            "properties": {"limit": {"type": "number", "maximum": 900}},
        },
        "actions": [{"id": "accept", "label": "Accept", "sign": True}],
    }
    terms = {"type": "object", "properties": {"terms": {"type": "array"}}}
    workflow = human_workflow(("agree", human), input_schema=terms)
    workflow["steps"][0]["checks"] = [
        {"says": "The limit is not 13", "kind": "expr", "expr": "this.limit != 13.0"}
    ]
    lite.operator.call("save_workflow", workflow=workflow)
    clauses = [f"Clause {number}" for number in range(1, 102)]
    run = signer.call("start_workflow", workflow_id="workflow:ask", input={"terms": clauses})
    return signer, run["step"]["task_id"]


@pytest.mark.slow
def test_what_is_signed_is_what_the_page_showed(lite, contract, serve, browse):
    signer, task_id = contract
    page = browse(serve(lite), signer)
    page.goto(f"/tasks/{task_id}")
    expect(page.get_by_text("Clause 101")).to_have_count(0)
    page.get_by_role("link", name="Show everything").click()
    expect(page.get_by_text("Clause 101")).to_be_visible()
    page.get_by_label("Limit").fill("901")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_label("Limit")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Limit").fill("250")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("heading", name="Review and sign")).to_be_visible()
    expect(page.get_by_text("Clause 101")).to_be_visible()

    signer.call("save_task_draft", record_id=task_id, values={"limit": 899})
    page.get_by_label("Your password").fill("not my password")
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_text("That is not your password.")).to_be_visible()
    expect(page.get_by_text("250", exact=True)).to_be_visible()
    page.get_by_label("Your password").fill(PASSWORD)
    page.get_by_role("button", name="Sign", exact=True).dblclick()
    expect(page.get_by_text("Your signature is recorded.")).to_be_visible()
    assert signer.call("get_task", record_id=task_id)["saved_values"] == {"limit": 250}


@pytest.mark.slow
def test_the_signing_pages_are_accessible(lite, serve, browse):
    office, server = Office(lite), serve(lite)
    office.manager.call("submit_task", record_id=office.task(total=6000), payload=APPROVE)
    page = browse(server, office.finance)
    page.goto(f"/tasks/{work(office.finance)[0]}")
    review(page, "task-to-sign")
    page.get_by_role("button", name="Sign…", exact=True).click()
    page.get_by_label("Your password").fill("not my password")
    review(page, "sign")
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_label("Your password")).to_have_attribute("aria-invalid", "true")
    review(page, "sign-refused")
    page.get_by_label("Your password").fill(PASSWORD)
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_text("Your signature is recorded.")).to_be_visible()
    review(page, "task-signed")


def test_wrong_passwords_slow_signing_down(lite, contract, serve, monkeypatch):
    monkeypatch.setattr("stepwell.identity.throttle._FIRST_WAIT", 300)
    signer, task_id = contract
    signer.call("claim_task", record_id=task_id)
    client = visitor(serve(lite), signer)
    sent = {"action": "accept", "values": '{"limit": 1}'}
    for _ in range(5):
        assert "not your password" in client.submit(f"/tasks/{task_id}/sign", password="guess", **sent).text
    slowed = client.submit(f"/tasks/{task_id}/sign", password=PASSWORD, **sent)
    assert slowed.status_code == 429 and "Too many tries" in slowed.text
    assert work(signer) == [task_id]


def test_a_check_that_refuses_a_signed_answer_leads_back_to_the_form(lite, contract, serve):
    signer, task_id = contract
    signer.call("save_task_draft", record_id=task_id, values={"limit": 13})
    sent = {"action": "accept", "values": '{"limit": 13}', "password": PASSWORD}
    text = visitor(serve(lite), signer).submit(f"/tasks/{task_id}/sign", **sent).text
    assert "This check fails: The limit is not 13" in text and 'value="13"' in text
    assert work(signer) == [task_id]


def test_a_signature_that_is_sent_twice_counts_once(lite, contract, serve):
    signer, task_id = contract
    client = visitor(serve(lite), signer)
    sent = client.hidden() | {"action": "accept", "values": '{"limit": 1}', "password": PASSWORD}
    assert [client.post(f"/tasks/{task_id}/sign", data=sent).status_code for _ in range(2)] == [200, 200]
    run_id = signer.call("get_task", record_id=task_id)["run_id"]
    history = signer.call("get_evidence", run_id=run_id)["history"]
    assert [entry["kind"] for entry in history].count("signed") == 1
