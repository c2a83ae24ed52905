"""Deleting or changing something says what it drops, and what depends on it."""

import pytest

from stepwell.core import yamldata
from tests.support.browser import review, visitor
from tests.support.graphs import list_document, start
from tests.support.records import add, change, define, field, grant, show, tile
from tests.web.test_stale_pages import DOCUMENTS, carried

TOOL = DOCUMENTS["tool"]("Send")
SEND = {"id": "send", "title": "Send", "run_tool": {"tool_id": "tool:send", "input": {}}}
SENDING = list_document("one") | {"steps": [*list_document("one")["steps"], SEND]}
READING = list_document(
    {"id": "one", "given": {"city": {"from": ["record", "city"]}}}, subject={"entity": "firm"}
)


def needing(actor, kind, name):
    found = actor.call("list_dependents", kind=kind, id=name)["dependents"]
    return [(each["kind"], each["id"]) for each in found]


def edit(client, url, document, page=None, **more):
    return client.post(
        url, data=carried(page or client.get(url)) | {"source": yamldata.dump(document)} | more
    )


def test_a_tool_names_its_workflows_drafts_and_runs(world):
    ann = world.person("ann", "admin")
    ann.call("save_tool", tool=TOOL)
    start(ann, SENDING)
    ann.call("save_workflow", workflow=list_document("one", job="Do without tool:send"))
    ann.call("save_workflow", workflow=SENDING | {"id": "workflow:draft"}, draft=True)
    world.operator.call("save_workflow", workflow=SENDING | {"id": "workflow:secret", "mcp": False})
    assert needing(ann, "tool", "tool:send") == [
        ("workflow", "workflow:draft"),
        ("workflow", None),
        ("runs", "workflow:list"),
    ]
    assert needing(world.add_account("other"), "tool", "tool:send") == []
    assert world.person("bob").refused("list_dependents", kind="tool", id="tool:send").code == "FORBIDDEN"
    assert [
        each["message"] for each in world.operator.call("delete_tool", tool_id="tool:send")["warnings"]
    ] == [
        "It was used by the draft of workflow:draft.",
        "It was used by the workflow workflow:secret.",
        "It was used by runs in flight of workflow:list.",
    ]


def test_a_role_is_deleted_once_nothing_needs_it(world):
    admin = world.operator
    define(world, "firm", field("name"))
    admin.call("save_role", role={"key": "buyer", "grants": [grant("firm")]})
    bob = world.person("bob", "buyer")
    admin.call("save_tool", tool=TOOL | {"authors": ["buyer"]})
    admin.call("save_workflow", workflow=list_document("one", starters={"roles": ["buyer"]}))
    show(admin, tile("firm"), shared_with=["buyer"])
    refused = admin.refused("delete_role", role_id="buyer").message
    assert all(name in refused for name in ("workflow:list", "tool:send", "board", bob.email))
    admin.call("update_principal", principal=bob.id, roles=[])
    admin.call("delete_tool", tool_id="tool:send")
    admin.call("archive_workflow", workflow_id="workflow:list")
    admin.call("delete_dashboard", dashboard_id="board")
    admin.call("delete_role", role_id="buyer")
    assert [each["key"] for each in admin.call("list_roles")["roles"]] == ["admin", "member"]
    assert needing(admin, "entity", "firm") == []
    codes = [admin.refused("delete_role", role_id=each).code for each in ("buyer", "admin", "member")]
    assert codes == ["NOT_FOUND", "FORBIDDEN", "FORBIDDEN"]


def test_an_entity_is_deleted_once_it_is_empty_and_nothing_needs_it(world):
    admin = world.operator
    define(world, "firm", field("city"), field("parent", "reference", entity="firm"))
    define(world, "deal", field("firm", "reference", entity="firm"))
    admin.call("save_role", role={"key": "buyer", "grants": [grant("firm")]})
    admin.call("save_workflow", workflow=READING)
    show(admin, tile("firm"))
    record = add(admin, "firm", city="Oslo")
    assert "it has 1 record" in admin.refused("delete_entity", entity_id="firm").message
    admin.call("delete_record", record_id=record)
    refused = admin.refused("delete_entity", entity_id="firm").message
    assert all(name in refused for name in ("workflow:list", "deal", "buyer", "board"))
    admin.call("delete_entity", entity_id="deal")
    admin.call("delete_role", role_id="buyer")
    admin.call("archive_workflow", workflow_id="workflow:list")
    admin.call("delete_dashboard", dashboard_id="board")
    admin.call("delete_entity", entity_id="firm")
    assert admin.refused("describe_entity", entity_id="firm").code == "NOT_FOUND"
    assert admin.refused("delete_entity", entity_id="workflow_task").code == "FORBIDDEN"
    define(world, "firm", field("name"))
    add(admin, "firm", name="Anew")
    assert admin.refused("get_record", record_id=record).code == "NOT_FOUND"


def test_removing_a_field_names_its_history_and_its_readers(world):
    admin = world.operator
    define(world, "firm", field("name"), field("city"), field("spare"))
    change(admin, add(admin, "firm", city="Oslo"), city=None)
    admin.call("save_workflow", workflow=READING)
    show(admin, tile("firm", by="city"))
    assert "warnings" not in define(world, "firm", field("name"), field("city"))
    without = {"key": "firm", "name": "Firm", "fields": [field("name")]}
    refused = admin.refused("save_entity", entity=without, strict=True)
    said = [
        "the past values of city are dropped from the history of 1 record",
        "city is left out, but is used by the workflow workflow:list",
        "city is left out, but is used by the dashboard board",
    ]
    assert [each.message for each in refused.problems] == said
    assert [each["message"] for each in admin.call("save_entity", entity=without)["warnings"]] == said


@pytest.mark.parametrize(("kind", "key"), [("tool", "http"), ("agent", "model")])
def test_a_secret_is_not_dropped_unsaid(lite, serve, kind, key):
    ann, document = lite.person("ann", "admin"), DOCUMENTS[kind]("Send")
    moved = document | {key: {k: v.replace("example/", "example:8443/") for k, v in document[key].items()}}
    ann.call(f"save_{kind}", **{kind: document | {"secret": "hush"}})
    client, url = visitor(serve(lite), ann), f"/admin/{kind}s/edit?id={document['id']}"
    refused = edit(client, url, moved)
    assert "Give it again" in refused.text and 'name="anyway"' in refused.text
    assert ann.call(f"list_{kind}s")[f"{kind}s"][0]["has_secret"] is True
    edit(client, url, moved, refused, anyway="true")
    assert ann.call(f"list_{kind}s")[f"{kind}s"][0]["has_secret"] is False
    ann.call(f"save_{kind}", **{kind: moved | {"secret": "hush"}})
    [warning] = ann.call("apply_documents", documents=[{f"{kind}s": [document]}])["warnings"]
    assert warning["path"][-1] == "secret"


@pytest.mark.parametrize("kind", [*DOCUMENTS, "workflow"])
def test_another_id_makes_a_copy_only_when_asked(lite, serve, kind):
    ann = lite.person("ann", "admin")
    document = DOCUMENTS[kind]("Original") if kind in DOCUMENTS else list_document("one")
    ann.call(f"save_{kind}", **{kind: document})
    key, plural = next(iter(document)), "entities" if kind == "entity" else f"{kind}s"
    url = "/workflows/{}/edit" if kind == "workflow" else f"/admin/{plural}/edit?id={{}}"
    client, copy = visitor(serve(lite), ann), document | {key: document[key] + "2"}
    refused = edit(client, url.format(document[key]), copy)
    assert 'name="as_copy"' in refused.text and "take_over" not in refused.text
    assert client.get(url.format(copy[key])).status_code == 404
    edit(client, url.format(document[key]), copy, refused, as_copy="true")
    assert f"{key}: {copy[key]}" in client.get(url.format(copy[key])).text
    if kind != "workflow":
        assert "Deleted" in client.submit(f"/admin/{plural}/delete?id={copy[key]}").text


@pytest.mark.slow
def test_the_pages_name_what_depends_on_an_entity(lite, serve, browse):
    ann = lite.person("ann", "admin")
    define(lite, "firm", field("name"), field("city"))
    live = ann.call("save_workflow", workflow=READING)["version_id"]
    draft = ann.call("save_workflow", workflow=READING | {"job": "Later"}, draft=True)["version_id"]
    page = browse(serve(lite), ann)
    page.goto("/admin/entities/edit?id=firm")
    page.get_by_label("Definition").fill("key: firm\nname: Firm\nfields: [{name: name, type: text}]\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Save anyway").wait_for()
    review(page, "editor-warns")
    page.goto("/admin/entities/edit?id=firm")
    page.get_by_role("button", name="Delete").click()
    assert "It is used by the workflow workflow:list." in page.get_by_role("dialog").inner_text()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    page.get_by_text("Nothing was deleted").wait_for()
    review(page, "delete-refused")
    page.goto(f"/workflows/workflow:list?version={draft}")
    review(page, "draft")
    page.goto(f"/workflows/workflow:list/edit?version={live}")
    review(page, "editor-beside-draft")
