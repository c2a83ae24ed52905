"""Values laid out for reading, and forms drawn from schemas, as a task shows them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from stepwell.web import inputs
from stepwell.web.locale import Locale
from stepwell.web.value_layout import lay_out
from tests.support.browser import review
from tests.tasks.office import human_workflow

MARKUP = "<b onclick=\"x()\">{{ 1 + 1 }} & 'so'</b></textarea>"
LINE = {
    "type": "object",
    "required": ["item", "quantity"],
    "properties": {
        "item": {"type": "string", "maxLength": 80},
        "quantity": {"type": "integer", "minimum": 1},
        "serials": {"type": "array", "items": {"type": "string", "maxLength": 20}},
    },
}
ORDER = {
    "type": "object",
    "required": ["address", "lines", "priority"],
    "properties": {
        "address": {
            "type": "object",
            "required": ["city"],
            "properties": {
                "city": {"type": "string"},
                "post.code": {"type": "string", "pattern": "^[0-9]+$"},
            },
        },
        "lines": {"type": "array", "minItems": 1, "items": LINE},
        "priority": {"oneOf": [{"const": 1, "title": "Urgent"}, {"const": 2, "title": "Normal"}]},
        "tags": {"type": "array", "items": {"enum": ["fragile", "cold", "heavy"]}},
        "price": {"type": "number", "description": "Before tax."},
        "deliver_on": {"type": "string", "format": "date"},
        "call_at": {"type": "string", "format": "date-time"},
        "insured": {"type": "boolean", "default": True},
        "note": {"type": "string"},
    },
}


@pytest.fixture
def open_task(lite, serve, browse):
    """Gives the page of a task, and a way to read its saved values."""

    def open_page(form=None, shown=None, **locale):
        ann, shown = lite.person("ann"), shown or {}
        show = {label: {"from": ["input", "all", label]} for label in shown}
        human = {"assignees": {"starter": True}, "show": show} | ({"form": form} if form else {})
        anything = {"type": "object", "properties": {"all": {"type": "object"}}}
        ann.call("save_workflow", workflow=human_workflow(("order", human), input_schema=anything))
        run = ann.call("start_workflow", workflow_id="workflow:ask", input={"all": shown}, name=MARKUP)
        page, task_id = browse(serve(lite), ann, **locale), run["step"]["task_id"]
        page.goto(f"/tasks/{task_id}")
        return page, lambda: ann.call("get_task", record_id=task_id)["saved_values"]

    return open_page


def test_a_nested_form_is_refused_kept_drafted_and_sent(open_task):
    page, saved = open_task(ORDER, locale="de-DE", timezone="Europe/Berlin")
    page.get_by_label("City").fill(MARKUP)
    page.get_by_label("post.code").fill("0x1")
    for _ in range(2):
        page.get_by_role("button", name="Add to Lines").click()
    for row, item, quantity in [(0, "Removed", "1"), (1, "007", "1.200"), (2, "true", "0")]:
        page.get_by_label("Item").nth(row).fill(item)
        page.get_by_label("Quantity").nth(row).fill(quantity)
    page.get_by_role("button", name="Add to Serials").last.click()
    page.keyboard.type("A-1")
    page.get_by_role("button", name="Remove from Lines").first.click()
    page.get_by_label("Priority").select_option(label="Urgent")
    page.get_by_label("cold").check()
    page.get_by_label("Price").fill("1.5")
    page.get_by_label("Deliver on").fill("2027-02-01")
    page.get_by_label("Call at").fill("2027-07-01T09:30")
    page.get_by_label("Insured").uncheck()
    page.get_by_label("Note").fill("\n  12\nnull")

    marked = page.locator("[aria-invalid]")
    page.get_by_role("button", name="Submit").click()
    expect(marked).to_have_accessible_description("Before tax. Write a number, such as 1.234,5.")
    page.get_by_label("Price").fill("1,5")
    page.get_by_role("button", name="Submit").click()
    expect(marked).to_have_count(2)
    assert [each.input_value() for each in marked.all()] == ["0x1", "0"]
    assert saved() == {}
    review(page, "form-refused")
    page.get_by_label("post.code").fill("01067")
    page.get_by_label("Quantity").last.fill("2")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("The draft is saved.")).to_be_visible()
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("finished this task")).to_be_visible()
    assert saved() == {
        "address": {"city": MARKUP, "post.code": "01067"},
        "lines": [{"item": "007", "quantity": 1200}, {"item": "true", "quantity": 2, "serials": ["A-1"]}],
        "priority": 1,
        "tags": ["cold"],
        "price": 1.5,
        "deliver_on": "2027-02-01",
        "call_at": "2027-07-01T07:30:00Z",
        "insured": False,
        "note": "\n  12\nnull",
    }
    for text in (MARKUP, "Urgent", "01.07.2027, 09:30"):
        expect(page.locator(".value")).to_contain_text(text)
    review(page, "form-answered")


def test_evidence_is_laid_out_and_text_stays_text(open_task):
    shown = {
        "Text": MARKUP,
        "Script": "javascript:alert(1)",
        "Source": "https://example.com/a?b=1&c=2",
        "Amounts": {"net_total": 1234567.5, "year": 2026, "paid": False, "owed": 0, MARKUP: None},
        "Dates": ["2027-02-01", "2027-02-01T20:00:00Z", "2027-02-31"],
        "Rows": [{"name": "A" * 200, "price": 1}, {"name": MARKUP, "tags": ["x", "y"]}],
        "Nested": [{"title": "One", "parts": [{"size": 1}]}, {"title": "Two", "parts": []}],
        "Letter": "Dear all,\n\n" + "Many words follow here. " * 20,
        "Change": "--- a\n+++ b\n@@ -1 +1 @@\n-<i>old</i>\n+<i>new</i>",
    }
    page, _ = open_task(shown=shown, timezone="Asia/Ho_Chi_Minh")
    evidence = page.locator(".value")
    for text in (
        MARKUP,
        "Net total1,234,567.5",
        "Year2026",
        "PaidNo",
        "Owed0",
        "Feb 2, 2027, 3:00",
        "2027-02-31",
    ):
        expect(evidence).to_contain_text(text)
    expect(page.locator("main :is(b, i, script)")).to_have_count(0)
    expect(evidence.get_by_role("link")).to_have_text([shown["Source"]])
    expect(page.get_by_label("Rows").get_by_role("columnheader")).to_have_text(["Name", "Price", "Tags"])
    expect(evidence.locator(".added")).to_have_text("+<i>new</i>")
    review(page, "evidence")
    page.goto("/")
    expect(page.get_by_role("main").get_by_role("listitem")).to_contain_text(MARKUP)


@pytest.mark.parametrize("value", [list(range(101)), {"inner": ["x" * 100_001]}])
def test_what_is_cut_short_says_so(value):
    assert lay_out(value).is_cut and not lay_out(value, whole=True).is_cut


@given(
    st.decimals(min_value=-(10**12), max_value=10**12, places=3),
    st.sampled_from(["en-US", "vi-VN", "de-CH", "fr-FR", "en-IN", "sv-SE"]),
)
def test_a_number_reads_back_as_it_is_shown_or_spelled(number, locale):
    locale = Locale.negotiate(locale, None, None)
    assert inputs.parse_number(locale.number(number), locale) == number
    assert inputs.parse_number(inputs.format_number(number, locale), locale) == number


@pytest.mark.parametrize(("locale", "text"), [("en", "1,5"), ("vi", "1.5"), ("en", "0,500"), ("en", "NaN")])
def test_a_number_that_could_be_misread_is_refused(locale, text):
    with pytest.raises(inputs.InvalidInput, match=r"1[.,]234[.,]5"):
        inputs.parse_number(text, Locale.negotiate(locale, None, None))


def test_a_time_that_the_clocks_skip_is_refused():
    with pytest.raises(inputs.InvalidInput, match="skip"):
        inputs.parse_moment("2027-03-28T02:30", Locale.negotiate("en", None, "Europe/Berlin"))
