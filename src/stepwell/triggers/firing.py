"""Starting a triggered run, as its workflow's author."""

import logging
from typing import NamedTuple

import sqlalchemy as sa

from stepwell.engine.document.compiler import Workflow
from stepwell.files.quota import is_full
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context
from stepwell.workflows.access import ROWS, Released
from stepwell.workflows.tables import workflows
from stepwell.workflows.versions import compiled

log = logging.getLogger("stepwell")


class Author(NamedTuple):
    """A workflow's current version, with a context that has its author's rights."""

    ctx: Context
    released: Released
    workflow: Workflow


def as_author(ctx: Context, account_id: str, workflow_id: str) -> Author | None:
    """Acts as a workflow's author. Returns None if the workflow is out of use, or cannot start now."""
    this = sa.and_(workflows.c.account_id == account_id, workflows.c.id == workflow_id)
    if (released := Released.of(ctx.db.execute(ROWS.where(this)).one())) is None:
        return None
    if (author := load_caller(ctx.db, str(released.author_id), "tool")) is None:
        log.warning("A trigger of %s did not fire, as its author is deactivated. Take it over.", workflow_id)
        return None
    if is_full(ctx, account_id):
        log.warning("A trigger of %s did not fire, as its account has used up its storage.", workflow_id)
        return None
    return Author(ctx.acting_as(author), released, compiled(ctx.db, released.version_id))
