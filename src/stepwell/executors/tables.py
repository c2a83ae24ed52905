"""The attempts that wait for a worker, or are with one, and the journal of calls."""

import sqlalchemy as sa

from stepwell.db.schema import JsonText, Time, column, table

jobs = table(
    "jobs",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("round", sa.Integer),
    column("attempt", sa.Integer),
    column("refused", JsonText, nullable=True, doc="What an agent last offered in this attempt"),
    column("queue", doc="Names the tool or agent, with the account that owns it"),
    column("in_batch", sa.Boolean),
    column("available_at", Time, doc="When it was queued or, once taken, when its lease ends"),
    column("id", unique=True, doc="New each time it is taken, so that an earlier holder is shut out"),
    column("holder_id", nullable=True),
    column("takes", sa.Integer),
    column("leased", sa.Boolean, index=True, doc="Taken, and not yet seen to have lapsed"),
    sa.Index(None, "queue", "in_batch", "available_at"),
)

# See `journal.py`. A row goes when its step closes.
calls = table(
    "calls",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("attempt", sa.Integer),
    column("retries", sa.Integer, doc="Which try of that attempt is the current one"),
    column("sent", sa.Boolean, doc="That try may have left"),
    column("answer", JsonText, nullable=True, doc="An answer that the run could not take"),
)
