"""The dashboards that need a role, an entity or a field."""

from collections.abc import Iterator

import sqlalchemy as sa

from stepwell.core.messages import Message
from stepwell.dashboards.definitions import DashboardDocument
from stepwell.dashboards.tables import dashboards
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted
from stepwell.records.entities.model import current_model


def add_dashboards(ctx: Context, wanted: DependentsWanted) -> None:
    model = current_model(ctx, ctx.caller.account_id)
    query = sa.select(dashboards).filter_by(account_id=ctx.caller.account_id).order_by(dashboards.c.key)
    for row in ctx.db.execute(query).all():
        document = DashboardDocument.model_validate(row.document)
        used: set[tuple[str, str, str | None]] = {("role", each, None) for each in document.shared_with or ()}
        for id_or_key, name in _fields(document):
            if entity := model.entity(id_or_key):
                used |= {("entity", entity.key, None), ("entity", entity.key, name)}
        if (wanted.kind, wanted.id, wanted.field_name) in used:
            description = Message("dependents.dashboard", "the dashboard {name}", name=row.key)
            wanted.add("dashboard", row.key, description)


def _fields(document: DashboardDocument) -> Iterator[tuple[str, str | None]]:
    yield from ((each.entity, each.field) for each in document.filters)
    for tile in document.tiles:
        conditions = tile.filter.conditions() if tile.filter else []
        yield from ((tile.entity, each.field) for each in (tile.measure, tile.group_by, *conditions) if each)
