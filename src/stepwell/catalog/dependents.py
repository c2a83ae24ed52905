"""The tools, agents and events that name a role."""

import sqlalchemy as sa

from stepwell.catalog.tables import entries
from stepwell.core.messages import Message
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted


def add_entries(ctx: Context, wanted: DependentsWanted) -> None:
    if wanted.kind != "role":
        return
    query = sa.select(entries).filter_by(account_id=ctx.caller.account_id).order_by(entries.c.id)
    for row in ctx.db.execute(query):
        holders = row.document.get("workers") or row.document.get("senders") or {}
        if wanted.id in (*row.document.get("authors", ()), *holders.get("roles", ())):
            descriptions = {
                "tool": Message("dependents.tool", "the tool {name}", name=row.id),
                "agent": Message("dependents.agent", "the agent {name}", name=row.id),
                "event": Message("dependents.event", "the event {name}", name=row.id),
            }
            wanted.add(row.kind, row.id, descriptions[row.kind])
