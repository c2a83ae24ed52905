"""Reading, claiming, releasing and assigning a task."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from stepwell.core.caller import Caller
from stepwell.core.errors import Problem, Refusal, forbidden, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Limit, Shape
from stepwell.identity.callers import load_caller
from stepwell.identity.principals import find_principal
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.tasks import notifications
from stepwell.tasks.assignees import Assignees, assignees
from stepwell.tasks.guests import queue_invitations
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
    """Show a task: its evidence (`shown`), `form` and `actions`. `saved_values` are a person's; `prefill` is
    only an AI's proposal, so say so. The action `signed_action_id` is taken only in the browser, at
    `link`."""
    return task_view(Task.visible(ctx, args.record_id))


def claim(ctx: Context, task_id: str) -> Task:
    """Locks an open task and makes the caller its holder, or refuses."""
    task = Task.visible(ctx, task_id, lock=True)
    task.require_open()
    # A deputy's hold ends with the absence, which background work may not have seen yet.
    if task.held_by(ctx.caller) and (task.row["on_behalf_of"] is None or task.stays_with(ctx.caller)):
        return task
    me = lock_current_rights(ctx, ctx.caller.id) or replace(ctx.caller, email=None)
    if task.has_vote_of(me):
        raise forbidden("tasks.you_voted", "Your vote on this task is cast. The next must be someone else's.")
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
    if not (task.held_by(me) or task.claimable_by(me)):
        message = Message(
            "tasks.held", "{holder} holds this task. Ask them to release it.", holder=task.row["holder"]
        )
        raise Refusal("TASK_HELD_BY_OTHER", message)
    task.set_holder(me)
    task.note({"kind": "claimed"}, ctx.caller)
    return task


@operation(
    "POST /tasks/{record_id}/claim", needs="person", idempotency=REPLAY_VIEW, mcp="listed", repeatable=True
)
def claim_task(ctx: Context, args: OneTask) -> TaskView:
    """Hold an offered task, so that nobody else works on it; submit_task does so itself. Confirm with your
    user first."""
    return task_view(claim(ctx, args.record_id))


@operation(
    "POST /tasks/{record_id}/release",
    needs="person",
    idempotency=REPLAY_VIEW,
    mcp="listed",
    destructive=True,
    reaches_out=True,
)
def release_task(ctx: Context, args: OneTask) -> TaskView:
    """Give a held task back to all it is offered to. Saved values stay. Another's needs the `assign` grant.
    Confirm with your user first."""
    task = Task.visible(ctx, args.record_id, lock=True)
    task.require_open()
    if task.row["holder"] is None or not task.caller_may_assign():
        holder = task.row["holder"] or Message("tasks.nobody", "nobody")
        message = Message("tasks.not_held", "You do not hold this task; {holder} does.", holder=holder)
        raise Refusal("TASK_NOT_HELD", message)
    task.note({"kind": "released", "holder": task.row["holder"]}, ctx.caller)
    task.set_holder(None)
    queue_invitations(task, "offer")
    return task_view(task)


def _load_assignable(ctx: Context, task_id: str, *, lock: bool) -> Task:
    task = Task.visible(ctx, task_id, lock=lock)
    if not task.caller_may_assign():
        raise forbidden(
            "tasks.cannot_hand_on",
            "This needs you to hold the task, an `assign` grant that reaches it, or instance.admin.",
        )
    task.require_open()
    return task


def active_person(ctx: Context, email: str, argument: str, *, lock: bool) -> Caller:
    """Loads the person whom an argument names, or refuses. With `lock`, their rights cannot change."""
    found, person = find_principal(ctx.db, ctx.caller.account_id, email), None
    if found and found.is_person:
        person = lock_current_rights(ctx, found.id) if lock else load_caller(ctx.db, found.id, "tool")
    if person is None:
        message = Message("tasks.inactive_person", "is not an active person of this account")
        raise invalid("the arguments", [Problem((argument,), message)])
    return person


class AssignTask(OneTask):
    person: Id
    """Their email."""


@operation(
    "POST /tasks/{record_id}/assign",
    idempotency=REPLAY_VIEW,
    destructive=True,
    repeatable=False,
    reaches_out=True,
)
def assign_task(ctx: Context, args: AssignTask) -> TaskView:
    """Hand a task that your user holds, or may assign, to a person it is offered to; with instance.admin, to
    anyone whom `not_by` does not bar. Confirm with your user first."""
    task = _load_assignable(ctx, args.record_id, lock=True)
    person = active_person(ctx, args.person, "person", lock=True)
    if task.has_vote_of(person):
        raise forbidden(
            "tasks.they_voted",
            "The vote of {email} is cast already. Choose someone else.",
            email=person.email,
        )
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


class ListAssignees(OneTask):
    search: Annotated[str, Field(max_length=254)] = ""
    """A part of their name or email."""
    limit: Limit | None = None


@operation("GET /tasks/{record_id}/assignees")
def list_task_assignees(ctx: Context, args: ListAssignees) -> Assignees:
    """List the people to whom you can hand this task with assign_task, those it is offered to first. If
    `complete` is false, say that the list is partial."""
    return assignees(_load_assignable(ctx, args.record_id, lock=False), args.limit, args.search)
