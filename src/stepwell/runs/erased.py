"""What stays of an erased run. `retention` does the erasing."""

import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import dumps, sha256
from stepwell.core.messages import Message
from stepwell.db.schema import Time, column, table
from stepwell.runs.tables import partial_index

ERASED = "erased"
"""The status of a run's row from its erasure until it is deleted. Such a run is neither loaded nor listed."""

erased_runs = table(
    "erased_runs",
    column("id", primary_key=True),
    column("account_id"),
    column("workflow_id"),
    column("starter_id"),
    column("started_at", Time),
    column("ended_at", Time),
    column("status"),
    column("outcome", nullable=True),
    column("head"),
    column("request_hash", nullable=True),
    column("batch_id", nullable=True, doc="The batch that counts it, and so null if it was continued"),
    column("erased_at", Time),
    column("eraser_id", nullable=True, doc="Null if its retention had passed"),
    column("erased_with", doc="The run that was named: itself, its ancestor or its last successor"),
    partial_index("request_hash"),
    partial_index("batch_id", "status"),
)


def request_hash(starter_id: str, workflow_id: str, request_key: str) -> str:
    return sha256(dumps([starter_id, workflow_id, request_key]))


def refuse_erased_request(db: sa.Connection, starter_id: str, workflow_id: str, request_key: str) -> None:
    """Refuses a request key whose run has been erased, so that it starts no second one."""
    digest = request_hash(starter_id, workflow_id, request_key)
    if run_id := db.scalar(sa.select(erased_runs.c.id).filter_by(request_hash=digest)):
        message = Message(
            "runs.request_erased",
            "This request_key has already started run {id}, which has been erased. Use a new one only if "
            "you mean to do it again.",
            id=run_id,
        )
        raise Refusal("IDEMPOTENT_RESOURCE_GONE", message)
