import pytest

from stepwell.records.transfer import planning
from tests.records.transfer.support import as_csv, both_formats, load, places, refused, stored


def column(name, cells):
    return [["id", name], *([str(at), cell] for at, cell in enumerate(cells, 1))]


@pytest.mark.parametrize(
    ("name", "cells", "right"),
    [
        ("weight", ["1,234", "2,5"], ["1.234", "2.500"]),
        ("weight", ["1,234", "2.5"], ["1234.000", "2.500"]),
        ("weight", ["1.234", "1.234.567"], ["1234.000", "1234567.000"]),
        ("weight", ["1.234", "0.125"], ["1.234", "0.125"]),
        ("weight", ["1,23,456.5", "1.5E-2"], ["123456.500", "0.015"]),
        (
            "unit_price",
            ["(12.50)", "−3", "4.5-", "-$1", "+2.5000"],
            ["-12.50", "-3.00", "-4.50", "-1.00", "2.50"],
        ),
        ("unit_price", ["2.5E+04", "１２３４．５０"], ["25000.00", "1234.50"]),
        ("count", ["1,234", "12.0", "-7", "9007199254740993"], [1234, 12, -7, 9007199254740993]),
        ("day", ["03/04/2026", "13/04/2026", "2026-01-02"], ["2026-04-03", "2026-04-13", "2026-01-02"]),
        ("day", ["03/03/2026", "5 Sept 1955"], ["2026-03-03", "1955-09-05"]),
        ("day", ["12/31/55", "1/2/49"], ["1955-12-31", "2049-01-02"]),
        ("at", ["25.12.2026 1:05 pm +07:00"], ["2026-12-25T06:05:00Z"]),
        ("done", ["Yes", "FALSE", "1", "nein", "Có"], [True, False, True, False, True]),
        ("state", ["open", "CLOSED"], ["Open", "Closed"]),
        ("name", ["'s-Hertogenbosch ", "N/A", "Null", "1e5"], ["'s-Hertogenbosch", "N/A", "Null", "1e5"]),
    ],
)
def test_a_column_is_read_one_way(admin, name, cells, right):
    load(admin, as_csv(column(name, cells)))
    assert stored(admin, name) == right


@both_formats
@pytest.mark.parametrize(
    ("name", "cell", "option", "readings"),
    [
        ("day", "03/04/2026", "date_order", {"dmy": "2026-04-03", "mdy": "2026-03-04"}),
        ("day", "25/12/26", "date_order", {"dmy": "2026-12-25", "ymd": "2025-12-26"}),
        ("weight", "1,234", "decimal", {"point": "1234.000", "comma": "1.234"}),
        ("unit_price", "1.250", "decimal", {"point": "1.25", "comma": "1250.00"}),
        ("count", "1,000", "decimal", {"point": 1000, "comma": 1}),
    ],
)
def test_two_readings_stop_and_name_the_option(admin, save, name, cell, option, readings):
    content = save(column(name, ["", cell]))
    refusal = refused(admin, content)
    assert places(refusal) == [("line 3", name)]
    [doubt] = refusal.problems
    assert (doubt.cell, doubt.option, list(doubt.readings)) == (cell, option, list(readings))
    for way, right in readings.items():
        assert f"--{option.replace('_', '-')} {way}" in refusal.message
        load(admin, content, **{option: way})
        assert stored(admin, name) == [None, right]


def test_the_cell_that_settles_a_column_may_come_last(admin, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_ROWS", 2)
    rows = [
        ["id", "day", "weight"],
        *([at, "03/04/2026", "1,234"] for at in range(4)),
        [4, "04/13/2026", "0,5"],
    ]
    report = load(admin, as_csv(rows))
    assert stored(admin, "day", "weight")[0] == ["2026-03-04", "1.234"]
    assert [each["read_as"] for each in report["columns"]] == [None, "month first", "with a decimal comma"]


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("day", ["25/12/2026", "12/25/2026"], "Write the column one way"),
        ("unit_price", ["1.5", "1,5"], "Write the column one way"),
        ("unit_price", ["1.5", "1.234"], "2"),
        ("unit_price", ["$1", "€1"], "other cells are in $"),
        ("unit_price", ["1", "1,2,3"], "expected a number"),
        ("unit_price", ["1", "15 kg"], "expected a number"),
        ("count", ["1", "1.5"], "whole number"),
        ("count", ["1", "1.23457E+15"], "in full"),
        ("count", ["1", "9" * 30], "count"),
        ("day", ["", "2026-02-30"], "expected a date"),
        ("day", ["", "2026-12-25 09:00"], "time of day"),
        ("at", ["", "2026-12-25 25:00"], "expected a time"),
        ("at", ["", "0001-01-01 00:00+05:00"], "out of range"),
        ("done", ["", "maybe"], "true or false"),
        ("state", ["", "Opne"], "Open"),
        ("extra", ["", "{a: 1}"], "expected JSON"),
        ("owner", ["", "nobody@example.com"], "nobody@example.com"),
        ("parent", ["", "99"], "99"),
    ],
)
def test_a_bad_cell_is_named_by_line_column_and_cause(admin, name, cells, cause):
    refusal = refused(admin, as_csv(column(name, cells)))
    assert places(refusal) == [("line 3", name)] and cause in refusal.message


def test_times_without_a_zone(admin):
    content = "id,at\n1,2026-12-25 09:00\n"
    refusal = refused(admin, content + "2,2026-12-25 10:00\n")
    assert places(refusal) == [("line 2", "at")] and "--timezone" in refusal.message
    assert load(admin, content, timezone="UTC")["columns"][1]["read_as"] == "times in UTC"
    load(admin, content, timezone="Asia/Ho_Chi_Minh")
    assert stored(admin, "at") == ["2026-12-25T02:00:00Z"]
    assert "clocks change" in refused(admin, "id,at\n1,2027-10-31 02:30\n", timezone="Europe/Berlin").message
    assert places(refused(admin, content, timezone="../Berlin")) == [("timezone",)]


def test_many_faults_are_counted_and_the_first_are_listed(admin):
    refusal = refused(admin, as_csv([["id", "count", "done"], *([at, "many", "?"] for at in range(1500))]))
    assert "3,000 problems" in refusal.message
    assert places(refusal)[:3] == [("line 2", "count"), ("line 2", "done"), ("line 3", "count")]
