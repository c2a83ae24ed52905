"""The tools and agents that name a role."""

import sqlalchemy as sa

from stepwell.catalog.tables import entries
from stepwell.core.messages import Message
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted


def add_tools_and_agents(ctx: Context, wanted: DependentsWanted) -> None:
    if wanted.kind != "role":
        return
    query = sa.select(entries).filter_by(account_id=ctx.caller.account_id).order_by(entries.c.id)
    for row in ctx.db.execute(query):
        workers = row.document.get("workers") or {}
        if wanted.id in (*row.document.get("authors", ()), *workers.get("roles", ())):
            tool = Message("dependents.tool", "the tool {name}", name=row.id)
            agent = Message("dependents.agent", "the agent {name}", name=row.id)
            wanted.add(row.kind, row.id, tool if row.kind == "tool" else agent)
