import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.records.write.writing import RecordWritten
from tests.records.transfer.support import counts, load, places, records, refused, stored
from tests.support.world import race


def found(actor, words):
    return actor.call("search_records", entity_id="item", filter={"search": words})["total"]


def test_rows_create_update_or_change_nothing(operator):
    assert counts(load(operator, "id,name,zip\n1,Đề xuất,a\n2,Two,b\n")) == (2, 0, 0)
    before = records(operator)
    assert counts(load(operator, "id,name,zip\n1,Đề xuất,a\n2,Two,b\n")) == (0, 0, 2)
    assert records(operator) == before
    assert counts(load(operator, "id,name,count\n1,Münster,5\n2,Two,\n3,Three,\n")) == (1, 1, 1)
    assert stored(operator, "name", "zip", "count") == [
        ["Münster", "a", 5],
        ["Two", "b", None],
        ["Three", None, None],
    ]
    assert [record["version"] for record in records(operator)] == [2, 1, 1]
    assert [found(operator, words) for words in ("xuat", "munster a", "two", "three")] == [0, 1, 1, 1]
    starts = {"field_filters": [{"field": "name", "op": "starts_with", "value": "MUN"}]}
    assert operator.call("search_records", entity_id="item", filter=starts)["total"] == 1
    assert operator.call("create_record", entity_id="item", fields={"id": 4})["version"] == 1


def test_history_is_that_of_the_same_changes_made_one_by_one(operator):
    load(operator, "id,name,unit_price\n1,a,1.50\n")
    load(operator, "id,name,unit_price,parent\n1,b,,9\n9,new,,\n")
    made = operator.call(
        "create_record", entity_id="item", fields={"id": 2, "name": "a", "unit_price": "1.50"}
    )
    changes = {"name": "b", "unit_price": None, "parent": 9}
    operator.call("update_record", record_id=made["record_id"], version=1, fields=changes)

    def history(record):
        entries = operator.call("get_record_history", record_id=record["record_id"])["history"]
        return [(each["version"], each["by"], each["changes"]) for each in entries if each["version"] > 1]

    imported, by_hand, _ = records(operator)
    assert history(imported) == history(by_hand) != []


def test_one_bad_row_imports_nothing(operator):
    load(operator, "id,name,code\n1,a,A\n")
    refusal = refused(operator, "id,name,code\n1,changed,A\n2,b,B\n,c,C\n2,again,D\n5,e,B\n6,f,A\n")
    assert sorted(set(places(refusal))) == [
        ("line 4", "id"),
        ("line 5", "id"),
        ("line 6", "code"),
        ("line 7", "code"),
    ]
    assert "line 3" in refusal.problems[1].message
    assert stored(operator, "name") == ["a"]


def test_a_dry_run_reports_and_changes_nothing(operator):
    load(operator, "id,name\n1,a\n2,b\n")
    report = load(
        operator, "Stock\nID,Colour,Name,Unit price\n1,red,a,\n2,red,c,\n3,red,d,2.5\n", dry_run=True
    )
    assert (counts(report), report["left_out"], report["header_line"]) == ((1, 1, 1), ["Colour"], 2)
    assert [(each["column"], each["field"]) for each in report["columns"]][-1] == ("Unit price", "unit_price")
    assert [row["action"] for row in report["preview"]] == ["update", "create"]
    assert report["preview"][0]["before"] == {"name": "b"}
    assert report["preview"][1] == {
        "line": 5,
        "action": "create",
        "fields": {"id": 3, "name": "d", "unit_price": "2.50"},
    }
    assert stored(operator, "name") == ["a", "b"]
    assert places(refused(operator, "id,code\n1,A\n2,A\n", dry_run=True)) == [("line 3", "code")]


def test_references_reach_stored_records_and_rows_of_the_same_file(operator):
    load(operator, "id\n1\n")
    [first] = records(operator)
    content = f"id,parent\n1,4\n2,{first['record_id']}\n3,4\n4,4\n5,1\n"
    assert counts(load(operator, content)) == (4, 1, 0)
    ids = {record["record_id"]: record["fields"]["id"] for record in records(operator)}
    assert [ids[parent["record_id"]] for parent in stored(operator, "parent")] == [4, 1, 4, 4, 1]
    assert counts(load(operator, content)) == (0, 0, 5)


def test_defaults_fill_empty_cells_and_a_required_column_is_asked_for_once(operator):
    fields = [
        {"name": "id", "type": "integer"},
        {"name": "name", "type": "text", "required": True},
        {"name": "state", "type": "text", "default": "new", "required": True},
    ]
    operator.call("save_entity", entity={"key": "job", "name": "Job", "key_field": "id", "fields": fields})
    assert counts(load(operator, "id,name,state\n1,a,\n2,b,old\n", "job")) == (2, 0, 0)
    assert counts(load(operator, "id,name,state\n1,a,\n2,b,old\n", "job")) == (0, 0, 2)
    assert stored(operator, "state", entity="job") == ["new", "old"]
    assert counts(load(operator, "id,state\n1,done\n", "job")) == (0, 1, 0)
    [problem] = refused(operator, "id,state\n3,a\n4,b\n", "job").problems
    assert "name" in problem.message


def test_without_a_key_equal_rows_are_the_same_records(operator):
    fields = [{"name": "what", "type": "text"}, {"name": "cups", "type": "integer"}]
    operator.call("save_entity", entity={"key": "log", "name": "Log", "fields": fields})
    content = "what,cups\ntea,1\ntea,1\ncoffee,\n"
    assert counts(load(operator, content, "log")) == (3, 0, 0)
    assert counts(load(operator, content, "log")) == (0, 0, 3)
    assert counts(load(operator, content + "tea,1\n", "log")) == (1, 0, 3)


def test_triggers_hear_of_an_import_only_when_asked(operator):
    heard = []
    listeners = {RecordWritten: [lambda ctx, event: heard.append(event)]}
    operator.world.services.listeners = listeners
    load(operator, "id,name\n1,a\n2,b\n")
    load(operator, "id,name\n1,z\n", fire_triggers=True, dry_run=True)
    assert heard == []
    load(operator, "id,name\n1,a\n2,c\n3,d\n", fire_triggers=True)
    _, second, third = (record["record_id"] for record in records(operator))
    assert heard == [
        RecordWritten("item", second, frozenset({"name"}), is_new=False),
        RecordWritten("item", third, frozenset({"id", "name"}), is_new=True),
    ]


def test_an_idempotency_key_does_the_work_once(operator):
    assert counts(load(operator, "id,name\n1,a\n", idempotency_key="k")) == (1, 0, 0)
    load(operator, "id,name\n1,later\n")
    again = load(operator, "id,name\n1,a\n", idempotency_key="k")
    assert counts(again) == (1, 0, 0) and again["repeated"]
    assert stored(operator, "name") == ["later"]
    assert refused(operator, "id,name\n1,b\n", idempotency_key="k").code == "IDEMPOTENCY_KEY_MISMATCH"


@pytest.mark.parametrize("options", [{}, {"idempotency_key": "k"}])
def test_racing_imports_of_one_file_make_its_records_once(operator, options):
    reports = race(3, lambda _: load(operator, "id,name\n1,a\n2,b\n", **options))
    assert sum(report["created"] for report in reports if not report.get("repeated")) == 2
    assert stored(operator, "id") == [1, 2]


def once_before_saving(work):
    pending = [work]
    return lambda stage, share: stage == "Saving" and pending and pending.pop()()


def test_writes_made_while_the_file_is_read_succeed_and_are_kept(operator):
    load(operator, "id,name\n1,a\n")
    [first] = records(operator)

    def meanwhile():
        operator.call("update_record", record_id=first["record_id"], version=1, fields={"zip": "kept"})
        operator.call("create_record", entity_id="item", fields={"id": 2, "zip": "also"})

    assert counts(load(operator, "id,name\n1,b\n2,c\n", progress=once_before_saving(meanwhile))) == (0, 2, 0)
    assert stored(operator, "name", "zip") == [["b", "kept"], ["c", "also"]]
    assert found(operator, "b kept") == 1


def test_a_target_deleted_while_the_file_is_read_is_not_referred_to(operator):
    load(operator, "id\n1\n")
    [first] = records(operator)
    delete = once_before_saving(lambda: operator.call("delete_record", record_id=first["record_id"]))
    assert places(refused(operator, "id,parent\n2,1\n", progress=delete)) == [("line 2", "parent")]


def test_a_failure_in_the_last_step_leaves_nothing(operator):
    def fail(ctx, event):
        raise Refusal("CONFLICT", "No.")

    database = operator.world.services.database
    tables = sa.inspect(database.reader).get_table_names()
    operator.world.services.listeners = {RecordWritten: [fail]}
    assert refused(operator, "id,name\n1,a\n", fire_triggers=True).code == "CONFLICT"
    assert (stored(operator, "id"), found(operator, "a")) == ([], 0)
    assert sa.inspect(database.reader).get_table_names() == tables
    assert counts(load(operator, "id,name\n1,a\n")) == (1, 0, 0)
