"""Votes and deputies, on the task's page and on the run's."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import review
from tests.support.graphs import start
from tests.tasks.office import PASSWORD, human_workflow

NOTE = {"type": "object", "properties": {"note": {"type": "string"}}}


def test_a_person_and_a_deputy_sign_their_votes(lite, serve, browse):
    ann, bob, cat, dee = (lite.person(name, password=PASSWORD) for name in ("ann", "bob", "cat", "dee"))
    task = {
        "assignees": {"people": [ann.email, bob.email, cat.email]},
        "form": NOTE,
        "due": {"working_days": 3},
        "remind": "P1D",
        "actions": [
            {"id": "yes", "label": "Approve", "quorum": 2, "sign": True},
            {"id": "no", "label": "Reject"},
        ],
    }
    document = human_workflow(("vote", task), input_schema=NOTE)
    document["steps"][0]["title"] = {"$text": "Pay {{ input.note }}"}
    run, server = start(ann, document, input={"note": "Acme"}), serve(lite)

    def sign(page, note):
        page.goto("/work")
        page.get_by_role("link", name="Pay Acme").click()
        expect(page.get_by_label("Note")).to_have_value("")
        page.get_by_label("Note").fill(note)
        review(page, f"task-vote-{note}")
        page.get_by_role("button", name="Approve…").click()
        page.get_by_label("Your password").fill(PASSWORD)
        page.get_by_role("button", name="Sign", exact=True).click()

    first = browse(server, ann)
    sign(first, "first")
    expect(first.get_by_text("Your vote is cast")).to_be_visible()
    expect(first.get_by_role("button", name="Reject")).to_have_count(0)
    review(first, "task-voted")
    first.goto(url := f"/instances/{run['run_id']}")
    expect(first.get_by_text("“Pay Acme” is waiting for a person").first).to_be_visible()
    expect(first.get_by_text("Approve: 1 of 2").first).to_be_visible()
    review(first, "run-voting")
    first.goto("/workflows/workflow:ask")
    expect(first.get_by_text("3 working days")).to_have_count(1)

    absent = browse(server, bob)
    absent.goto("/work")
    absent.get_by_role("link", name="Absence").click()
    absent.get_by_label("Last day away").fill("2999-01-01")
    absent.get_by_label("Deputy’s email").fill("nobody@example.com")
    absent.get_by_role("button", name="Save").click()
    expect(absent.get_by_label("Deputy’s email")).to_have_attribute("aria-invalid", "true")
    absent.get_by_label("Deputy’s email").fill(dee.email)
    absent.get_by_role("button", name="Save").click()
    expect(absent.get_by_text(f"Deputy: {dee.email}")).to_be_visible()
    review(absent, "absence")

    deputy = browse(server, dee)
    sign(deputy, "second")
    expect(deputy.get_by_text("The votes decided: “Approve”.")).to_be_visible()
    expect(deputy.get_by_text(f"{dee.email} for {bob.email}")).to_be_visible()
    review(deputy, "task-decided")
    absent.get_by_role("button", name="End now").click()
    expect(absent.get_by_text("You are away until")).to_have_count(0)
    assert ann.call("get_instance_status", instance_id=run["run_id"])["status"] == "completed"

    first.goto(f"{url}/report")
    expect(first.locator("#signatures")).to_contain_text(f"{ann.email} signed “Approve”.")
    expect(first.locator("#signatures")).to_contain_text(f"{dee.email} for {bob.email} signed “Approve”.")
    for text in ("Pay Acme", "first", "second", "Decided by the votes"):
        expect(first.locator("#step-vote")).to_contain_text(text)
    review(first, "report-votes")
    first.goto(f"{url}/history")
    expect(first.get_by_text("Voted “Approve”")).to_have_count(2)
    expect(first.get_by_text("The votes decided: “Approve”")).to_be_visible()
    review(first, "history-votes")
    [decided] = ann.call("read_workflow_run", run_id=run["run_id"])["admitted"]
    assert [each["output"]["note"] for each in decided["votes"]] == ["first", "second"]
    assert run["step"]["title"] == "Pay Acme"


@pytest.mark.slow
def test_a_holder_hands_a_task_on(lite, serve, browse):
    ann, bob = lite.person("ann"), lite.person("bob")
    run = start(ann, human_workflow(("ask", {"assignees": {"roles": ["member"]}})))
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{run['step']['task_id']}")
    page.get_by_role("button", name="Claim").click()
    page.get_by_role("button", name="Hand on…").click()
    page.get_by_label("Person").select_option(bob.email)
    page.get_by_role("button", name="Assign", exact=True).click()
    expect(page.get_by_text(f"{bob.email} holds the task now.")).to_be_visible()
    assert len(bob.call("find_work", holding="mine")["work"]) == 1
