"""A page that was drawn before someone else's change does not undo it, or act on more than it showed."""

import html
import re

import pytest

from stepwell.core.errors import Refusal
from tests.support.browser import visitor
from tests.support.graphs import list_document
from tests.support.records import add, define, field, tile
from tests.support.world import race
from tests.web.test_work_pages import NOTE, task_for

DOCUMENTS = {
    "role": lambda word: {"key": "buyer", "name": word, "permissions": [], "grants": []},
    "tool": lambda word: {
        "id": "tool:send",
        "job": word,
        "input_schema": {"type": "object"},
        "http": {"url": "https://tool.example/send"},
    },
    "agent": lambda word: {
        "id": "sorter",
        "description": word,
        "model": {"base_url": "https://model.example/v1", "name": "small"},
    },
    "entity": lambda word: {"key": "firm", "name": word, "fields": [field("name")]},
    "dashboard": lambda word: {"key": "board", "name": word, "tiles": [tile("workflow_task", id="all")]},
}


def carried(response):
    """The hidden fields of the page's forms, as a browser would send them."""
    pairs = re.findall(r'<input type="hidden" name="(.*?)" value="(.*?)"', response.text, re.S)
    return {name: html.unescape(value) for name, value in pairs}


def refusal_code(call, operation, **arguments):
    try:
        call(operation, **arguments)
    except Refusal as refusal:
        return refusal.code
    return None


@pytest.mark.parametrize("kind", [*DOCUMENTS, "workflow"])
def test_of_two_saves_that_replace_the_same_document_one_is_refused(world, kind):
    ann = world.person("ann", "admin")
    document = DOCUMENTS.get(kind, lambda word: list_document("one") | {"job": word})

    def save(word, replaces):
        return refusal_code(ann.call, f"save_{kind}", **{kind: document(word)}, replaces=replaces)

    nothing = "" if kind == "workflow" else {}
    assert [save("Original", nothing), save("Again", nothing)] == [None, "STALE_VERSION"]
    read = {
        "workflow": lambda: ann.call("describe_workflow", workflow_id="workflow:list")["version_id"],
        "dashboard": lambda: ann.call("get_dashboard_definition", dashboard_id="board")["dashboard"],
    }.get(kind, lambda: document("Original"))()
    assert set(race(2, lambda index: save(f"Edit {index}", read))) == {None, "STALE_VERSION"}
    assert save("Unguarded", None) is None


def test_an_older_tab_does_not_give_back_a_role(lite, serve):
    ann, bob = lite.person("ann", "admin"), lite.person("bob", "member", "admin")
    ann.call("save_role", role={"key": "buyer"})
    client, url = visitor(serve(lite), ann), f"/admin/principals/{bob.id}"
    older, oldest = carried(client.get(url)), carried(client.get(url))
    ann.call("update_principal", principal=bob.id, roles=["member"])

    def stored():
        found = next(each for each in ann.call("list_people")["people"] if each["email"] == bob.email)
        return found["name"], found["roles"]

    client.post(url, data=older | {"name": "Robert", "roles": ["admin", "member"]})
    assert stored() == ("Robert", ["member"])

    refused = client.post(
        url, data=oldest | {"name": oldest["was.name"], "roles": ["admin", "buyer", "member"]}
    )
    assert refused.status_code == 409 and stored() == ("Robert", ["member"])
    ticked = re.findall(r'name="roles" value="(\w+)" checked', refused.text)
    assert sorted(ticked) == ["buyer", "member"] and re.search(
        r'name="name"[^>]* value="Robert"', refused.text
    )
    client.post(url, data=carried(refused) | {"name": "Robert", "roles": ticked})
    assert stored() == ("Robert", ["buyer", "member"])


def test_an_older_tab_does_not_turn_mcp_on_again(lite, serve):
    ann = lite.person("ann", "admin").via("web")
    client = visitor(serve(lite), ann)
    older, oldest = (carried(client.get("/admin/settings")) | {"mcp_enabled": "true"} for _ in range(2))
    ann.call("update_account", mcp_enabled=False)
    client.post("/admin/settings", data=older | {"name": "Ours"})
    assert client.post("/admin/settings", data=oldest | {"name": "Other"}).status_code == 409
    account = ann.call("get_me")["account"]
    assert (account["name"], account["mcp_enabled"]) == ("Ours", False)


def test_two_tabs_do_not_overwrite_each_others_draft(lite, serve):
    ann = lite.person("ann")
    task_id = task_for(ann, form=NOTE)
    client, url = visitor(serve(lite), ann), f"/tasks/{task_id}"
    first, second = (carried(client.get(url)) | {"draft": ""} for _ in range(2))
    client.post(url, data=first | {"payload.note": "From the first"})
    refused = client.post(url, data=second | {"payload.note": "From the second"})
    assert ann.call("get_task", record_id=task_id)["saved_values"] == {"note": "From the first"}
    assert (
        refused.status_code == 409 and "From the first" in refused.text and "From the second" in refused.text
    )
    client.post(url, data=carried(refused) | {"draft": "", "payload.note": "Both"})
    assert ann.call("get_task", record_id=task_id)["saved_values"] == {"note": "Both"}


def test_a_batch_starts_as_many_runs_as_its_button_said(lite, serve):
    define(lite, "firm", field("name"))
    ann = lite.person("ann", "admin")
    ann.call("save_workflow", workflow=list_document("one") | {"subject": {"entity": "firm"}})
    for name in "AB":
        add(ann, "firm", name=name)
    client, url = visitor(serve(lite), ann), "/entities/firm/run"
    opened = client.get(url)
    assert "Start 2 runs" in opened.text
    add(ann, "firm", name="C")
    refused = client.post(url, data=carried(opened))
    assert refused.status_code == 409 and "Start 3 runs" in refused.text
    assert client.post(url, data=carried(refused)).url.path.startswith("/batches/")
