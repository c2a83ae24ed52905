"""My Work: a person's tasks and the records assigned to them, in one list."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Literal

import sqlalchemy as sa

from stepwell.operations.context import Context
from stepwell.operations.operation import operation
from stepwell.operations.paging import Page, Paged, bad_cursor, page_end, read_cursor
from stepwell.records.query.work import WorkRecord, assigned_work
from stepwell.tasks.deputies import stood_in_for
from stepwell.tasks.tables import inbox, tasks, voters
from stepwell.tasks.task import NEVER, audience_names
from stepwell.tasks.unoffered import unoffered_tasks
from stepwell.tasks.walking import Place, place_of, walk_inbox
from stepwell.tasks.work_items import State, Work, as_work

_DEEPEST_PAGE = 100_000
_PARTITIONS = {
    ("active", "any"): "Active work that you hold or are offered",
    ("active", "mine"): "Active work that you hold",
    ("active", "offered"): "Active work that you are offered and nobody holds",
    ("done", "any"): "Done work that you held: tasks, latest first, then records",
    ("done", "mine"): "Done work that you held: tasks, latest first, then records",
    ("done", "offered"): "Done work that you are offered, which is always none",
}


class FindWork(Paged):
    state: State = "active"
    holding: Literal["any", "mine", "offered"] = "any"
    """mine: claimed or assigned. offered: free to claim."""


class MyWork(Page):
    work: list[Work]
    partition: str


@operation("GET /work", needs="person", mcp="listed")
def find_work(ctx: Context, args: FindWork) -> MyWork:
    """List your user's tasks (held or offered) and assigned records, soonest due first. Open them with
    get_task or get_record; `finishes` names the tool that completes each. Say which set this is
    (`partition`). If not `complete`, say it is partial."""
    start, end = _span(args)
    found = (_done if args.state == "done" else _active)(ctx, args, end + 1)
    work = as_work(ctx, found[start:end], args.state)
    partition = _PARTITIONS[args.state, args.holding]
    return {"work": work, "partition": partition, **page_end(ctx, end if len(found) > end else None)}


def _span(args: Paged) -> tuple[int, int]:
    start = read_cursor(args, int) or 0
    if not 0 <= start <= _DEEPEST_PAGE:
        raise bad_cursor()
    return start, start + args.limit


def _active(ctx: Context, args: FindWork, most: int) -> list[str | WorkRecord]:
    """Lists active task ids and records by due time. Each inbox is read by its index, then merged."""
    me = ctx.caller
    held, offered = [f"holder:{me.email}"], audience_names(me)
    names = {"mine": held, "offered": offered, "any": held + offered}[args.holding]
    bar = inbox.alias()
    barred = bar.c.who.in_([f"barred:{me.email}", sa.bindparam("also_barred")])
    # For NOT EXISTS, PostgreSQL would look for the caller's bars in the whole table.
    its_bar = sa.select(bar.c.who).where(bar.c.task_id == inbox.c.task_id, barred).limit(1)
    query = (
        sa.select(inbox.c.due_at, inbox.c.opened_at, inbox.c.task_id)
        .where(inbox.c.account_id == me.account_id, inbox.c.who == sa.bindparam("who"))
        .where(its_bar.scalar_subquery().is_(None))
        .order_by(inbox.c.due_at, inbox.c.opened_at, inbox.c.task_id)
        .limit(most)
    )
    away = [] if args.holding == "mine" else stood_in_for(ctx, me.account_id, me.id)
    inboxes = [(name, "") for name in names] + [(f"person:{email}", f"barred:{email}") for email in away]
    rows = {
        tuple(row)
        for who, also in inboxes
        for row in ctx.db.execute(query, {"who": who, "also_barred": also})
    }
    rows.update(place for email in away for place in islice(_left_behind(ctx, email), most))
    due: list[tuple[datetime, str | WorkRecord]] = [(due_at, task_id) for due_at, _, task_id in sorted(rows)]
    if args.holding != "offered":
        due += [(record.due_at or NEVER, record) for record in assigned_work(ctx, False, most)]
    return [item for _, item in sorted(due, key=lambda pair: pair[0])]


def _left_behind(ctx: Context, email: str) -> Iterator[Place]:
    """Yields the tasks that an absent person holds, and that the caller can take over as their deputy."""
    for row in walk_inbox(ctx, f"holder:{email}", tasks.c["audience", "barred"]):
        if f"person:{email}" in row.audience and ctx.caller.email not in row.barred:
            yield place_of(row)


def _done(ctx: Context, args: FindWork, most: int) -> list[str | WorkRecord]:
    if args.holding == "offered":
        return []
    me = ctx.caller
    finished = sa.select(tasks.c.finished_at, tasks.c.id).filter_by(holder_id=me.id, status="completed")
    voted = sa.select(voters.c.voted_at, voters.c.task_id).filter_by(account_id=me.account_id, email=me.email)
    # The vote that decides a task is in both, with the same time.
    found = {
        tuple(row)
        for query in (finished, voted)
        for row in ctx.db.execute(query.order_by(query.selected_columns[0].desc()).limit(most))
    }
    return [*(task_id for _, task_id in sorted(found, reverse=True)), *assigned_work(ctx, True, most)]


class UnofferedTasks(Page):
    work: list[Work]


@operation("GET /unoffered-tasks", needs="instance.admin")
def find_unoffered_tasks(ctx: Context, args: Paged) -> UnofferedTasks:
    """List the open tasks that nobody holds and nobody is offered, or too few for a quorum. Give someone the
    role, or use assign_task. If `complete` is false, say that the list is partial."""
    start, end = _span(args)
    found = [task_id for _, _, task_id in islice(unoffered_tasks(ctx), end + 1)]
    work = as_work(ctx, found[start:end], "active")
    return {"work": work, **page_end(ctx, end if len(found) > end else None)}
