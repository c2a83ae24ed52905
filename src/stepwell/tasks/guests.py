"""The guests of a task, and whether their links have reached them.

A guest is in a task's audience only while mail can reach them, so a task that none of its guests can learn of
counts as offered to nobody.
"""

from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.clock import format_time
from stepwell.core.ids import new_id
from stepwell.db.schema import Row
from stepwell.outbound.mime import NotAnAddress, parse_recipient
from stepwell.runs.permissions import missing_permission
from stepwell.tasks.tables import guests
from stepwell.tasks.task import Task

INVITE = "tasks.invite_guest"
State = Literal[
    "sending",
    "sent",
    "delayed",
    "undeliverable",
    "not_an_address",
    "no_mail_server",
    "not_permitted",
    "barred",
    "answered",
]
_EXPECTED = ("sending", "sent", "delayed")


class GuestView(TypedDict):
    email: str
    state: State
    """How the mail with their link went; or that `not_by` bars them, or that the task has their answer."""


def add_guests(task: Task) -> None:
    """Gives a new task the guests that its opening names."""
    if not (emails := task.opening.get("guests")):
        return
    first = "sending" if may_mail(task) else "not_permitted"
    states = {email: first if _is_address(email) else "not_an_address" for email in emails}
    rows = [{"id": new_id(), "email": email, "state": state} for email, state in states.items()]
    task.ctx.db.execute(guests.insert().values(task_id=task.id, uploads=0), rows)
    if task.ctx.services.settings.smtp_url is not None:
        names = [f"guest:{email}" for email in emails if states[email] == "sending"]
        task.change(audience=sorted([*task.row["audience"], *names]))


def _is_address(text: str) -> bool:
    try:
        return bool(parse_recipient(text)) and "<" not in text
    except NotAnAddress:
        return False


def may_mail(task: Task) -> bool:
    return missing_permission(task.run, "mail.send") is None


def guests_of(task: Task) -> list[Row]:
    if not task.step.assignees.guests:
        return []
    return list(task.ctx.db.execute(sa.select(guests).filter_by(task_id=task.id).order_by(guests.c.email)))


def guest_views(task: Task) -> list[GuestView]:
    return [
        {"email": each.email, "state": "barred" if each.email in task.row["barred"] else each.state}
        for each in guests_of(task)
    ]


def expects_guest(task: Task) -> bool:
    """Tells whether any guest has a link, or may yet get one."""
    return any(each["state"] in _EXPECTED for each in guest_views(task))


def queue_invitations(task: Task, about: str) -> None:
    mail = {"about": about, "at": format_time(task.ctx.now)}
    for guest in guests_of(task):
        if guest.state != "not_an_address":
            task.ctx.queue(INVITE, {"id": new_id(), "guest_id": guest.id, "task_id": task.id, **mail})


def set_state(task: Task, guest: Row, state: State) -> None:
    task.ctx.db.execute(guests.update().filter_by(id=guest.id).values(state=state))
    name, audience = f"guest:{guest.email}", set(task.row["audience"])
    task.change(audience=sorted(audience | {name} if state in ("sent", "answered") else audience - {name}))
