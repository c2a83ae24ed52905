import csv
import io
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stepwell.core.errors import Refusal
from stepwell.records.transfer.escaping import escape, escape_if_needed, unescape
from tests.records.transfer.support import counts, export, load, records, stored, where

TEXTS = [
    *(
        "=1+1",
        "+49 30",
        "-5",
        "@a",
        "\t=1",
        "a;=1+1",
        "<b>x</b>",
        "<r><t>x</t></r>",
        "{=1}",
        "http://a.example",
    ),
    *("'x", "'=1", "''", "'", "NULL", "'NULL", " a", "a ", " ", "a '", "01234", "TRUE", "1,234", "name"),
    *("a\nb", "a\r\nb", "a\rb", "a\n", 'say "hi" ,', "Đề xuất 😀", "a\x01b", "_x000D_", "\ufeffa", "a|b\tc"),
]
OTHERS = [
    {"count": 2**63 - 1, "unit_price": "9999999999999999.99", "weight": "1.234", "day": "0001-01-01"},
    {"count": -1000, "unit_price": "-0.10", "weight": "-999.000", "day": "2026-03-04", "done": False},
    {"at": "2026-03-04T05:06:07.000008Z", "done": True, "state": "Open", "parent": 0, "day": "1900-02-28"},
    *({"extra": value} for value in ({"a": [1.0, None, "=x"]}, -5, "NULL", " x", True, [], 1e300)),
]
kinds = pytest.mark.parametrize("kind", ["csv", "xlsx"])


@pytest.fixture
def filled(operator):
    for number, fields in enumerate([*({"name": text, "notes": text} for text in TEXTS), *OTHERS]):
        operator.call("create_record", entity_id="item", fields={"id": number, **fields})
    return operator


@kinds
def test_importing_an_export_changes_nothing(filled, kind):
    before = records(filled)
    assert counts(load(filled, export(filled, kind))) == (0, 0, len(TEXTS) + len(OTHERS))
    assert records(filled) == before


def test_no_cell_is_a_formula(filled):
    rows = list(csv.DictReader(io.StringIO(export(filled, "csv").decode("utf-8-sig"), newline="")))
    assert [row["name"] for row in rows[:2]] == ["'=1+1", "'+49 30"]
    assert not [row for row in rows if row["name"].startswith(tuple("=+-@\t\r"))]
    assert rows[len(TEXTS) + 1]["unit_price"] == "-0.10"
    sheet = zipfile.ZipFile(io.BytesIO(export(filled, "xlsx"))).read("xl/worksheets/sheet1.xml")
    assert b"<t>=1+1</t>" in sheet and b"<f" not in sheet and b"hyperlink" not in sheet


@given(st.text("' =\n-aNUL", min_size=1, max_size=8) | st.sampled_from(TEXTS))
@settings(max_examples=500)
def test_guarded_text_reads_back(text):
    assert unescape(escape(text)) == unescape(escape_if_needed(text)) == text


@given(texts=st.lists(st.text("a;|\t,\"'\n\\ é", min_size=1, max_size=12), min_size=1, max_size=4))
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_no_text_makes_an_export_read_with_another_separator(lite, texts):
    key = f"e{len(lite.operator.call('list_entities')['entities'])}"
    fields = [{"name": "name", "type": "text", "required": True}, {"name": "b", "type": "text"}][: len(texts)]
    lite.operator.call("save_entity", entity={"key": key, "name": key, "key_field": "name", "fields": fields})
    for text in set(texts):
        lite.operator.call("create_record", entity_id=key, fields={"name": text})
    assert counts(load(lite.operator, export(lite.operator, "csv", key), key)) == (0, 0, len(set(texts)))


def test_records_without_a_key_are_exported_with_their_ids_and_can_be_edited(operator):
    operator.call(
        "save_entity", entity={"key": "log", "name": "Log", "fields": [{"name": "what", "type": "text"}]}
    )
    for what in ("tea", "tea", None):
        operator.call("create_record", entity_id="log", fields={"what": what})
    edited = export(operator, "csv", "log").replace(b"tea", b"milk", 1)
    assert counts(load(operator, edited, "log")) == (0, 1, 2)
    assert stored(operator, "what", entity="log", by="what") == ["milk", "tea", None]


@kinds
def test_a_filter_narrows_an_export_and_no_records_leave_a_header(operator, kind):
    load(operator, "id,name\n1,a\n2,b\n")
    assert counts(load(operator, export(operator, kind, filter=where("name", "a")))) == (0, 0, 1)
    assert counts(load(operator, export(operator, kind, filter=where("name", "z")))) == (0, 0, 0)


def test_text_too_long_for_a_cell_is_refused_not_cut(admin):
    admin.call("create_record", entity_id="item", fields={"id": 1, "notes": "x" * 200_000})
    with pytest.raises(Refusal, match="Export as CSV"):
        export(admin, "xlsx")
    assert counts(load(admin, export(admin, "csv"))) == (0, 0, 1)
