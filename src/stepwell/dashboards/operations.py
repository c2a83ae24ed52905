"""The operations on dashboards. Sharing one shares its definition; the numbers are each viewer's own."""

from typing import Annotated, Any, NotRequired

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from stepwell.core import limits
from stepwell.core.clock import format_time
from stepwell.core.errors import Problem, invalid, not_found, over_limit
from stepwell.core.ids import new_id
from stepwell.core.jsondata import Json, JsonObject, require_size, size
from stepwell.core.messages import InvalidValue, Message, message_of
from stepwell.core.shapes import Id, Name, Shape
from stepwell.core.text import fold, hint
from stepwell.dashboards.definitions import DashboardDocument, DashboardFilter, Tile
from stepwell.dashboards.ranges import range_conditions
from stepwell.dashboards.tables import dashboards
from stepwell.dashboards.tiles import TileView, compute, unavailable
from stepwell.dashboards.validation import dashboard_problems, tile_problems
from stepwell.db.database import lock, upsert
from stepwell.db.schema import Row
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.operations.paging import Page, Paged, page_end, read_cursor
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.operations.texts import Editable, forget_texts, only_version
from stepwell.records.access.filters import field_problems, filter_problems, predicate
from stepwell.records.access.rights import Rights, View
from stepwell.records.entities.documents import Condition, Filter
from stepwell.records.query import budget
from stepwell.records.types.base import Field as RecordField

DASHBOARD_BYTES = 16 * limits.KIB
_SUGGESTIONS = 200
_LONGEST_SUGGESTION = 200
_Usable = dict[str, tuple[View, RecordField]]
"""The filters whose field the viewer can read, by name."""


class SaveDashboard(Shape):
    dashboard: DashboardDocument
    replaces: Replaces = None


class SavedDashboard(TypedDict):
    dashboard_id: str
    key: str
    changed: bool


@operation("POST /dashboards", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def save_dashboard(ctx: Context, args: SaveDashboard) -> SavedDashboard:
    """Define a dashboard, or replace the one that has this key. Confirm with your user first."""
    key, account_id = args.dashboard.key, ctx.caller.account_id
    document = args.dashboard.model_dump(mode="json", exclude_defaults=True)
    require_size(document, "The dashboard")
    if problems := [each.under("dashboard") for each in dashboard_problems(Rights.of(ctx), args.dashboard)]:
        raise invalid("the dashboard", problems)
    lock(ctx.db, "dashboard", account_id, key)
    old = next(iter(_shared(ctx, dashboards.c.key == key)), None)
    require_unchanged(args.replaces, old.document if old else {})
    dashboard_id, changed = (old.id, old.document != document) if old else (new_id(), True)
    if changed:
        row = {"account_id": account_id, "key": key, "document": document, "updated_at": ctx.now}
        upsert(ctx.db, dashboards, id=dashboard_id, **row)
    return {"dashboard_id": dashboard_id, "key": key, "changed": changed}


class DashboardRef(Shape):
    dashboard_id: Annotated[Id, Field(description="A dashboard's id or key, from list_dashboards.")]


class DashboardDefinition(TypedDict):
    dashboard_id: str
    dashboard: dict[str, Any]


@operation("GET /dashboards/{dashboard_id}/definition", needs="admin")
def get_dashboard_definition(ctx: Context, args: DashboardRef) -> DashboardDefinition:
    """Read a dashboard's saved definition, in the form that save_dashboard takes."""
    row = _one(ctx, args.dashboard_id)
    return {"dashboard_id": row.id, "dashboard": row.document}


class DeletedDashboard(TypedDict):
    dashboard_id: str


@operation("DELETE /dashboards/{dashboard_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def delete_dashboard(ctx: Context, args: DashboardRef) -> DeletedDashboard:
    """Delete a dashboard. No record is touched. Confirm with your user first."""
    row = _one(ctx, args.dashboard_id)
    lock(ctx.db, "dashboard", row.account_id, row.key)
    ctx.db.execute(dashboards.delete().where(dashboards.c.id == row.id))
    forget_texts(ctx, "dashboard", row.key)
    return {"dashboard_id": row.id}


def _versions(ctx: Context, key: str) -> list[str]:
    return only_version(ctx, next((row.document for row in _shared(ctx, dashboards.c.key == key)), None))


EDITABLE = Editable(save_dashboard, "key", _versions)


class DashboardSummary(TypedDict):
    dashboard_id: str
    key: str
    name: str
    description: str | None
    updated_at: str


class Dashboards(Page):
    dashboards: list[DashboardSummary]


@operation("GET /dashboards", mcp="listed")
def list_dashboards(ctx: Context, args: Paged) -> Dashboards:
    """List the dashboards shared with you. If not `complete`, say it is partial."""
    rows = _shared(ctx, dashboards.c.key > (read_cursor(args, str) or ""))
    summaries: list[DashboardSummary] = [
        {
            "dashboard_id": row.id,
            "key": row.key,
            "name": row.document["name"],
            "description": row.document.get("description"),
            "updated_at": format_time(row.updated_at),
        }
        for row in rows[: args.limit]
    ]
    return {"dashboards": summaries, **page_end(ctx, summaries[-1]["key"] if rows[args.limit :] else None)}


class GetDashboard(DashboardRef):
    filter_values: dict[str, Any] | None = None
    """By the name of its `filters`: a value, a list, or for dates and times {"from": "2026-12-01", "to":
    "$today"}."""
    tile_ids: Annotated[list[Name], Field(min_length=1, max_length=200)] | None = None
    """Only these tiles, with no omissions."""


class FilterView(TypedDict):
    name: str
    type: str
    options: NotRequired[list[str] | None]
    """Outside MCP: a choice's values."""
    references: NotRequired[str | None]
    """Outside MCP: the key of a reference's entity, if the caller has access to it."""
    suggestions: NotRequired[list[str]]
    """For the pages: some of the texts that readable records hold."""


class DashboardView(TypedDict):
    dashboard_id: str
    name: str
    description: str | None
    timezone: str
    filters: list[FilterView]
    filter_values: dict[str, Any]
    tiles: list[TileView]
    omissions: list[str]
    omitted_count: int
    read_omitted: NotRequired[JsonObject]
    """The call that gives the omitted tiles."""


@operation("GET /dashboards/{dashboard_id}", mcp="listed")
def get_dashboard(ctx: Context, args: GetDashboard) -> DashboardView:
    """Compute a dashboard's tiles from the records that you may read. `available: false` means no access, not
    zero: say so. If `omitted_count` is above 0, or a tile is not `complete`, say it is partial."""
    row, rights = _one(ctx, args.dashboard_id), Rights.of(ctx)
    document = DashboardDocument.model_validate(row.document)
    usable = _usable_filters(rights, document)
    values = _filter_values(document, usable, args.filter_values or {})
    conditions = {
        name: _conditions(field, _as_stored(view, field, values[name]), document.timezone)
        for name, (view, field) in usable.items()
        if name in values
    }
    given = [each for each in document.filters if each.name in values]
    chosen = _chosen(document, args.tile_ids)
    tiles = {tile.id: _tile(rights, tile, given, conditions, document.timezone) for tile in chosen}
    filters = [_filter_view(name, view, field) for name, (view, field) in usable.items()]

    def build(ids: list[str], omissions: list[str], omitted_count: int) -> DashboardView:
        return {
            "dashboard_id": row.id,
            "name": document.name,
            "description": document.description,
            "timezone": document.timezone,
            "filters": filters,
            "filter_values": values,
            "tiles": [tiles[each] for each in ids],
            "omissions": omissions,
            "omitted_count": omitted_count,
        }

    if ctx.caller.channel != "mcp" or args.tile_ids:
        return build(list(tiles), [], 0)
    if size(result := budget.within(DASHBOARD_BYTES, tiles, build)) > DASHBOARD_BYTES:
        raise over_limit(
            "dashboards.too_large",
            "Even without tiles the result is over the limit of 16 KiB. Send fewer values.",
        )
    kept = {each["id"] for each in result["tiles"]}
    if omitted := [each for each in tiles if each not in kept]:
        arguments = args.model_dump(exclude_none=True) | {"tile_ids": omitted}
        result["read_omitted"] = {"tool": "get_dashboard", "arguments": arguments}
    return result


def _chosen(document: DashboardDocument, tile_ids: list[str] | None) -> list[Tile]:
    known = [tile.id for tile in document.tiles]
    if unknown := [each for each in tile_ids or () if each not in known]:
        raise not_found("tile", hint(unknown[0], known))
    return [tile for tile in document.tiles if not tile_ids or tile.id in tile_ids]


def _shared(ctx: Context, where: sa.ColumnElement[bool]) -> list[Row]:
    query = sa.select(dashboards).where(dashboards.c.account_id == ctx.caller.account_id, where)
    return [
        row
        for row in ctx.db.execute(query.order_by(dashboards.c.key))
        if (roles := row.document.get("shared_with")) is None
        or ctx.caller.is_admin
        or ctx.caller.roles & set(roles)
    ]


def _one(ctx: Context, id_or_key: str) -> Row:
    if rows := _shared(ctx, (dashboards.c.id == id_or_key) | (dashboards.c.key == id_or_key)):
        return rows[0]
    raise not_found("dashboard", "list_dashboards shows those that are shared with you.")


def _usable_filters(rights: Rights, document: DashboardDocument) -> _Usable:
    return {
        each.name: (view, view.field(each.field, ()))
        for each in document.filters
        if (view := rights.readable(each.entity)) and not field_problems(view, each.field, ())
    }


def _filter_view(name: str, view: View, field: RecordField) -> FilterView:
    rights = view.rights
    shown: FilterView = {"name": name, "type": field.type.name}
    if rights.ctx.caller.channel == "mcp":
        return shown
    references = field.target if field.target and rights.find(field.target) else None
    if rights.ctx.caller.channel == "web" and "suggestions" in field.type.uses:
        value = view.value(field)
        short = view.select(value.label("value")).where(sa.func.length(value) <= _LONGEST_SUGGESTION)
        shown["suggestions"] = sorted(rights.ctx.db.scalars(short.distinct().limit(_SUGGESTIONS)))
    return {**shown, "options": list(field.options) or None, "references": references}


def _conditions(field: RecordField, value: Json, zone: str) -> list[Condition]:
    if isinstance(value, dict) and "time" in field.type.uses:
        return range_conditions(field, value, zone)
    return [Condition(field=field.name, op="in" if isinstance(value, list) else "eq", value=value)]


def _as_stored(view: View, field: RecordField, value: Json) -> Json:
    """Replaces a text that no record holds by those that differ from it only in case and accents."""
    if not (isinstance(value, str) and "suggestions" in field.type.uses):
        return value
    begins = Condition(field=field.name, op="starts_with", value=value)
    alike = predicate(view, Filter(field_filters=[begins]), ())
    texts = view.select(view.value(field).label("text")).where(alike).distinct().subquery()
    shortest = sa.select(texts.c.text).order_by(sa.func.length(texts.c.text)).limit(_SUGGESTIONS)
    spellings = sorted(text for text in view.db.scalars(shortest) if fold(text) == fold(value))
    return value if value in spellings else spellings or value


def _filter_values(document: DashboardDocument, usable: _Usable, sent: JsonObject) -> JsonObject:
    """Validates the filter values, and returns those that are set. Null and empty text are unset."""
    known = {each.name for each in document.filters}
    values = {name: value for name, value in sent.items() if value not in (None, "")}
    problems = []
    for name in list(sent)[: limits.LISTED_PROBLEMS]:
        at = ("filter_values", name)
        if name not in known:
            message = Message(
                "dashboards.no_filter",
                "the dashboard has no such filter. {advice}",
                advice=hint(name, usable),
            )
            problems.append(Problem(at, message))
        elif name in values and name in usable:
            view, field = usable[name]
            try:
                narrowing = Filter(field_filters=_conditions(field, values[name], document.timezone))
                problems += [Problem(at, each.message) for each in filter_problems(view, narrowing, ())]
            except InvalidValue as error:
                problems.append(Problem(at, message_of(error)))
    if problems:
        raise invalid("the filter values", problems)
    return values


def _tile(
    rights: Rights, tile: Tile, given: list[DashboardFilter], by_filter: dict[str, list[Condition]], zone: str
) -> TileView:
    """Computes a tile within the `given` filters on its entity. Only the usable ones are in `by_filter`."""
    view = rights.readable(tile.entity)
    if view is None or any(tile_problems(view, tile)):
        return unavailable(tile)
    narrowing = [each.name for each in given if rights.model.entity(each.entity) is view.entity]
    if not all(name in by_filter for name in narrowing):
        return unavailable(tile)
    computed = compute(view, tile, [each for name in narrowing for each in by_filter[name]], zone)
    ignored = [each.name for each in given if each.name not in narrowing]
    return {**computed, "ignores_filters": ignored} if ignored else computed
