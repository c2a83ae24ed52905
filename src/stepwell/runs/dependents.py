"""The runs in flight that need something, on whichever version of their workflow they started."""

import sqlalchemy as sa

from stepwell.core.messages import Message
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted
from stepwell.runs.tables import runs
from stepwell.workflows.dependents import add_unshared, needs
from stepwell.workflows.versions import document_of


def add_runs(ctx: Context, wanted: DependentsWanted) -> None:
    query = sa.select(runs.c.workflow_id, runs.c.version_id).distinct().order_by(runs.c.workflow_id)
    running = query.filter_by(account_id=ctx.caller.account_id, status="running")
    # Another account's workflow names that account's tools.
    for workflow_id, version_id in ctx.db.execute(running.where(~runs.c.workflow_id.contains("@"))).all():
        document = document_of(ctx.db, version_id)
        if not needs(ctx, document, wanted):
            continue
        if ctx.caller.channel == "mcp" and not document.get("mcp"):
            add_unshared(wanted)
        else:
            description = Message("dependents.runs", "runs in flight of {name}", name=workflow_id)
            wanted.add("runs", workflow_id, description)
