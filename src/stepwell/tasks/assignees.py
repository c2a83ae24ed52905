"""The people to whom the caller can hand a task."""

from typing_extensions import TypedDict

from stepwell.core.text import fold
from stepwell.tasks.task import Task, people_in


class Assignee(TypedDict):
    email: str
    name: str
    offered: bool


class Assignees(TypedDict):
    people: list[Assignee]
    complete: bool


def assignees(task: Task, limit: int | None = None, search: str = "") -> Assignees:
    """Lists who can be given a task, with those offered it first. `search` is part of a name or an email."""
    ctx, account_id, wanted = task.ctx, task.row["account_id"], fold(search.strip())
    left_out = {*task.row["barred"], *([ctx.caller.email] if task.held_by(ctx.caller) else ())}
    most = None if wanted or limit is None else limit + len(left_out) + 1
    offered = {each.handle: each.name for each in people_in(ctx.db, account_id, task.row["audience"], most)}
    offered |= {each.deputy: each.name for each in task.deputies()}
    everyone = people_in(ctx.db, account_id, None, most) if ctx.caller.can("instance.admin") else []
    found: list[Assignee] = [
        {"email": email, "name": name, "offered": email in offered}
        for email, name in (offered | {each.handle: each.name for each in everyone}).items()
        if email not in left_out and wanted in fold(f"{name}\n{email}")
    ]
    return {"people": found[:limit], "complete": limit is None or len(found) <= limit}
