"""Reading, claiming, releasing and assigning a task."""

from dataclasses import replace

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.errors import Problem, Refusal, forbidden, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.identity.principals import find_principal
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.tasks import notifications
from stepwell.tasks.task import Task, lock_current_rights
from stepwell.tasks.view import TaskView, task_view


class OneTask(Shape):
    record_id: Id
    """The task's `record_id` from find_work, which a run shows as `task_id`."""


def _replay_view(ctx: Context, args: Shape, kept: JsonObject) -> TaskView:
    return task_view(Task.visible(ctx, kept["record_id"], lock=True))


REPLAY_VIEW = Idempotency(("record_id",), _replay_view)


@operation("GET /tasks/{record_id}", mcp="listed")
def get_task(ctx: Context, args: OneTask) -> TaskView:
    """Show a task: the evidence put before the person (`shown`), the `form` to fill in and the `actions` to
    choose from. `saved_values` is what a person has entered; `prefill` is only an AI's proposal, so say so
    when you show it. The action in `signed_action_id` can be taken only in the browser, at `link`."""
    return task_view(Task.visible(ctx, args.record_id))


def claim(ctx: Context, task_id: str) -> Task:
    """Locks an open task and makes the caller its holder, or refuses."""
    task = Task.visible(ctx, task_id, lock=True)
    task.require_open()
    if task.held_by(ctx.caller):
        return task
    me = lock_current_rights(ctx, ctx.caller.id) or replace(ctx.caller, email=None)
    if task.bars(me):
        raise forbidden(
            "tasks.bars_you",
            "not_by bars you from this task, for having started the run or done an earlier step of "
            "it. Someone else must do it.",
        )
    if not task.offered_to(me):
        raise forbidden(
            "tasks.not_offered", "This task is not offered to you. assign_task hands it to someone."
        )
    if task.row["holder"] is not None:
        message = Message(
            "tasks.held", "{holder} holds this task. Ask them to release it.", holder=task.row["holder"]
        )
        raise Refusal("TASK_HELD_BY_OTHER", message)
    task.note({"kind": "claimed"}, ctx.caller)
    task.set_holder(me)
    return task


@operation("POST /tasks/{record_id}/claim", needs="person", idempotency=REPLAY_VIEW, mcp="listed")
def claim_task(ctx: Context, args: OneTask) -> TaskView:
    """Take a task that is offered to your user, so that nobody else works on it. Confirm with your user
    first. submit_task claims a task itself, so this is for work that will take a while."""
    return task_view(claim(ctx, args.record_id))


@operation("POST /tasks/{record_id}/release", needs="person", idempotency=REPLAY_VIEW, mcp="listed")
def release_task(ctx: Context, args: OneTask) -> TaskView:
    """Give a held task back to everyone it is offered to. Its saved values stay. Releasing someone else's
    needs the `assign` grant. Confirm with your user first."""
    task = Task.visible(ctx, args.record_id, lock=True)
    task.require_open()
    if task.row["holder"] is None or not (task.held_by(ctx.caller) or task.caller_may_assign()):
        holder = task.row["holder"] or Message("tasks.nobody", "nobody")
        message = Message("tasks.not_held", "You do not hold this task; {holder} does.", holder=holder)
        raise Refusal("TASK_NOT_HELD", message)
    task.note({"kind": "released", "holder": task.row["holder"]}, ctx.caller)
    task.set_holder(None)
    return task_view(task)


def _load_assignable(ctx: Context, task_id: str, *, lock: bool) -> Task:
    task = Task.visible(ctx, task_id, lock=lock)
    if not task.caller_may_assign():
        raise forbidden(
            "tasks.cannot_assign", "This needs an `assign` grant that reaches the task, or instance.admin."
        )
    task.require_open()
    return task


class AssignTask(OneTask):
    person: Id
    """Their email."""


@operation("POST /tasks/{record_id}/assign", idempotency=REPLAY_VIEW)
def assign_task(ctx: Context, args: AssignTask) -> TaskView:
    """Hand a task to a person it is offered to or, with instance.admin, to anyone whom `not_by` does not
    bar. Confirm with your user first."""
    task = _load_assignable(ctx, args.record_id, lock=True)
    found = find_principal(ctx.db, ctx.caller.account_id, args.person)
    person = lock_current_rights(ctx, found.id) if found and found.is_person else None
    if person is None:
        message = Message("tasks.inactive_person", "is not an active person of this account")
        raise invalid("the arguments", [Problem(("person",), message)])
    if task.bars(person):
        raise forbidden(
            "tasks.bars_them",
            "not_by bars {email} from this task, for having started the run or done an earlier step "
            "of it. Choose someone else.",
            email=person.email,
        )
    if not (task.offered_to(person) or ctx.caller.can("instance.admin")):
        raise forbidden(
            "tasks.not_offered_to_them",
            "It is not offered to {email}. Only instance.admin can hand it to them.",
            email=person.email,
        )
    task.note({"kind": "assigned", "holder": person.email}, ctx.caller)
    task.set_holder(person)
    notifications.queue_notice(task, "offer")
    return task_view(task)


class Assignee(TypedDict):
    email: str
    name: str
    offered: bool


class Assignees(TypedDict):
    people: list[Assignee]


@operation("GET /tasks/{record_id}/assignees")
def list_task_assignees(ctx: Context, args: OneTask) -> Assignees:
    """List the people to whom you can hand this task with assign_task, those it is offered to first."""
    task = _load_assignable(ctx, args.record_id, lock=False)
    offered = {person.handle: person.name for person in task.offered_people()}
    names = dict(offered)
    if ctx.caller.can("instance.admin"):
        people = sa.select(principals).filter_by(account_id=ctx.caller.account_id, is_person=True)
        everyone = ctx.db.execute(people.where(principals.c.active).order_by(principals.c.handle))
        names |= {row.handle: row.name for row in everyone if row.handle not in task.row["barred"]}
    return {"people": [{"email": each, "name": names[each], "offered": each in offered} for each in names]}
