"""The direct path for `tools/call` gives the SDK's answers, and leaves it whatever is unusual."""

import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from io import BytesIO
from threading import get_ident
from typing import NamedTuple

import pytest
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import KNOWN_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from PIL import Image

from stepwell.core import limits
from stepwell.identity import callers
from stepwell.mcp import direct, results
from stepwell.operations.context import WRITES_AT_ONCE
from stepwell.operations.rates import RateLimit
from tests.support.locks import long_write
from tests.support.records import define, field
from tests.support.servers import serving
from tests.support.world import eventually, new_world

ABSENT = object()
VERSION, CAPABILITIES = types.PROTOCOL_VERSION_META_KEY, types.CLIENT_CAPABILITIES_META_KEY
AWKWARD = {
    "none": None,
    "numbers": [0, -0.0, 1.0, 1e-7, 1e300, 10**30],
    "text": 'Đề "😀"\n\u2028',
    "_meta": {},
}
WORKFLOW = {
    "id": "workflow:echo",
    "job": "Echo",
    "mcp": True,
    "steps": [{"id": "say", "title": "Say", "do": "Say it.", "submit": {"type": "object"}}],
}
NEW_ITEM = {"entity_id": "item", "fields": {"name": "a"}}
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


class Answer(NamedTuple):
    status: int
    headers: list
    body: object
    calls: list
    """What the log and the metrics were told."""


def given(members):
    return {name: value for name, value in members.items() if value is not ABSENT}


def request(revision, name="list_workflows", arguments=ABSENT, *, meta=(), params=(), envelope=(), **more):
    """An ordinary request of that revision, but for what the keywords add, replace or leave out."""
    headers = {"Content-Type": "application/json", "MCP-Protocol-Version": revision or ABSENT}
    if revision in MODERN_PROTOCOL_VERSIONS:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": name}
        meta = {VERSION: revision, CAPABILITIES: {}} | dict(meta)
    params = {"name": name, "arguments": arguments, "_meta": given(dict(meta)) or ABSENT} | dict(params)
    message = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": given(params)} | dict(envelope)
    headers = given(headers | more.get("headers", {}))
    lines = [
        (key, each) for key, value in headers.items() for each in (value if type(value) is list else [value])
    ]
    body = more.get("edit", bytes)(json.dumps(given(message)).encode())
    return more.get("method", "POST"), f"/api/v1/mcp{more.get('query', '?tools=all')}", lines, body


class Site:
    def __init__(self, world, server, patch):
        self.world, self.server, self.actor = world, server, world.service("host", "admin")
        self.token, self.calls, self.through_sdk = self.actor.token(), [], 0
        world.app.invoker.observers.append(
            lambda caller, name, code, _, request_id: self.calls.append([caller.id, name, code, request_id])
        )
        handle = StreamableHTTPSessionManager.handle_request

        def counted(*arguments):
            self.through_sdk += 1
            return handle(*arguments)

        patch.setattr(StreamableHTTPSessionManager, "handle_request", counted)

    def send(self, sent, token=None):
        method, path, headers, body = sent
        first_call = len(self.calls)
        with closing(HTTPConnection("127.0.0.1", self.server.port, timeout=60)) as connection:
            connection.putrequest(method, path)
            own = [("Authorization", f"Bearer {token or self.token}"), ("Content-Length", len(body))]
            for name, value in (*own, *headers):
                connection.putheader(name, value)
            connection.endheaders(body)
            reply = connection.getresponse()
            text = reply.read().decode()
        without_id = partial(re.sub, reply.headers["x-request-id"], "ID")
        kept = [(k, without_id(v)) for k, v in reply.getheaders() if k not in ("date", "content-length")]
        content = json.loads(without_id(text)) if text.startswith("{") else text
        calls = json.loads(without_id(json.dumps(self.calls[first_call:])))
        return Answer(reply.status, sorted(kept), content, calls)

    def compare(self, sent, token=None):
        """Sends a request with and without the direct path. Gives the answer, and whether it was direct."""
        before = self.through_sdk
        answer = self.send(sent, token)
        was_direct = self.through_sdk == before and bool(answer.calls)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(direct, "ordinary_call", lambda *_: None)
            expected = self.send(sent, token)
        assert self.through_sdk > before or not expected.calls
        # As text, since Python takes 1, 1.0 and True for equal.
        assert json.dumps(answer, sort_keys=True) == json.dumps(expected, sort_keys=True), sent
        return answer, was_direct


@pytest.fixture(scope="module")
def site(backend, tmp_path_factory):
    with (
        new_world(backend, tmp_path_factory.mktemp("data"), calls_per_minute=0) as world,
        serving(world) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        world.operator.call("save_workflow", workflow=WORKFLOW)
        define(world, "item", field("name"))
        yield Site(world, server, patch)


@pytest.fixture(params=[None, *KNOWN_PROTOCOL_VERSIONS])
def revision(request):
    """None is a request with no header that names one."""
    return request.param


def test_results_and_refusals(site, revision):
    def result(tool, /, **arguments):
        answer, was_direct = site.compare(request(revision, tool, arguments))
        assert was_direct and answer.status == 200 and [call[1::2] for call in answer.calls] == [[tool, "ID"]]
        return answer.body["result"]

    def code(tool, /, **arguments):
        refused = result(tool, **arguments)
        assert refused["isError"]
        return refused["structuredContent"]["error"]["code"]

    started = result("start_workflow", workflow_id="workflow:echo", idempotency_key=f"start {revision}")
    step = started["structuredContent"]["next_call"]["arguments"]
    assert code("submit_workflow_step", **step, output=[]) in ("VALIDATION_ERROR", "OUTPUT_REFUSED")
    assert site.actor.call("submit_workflow_step", **step, output=AWKWARD)["status"] == "completed"
    read = result("read_workflow_run", run_id=step["run_id"])["structuredContent"]
    assert json.dumps(AWKWARD) in json.dumps(read)
    assert code("read_workflow_run", run_id="nothing") == "NOT_FOUND"
    assert code("list_tokens") == "USER_IDENTITY_REQUIRED"
    for value in (float("nan"), float("inf"), "\0", json.loads("[" * 100 + "]" * 100)):
        assert code("find_workflow", job=value) == "VALIDATION_ERROR"


def test_a_picture(site, revision):
    Image.new("RGB", (4, 4)).save(picture := BytesIO(), "PNG")
    stored = site.server.rest(site.token).post("/files", params={"name": "a.png"}, content=picture.getvalue())
    answer, was_direct = site.compare(request(revision, "read_file", {"file_id": stored.json()["file_id"]}))
    assert was_direct and [each["type"] for each in answer.body["result"]["content"]] == ["text", "image"]


ORDINARY = [
    *({"envelope": {"id": each}} for each in (0, -1, 10**30, "", "7", "é😀")),
    *({"arguments": each} for each in (None, {}, {"unknown": 1})),
    *({"meta": {"progressToken": each}} for each in (3, "a")),
    {"meta": {"example.com/anything": [None]}},
    {"meta": {types.CLIENT_INFO_META_KEY: {"name": "host", "version": "1"}}},
    {"meta": {CAPABILITIES: {"elicitation": {"form": {}}, "roots": {}}, types.LOG_LEVEL_META_KEY: "debug"}},
    {"headers": {"Content-Type": "application/json; charset=utf-8"}},
    {"headers": {"Accept": "text/html", "Mcp-Session-Id": "a", "Last-Event-ID": "1", "Mcp-Param-Job": "a"}},
    {"headers": {"Mcp-Name": f"=?base64?{base64.b64encode(b'list_workflows').decode()}?="}},
    {"query": ""},
    {"query": "/"},
    {"edit": lambda body: b" \n" + body.replace(b'"id": 7', b'"id": 6, "id": 7') + b"\n"},
    {"edit": lambda body: body + b" " * limits.ANONYMOUS_REQUEST_BYTES},
]
UNUSUAL = [
    *({"envelope": {"id": each}} for each in (ABSENT, None, True, 7.0, 1.5, [], {})),
    *({"envelope": {"jsonrpc": each}} for each in (ABSENT, "1.0", 2.0)),
    *({"envelope": {"method": each}} for each in (ABSENT, "ping", "prompts/get", [])),
    *({"envelope": {"params": each}} for each in (ABSENT, None, [], {}, "a")),
    *({"envelope": {each: {}}} for each in ("result", "error", "other")),
    *({"params": {"name": each}} for each in (ABSENT, None, 7, [])),
    *({"arguments": each} for each in ([], "{}", 7, False)),
    *({"params": {"_meta": each}} for each in ([], "a", 7)),
    *({"params": {each: {}}} for each in ("task", "inputResponses", "requestState", "meta", "other")),
    {"meta": {"progressToken": []}},
    {"meta": {"example.com/long": "a" * 5000}},
    *({"name": each} for each in ("list_workflow", "create_key", "")),
    {"name": "list_tokens", "query": ""},
    *({"headers": {"Content-Type": each}} for each in (ABSENT, "text/plain", "Application/JSON")),
    *(
        {"headers": {"MCP-Protocol-Version": each}}
        for each in ("", "2099-01-01", ["2025-06-18", "2026-07-28"])
    ),
    *({"headers": {each: ["tools/call", "list_workflows"]}} for each in ("Mcp-Method", "Mcp-Name")),
    {"headers": {"Origin": "https://other.example"}},
    *({"method": each} for each in ("GET", "PUT", "DELETE")),
    {"query": "?tools=none"},
    {"edit": lambda body: body[:-1]},
    {"edit": lambda body: b"[%b]" % body},
    {"edit": lambda body: b"\xef\xbb\xbf" + body},
    {"arguments": {"job": "\ud800"}},
]
# Each revision with a handshake ignores these.
WRONG_WITHOUT_HANDSHAKE = [
    *({"params": {"_meta": each}} for each in (ABSENT, None, {})),
    *({"meta": {VERSION: each}} for each in (ABSENT, None, "2025-11-25", 7)),
    *({"meta": {CAPABILITIES: each}} for each in (ABSENT, None, [], {"roots": 7})),
    {"meta": {types.CLIENT_INFO_META_KEY: {"name": "host"}}},
    {"meta": {types.LOG_LEVEL_META_KEY: "loud"}},
    *({"headers": {"Mcp-Method": each}} for each in (ABSENT, "ping")),
    *({"headers": {"Mcp-Name": each}} for each in (ABSENT, "find_runs", "=?base64?!?=")),
]


@on_sqlite
def test_ordinary_requests_are_answered_directly(site, revision):
    for change in ORDINARY:
        assert site.compare(request(revision, **change))[1], change


@on_sqlite
def test_unusual_requests_are_left_to_the_sdk(site, revision):
    for change in UNUSUAL:
        assert not site.compare(request(revision, **change))[1], change


@on_sqlite
def test_a_doubtful_progress_token_gets_the_sdks_answer(site, revision):
    for token in (None, True, 7.0, 1.5, 10**30, {}):
        answer, was_direct = site.compare(request(revision, meta={"progressToken": token}))
        assert "result" in answer.body or not was_direct, token


@on_sqlite
def test_the_envelope_is_checked_by_the_revisions_that_have_one(site, revision):
    for change in WRONG_WITHOUT_HANDSHAKE:
        answer, was_direct = site.compare(request(revision, **change))
        expected = (400, False) if revision in MODERN_PROTOCOL_VERSIONS else (200, True)
        assert (answer.status, was_direct) == expected, change


def test_a_rate_limit_says_when_to_retry(site, revision, monkeypatch):
    monkeypatch.setattr("stepwell.operations.rates.time", type("Stopped", (), {"monotonic": lambda: 0}))
    monkeypatch.setattr(site.world.app.invoker, "_rate", RateLimit(1, "calls"))
    site.send(request(revision))
    answer, was_direct = site.compare(request(revision))
    assert was_direct and ("retry-after", "60") in answer.headers


def test_a_fault_in_writing_a_result_says_nothing_of_itself(site, monkeypatch):
    monkeypatch.setattr(results, "success", lambda *_: {}["a secret"])
    answer = site.send(request(None))
    assert answer.body["error"]["code"] == types.INTERNAL_ERROR and "secret" not in str(answer.body)


@pytest.mark.parametrize("version", [None, "2025-06-18"])
def test_the_official_client_takes_the_direct_path(site, version):
    assistant = site.server.mcp(site.token, version=version)
    assistant.tools()
    before = site.through_sdk
    assert assistant.call("start_workflow", workflow_id="workflow:echo")["status"] == "running"
    assert site.through_sdk == before


@pytest.mark.parametrize(
    "change", [{}, {"name": "create_record", "arguments": NEW_ITEM}, {"name": "nothing"}, {"query": "?a"}]
)
def test_a_key_stops_working_at_the_next_call(site, change):
    key = site.world.operator.call("create_key", name="brief", roles=["admin"])
    assert site.send(request(None), key["secret"]).status == 200
    site.world.operator.call("revoke_credential", credential_id=key["credential_id"])
    answer, _ = site.compare(request(None, **change), key["secret"])
    assert (answer.status, answer.calls) == (401, []) and "www-authenticate" in dict(answer.headers)
    # Nor does it get a place in its account's queue again.
    assert first_line_of_reply(site, key["secret"], 100) == b"HTTP/1.1 401 Unauthorized"


def test_rights_are_loaded_for_every_call(site):
    service = site.world.service("demoted", "admin")
    write = partial(site.send, request(None, "create_record", NEW_ITEM), service.token())
    assert not write().body["result"]["isError"] and not write().body["result"]["isError"]
    site.world.operator.call("update_principal", principal=service.id, roles=["member"])
    assert write().body["result"]["isError"]


def first_line_of_reply(site, token, length):
    """Sends the headers of a request, and asks whether the server wants its body."""
    head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nExpect: 100-continue\r\n"
    head += "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    with socket.create_connection(("127.0.0.1", site.server.port), 60) as connection:
        connection.sendall(f"POST /api/v1/mcp HTTP/1.1\r\n{head}\r\n\r\n".encode())
        return connection.makefile("rb").readline().strip()


@pytest.mark.parametrize("length", [limits.ANONYMOUS_REQUEST_BYTES + 1, None])
def test_no_large_body_is_read_for_a_key_that_used_to_work(site, length):
    key = site.world.operator.call("create_key", name="brief", roles=["admin"])
    assert first_line_of_reply(site, key["secret"], length) == b"HTTP/1.1 100 Continue"
    site.world.operator.call("revoke_credential", credential_id=key["credential_id"])
    assert first_line_of_reply(site, key["secret"], length) == b"HTTP/1.1 401 Unauthorized"


def test_a_call_takes_one_thread_and_only_its_own_accounts_turn(site, monkeypatch):
    world, write, threads = site.world, request(None, "create_record", NEW_ITEM), []
    site.send(write)
    authenticate = callers.authenticate
    monkeypatch.setattr(callers, "authenticate", lambda *a: threads.append(get_ident()) or authenticate(*a))
    monkeypatch.setattr(world.app.invoker, "observers", [lambda *_: threads.append(get_ident())])
    site.send(write)
    assert len(threads) == 2 and threads[0] == threads[1]
    with ThreadPoolExecutor(WRITES_AT_ONCE) as pool, long_write(world):
        writes = [pool.submit(site.send, write) for _ in range(WRITES_AT_ONCE)]
        eventually(lambda: world.services.writers.waiting == WRITES_AT_ONCE // 2)
        assert list(world.services.writers._queues) == [site.actor.caller.account_id]
        assert not site.send(request(None)).body["result"]["isError"]
    assert not any(each.result().body["result"]["isError"] for each in writes)


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_authentication_opens_no_transaction(site, monkeypatch):
    authenticate, states = callers.authenticate, []

    def noting(db, *rest):
        caller = authenticate(db, *rest)
        states.append(db.connection.dbapi_connection.info.transaction_status.name)
        return caller

    monkeypatch.setattr(callers, "authenticate", noting)
    assert site.send(request(None)).status == site.server.rest(site.token).get("/me").status_code == 200
    assert states == ["IDLE", "IDLE"]
