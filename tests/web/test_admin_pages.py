import html
import re

import pytest
from playwright.sync_api import expect

from stepwell.web.pages.admin import ROUTES
from stepwell.web.pages.admin.kinds import KINDS, TOOLS
from tests.support.browser import PASSWORD, review, visitor


def source_in(response):
    return html.unescape(re.search(r"<textarea.*?>\n(.*)</textarea>", response.text, re.DOTALL)[1])


def test_from_an_invitation_to_deactivation(lite, serve, browse):
    server = serve(lite)
    page, guest = browse(server, lite.person("ann", "admin")), browse(server)
    page.goto("/admin")
    page.get_by_role("button", name="Invite a person").click()
    page.get_by_label("Email").fill("bao")
    page.get_by_label("Name", exact=True).fill("Bảo Trần")
    page.get_by_role("button", name="Make the invitation").click()
    expect(page.get_by_role("dialog").get_by_text("Write an email address")).to_be_visible()
    review(page, "invite")
    page.get_by_label("Email").fill("bao@example.com")
    page.get_by_role("button", name="Make the invitation").click()
    guest.goto(page.get_by_label("Send this link to bao@example.com").inner_text())
    review(page, "people")

    expect(guest.get_by_label("Your name")).to_have_value("Bảo Trần")
    review(guest, "invitation")
    guest.get_by_label("Password").fill(PASSWORD)
    guest.get_by_role("button", name="Save and sign in").click()
    expect(guest.get_by_role("link", name="Bảo Trần")).to_be_visible()
    expect(guest.get_by_role("link", name="Administration")).to_have_count(0)

    page.get_by_role("link", name="Bảo Trần").click()
    page.get_by_label("Administrator").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Bảo Trần").click()
    assert guest.goto("/admin").ok
    page.get_by_role("button", name="Make a password link").click()
    expect(page.get_by_label("Send this link")).to_contain_text("/invitations/")
    review(page, "person")
    page.get_by_role("button", name="Deactivate").click()
    page.get_by_role("dialog").get_by_role("button", name="Deactivate").click()
    expect(page.get_by_text("Deactivated", exact=True)).to_be_visible()
    guest.reload()
    expect(guest.get_by_role("heading")).to_have_text("Sign in to Stepwell")


def test_keys_and_turning_mcp_off(lite, serve, browse):
    server = serve(lite)
    page = browse(server, lite.person("ann", "admin"))
    page.goto("/admin/keys")
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Service").fill("Billing")
    page.get_by_role("button", name="Create the key").click()
    key = page.get_by_label("The new key").inner_text()
    assert lite.app.authenticate(key, "mcp").roles == {"member"}
    review(page, "keys")
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Billing")

    page.goto("/admin/settings")
    page.get_by_label("Allow assistants").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_have_text("The settings are saved.")
    review(page, "settings")
    assert server.rest(key).get("/me").json()["account"]["mcp_enabled"] is False

    page.goto("/admin/keys")
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("It has no keys")).to_be_visible()
    assert server.rest(key).get("/me").status_code == 401


def test_the_editor_leads_to_each_problem(lite, serve, browse):
    page = browse(serve(lite), lite.person("ann", "admin"))
    page.goto("/admin/tools")
    review(page, "no-tools")
    page.get_by_role("link", name="New tool").click()
    text, typed = page.get_by_label("Definition"), TOOLS.example.replace("authors", "autors") + "retries: x\n"
    text.fill(typed)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".editor-lines .danger")).to_have_text(["3", "13"])
    expect(text).to_have_value(typed)
    review(page, "editor")
    page.get_by_role("button", name="Line 13").click()
    page.keyboard.type("secret: hush")
    page.get_by_role("button", name="Line 3").click()
    page.keyboard.type("authors:\n  - admin")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Has a secret")).to_be_visible()
    review(page, "tools")
    page.get_by_role("link", name="tool:send-invoice").click()
    assert "hush" not in text.input_value()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("None yet")).to_be_visible()
    page.goto("/admin/roles")
    review(page, "roles")


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.one)
def test_each_example_saves_and_what_is_shown_saves_again(lite, serve, kind):
    admin, url = visitor(serve(lite), lite.person("ann", "admin")), f"/admin/{kind.plural}"
    example, name = source_in(admin.get(f"{url}/new")), kind.example.split()[1]
    assert f"Saved {name}." in admin.submit(f"{url}/new", source=example).text
    shown = source_in(admin.get(f"{url}/edit?id={name}"))
    assert f"Saved {name}." in admin.submit(f"{url}/edit?id={name}", source=shown).text
    assert source_in(admin.get(f"{url}/edit?id={name}")) == shown
    assert "already exists" in admin.submit(f"{url}/new", source=example).text
    assert admin.get(f"{url}/edit?id=missing").status_code == 404
    for bad, line in (("", 1), ("null", 1), ("[1]", 1), ("a: 1\nb: [\n", 3), ("a: 1\na: </textarea>", 2)):
        for action in (f"{url}/new", f"{url}/edit?id=missing"):
            refused = admin.submit(action, source=bad)
            assert (refused.status_code, source_in(refused)) == (422, bad)
            assert f'data-line="{line}"' in refused.text


def test_it_is_for_administrators_alone(lite, serve):
    bob = lite.person("bob")
    member = visitor(serve(lite), bob)
    for route in ROUTES:
        url = route.path.format(id=bob.id)
        answer = member.get(url) if route.method == "GET" else member.submit(url, source=TOOLS.example)
        assert answer.status_code == 403, url
