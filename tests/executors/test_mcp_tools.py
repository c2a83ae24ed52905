"""Tools of a second MCP server, built with the official SDK."""

import json
import socket
from base64 import b64encode, encodebytes
from contextlib import ExitStack, closing
from random import Random
from threading import Thread

import anyio
import pytest
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

from stepwell.executors import mcp_blobs
from tests.support.files import download
from tests.support.sites import DRIP_BODY, FLOOD, reply
from tests.support.steps import outcome, save_tool, settled, start, tool_step
from tests.support.world import eventually, new_world


class Quote(BaseModel):
    total: int
    authorization: str | None


HUNG, ECHOED = [], []


def noise(size):
    return Random(1).randbytes(size)


def second_server():
    server = MCPServer("prices")

    @server.tool()
    def quote(count: int, ctx: Context) -> Quote:
        return Quote(total=count * 5, authorization=ctx.request_context.request.headers.get("authorization"))

    @server.tool(structured_output=False)
    def say(count: int) -> str:
        return "x" * count

    @server.tool()
    def fail(count: int) -> str:
        raise ToolError("out of stock")

    @server.tool()
    async def hang(count: int) -> str:
        HUNG.append(count)
        await anyio.sleep(600)

    @server.tool(structured_output=False)
    def rows(count: int):
        return [{"n": n} for n in range(count)]

    @server.tool(structured_output=False)
    def report(count: int):
        notes = types.TextResourceContents(uri="file:///notes.md", mime_type="text/markdown", text="# Notes")
        return [
            *[{"resources": count}][:count],
            types.EmbeddedResource(resource=notes),
            types.ResourceLink(uri="file:///all.csv", name="all"),
            types.ImageContent(data="AAAA", mime_type="image/png"),
        ]

    @server.tool(structured_output=False)
    def picture(count: int):
        return types.ImageContent(data=b64encode(noise(count)).decode(), mime_type="image/png")

    @server.tool(structured_output=False)
    def scans(count: int):
        blobs = {f"file:///scan%20{n}.pdf": b64encode(b"%%PDF-%d" % n).decode() for n in range(count)}
        return [
            types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, blob=blob))
            for uri, blob in blobs.items()
        ]

    @server.tool(structured_output=False)
    def echo(count: int, ctx: Context) -> str:
        request = ctx.request_context.request
        ECHOED.append("\n".join([str(request.url), *(": ".join(each) for each in request.headers.items())]))
        return ECHOED[-1]

    return server


@pytest.fixture(scope="module")
def places():
    """One that streams its replies, and one that answers in plain JSON."""
    with ExitStack() as stack:
        places = []
        for as_json in (False, True):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = second_server().streamable_http_app(json_response=as_json)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
            thread = Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            eventually(lambda server=server: server.started)
            places.append(f"127.0.0.1:{listener.getsockname()[1]}")
        yield places


@pytest.fixture(scope="module")
def busy(places, site, tmp_path_factory):
    with new_world("sqlite", tmp_path_factory.mktemp("data"), allow_outbound=(*places, site.place)) as world:
        world.app.start()
        yield world


def call(world, url, name, count=2, auth="bearer", inline=False, **more):
    mcp = {"url": url, "tool": name, "auth": auth, "inline": inline}
    save_tool(world, mcp=mcp, **{"retries": 0, "secret": "hunter2", **more})
    return outcome(world.operator, start(world.operator, tool_step(given={"count": count})))


@pytest.mark.parametrize("which", [0, 1])
def test_the_output_is_the_structured_result_or_the_text(busy, places, which):
    url = f"http://{places[which]}/mcp"
    assert call(busy, url, "quote") == {"total": 10, "authorization": "Bearer [secret]"}
    assert call(busy, url, "say") == {"text": "xx"}
    assert "out of stock" in call(busy, url, "fail")["error"]
    assert "missing" in call(busy, url, "missing")["error"]
    assert "within 0.5 s" in call(busy, url, "hang", timeout="PT0.5S")["error"]
    assert "larger than the limit" in call(busy, url, "say", 5_000_000)["error"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply("who is hunter2?", 401), "HTTP 401: who is [secret]?"),
        (reply("<html>", content_type="text/html"), "text/html"),
        (FLOOD, "larger than the limit"),
        (DRIP_BODY, "within 2 s"),
    ],
    ids=["401", "html", "flood", "drip"],
)
def test_what_is_no_mcp_server_shows_its_cause(busy, site, answer, cause):
    assert cause in call(busy, site.on("/mcp", answer), "quote", timeout="PT2S")["error"]


def test_a_server_that_is_down_is_tried_again(busy, site):
    assert "after 2 tries" in call(busy, site.on("/mcp", reply("", 503)), "quote", retries=1)["error"]


def test_json_sent_as_text_is_read_as_json(busy, places):
    url = f"http://{places[0]}/mcp"
    assert call(busy, url, "rows", 1) == {"n": 0}
    assert call(busy, url, "rows", 2) == [{"n": 0}, {"n": 1}]


def test_resources_and_links_are_part_of_the_output(busy, places):
    resources = [
        {"type": "resource", "uri": "file:///notes.md", "mimeType": "text/markdown", "text": "# Notes"},
        {"type": "resource_link", "uri": "file:///all.csv", "name": "all"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]
    url = f"http://{places[0]}/mcp"
    assert call(busy, url, "report", 0, inline=True) == {"text": "", "resources": resources}
    assert call(busy, url, "report", 1, inline=True) == {"result": {"resources": 1}, "resources": resources}
    output = call(busy, url, "report", 0)
    stored = {"type": "image", "mimeType": "image/png", "file": output["file"]}
    assert output == {"file": output["file"], "text": "", "resources": [*resources[:2], stored]}


@pytest.mark.parametrize("which", [0, 1])
def test_images_and_binary_resources_are_files_of_the_run(busy, places, which):
    url = f"http://{places[which]}/mcp"
    output = call(busy, url, "picture", 5_000_000)
    assert list(output) == ["file"]
    assert download(busy.operator, output["file"]) == noise(5_000_000)
    save_tool(busy, mcp={"url": url, "tool": "scans"})
    run = settled(busy.operator, start(busy.operator, tool_step(given={"count": 2})))
    assert [each["name"] for each in run["files"]] == ["scan 0.pdf", "scan 1.pdf"]
    scans = [download(busy.operator, each["file"]) for each in run["result"]["quote"]["resources"]]
    assert scans == [b"%PDF-0", b"%PDF-1"]
    assert "larger than the limit" in call(busy, url, "picture", 1_000_000, inline=True)["error"]


@pytest.mark.parametrize("piece", [1, 3, 7, 1000])
def test_a_blob_is_taken_out_wherever_the_reply_is_cut(monkeypatch, piece):
    monkeypatch.setattr(mcp_blobs, "_LONGEST_IN_MEMORY", 20)
    content = noise(300)
    sent = {
        "data": "",
        "a": {"data": 'a "b"', "blob": encodebytes(content).decode()},
        "z": '"data": "' + "x" * 50,
    }
    body = json.dumps(sent).replace("/", "\\/").replace("+", "\\u002B").encode()

    async def pieces():
        for at in range(0, len(body), piece):
            yield body[at : at + piece]

    async def read():
        return json.loads(b"".join([each async for each in blobs.taken_from(pieces())]))

    with closing(mcp_blobs.Blobs()) as blobs:
        got = anyio.run(read)
        label = got["a"].pop("blob")
        assert got == sent | {"a": {"data": 'a "b"'}}
        with blobs.decoded(label) as file:
            file.seek(0)
            assert file.read() == content


@pytest.mark.parametrize(
    ("auth", "sent"),
    [
        ({"header": "X-Api-Key"}, "x-api-key: hunter2"),
        ({"query": "key"}, "key=hunter2"),
        ({"basic": "ann"}, "authorization: Basic YW5uOmh1bnRlcjI="),
        ("url", "?code=hunter2-hunter2"),
        ("oauth", "authorization: Bearer token-hunter2"),
    ],
    ids=str,
)
def test_each_auth_reaches_the_server_and_its_echo_is_hidden(busy, site, places, auth, sent):
    url, secret = f"http://{places[0]}/mcp", "hunter2"
    if auth == "url":
        url, secret = None, url + sent
    if auth == "oauth":
        token_url = site.on("/token", reply({"access_token": "token-hunter2"}))
        auth = {"oauth": {"token_url": token_url, "client_id": "stepwell"}}
    echo = call(busy, url, "echo", auth=auth, secret=secret)["text"]
    assert sent in ECHOED[-1]
    assert "[secret]" in echo and "hunter2" not in echo and "YW5u" not in echo


def test_a_reply_that_cannot_be_read_is_not_logged(busy, site, caplog):
    assert "hunter2" not in str(call(busy, site.on("/mcp", reply({"key": "hunter2"})), "quote"))
    assert "hunter2" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(("idempotent", "calls"), [(False, 1), (True, 2)])
def test_a_slow_call_is_repeated_only_if_it_is_idempotent(busy, places, idempotent, calls):
    HUNG.clear()
    url = f"http://{places[0]}/mcp"
    stuck = call(busy, url, "hang", timeout="PT2S", retries=1, idempotent=idempotent)
    assert (len(HUNG), "may have happened" in stuck["error"]) == (calls, not idempotent)


def test_the_client_goes_through_the_guard(busy):
    with socket.create_server(("127.0.0.1", 0)) as unlisted:
        url = f"http://127.0.0.1:{unlisted.getsockname()[1]}/mcp"
        assert "--allow-outbound" in call(busy, url, "quote")["error"]
