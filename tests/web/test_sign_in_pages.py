import json
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stepwell.identity.invitations import setup_link
from tests.support.browser import PASSWORD, assert_accessible, review, visitor
from tests.support.servers import cli
from tests.support.world import eventually


def test_from_the_set_up_link_to_signing_in_again(lite, serve, browse):
    page = browse(serve(lite))
    link = setup_link(lite.services)
    page.goto("/sign-in")
    expect(page.get_by_text("no administrator yet")).to_be_visible()

    page.goto(link)
    page.get_by_label("Your name").fill("Ann <b>Lê</b>")
    page.get_by_label("Email").fill("ann.example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create the administrator").click()
    expect(page.get_by_label("Email")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Your name")).to_have_value("Ann <b>Lê</b>")
    review(page, "set-up")
    page.get_by_label("Email").fill("Ann@Example.com ")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create the administrator").dblclick()

    page.get_by_role("link", name="Ann <b>Lê</b>").click()
    review(page, "account")
    page.goto("/no/such/page")
    review(page, "not-found")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You are signed out.")
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("This link no longer works")
    review(page, "spent-link")

    page.goto("/account")
    review(page, "sign-in")
    assert_accessible(page)
    page.get_by_role("button", name="Tiếng Việt").click()
    page.get_by_label("Email").fill("ann@example.com")
    page.get_by_label("Mật khẩu").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tài khoản của bạn")


@pytest.mark.slow
def test_one_email_in_two_accounts(lite, serve, browse):
    lite.add_account("acme")
    lite.person("ann", password=PASSWORD)
    lite.person("ann", "admin", account="acme", password=PASSWORD)
    page = browse(serve(lite), timezone="America/New_York")
    page.goto("/account")
    page.get_by_label("Email").fill("ann@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading")).to_have_text("Choose an account")
    review(page, "accounts")
    page.get_by_role("button", name="acme").click()
    expect(page.get_by_text("your time zone, America/New_York")).to_be_visible()
    expect(page.get_by_role("link", name="Administration")).to_be_visible()

    page.get_by_label("Theme").select_option("dark")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("link", name="Switch account").click()
    page.get_by_role("button", name="default").click()
    expect(page.get_by_role("link", name="Switch account")).to_be_visible()
    expect(page.get_by_role("link", name="Administration")).to_have_count(0)


def test_a_new_server_prints_one_working_link(lite, launch):
    server = launch(lite)
    [link] = eventually(lambda: re.findall(r"\S+/setup/\S+", server.log))
    answer = visitor(server).submit(link, page=link, name="Ann", email="ann@example.com", password=PASSWORD)
    assert "you are its administrator" in answer.text
    made = cli(lite, "call", "reset_password", '{"person": "ann@example.com"}', "--json")
    path = urlsplit(json.loads(made.stdout)["link"]).path
    assert "Choose a new password" in visitor(server).get(path).text
