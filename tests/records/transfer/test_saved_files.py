"""The same two records, saved in every way that people save them."""

import json
import zipfile
from datetime import date, datetime
from io import BytesIO

import pytest

from stepwell.core import limits
from tests.records.transfer.support import (
    as_csv,
    as_xlsx,
    both_formats,
    counts,
    load,
    places,
    refused,
    stored,
    transfer,
)

HEADER = ["id", "name", "zip", "unit_price", "day"]
FIRST = ["1", "Müller, Söhne & Töchter", "01234", "1234.50", "2026-12-25"]
SECOND = ["2", "Bäckerei Weiß", "", "0.10", "2026-03-04"]
ROWS = [HEADER, FIRST, SECOND]
RIGHT = [[1, *FIRST[1:]], [2, "Bäckerei Weiß", None, "0.10", "2026-03-04"]]


def column(name, *cells):
    at = HEADER.index(name)
    return [HEADER, *([*row[:at], cell, *row[at + 1 :]] for row, cell in zip(ROWS[1:], cells, strict=True))]


LAYOUTS = {
    "clean": ROWS,
    "blank rows": [[], HEADER, [], FIRST, [""] * 5, [" "], SECOND, []],
    "title": [["Items, as of December"], ["Printed", "2026-12-25"], [], *ROWS],
    "title that is a field's name": [["Name"], *ROWS],
    "stray spaces": [[f" {cell}\u00a0 " for cell in row] for row in ROWS],
    "empty columns": [["", *row, "", ""] for row in ROWS],
    "header again": [HEADER, FIRST, HEADER, SECOND],
    "other spellings": [["ID", "NAME", "ma buu dien", "Unit-Price:", "Dáy"], FIRST, SECOND],
    "decimal commas": column("unit_price", "1234,50", "0,1"),
    "grouped by commas": column("unit_price", "1,234.50", ".10"),
    "grouped by points": column("unit_price", "1.234,50", "0,10"),
    "grouped by spaces": column("unit_price", "1\u202f234,50", "0,10"),
    "grouped by apostrophes": column("unit_price", "1'234.50", "0.10"),
    "currency": column("unit_price", "1.234,50 €", "€0,10"),
    "day first": column("day", "25/12/2026", "04/03/2026"),
    "month first": column("day", "12/25/26", "3/4/26"),
    "dotted": column("day", "25.12.2026", "4.3.2026"),
    "year first": column("day", "2026/12/25", "20260304"),
    "month names": column("day", "Friday, December 25th, 2026", "04-Mar-26"),
    "other languages": column("day", "ngày 25 tháng 12 năm 2026", "4. März 2026"),
    "midnight": column("day", "2026-12-25 00:00:00.000", "2026-03-04T00:00:00Z"),
    "midnight, twelve-hour": column("day", "12/25/2026 12:00:00 AM", "3/4/2026 0:00"),
    "NULL": column("zip", "01234", "NULL"),
}


@both_formats
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_spellings(admin, save, layout):
    assert counts(load(admin, save(LAYOUTS[layout]))) == (2, 0, 0)
    assert stored(admin, *HEADER) == RIGHT


@pytest.mark.slow
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings_separators_and_line_ends(admin, encoding):
    for separator in ",;\t|":
        for end in ("\n", "\r\n", "\r"):
            # What ends its lines as an old Mac does is taken for a Mac's text.
            given = {"encoding": encoding} if (encoding, end) == ("cp1252", "\r") else {}
            load(admin, as_csv([["Items"], *LAYOUTS["decimal commas"]], separator, end, encoding), **given)
            assert stored(admin, *HEADER) == RIGHT


def test_a_byte_order_mark_and_a_zip_code_twice(operator):
    assert counts(load(operator, "\ufeffid,zip\n7,01234\n")) == (1, 0, 0)
    assert counts(load(operator, "\ufeffid,zip\n7,01234\n")) == (0, 0, 1)
    assert stored(operator, "zip") == ["01234"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("sample", [16 * limits.MIB, 64 * limits.KIB])
def test_the_first_accent_comes_late(admin, encoding, sample, monkeypatch):
    monkeypatch.setattr("stepwell.records.transfer.text_files._ENCODING_SAMPLE", sample)
    rows = [["id", "name"], *([at, "x" * 200] for at in range(2, 2000)), [1, "Münster"]]
    load(admin, as_csv(rows, encoding=encoding))
    assert stored(admin, "name")[0] == "Münster"


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Málaga Łódź"]),
        ("cp1257", ["Šiauliai", "Panevėžys", "Klaipėda"]),
        ("cp1252", ["Crème brûlée", "£5"]),
        ("cp1252", ["João Conceição"]),
        ("cp1250", ["Győr", "Hódmezővásárhely"]),
        ("cp1251", ["Москва"]),
        ("cp1258", ["Nguyê\u0303n Văn An", "Lê Đư\u0301c"]),
    ],
)
def test_small_files_in_windows_code_pages(operator, encoding, names):
    load(operator, as_csv([["id", "name"], *enumerate(names)], ";", "\r\n", encoding))
    assert stored(operator, "name") == names


@pytest.mark.parametrize("name", ["Zoë", "Málaga Señor"])
def test_a_guess_from_few_accents_is_reported_and_can_be_overruled(operator, name):
    content = f"id;name\r\n1;{name}\r\n".encode("cp1252")
    report = load(operator, content, dry_run=True)
    assert report["preview"][0]["fields"]["name"] == name.encode("cp1252").decode(report["encoding"])
    assert report["accented"] == report["preview"][0]["fields"]["name"].split()
    assert load(operator, content, encoding="windows-1252")["accented"] == name.split()
    assert stored(operator, "name") == [name]


def test_a_file_from_an_old_mac(admin):
    load(admin, as_csv(ROWS, end="\r", encoding="mac-roman"))
    assert stored(admin, *HEADER) == RIGHT


@pytest.mark.parametrize("first", ["BMI", "ID3", "MZ"])
def test_a_header_that_starts_as_a_binary_format_does(operator, first):
    assert load(operator, f"{first},id,name\n5,1,Zoë\n")["left_out"] == [first]
    assert stored(operator, "name") == ["Zoë"]


def test_the_encoding_and_separator_can_be_given(admin):
    content = "id;name\n1;Łódź, a, b\n".encode("iso8859-2")
    refusal = refused(admin, content, encoding="utf-8")
    assert places(refusal) == [("line 2",)] and "--encoding" in refusal.message
    assert "--separator" in refused(admin, content, encoding="iso8859-2", separator="tab").message
    load(admin, content, encoding="iso8859-2", separator="semicolon")
    assert stored(admin, "name") == ["Łódź, a, b"]


def test_spaces_around_quotes(admin):
    load(admin, 'id, name, zip\n1, "a, b" , "01"  \n2,5" pipe,\n')
    assert stored(admin, "name", "zip") == [["a, b", "01"], ['5" pipe', None]]


def test_cells_of_a_workbook_keep_their_kind(admin):
    header = ["id", "zip", "unit_price", "weight", "day", "at", "done"]
    row = [1, 51100, 0.1 + 0.2, 1.234, date(2026, 3, 4), datetime.fromisoformat("2026-03-04 09:30"), True]
    load(admin, as_xlsx([header, row]), decimal="comma", date_order="dmy", timezone="UTC")
    assert stored(admin, *header) == [
        [1, "51100", "0.30", "1.234", "2026-03-04", "2026-03-04T09:30:00Z", True]
    ]


def test_cells_that_a_spreadsheet_has_spoilt(admin):
    def broken(sheet, line, at):
        sheet.write_formula(line, at, "=1/0", None, "#DIV/0!")

    rows = [[], ["", "id", "count", "day"], ["", 1, broken], ["", 2, 1234567890123456789], ["", 3, 1, 46381]]
    assert places(refused(admin, as_xlsx(rows))) == [
        ("line 3", "count"),
        ("line 4", "count"),
        ("line 5", "day"),
    ]


def test_the_sheet_that_fits_is_read_and_two_need_a_choice(admin):
    assert load(admin, as_xlsx(Empty=[], Notes=[["Read me"]], Data=ROWS))["sheet"] == "Data"
    months = as_xlsx(May=ROWS, June=[HEADER, ["3", "c"]])
    assert '"May", "June". Choose one with --sheet' in refused(admin, months).message
    assert '"May", "June"' in refused(admin, months, sheet="July").message
    assert counts(load(admin, months, sheet="june")) == (1, 0, 0)


def test_json_lines_keep_their_values_and_missing_keys_change_nothing(admin):
    first = (
        '{"id": 1, "name": " NULL", "zip": "NULL", "unit_price": 1234567890123456.78, "extra": {"a": [1.5]}}'
    )
    load(admin, f'\ufeff{first}\r\n\r\n{{"ID": 2}}'.replace('"ID"', '"id"'))
    load(admin, json.dumps({"id": 1, "weight": "1.234", "done": False}) + '\n{"id": 2, "name": "b"}')
    assert stored(admin, "name", "zip", "unit_price", "weight", "extra", "done") == [
        [" NULL", "NULL", "1234567890123456.78", "1.234", {"a": [1.5]}, False],
        ["b", None, None, None, None, None],
    ]


@both_formats
def test_a_row_with_more_cells_than_the_header_is_refused_by_line(admin, save):
    refusal = refused(admin, save([["id", "name", "zip"], ["1", "a", "b"], ["2", "Smith", " John", "01234"]]))
    assert places(refusal) == [("line 3",)] and "4 cells" in refusal.message
    assert stored(admin, "id") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("a,b\n1,2\n", "No column matches"),
        ("id,name,zip\n1,Smith, John,\n", "line 2: this row has 4 cells"),
        ("id,name,zip\n1,a,b\n2,a", "line 3: this row ends after 2"),
        ('id,name\n1,"a\nb"\n2,"open\n3,"c"\n', "line 4: a quoted cell does not end"),
        ('id,name\n1,"open\n2,b\n', "line 2: a quoted cell does not end"),
        ("id,Name,NAME\n1,a,b\n", "both fill name"),
        ("id,name\n1," + "a" * 200 + "\x00b\n", "NUL"),
        ('[{"id": 1}]', "JSON Lines"),
        ('{"id": 1}\n{"id": \n', "line 2"),
        ('{"id": 1}\n[1]\n', "line 2"),
        ('{"id": 1, "name": "\\ud800"}', "surrogate"),
        ('{"id": 1, "unit_price": NaN}', "unit_price"),
        ('{"id": 1, "count": 1e999999}', "count"),
        ('{"id": 1, "name": {"a": 1}}', "not an object"),
        ('{"id": 1, "extra": ' + "[" * 100 + "]" * 100 + "}", "deeper"),
        ('{"id": 1, "extra": ' + "[" * 100_000, "line 1"),
        ("id,name\n1," + "x" * 5 * limits.MIB, "4 MiB"),
        (b"PK\x03\x04 not a workbook", "damaged"),
        (as_xlsx(ROWS)[:-200], "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a CSV"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_told_its_cause(admin, content, cause):
    refusal = refused(admin, content)
    assert refusal.code == "VALIDATION_ERROR" and cause in refusal.message


def test_a_file_past_the_limit_is_refused(admin, tmp_path):
    with (tmp_path / "big.csv").open("w+b") as file, pytest.raises(Exception, match="200 MiB") as caught:
        file.truncate(limits.IMPORT_BYTES + 1)
        transfer(admin, "import_records", {"entity_id": "item"}, file=file)
    assert caught.value.code == "TOO_LARGE"


def test_a_workbook_that_unpacks_to_something_huge_is_refused(admin):
    padded = BytesIO(as_xlsx(ROWS))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 40 * limits.MIB)
    refusal = refused(admin, padded.getvalue())
    assert refusal.code == "TOO_LARGE" and "unpacks to 40 MiB" in refusal.message


@pytest.mark.slow
def test_a_cell_in_the_far_corner_does_not_end_the_server(admin):
    corner = as_xlsx([*ROWS, [lambda sheet, *_: sheet.write(1_048_575, 16_383, "x")]])
    assert refused(admin, corner).code == "TOO_LARGE"


def test_csv_spectrum(lite, shared_data):
    paths = sorted((shared_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(paths) == 11
    for path in paths:
        right = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        fields = [{"name": name, "type": "long_text"} for name in right[0]]
        lite.operator.call("save_entity", entity={"key": path.stem, "name": path.stem, "fields": fields})
        load(lite.operator, path.read_bytes(), path.stem)
        rows = stored(lite.operator, *right[0], entity=path.stem, by="created_at")
        assert sorted(rows, key=str) == sorted(
            ([cell or None for cell in row.values()] for row in right), key=str
        )
