"""Changing a workflow's row. Every change raises the library's revision, by which indexes keep up."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.caller import Permission
from stepwell.core.errors import forbidden
from stepwell.core.shapes import Id, Shape
from stepwell.db.database import lock
from stepwell.db.schema import Row
from stepwell.operations.context import Context
from stepwell.workflows.access import find_row, find_startable, may_replace, no_such_workflow
from stepwell.workflows.tables import workflows


@dataclass(frozen=True)
class WorkflowChanged:
    """A workflow of the caller's account was saved, published, withdrawn or archived."""

    workflow_id: str


class WorkflowId(Shape):
    workflow_id: Id


class WorkflowRef(TypedDict):
    workflow_id: str


def revision(db: sa.Connection) -> int:
    """Returns the library's revision. They commit in order, so higher rows are all that changed since."""
    return db.scalar(sa.select(sa.func.max(workflows.c.revision))) or 0


def lock_row(ctx: Context, workflow_id: str) -> Row | None:
    lock(ctx.db, "workflows")
    return find_row(ctx, workflow_id)


def lock_own_row(ctx: Context, workflow_id: str, author_needs: Permission) -> Row:
    """Locks the row of a workflow that the caller wrote or administers, or refuses."""
    row = lock_row(ctx, workflow_id)
    if row is not None and may_replace(ctx.caller, row):
        if not ctx.caller.can("workflow.admin"):
            ctx.caller.require(author_needs)
        return row
    if find_startable(ctx, workflow_id):
        raise forbidden(
            "workflows.not_yours",
            "This workflow is not yours. Ask its author, or save a copy under a new id.",
        )
    raise no_such_workflow()


def change(ctx: Context, workflow_id: str, *, is_new: bool = False, **values: Any) -> None:
    """Writes a workflow's row and announces the change. The caller holds the lock of `lock_row`."""
    key = {"account_id": ctx.caller.account_id, "id": workflow_id}
    values |= {"revision": revision(ctx.db) + 1, "updated_at": ctx.now}
    if is_new:
        ctx.db.execute(workflows.insert().values({**key, "published": False, "archived": False, **values}))
    else:
        ctx.db.execute(workflows.update().filter_by(**key).values(values))
    ctx.announce(WorkflowChanged(workflow_id))
