"""A spreadsheet is imported as it looks."""

import re
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
import xlsxwriter

from stepwell.core import yamldata
from tests.records.transfer.support import as_xlsx, counts, load, places, records, refused, stored

CASES = Path(__file__).parents[2] / "cases" / "imports"


def case(name):
    return (CASES / name).read_bytes()


def test_the_cases(admin):
    admin.call("save_entity", entity=yamldata.load(case("entity.yaml").decode()).value["entities"][0])
    names = ["merged-before.csv", "merged-cells.xlsx", "total-row.csv", "percent.csv", "float-noise.xlsx"]
    reports = [load(admin, case(name), "thing") for name in names]
    assert [report["total_lines"] for report in reports] == [[], [], [4], [], []]
    assert stored(admin, "code", "region", "rate", entity="thing", by="code") == [
        ["A", "North", None],
        ["B", "North", None],
        ["C", None, "1.00"],
        ["D", None, "2.00"],
        ["E", None, "0.12"],
        ["F", None, "0.06"],
    ]


def test_a_workbook_saved_by_libreoffice(admin):
    report = load(admin, case("libreoffice.xlsx"))
    assert report["total_lines"] == [5]
    assert report["columns"][3]["read_as"] == "rounded as its cells show"
    assert stored(admin, "name", "zip", "unit_price", "weight", "count", "day", "done") == [
        ["North", "01234", "3.33", "0.120", 1200, "1945-05-02", True],
        ["North", "00501", "0.06", "0.055", 0, "1945-05-03", False],
    ]


def with_prefixes(workbook):
    """The same workbook as .NET writes it, and with no places on its cells."""
    out = BytesIO()
    with zipfile.ZipFile(BytesIO(workbook)) as source, zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("sheet1.xml"):
                content = re.sub(rb"<(/?)(?=\w+[ />])", rb"<\1x:", content).replace(b"xmlns=", b"xmlns:x=")
                content = re.sub(rb' r="\w+"', b"", content)
            target.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    "workbook",
    [
        lambda: case("libreoffice-errors.xlsx"),
        lambda: case("libreoffice-errors.xls"),
        lambda: with_prefixes(case("libreoffice-errors.xlsx")),
        lambda: as_xlsx([["id", "name"], [1, lambda sheet, *at: sheet.write_formula(*at, "=2+3")]]),
    ],
    ids=["xlsx", "xls", "prefixes", "never calculated"],
)
def test_a_cell_without_a_value_replaces_none(admin, workbook):
    load(admin, "id,name\n1,kept\n")
    refusal = refused(admin, workbook())
    assert places(refusal) == [("line 2", "name")] and "#N/A" in refusal.message


def test_formats_and_cells_merged_across(admin):
    load(admin, "id,notes\n1,kept\n")
    out = BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "code", "zip", "weight", "unit_price", "name", "notes"])
        cells = [
            (1, ""),
            (42, '"INV-"0000'),
            (12345678, r"00000\-0000"),
            (1.234, "0.0"),
            (1000.06 - 1000, ""),
        ]
        for at, (value, format) in enumerate(cells):
            sheet.write(1, at, value, book.add_format({"num_format": format}))
        sheet.merge_range("F2:G2", "wide")
    load(admin, out.getvalue())
    assert stored(admin, "code", "zip", "weight", "unit_price", "name", "notes") == [
        ["INV-0042", "01234-5678", "1.234", "0.06", "wide", "kept"]
    ]


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("1;a;1.000,50 €\n2;b;2\nTổng cộng;;1.002,50 €", [4]),
        ("1;a;1\n2;b;2\n;;3", [4]),
        ("1;a;0,33\n2;b;0,33\n;Summe:;0,67", [4]),
        ("1;a;1\n2;b;2\nSubtotal;;3\n3;c;4\nSubtotal;;4\nGrand total;;7", [4, 6, 7]),
        ("1;a;1\n2;b;2\n3;c;3", []),
        ("1;a;1\n2;b;2\n3;;3", []),
        ("1;a;1\n2;b;2\n3;Total;3", []),
    ],
)
def test_only_rows_that_add_up_others_are_left_out(admin, rows, totals):
    report = load(admin, f"id;name;unit_price\n{rows}\n")
    assert (report["total_lines"], report["created"]) == (totals, len(rows.split("\n")) - len(totals))


def test_a_row_called_total_that_is_no_sum_is_not_dropped(admin):
    assert places(refused(admin, "id,count\n1,1\n2,2\nTotal,9\n")) == [("line 4", "id")]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("weight", ["12%", "-7,5 %"], ["0.120", "-0.075"]),
        ("unit_price", ["12,50 EUR", "- €", "EUR 3,-", "-1,5 €"], ["12.50", "0.00", "3.00", "-1.50"]),
        ("unit_price", ["1 234,50 zł", "2 PLN"], ["1234.50", "2.00"]),
        ("unit_price", ["R$ 1.234,50"], ["1234.50"]),
        ("unit_price", ["kr. 12,50"], ["12.50"]),
        ("done", ["WAAR", "ONWAAR", "VERO", "FAŁSZ", "ИСТИНА"], [True, False, True, False, True]),
    ],
)
def test_cells_as_spreadsheets_write_them(admin, name, cells, values):
    load(admin, f"id;{name}\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells)))
    assert stored(admin, name) == values


def test_units_and_mixed_currencies_are_refused(admin):
    refusal = refused(admin, "id;unit_price\n1;1 EUR\n2;2 USD\n3;3 pcs\n4;4k\n5;-\n6;5%%\n")
    assert [place[0] for place in places(refusal)] == [f"line {line}" for line in range(3, 8)]


def test_only_a_column_of_times_names_a_zone(admin):
    report = load(admin, "id,Unit price (Japan),At (Japan)\n1,5,2026-12-25 09:00\n")
    assert (report["left_out"], stored(admin, "at")) == (["Unit price (Japan)"], ["2026-12-25T00:00:00Z"])


def test_a_number_that_shows_too_many_places_is_refused_as_written(admin):
    assert 'not "2.5"' in refused(admin, as_xlsx([["id", "count"], [1, 2.5]])).message


def test_two_digit_years_are_remarked(admin):
    report = load(admin, "id,day\n1,25.12.45\n2,13.01.80\n")
    assert "the latest here as 2045" in report["columns"][1]["read_as"]
    assert "two-digit" not in load(admin, "id,day\n1,25.12.1945\n")["columns"][1]["read_as"]


def test_the_preview_shows_what_changes_however_late_it_comes(admin):
    rows = "id,name,parent\n" + "".join(f"{at},same,\n" for at in range(1, 30))
    load(admin, rows + "30,old,1\n")
    [row] = load(admin, rows + "30,new,2\n", dry_run=True)["preview"]
    assert (row["line"], row["before"]) == (31, {"name": "old", "parent": 1})
    assert row["fields"] == {"id": 30, "name": "new", "parent": 2}


def test_an_import_makes_only_the_changes_that_its_preview_showed(operator):
    def edit(**fields):
        first = records(operator)[0]
        operator.call("update_record", record_id=first["record_id"], version=first["version"], fields=fields)

    load(operator, "id,name\n1,a\n2,b\n")
    content = "id,name\n1,a\n2,c\n"
    digest = load(operator, content, dry_run=True)["digest"]
    edit(name="newer")
    assert refused(operator, content, digest=digest).code == "STALE_VERSION"
    assert stored(operator, "name") == ["newer", "b"]
    edit(name="a", notes="The file has no column for this.")
    assert counts(load(operator, content, digest=digest)) == (0, 1, 1)
