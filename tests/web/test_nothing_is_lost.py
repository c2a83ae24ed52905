"""Forms that the world has overtaken."""

import html
import re

import pytest
from playwright.sync_api import expect

from stepwell.core import yamldata
from tests.support.browser import PASSWORD, review, visitor
from tests.support.graphs import list_document

URL = "/workflows/workflow:list"
TYPED = 'Oak <b>"shelves"</b>\nand brackets'


def save_with_a_form(actor):
    schema = {"type": "object", "properties": {"what_to_buy": {"type": "string"}}}
    actor.call("save_workflow", workflow=list_document("one") | {"input_schema": schema})


def hidden(page):
    pairs = re.findall(r'name="(_csrf|_key|_basis|_locale|_zone)" value="(.*?)"', page.text)
    return {name: html.unescape(value) for name, value in pairs}


@pytest.mark.slow
def test_a_form_outlives_its_session(lite, serve, browse):
    ann = lite.person("ann", password=PASSWORD)
    save_with_a_form(ann)
    page = browse(serve(lite), ann)
    page.goto(f"{URL}/start")
    page.get_by_label("What to buy").fill(TYPED)
    page.context.clear_cookies()
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("heading")).to_have_text("You were signed out")
    review(page, "signed-out")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in").click()
    opened.value.get_by_label("Email").fill(ann.email)
    opened.value.get_by_label("Password").fill(PASSWORD)
    opened.value.keyboard.press("Enter")
    opened.value.wait_for_url("/")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_label("What to buy")).to_have_value(TYPED)
    assert ann.call("find_runs")["runs"] == []

    ann.call("archive_workflow", workflow_id="workflow:list")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("group")).to_have_count(1)
    assert page.get_by_role("group", name="What to buy").text_content() == TYPED
    review(page, "unsaved")


def test_numbers_mean_what_they_did_when_the_form_was_drawn(lite, serve):
    ann = lite.person("ann").via("web")
    schema = {"type": "object", "properties": {"cost": {"type": "number"}}}
    ann.call("save_workflow", workflow=list_document("one") | {"input_schema": schema})
    client = visitor(serve(lite), ann, accept_language="en-US")
    opened = client.get(f"{URL}/start")
    client.submit("/preferences", language="vi")
    started = client.post(f"{URL}/start", data=hidden(opened) | {"input.cost": "1.500"})
    run = ann.call("get_run_history", run_id=started.url.path.rpartition("/")[2])
    assert run["history"][0]["input"] == {"cost": 1.5}


def test_only_our_own_forms_are_held_and_never_a_password(lite, serve):
    server, sent = serve(lite), {"values": "Typed", "password": "hush", "new_password": "hush"}
    held = visitor(server, origin=server.url).post("/tasks/x/sign", data=sent)
    assert held.status_code == 401 and "Typed" in held.text and "hush" not in held.text
    for actor in (None, lite.person("ann")):
        for origin in ("https://a.example", "null"):
            assert "Typed" not in visitor(server, actor, origin=origin).post("/tasks/x/sign", data=sent).text


@pytest.mark.parametrize(
    ("url", "operation", "document", "more"),
    [
        (f"{URL}/edit", "workflow", lambda word: list_document("one") | {"job": word}, {}),
        (f"{URL}/edit", "workflow", lambda word: list_document("one") | {"job": word}, {"draft": True}),
        ("/admin/roles/edit?id=buyer", "role", lambda word: {"key": "buyer", "name": word}, {}),
    ],
    ids=["workflow", "draft", "role"],
)
def test_a_later_save_does_not_silently_replace_an_earlier(lite, serve, url, operation, document, more):
    ann = lite.person("ann", "admin")
    ann.call(f"save_{operation}", **{operation: document("Original")})
    client, mine = visitor(serve(lite), ann), {"source": yamldata.dump(document("Mine"))}
    opened = client.get(url)
    ann.call(f"save_{operation}", **{operation: document("Theirs")}, **more)

    refused = client.post(url, data=hidden(opened) | mine)
    assert refused.status_code == 409 and mine["source"] in refused.text
    assert re.search("<del>.*Theirs</del>", refused.text) and re.search("<ins>.*Mine</ins>", refused.text)
    assert ": Theirs" in client.get(url).text
    for _ in ("a click", "its double"):
        assert client.post(url, data=hidden(refused) | mine).status_code == 200
    assert ": Mine" in client.get(url).text


def test_a_new_document_that_is_sent_twice_is_not_in_its_own_way(lite, serve):
    client = visitor(serve(lite), lite.person("ann", "admin"))
    source = {"source": "{key: buyer, name: Buyer}"}
    sent = client.hidden() | source
    assert [client.post("/admin/roles/new", data=sent).status_code for _ in range(2)] == [200, 200]
    assert "already exists" in client.submit("/admin/roles/new", **source).text


def test_the_editor_shows_what_saving_again_would_change(lite, serve, browse):
    ann = lite.person("ann", "admin")
    page = browse(serve(lite), ann)
    page.goto("/admin/roles/edit?id=member")
    ann.call("save_role", role={"key": "member", "name": "Staff"})
    page.get_by_role("button", name="Save").click()
    expect(page.locator("del")).to_contain_text(["name: Staff"])
    review(page, "editor-overtaken")
