"""Computing a tile from the records that its viewer can read."""

from collections import defaultdict
from datetime import date
from typing import Any, NotRequired

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.jsondata import Json, JsonObject
from stepwell.dashboards import periods
from stepwell.dashboards.definitions import Bucket, Tile
from stepwell.dashboards.measures import Aggregation, Tally
from stepwell.records.access.filters import predicate
from stepwell.records.access.rights import View
from stepwell.records.entities.documents import Condition, Filter
from stepwell.records.entities.model import DURATION
from stepwell.records.types.base import Field, Stored

_GROUPS = 20
_PERIODS = 100


class TileRow(TypedDict):
    label: Any
    """Null for the records that have no value."""
    value: Any
    filter: NotRequired[dict[str, Any] | None]
    """Outside MCP: the filter with which search_records finds this row's records, if there is one."""


class TileView(TypedDict):
    id: str
    title: str
    kind: str
    available: bool
    value: NotRequired[Any]
    rows: NotRequired[list[TileRow]]
    complete: NotRequired[bool]
    ignores_filters: NotRequired[list[str]]
    """The filters that have a value, but are on another entity."""
    entity_id: NotRequired[str]
    filter: NotRequired[dict[str, Any]]
    """Outside MCP: the filter with which search_records finds the tile's records."""
    op: NotRequired[str]
    """Outside MCP: the measure's."""
    value_type: NotRequired[str]
    """Outside MCP: `number`, `date` or `datetime`."""
    unit: NotRequired[str]
    """`seconds`, where the values are the durations of runs or tasks."""
    label_type: NotRequired[str]
    """Outside MCP: the bucket, or else the type of the field that the rows are grouped by."""


def unavailable(tile: Tile) -> TileView:
    return {"id": tile.id, "title": tile.title, "kind": tile.kind, "available": False}


def compute(view: View, tile: Tile, narrowing: list[Condition], zone: str) -> TileView:
    """Computes a tile, which must have no `tile_problems` for this view."""
    source = _Source(view, tile, narrowing)
    result: TileView = {**unavailable(tile), "available": True}
    if view.entity.built_in and tile.measure.field == DURATION and tile.measure.op != "count":
        result["unit"] = "seconds"
    if source.has_links:
        result.update({"entity_id": view.entity.id, "filter": source.filter})
        result.update({"op": tile.measure.op, "value_type": source.aggregation.value_type})
    if tile.group_by is None:
        return {**result, "value": source.aggregation.value(source.tallies(None)[0][1])}
    field, bucket = view.field(tile.group_by.field, ()), tile.group_by.bucket
    if bucket:
        rows, complete = _latest(source, field, bucket, zone, tile.limit or _PERIODS)
    else:
        rows, complete = _largest(source, field, tile.limit or _GROUPS)
    if source.has_links:
        result["label_type"] = bucket or field.type.name
    return {**result, "rows": rows, "complete": complete}


class _Source:
    """The tile's records, each as the value `g` that it is grouped by and the value `v` that is measured."""

    def __init__(self, view: View, tile: Tile, narrowing: list[Condition]) -> None:
        self.view, self._grouped_by = view, tile.group_by and tile.group_by.field
        measured = view.field(tile.measure.field, ()) if tile.measure.field else None
        self.aggregation = Aggregation(tile.measure.op, measured)
        named = {"g": self._grouped_by, "v": tile.measure.field}
        values = [view.value(view.field(name, ())).label(label) for label, name in named.items() if name]
        filters = (predicate(view, each, ()) for each in (tile.filter, Filter(field_filters=narrowing)))
        self.records = view.select(view.table.c.n, *values).where(*filters).subquery()
        self.has_links = view.rights.ctx.caller.channel != "mcp"
        own = tile.filter.as_json() if tile.filter else {}
        self.filter = _narrowed(own, [each.as_json() for each in narrowing])

    def row(self, label: Json, tally: Tally, tests: list[JsonObject] | None) -> TileRow:
        """Shows a group of the records, which `tests` of the grouping field select if any can."""
        row: TileRow = {"label": label, "value": self.aggregation.value(tally)}
        if self.has_links:
            conditions = [{"field": self._grouped_by, **test} for test in tests or ()]
            row["filter"] = None if tests is None else _narrowed(self.filter, conditions)
        return row

    def tallies(
        self, key: sa.ColumnElement[Any] | None, largest: int | None = None
    ) -> list[tuple[Stored, Tally]]:
        """Tallies each value of `key`; or only the `largest` few, in order, with ties in the key's order."""
        try:
            return self._query(key, largest, split=False)
        except sa.exc.OperationalError as error:
            if "integer overflow" not in str(error.orig):
                raise
        found = self._query(key, None, split=True)
        found.sort(key=lambda each: (each[0] is None, each[0]))
        found.sort(
            key=lambda each: ((rank := self.aggregation.rank(each[1])) is not None, rank or 0), reverse=True
        )
        return found[:largest]

    def _query(
        self, key: sa.ColumnElement[Any] | None, largest: int | None, *, split: bool
    ) -> list[tuple[Stored, Tally]]:
        columns = self.aggregation.columns(self.records.c.get("v"), split=split)
        query = sa.select(sa.null() if key is None else key, *columns).select_from(self.records)
        if key is not None:
            query = query.group_by(sa.text("1"))
            if largest:
                order = self.aggregation.rank_sql(columns).desc().nulls_last(), key.asc().nulls_last()
                query = query.order_by(*order).limit(largest)
        return [(row[0], self.aggregation.tally(row[1:])) for row in self.view.rights.ctx.db.execute(query)]


def _largest(source: _Source, field: Field, limit: int) -> tuple[list[TileRow], bool]:
    found = source.tallies(source.records.c.g, limit + 1)
    kept, rows = found[:limit], []
    shown = field.type.show(source.view.rights, field, [stored for stored, _ in kept])
    for value, (stored, tally) in zip(shown, kept, strict=True):
        if stored is None:
            rows.append(source.row(None, tally, [{"op": "is_empty"}]))
        else:
            label, operand = field.type.group(value)
            tests = None if operand is None else [{"op": "eq", "value": operand}]
            rows.append(source.row(label, tally, tests))
    return rows, len(found) <= limit


def _latest(
    source: _Source, field: Field, bucket: Bucket, zone: str, limit: int
) -> tuple[list[TileRow], bool]:
    """Returns the latest periods, and whether that is all. The database groups by day; this merges days."""
    day = field.type.local_day("g", zone)
    by_period: dict[tuple[date, date], list[Tally]] = defaultdict(list)
    undated = []
    for stored, tally in source.tallies(day):
        if stored is None:
            undated.append(source.row(None, tally, [{"op": "is_empty"}]))
        else:
            by_period[periods.period(periods.as_date(stored), bucket)].append(tally)
    rows = [
        source.row(
            periods.period_label(first, bucket),
            source.aggregation.merge(by_period[first, last]),
            [{"op": op, "value": bound} for op, bound in field.type.between(first, last, zone)],
        )
        for first, last in sorted(by_period)[-limit:]
    ]
    return (rows + undated)[:limit], len(by_period) + len(undated) <= limit


def _narrowed(filter: JsonObject, conditions: list[JsonObject]) -> JsonObject:
    if not conditions:
        return filter
    return {**filter, "field_filters": [*(filter.get("field_filters") or ()), *conditions]}
