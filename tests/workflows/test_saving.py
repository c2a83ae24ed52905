import hashlib
import json

import pytest

from tests.support.graphs import list_document, start, submit
from tests.support.world import race

BUILT_IN = "workflow:l078-research-to-plan"
ID = {"workflow_id": "workflow:list"}


@pytest.fixture
def ann(world):
    return world.person("ann")


def listed(actor, **arguments):
    return [each["id"] for each in actor.call("list_workflows", **arguments)["workflows"]]


def assert_hidden(actor, workflow_id):
    assert workflow_id not in listed(actor)
    for name in ("describe_workflow", "get_workflow_form", "start_workflow", "list_workflow_versions"):
        hidden, absent = (actor.refused(name, workflow_id=each) for each in (workflow_id, "workflow:none"))
        assert (hidden.code, hidden.message) == ("NOT_FOUND", absent.message)


def test_a_version_is_the_hash_of_the_document_which_comes_back_unchanged(ann):
    document = list_document("one", label="Đề xuất")
    saved = ann.call("save_workflow", workflow=document)
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    assert saved["version_id"] == "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    assert json.dumps(ann.call("describe_workflow", **ID)["workflow"]) == json.dumps(document)
    ann.call("save_workflow", workflow=document)
    assert len(ann.call("list_workflow_versions", **ID)["versions"]) == 1


def test_every_fault_is_reported_at_once_and_nothing_is_saved(ann, tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    typo = {"says": "Known", "kind": "subset-of", "path": ["this", "goo"], "of": ["input"]}
    remote = {"type": "object", "properties": {"a": {"$ref": (tmp_path / "schema.json").as_uri()}}}
    document = list_document(
        {"id": "one", "checks": [typo]}, {"id": "two", "submit": remote}, starters={"roles": ["membr"]}
    )
    refusal = ann.refused("save_workflow", workflow=document)
    assert refusal.code == "VALIDATION_ERROR"
    assert {problem.path[:3] for problem in refusal.problems} == {
        ("workflow", "steps", 0),
        ("workflow", "steps", 1),
        ("workflow", "starters", "roles"),
    }
    assert 'Did you mean "go"?' in refusal.message
    assert_hidden(ann, "workflow:list")


def test_mcp_is_filled_in_over_mcp_and_warned_of_elsewhere(world, ann):
    document = {key: value for key, value in list_document("one").items() if key != "mcp"}
    [warning] = ann.via("rest").call("save_workflow", workflow=document)["warnings"]
    assert warning["path"] == ["workflow", "mcp"]
    assert_hidden(world.person("boss", "admin"), "workflow:list")
    assert ann.call("describe_workflow", **ID)["can_start"] is False
    assert "workflow:list" in listed(ann.via("rest"))
    assert ann.call("save_workflow", workflow=document)["warnings"] == []
    assert "workflow:list" in listed(ann)


def test_only_starters_see_a_workflow(world, ann):
    ann.call("save_workflow", workflow=list_document("one", starters={"people": ["Bob@example.com"]}))
    assert "workflow:list" in listed(world.person("bob"))
    assert_hidden(world.person("eve"), "workflow:list")
    assert_hidden(world.add_account("other"), "workflow:list@default")
    assert ann.call("describe_workflow", **ID)["can_replace"] is True


def test_a_draft_leaves_the_released_version_in_use(world, ann):
    bob = world.person("bob")
    ann.call("save_workflow", workflow=list_document("one"), draft=True)
    assert_hidden(bob, "workflow:list")
    assert ann.refused("start_workflow", **ID).code == "NOT_FOUND"
    released = ann.call("save_workflow", workflow=list_document("one"))["version_id"]
    draft = ann.call("save_workflow", workflow=list_document("other"), draft=True)["version_id"]
    assert bob.call("start_workflow", **ID)["version_id"] == released
    assert bob.call("describe_workflow", **ID)["draft_version_id"] is None
    assert bob.refused("describe_workflow", **ID, version_id=draft).code == "NOT_FOUND"
    assert ann.call("describe_workflow", **ID, version_id=draft)["workflow"]["steps"][0]["id"] == "other"
    assert [each["has_draft"] for each in ann.call("list_editable_workflows")["workflows"]] == [True]


def test_replacing_someone_elses_needs_the_flag_and_the_permission(world, ann):
    bob, boss, mine = world.person("bob"), world.person("boss", "admin"), list_document("two")
    ann.call("save_workflow", workflow=list_document("one"))
    assert bob.refused("save_workflow", workflow=mine, take_over=True).code == "FORBIDDEN"
    assert bob.refused("archive_workflow", **ID).code == "FORBIDDEN"
    assert "take_over" in boss.refused("save_workflow", workflow=mine).message
    boss.call("save_workflow", workflow=mine, take_over=True)
    assert ann.refused("save_workflow", workflow=mine).code == "FORBIDDEN"


def test_of_racing_first_saves_one_author_wins(world):
    people = [world.person(f"p{index}") for index in range(8)]
    results = race(8, lambda index: people[index].call("save_workflow", workflow=list_document(f"s{index}")))
    assert sorted(getattr(result, "code", "saved") for result in results) == ["FORBIDDEN"] * 7 + ["saved"]


def test_a_run_finishes_on_its_version_whatever_happens_to_the_workflow(world, ann):
    run = start(ann, list_document("one", "two"))
    ann.call("save_workflow", workflow=list_document("other"))
    assert submit(ann, run, "one")["step"]["step_id"] == "two"
    ann.call("archive_workflow", **ID)
    assert_hidden(world.person("bob"), "workflow:list")
    assert submit(ann, run, "two")["status"] == "completed"


def test_replacing_a_built_in_takes_workflow_admin(world, ann):
    mine, named = list_document("one", id=BUILT_IN), {"workflow_id": BUILT_IN}

    def assert_refused():
        for how in ({}, {"draft": True}, {"take_over": True}):
            assert "workflow.admin" in ann.refused("save_workflow", workflow=mine, **how).message
        assert "workflow.admin" in ann.via("rest").refused("apply_documents", documents=[mine]).message
        for operation in ("publish_workflow", "unpublish_workflow", "archive_workflow"):
            for workflow_id in (BUILT_IN, f"{BUILT_IN}@default"):
                assert ann.refused(operation, workflow_id=workflow_id).code in ("FORBIDDEN", "NOT_FOUND")
        assert not ann.call("describe_workflow", **named)["can_replace"]

    assert_refused()
    assert ann.call("describe_workflow", **named)["source"] == "builtin"
    world.operator.call("save_role", role={"key": "librarian", "permissions": ["workflow.admin"]})
    world.operator.call("update_principal", principal=ann.id, roles=["member", "librarian"])
    ann.call("save_workflow", workflow=mine)
    # Being its author is not enough.
    world.operator.call("update_principal", principal=ann.id, roles=["member"])
    assert_refused()
    assert ann.call("describe_workflow", **named)["source"] == "own"
    world.operator.call("archive_workflow", **named)
    assert ann.call("describe_workflow", **named)["source"] == "builtin"


def test_ones_own_hides_a_built_in_and_lists_come_own_first(world):
    ann = world.person("ann", "admin")
    built_in = ann.call("describe_workflow", workflow_id=BUILT_IN)
    assert built_in["source"] == "builtin"
    ann.call("save_workflow", workflow=list_document("one", id="workflow:zebra", label="Đề xuất"))
    ann.call("save_workflow", workflow=built_in["workflow"])
    assert ann.call("describe_workflow", workflow_id=BUILT_IN)["source"] == "own"
    everything = listed(ann)
    assert everything[:2] == [BUILT_IN, "workflow:zebra"] and everything.count(BUILT_IN) == 1
    assert listed(ann, query="de xuat") == ["workflow:zebra"]
    first = ann.via("rest").call("list_workflows", limit=1)
    assert listed(ann.via("rest"), cursor=first["next_cursor"]) == everything[1:]


def test_the_start_form_is_flat_or_a_note(ann):
    ann.call("save_workflow", workflow=list_document("one"))
    assert ann.call("get_workflow_form", **ID).keys() == {"has_start_form", "version_id", "note"}
    schema = {
        "type": "object",
        "properties": {"to": {"type": "object", "properties": {"city": {"enum": ["Huế"]}}}},
    }
    ann.call("save_workflow", workflow=list_document("one", input_schema=schema))
    form = ann.call("get_workflow_form", **ID)
    assert [(field["name"], field["options"]) for field in form["fields"]] == [("to.city", ["Huế"])]


def test_a_schema_that_demands_input_without_fields_is_still_a_start_form(ann):
    schema = {"type": "object", "minProperties": 1}
    ann.call("save_workflow", workflow=list_document("one", input_schema=schema))
    form = ann.call("get_workflow_form", **ID)
    assert form["has_start_form"] and form["input_schema"] == schema and "note" not in form


def test_a_misshapen_part_of_a_task_does_not_hide_its_other_faults(ann):
    task = {"assignees": {"roles": ["members"]}, "due": "2d", "actions": [{"id": "yes"}]}
    document = {**list_document(), "steps": [{"id": "ask", "human": task}]}
    paths = {problem.path[4:] for problem in ann.refused("save_workflow", workflow=document).problems}
    assert paths == {("due",), ("actions", 0, "label"), ("assignees", "roles", 0)}


def test_an_unknown_kind_is_answered_with_every_kind(ann):
    document = {"id": "workflow:x", "job": "X", "definition": {"steps": [{"id": "a", "kind": "ai"}]}}
    assert (
        "ask, check, human, wait, set, workflow, receive, end"
        in ann.refused("save_workflow", workflow=document).message
    )


def test_the_example_in_the_tools_description_saves(lite):
    description = lite.app.invoker.operations["save_workflow"].description
    example, _ = json.JSONDecoder().raw_decode(description[description.index('{"id"') :])
    assert lite.person("ann").call("save_workflow", workflow=example)["warnings"] == []
