"""My Work and the task page."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import review, visitor
from tests.support.world import race
from tests.tasks.office import APPROVE, Office, apply_example, human_workflow, work

NOTE = {"type": "object", "properties": {"note": {"type": "string"}}}


def task_for(person, **human):
    workflow = human_workflow(("decide", {"assignees": {"starter": True}, **human}))
    person.call("save_workflow", workflow=workflow)
    return person.call("start_workflow", workflow_id="workflow:ask")["step"]["task_id"]


@pytest.mark.slow
def test_my_work_has_its_views_and_their_empty_states(lite, serve, browse):
    office = Office(lite, due="PT0.1S")
    apply_example(lite, "triage.yaml")
    ann = lite.person("ann", "member", "manager", "support")
    page = browse(serve(lite), ann)
    page.goto("/")
    empty = {"Mine": "You hold nothing", "Offered": "Nothing is offered", "Done": "Nothing is done"}
    for tab, text in (empty | {"Active": "all caught up"}).items():
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.get_by_text(text)).to_be_visible()
        review(page, f"work-empty-{tab.lower()}")

    ann.call("submit_task", record_id=office.task(name="Chairs"), payload=APPROVE)
    office.task(name="Desks")
    ann.call("claim_task", record_id=task_for(ann, due="P3DT1H"))
    ticket = ann.call(
        "create_record", entity_id="ticket", fields={"number": 1, "subject": "No sound", "assignee": "$me"}
    )
    rows = page.get_by_role("main").get_by_role("listitem")
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(["Overdue", "Up next"])
    expect(rows).to_contain_text(["Desks", "Due in 3 days", "No sound"])
    expect(page.get_by_role("link", name="No sound")).to_have_attribute(
        "href", f"/records/{ticket['record_id']}"
    )
    for tab, texts in {"Mine": ["Decide", "No sound"], "Offered": ["Desks"], "Done": ["Chairs"]}.items():
        page.get_by_role("link", name=tab, exact=True).click()
        expect(rows).to_have_count(len(texts))
        expect(rows).to_contain_text(texts)
    review(page, "work-done")


def test_a_task_offered_to_nobody_is_flagged_and_assigned(lite, serve, browse):
    office, server = Office(lite), serve(lite)
    task_id = office.task()
    lite.operator.call("update_principal", principal=office.manager.id, roles=["member"])
    assert "offered to nobody" not in visitor(server, office.manager).get("/work").text
    page = browse(server, lite.person("root", "admin"))
    page.goto("/")
    page.get_by_role("link", name="See these tasks").click()
    review(page, "work-unoffered")
    page.get_by_role("link", name="Approve the purchase").click()
    expect(page.get_by_text("not offered to you")).to_be_visible()
    page.get_by_role("button", name="Assign…").click()
    expect(page.get_by_role("option", name="requester")).to_have_count(0)
    page.get_by_label("Person").select_option(office.manager.email)
    review(page, "task-assign")
    page.get_by_role("button", name="Assign", exact=True).click()
    expect(page.get_by_text("manager@example.com holds this task.")).to_be_visible()
    review(page, "task-held")
    assert work(office.manager, holding="mine") == [task_id]
    page.goto("/")
    expect(page.get_by_text("offered to nobody")).to_have_count(0)


def test_a_task_is_worked_on_a_phone_in_vietnamese(lite, serve, browse):
    office = Office(lite)
    task_id = office.task(total=1234.5)
    page = browse(serve(lite), office.manager, phone=True, locale="vi-VN", timezone="Asia/Ho_Chi_Minh")
    page.goto("/")
    page.get_by_role("link", name="Approve the purchase").click()
    expect(page.get_by_role("cell", name="1.234,5")).to_be_visible()
    page.get_by_label("Comment").fill("Cần")
    page.get_by_role("button", name="Nhận việc").click()
    expect(page.get_by_text("Bạn", exact=True)).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value("Cần")
    page.get_by_role("button", name="Trả việc").click()
    expect(page.get_by_text("Chưa có ai")).to_be_visible()
    page.get_by_label("Comment").fill("Cần gấp\ntrước Tết")
    page.get_by_role("button", name="Lưu nháp").click()
    expect(page.get_by_text("Đã lưu bản nháp.")).to_be_visible()
    assert work(office.manager, holding="mine") == [task_id]
    expect(page.get_by_label("Comment")).to_have_value("Cần gấp\ntrước Tết")
    review(page, "task-vietnamese")
    page.get_by_label("Cost centre").select_option("Sales")
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.get_by_text("đã chọn “Approve”")).to_be_visible()
    review(page, "task-completed")
    saved = office.manager.call("get_task", record_id=task_id)["saved_values"]
    assert saved == {"cost_centre": "Sales", "comment": "Cần gấp\ntrước Tết"}


def test_a_form_that_is_sent_twice_at_once_acts_once(world, serve):
    office = Office(world)
    run = office.request()
    client = visitor(serve(world), office.manager)
    sent = client.hidden() | {"action": "rework"}
    link = f"/tasks/{run['step']['task_id']}"
    assert race(2, lambda _: client.post(link, data=sent).status_code) == [200, 200]
    assert office.read(run)["step"]["round"] == 2


def test_an_ais_prefill_is_marked_until_it_is_changed(lite, serve, browse):
    ann = lite.person("ann")
    form = {
        "type": "object",
        "properties": {"topic": {"enum": ["bug", "billing"]}, "reply": {"type": "string"}},
    }
    workflow = human_workflow(
        ("confirm", {"assignees": {"starter": True}, "form": form, "prefill_from": "sort"})
    )
    workflow["steps"].insert(0, {"id": "sort", "title": "Sort", "do": "Sort it.", "submit": form})
    ann.call("save_workflow", workflow=workflow)
    run_id = ann.call("start_workflow", workflow_id="workflow:ask")["run_id"]
    run = ann.call(
        "submit_workflow_step", run_id=run_id, step_id="sort", output={"topic": "bug", "reply": "Sorry"}
    )
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{run['step']['task_id']}")
    expect(page.get_by_label("Proposed by AI")).to_have_count(2)
    review(page, "task-prefill")
    page.get_by_label("Reply").fill("")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_label("Proposed by AI")).to_have_count(1)
    expect(page.get_by_label("Reply", exact=True)).to_have_value("")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("finished this task")).to_be_visible()
    assert ann.call("read_workflow_run", run_id=run_id)["result"]["confirm"] == {"topic": "bug"}


@pytest.mark.slow
def test_what_was_typed_outlives_losing_the_task(lite, serve, browse):
    office = Office(lite)
    run = office.request()
    page = browse(serve(lite), office.manager)
    page.goto(link := f"/tasks/{run['step']['task_id']}")
    page.get_by_label("Comment").fill("A long thought")
    lite.person("quick", "manager").call("claim_task", record_id=run["step"]["task_id"])
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
    expect(page.get_by_text("quick@example.com holds this task.")).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value("A long thought")
    review(page, "task-lost")
    office.requester.call("cancel_run", run_id=run["run_id"])
    page.goto(link)
    expect(page.get_by_text("no longer needs this task")).to_be_visible()
    review(page, "task-withdrawn")


@pytest.mark.slow
def test_a_check_refuses_and_a_later_step_sends_back(lite, serve, browse):
    ann, me = lite.person("ann"), {"starter": True}
    form = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}
    actions = [{"id": "fine", "label": "Fine"}, {"id": "again", "label": "Again", "back_to": "plan"}]
    workflow = human_workflow(
        ("plan", {"assignees": me, "form": form, "description": "Say how **long** it takes."}),
        ("judge", {"assignees": me, "form": NOTE, "actions": actions}),
    )
    workflow["steps"][0]["checks"] = [{"says": "It fits in a week", "kind": "expr", "expr": "this.days <= 7"}]
    ann.call("save_workflow", workflow=workflow)
    ann.call("start_workflow", workflow_id="workflow:ask")
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{work(ann)[0]}")
    page.get_by_label("Days").fill("9")
    page.get_by_label("Days").press("Enter")
    assert work(ann, holding="offered") and page.locator("form[aria-busy]").count() == 0
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("It fits in a week")
    expect(page.get_by_role("alert")).not_to_contain_text("payload")
    review(page, "task-check")
    page.get_by_label("Days").fill("6")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("finished this task")).to_be_visible()
    ann.call("submit_task", record_id=work(ann)[0], payload={"_action": "again", "note": "Too slow"})
    page.goto(f"/tasks/{work(ann)[0]}")
    expect(page.locator(".notice")).to_contain_text("Too slow")
    expect(page.get_by_label("Days")).to_have_value("6")
    review(page, "task-sent-back")


def test_a_rejection_needs_none_of_the_form(lite, serve):
    ann = lite.person("ann")
    lines = {"type": "array", "minItems": 1, "items": {"type": "string"}}
    form = {"type": "object", "required": ["lines"], "properties": {"lines": lines}}
    actions = [{"id": "yes", "label": "Yes"}, {"id": "no", "label": "No", "skip_form": True}]
    link, client = f"/tasks/{task_for(ann, form=form, actions=actions)}", visitor(serve(lite), ann)
    assert client.submit(link, action="yes").is_client_error
    assert "chose “No”" in client.submit(link, action="no").text


def test_actions_for_other_roles_are_not_drawn(lite, serve):
    ann = lite.person("ann")
    task_id = task_for(ann, actions=[{"id": "waive", "label": "Waive", "roles": ["admin"]}])
    text = visitor(serve(lite), ann).get(f"/tasks/{task_id}").text
    assert "Leave it to someone else" in text and "Waive" not in text and "Submit" not in text
