"""The operation that exports records. The file is one snapshot, written a part at a time."""

from collections.abc import Callable, Iterator
from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.jsondata import Json
from stepwell.core.shapes import Id, Shape
from stepwell.operations.context import Context
from stepwell.operations.files import Attachment, Download, Transfer
from stepwell.operations.operation import operation
from stepwell.records.access import filters
from stepwell.records.access.relation import Predicate
from stepwell.records.access.rights import Rights, View
from stepwell.records.entities.documents import Filter
from stepwell.records.transfer.planning import CHUNK_ROWS
from stepwell.records.transfer.staging import allow_pauses
from stepwell.records.transfer.writers import write_csv, write_xlsx
from stepwell.records.types.registry import RECORD_ID

_MEDIA_TYPES = {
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
        with_ids = _needs_ids(view, wanted)
        fields = [*view.fields.values(), *([RECORD_ID] if with_ids else [])]
        chunks = _chunks(view, wanted, with_ids, lambda done: transfer.progress("Exporting", done / count))
        if args.format == "csv":
            write_csv(transfer.file, fields, chunks)
        else:
            write_xlsx(transfer.file, view.entity.key, fields, chunks)
        return {"entity_id": view.entity.id, "key": view.entity.key, "format": args.format, "exported": count}

    return transfer.services.read(write, transfer.caller)


def _needs_ids(view: View, wanted: Predicate) -> bool:
    if (key_field := view.entity.key_field) is None:
        return True
    keyless = view.select(view.table.c.n).where(wanted, view.value(key_field).is_(None))
    return view.db.scalar(keyless.limit(1)) is not None


def _chunks(
    view: View, wanted: Predicate, with_ids: bool, report: Callable[[int], object]
) -> Iterator[list[list[Json]]]:
    fields, n, done = list(view.fields.values()), view.table.c.n, 0
    query = view.select(n, *map(view.value, fields)).where(wanted).order_by(n)
    with view.db.execute(query.execution_options(yield_per=CHUNK_ROWS)) as result:
        for chunk in result.partitions():
            ns, *stored = zip(*chunk, strict=True)
            columns = [
                field.type.export(view.rights, field, values)
                for field, values in zip(fields, stored, strict=True)
            ]
            if with_ids:
                columns.append([view.record_id(each) for each in ns])
            yield [list(row) for row in zip(*columns, strict=True)]
            report(done := done + len(chunk))
