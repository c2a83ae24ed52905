import re

import pytest

from stepwell.core import limits
from stepwell.web.markdown import markdown
from stepwell.web.site import AREAS
from tests.support.browser import PASSWORD, visitor
from tests.support.servers import serving
from tests.support.world import new_world, race

ROUTES = [route for area in AREAS for route in area.ROUTES]


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    with new_world("sqlite", tmp_path_factory.mktemp("data")) as world:
        yield world.person("ann", "admin", password=PASSWORD)


@pytest.fixture(scope="module")
def server(ann):
    with serving(ann.world) as server:
        yield server


def urls(method, value="x", public=None):
    chosen = (each for each in ROUTES if each.method == method and public in (None, each.public))
    return [re.sub(r"\{.*?\}", value, route.path) for route in chosen]


def test_only_the_ways_in_are_open_to_strangers(server):
    stranger = visitor(server)
    forms = {"/sign-in", "/sso", "/setup/x", "/invitations/x"}
    for_guests = {route for route in ROUTES if route.path.startswith("/guest/")}
    for route in for_guests:
        assert stranger.request(route.method, re.sub(r"\{.*?\}", "x", route.path)).status_code == 404
    ways_in = {
        method: {url for url in urls(method, public=True) if not url.startswith("/guest/")}
        for method in ("GET", "POST")
    }
    assert ways_in["GET"] == {*forms, "/sso/x/callback", "/oauth/authorize"}
    assert ways_in["POST"] == {*forms, "/preferences"}
    for method in ("GET", "POST"):
        for url in urls(method, public=False):
            assert stranger.request(method, url).url.path == "/sign-in"


def test_every_form_needs_its_own_sessions_token(server, ann):
    browser, token_of_another = visitor(server, ann), visitor(server, ann).hidden()
    for url in urls("POST"):
        for sent in ({}, token_of_another):
            refused = browser.post(url, data={**sent, "name": "Planted"}, follow_redirects=False)
            # The sign-in page sends on whoever is signed in, and a form's page may not exist.
            assert refused.status_code in (403, 404, 422) or url == "/sign-in", url
            assert "Planted" not in refused.text
    assert ann.call("list_tokens")["tokens"] == []
    credentials = {"email": ann.email, "password": PASSWORD}
    assert visitor(server).post("/sign-in", data=credentials).status_code == 403


def test_an_outdated_form_of_our_own_keeps_what_was_typed(server, ann):
    refused = visitor(server, ann, sec_fetch_site="same-origin").post(
        "/admin/settings", data={"name": "Typed"}
    )
    assert refused.status_code == 403 and 'value="Typed"' in refused.text


@pytest.mark.slow
def test_no_odd_request_breaks_a_page(server, ann):
    browser = visitor(server, ann, accept_language="*, xx-!!, ../../en;q=x")
    for name in ("zone", "language", "theme", "flash"):
        browser.cookies.set(f"stepwell_{name}", "../<x>.%00")
    odd = dict.fromkeys(
        ("cursor", "id", "next", "host", "request", "client_id", "name", "email", "account", "state"),
        "\x00<{x}",
    )
    hidden = browser.hidden()
    for value in ("x", "%00%ff"):
        for url in urls("GET", value):
            assert browser.get(url, params=odd).status_code < 500, url
        for url in set(urls("POST", value)) - {"/sign-out"}:
            assert browser.post(url, params=odd, data=hidden | odd).status_code < 500, url
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        assert browser.post("/connect", content=b"\xff", headers={"Content-Type": kind}).status_code == 422


@pytest.mark.parametrize("away", ["https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "x"])
def test_redirects_stay_on_the_site(server, ann, away):
    browser = visitor(server, ann)
    browser.follow_redirects = False
    assert browser.get("/sign-in", params={"next": away}).headers["location"] == "/"
    assert browser.submit("/preferences", next=away).headers["location"] == "/"


def test_a_form_sent_many_times_acts_once(server, ann):
    bob = ann.world.person("bob")
    browser = visitor(server, bob)
    sent = browser.hidden() | {"name": "Script"}
    answers = race(4, lambda _: browser.post("/connect", data=sent))
    assert sorted("swm_" in each.text for each in answers) == [False, False, False, True]
    assert "sent before" in browser.post("/connect", data=sent | {"name": "Other"}).text
    assert len(bob.call("list_tokens")["tokens"]) == 1


def test_a_large_body_is_refused_with_the_limit(server, ann):
    browser, body = visitor(server, ann), b"a=" + b"x" * limits.REQUEST_BYTES
    for content in (body, iter([b"b=1&" * 1000, body[4:]])):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        refused = browser.post("/connect", content=content, headers=headers)
        assert refused.status_code == 413 and "4 MiB" in refused.text


def test_pages_carry_a_strict_policy_and_files_can_be_kept(server):
    browser = visitor(server)
    for url in ("/sign-in", "/missing"):
        page = browser.get(url)
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "form-action 'self'" in policy and "unsafe" not in policy
        assert page.headers["cache-control"] == "no-store"
    sheet = re.search(r'href="(/static/tokens.css.*?)"', page.text)[1]
    assert "immutable" in browser.get(sheet).headers["cache-control"]
    assert browser.get("/static/..%2Fsite.py").status_code == 404
    assert browser.get("/api/v1/missing").json()["error"]["code"] == "NOT_FOUND"


def test_over_https_the_session_cookie_is_bound_to_the_host(lite, serve):
    lite.person("ann", password=PASSWORD)
    browser = visitor(serve(lite, public_url="https://flows.example.com"), cookie="__Host-stepwell_visitor=1")
    browser.follow_redirects = False
    answer = browser.submit("/sign-in", page="/sign-in", email="ann@example.com", password=PASSWORD)
    cookie = answer.headers["set-cookie"]
    assert cookie.startswith("__Host-stepwell_session=sws_")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))


def test_signing_in_is_rate_limited(tmp_path):
    with new_world("sqlite", tmp_path, sign_ins_per_minute=1) as world, serving(world) as server:
        browser = visitor(server)
        wrong, limited = (browser.submit("/sign-in", email=f"{n}@example.com", password="hush") for n in "ab")
    assert (wrong.status_code, limited.status_code) == (401, 429)
    assert int(limited.headers["retry-after"]) > 0
    assert 'value="b@example.com"' in limited.text and "hush" not in limited.text


def test_markdown_carries_no_markup_of_its_own():
    shown = markdown("# A\n<script>x</script> [b](javascript:x) ![c](https://a.example/c)\n\n|d|\n|-:|\n|e|")
    assert "<h3>A</h3>" in shown and 'class="align-right"' in shown
    assert not re.search(r'<script|<img|href="javascript|style=', shown)
