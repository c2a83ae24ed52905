"""What hosts really send, byte for byte."""

import json
import subprocess

import pytest

from stepwell.core import limits
from tests.support.commands import COMMAND
from tests.support.servers import environment, serving
from tests.support.world import new_world

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
JSON = {"Content-Type": "application/json"}


def calling(value, id_last=False):
    """A call whose `job` argument is these very bytes."""
    call = b'"method":"tools/call","params":{"name":"find_workflow","arguments":{"job":%b}}' % value
    return (b'{%b,"jsonrpc":"2.0","id":7}' if id_last else b'{"jsonrpc":"2.0","id":7,%b}') % call


UNSTORABLE = {
    "NaN": (b"NaN", "NaN"),
    "overflow": (b"1e999", "infinite"),
    "NUL": (rb'"a\u0000"', "NUL"),
    "surrogate": (rb'"a\ud800"', "lone surrogate"),
    "surrogate key": (rb'{"\ud800": 1}', "lone surrogate"),
    "deep": (b"[" * 100 + b"]" * 100, "64 levels"),
    "deeper": (b"[" * 500 + b"]" * 500, "64 levels"),
}
MALFORMED = {
    "cut short": (calling(b'"a"')[:-2], -32700, "not valid JSON"),
    "not UTF-8": (calling(b'"\xff"'), -32700, "not valid JSON"),
    "deepest": (calling(b"[" * 100_000 + b"]" * 100_000), -32700, "64 levels"),
    "batch": (json.dumps([PING]).encode(), -32600, "no batches"),
    "scalar": (b"7", -32600, "JSON object"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        new_world("sqlite", tmp_path_factory.mktemp("data")) as world,
        serving(world, public_url="https://flows.example.com") as server,
    ):
        yield world, server


@pytest.fixture(scope="module")
def http(site):
    world, server = site
    return server.rest(world.service("host"))


@pytest.mark.parametrize("accept", [None, "*/*", "application/json", "application/json, text/event-stream"])
@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_it_is_served_whatever_the_accept_header_or_slash(http, accept, path):
    request = http.build_request("POST", path, json=PING, headers={"Accept": accept or ""})
    if accept is None:
        del request.headers["Accept"]
    reply = http.send(request)
    assert (reply.status_code, reply.json()["result"]) == (200, {})
    assert "mcp-session-id" not in reply.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "flows.example.com"}, 200),
        ({"Host": "Flows.Example.com:443", "Origin": "https://flows.example.com"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "flows.example.com", "Origin": "https://other.example"}, 403),
        ({"Host": "flows.example.com", "Origin": "http://flows.example.com"}, 403),
        ({"Host": "flows.example.com", "Origin": "https://flows.example.com:80"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
    ],
)
def test_host_and_origin(http, headers, status):
    assert http.post("/mcp", json=PING, headers=headers).status_code == status


def test_bad_credentials_lead_to_the_sign_in_metadata(site):
    world, server = site
    for token in (None, "afk_wrong", world.person("ann").token("api")):
        reply = server.rest(token).post("/mcp", json=PING)
        metadata = 'resource_metadata="https://flows.example.com/api/v1/.well-known/oauth-protected-resource"'
        assert reply.status_code == 401 and metadata in reply.headers["www-authenticate"]
        assert reply.json()["error"]["data"] == {
            "code": "UNAUTHENTICATED",
            "request_id": reply.headers["x-request-id"],
        }


@pytest.mark.parametrize("case", UNSTORABLE)
def test_a_value_that_cannot_be_stored_is_a_tool_error(http, case):
    value, says = UNSTORABLE[case]
    reply = http.post("/mcp", content=calling(value), headers=JSON).json()
    assert reply["id"] == 7 and reply["result"]["isError"] and says in reply["result"]["content"][0]["text"]
    assert reply["result"]["structuredContent"]["error"]["code"] == "VALIDATION_ERROR"


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_message_gets_the_standard_error(http, case):
    body, code, says = MALFORMED[case]
    reply = http.post("/mcp", content=body, headers=JSON)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, code)
    assert says in reply.json()["error"]["message"]


def test_other_mistakes_of_protocol(http):
    assert http.post("/mcp", json=PING | {"method": "nope"}).json()["error"]["code"] == -32601
    assert http.post("/mcp", json=PING | {"method": "tools/call"}).json()["error"]["code"] == -32602
    assert http.post("/mcp", json={"id": 1}).json()["error"]["code"] == -32600
    assert http.get("/mcp").status_code == 405
    assert "?tools=all" in http.post("/mcp?tools=al", json=PING).json()["error"]["message"]


@pytest.mark.parametrize("chunked", [False, True])
def test_the_body_limit(http, chunked):
    body = calling(b'"%b"' % (b"a" * limits.REQUEST_BYTES))
    reply = http.post("/mcp", content=iter([body]) if chunked else body, headers=JSON)
    assert (reply.status_code, reply.json()["error"]["data"]["code"]) == (413, "TOO_LARGE")


def test_a_rate_limit_says_when_to_retry(tmp_path):
    with new_world("sqlite", tmp_path, calls_per_minute=1) as world, serving(world) as server:
        http = server.rest(world.service("eager"))
        assert "retry-after" not in http.post("/mcp", content=calling(b'"a"'), headers=JSON).headers
        reply, by_rest = http.post("/mcp", content=calling(b'"a"'), headers=JSON), http.get("/me")
    error = reply.json()["result"]["structuredContent"]["error"]
    assert (error["code"], str(error["retry_after"])) == ("RATE_LIMITED", reply.headers["retry-after"])
    assert by_rest.status_code == 429 and int(by_rest.headers["retry-after"]) > 0


def test_stdio_answers_every_bad_line_and_goes_on(lite):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "mcp"], env=environment(lite), **pipes) as process:

        def ask(line):
            process.stdin.write(line + b"\r\n\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        assert (
            "instructions"
            in ask(json.dumps(PING | {"method": "initialize", "params": hello}).encode())["result"]
        )
        for value, says in UNSTORABLE.values():
            reply = ask(calling(value, id_last=True))
            assert reply["id"] == 7 and says in reply["result"]["content"][0]["text"]
        for line, code, says in MALFORMED.values():
            error = ask(line)["error"]
            assert error["code"] == code and says in error["message"]
        reply = ask(calling(b'"%b"' % (b"a" * limits.REQUEST_BYTES), id_last=True))
        assert (reply["id"], reply["error"]["data"]["code"]) == (7, "TOO_LARGE")
        assert ask(json.dumps(PING).encode())["result"] == {}
        process.stdin.close()
        assert process.stdout.read() == b""
    assert process.returncode == 0
