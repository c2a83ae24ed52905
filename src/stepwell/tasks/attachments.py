"""The files that a task holds, which whoever can see the task can read, but for those of another voter."""

from collections.abc import Collection

import sqlalchemy as sa

from stepwell.core.attachments import StoredFile, attachments_of
from stepwell.core.errors import Problem
from stepwell.core.jsondata import JsonObject
from stepwell.files.access import FilesWanted, Finder, look_up
from stepwell.files.holds import Holder, hold, is_by, release
from stepwell.files.store import find_files
from stepwell.files.tables import holds
from stepwell.operations.context import Context
from stepwell.tasks.tables import guests, tasks
from stepwell.tasks.task import Task, can_see

_FOR_GUESTS = "guests"
"""Names the hold on the files that guests see, which are not those of the feedback or of a draft."""


def hold_shown(task: Task, proposed: Collection[StoredFile]) -> None:
    """Holds the files in what a new task shows, in its feedback, and in what is proposed for its form."""
    files = [*attachments_of(task.opening), *proposed]
    hold(task.ctx, Holder("task", task.id), [each["file_id"] for each in files])
    if task.step.assignees.guests:
        shown = [*(each for each in attachments_of(task.opening) if each["path"][0] == "given"), *proposed]
        hold(task.ctx, Holder("task", task.id, _FOR_GUESTS), [each["file_id"] for each in shown])


def hold_draft(task: Task, values: JsonObject, find: Finder) -> list[Problem]:
    """Holds the files of the values that replace the saved ones; or gives problems, and changes nothing."""
    if not (schema := task.step.output_schema).has_attachments:
        return []
    filled = [(at, text) for at, text in task.run.workflow.attachments_in(schema, values) if text]
    attachments, problems = look_up(filled, find)
    if not problems:
        draft = Holder("task", task.id, _own_part(task.ctx) if task.step.counts_votes else "draft")
        release(task.ctx, is_by(draft))
        hold(task.ctx, draft, [each["file_id"] for each in attachments])
    return problems


def files_of(task: Task) -> list[StoredFile]:
    if not (task.run.state.has_files or task.step.output_schema.has_attachments):
        return []
    held = sa.select(holds.c.file_id).filter_by(holder_id=task.id, kind="task")
    ids = task.ctx.db.scalars(held.where(_is_for_caller(task.ctx))).all()
    return list(find_files(task.ctx, ids).values())


def grant_to_viewers(ctx: Context, wanted: FilesWanted) -> None:
    if ctx.caller.channel == "guest":
        shown = sa.select(holds.c.file_id).filter_by(part=_FOR_GUESTS).where(wanted.holds_by("task"))
        own = guests.c.task_id == holds.c.holder_id, guests.c.id == ctx.caller.id
        wanted.grant(ctx.db.scalars(shown.where(*own)))
        return
    columns = tasks.c["id", "account_id", "holder_id", "audience", "barred", "status", "votes_needed"]
    query = sa.select(holds.c.file_id, *columns).join(tasks, tasks.c.id == holds.c.holder_id)
    for row in ctx.db.execute(query.where(wanted.holds_by("task"), _is_for_caller(ctx))).all():
        if row.file_id in wanted.ids and can_see(ctx, row._asdict()):
            wanted.grant([row.file_id])


def _own_part(ctx: Context) -> str:
    """Names the hold on the files of the caller's vote, or of their draft for one."""
    return f"vote:{ctx.caller.id}"


def _is_for_caller(ctx: Context) -> sa.ColumnElement[bool]:
    return holds.c.part.in_(("", "draft", _own_part(ctx)))
