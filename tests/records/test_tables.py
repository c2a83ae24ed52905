"""What a table of records needs: search by what it shows, a natural order, pages, referrers and sources."""

import csv
import io
from datetime import datetime

import pytest
import sqlalchemy as sa
from python_calamine import CalamineWorkbook

from tests.records.transfer.support import counts, export, load
from tests.support.records import add, change, define, field, found, grant, holder, where


@pytest.fixture
def ann(world):
    define(world, "firm", field("code"), field("name"), field("city"), key_field="code", label_field="name")
    define(
        world,
        "deal",
        field("number", "integer"),
        field("city", indexed=True),
        field("firm", "reference", entity="firm"),
        field("follows", "reference", entity="deal"),
        field("at", "datetime"),
        key_field="number",
    )
    ann = world.operator.via("rest")
    add(ann, "firm", code="A", name="Älfreds Futter", city="Berlin")
    add(ann, "firm", code="Zeta")
    add(ann, "deal", number=71, city="Warszawa", firm="A", at="2026-07-01T07:30:00Z")
    add(ann, "deal", number=72, city="Århus", firm="Zeta", follows=71, at="2026-10-25T00:30:00Z")
    add(ann, "deal", number=73, city="alfredstown")
    add(ann, "deal", number=74)
    return ann


def test_search_finds_the_labels_of_readable_references(world, ann):
    def search(actor, words):
        return found(actor, "deal", "number", {"search": words, "search_references": True})

    searches = {"alfreds": [71, 73], "warsz futt": [71], "zeta": [72], "71": [72], "berlin": [], "utter": []}
    assert {words: search(ann, words) for words in searches} == searches
    assert found(ann, "deal", "number", {"search": "alfreds"}) == [73]
    bob = holder(world, "bob", grant("deal"), grant("firm", rows=where("code", "eq", "Zeta")))
    assert (search(bob, "alfreds"), search(bob, "zeta")) == ([73], [72])
    assert search(holder(world, "cy", grant("deal")), "zeta") == []


def test_text_sorts_without_case_and_accents_from_an_index(world, ann):
    database, sent = world.services.database, []
    sa.event.listen(database.reader, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
    assert found(ann, "deal", "city", sort=[{"field": "city"}]) == ["alfredstown", "Århus", "Warszawa", None]
    query, parameters = next(each for each in sent if " AS k0" in each[0])
    with database.read() as db:
        if not database.is_sqlite:
            db.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
        explain = "EXPLAIN QUERY PLAN " if database.is_sqlite else "EXPLAIN "
        assert "_io2" in str(db.exec_driver_sql(explain + query, parameters).all())
    assert found(ann, "deal", "number", sort=[{"field": "firm"}])[:2] == [71, 72]


def test_pages_lead_back_as_they_led_forward(ann):
    def page(cursor):
        return ann.call("search_records", entity_id="deal", sort=[{"field": "firm"}], limit=1, cursor=cursor)

    pages = [page(None)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(page(cursor))
    assert [each["offset"] for each in pages] == [0, 1, 2, 3] and pages[0]["previous_cursor"] is None
    assert [page(each["previous_cursor"]) for each in pages[1:]] == pages[:-1]


def test_an_entity_names_only_the_referrers_that_can_be_read(world, ann):
    referrer = {"entity": "deal", "field": "firm", "title": "Firm"}
    assert ann.call("describe_entity", entity_id="firm")["referenced_by"] == [referrer]
    bob = holder(world, "bob", grant("firm")).via("rest")
    assert bob.call("describe_entity", entity_id="firm")["referenced_by"] == []


def test_history_tells_imports_from_other_writes(ann):
    load(ann, "number,city\n75,a\n71,b\n76,c\n72,d\n", "deal")
    change(ann, add(ann, "deal", number=77), city="e")
    rows = ann.call("search_records", entity_id="deal", sort=[{"field": "number"}])["records"]
    histories = [ann.call("get_record_history", record_id=row["record_id"])["history"] for row in rows]
    imported = {"kind": "import"}
    changed, by_hand, created = [imported, None], [None], [imported]
    sources = [[entry["source"] for entry in history] for history in histories]
    assert sources == [changed, changed, by_hand, by_hand, created, created, [None, None]]


def test_an_export_has_the_order_columns_and_zone_that_are_asked_for(ann):
    asked = {"sort": [{"field": "city", "direction": "desc"}], "timezone": "Europe/Berlin"}
    text = export(ann, "csv", "deal", fields=["at", "number"], **asked)
    assert list(csv.reader(io.StringIO(text.decode("utf-8-sig")))) == [
        ["at (Europe/Berlin)", "number"],
        ["2026-07-01 09:30:00", "71"],
        ["2026-10-25T00:30:00Z", "72"],
        ["", "73"],
        ["", "74"],
    ]
    book = export(ann, "xlsx", "deal", fields=["at", "created_at"], **asked)
    header, first, *_ = CalamineWorkbook.from_filelike(io.BytesIO(book)).get_sheet_by_index(0).to_python()
    assert header == ["at", "created_at", "record_id"]
    assert first[0] == datetime.fromisoformat("2026-07-01 09:30") and type(first[1]) is not str
    for content in (text, book, export(ann, "xlsx", "deal")):
        assert counts(load(ann, content, "deal", timezone="Asia/Tokyo")) == (0, 0, 4)
