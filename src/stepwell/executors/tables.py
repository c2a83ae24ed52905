"""The tables of calls: workers' jobs, the journal, and outputs that wait for verdicts."""

import sqlalchemy as sa

from stepwell.db.schema import JsonText, Time, column, table

jobs = table(
    "jobs",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("part", primary_key=True, doc="Names the question, or is empty for the step's own call"),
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
    column("barred", doc="The ids of the principals who may not take it, between spaces"),
    column("expires_at", Time, nullable=True, doc="When it is given up, if there may be nobody to do it"),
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

# See `submissions.py`.
submissions = table(
    "submissions",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("output", JsonText),
    column("actor", JsonText),
    column("principal_id"),
    column("refused", JsonText, nullable=True),
)

# The questions about a held output that have no verdict yet.
questions = table(
    "questions",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("part", primary_key=True, doc="New each time it is asked, so that an earlier call is shut out"),
    column("check_index", sa.Integer, doc="Among the step's checks that need a verdict"),
    column("question", doc="Its hash, as the history has it"),
    column("target"),
    column("given", JsonText),
    column("output_hash"),
    column("answered_by", doc="The principal who gave the output, if any"),
    column("stuck", sa.Boolean),
    column("error", nullable=True, doc="Why it is stuck, or takes long"),
)
