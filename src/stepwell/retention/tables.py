"""The table of erasures that are under way."""

from typing import Literal

import sqlalchemy as sa

from stepwell.db.database import insert, lock
from stepwell.db.schema import JsonText, Time, column, table
from stepwell.operations.context import Context
from stepwell.tasks.tables import tasks

Kind = Literal["run", "person", "batch"]
Stage = Literal["deleting", "deleted", "compacted"]

# A row goes once no file of the database has anything of what it names.
erasures = table(
    "erasures",
    column("id", primary_key=True, doc="Of the run, person or batch"),
    column("account_id"),
    column("kind"),
    column("stage"),
    column("position", JsonText, nullable=True, doc="How far the search of records for a person has come"),
    column("began_at", Time),
    sa.Index(None, "stage", "account_id"),
)

# Only erasing looks for the closed tasks of a run.
sa.Index(None, tasks.c.run_id)


def lock_erasing(ctx: Context, account_id: str) -> None:
    """Lets one transaction at a time erase in an account. Take it before the lock of any run."""
    lock(ctx.db, "erasing", account_id)


def add_erasure(ctx: Context, account_id: str, kind: Kind, erased_id: str, stage: Stage) -> None:
    row = {"id": erased_id, "account_id": account_id, "kind": kind, "stage": stage, "began_at": ctx.now}
    ctx.db.execute(insert(ctx.db, erasures).on_conflict_do_nothing(), row)
