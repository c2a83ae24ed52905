"""Validates a dashboard against some rights: its author's when it is saved, and a viewer's for each tile."""

from collections.abc import Iterator

from stepwell.core.errors import Problem
from stepwell.core.messages import Message
from stepwell.dashboards.definitions import DashboardDocument, Tile
from stepwell.identity.roles import unknown_roles
from stepwell.records.access.filters import field_problems, filter_problems
from stepwell.records.access.rights import Rights, View
from stepwell.records.types.base import Use

_USES: dict[str, tuple[Use, ...]] = {
    "sum": ("sum",),
    "avg": ("sum",),
    "min": ("sum", "time"),
    "max": ("sum", "time"),
}


def dashboard_problems(rights: Rights, document: DashboardDocument) -> Iterator[Problem]:
    ctx = rights.ctx
    yield from unknown_roles(ctx.db, ctx.caller.account_id, document.shared_with or (), ("shared_with",))
    yield from _repeats("filters", "name", [each.name for each in document.filters])
    yield from _repeats("tiles", "id", [each.id for each in document.tiles])
    for index, each in enumerate(document.filters):
        if (view := rights.find(each.entity)) is None:
            yield rights.unknown(each.entity, ("filters", index, "entity"))
        else:
            yield from field_problems(view, each.field, ("filters", index, "field"))
    for index, tile in enumerate(document.tiles):
        if (view := rights.find(tile.entity)) is None:
            yield rights.unknown(tile.entity, ("tiles", index, "entity"))
        else:
            yield from (problem.under("tiles", index) for problem in tile_problems(view, tile))


def tile_problems(view: View, tile: Tile) -> Iterator[Problem]:
    measure, group_by = tile.measure, tile.group_by
    if measure.field is not None:
        yield from field_problems(view, measure.field, ("measure", "field"), *_USES.get(measure.op, ()))
    elif measure.op != "count":
        message = Message("dashboards.needs_field", "is required for {op}", op=measure.op)
        yield Problem(("measure", "field"), message)
    if group_by is None:
        if tile.kind != "number":
            message = Message("dashboards.needs_group_by", "is required for a {kind} tile", kind=tile.kind)
            yield Problem(("group_by",), message)
    elif tile.kind == "number":
        yield Problem.at(
            ("group_by",),
            "dashboards.number_is_grouped",
            "a number tile has one value; remove this, or use bar, line or table",
        )
    else:
        uses: list[Use] = ["time"] if group_by.bucket else []
        yield from field_problems(view, group_by.field, ("group_by", "field"), *uses)
    yield from filter_problems(view, tile.filter, ("filter",))


def _repeats(part: str, key: str, names: list[str]) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if name in names[:index]:
            message = Message("dashboards.repeated_name", '"{name}" is used twice; rename one', name=name)
            yield Problem((part, index, key), message)
