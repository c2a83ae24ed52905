"""What is wrong with a dashboard for some rights: a fault when it is saved, or a tile that a viewer lacks."""

from collections.abc import Iterator

from stepwell.core.errors import Path, Problem
from stepwell.core.text import hint
from stepwell.dashboards.definitions import DashboardDocument, Tile
from stepwell.identity.roles import unknown_roles
from stepwell.records.access.filters import filter_problems
from stepwell.records.access.rights import Rights, View
from stepwell.records.types.base import NUMERIC, SYSTEM_FIELDS, TIMES

_MEASURABLE = {"sum": NUMERIC, "avg": NUMERIC, "min": (*NUMERIC, *TIMES), "max": (*NUMERIC, *TIMES)}


def dashboard_problems(rights: Rights, document: DashboardDocument) -> Iterator[Problem]:
    ctx = rights.ctx
    yield from unknown_roles(ctx.db, ctx.caller.account_id, document.shared_with or (), ("shared_with",))
    yield from _repeats("filters", "name", [each.name for each in document.filters])
    yield from _repeats("tiles", "id", [each.id for each in document.tiles])
    for index, each in enumerate(document.filters):
        if (view := rights.find(each.entity)) is None:
            yield _no_entity(rights, each.entity, ("filters", index))
        else:
            yield from field_problems(view, each.field, ("filters", index, "field"))
    for index, tile in enumerate(document.tiles):
        if (view := rights.find(tile.entity)) is None:
            yield _no_entity(rights, tile.entity, ("tiles", index))
        else:
            yield from (problem.under("tiles", index) for problem in tile_problems(view, tile))


def tile_problems(view: View, tile: Tile) -> Iterator[Problem]:
    measure, group_by = tile.measure, tile.group_by
    if measure.field is not None:
        yield from field_problems(view, measure.field, ("measure", "field"), _MEASURABLE.get(measure.op))
    elif measure.op != "count":
        yield Problem(("measure", "field"), f"is required for {measure.op}")
    if group_by is None:
        if tile.kind != "number":
            yield Problem(("group_by",), f"is required for a {tile.kind} tile")
    elif tile.kind == "number":
        yield Problem(("group_by",), "a number tile has one value; remove this, or use bar, line or table")
    else:
        types = TIMES if group_by.bucket else None
        yield from field_problems(view, group_by.field, ("group_by", "field"), types)
    yield from filter_problems(view, tile.filter, ("filter",))


def field_problems(view: View, name: str, at: Path, types: tuple[str, ...] | None = None) -> list[Problem]:
    field = view.fields.get(name) or SYSTEM_FIELDS.get(name)
    if field is None:
        return [view.unknown(name, at, SYSTEM_FIELDS)]
    if types and field.type not in types:
        return [Problem(at, f"{name} is of type {field.type}, and this needs one of {', '.join(types)}")]
    if field.type == "json":
        return [Problem(at, f"{name} is JSON, which a dashboard cannot use")]
    return []


def _no_entity(rights: Rights, key: str, at: Path) -> Problem:
    return Problem((*at, "entity"), f'there is no entity "{key}". {hint(key, rights.model.entities)}')


def _repeats(part: str, key: str, names: list[str]) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if name in names[:index]:
            yield Problem((part, index, key), f'"{name}" is used twice; rename one')
