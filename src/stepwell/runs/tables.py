"""The tables of runs."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.jsondata import JsonObject
from stepwell.db.schema import JsonText, Text, Time, column, table
from stepwell.db.words import Words
from stepwell.identity.tables import accounts, principals
from stepwell.workflows.tables import versions

Need = Literal["assistant", "retry"]


def partial_index(*columns: str, unique: bool = False) -> sa.Index:
    """Indexes only the rows that have the first column, so that other runs cost the index nothing."""
    present = sa.text(f"{columns[0]} IS NOT NULL")
    return sa.Index(None, *columns, unique=unique, sqlite_where=present, postgresql_where=present)


runs = table(
    "runs",
    column("id", primary_key=True),
    column("account_id", Text, sa.ForeignKey(accounts.c.id)),
    column("workflow_id", doc="As the starter's account names it"),
    column("version_id", Text, sa.ForeignKey(versions.c.id)),
    column("author_id", nullable=True, doc="Who had saved that version; null for a built-in workflow"),
    column("starter_id", Text, sa.ForeignKey(principals.c.id)),
    column("name"),
    column("folded_name"),
    column("status"),
    column("started_at", Time),
    column("request_key", nullable=True),
    column("batch_id", nullable=True),
    column("continued_as", nullable=True, doc="Its successor"),
    column("continues", nullable=True, doc="Its predecessor"),
    column("retried_by", nullable=True, doc="Who started this run in place of a failed one"),
    column("parent_run_id", nullable=True),
    column("root_run_id", nullable=True, doc="The first of a child's ancestors"),
    column("needs", nullable=True, doc="What it needs of its starter, unless they have dismissed that"),
    column("head", doc="The hash of the last history entry"),
    column("state", JsonText),
    column(
        "size", sa.BigInteger, server_default="0", doc="The bytes of its entries, and of values it stored"
    ),
    # With `started_at`, a search by time passes over other runs without reading their rows.
    sa.Index(None, "account_id", "id", "started_at"),
    sa.Index(None, "account_id", "status", "id", "started_at"),
    sa.Index(None, "account_id", "workflow_id", "id", "started_at"),
    sa.Index(None, "starter_id", "id", "started_at"),
    partial_index("request_key", "starter_id", "workflow_id", unique=True),
    partial_index("batch_id", "status"),
    partial_index("parent_run_id", "id"),
    partial_index("root_run_id"),
    partial_index("needs", "starter_id"),
)


class RunRow(TypedDict):
    id: str
    account_id: str
    workflow_id: str
    version_id: str
    author_id: str | None
    starter_id: str
    name: str
    folded_name: str
    status: str | None
    started_at: datetime
    request_key: str | None
    batch_id: str | None
    continued_as: str | None
    continues: str | None
    retried_by: str | None
    parent_run_id: str | None
    root_run_id: str | None
    needs: Need | None
    head: str | None
    state: JsonObject | None
    size: int


# Append-only. `entry` is the exact text that `hash` covers; the other columns repeat parts of it.
history = table(
    "history",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("seq", sa.Integer, primary_key=True, autoincrement=False),
    column("kind"),
    column("step_id", nullable=True),
    column("round", sa.Integer, nullable=True),
    column("item", sa.Integer, nullable=True, doc="The entry's `index`"),
    column("at", Time),
    column("hash"),
    column("entry", sa.Text),
)

LAST_ENTRY_AT = (
    sa.select(history.c.at)
    .where(history.c.run_id == runs.c.id)
    .order_by(history.c.seq.desc())
    .limit(1)
    .correlate(runs)
    .scalar_subquery()
)
"""The time of a run's last entry, for a query of `runs`."""

# The large values that entries name by their hash. See `engine/values/sharing.py`.
run_values = table(
    "run_values",
    column("owner_id", primary_key=True, doc="A run that is no child, or for its runs' input a batch"),
    column("sha256", primary_key=True),
    column("value", sa.Text),
)

# See `acts.py`.
acts = table(
    "acts",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column(
        "opened", sa.Integer, primary_key=True, autoincrement=False, doc="The entry that opened the round"
    ),
)

# The open steps that are handed to a tool, an agent, a person or a child. Here, and in the tables of tasks
# and calls, `step_id` is an address, which has an item's index.
open_steps = table(
    "open_steps",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("step_id", primary_key=True),
    column("round", sa.Integer),
    column("task_id", nullable=True),
    column("child_run_id", nullable=True),
    column("attempt", sa.Integer, doc="0 for a task or a child"),
    column("state", nullable=True, doc="Of the attempt: working, failed or refused"),
    column("error", nullable=True),
    column("problems", JsonText, nullable=True),
    partial_index("state"),
)


class OpenStepRow(TypedDict, total=False):
    task_id: str
    child_run_id: str
    attempt: int
    state: Literal["working", "failed", "refused"]
    error: str | None
    problems: list[JsonObject] | None


subjects = table(
    "run_subjects",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("record_id", primary_key=True, index=True),
)

# The roles that may read a run. They are settled as it starts.
readers = table(
    "run_readers",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("role", primary_key=True),
    column("account_id"),
    sa.Index(None, "account_id", "role", "run_id"),
)

# See `core/run_words.py`. `WORD_INDEX` is over `words`: an FTS5 table that triggers keep, or a GIN index.
run_words = table(
    "run_words",
    column(
        "n",
        sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        primary_key=True,
        doc="Also the row of the run's `workflow_run` record",
    ),
    column("run_id", Text, sa.ForeignKey(runs.c.id), unique=True),
    column("words", Words),
    sqlite_autoincrement=True,
)
WORD_INDEX = "sw_run_words_index"

refusals = table(
    "refusals",
    column("account_id", primary_key=True),
    column("workflow_id", primary_key=True),
    column("step_id", primary_key=True),
    column("check_hash", primary_key=True),
    column("says", nullable=True, doc="Null for the step's schema"),
    column("count", sa.BigInteger),
)
