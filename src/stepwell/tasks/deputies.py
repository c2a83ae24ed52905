"""Who is away, and who stands in for them. Like roles, this is read afresh at every call."""

import sqlalchemy as sa

from stepwell.db.schema import Select
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.tasks.tables import absences

_away, _deputy = principals.alias("away"), principals.alias("deputy")


def current_absences(ctx: Context, account_id: str) -> Select:
    """Selects an account's absences, each with the emails of its `person` and of its active `deputy`."""
    names = _away.c.handle.label("person"), _deputy.c.handle.label("deputy"), _deputy.c.name
    return (
        sa.select(absences.c.until, *names)
        .join_from(absences, _away, _away.c.id == absences.c.principal_id)
        .outerjoin(_deputy, (_deputy.c.id == absences.c.deputy_id) & _deputy.c.active)
        .where(absences.c.account_id == account_id, absences.c.until > ctx.now, _away.c.active)
        .order_by(_away.c.handle)
    )


def stood_in_for(ctx: Context, account_id: str, deputy_id: str) -> list[str]:
    """Lists the emails of the people whose deputy someone is now."""
    rows = ctx.db.execute(current_absences(ctx, account_id).where(absences.c.deputy_id == deputy_id))
    return [row.person for row in rows]
