import html
import json
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.browser import review, visitor
from tests.support.graphs import list_document
from tests.support.records import add, change, define, field, found, grant, holder, where
from tests.support.world import eventually

MARKUP = "<b>x</b>"


@pytest.fixture
def ann(lite):
    define(lite, "firm", field("code"), field("name"), key_field="code", label_field="name")
    define(
        lite,
        "deal",
        field("title", required=True),
        field("number", "integer"),
        field("stage", "choice", options=["open", "won"], default="open"),
        field("firm", "reference", entity="firm"),
        field("amount", "decimal", scale=2),
        field("closes", "date"),
        field("called", "datetime"),
        field("urgent", "boolean"),
        field("owner", "person", default="$me"),
        field("contact", "email"),
        field("link", "url"),
        field("margin", "decimal", scale=2, sensitive=True),
        field("notes", "long_text"),
        field("extra", "json"),
        key_field="number",
        label_field="title",
    )
    return lite.person("ann", "admin")


def fields_of(actor, record_id):
    return actor.call("get_record", record_id=record_id)["fields"]


def form_in(response):
    """What a browser would send from the page's last form, untouched."""
    form = response.text.rpartition('<form method="post"')[2].partition("</form>")[0]
    sent = {}
    for tag, inside in re.findall(
        r"(<input.*?>|<(?:select|textarea).*?>)(?:\n?([^<]*)</textarea>)?", form, re.S
    ):
        name, value = re.search('name="(.*?)"', tag)[1], re.search(' value="(.*?)"', tag, re.S)
        chosen = re.search('value="([^"]*)" selected', form.partition(tag)[2].partition("</select>")[0])
        given = (chosen[1] if chosen else "") if tag.startswith("<select") else value[1] if value else inside
        sent[name] = html.unescape(given)
    return sent


def test_every_field_type_from_creation_to_deletion(lite, ann, serve, browse):
    firm = add(ann, "firm", code="MU", name="Münster Bau")
    add(ann, "firm", code="HN", name="Hà Nội Trading")
    page = browse(serve(lite), ann, locale="de-DE", timezone="Europe/Berlin")
    page.goto("/records")
    review(page, "entities")
    page.get_by_role("link", name="Deal", exact=True).click()
    review(page, "records-empty")
    page.get_by_role("link", name="New record").click()
    typed = {
        "Title": MARKUP,
        "Number": "10248",
        "Amount": "1,234.5",
        "Closes": "2026-12-31",
        "Called": "2026-12-25T09:30",
        "Contact": "Bao@Example.com",
        "Link": "https://example.com/a",
        "Notes": "=1+1\nsecond line",
        "Extra": '{"tags": ["a"',
    }
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("Urgent").select_option("No")
    page.get_by_label("Firm").fill("munst")
    expect(page.get_by_role("option", name="Münster Bau MU")).to_be_visible()
    review(page, "record-new")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_label("Amount")).to_have_accessible_description("Write a number, such as 1.234,5.")
    expect(page.get_by_label("Extra")).to_have_accessible_description(re.compile("not valid JSON"))
    for label, text in (typed | {"Firm": "Münster Bau"}).items():
        expect(page.get_by_label(label)).to_have_value(text)
    review(page, "record-refused")
    page.get_by_label("Amount").fill("1.234,5")
    page.get_by_label("Extra").fill('{"tags": ["a"]}')
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert fields_of(ann, page.url.rpartition("/")[2]) == {
        "title": MARKUP,
        "number": 10248,
        "stage": "open",
        "firm": {"record_id": firm, "label": "Münster Bau"},
        "amount": "1234.50",
        "closes": "2026-12-31",
        "called": "2026-12-25T08:30:00Z",
        "urgent": False,
        "owner": ann.email,
        "contact": "bao@example.com",
        "link": "https://example.com/a",
        "margin": None,
        "notes": "=1+1\nsecond line",
        "extra": {"tags": ["a"]},
    }
    for shown in ("10248", "1.234,50", "31.12.2026", "25.12.2026, 09:30", "=1+1"):
        expect(page.get_by_role("main")).to_contain_text(shown)
    review(page, "record")

    page.get_by_role("link", name="Münster Bau").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("alert")).to_contain_text("Other records refer to this one")
    page.goto("/entities/deal")
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Firm").fill("HN")
    page.get_by_label("Closes").fill("")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="History").click()
    changes = page.locator(".changes > li").first.get_by_role("definition")
    expect(changes).to_have_text([re.compile(r"Bau\s+After:\s+Hà Nội"), re.compile(r"2026\s+After:\s+–")])
    review(page, "record-history")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No records yet")).to_be_visible()


def test_a_stale_edit_is_explained_and_nothing_is_lost(lite, ann, serve, browse):
    deal = add(ann, "deal", title="Roof", amount="10", notes="first")
    page = browse(serve(lite), ann)
    page.goto(f"/records/{deal}/edit")
    page.get_by_label("Amount").fill("20")
    page.get_by_label("Notes").fill("mine")
    change(ann, deal, amount="30", stage="won")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert").get_by_role("listitem")).to_have_text(
        ["Stage: won", "Amount: 30.00 You changed it too"]
    )
    assert fields_of(ann, deal)["notes"] == "first"
    for label, text in {"Amount": "20", "Notes": "mine", "Stage": "won"}.items():
        expect(page.get_by_label(label)).to_have_value(text)
    review(page, "record-stale")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved Roof.")).to_be_visible()
    assert fields_of(ann, deal).items() >= {"amount": "20.00", "notes": "mine", "stage": "won"}.items()

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Notes").fill("an hour of typing")
    ann.call("delete_record", record_id=deal)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("group", name="Notes")).to_have_text("an hour of typing")
    review(page, "record-gone")


@pytest.mark.slow
def test_a_form_left_alone_changes_nothing(lite, ann, serve, browse):
    odd = {
        "title": " two\r\nlines ",
        "notes": "\n\rx",
        "extra": "text",
        "amount": "-0.5",
        "number": 2**63 - 1,
    }
    page = browse(serve(lite), ann, locale="vi-VN", timezone="Asia/Ho_Chi_Minh")
    for at, called in enumerate(("2026-01-01T00:00:01.5Z", "9999-12-31T23:59:59Z")):
        firm = add(ann, "firm", name=" spaced\n name")
        deal = add(ann, "deal", **odd | {"number": odd["number"] - at}, called=called, firm=firm)
        page.goto(f"/records/{deal}/edit")
        page.get_by_role("button", name="Lưu").click()
        page.wait_for_url(f"**/{deal}")
        assert ann.call("get_record", record_id=deal)["version"] == 1


def test_search_filter_sort_page_and_run_a_workflow(lite, ann, serve, browse):
    firm = add(ann, "firm", code="MU", name="Münster Bau")
    ids = [
        add(ann, "deal", title=f"Đề xuất {n}", number=1000 + n, amount=n * 100, firm=None if n % 2 else firm)
        for n in range(55)
    ]
    asks = {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]}
    for name, entity in (("review", "deal"), ("archive", "deal"), ("other", "firm")):
        document = list_document("one", subject={"entity": entity}, input_schema=asks)
        ann.call("save_workflow", workflow=document | {"id": f"workflow:{name}", "label": name.title()})
    page = browse(serve(lite), ann)
    page.goto("/entities/deal")
    rows = page.get_by_role("rowheader")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Amount").click()
    expect(rows.first).to_have_text("Đề xuất 0")
    page.get_by_role("link", name="Next page").click()
    expect(rows).to_have_text([f"Đề xuất {n}" for n in range(50, 55)])
    for words, titles in (("1007", ["Đề xuất 7"]), ("zebra", []), ("de xuat 54", ["Đề xuất 54"])):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(rows).to_have_text(titles)
    page.goto("/entities/deal?sort=-amount")

    def begin_filter(title):
        page.get_by_text("Filter", exact=True).click()
        page.locator(".menu").get_by_role("link", name=title).click()

    begin_filter("Amount")
    page.get_by_label("Condition").select_option("is at least")
    page.get_by_label("Value").fill("4,400.001")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Value")).to_have_accessible_description(re.compile("2 decimal places"))
    review(page, "records-filter-refused")
    page.get_by_label("Value").fill("4,400")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(11)
    begin_filter("Firm")
    page.get_by_label("Value").click()
    page.get_by_role("option", name="Münster").click()
    page.get_by_role("button", name="Apply").click()
    chips = page.get_by_role("list", name="Filters").get_by_role("listitem")
    expect(chips).to_contain_text(["Amount is at least 4,400", "Firm is Münster Bau"])
    page.get_by_text("Columns").click()
    page.get_by_label("Owner").check()
    review(page, "records-columns")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("cell", name=ann.email)).to_have_count(6)

    page.get_by_role("button", name="Run a workflow on all").click()
    expect(page.get_by_role("main").locator(".row-link")).to_have_text(["Archive", "Review"])
    review(page, "records-run-choice")
    page.get_by_role("link", name="Archive").click()
    page.get_by_label("Reason").fill("old")
    review(page, "records-run")
    page.get_by_role("button", name="Start 6 runs").click()
    page.wait_for_url("**/batches/*")
    assert ann.call("get_batch", batch_id=page.url.rpartition("/")[2])["counts"]["total"] == 6

    page.goto("/entities/deal?search=xuat+5")
    page.get_by_label("Select all on this page").check()
    expect(page.get_by_text("6 selected")).to_be_visible()
    for n in (5, 50, 51, 52):
        page.get_by_label(f"Select Đề xuất {n}", exact=True).uncheck()
    review(page, "records-selected")
    page.get_by_role("button", name="Run a workflow on these").click()
    page.get_by_role("link", name="Review").click()
    page.get_by_label("Reason").fill("new")
    page.get_by_role("button", name="Start 2 runs").click()
    page.wait_for_url("**/batches/*")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Review")
    lite.app.start()

    def reviews(record_id):
        return ann.call("find_runs", record_id=record_id, workflow_id="workflow:review")["runs"]

    eventually(lambda: reviews(ids[53]) and reviews(ids[54]))
    assert not reviews(ids[52])
    page.goto(f"/records/{ids[53]}")
    expect(page.locator(f"a[href$='{reviews(ids[53])[0]['run_id']}']")).to_be_visible()


def test_hidden_fields_and_rows_leave_no_trace(lite, ann, serve):
    firm = add(ann, "firm", name="Secret firm")
    deal = add(ann, "deal", title="Seen", firm=firm, margin="77.77")
    won = add(ann, "deal", title="Secret deal", stage="won")
    bob = holder(lite, "bob", grant("deal", "read create update", where("stage", "eq", "open")))
    client = visitor(serve(lite), bob)
    form = form_in(client.get(f"/records/{deal}/edit"))
    change(ann, deal, margin="88.88")
    saved = client.post(f"/records/{deal}/edit", data=form | {"fields.title": "Still seen"})
    assert "Saved Still seen." in saved.text
    assert fields_of(ann, deal)["firm"]["record_id"] == firm

    tails = ("", "?column=margin", "?add=margin", "/new", "/import", "/run", "/suggestions")
    pages = ["/records", *(f"/entities/deal{tail}" for tail in tails)]
    for url in (*pages, *(f"/records/{deal}{tail}" for tail in ("", "/edit", "/history"))):
        response = client.get(url)
        text = re.sub(r"(column|add)=margin|name=\"column\" value=\"margin\"", "", response.text)
        assert response.status_code == 200, url
        assert not re.search(rf"(?i)margin|77\.77|88\.88|secret|{firm}|{won}", text), url
    assert client.get(f"/records/{deal}/history").text.count("changed it") == 1
    assert not re.search(r"margin|88\.88|Secret", client.get("/entities/deal/export").text)
    for url in (f"/records/{won}", f"/records/{won}/edit", f"/records/{won}/history", "/entities/firm"):
        assert client.get(url).status_code == 404
    hidden, unknown = (
        re.search('class="message".*?<', client.get(f"/entities/deal?sort={name}").text)[0].replace(name, "")
        for name in ("margin", "marginal")
    )
    assert hidden == unknown


def test_a_form_sent_twice_acts_once(lite, ann, serve):
    client = visitor(serve(lite), ann)
    form = form_in(client.get("/entities/deal/new")) | {"fields.title": "Once"}
    first, second = (client.post("/entities/deal/new", data=form) for _ in range(2))
    assert first.url == second.url
    assert found(ann, "deal", "title") == ["Once"]
    form = form_in(client.get(f"{first.url}/edit")) | {"fields.title": "Twice"}
    assert all("Saved Twice." in client.post(f"{first.url}/edit", data=form).text for _ in range(2))
    form = client.hidden() | {"entity": "deal"}
    assert all("is deleted" in client.post(f"{first.url}/delete", data=form).text for _ in range(2))


def test_a_refused_edit_does_not_hide_a_change_made_meanwhile(lite, ann, serve):
    deal, client = add(ann, "deal", title="Roof"), visitor(serve(lite), ann)
    form = form_in(client.get(f"/records/{deal}/edit"))
    change(ann, deal, title="Theirs")
    refused = client.post(
        f"/records/{deal}/edit", data=form | {"fields.title": "Mine", "fields.number": "1.5"}
    )
    assert "Write a whole number." in refused.text
    assert "You changed it too" in refused.text


def test_someone_who_may_only_add_records(lite, ann, serve):
    client = visitor(serve(lite), holder(lite, "bob", grant("deal", "create")))
    form = form_in(client.get("/entities/deal/new")) | {"fields.title": "Dropped in"}
    assert "do not let you read it" in client.post("/entities/deal/new", data=form).text
    assert found(ann, "deal", "title") == ["Dropped in"]


@pytest.mark.parametrize(
    "query",
    [
        {"filter": "{"},
        {"filter": "[]"},
        {"filter": '{"field_filters": 3}'},
        {"filter": '{"field_filters": [[], {"field": []}]}', "search": "1"},
        {"filter": json.dumps(where("closes", "eq", "soon"))},
        {"sort": "extra"},
        {"cursor": "x"},
    ],
)
def test_a_broken_link_leads_back_to_the_table(lite, ann, serve, query):
    client = visitor(serve(lite), ann)
    response = client.get(f"/entities/deal?{urlencode(query)}")
    assert response.status_code == 400
    assert "Show all records" in response.text


def test_any_filter_is_put_into_words(lite, ann, serve):
    either = [where("stage", "in", ["open", "won"]), {"search": "roof"} | where("owner", "eq", "$me")]
    filter = where("called", "lt", "2026-12-25T09:00:00Z") | {"any_of": either}
    text = visitor(serve(lite), ann).get("/entities/deal", params={"filter": json.dumps(filter)}).text
    chips = re.findall(r'id="chip-\d">(.*?)<a ', text, re.S)
    assert [" ".join(re.sub("<.*?>", "", chip).split()) for chip in chips] == [
        "Called is before Dec 25, 2026, 9:00 AM",
        "Stage is one of open, won or Owner is me and has the words roof",
    ]
