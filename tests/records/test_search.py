import base64
import json

import pytest

from stepwell.records.query import searching
from tests.support.records import add, change, define, field, found, grant, holder, where


@pytest.fixture
def notes(world):
    define(world, "note", field("title"), field("body", "long_text"), field("rank", "integer"))
    return world.operator


def test_search_wants_every_word_at_the_start_of_a_word(notes):
    add(notes, "note", title="Đề xuất", body="from Münster")
    add(notes, "note", title="AND or NOT", body='say "near" x*')
    for search, expected in [
        ("de xuat", ["Đề xuất"]),
        ("MUNST đề", ["Đề xuất"]),
        ("unster", []),
        ("xuat near", []),
        ('NOT "near* AND', ["AND or NOT"]),
        ("%", []),
        (" ", ["Đề xuất", "AND or NOT"]),
    ]:
        assert found(notes, "note", "title", {"search": search}) == expected, search


def test_search_forgets_changed_and_deleted_words(notes):
    note = add(notes, "note", title="old", body="kept")
    change(notes, note, title="new")
    assert [found(notes, "note", "title", {"search": each}) for each in ("old", "new kept")] == [[], ["new"]]
    notes.call("delete_record", record_id=note)
    assert found(notes, "note", "title", {"search": "new"}) == []


def test_contains_has_no_wildcards(notes):
    for title in ("100%", "a_b", "axb", "c\\d", "Straße"):
        add(notes, "note", title=title)
    for op, text, expected in [
        ("contains", "%", ["100%"]),
        ("contains", "_", ["a_b"]),
        ("contains", "\\", ["c\\d"]),
        ("starts_with", "A_", ["a_b"]),
        ("contains", "STRASS", ["Straße"]),
    ]:
        assert found(notes, "note", "title", where("title", op, text)) == expected


def test_a_faulty_filter_is_refused_with_advice(lite):
    define(lite, "note", field("title"), field("rank", "integer"), field("extra", "json"))
    deep = {}
    for _ in range(10):
        deep = {"any_of": [deep]}
    for filter, says in [
        ({"fieldFilters": []}, 'Did you mean "field_filters"'),
        (
            {"any_of": [{"fieldFilters": []}]},
            'filter.any_of[0].fieldFilters: unknown key. Did you mean "field_',
        ),
        (where("titel", "eq", "x"), 'Did you mean "title"'),
        (where("rank", "eq", "5"), "for rank, expected a whole number"),
        (where("rank", "contains", "5"), "use eq, ne"),
        (where("rank", "in", 5), "a list"),
        (where("rank", "eq"), "is_empty"),
        (where("rank", "is_empty", False), "takes no value"),
        (where("extra", "eq", 1), "cannot be filtered"),
        (where("rank", "in", list(range(10_001))), "limit of 10,000"),
        ({"search": " ".join(map(str, range(40)))}, "limit of 32"),
        (deep, "limit of 5"),
    ]:
        refusal = lite.operator.refused("search_records", entity_id="note", filter=filter)
        assert (refusal.code, refusal.problems[0].path[0]) == ("VALIDATION_ERROR", "filter")
        assert says in refusal.message


def test_the_largest_filters_are_answered_or_refused_under_the_largest_rules(world):
    names = [f"memo{index}" for index in range(150)]
    define(world, "note", field("rank", "integer"), *(field(name, sensitive=True) for name in names))
    add(world.operator, "note", rank=1, memo0="w")
    revealing = grant("note", rows=where("rank", "in", list(range(1000))), reveal=names)
    ann = holder(world, "ann", grant("note"), revealing)
    for filter in (
        where("rank", "in", list(range(10_000))),
        where("memo0", "contains", "w"),
        {"search": "w"},
    ):
        assert found(ann, "note", "rank", filter, sort=[{"field": "memo1"}]) == [1]
    repeating = {"any_of": [where("memo0", "contains", "w")] * 99}
    assert "15,000 terms" in ann.refused("search_records", entity_id="note", filter=repeating).message
    too_long = world.operator.refused("save_role", role={"key": "ann", "grants": [revealing] * 2})
    assert "limit of 1,000" in too_long.message


def test_the_total_stops_at_its_cap(notes, monkeypatch):
    monkeypatch.setattr(searching, "MOST_COUNTED", 3)
    totals = []
    for _ in range(4):
        add(notes, "note")
        result = notes.call("search_records", entity_id="note", limit=1)
        totals.append((result["total"], result["total_capped"], result["complete"]))
    assert totals == [(1, False, True), (2, False, False), (3, False, False), (3, True, False)]


def test_a_cursor_survives_writes_and_long_values(notes):
    ids = [add(notes, "note", rank=rank, body=f"{rank}" * 9000) for rank in range(4)]
    for name in ("body", "rank"):
        query = {"entity_id": "note", "sort": [{"field": name}], "limit": 2}
        cursor = notes.call("search_records", **query)["next_cursor"]
        if name == "rank":
            notes.call("delete_record", record_id=ids[1])
        rest = notes.call("search_records", **query, cursor=cursor)
        assert ([row["record_id"] for row in rest["records"]], rest["next_cursor"]) == (ids[2:], None)
    for position in ([], [ids[0], ["text"]], [ids[0], [2**70]], [ids[0], [1, 2]], ["x", [1]], [ids[1], None]):
        cursor = base64.urlsafe_b64encode(json.dumps(position).encode()).decode()
        assert notes.refused("search_records", **query, cursor=cursor).problems[0].path == ("cursor",)
