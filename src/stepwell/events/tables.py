"""The tables of events."""

import sqlalchemy as sa

from stepwell.db.schema import JsonText, Time, column, table

# Whatever came in for a saved event. An accepted delivery is an event that runs can receive.
deliveries = table(
    "deliveries",
    column("id", primary_key=True),
    column("account_id"),
    column("event"),
    column("status", doc="accepted, dropped, or refused for all that anyone could have sent"),
    column("received_at", Time, index=True, doc="No two accepted deliveries of one event share it"),
    column("sender", nullable=True, doc="Who called send_event"),
    column("key", nullable=True, doc="Its start, to show"),
    column("key_hash", nullable=True),
    column("fingerprint", nullable=True, doc="What a repeat of it would have too"),
    column("reason", nullable=True),
    column("detail", nullable=True),
    column("payload", JsonText, nullable=True),
    sa.Index(None, "account_id", "event", "id"),
    sa.Index(None, "account_id", "event", "status", "received_at"),
    sa.Index(None, "account_id", "event", "key_hash", "received_at"),
    sa.Index(None, "account_id", "event", "fingerprint"),
)

# The open steps that wait for an event.
waits = table(
    "event_waits",
    column("run_id", primary_key=True),
    column("step_id", primary_key=True),
    column("round", sa.Integer),
    column("account_id"),
    column("event"),
    column("key_hash", doc="Empty for a step that takes any key"),
    column("seen_until", Time, doc="Events up to this time are too old for it, or were passed over"),
    sa.Index(None, "account_id", "event", "key_hash", "run_id", "step_id"),
)

# The events that runs have had.
receipts = table(
    "event_receipts",
    column("receiver", primary_key=True, doc="Stands for a run and its successors"),
    column("delivery_id", primary_key=True),
    column("received_at", Time, index=True),
)
