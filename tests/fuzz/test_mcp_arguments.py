"""Raw requests, since the official client cannot send a lone surrogate or NaN."""

import json
from base64 import urlsafe_b64decode

import jsonschema_rs
import pytest

from stepwell.registry import OPERATIONS
from tests.fuzz.mutation import ANY_JSON, NUMBERS, RANDOM, SHAPES, TEXTS, Mutator, odd, places
from tests.fuzz.scene import DOCUMENTS, cursor


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def sender(scene, serve):
    client = serve(scene.world).rest(scene.admin.token("mcp"))
    client.headers.update({"content-type": "application/json", "mcp-protocol-version": "2025-06-18"})
    return lambda message: client.post("/mcp?tools=all", content=json.dumps(message))


@pytest.mark.slow
def test_the_arguments_of_every_tool(scene, serve, fuzz):
    send = sender(scene, serve)
    tools = {tool["name"]: tool for tool in send(request("tools/list")).json()["result"]["tools"]}
    # Saving comes last, as it may replace what the other calls need.
    for operation in sorted(
        OPERATIONS, key=lambda each: each.name.startswith(("save_", "apply_")) and "task" not in each.name
    ):
        if operation.name in tools:
            _try_tool(scene, fuzz, send, operation, tools[operation.name])
    assert {name for name in tools if not fuzz.done(name)} == {"revoke_connection"}


def _try_tool(scene, fuzz, send, operation, tool):
    valid = scene.arguments(operation)
    mutator = Mutator(valid, *DOCUMENTS)
    described = jsonschema_rs.validator_for(tool["outputSchema"])
    properties = tool["inputSchema"]["properties"]

    def call(arguments):
        nonlocal valid
        fuzz.case = operation.name, arguments
        reply = send(request("tools/call", name=operation.name, arguments=arguments)).json()
        if "error" in reply:
            assert reply["error"]["code"] != -32603 and reply["id"] == 1, reply
            fuzz.outcomes[operation.name, False] += 1
            return
        for error in described.iter_errors(reply["result"]["structuredContent"]):
            fuzz.fault(f"{operation.name} departs from its schema at {error.schema_path}", error.message)
        fuzz.outcomes[operation.name, not reply["result"]["isError"]] += 1
        if operation.name == "update_account":
            scene.call("update_account", mcp_enabled=True)
        if operation.writes and not reply["result"]["isError"]:
            if operation.destructive:
                scene.furnish()
            valid = scene.arguments(operation)

    call(valid)

    @fuzz.run(1 + len(properties) + len(list(places(valid))) // 4, RANDOM, ANY_JSON, salt=operation.name)
    def attempt(random, arbitrary):
        if properties and random.random() < 0.4:
            name = random.choice(list(properties))
            like = {"string": "text", "integer": 1, "number": 1}.get(properties[name].get("type"))
            call(valid | {name: odd(random, like)})
        else:
            call(mutator.mutated(random, valid, arbitrary))


def test_a_planted_fault_is_noticed(scene, serve, fuzz, monkeypatch):
    monkeypatch.setattr("stepwell.operations.invoke.read_arguments", lambda *given: 1 / 0)
    sender(scene, serve)(request("tools/call", name="get_me"))
    assert "ZeroDivisionError" in fuzz.faults.popitem()[1]


@pytest.mark.slow
def test_the_envelope(scene, serve, fuzz):
    send = sender(scene, serve)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    valid = [
        request("initialize", **hello),
        request("tools/list", cursor="a"),
        request("tools/call", name="get_me", arguments={}, _meta={"progressToken": 1}),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}},
    ]
    mutator = Mutator(*valid)

    @fuzz.run(60, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        fuzz.case = mutator.mutated(random, random.choice(valid), arbitrary)
        reply = send(fuzz.case)
        fuzz.outcomes["envelope", reply.is_success] += 1
        if reply.is_server_error or (reply.content and reply.json().get("error", {}).get("code") == -32603):
            fuzz.fault("An internal error", reply.text)


@pytest.mark.slow
def test_the_cursor_of_every_list(scene, fuzz):
    """MCP does not offer cursors, so these go the way of REST."""
    for _ in range(2):
        scene.task()
        scene.run()
        scene.workflow()
    paged = [each for each in OPERATIONS if "cursor" in each.arguments.model_fields and each.route]
    lists = [(each.name, scene.arguments(each) | {"limit": 1}) for each in paged]
    for field in ("name", "units", "margin", "seen", "open", "ticket", "created_at"):
        lists.append(("search_records", {"entity_id": "sample", "sort": [{"field": field}], "limit": 1}))
    lists = [(name, given, scene.call(name, **given)["next_cursor"]) for name, given in lists]
    mutator = Mutator()

    @fuzz.run(200, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        name, given, real = random.choice(lists)
        position = random.choice(random.choice([NUMBERS, TEXTS, SHAPES]))
        if real and random.random() < 0.8:
            position = mutator.mutated(random, json.loads(urlsafe_b64decode(real)), arbitrary)
        fuzz.call(scene.admin, name, **given, cursor=cursor(position))

    assert fuzz.done("search_records")
