import pytest
from playwright.sync_api import expect

from tests.records.transfer.support import load
from tests.support.browser import review, visitor
from tests.support.graphs import list_document
from tests.support.records import add, define, field


@pytest.fixture
def ann(lite):
    define(lite, "firm", field("name"), key_field="name")
    fields = [field("title"), field("firm", "reference", entity="firm"), field("year", "integer")]
    define(lite, "deal", *fields, field("notes", "long_text"), key_field="title")
    ann = lite.person("ann", "admin")
    load(ann, "name\nAlfreds\nOther\n", "firm")
    load(
        ann, "title,firm,year\nmine,Other,\n" + "".join(f"d{n:03},Alfreds,2026\n" for n in range(120)), "deal"
    )
    return ann


@pytest.mark.slow
def test_search_pages_export_referrers_and_history(lite, ann, serve, browse):
    page = browse(serve(lite), ann)
    page.goto("/entities/deal?search=alfreds&sort=-title")
    expect(page.get_by_text("120 records")).to_be_visible()
    for button, position in (("Next", "51 to 100"), ("Next", "101 to 120"), ("Previous", "51 to 100")):
        page.get_by_role("link", name=f"{button} page").click()
        expect(page.get_by_text(f"Records {position}")).to_be_visible()
    expect(page.locator("tbody tr").first).to_have_text("d069 Alfreds 2026", use_inner_text=True)

    page.get_by_text("Export").click()
    review(page, "table-paged")
    for everything, header in ((False, "title,firm,year"), (True, "title,firm,year,notes")):
        page.get_by_label("Also the fields that are not shown").set_checked(everything)
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV file").click()
        lines = download.value.path().read_text("utf-8-sig").splitlines()
        assert (lines[0], lines[1][:6], len(lines)) == (header, '"d119"', 121)
        page.get_by_text("Export").click()

    page.goto("/entities/firm?search=alfreds")
    page.get_by_role("link", name="Alfreds").click()
    expect(page.get_by_role("link", name="d119")).to_be_visible()
    review(page, "record-referrers")
    page.get_by_role("link", name="Show 120 records in a table").click()
    page.get_by_role("link", name="d119").click()
    page.get_by_role("link", name="History").click()
    expect(page.get_by_text("From an import")).to_be_visible()
    review(page, "history-import")


def test_a_refused_delete_leads_to_the_referrers(lite, ann, serve):
    [firm] = ann.call("search_records", entity_id="firm", filter={"search": "other"})["records"]
    text = visitor(serve(lite), ann).submit(f"/records/{firm['record_id']}/delete", entity="firm").text
    assert "are listed on this page" in text and ">mine</a>" in text


def test_a_refusal_names_no_argument_of_the_api(lite, ann, serve):
    document = list_document("one", subject={"entity": "deal"})
    ann.call("save_workflow", workflow=document)
    gone = add(ann, "deal", title="gone")
    ann.call("delete_record", record_id=gone)
    client = visitor(serve(lite), ann)
    text = client.submit(f"/entities/deal/run?record_id={gone}", workflow_id=document["id"]).text
    assert "A ticked record has been deleted" in text and "record_ids" not in text
