"""Tools, agents and events, as saved."""

import sqlalchemy as sa

from stepwell.db.schema import JsonText, Text, Time, column, table
from stepwell.identity.tables import accounts

entries = table(
    "catalog",
    column("account_id", Text, sa.ForeignKey(accounts.c.id), primary_key=True),
    column("kind", primary_key=True, doc="tool, agent or event"),
    column("id", primary_key=True),
    column("document", JsonText, doc="As it was given, without its secret"),
    column("secret", nullable=True, doc="Encrypted"),
    column("public", sa.Boolean, index=True),
    column("updated_at", Time),
)
