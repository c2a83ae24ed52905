"""The tools as the official client sees them."""

import json
import re

import jsonschema_rs
import pytest
from mcp import MCPError

from stepwell.core.jsondata import dumps, size
from stepwell.registry import OPERATIONS
from tests.support.servers import serving, stdio
from tests.support.world import new_world

WORKFLOW = {
    "id": "workflow:greet",
    "label": "Greet",
    "job": "Greet someone warmly",
    "mcp": True,
    "steps": [{"id": "say", "do": "Say hello.", "submit": {"type": "object", "required": ["text"]}}],
}
WRITES = {operation.name for operation in OPERATIONS if operation.writes}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with new_world("sqlite", tmp_path_factory.mktemp("data")) as world, serving(world) as server:
        yield world, server


@pytest.fixture(scope="module")
def admin(site):
    world, server = site
    return server.mcp(world.person("root", "admin"), all_tools=True)


def nodes(schema):
    yield schema
    for each in [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]:
        yield from nodes(each)
    if "items" in schema:
        yield from nodes(schema["items"])


def test_input_schemas_are_portable(admin):
    for tool in admin.tools():
        schema = tool.input_schema
        assert schema["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & schema.keys()
        for node in nodes(schema):
            assert not {"$ref", "$defs", "title"} & node.keys(), tool.name
            assert node.get("type") != "array" or "items" in node, tool.name
            assert {"type", "anyOf", "oneOf", "enum", "const"} & node.keys(), tool.name
        assert ("idempotency_key" in schema["properties"]) == (tool.name in WRITES)
        assert "cursor" not in schema["properties"] and "next_cursor" not in tool.output_schema["properties"]
        assert 0 < len(tool.description) <= 2000
        assert tool.annotations.read_only_hint == (tool.name not in WRITES)


def characters(tools):
    listed = [tool.model_dump(by_alias=True, exclude_none=True, exclude={"output_schema"}) for tool in tools]
    return len(dumps(listed))


def test_the_lists_are_cheap_to_read(site):
    world, server = site
    ann = world.person("reader")
    everyday, running = server.mcp(ann).tools(), server.mcp(ann, toolset="run").tools()
    assert len(everyday) <= 36 and characters(everyday) <= 26_000
    assert characters(running) < 8000
    [saving] = [tool for tool in everyday if tool.name == "save_workflow"]
    assert size(saving.input_schema) <= 5000


def test_the_tools_for_running_suffice_and_name_no_others(site):
    world, server = site
    world.service("author").call("save_workflow", workflow={**WORKFLOW, "id": "workflow:wave", "job": "Wave"})
    assistant = server.mcp(world.person("waver"), toolset="run")
    call = assistant.call("find_workflow", job="Wave")["workflows"][0]["next_call"]
    call = assistant.call(call["tool"], **call["arguments"])["next_call"]
    assert assistant.call(call["tool"], **call["arguments"], output={"text": "Hi"})["status"] == "completed"
    with pytest.raises(MCPError, match="no such tool"):
        assistant.result("save_workflow", {"workflow": WORKFLOW})
    tools = assistant.tools()
    told = " ".join([assistant.client.instructions, *(f"{t.description} {t.input_schema}" for t in tools)])
    named = set(re.findall(r"\w+", told)) & {each.name for each in OPERATIONS}
    assert named - {tool.name for tool in tools} <= {"find_runs"}


def test_a_bound_that_is_not_shown_is_enforced(admin):
    [tool] = [each for each in admin.tools() if each.name == "cancel_run"]
    assert tool.input_schema["properties"]["run_id"] == {"type": "string"}
    assert tool.input_schema["properties"]["reason"]["maxLength"] == 4000
    assert "200" in admin.refused("cancel_run", run_id="x" * 201)["message"]


def test_descriptions_say_when_to_confirm_and_when_an_answer_is_partial(admin):
    for tool in admin.tools():
        # Workers answer jobs unattended.
        if tool.name in WRITES and not tool.name.endswith("_job"):
            assert "confirm" in tool.description.lower(), tool.name
        if {"complete", "omitted_count"} & tool.output_schema["properties"].keys():
            assert "partial" in tool.description, tool.name


def test_every_value_of_a_result_has_a_type(admin):
    for tool in admin.tools():
        assert all(node.keys() - {"description", "default"} for node in nodes(tool.output_schema)), tool.name


def test_every_refusal_fits_its_tools_output_schema(admin):
    for tool in admin.tools():
        result = admin.result(tool.name, {"no_such_argument": 1})
        assert result.is_error and result.content[0].text == result.structured_content["error"]["message"]
        validator = jsonschema_rs.validator_for(tool.output_schema)
        assert validator.is_valid(result.structured_content), tool.name
        if "anyOf" in tool.output_schema:
            assert not validator.is_valid({"error": 5}), tool.name


def test_only_what_is_shown_can_be_called(site, admin):
    world, server = site
    plain = server.mcp(world.person("boss", "admin"))
    assert {tool.name for tool in plain.tools()} == {each.name for each in OPERATIONS if each.mcp == "listed"}
    assert admin.call("get_me")["email"] == "root@example.com"
    for assistant, tool in [
        (plain, "get_me"),
        (admin, "create_key"),
        (admin, "create_token"),
        (admin, "get_prompt"),
    ]:
        with pytest.raises(MCPError, match="no such tool"):
            assistant.result(tool, {"name": "x"})
    with pytest.raises(MCPError, match='Did you mean "start_workflow"'):
        plain.result("startWorkflow", {})


@pytest.mark.parametrize("version", [None, "2025-11-25", "2025-06-18"])
def test_a_run_in_each_revision(site, version):
    world, server = site
    assistant = server.mcp(world.service("runner"), version=version)
    # Some hosts send an object as JSON text.
    assistant.call("save_workflow", workflow=json.dumps(WORKFLOW))
    started = assistant.result("start_workflow", {"workflow_id": "workflow:greet"})
    run = started.structured_content
    assert json.loads(started.content[0].text) == run and run["error"] is None
    step = run["next_call"]["arguments"]
    assert assistant.refused("submit_workflow_step", **step, output={})["problems"]
    assert assistant.call("read_workflow_run", run_id=run["run_id"])["error"] is None
    # And some know only one kind of number.
    done = assistant.call("submit_workflow_step", **{**step, "round": 1.0}, output='{"text": "xin chào"}')
    assert done["result"] == {"say": {"text": "xin chào"}}
    [declared] = [tool.output_schema for tool in assistant.tools() if tool.name == "read_workflow_run"]
    for arguments in ({}, {"run_id": run["run_id"]}, step):
        assert assistant.call("read_workflow_run", **arguments).keys() <= declared["properties"].keys()


def test_the_instructions_name_real_tools(admin):
    named = {word.strip(".,") for word in admin.client.instructions.split() if "_workflow" in word}
    assert {"find_workflow", "start_workflow", "submit_workflow_step"} <= named
    assert named <= {each.name for each in OPERATIONS if each.mcp == "listed"}


def test_the_instructions_say_where_links_lead(site, admin):
    assert f"A `link` is a path: put {site[1].url} before it" in admin.client.instructions


@pytest.mark.slow
def test_stdio_has_the_tools_for_running(site):
    world, server = site
    over_http = server.mcp(world.person("local"), toolset="run").tools()
    with stdio(world, "--as", "local@example.com", "--tools", "run", fresh=True) as assistant:
        assert assistant.tools() == over_http


def test_stdio_reads_rights_at_every_call(lite):
    lite.person("bob")
    ann = lite.person("ann", "admin")
    with stdio(lite, "--as", "Ann@example.com", "--tools", "all", version="2025-06-18") as assistant:
        assert len(assistant.call("list_people")["people"]) == 2
        lite.operator.call("update_principal", principal=ann.id, roles=["member"])
        assert assistant.refused("list_people")["code"] == "FORBIDDEN"
        lite.operator.call("update_account", mcp_enabled=False)
        assert "turned off" in assistant.refused("list_workflows")["message"]
        lite.operator.call("update_principal", principal=ann.id, active=False)
        assert assistant.refused("list_workflows")["code"] == "UNAUTHENTICATED"
