import re

import pytest
from playwright.sync_api import expect

from stepwell.core import limits
from tests.support.browser import review, visitor
from tests.support.records import add, define, field, found, grant, holder


@pytest.fixture
def ann(lite):
    fields = [field("code"), field("name"), field("due", "date"), field("price", "decimal", scale=3)]
    define(lite, "part", *fields, key_field="code")
    return lite.person("ann", "admin")


def choose(page, text):
    file = {"name": "parts.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)


def test_bad_rows_then_doubts_then_a_preview_then_the_import(lite, ann, serve, browse):
    add(ann, "part", code="A", name="old")
    page = browse(serve(lite), ann)
    page.goto("/entities/part")
    page.get_by_role("link", name="Import").click()
    review(page, "import")
    choose(page, "Code;Due;Price\nA;2026-01-01;1\nB;<b>x</b>;2\nC;;lots\n")
    rows = page.get_by_role("region", name="Problems").locator("tbody tr")
    expect(rows).to_have_text([re.compile(r"3\s+Due\s.*<b>x</b>"), re.compile(r"4\s+Price\s.*lots")])
    review(page, "import-refused")

    choose(page, "Code;Name;Due;Price;Colour\nA;<b>x</b>;03/04/2026;1,234;red\nB;=1+1;05/06/2026;2;blue\n")
    expect(page.get_by_role("radio")).to_have_count(4)
    review(page, "import-doubts")
    page.get_by_label("Apr 3, 2026").click()
    expect(page.get_by_role("radio")).to_have_count(2)
    page.get_by_role("radio", name="1 and 234 thousandths").click()
    expect(page.get_by_text("are left out: Colour")).to_be_visible()
    expect(page.get_by_role("row", name="Changed")).to_have_text(
        re.compile(r"2\s+Changed\s+A\s+Before:\s+old\s+After:\s+<b>x</b>\s.*Apr 3, 2026\s.*1\.234", re.S)
    )
    review(page, "import-preview")
    page.get_by_label("Sheet").press("Enter")
    expect(page.locator("#outcome")).to_be_focused()
    assert found(ann, "part", "name") == ["old"]
    page.get_by_role("button", name="Import 2 records").click()
    expect(page.get_by_text("Imported: 1 new, 1 changed, 0 unchanged.")).to_be_visible()
    assert found(ann, "part", "due") == ["2026-04-03", "2026-06-05"]
    assert found(ann, "part", "price") == ["1.234", "2.000"]
    expect(page.get_by_role("cell", name="=1+1")).to_be_visible()

    for kind in ("CSV file", "Excel workbook"):
        page.goto("/entities/part?search=B+1")
        page.get_by_text("Export").click()
        with page.expect_download() as download:
            page.get_by_role("button", name=kind).click()
        page.get_by_role("link", name="Import").click()
        page.get_by_label("File", exact=True).set_input_files(download.value.path())
        expect(page.get_by_role("definition")).to_have_text(["0", "0", "1"])


def test_a_preview_is_of_this_file_and_of_today_s_records(lite, ann, serve, browse):
    first = add(ann, "part", code="A", name="Zoë", price="1")
    page = browse(serve(lite), ann)
    page.goto("/entities/part/import")
    choose(page, "code,due\nC,03/04/2026\n")
    page.get_by_label("Apr 3, 2026").click()
    expect(page.get_by_role("button", name="Import 1 record")).to_be_visible()
    choose(page, "code,due\nD,05/06/2026\n")
    expect(page.get_by_role("radio")).to_have_count(2)

    choose(page, "code,name,price\nA,Zoë,1\nB,Århus,2\nTotal,,3\n")
    expect(page.get_by_text("read as utf-8: Zoë, Århus.")).to_be_visible()
    expect(page.get_by_text("above them, and are left out: 4")).to_be_visible()
    ann.call("update_record", record_id=first, version=1, fields={"name": "newer"})
    page.get_by_role("button", name="Import 1 record").click()
    expect(page.get_by_text("Records have changed since the last preview")).to_be_visible()
    expect(page.get_by_role("row", name="Changed")).to_contain_text("newer")
    assert found(ann, "part", "name") == ["newer"]
    review(page, "import-outdated")
    page.get_by_role("button", name="Import 2 records").click()
    expect(page.get_by_text("Imported: 1 new, 1 changed")).to_be_visible()


def test_a_file_past_the_limit_is_refused_before_it_is_sent(lite, ann, serve, browse, tmp_path):
    page, file = browse(serve(lite), ann, locale="vi-VN"), tmp_path / "parts.csv"
    page.goto("/entities/part/import")
    with file.open("wb") as sparse:
        sparse.truncate(limits.IMPORT_BYTES + 1)
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_text("Giới hạn là 200 MiB")).to_be_visible()
    review(page, "import-too-large")


def test_a_file_may_be_larger_than_any_other_request(lite, ann, serve):
    client, long = visitor(serve(lite), ann), "x" * (limits.REQUEST_BYTES // 8)
    text = "code,ignored\n" + "".join(f"{n},{long}\n" for n in range(9))
    form = client.hidden() | {"save": "yes"}
    for _ in range(2):
        response = client.post("/entities/part/import", data=form, files={"file": ("a.csv", text)})
        assert "Imported: 9 new" in response.text
    assert len(found(ann, "part", "code")) == 9


def test_a_refusal_names_the_page_s_controls_and_not_the_command_s(lite, ann, serve):
    client = visitor(serve(lite), ann)
    text = client.submit("/entities/part/import", files={"file": ("a.csv", "a b\n1 2\n")}).text
    assert "“Separator”" in text
    assert "<details open>" in text
    assert "Choose a file first." in client.submit("/entities/part/import").text


def test_a_reader_is_not_offered_the_import(lite, ann, serve):
    client = visitor(serve(lite), holder(lite, "bob", grant("part")))
    assert "/import" not in client.get("/entities/part").text
    assert client.get("/entities/part/import").status_code == 403
    assert client.submit("/entities/part/import", files={"file": ("a.csv", "code\nA\n")}).status_code == 403


def test_a_refusal_that_quotes_guessed_text_names_the_encoding(lite, ann, serve, browse):
    page = browse(serve(lite), ann)
    page.goto("/entities/part/import")
    rows = page.get_by_role("region", name="Problems").locator("tbody tr")
    text = "code;name;price\r\nA;Müller Söhne;zwölf\r\n"
    file = {"name": "parts.csv", "mimeType": "text/csv", "buffer": text.encode("cp1252")}
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(rows).to_have_text([re.compile(r"was read as \S+: M.ller.*give “Encoding”"), re.compile("zw.lf")])
    review(page, "import-refused-guess")
    page.get_by_label("Encoding").fill("windows-1252")
    page.get_by_label("Encoding").press("Enter")
    expect(rows).to_have_text([re.compile("zwölf")])
