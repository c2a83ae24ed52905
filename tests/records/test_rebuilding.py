"""A large table changes in short transactions, and all at once for those who use it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Event

import pytest
import sqlalchemy as sa

from stepwell.core import clock
from stepwell.files.tables import holds
from stepwell.records.access.rights import Rights
from stepwell.records.entities import batches, storage, table_locks
from stepwell.records.entities.tables import history
from stepwell.records.feature import FEATURE
from stepwell.records.query.operations import SearchRecords, search_records
from tests.support.records import add, change, define, field, found, grant, holder, where
from tests.support.steps import start
from tests.support.time_travel import later
from tests.support.world import new_world

BATCH, RECORDS = 5, 40
CODE, PRICE, EMPTY = field("code", unique=True), field("price", "integer"), field("empty", indexed=True)
FIELDS = [CODE, field("note"), PRICE, EMPTY]
CITY = field("city", required=True, default="Huế")
ASKED = {"id": "ask", "do": "Say.", "submit": {"type": "object"}}


class Table:
    """Forty records in batches of five, and a watch on each write transaction."""

    def __init__(self, world, monkeypatch):
        self.world, self.admin, self.monkeypatch = world, world.operator, monkeypatch
        self.queued, self.rows_written, self._between = [], [], None
        define(world, "item", *FIELDS)
        self.ids = [add(self.admin, "item", code=f"c{n}", note=f"w{n}x", price=n) for n in range(RECORDS)]
        monkeypatch.setattr(batches, "ROWS", BATCH)
        self._write = world.services.write
        monkeypatch.setattr(world.services, "write", self._followed)
        world.services.queue = self

    def put(self, db, name, payload, at):
        self.queued.append((name, payload, at))

    def _counted(self, work, ctx):
        query = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_xact_user_tables"
        written = partial(ctx.db.scalar, sa.text("SELECT total_changes()" if self.is_sqlite else query))
        before = written()
        result = work(ctx)
        self.rows_written.append(written() - before)
        return result

    def _followed(self, work, *arguments):
        result = self._write(partial(self._counted, work), *arguments)
        if (between := self._between) is not None:
            self._between = None
            between()
            self._between = between
        return result

    @property
    def is_sqlite(self):
        return self.world.services.database.is_sqlite

    def between_batches(self, steps):
        """Calls `steps[n]` after the nth write from now on. The first of a rebuild makes the empty copy."""
        numbers = count(1)
        self._between = lambda: steps.get(next(numbers), lambda: None)()

    def look(self, work, key="item"):
        return self.world.services.read(
            lambda ctx: work(ctx.db, Rights.of(ctx).view(key).entity), self.admin.caller
        )

    @property
    def name(self):
        return self.look(lambda db, entity: entity.table.name)

    def column(self, name, filter=None):
        return found(self.admin, "item", name, filter)

    def tidy(self):
        """Runs the effects, and gives the tables that are left beside the entity's own two."""
        handlers = {effect.name: effect.handler for effect in FEATURE.effects}
        while self.queued:
            name, payload, at = self.queued.pop(0)
            later(self.monkeypatch, seconds=max((at - clock.now()).total_seconds(), 0) if at else 0)
            handlers[name](self.world.services, payload)
        name, tables = self.name, self.look(lambda db, _: sa.inspect(db).get_table_names())
        ours = [each for each in tables if each.startswith(name[:37])]
        return [each for each in ours if each != name and not each.startswith(f"{name}_w")]


@pytest.fixture
def table(world, monkeypatch):
    return Table(world, monkeypatch)


def with_(*changed):
    by_name = {each["name"]: each for each in (*FIELDS, *changed)}
    return list(by_name.values())


def test_no_transaction_grows_with_the_table(world, table):
    ann = holder(world, "ann", grant("item"))
    changes = [
        with_(CITY),
        with_(CITY, field("price", "decimal", scale=2, unique=True)),
        [CODE, field("note", sensitive=True), field("price", "decimal", scale=2, indexed=True), CITY],
    ]
    for fields in changes:
        before, table.rows_written = table.name, []
        assert define(world, "item", *fields)["changed"] and table.name != before
        assert table.tidy() == []
        # Each record has a row and its words. SQLite also counts the pages that its word index merges.
        assert max(table.rows_written) < 2 * RECORDS
    assert table.column("price") == [f"{n}.00" for n in range(RECORDS)]
    assert table.column("city", {"search": "hue"}) == ["Huế"] * RECORDS
    assert (table.column("code", {"search": "w7x"}), found(ann, "item", "code", {"search": "w7x"})) == (
        ["c7"],
        [],
    )
    assert table.admin.refused("create_record", entity_id="item", fields={"code": "c1"}).code == "CONFLICT"


def test_a_batch_of_large_records_has_few(lite):
    define(lite, "item", field("body", "json"))
    for _ in range(3):
        add(lite.operator, "item", body="x" * 600_000)
    first = lambda ctx: batches.first_records(ctx.db, Rights.of(ctx).view("item").entity)  # noqa: E731
    assert lite.services.read(first, lite.operator.caller) == ([1, 2], False)


def test_a_change_that_touches_no_row_copies_nothing(world, table):
    before = table.name
    define(world, "item", *with_(field("note", title="Remark"), field("more", default="x")))
    assert (table.name, len(table.rows_written)) == (before, 1)


@pytest.mark.parametrize("added", [CITY, field("day", "date", indexed=True)], ids=["new words", "same words"])
def test_writes_go_on_meanwhile_and_none_is_lost(world, table, added):
    admin, ids, seen, last = table.admin, table.ids, [], []

    def write():
        seen.append(list(admin.call("get_record", record_id=ids[0])["fields"]))
        # Unique values move between a row that is copied and one that is not, and round rows that are.
        change(admin, ids[0], code="moved", note="fresh")
        change(admin, ids[39], code="c0")
        for n in range(1, 9):
            change(admin, ids[n], code=f"away{n}")
        for n in range(1, 9):
            change(admin, ids[n], code=f"c{9 - n}")
        admin.call("delete_record", record_id=ids[9])
        add(admin, "item", code="added")
        last.append(add(admin, "item", code="deleted"))
        admin.call("delete_record", record_id=last[0])

    table.between_batches({4: write, 6: lambda: change(admin, ids[10], price=-1)})
    define(world, "item", *with_(added))
    assert seen == [["code", "note", "price", "empty"]]
    middle = [f"c{n}" for n in (*range(8, 0, -1), *range(10, 39))]
    assert table.column("code") == ["moved", *middle, "c0", "added"]
    assert table.column("code", where("price", "eq", -1)) == ["c10"]
    assert table.column(added["name"]) == [added.get("default")] * RECORDS
    matches = [table.column("code", {"search": word}) for word in ("fresh", "w0x", "w9x", "w20x")]
    assert matches == [["moved"], [], [], ["c20"]]
    assert add(admin, "item") != last[0] and table.tidy() == []


@pytest.mark.parametrize("after", [0, 3, 10], ids=["before", "midway", "at the last moment"])
@pytest.mark.parametrize(
    ("fields", "values", "says"),
    [
        (FIELDS[:3], {"empty": "x"}, "1 record has a value in empty"),
        (with_(PRICE | {"required": True}), {"price": None}, "1 record has no value in price"),
        (with_(PRICE | {"unique": True}), {"price": 30}, "2 records have a value in price"),
    ],
    ids=["left out", "required", "unique"],
)
def test_a_value_that_gets_in_the_way_refuses_the_change(world, table, fields, values, says, after):
    name, spoil = table.name, partial(change, table.admin, table.ids[0], **values)
    table.between_batches({after: spoil}) if after else spoil()
    refusal = table.admin.refused("save_entity", entity={"key": "item", "name": "Item", "fields": fields})
    assert says in refusal.message
    assert (table.name, table.tidy()) == (name, [])
    assert add(table.admin, "item", empty="still here", price=30)


def test_a_crash_midway_loses_nothing_and_leaves_nothing(world, table, monkeypatch):
    def crash():
        raise SystemExit

    table.between_batches({4: crash})
    with monkeypatch.context() as dead, pytest.raises(SystemExit):
        dead.setattr("stepwell.records.write.rebuilding._Copy._end", lambda self: None)
        define(world, "item", *with_(CITY))
    change(table.admin, table.ids[0], note="later")
    assert "city" not in table.admin.call("get_record", record_id=table.ids[0])["fields"]
    assert table.tidy() == []
    change(table.admin, table.ids[1], note="later")
    define(world, "item", *with_(CITY))
    assert table.column("city") == ["Huế"] * RECORDS and table.column("code", {"search": "later"}) == [
        "c0",
        "c1",
    ]


def test_of_two_changes_at_once_the_later_to_finish_stands(world, table):
    table.between_batches({3: lambda: define(world, "item", *with_(field("price", "decimal", scale=1)))})
    define(world, "item", *with_(CITY))
    assert table.column("price", {"search": "hue"}) == list(range(RECORDS)) and table.tidy() == []


def test_a_reader_keeps_the_table_of_its_snapshot(world, table):
    def read(ctx):
        Rights.of(ctx)
        define(world, "item", *with_(field("price", "decimal", scale=2)))
        return search_records(ctx, SearchRecords(entity_id="item", fields=["price"]))["records"][0]["fields"]

    assert world.services.read(read, table.admin.caller) == {"price": RECORDS - 1}


def test_a_change_that_waits_for_a_long_reader_holds_nobody_up(tmp_path, monkeypatch):
    waits, outwait = Event(), table_locks._outwait_users
    monkeypatch.setattr(table_locks, "_outwait_users", lambda *given: (waits.set(), outwait(*given)))
    with new_world("postgres", tmp_path) as world, ThreadPoolExecutor(1) as pool:
        define(world, "item", *FIELDS)

        def export(ctx):
            search_records(ctx, SearchRecords(entity_id="item"))
            saving = pool.submit(define, world, "item", *with_(CITY))
            assert waits.wait(20)
            add(world.operator, "item", code="a")
            assert found(world.operator, "item", "code") == ["a"] and not saving.done()
            return saving

        assert world.services.read(export, world.operator.caller).result()["changed"]
        assert found(world.operator, "item", "city") == ["Huế"]


def test_documents_are_still_applied_all_or_none_with_one_copy(world, table):
    entities = [{"key": "item", "name": "Item", "fields": with_(CITY)}]
    roles = [{"key": "local", "grants": [grant("item", rows=where("price", "eq", 1))]}]
    apply, name = partial(table.admin.call, "apply_documents"), table.name
    assert apply(documents=[{"entities": entities, "roles": roles}], dry_run=True)["problems"] == []
    table.admin.refused("apply_documents", documents=[{"entities": entities, "roles": [{"key": "admin"}]}])
    assert (table.name, table.queued) == (name, [])
    apply(documents=[{"entities": entities, "roles": roles}], idempotency_key="k")
    assert len({payload["name"] for _, payload, _ in table.queued}) == 3
    assert found(world.person("ann", "local"), "item", "city") == ["Huế"]
    assert len(table.look(storage.indexes)) == 4


def test_runs_go_on_being_recorded_after_a_grant_rebuilds_their_table(world, table):
    start(table.admin, ASKED)
    for _ in range(BATCH):
        start(table.admin)
    ann = holder(world, "ann", grant("workflow_run", rows=where("duration_seconds", "is_empty")))
    assert len(table.look(lambda db, entity: entity.table.name, "workflow_run")) > 37
    table.tidy()
    start(table.admin)
    assert len(found(ann, "workflow_run", "status")) == BATCH + 2


def test_what_a_removed_field_or_entity_leaves_goes_in_batches(world, table):
    admin = table.admin
    define(world, "box", field("scan", "file"), field("kept", "file"))
    file_id = admin.call("upload_file", name="a.txt", text="a")["file_id"]
    for _ in range(2 * BATCH):
        change(admin, add(admin, "box", scan=file_id, kept=file_id), scan=None)
    left = lambda rows: table.look(lambda db, _: db.scalar(sa.select(sa.func.count()).select_from(rows)))  # noqa: E731
    assert define(world, "box", field("kept", "file"))["warnings"]
    assert 2 * BATCH < left(holds) < 4 * BATCH
    table.tidy()
    assert left(holds) == 2 * BATCH

    assert "40 records" in admin.refused("delete_entity", entity_id="item").message
    entity_id, before = define(world, "gone")["entity_id"], left(history)
    sources = [{"n": -n, "version": 1, "by": "", "channel": "", "at": clock.now()} for n in range(3 * BATCH)]
    world.services.write(
        lambda ctx: ctx.db.execute(history.insert().values(entity_id=entity_id, changes={}), sources)
    )
    admin.call("delete_entity", entity_id="gone")
    assert left(history) == before + 2 * BATCH
    table.tidy()
    assert left(history) == before
