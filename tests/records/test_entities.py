import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.records.access.rights import Rights
from stepwell.records.write import writing
from tests.support.records import add, change, define, field, found, grant, holder, where
from tests.support.world import eventually, new_world


def refused(world, *fields, **more):
    with pytest.raises(Refusal) as caught:
        define(world, "item", *fields, **more)
    return caught.value


@pytest.mark.parametrize(
    ("fields", "more", "path"),
    [
        ([field("a"), field("A")], {}, ("fields", 1, "name")),
        ([field("created_at")], {}, ("fields", 0, "name")),
        ([field("a", "decimal")], {}, ("fields", 0, "scale")),
        ([field("a", options=["x"])], {}, ("fields", 0, "options")),
        ([field("a", "reference", entity="nothing")], {}, ("fields", 0, "entity")),
        ([field("a", "json", indexed=True)], {}, ("fields", 0, "type")),
        ([field("a", "integer", default="x")], {}, ("fields", 0, "default")),
        ([field("a", sensitive=True, unique=True)], {}, ("fields", 0, "sensitive")),
        ([field("a", sensitive=True, required=True)], {}, ("fields", 0, "sensitive")),
        ([field("a", sensitive=True)], {"key_field": "a"}, ("fields", 0, "sensitive")),
        ([field("a")], {"label_field": "b"}, ("label_field",)),
        ([field(f"f{index}") for index in range(201)], {}, ("fields",)),
        (
            [field("a", "boolean"), field("b", "person")],
            {"work": {"state_field": "a", "done": ["yes"], "assignee_field": "b"}},
            ("work", "done", 0),
        ),
    ],
)
def test_a_faulty_entity_is_refused_by_its_path(lite, fields, more, path):
    refusal = refused(lite, *fields, **more)
    assert (refusal.code, [each.path for each in refusal.problems]) == (
        "VALIDATION_ERROR",
        [("entity", *path)],
    )


def test_the_saved_definition_saves_again_unchanged(world):
    saved = define(world, "item", field("a", required=False), field("b", "decimal", scale=0, default=0))
    document = world.operator.call("get_entity", entity_id=saved["entity_id"])["entity"]
    assert world.operator.call("save_entity", entity=document) == saved | {"changed": False}
    assert world.person("ann").refused("get_entity", entity_id="item").code == "FORBIDDEN"


def test_a_change_that_would_harm_values_is_refused_with_their_count(world):
    text, number = field("text"), field("number", "decimal", scale=2)
    define(world, "item", text, number)
    for values in [("a", "1.50"), ("a", "2.00"), ("b" * 2001, "9999999999999999.00"), (None, None)]:
        add(world.operator, "item", text=values[0], number=values[1])
    for fields, says in [
        ([number], "3 records have a value in text"),
        ([field("text", "integer"), number], "3 records have a value in text"),
        ([field("text", "choice", options=["a"]), number], "1 record has a value in text"),
        ([field("text", "email"), number], "3 records have a value in text"),
        ([field("text", indexed=True), number], "1 record has a value in text"),
        ([field("text", required=True), number], "1 record has no value in text"),
        ([field("text", unique=True), number], "2 records have a value in text that another shares"),
        ([text, field("number", "integer")], "1 record has a value in number"),
        ([text, field("number", "decimal", scale=3)], "1 record has a value in number"),
        ([text, number, field("more", required=True)], "4 records have no value"),
    ]:
        refusal = refused(world, *fields)
        assert says in refusal.message
        assert refusal.problems[0].path[:2] == ("entity", "fields")
    assert found(world.operator, "item", "number") == ["1.50", "2.00", "9999999999999999.00", None]


def test_harmless_changes_keep_values_and_history(world):
    admin = world.operator
    define(
        world, "item", field("kind", "choice", options=["a"]), field("n", "integer", unique=True), field("x")
    )
    first, _ = add(admin, "item", kind="a", n=7), add(admin, "item", n=100)
    change(admin, first, n=1)
    added = [field("x", "date"), field("city", required=True, default="Huế"), field("note", default="new")]
    define(world, "item", field("n", "decimal", scale=2, unique=True), field("kind"), *added)
    fields = admin.call("get_record", record_id=first)["fields"]
    assert fields == {"n": "1.00", "kind": "a", "x": None, "city": "Huế", "note": None}
    assert found(admin, "item", "n", {"search": "hue"}) == ["1.00", "100.00"]
    assert admin.refused("create_record", entity_id="item", fields={"n": 1}).code == "CONFLICT"
    (latest, _) = admin.call("get_record_history", record_id=first)["history"]
    assert latest["changes"] == [{"field": "n", "before": 7, "after": 1}]
    define(world, "item", field("n", "integer"), field("kind"), added[1])
    add(admin, "item", n=1)
    assert found(admin, "item", "n") == [1, 100, 1]


def test_word_search_follows_a_field_that_becomes_sensitive_and_back(world):
    define(world, "item", field("name"), field("memo"))
    add(world.operator, "item", name="a", memo="Zürich")
    ann = holder(world, "ann", grant("item"))
    for sensitive, expected in [(True, []), (False, ["a"])]:
        define(world, "item", field("name"), field("memo", sensitive=sensitive))
        assert found(ann, "item", "name", {"search": "zur"}) == expected
        assert found(world.operator, "item", "name", {"search": "zur"}) == ["a"]


def test_a_change_that_would_break_a_grant_is_refused(world):
    define(world, "item", field("name"), field("country"))
    ann = holder(world, "ann", grant("item", rows=where("country", "eq", "DE")))
    for fields in ([field("name")], [field("name"), field("country", "integer")]):
        assert "in the role ann" in refused(world, *fields).message
    assert found(ann, "item", "country") == []


def test_indexes_cover_the_row_rules(world):
    define(world, "item", field("day", "date", indexed=True), field("owner", "person"))

    def indexed(ctx):
        table = Rights.of(ctx).view("item").entity.table
        return sorted(each["column_names"] for each in sa.inspect(ctx.db).get_indexes(table.name))

    admin = world.operator.caller
    holder(world, "ann", grant("item", rows=where("owner", "eq", "$me")))
    assert world.services.read(indexed, admin) == [["c1", "c2"], ["c2"]]
    world.operator.call("save_role", role={"key": "ann"})
    assert world.services.read(indexed, admin) == [["c1"]]


def test_long_text_never_overflows_an_index(world):
    define(world, "item", field("a", indexed=True), field("b", indexed=True), field("c"))
    holder(world, "ann", *(grant("item", rows=where(name, "eq", "x")) for name in "abc"))
    noise = os.urandom(400_000).hex()
    many_words = " ".join(noise[start : start + 6] for start in range(0, len(noise), 6))
    add(world.operator, "item", a=noise[:2000], b=noise[2000:4000], c=many_words)
    assert len(found(world.operator, "item", "a", {"search": noise[:900]})) == 1
    assert (
        "2,000 bytes"
        in world.operator.refused("create_record", entity_id="item", fields={"a": noise}).message
    )


def test_a_change_waits_for_a_write_in_flight_and_counts_it(tmp_path):
    with new_world("postgres", tmp_path) as world, ThreadPoolExecutor(1) as pool:
        define(world, "item", field("name"), field("extra"))
        waiting = sa.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")

        def write(ctx):
            writing.create(Rights.of(ctx), "item", {"extra": "x"})
            dropping = pool.submit(refused, world, field("name"))
            eventually(lambda: dropping.done() or ctx.db.scalar(waiting))
            return dropping

        assert "1 record has" in world.services.write(write, world.operator.caller).result().message
