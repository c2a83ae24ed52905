"""Selective questions are answered from an index, under a row rule."""

import re

import sqlalchemy as sa

from stepwell.records.access.rights import Rights
from stepwell.records.entities import storage
from tests.support.records import define, field, grant, holder, where

ROWS = """INSERT INTO {table} (version, created_by, created_at, updated_at, c1, c2, c3)
WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 30000)
SELECT 1, 'operator', 1, 1, i, 'team' || (i % 2), 'word' || i FROM s"""


def fill(ctx):
    entity = Rights.of(ctx).view("item").entity
    ctx.db.execute(sa.text(ROWS.format(table=entity.table.name)))
    words = sa.select(entity.table.c.n, sa.cast(entity.table.c.c3, entity.words.c.words.type))
    ctx.db.execute(entity.words.insert().from_select(["rowid", "words"], words))
    if ctx.db.dialect.name == "postgresql":
        ctx.db.execute(sa.select(sa.func.gin_clean_pending_list(sa.text(f"'{entity.words.name}_gin'"))))
    storage.analyze(ctx.db, entity)


def test_a_rare_word_and_a_narrow_range_use_their_indexes(world):
    define(
        world, "item", field("number", "integer", indexed=True), field("team", indexed=True), field("name")
    )
    ann = holder(world, "ann", grant("item", rows=where("team", "eq", "team1")))
    world.services.write(fill, world.operator.caller)
    database, sent = world.services.database, []
    sa.event.listen(database.reader, "before_cursor_execute", lambda *call: sent.append(call[2:4]))

    def plan(filter, total):
        assert ann.call("search_records", entity_id="item", filter=filter)["total"] == total
        query, parameters = [each for each in sent if " AS k0" in each[0]][-1]
        explain = "EXPLAIN QUERY PLAN " if database.is_sqlite else "EXPLAIN "
        with database.read() as db:
            return "\n".join(row[-1] for row in db.exec_driver_sql(explain + query, parameters))

    assert re.search(
        r"(?s)rowid=\?.*VIRTUAL TABLE INDEX 0:M|Index Scan on \w+_gin", plan({"search": "word7777"}, 1)
    )
    assert re.search(r"c1<\?|Index Cond: .*c1 <", plan(where("number", "lt", 60), 30))
