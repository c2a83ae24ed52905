import re

import pytest
from playwright.sync_api import expect

from stepwell.core import yamldata
from tests.support.browser import review, visitor
from tests.support.graphs import list_document, start
from tests.tasks.office import Office, apply_example, quotes
from tests.web.tangle import tangle

MARKUP = "<b>x</b> {0} {{ 1 }}"
URL = "/workflows/workflow:list"


def confirm(page, name):
    page.get_by_role("button", name=name).click()
    page.locator("#confirm [value=yes]").click()


def about(actor):
    return actor.call("describe_workflow", workflow_id="workflow:list")


def test_a_workflow_is_found_read_and_started(lite, serve, browse):
    office = Office(lite)
    page = browse(serve(lite), office.requester)
    page.goto("/workflows")
    review(page, "workflows")
    page.get_by_label("What do you want done?").fill("compare quotes for a purchase")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The nearest come first.")).to_be_visible()
    review(page, "workflows-search")
    page.locator(".row-link").first.click()
    expect(page.locator("#step-quotes")).to_contain_text("The choice is within budget")
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)
    review(page, "workflow")

    page.get_by_role("link", name="Start", exact=True).click()
    page.get_by_label("What to buy").fill(MARKUP)
    page.get_by_label("Budget").fill("0")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_label("Budget")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("What to buy")).to_have_value(MARKUP)
    review(page, "start-refused")

    apply_example(lite, "purchase.yaml", lambda text: text.replace("P2D", "P3D"))
    page.get_by_label("Budget").fill("900")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("This workflow changed while")).to_be_visible()
    assert office.requester.call("find_runs")["runs"] == []
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#input")).to_contain_text(MARKUP)
    [run] = office.requester.call("find_runs")["runs"]
    assert office.read(run)["input"] == {"item": MARKUP, "budget": 900}


@pytest.mark.slow
def test_a_subject_is_searched_for_and_chosen(lite, serve, browse):
    apply_example(lite, "triage.yaml")
    ann = lite.person("ann", "support")
    tickets = [
        ann.call("create_record", entity_id="ticket", fields={"number": number, "subject": subject})[
            "record_id"
        ]
        for number, subject in enumerate(["Printer jams", "Printer smokes", "Invoice is wrong"])
    ]
    page = browse(serve(lite), ann)
    page.goto(f"/workflows/workflow:triage/start?record_id={tickets[2]}")
    expect(page.get_by_label("Invoice is wrong")).to_be_checked()
    page.goto("/workflows/workflow:triage/start")
    page.get_by_role("searchbox").fill("printer")
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio")).to_have_count(2)
    expect(page.locator("[type=radio]:invalid")).to_have_count(2)
    review(page, "start-subject")
    page.get_by_label("Printer smokes").check()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("link", name="Printer smokes")).to_have_attribute(
        "href", f"/records/{tickets[1]}"
    )


def test_a_workflow_is_written_drafted_compared_published_and_archived(lite, serve, browse):
    ann = lite.person("ann", "admin")
    page = browse(serve(lite), ann)
    page.goto("/workflows/new")
    source = page.get_by_label("Definition, as YAML")
    example = source.input_value()
    broken = example.replace("count: 3", "count: many").replace("back_to: list", "back_to: nowhere")
    source.fill(broken)
    page.get_by_role("button", name="Release").click()
    lines = [
        f"Line {n}" for n, line in enumerate(broken.split("\n"), 1) if "many" in line or "nowhere" in line
    ]
    expect(page.locator(".editor-problems.danger button")).to_have_text(lines)
    expect(source).to_have_value(broken)
    review(page, "editor-refused")

    source.fill(example)
    page.get_by_role("button", name="Release").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    source.fill(source.input_value().replace("List the options", f"'{MARKUP}'").replace("mcp: true\n", ""))
    page.get_by_role("button", name="Save as draft").click()
    expect(page.locator(".editor-problems.warning")).to_contain_text("not shared with assistants")
    review(page, "editor-saved")
    page.get_by_role("link", name="Open the workflow").click()
    expect(page.locator("#step-list summary")).to_contain_text(MARKUP)
    assert page.locator("b").count() == 0
    page.get_by_role("link", name="Versions").click()
    expect(page.locator(".list .badge")).to_have_text(["Draft", "In use"])
    expect(page.locator(".list code")).to_have_text([re.compile("^[0-9a-f]{8}$")] * 2)
    review(page, "versions")
    page.get_by_role("link", name="What changed").click()
    expect(page.locator("del")).to_contain_text(["mcp: true", "List the options"])
    expect(page.locator("ins")).to_contain_text([MARKUP])
    review(page, "changes")
    page.get_by_role("link", name="Definition").click()
    expect(page.locator(".copyable")).to_contain_text("List the options")
    review(page, "source")

    page.get_by_role("link", name="Steps").click()
    for button, key, value in (
        ("Publish", "published", True),
        ("Withdraw", "published", False),
        ("Archive", "archived", True),
    ):
        confirm(page, button)
        expect(page.locator(".toast")).to_contain_text(button)
        assert ann.call("describe_workflow", workflow_id="workflow:name-options")[key] == value
    page.goto("/workflows?view=mine")
    expect(page.locator(".list .badge")).to_have_text(["Draft", "Archived"])
    review(page, "workflows-mine")


def test_a_new_workflow_does_not_replace_another_and_anothers_is_taken_over_on_purpose(lite, serve):
    ann, boss, server = lite.person("ann", "member"), lite.person("boss", "admin"), serve(lite)
    ann.call("save_workflow", workflow=list_document("one"))
    before, source = about(ann), yamldata.dump(list_document("two"))
    assert "already exists" in visitor(server, ann).submit("/workflows/new", source=source).text
    assert visitor(server, lite.person("bob", "member")).get(f"{URL}/edit").status_code == 403
    client = visitor(server, boss)
    refused = client.submit(f"{URL}/edit", source=source)
    assert (refused.status_code, about(ann)) == (409, before)
    assert 'name="take_over"' in refused.text
    assert client.submit(f"{URL}/edit", source=source, take_over="true").status_code == 200
    assert about(ann)["can_replace"] is False


def test_every_built_in_workflow_is_shown_and_can_be_copied(lite, serve):
    ann = lite.person("ann", "member")
    client = visitor(serve(lite), ann)
    for each in ann.call("list_workflows")["workflows"]:
        for tail in ("", "/start", "/source", "/versions"):
            assert client.get(f"/workflows/{each['id']}{tail}").status_code == 200
        assert f"id: {each['id']}-copy" in client.get(f"/workflows/new?copy={each['id']}").text


def test_each_version_is_compared_with_the_one_before_even_on_the_next_page(lite, serve):
    ann = lite.person("ann", "member")
    ids = [ann.call("save_workflow", workflow=list_document(f"s{n}"))["version_id"] for n in range(21)]
    assert f"from={ids[0]}&amp;to={ids[1]}" in visitor(serve(lite), ann).get(f"{URL}/versions").text


def test_what_stands_in_the_way_of_publishing_is_said(lite, serve):
    Office(lite)
    refused = visitor(serve(lite), lite.person("boss", "admin")).submit(
        "/workflows/workflow:purchase/publish"
    )
    assert "cannot use tool:records.create" in refused.text


def test_insights_and_a_tangled_graph(lite, serve, browse):
    office, boss = Office(lite), lite.person("boss", "admin")
    page = browse(serve(lite), boss)
    page.goto("/workflows/workflow:purchase/insights")
    expect(page.get_by_text("Nothing was refused")).to_be_visible()
    run = boss.call("start_workflow", workflow_id="workflow:purchase", input={"item": "Desk", "budget": 5})
    for output in (quotes(9), quotes(8), {}):
        boss.refused("submit_workflow_step", run_id=run["run_id"], step_id="quotes", output=output)
    office.request()
    page.reload()
    expect(page.locator("tbody tr").first).to_contain_text("The choice is within budget")
    expect(page.get_by_role("region", name="Waits").locator("tbody tr")).to_have_count(2)
    review(page, "insights")
    start(boss, tangle())
    page.goto("/workflows/workflow:graph")
    expect(page.locator(".node")).to_have_count(28)
    review(page, "workflow-tangle")
