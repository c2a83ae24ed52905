from datetime import UTC, datetime

from stepwell.records.query.work import assigned_work
from stepwell.records.write.task_records import create_task_record, may_assign, update_task_record
from tests.support.records import add, define, field, found, grant, holder, show, tile, where


def test_work_is_the_callers_readable_records_soonest_first(world):
    work = {"state_field": "state", "done": ["closed"], "assignee_field": "owner", "due_field": "due"}
    for key, due in [("ticket", "date"), ("call", "datetime")]:
        define(
            world, key, field("title"), field("state"), field("owner", "person"), field("due", due), work=work
        )
    ann = holder(world, "ann", grant("ticket", rows=where("title", "ne", "hidden")), grant("call"))
    for key, title, more in [
        ("ticket", "undated", {}),
        ("ticket", "second", {"due": "2027-01-01", "state": "open"}),
        ("call", "first", {"due": "2027-01-01T12:00:00Z"}),
        ("call", "third", {"due": "2027-01-02T00:00:00Z"}),
        ("ticket", "hidden", {}),
        ("ticket", "finished", {"state": "closed"}),
        ("ticket", "nobody's", {"owner": None}),
    ]:
        add(world.operator, key, **{"title": title, "owner": ann.email, **more})

    def titles(done, limit):
        return [
            each.title
            for each in world.services.read(lambda ctx: assigned_work(ctx, done, limit), ann.caller)
        ]

    assert titles(False, 20) == ["first", "second", "third", "undated"]
    assert titles(False, 2) == ["first", "second"]
    assert titles(True, 20) == ["finished"]


def test_task_records_can_be_granted_and_counted_but_not_written(world):
    admin, opened = world.operator, datetime(2027, 1, 1, tzinfo=UTC)
    ann = holder(
        world, "ann", grant("workflow_task", "read update assign", where("workflow", "eq", "Purchase"))
    )

    def open_two(ctx):
        ids = [
            create_task_record(
                ctx, title="Approve", state="open", workflow=name, opened_at=opened, due_at=None
            )
            for name in ("Purchase", "Hiring")
        ]
        update_task_record(ctx, ids[0], holder=ann.email)
        return ids

    ids = world.services.write(open_two, admin.caller)
    assert found(ann, "workflow_task", "holder", {"search": "appr"}) == [ann.email]
    assert show(ann, tile("workflow_task", "min", "opened_at"))[0]["value"] == "2027-01-01T00:00:00Z"
    assert world.services.read(lambda ctx: [may_assign(ctx, id) for id in ids], ann.caller) == [True, False]
    for operation, arguments in [
        ("create_record", {"entity_id": "workflow_task", "fields": {}}),
        ("update_record", {"record_id": ids[0], "version": 2, "fields": {"state": "completed"}}),
        ("delete_record", {"record_id": ids[0]}),
    ]:
        assert admin.refused(operation, **arguments).code == "FORBIDDEN"
    redefined = admin.refused("save_entity", entity={"key": "workflow_task", "name": "Mine", "fields": []})
    assert "built in" in redefined.message
