"""Lists of work and of people cost what they show, however many tasks and people the account has."""

from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from stepwell.tasks.tables import inbox
from tests.tasks.crowd import add_people, copy_task
from tests.tasks.office import human_workflow

_ROWS_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE 'sw%'"""
TWO_VOTES = {"actions": [{"id": "yes", "label": "Yes", "quorum": 2}]}


def effort(actor, name, **arguments):
    """An operation's reply, and its work: SQLite's instructions, or the rows that PostgreSQL read."""
    operation = actor.world.app.invoker.operations[name]

    def counted(ctx):
        args = operation.arguments.model_validate(arguments)
        operation.handler(ctx, args)
        if ctx.db.dialect.name == "postgresql":
            before = ctx.db.scalar(sa.text(_ROWS_READ))
            return operation.handler(ctx, args), int(ctx.db.scalar(sa.text(_ROWS_READ)) - before)
        steps, driver = [], ctx.db.connection.dbapi_connection
        driver.set_progress_handler(lambda: steps.append(1), 10)
        try:
            return operation.handler(ctx, args), len(steps)
        finally:
            driver.set_progress_handler(None, 0)

    return actor.world.services.read(counted, actor.caller)


def ask(actor, assignees, **human):
    actor.call(
        "save_workflow", workflow=human_workflow(("ask", {"assignees": assignees, **human})), take_over=True
    )
    return actor.call("start_workflow", workflow_id="workflow:ask")["step"]["task_id"]


def grow(world, *, people=0, first=0, task_ids=(), copies=0):
    def store(ctx):
        if people:
            add_people(ctx, people, "clerk", first)
        for each in task_ids:
            copy_task(ctx, each, copies)
        if ctx.db.dialect.name == "postgresql":
            ctx.db.exec_driver_sql("ANALYZE sw_tasks, sw_inbox, sw_principals, sw_memberships")

    world.services.write(store, world.operator.caller)


def unoffered(actor, **arguments):
    return [each["record_id"] for each in actor.call("find_unoffered_tasks", **arguments)["work"]]


@pytest.fixture
def ann(world):
    for key in ("clerk", "vacant"):
        world.operator.call("save_role", role={"key": key})
    return world.person("ann", "admin", "clerk").via("rest")


@pytest.mark.slow
def test_four_times_the_tasks_cost_no_more(world, ann):
    bob, away = world.person("bob", "admin"), world.person("away")
    clerks, named = {"roles": ["clerk"]}, {"people": [away.email]}
    held = ask(bob, named)
    away.call("claim_task", record_id=held)
    away.via("web").call("set_away", until="2999-01-01", deputy=ann.email)
    task_ids = [
        ask(bob, clerks, not_by=["starter"]),
        ask(bob, clerks, **TWO_VOTES),
        ask(bob, {"roles": ["vacant"], **named}, not_by=["starter"]),
        ask(bob, {"roles": ["vacant"]}),
        held,
    ]

    def efforts():
        replies = {name: effort(ann, name, limit=3) for name in ("find_work", "find_unoffered_tasks")}
        assert [len(reply["work"]) for reply, _ in replies.values()] == [3, 3]
        return {name: work for name, (_, work) in replies.items()}

    # With fewer, PostgreSQL rightly prefers to read whole tables.
    grow(world, people=20, task_ids=task_ids, copies=600)
    before = efforts()
    grow(world, task_ids=task_ids, copies=1800)
    assert {name: work for name, work in efforts().items() if work > 1.2 * before[name]} == {}


def test_four_times_the_people_cost_no_more(world, ann):
    task_id = ask(ann, {"roles": ["clerk"]}, not_by=["starter"], **TWO_VOTES)

    def efforts():
        listed, work = effort(ann, "list_task_assignees", record_id=task_id, limit=3)
        assert (len(listed["people"]), listed["complete"]) == (3, False)
        return work, effort(ann, "find_unoffered_tasks")[1]

    grow(world, people=500)
    before = efforts()
    grow(world, people=1500, first=500)
    assert [(was, work) for was, work in zip(before, efforts(), strict=True) if work > 1.2 * was] == []
    assert len(ann.call("list_task_assignees", record_id=task_id)["people"]) == 2000


def test_bars_decide_which_of_a_small_role_s_tasks_are_offered_to_nobody(world, ann):
    bob, clerks = world.person("bob", "admin"), {"roles": ["clerk"]}
    own, nobody = ask(ann, clerks, not_by=["starter"]), ask(ann, {"people": ["gone@example.com"]})
    others = bob.call("start_workflow", workflow_id="workflow:ask")["step"]["task_id"]
    ann.call("save_workflow", workflow=human_workflow(("ask", {"assignees": clerks, "not_by": ["starter"]})))
    offered = bob.call("start_workflow", workflow_id="workflow:ask")["step"]["task_id"]
    world.services.write(lambda ctx: copy_task(ctx, offered, 250))
    last, votes = ask(ann, clerks, not_by=["starter"]), ask(ann, {**clerks, "starter": True}, **TWO_VOTES)

    first = ann.call("find_unoffered_tasks", limit=3)
    rest = unoffered(ann, cursor=first["next_cursor"])
    assert [each["record_id"] for each in first["work"]] + rest == [own, nobody, others, last, votes]
    world.operator.call("update_principal", principal=bob.id, roles=["clerk"])
    assert unoffered(ann) == [nobody, others]


def test_the_tasks_of_an_older_release_are_found(world, ann):
    nobody, short = (
        ask(ann, {"roles": ["vacant"]}),
        ask(ann, {"roles": ["clerk"]}, not_by=["starter"], **TWO_VOTES),
    )

    def upgrade(ctx):
        stored = sorted(ctx.db.execute(sa.select(inbox)))
        ctx.db.execute(inbox.update().where(inbox.c.who.startswith("unheld")).values(who="unheld"))
        with Operations.context(MigrationContext.configure(ctx.db)):
            import_module("stepwell.db.migrations.versions.0014_inbox").upgrade()
        assert sorted(ctx.db.execute(sa.select(inbox))) == stored

    world.services.write(upgrade)
    assert unoffered(ann) == [nobody, short]
