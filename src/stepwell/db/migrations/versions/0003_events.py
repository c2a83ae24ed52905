"""Adds events: their deliveries, the steps that wait for them, and their triggers."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_events()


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
