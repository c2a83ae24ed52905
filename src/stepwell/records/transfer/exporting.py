"""An export. The command line, REST and the pages all call `export_file`."""

from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.caller import Caller
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import Id, Shape
from stepwell.operations.arguments import read_arguments
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import operation
from stepwell.records.access import filters
from stepwell.records.access.rights import Predicate, Rights, View
from stepwell.records.entities.documents import Filter
from stepwell.records.transfer.matching import RECORD_ID
from stepwell.records.transfer.planning import CHUNK_ROWS, Progress
from stepwell.records.transfer.staging import allow_pauses
from stepwell.records.transfer.writers import Heading, write_csv, write_xlsx
from stepwell.records.types.base import Field
from stepwell.records.types.values import to_wire

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class ExportRecords(Shape):
    entity_id: Id
    format: Literal["csv", "xlsx"] = "csv"
    filter: Filter | None = None


class Exported(TypedDict):
    entity_id: str
    key: str
    format: str
    exported: int


@operation(None, mcp="never")
def export_records(ctx: Context, args: ExportRecords) -> Exported:
    """Download the records and fields that you can read, as CSV or XLSX."""
    view, wanted = _selection(ctx, args)
    count = ctx.db.execute(view.select(sa.func.count()).where(wanted)).scalar_one()
    return {"entity_id": view.entity.id, "key": view.entity.key, "format": args.format, "exported": count}


def export_file(
    services: Services,
    caller: Caller,
    arguments: JsonObject,
    out: IO[bytes],
    progress: Progress = lambda stage, share: None,
) -> Exported:
    """`arguments` are those of `ExportRecords`. The file is one snapshot, written a part at a time."""
    args, _ = read_arguments(export_records, arguments)

    def write(ctx: Context) -> Exported:
        allow_pauses(ctx.db)
        result = export_records(ctx, args)
        view, wanted = _selection(ctx, args)
        headings = [Heading(field.name, field.type, field.scale) for field in view.fields.values()]
        if with_ids := _needs_ids(view, wanted):
            headings.append(Heading(RECORD_ID, "text"))
        chunks = _reported(_chunks(view, wanted, with_ids), result["exported"], progress)
        if args.format == "csv":
            write_csv(out, headings, chunks)
        else:
            write_xlsx(out, view.entity.key, headings, chunks)
        return result

    return services.read(write, caller)


def _selection(ctx: Context, args: ExportRecords) -> tuple[View, Predicate]:
    view = Rights.of(ctx).view(args.entity_id)
    view.require("read")
    return view, filters.predicate(view, args.filter, ("filter",))


def _needs_ids(view: View, wanted: Predicate) -> bool:
    if (key_field := view.entity.key_field) is None:
        return True
    keyless = view.select(view.table.c.n).where(wanted, view.value(key_field).is_(None))
    return view.rights.ctx.db.scalar(keyless.limit(1)) is not None


def _chunks(view: View, wanted: Predicate, with_ids: bool) -> Iterator[list[list[Json]]]:
    fields, n = list(view.fields.values()), view.table.c.n
    query = view.select(n, *map(view.value, fields)).where(wanted).order_by(n)
    with view.rights.ctx.db.execute(query.execution_options(yield_per=CHUNK_ROWS)) as result:
        for chunk in result.partitions():
            ns, *stored = zip(*chunk, strict=True)
            columns = [
                _on_the_wire(view, field, values) for field, values in zip(fields, stored, strict=True)
            ]
            if with_ids:
                columns.append([view.rights.model.record_id(view.entity, each) for each in ns])
            yield [list(row) for row in zip(*columns, strict=True)]


def _on_the_wire(view: View, field: Field, values: Sequence[Any]) -> list[Json]:
    if field.target is None:
        return [to_wire(field, value) for value in values]
    model, ns = view.rights.model, set(values) - {None}
    names: dict[int, Json] = {n: model.record_id(model.entities[field.target], n) for n in ns}
    target = view.rights.find(field.target)
    if target and (key_field := target.entity.key_field):
        keys = target.select(target.table.c.n, target.value(key_field)).where(target.table.c.n.in_(ns))
        for n, key in view.rights.ctx.db.execute(keys):
            if key is not None:
                names[n] = to_wire(key_field, key)
    return [names.get(n) for n in values]


def _reported(
    chunks: Iterator[list[list[Json]]], total: int, progress: Progress
) -> Iterator[list[list[Json]]]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        progress("Exporting", done / total)
