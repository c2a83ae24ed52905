"""Drafts, proposals, and the controls of forms and filters."""

import html
import json
import re

import pytest
from playwright.sync_api import expect

from stepwell.core.errors import Refusal
from stepwell.core.messages import Message
from tests.support.browser import review, visitor
from tests.support.records import add, define, field, show, tile
from tests.tasks.office import human_workflow
from tests.web.test_stale_pages import carried
from tests.web.test_work_pages import NOTE, task_for

TEXT = {"type": "string"}
LINE = {
    "type": "object",
    "properties": {"item": TEXT, "cost": {"type": "number"}},
    "required": ["item", "cost"],
}


def form_of(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def proposed_task(person, form, proposal):
    """Opens a task of every member, with what an AI proposed for its form."""
    human = {"assignees": {"roles": ["member"]}, "form": form, "prefill_from": "propose"}
    workflow = human_workflow(("decide", human))
    propose = {
        "id": "propose",
        "title": "Propose",
        "do": "Propose.",
        "submit": form_of(**{key: {} for key in proposal}),
    }
    person.call("save_workflow", workflow=workflow | {"steps": [propose, *workflow["steps"]]})
    run = person.call("start_workflow", workflow_id="workflow:ask")
    return person.call("submit_workflow_step", run_id=run["run_id"], step_id="propose", output=proposal)[
        "step"
    ]["task_id"]


def send(client, url, **fields):
    return client.post(url, data=carried(client.get(url)) | fields)


def answer(person, task_id):
    task = person.call("get_task", record_id=task_id)
    return task["status"], task["saved_values"]


def test_a_proposal_that_was_cleared_stays_cleared(lite, serve):
    ann = lite.person("ann")
    task_id = proposed_task(ann, form_of(note=TEXT, unit=TEXT | {"default": "crates"}), {"note": "Pay it"})
    client, url = visitor(serve(lite), ann), f"/tasks/{task_id}"
    assert "Pay it" in client.get(url).text
    saved = send(client, url, draft="").text
    assert "The draft is saved" in saved and "Pay it" not in saved and "crates" not in saved


@pytest.mark.slow
def test_anothers_draft_and_a_proposal_that_does_not_fit_are_marked(lite, serve, browse):
    ann, bob = lite.person("ann"), lite.person("bob")
    form = form_of(
        "lines",
        size={"enum": ["small", "large"]},
        due=TEXT | {"format": "date"},
        urgent={"type": "boolean"},
        note=TEXT,
        lines={"type": "array", "items": LINE},
    )
    proposal = {
        "size": "enormous",
        "due": "next Tuesday",
        "urgent": "very",
        "note": "Fits",
        "lines": "two desks",
    }
    task_id = proposed_task(ann, form, proposal)
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{task_id}")
    expect(page.locator(".misfit")).to_contain_text(["enormous", "next Tuesday", "very", "two desks"])
    expect(page.get_by_text("Proposed by AI")).to_have_count(1)
    mark = page.locator("legend").first.evaluate("legend => getComputedStyle(legend, '::after').content")
    assert "*" in mark
    expect(page.get_by_label("Cost")).to_have_attribute("inputmode", "decimal")

    bob.call("save_task_draft", record_id=task_id, values={"note": "Bob's view"})
    bob.call("release_task", record_id=task_id)
    page.reload()
    expect(page.get_by_text("bob@example.com saved this draft")).to_be_visible()
    review(page, "task-anothers-draft")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("The draft is saved")).to_be_visible()
    expect(page.get_by_text("saved this draft")).to_have_count(0)


@pytest.mark.slow
def test_a_half_typed_time_is_not_called_saved(lite, serve, browse):
    ann = lite.person("ann")
    task_id = task_for(ann, form=form_of(when=TEXT | {"format": "date-time"}))
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{task_id}")
    page.get_by_label("When").press_sequentially("0304")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_label("When")).to_be_focused()
    assert page.get_by_label("When").evaluate("control => control.validity.badInput")
    assert ann.call("get_task", record_id=task_id)["claimed_by"] is None


def test_an_action_that_skips_the_form_leaves_out_a_half_filled_row(lite, serve):
    ann = lite.person("ann")
    actions = [{"id": "accept", "label": "Accept"}, {"id": "drop", "label": "Drop", "skip_form": True}]
    task_id = task_for(ann, form=form_of("lines", lines={"type": "array", "items": LINE}), actions=actions)
    client, url = visitor(serve(lite), ann), f"/tasks/{task_id}"
    rows = {
        "payload.lines[]": ["payload.lines[0]", "payload.lines[1]"],
        "payload.lines[0].item": "Half",
        "payload.lines[1].item": "Desk",
        "payload.lines[1].cost": "5",
    }
    assert send(client, url, action="accept", **rows).is_client_error
    send(client, url, action="drop", **rows)
    assert answer(ann, task_id) == ("completed", {"lines": [{"item": "Desk", "cost": 5}]})


def test_an_untouched_optional_group_is_left_out(lite, serve):
    ann, land = lite.person("ann"), TEXT | {"default": "Norway"}
    task_id = task_for(
        ann, form=form_of(ship=form_of("street", street=TEXT, land=land), bill=form_of(land=land))
    )
    client, url = visitor(serve(lite), ann), f"/tasks/{task_id}"
    assert send(client, url, **{"payload.ship.land": "Peru"}).is_client_error
    send(client, url, **{"payload.ship.land": "Norway", "payload.bill.land": "Norway"})
    assert answer(ann, task_id) == ("completed", {"bill": {"land": "Norway"}})


def test_a_time_of_day_is_read_in_the_persons_zone(lite, serve):
    ann = lite.person("ann")
    task_id = task_for(ann, form=form_of(at=TEXT | {"format": "time"}))
    client, url = visitor(serve(lite), ann), f"/tasks/{task_id}"
    client.cookies.set("stepwell_zone", "Asia/Ho_Chi_Minh", domain="127.0.0.1")
    ann.call("save_task_draft", record_id=task_id, values={"at": "01:15:00Z"})
    assert re.search(r'type="time"[^>]* value="08:15"', client.get(url).text)
    assert "Write a time" in send(client, url, **{"payload.at": "soon"}).text
    send(client, url, **{"payload.at": "09:30"})
    assert answer(ann, task_id) == ("completed", {"at": "09:30:00+07:00"})


def test_a_name_of_spaces_is_refused(lite, serve):
    ann = lite.person("ann", "admin").via("web")
    link = ann.call("invite_person", email="bob@example.com")["link"]
    path = link[link.index("/invitations/") :]
    refused = visitor(serve(lite), None).submit(path, page=path, name="   ", password="correct horse battery")
    assert refused.is_client_error and "more than spaces" in refused.text
    for operation, more in [
        ("update_principal", {"principal": ann.id}),
        ("update_account", {}),
        ("create_token", {}),
    ]:
        with pytest.raises(Refusal, match="more than spaces"):
            ann.call(operation, name=" \t", **more)


def test_a_filter_finds_what_was_typed_and_not_picked(lite, serve):
    define(lite, "firm", field("code"), field("name"), key_field="code", label_field="name")
    define(lite, "sale", field("land"), field("firm", "reference", entity="firm"), field("units", "integer"))
    ann = lite.person("ann", "admin")
    alfreds = add(ann, "firm", code="ALF", name="Alfreds Futterkiste")
    for code in ("T1", "T2"):
        add(ann, "firm", code=code, name="Twin")
    for land, firm in [("Germany", alfreds), ("GERMANY", None), ("Germany East", None)]:
        add(ann, "sale", land=land, firm=firm)
    client, url = visitor(serve(lite), ann), "/entities/sale?add=firm"
    assert 'inputmode="numeric"' in client.get("/entities/sale/new").text
    for typed in ("alfreds futterkiste", "ALF", alfreds):
        condition = json.loads(send(client, url, op="ne", value=typed).url.params["filter"])["field_filters"][
            0
        ]
        assert condition["value"] == alfreds
    for typed in ("Alfreds", "Twin", "Nobody"):
        assert "Choose one of the suggestions" in send(client, url, op="ne", value=typed).text

    show(
        ann,
        tile("sale"),
        filters=[{"name": name, "entity": "sale", "field": name} for name in ("land", "firm")],
    )
    for name, typed, count in [
        ("firm", "Alfreds Futterkiste", 1),
        ("land", "germany", 2),
        ("land", "Germany", 1),
    ]:
        hidden = re.findall(
            r'name="(name|type|references)" value="(.*?)"', client.get("/dashboards/board").text
        )
        described = {key: [value for each, value in hidden if each == key] for key, _ in hidden}
        shown = send(client, "/dashboards/board", **described, **{f"filter_values.{name}": typed})
        assert f'figure-value">{count}<' in shown.text


def test_an_outage_is_not_called_too_many_tries(lite, serve, monkeypatch):
    def fail(*arguments, **more):
        raise Refusal("INTERNAL", Message("operations.outage", "{cause}", cause="Full"), retry_after=5)

    ann = lite.person("ann")
    url = f"/tasks/{task_for(ann, form=NOTE)}"
    client = visitor(serve(lite), ann)
    monkeypatch.setattr("stepwell.tasks.submission.claim", fail)
    said = html.unescape(send(client, url, draft="").text)
    assert "The database is full or not answering" in said and "Too many tries" not in said
