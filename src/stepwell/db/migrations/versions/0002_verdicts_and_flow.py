"""Adds the journal of calls, held outputs, who drafted or retried, items, children, events and texts."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_calls()
    _add_verdicts()
    op.add_column("sw_tasks", sa.Column("drafted_by", Text))
    op.add_column("sw_runs", sa.Column("retried_by", Text))
    _add_items_and_children()
    _add_events()
    _add_texts()


def _add_texts() -> None:
    key = ("account_id", "kind", "id", "document_hash")
    op.create_table(
        "sw_texts",
        *(sa.Column(name, Text, nullable=False) for name in key),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("saved_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint(*key, name="sw_texts_pk"),
    )


def _add_items_and_children() -> None:
    op.add_column("sw_history", sa.Column("item", sa.Integer))
    op.add_column("sw_open_steps", sa.Column("child_run_id", Text))
    for columns in (["parent_run_id", "id"], ["root_run_id"]):
        op.add_column("sw_runs", sa.Column(columns[0], Text))
        present = sa.text(f"{columns[0]} IS NOT NULL")
        name = f"sw_runs_{'_'.join(columns)}_ix"
        op.create_index(name, "sw_runs", columns, sqlite_where=present, postgresql_where=present)


def _add_events() -> None:
    op.create_table(
        "sw_deliveries",
        *(sa.Column(name, Text, nullable=False) for name in ("id", "account_id", "event", "status")),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        *(sa.Column(name, Text) for name in ("sender", "key", "key_hash", "fingerprint", "reason", "detail")),
        sa.Column("payload", sa.Text),
        sa.PrimaryKeyConstraint("id", name="sw_deliveries_pk"),
    )
    op.create_table(
        "sw_event_waits",
        *(sa.Column(name, Text, nullable=False) for name in ("run_id", "step_id")),
        sa.Column("round", sa.Integer, nullable=False),
        *(sa.Column(name, Text, nullable=False) for name in ("account_id", "event", "key_hash")),
        sa.Column("seen_until", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "step_id", name="sw_event_waits_pk"),
    )
    op.create_table(
        "sw_event_receipts",
        *(sa.Column(name, Text, nullable=False) for name in ("receiver", "delivery_id")),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("receiver", "delivery_id", name="sw_event_receipts_pk"),
    )
    op.add_column("sw_triggers", sa.Column("event", Text))
    for table, *columns in (
        ("sw_deliveries", "received_at"),
        ("sw_deliveries", "account_id", "event", "id"),
        ("sw_deliveries", "account_id", "event", "status", "received_at"),
        ("sw_deliveries", "account_id", "event", "key_hash", "received_at"),
        ("sw_deliveries", "account_id", "event", "fingerprint"),
        ("sw_event_waits", "account_id", "event", "key_hash", "run_id", "step_id"),
        ("sw_event_receipts", "received_at"),
        ("sw_triggers", "account_id", "event"),
    ):
        op.create_index("_".join([table, *columns, "ix"]), table, columns)


def _add_verdicts() -> None:
    """A step can then have a job for each of its questions."""
    with op.batch_alter_table("sw_jobs") as jobs:
        jobs.add_column(sa.Column("part", Text, nullable=False, server_default=""))
        jobs.add_column(sa.Column("barred", Text, nullable=False, server_default=""))
        jobs.add_column(sa.Column("expires_at", sa.BigInteger))
        jobs.drop_constraint("sw_jobs_pk", type_="primary")
        jobs.create_primary_key("sw_jobs_pk", ["run_id", "step_id", "part"])
    op.create_table(
        "sw_submissions",
        sa.Column("run_id", Text, nullable=False),
        sa.Column("step_id", Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("principal_id", Text, nullable=False),
        sa.Column("refused", sa.Text),
        sa.PrimaryKeyConstraint("run_id", "step_id", name="sw_submissions_pk"),
    )
    op.create_table(
        "sw_questions",
        sa.Column("run_id", Text, nullable=False),
        sa.Column("step_id", Text, nullable=False),
        sa.Column("part", Text, nullable=False),
        sa.Column("check_index", sa.Integer, nullable=False),
        sa.Column("question", Text, nullable=False),
        sa.Column("target", Text, nullable=False),
        sa.Column("given", sa.Text, nullable=False),
        sa.Column("output_hash", Text, nullable=False),
        sa.Column("answered_by", Text, nullable=False),
        sa.Column("stuck", sa.Boolean, nullable=False),
        sa.Column("error", Text),
        sa.PrimaryKeyConstraint("run_id", "step_id", "part", name="sw_questions_pk"),
    )


def _add_calls() -> None:
    """Enters in the journal the calls that the first release may already have sent."""
    calls = op.create_table(
        "sw_calls",
        sa.Column("run_id", Text, nullable=False),
        sa.Column("step_id", Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("retries", sa.Integer, nullable=False),
        sa.Column("sent", sa.Boolean, nullable=False),
        sa.Column("answer", sa.Text),
        sa.PrimaryKeyConstraint("run_id", "step_id", name="sw_calls_pk"),
    )
    for run_id, step_id, attempt in _begun_calls(op.get_bind()):
        op.execute(
            calls.insert().values(run_id=run_id, step_id=step_id, attempt=attempt, retries=0, sent=True)
        )


def _begun_calls(db: sa.Connection) -> set[tuple[str, str, int]]:
    """Finds the working attempts whose effect has started before, or is itself a second try."""
    schema = "dbos" if db.dialect.name == "postgresql" else None
    if not sa.inspect(db).has_table("workflow_input", schema):
        return set()
    prefix = f"{schema}." if schema else ""
    effects = sa.text(
        f"SELECT i.inputs, s.recovery_attempts FROM {prefix}workflow_status s JOIN {prefix}workflow_input i "
        "USING (workflow_uuid) WHERE s.name = 'effect' AND s.status IN ('DELAYED', 'ENQUEUED', 'PENDING') "
        "AND s.queue_name IN ('outbound', 'bulk_outbound')"
    )
    begun = set()
    for inputs, starts in db.execute(effects):
        _, name, payload, failures = json.loads(inputs)["positionalArgs"]
        if name.startswith("executors.call") and (starts or failures or payload["retries"]):
            begun.add(tuple(payload["attempt"][key] for key in ("run_id", "step_id", "round", "number")))
    working = sa.text("SELECT run_id, step_id, round, attempt FROM sw_open_steps WHERE state = 'working'")
    return {(row.run_id, row.step_id, row.attempt) for row in db.execute(working) if tuple(row) in begun}
