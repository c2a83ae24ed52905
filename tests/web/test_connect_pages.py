import json
from queue import Queue
from urllib.parse import parse_qsl

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from stepwell.core import clock
from tests.support.browser import PASSWORD, review
from tests.support.oauth import Host
from tests.support.time_travel import later


async def call(url, auth):
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return (await client.call_tool("list_entities", {})).structured_content


def test_the_official_client_needs_only_the_url(lite, serve, browse, monkeypatch):
    ann, server, opened = lite.person("ann", password=PASSWORD), serve(lite), Queue()
    url, page = f"{server.url}/api/v1/mcp", browse(server)

    async def open_url(address):
        opened.put(address)

    auth = BrowserAuth("Desk <i>assistant</i>", open_url=open_url)
    with start_blocking_portal() as portal:
        first = portal.start_task_soon(call, url, auth)
        page.goto(opened.get(timeout=60))
        page.get_by_label("Email").fill("ann@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading")).to_have_text("Let Desk <i>assistant</i> work as you?")
        review(page, "consent")
        page.get_by_role("button", name="Allow").click()
        assert first.result(60)["complete"]

        expired = later(monkeypatch, minutes=61)
        assert portal.start_task_soon(call, url, auth).result(60)["complete"]
        [connection] = ann.call("list_connections")["connections"]
        assert opened.empty() and connection["renewed_at"] == clock.format_time(expired)

        page.goto("/connect")
        review(page, "connect")
        page.get_by_role("button", name="Disconnect").click()
        page.get_by_role("dialog").get_by_role("button", name="Disconnect").click()
        expect(page.get_by_text("No assistant is connected yet")).to_be_visible()
        again = portal.start_task_soon(call, url, auth)
        page.goto(opened.get(timeout=60))
        page.get_by_role("button", name="Deny").click()
        assert "access_denied" in repr(again.exception(60))
    page.goto("/oauth/authorize?client_id=unknown")
    review(page, "oauth-refused")


def test_a_token_is_shown_once_and_can_be_revoked(lite, serve, browse):
    ann, server = lite.person("ann"), serve(lite)
    page = browse(server, ann, phone=True)
    page.goto("/account")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Connect an assistant").click()
    page.get_by_role("link", name="VS Code").click()
    pasted = json.loads(page.get_by_label("What to paste").inner_text())
    assert pasted["servers"]["stepwell"]["url"] == f"{server.url}/api/v1/mcp"

    page.get_by_role("button", name="New token").click()
    page.get_by_label("Name").fill("Nightly report")
    page.get_by_label("REST").check()
    with page.expect_request(lambda request: request.method == "POST") as sent:
        page.get_by_role("button", name="Create the token").dblclick()
    api = server.rest(page.get_by_label("Your new token").inner_text())
    assert api.get("/me").json()["email"] == "ann@example.com"
    review(page, "token")
    page.reload()
    expect(page.get_by_label("Your new token")).to_have_count(0)
    again = page.request.post("/connect", form=dict(parse_qsl(sent.value.post_data)))
    assert "cannot be shown again" in again.text()
    assert len(ann.call("list_tokens")["tokens"]) == 1

    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("button", name="Go back").click()
    assert api.get("/me").is_success
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("status")).to_have_text("The token is revoked.")
    assert api.get("/me").status_code == 401


@pytest.mark.slow
def test_a_new_connection_appears_without_disturbing_the_reader(lite, serve, browse):
    ann, server = lite.person("ann"), serve(lite)
    page = browse(server, ann)
    page.goto("/connect")
    page.evaluate("window.heading = document.querySelector('#connections h2')")
    page.get_by_role("button", name="Copy").focus()
    Host(server, ann).connect()
    expect(page.get_by_text("Desk", exact=True)).to_be_visible()
    expect(page.get_by_text("No assistant is connected yet")).to_have_count(0)
    expect(page.get_by_role("button", name="Copy")).to_be_focused()
    assert page.evaluate("heading.isConnected && !document.querySelector('[data-live]')")
