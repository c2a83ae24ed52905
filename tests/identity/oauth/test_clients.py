import subprocess
import sys
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from stepwell.outbound.guard import Guard
from tests.support.browser import visitor
from tests.support.oauth import CALLBACK, Host, query_of
from tests.support.servers import serving
from tests.support.sites import new_site, reply
from tests.support.world import new_world


@pytest.fixture(scope="module")
def site():
    with new_site() as site:
        yield site


@pytest.fixture(scope="module")
def host(tmp_path_factory, site):
    settings = {"registrations_per_minute": 0, "allow_fetch": (site.place,)}
    with new_world("sqlite", tmp_path_factory.mktemp("data"), **settings) as world, serving(world) as server:
        yield Host(server, world.person("ann"))


@pytest.fixture
def publish(site, monkeypatch):
    """Serves a metadata document. The site has no certificate, so the guard is given its plain address."""
    request = Guard.request

    def plainly(guard, method, url, **options):
        return request(guard, method, url.replace("https:", "http:", 1), **options)

    def publish(path, **changes):
        url = f"https://{site.place}{path}"
        site.on(
            path, reply({"client_id": url, "client_name": "Described", "redirect_uris": [CALLBACK]} | changes)
        )
        return url

    monkeypatch.setattr(Guard, "request", plainly)
    return publish


def test_metadata_comes_from_the_public_url_and_any_origin_may_read_it(lite, serve):
    url = "https://flows.example.com"
    http = visitor(serve(lite, public_url=url), origin="https://host.example", host="other.example")
    resource = "/.well-known/oauth-protected-resource"
    for path in (resource, f"/api/v1{resource}", f"{resource}/api/v1/mcp"):
        found = http.get(path)
        assert found.headers["access-control-allow-origin"] == "*"
        assert (found.json()["resource"], found.json()["authorization_servers"]) == (
            f"{url}/api/v1/mcp",
            [url],
        )
    server = http.get("/.well-known/oauth-authorization-server").json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (url, ["S256"])
    for name in ("token", "registration", "revocation"):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        assert server[f"{name}_endpoint"].startswith(url)
        assert http.options(server[f"{name}_endpoint"].removeprefix(url), headers=asking).status_code == 200
    assert "access-control-allow-origin" not in http.get("/oauth/authorize").headers


@pytest.mark.parametrize(("public", "used"), [("127.0.0.1", "localhost"), ("localhost", "127.0.0.1")])
def test_the_official_client_signs_in_under_another_name_of_loopback(lite, serve, public, used):
    server = serve(lite)
    lite.services.settings = replace(lite.settings, public_url=f"http://{public}:{server.port}")
    browser, url = Host(server, lite.person("ann")).browser, f"http://{used}:{server.port}/api/v1/mcp"

    def allow(address):
        asked = urlsplit(browser.get(address).headers["location"])
        page = browser.get(f"{asked.path}?{asked.query}").headers["location"]
        browser.get(browser.submit(page, page=page, decision="allow").headers["location"])

    async def connect():
        auth = BrowserAuth("Desk", open_url=partial(anyio.to_thread.run_sync, allow))
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as mcp,
        ):
            return await mcp.call_tool("list_entities", {})

    assert anyio.run(connect).structured_content["complete"]


@pytest.mark.parametrize("public", ["http://localhost.example:8400", "http://127.0.0.1:9000"])
def test_no_other_address_is_taken_for_the_servers_own(lite, serve, public):
    http = visitor(serve(lite, public_url=public), host="localhost:8400")
    assert http.get("/.well-known/oauth-protected-resource").json()["resource"] == f"{public}/api/v1/mcp"


@pytest.mark.parametrize(
    "uri",
    [
        "https://elsewhere.example/callback",
        "http://127.0.0.1:1/callback/more",
        "http://127.0.0.1:1/callback?more",
        "http://localhost:1/callback",
        "http://127.0.0.1.elsewhere.example/callback",
        "http://name@127.0.0.1:1/callback",
        "nonsense",
    ],
)
def test_a_foreign_redirect_is_refused_on_our_own_page(host, uri):
    refused = host.authorize(redirect_uri=uri)
    assert (refused.status_code, refused.headers.get("location")) == (400, None)
    assert "could not connect" in refused.text


def test_only_a_loopback_port_may_vary(host):
    moved = "http://127.0.0.1:2/callback"
    answer = host.consent(redirect_uri=moved)
    assert answer.headers["location"].startswith(f"{moved}?")
    assert host.exchange(query_of(answer)["code"], redirect_uri=moved).is_success
    remote = host.register(redirect_uris=["https://host.example/cb"]).json()["client_id"]
    assert host.authorize(client_id=remote, redirect_uri="https://host.example:444/cb").status_code == 400


@pytest.mark.parametrize(
    "uri", ["javascript:alert(1)", "data:,x", "http://host.example/", "https://a.example/#x"]
)
def test_an_unsafe_redirect_cannot_be_registered(host, uri):
    assert host.register(redirect_uris=[CALLBACK, uri]).json()["error"] == "invalid_redirect_uri"


def test_an_app_may_have_its_own_scheme_a_secret_and_scopes(host):
    uri = "desk://host/callback"
    client = host.register(redirect_uris=[uri], token_endpoint_auth_method="client_secret_post").json()
    named = {"client_id": client["client_id"], "redirect_uri": uri}
    code = host.code(**named, scope="openid mcp")
    assert host.exchange(code, **named, client_secret="wrong").status_code == 401
    assert host.works(host.exchange(code, **named, client_secret=client["client_secret"]).json())


@pytest.mark.parametrize(
    "wrong", [{"code_challenge": None}, {"code_challenge": "x"}, {"code_challenge_method": "plain"}]
)
def test_pkce_is_required(host, wrong):
    answer = query_of(host.authorize(**wrong))
    assert (answer["error"], answer["iss"]) == ("invalid_request", host.server.url)


def test_an_error_does_not_leave_the_device_unasked(host):
    uri = "https://host.example/cb"
    client_id = host.register(redirect_uris=[uri]).json()["client_id"]
    refused = host.authorize(client_id=client_id, redirect_uri=uri, code_challenge=None)
    assert refused.status_code == 400
    assert f'href="{uri}?error=invalid_request' in refused.text


def test_consent_can_be_denied_and_cannot_be_forged(host):
    answer = query_of(host.consent("deny"))
    assert answer["error"] == "access_denied" and "code" not in answer
    page = host.authorize().headers["location"]
    assert host.browser.post(page, data={"decision": "allow"}).status_code == 403
    assert host.browser.submit(page.replace(".ey", ".Ey"), decision="allow").status_code == 422
    assert "frame-ancestors 'none'" in host.browser.get(page).headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/oauth/register", "/oauth/token", "/oauth/revoke"])
def test_a_bad_body_gets_an_oauth_error(host, path):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for body in (b"", b"\xff", b"[]", b"a=1&a=2", b"client_id=%00%ff", b"a=1&" * 5000, b"x" * 2_000_000):
        for headers in (form, {"Content-Type": "multipart/form-data"}):
            refused = host.http.post(path, content=body, headers=headers)
            assert refused.status_code in (400, 401, 413) and isinstance(refused.json()["error"], str)


def test_registration_is_rate_limited(tmp_path):
    with new_world("sqlite", tmp_path, registrations_per_minute=1) as world, serving(world) as server:
        refused = Host(server, world.person("ann")).register()
    assert refused.status_code == 429 and int(refused.headers["retry-after"]) > 0


def test_a_client_may_be_the_url_of_its_metadata(host, site, publish):
    client_id = publish("/client.json")
    page = host.browser.get(host.authorize(client_id=client_id).headers["location"]).text
    assert "Described" in page and "Published by</dt><dd>127.0.0.1<" in page
    tokens = host.exchange(host.code(client_id=client_id), client_id=client_id).json()
    assert host.works(host.refresh(tokens, client_id=client_id).json())
    assert [each.path for each in site.seen].count("/client.json") == 1
    assert host.authorize(client_id=client_id, redirect_uri="https://elsewhere.example/").status_code == 400


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"client_id": "https://other.example/client.json"}, "its own URL"),
        ({"token_endpoint_auth_method": "client_secret_post"}, "token_endpoint_auth_method"),
        ({"redirect_uris": 7}, "a list of URIs"),
        ({"redirect_uris": ["javascript:alert(1)"]}, "redirect URIs"),
        ({"padding": "x" * 70_000}, "could not fetch"),
    ],
)
def test_an_unusable_document_is_explained(host, publish, changes, cause):
    refused = host.authorize(client_id=publish("/bad.json", **changes))
    assert refused.status_code == 400 and cause in refused.text


def test_a_document_is_not_fetched_from_a_private_address(host, publish):
    with new_site() as private:
        assert "could not fetch" in host.authorize(client_id=f"https://{private.place}/client.json").text
        assert not private.seen


def test_commands_do_not_pay_for_importing_the_sdk():
    check = "import sys, stepwell.identity.feature; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
