"""The operation that exports records. The file is one snapshot, written a part at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.jsondata import Json
from stepwell.core.shapes import Id, Shape
from stepwell.db.postgres import allow_pauses
from stepwell.db.schema import Select
from stepwell.operations.context import Context
from stepwell.operations.files import Attachment, Download, Transfer
from stepwell.operations.operation import operation
from stepwell.records.access import filters
from stepwell.records.access.relation import Predicate
from stepwell.records.access.rights import Rights, View
from stepwell.records.entities.documents import FieldNames, Filter, Sorts
from stepwell.records.query.reading import named_fields
from stepwell.records.query.searching import ordering
from stepwell.records.transfer.options import Zone
from stepwell.records.transfer.planning import CHUNK_ROWS
from stepwell.records.transfer.writers import write_csv, write_xlsx
from stepwell.records.types.base import Field, Stored
from stepwell.records.types.registry import RECORD_ID

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class ExportRecords(Shape):
    entity_id: Id
    format: Literal["csv", "xlsx"] = "csv"
    filter: Filter | None = None
    sort: Sorts | None = None
    """Oldest first unless given."""
    fields: FieldNames | None = None
    """The columns, all unless given."""
    timezone: Zone | None = None
    """The zone in which times are written. Without it they are in UTC, and in CSV as 2026-12-25T09:00:00Z."""


class Exported(TypedDict):
    entity_id: str
    key: str
    format: str
    exported: int


def _attachment(result: Exported) -> Attachment:
    name, count = f"{result['key']}.{result['format']}", str(result["exported"])
    return Attachment(name, _MEDIA_TYPES[result["format"]], {"X-Record-Count": count})


@operation(
    "GET /entities/{entity_id}/export", file=Download(tuple(_MEDIA_TYPES.values()), _attachment), mcp="never"
)
def export_records(transfer: Transfer, args: ExportRecords) -> Exported:
    """Download the records and fields that you can read, as CSV or XLSX."""

    def write(ctx: Context) -> Exported:
        allow_pauses(ctx.db)
        view = Rights.of(ctx).view(args.entity_id)
        view.require("read")
        wanted = filters.predicate(view, args.filter, ("filter",))
        count = ctx.db.execute(view.select(sa.func.count()).where(wanted)).scalar_one()
        fields = list(view.fields.values()) if args.fields is None else named_fields(view, args.fields)
        order = ordering(view, args.sort) if args.sort else [view.table.c.n.asc()]
        query = view.select(view.table.c.n, *map(view.value, fields)).where(wanted).order_by(*order)
        if view.key_field not in fields or _has_keyless(view, wanted):
            fields.append(RECORD_ID)
        zone = args.timezone or ("UTC" if args.format == "xlsx" else None)
        rows = _rows(view, query, fields, zone, lambda done: transfer.progress("Exporting", done / count))
        if args.format == "csv":
            write_csv(transfer.file, fields, zone, rows)
        else:
            write_xlsx(transfer.file, view.entity.key, fields, zone, rows)
        return {"entity_id": view.entity.id, "key": view.entity.key, "format": args.format, "exported": count}

    return transfer.services.read(write, transfer.caller)


def _has_keyless(view: View, wanted: Predicate) -> bool:
    empty = view.value(view.key_field).is_(None) if view.key_field else sa.true()
    return view.db.scalar(view.select(view.table.c.n).where(wanted, empty).limit(1)) is not None


def _rows(
    view: View, query: Select, fields: list[Field], zone: str | None, report: Callable[[int], object]
) -> Iterator[Sequence[Json]]:
    done = 0
    with view.db.execute(query.execution_options(yield_per=CHUNK_ROWS)) as result:
        for chunk in result.partitions():
            ns, *stored = zip(*chunk, strict=True)
            if fields[-1] is RECORD_ID:
                stored.append(tuple(map(view.record_id, ns)))
            columns = [_column(view, *each, zone) for each in zip(fields, stored, strict=True)]
            yield from zip(*columns, strict=True)
            done += len(chunk)
            report(done)


def _column(view: View, field: Field, stored: Sequence[Stored], zone: str | None) -> list[Json]:
    values = field.type.export(view.rights, field, stored)
    if not (zone and field.type.zoned):
        return values
    is_importable = field.name in view.fields and not view.entity.built_in
    return [value and field.type.in_zone(value, ZoneInfo(zone), is_importable) for value in values]
