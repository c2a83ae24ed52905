"""Each stated limit, against a server that has too little memory to be careless."""

import json
import resource
from itertools import repeat

import psutil
import pytest

from stepwell.core.limits import MIB
from tests.fuzz.mutation import nested
from tests.fuzz.scene import OWN
from tests.fuzz.test_mcp_arguments import request
from tests.support.records import define, field, grant
from tests.support.servers import ServerProcess
from tests.support.world import new_world

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")

HEADROOM = 400 * MIB
NOTE = OWN["workflows"][0]
STEP = NOTE["steps"][0]
LONG = "x" * MIB
ROUTES = {
    "save_workflow": "/workflows",
    "start_workflow": "/runs",
    "submit_workflow_step": "/runs/{run_id}/steps/write",
    "save_entity": "/entities",
    "batch_run_workflow": "/batches",
    "apply_documents": "/documents",
}


def workflow(**changes):
    return "save_workflow", {"workflow": NOTE | changes}


def start(given):
    return "start_workflow", {"workflow_id": "workflow:note", "input": given}


def submit(output):
    return "submit_workflow_step", {"step_id": "write", "output": output}


def entity(fields):
    return "save_entity", {"entity": {"key": "wide", "name": "Wide", "fields": fields}}


def batch(ids):
    return "batch_run_workflow", {"workflow_id": "workflow:each", "record_ids": ids}


def search(filter):
    return "batch_run_workflow", {"workflow_id": "workflow:each", "filter": filter}


def graph(steps):
    return "save_workflow", {"workflow": {"id": "workflow:g", "job": "Go", "definition": {"steps": steps}}}


ENDS = [{"id": f"s{n}", "kind": "end", "config": {"outcome": "Done"}} for n in range(501)]
FAULTY = [NOTE | {"id": f"workflow:w{n}", "discloses": [0] * 12_000} for n in range(150)]
# Just past each limit, and then as far past it as a request can hold.
PAST = {
    "request": ("4 MiB", lambda: start({"topic": LONG * 4})),
    "input": ("1 MiB", lambda: start({"topic": LONG})),
    "input of many parts": ("1 MiB", lambda: start({"topic": [{}] * MIB})),
    "output": ("1 MiB", lambda: submit({"note": LONG})),
    "output of many parts": ("1 MiB", lambda: submit({"note": [[]] * MIB})),
    "workflow": ("1 MiB", lambda: workflow(steps=[STEP | {"do": LONG}])),
    "workflow of many faults": ("1 MiB", lambda: workflow(steps=[STEP | {"checks": [{}] * MIB}])),
    "nesting": ("64", lambda: start(nested(65, key="a"))),
    "nesting past the parser": ("64", lambda: start({"topic": "DEEP"})),
    "steps": ("500", lambda: workflow(steps=[STEP | {"id": f"s{n}"} for n in range(501)])),
    "graph steps": ("500", lambda: graph(ENDS)),
    "faulty steps": ("500", lambda: workflow(steps=[{}] * 40_000)),
    "fields": ("200", lambda: entity([field(f"f{n}") for n in range(201)])),
    "faulty fields": ("50,000", lambda: entity([{}] * MIB)),
    "batch": ("10,000", lambda: batch([str(n) for n in range(10_001)])),
    "faulty batch": ("50,000", lambda: batch([0] * MIB)),
    "unknown keys": ("50,000", lambda: ("start_workflow", dict.fromkeys(map(str, range(350_000)), 0))),
    "faulty items": ("50,000", lambda: workflow(discloses=[0] * 500_000)),
    "faulty filters": (
        "50,000",
        lambda: search({"any_of": [{"any_of": [{"any_of": [0] * 100}] * 100}] * 100}),
    ),
    "faulty documents": ("1,000", lambda: ("apply_documents", {"documents": [{"roles": [0] * 2_000_000}]})),
    # Within the limits, with a fault in every few bytes.
    "many faults": (
        "is required",
        lambda: workflow(steps=[STEP | {"checks": [{"kind": "covers"}] * 100}] * 200),
    ),
    "many documents with faults": ("expected text", lambda: ("apply_documents", {"documents": FAULTY})),
    "many misfits": ("tags[0]", lambda: submit({"tags": [0] * 500_000})),
}
# These fill a request with parts, which takes the server a while to read.
COSTLY = [each for each in PAST if "many" in each or "faulty" in each or each == "unknown keys"]


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """The server, clients of REST and MCP, and an open run."""
    with new_world("sqlite", tmp_path_factory.mktemp("data")) as world:
        admin = world.person("admin", "admin")
        define(world, "thing", field("name"))
        for each in (NOTE, NOTE | {"id": "workflow:each", "subject": {"entity": "thing"}}):
            admin.call("save_workflow", workflow=each)
        run_id = admin.call("start_workflow", workflow_id="workflow:note")["run_id"]
        with ServerProcess(world) as server:
            cap = psutil.Process(server.process.pid).memory_info().data + HEADROOM
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
            clients = {"rest": server.rest(admin), "mcp": server.rest(admin.token("mcp"))}
            clients["mcp"].headers["content-type"] = "application/json"
            yield server, clients, run_id


def require_unharmed(capped):
    server, clients, run_id = capped
    assert clients["rest"].get(f"/runs/{run_id}").json()["step"]["step_id"] == "write"
    assert "Traceback" not in server.log


def refusal_in(reply):
    body = reply.json()
    error = body["result"]["structuredContent"]["error"] if "result" in body else body["error"]
    return error.get("data", error)["code"], error["message"]


@pytest.mark.parametrize("channel", ["rest", "mcp"])
@pytest.mark.parametrize(
    "case", [pytest.param(each, marks=[pytest.mark.slow] if each in COSTLY else []) for each in PAST]
)
def test_past_a_limit(capped, case, channel):
    _, clients, run_id = capped
    named, make = PAST[case]
    operation, arguments = make()
    if "step_id" in arguments:
        arguments["run_id"] = run_id
    path, message = ROUTES[operation].format(run_id=run_id), arguments
    if channel == "mcp":
        path, message = "/mcp?tools=all", request("tools/call", name=operation, arguments=arguments)
    text = json.dumps(message, separators=(",", ":")).replace('"DEEP"', "[" * MIB + "]" * MIB)
    code, said = refusal_in(clients[channel].post(path, content=text))
    assert code in (["OUTPUT_REFUSED"] if case == "many misfits" else ["TOO_LARGE", "VALIDATION_ERROR"])
    assert named in said and len(said) < 20_000, said[:500]
    require_unharmed(capped)


def test_only_the_first_of_many_unknown_names_get_a_hint(lite):
    role = {"key": "r", "grants": [grant("thing", reveal=["nane"] * 200)] * 5}
    document = {"entities": [{"key": "thing", "name": "Thing", "fields": [field("name")]}], "roles": [role]}
    for _ in range(2):
        problems = lite.operator.call("apply_documents", documents=[document], dry_run=True)["problems"]
        assert ['Did you mean "name"?' in each["message"] for each in problems] == [True] * 200 + [
            False
        ] * 800


@pytest.mark.parametrize(
    ("channel", "path", "limit"),
    [("rest", "/runs", 4), ("mcp", "/mcp", 4), ("rest", "/entities/thing/import", 200)],
)
@pytest.mark.parametrize("chunked", [True, False])
@pytest.mark.slow
def test_a_body_larger_than_the_servers_memory(capped, channel, path, limit, chunked):
    blocks = 2 * HEADROOM // MIB
    headers = {} if chunked else {"content-length": str(blocks * MIB)}
    reply = capped[1][channel].post(path, content=repeat(LONG.encode(), blocks), headers=headers)
    code, said = refusal_in(reply)
    assert (reply.status_code, code) == (413, "TOO_LARGE") and f"{limit} MiB" in said
    require_unharmed(capped)
