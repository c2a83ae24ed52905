"""Single sign-on in a browser, against oidc-provider-mock. It is on another site: localhost."""

import json
import re
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.browser import review
from tests.support.oauth import Host
from tests.support.providers import allow
from tests.support.servers import cli
from tests.support.sites import new_site, reply
from tests.tasks.office import APPROVE, Office

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Mock:
    def __init__(self, world, server):
        self.url = f"http://localhost:{server.server_port}"
        allow(world, f"localhost:{server.server_port}")

    def add(self, subject, email, **claims):
        about = {"email": email, "email_verified": True, **claims}
        httpx2.put(f"{self.url}/users/{subject}", json=about, trust_env=False).raise_for_status()

    def register(self, redirect_uri):
        sent = {"redirect_uris": [redirect_uri]}
        client = httpx2.post(f"{self.url}/oauth2/clients", json=sent, trust_env=False).json()
        return {"issuer": self.url, "client_id": client["client_id"], "secret": client["client_secret"]}


@pytest.fixture
def start_provider(lite):
    from oidc_provider_mock import run_server_in_thread

    with ExitStack() as stack:
        strict = {"require_client_registration": True, "require_nonce": True}
        yield lambda: Mock(lite, stack.enter_context(run_server_in_thread(**strict)))


def offline(page):
    """The provider's page links to a style sheet on the internet, which must not be asked for."""
    page.context.route(re.compile("^https:"), lambda route: route.fulfill(body="", content_type="text/css"))
    return page


def sign_in_as(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    page.get_by_role("button", name="Authorize").click()


@pytest.mark.slow
def test_from_the_settings_to_a_signature_and_an_assistant(lite, start_provider, serve, browse, tmp_path):
    provider, office, server = start_provider(), Office(lite), serve(lite)
    provider.add("u-1", "ann@example.com")
    provider.add("u-2", "lan@example.com", name="Lan Trần", groups=["Accounts payable", "Choir"])

    page = offline(browse(server, lite.person("ann", "admin")))
    page.goto("/admin/sso")
    client = provider.register(page.get_by_role("group", name="Redirect URI").inner_text())
    page.get_by_label("Issuer").fill(client["issuer"])
    page.get_by_label("Client ID").fill(client["client_id"])
    page.get_by_label("Client secret").fill(client["secret"])
    page.get_by_label("Email domains").fill("example.com")
    page.get_by_label("Add people who").check()
    page.get_by_label("Claim").fill("groups")
    page.get_by_label("Roles for each value").fill("Accounts payable = finance")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("You have not tried these settings")).to_be_visible()
    page.get_by_label("Require single sign-on").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("could lock everyone out")).to_be_visible()
    review(page, "sso-settings-refused")
    page.get_by_role("button", name="Try signing in").click()
    sign_in_as(page, "u-1")
    expect(page.get_by_text("You have signed in with these settings")).to_be_visible()
    page.get_by_label("Require single sign-on").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_have_text("The settings are saved.")
    review(page, "sso-settings")

    # Lan's first sign-in is for her assistant.
    page, host = offline(browse(server)), Host(server, None)
    with new_site() as site:
        callback = site.on("/callback", reply("Connected"))
        page.goto(str(host.authorize(redirect_uri=callback).url))
        expect(page.get_by_label("Password")).to_have_count(0)
        review(page, "sso-sign-in")
        page.get_by_role("button", name="Use single sign-on").click()
        sign_in_as(page, "u-2")
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url(f"{callback}?*")
    code = dict(parse_qsl(urlsplit(page.url).query))["code"]
    assistant = server.mcp(host.exchange(code, redirect_uri=callback).json()["access_token"], all_tools=True)
    me = assistant.call("get_me")
    assert (me["name"], me["roles"]) == ("Lan Trần", ["finance", "member"])

    run = office.request(6000)
    office.manager.call("submit_task", record_id=run["step"]["task_id"], payload=APPROVE)
    page.goto("/")
    page.get_by_role("link", name="Sign for the spend").click()
    page.get_by_role("button", name="Sign…", exact=True).click()
    review(page, "sso-sign")
    page.get_by_role("button", name="Sign with single sign-on").click()
    expect(page.get_by_placeholder("sub")).to_be_visible()
    page.go_back()
    page.get_by_role("button", name="Sign with single sign-on").click()
    sign_in_as(page, "u-1")
    expect(page.get_by_role("alert")).to_contain_text("not the person signed in here")
    review(page, "sso-sign-refused")
    page.get_by_role("button", name="Sign with single sign-on").click()
    sign_in_as(page, "u-2")
    expect(page.get_by_text("lan@example.com signed “Sign”.")).to_be_visible()
    (file := tmp_path / "run.json").write_text(
        json.dumps(lite.operator.call("get_evidence", run_id=run["run_id"]))
    )
    assert cli(lite, "verify", file).returncode == 0
    page.goto("/account")
    expect(page.get_by_label("Current password")).to_have_count(0)
    review(page, "sso-account")


def test_a_second_accounts_provider_gets_nothing_of_the_first(lite, start_provider, serve, browse):
    providers = {"default": start_provider(), "acme": start_provider()}
    office, server = Office(lite), serve(lite)
    task_id = office.task()
    lite.add_account("acme")
    for key, provider in providers.items():
        operator = lite.operator_of(key)
        client = provider.register(operator.call("get_sso")["redirect_uri"])
        operator.call("save_sso", **client, domains=["example.com"], default_roles=["admin"])
        provider.add("u-1", office.manager.email)

    page = offline(browse(server))
    page.goto(f"/tasks/{task_id}")
    review(page, "sso-sign-in-or-password")
    page.get_by_role("link", name="Another account").click()
    page.get_by_label("Account").fill("akme")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_label("Account")).to_have_attribute("aria-invalid", "true")
    review(page, "sso-account-name")
    page.get_by_label("Account").fill("Acme ")
    page.get_by_role("button", name="Continue").click()
    sign_in_as(page, "nobody")
    expect(page.get_by_role("alert")).to_contain_text("gave no email address")
    review(page, "sso-refused")
    page.get_by_role("button", name="Try again").click()
    page.wait_for_url(re.compile("prompt=login"))
    sign_in_as(page, "u-1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing here")
    expect(page.get_by_role("link", name="Switch account")).to_have_count(0)

    page.goto("/account")
    page.get_by_role("link", name="Sign in to another account").click()
    page.get_by_label("Account").fill("default")
    page.get_by_role("button", name="Continue").click()
    sign_in_as(page, "u-1")
    expect(page.get_by_role("link", name="Approve the purchase")).to_be_visible()
    expect(page.get_by_role("link", name="Administration")).to_have_count(0)
