"""The operation that imports a file: it plans in a snapshot, then saves in one short transaction."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, NotRequired

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core import clock, limits
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, conflict, sendable, stale
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id
from stepwell.db.database import is_transaction_conflict
from stepwell.db.postgres import allow_pauses
from stepwell.identity.callers import load_caller
from stepwell.operations.context import Context
from stepwell.operations.files import Transfer, Upload
from stepwell.operations.operation import Idempotency, operation
from stepwell.records.access.rights import Rights, View
from stepwell.records.transfer import workbooks
from stepwell.records.transfer.header import find_header
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.planning import Plan, PreviewRow
from stepwell.records.transfer.saving import Saver, StalePlan
from stepwell.records.transfer.sheets import Sheet, large_file
from stepwell.records.transfer.staging import open_stage
from stepwell.records.transfer.text_files import open_text
from stepwell.records.types.registry import RECORD_ID

_TRIES = 4


class ImportRecords(ImportOptions):
    entity_id: Id
    digest: Id | None = None
    """The `digest` of a dry run. The import is refused if it would now make other changes."""


class ColumnReport(TypedDict):
    column: str
    field: str
    read_as: str | None
    """What was assumed in reading its cells, such as the decimal mark, date order or time zone."""


class Report(TypedDict):
    entity_id: str
    dry_run: bool
    created: int
    updated: int
    unchanged: int
    repeated: NotRequired[bool]
    """The idempotency key was used before. The counts are of that import, and the rest is left out."""
    format: NotRequired[str]
    encoding: NotRequired[str | None]
    accented: NotRequired[list[str]]
    """The first words that depend on the encoding, as they were read."""
    sheet: NotRequired[str | None]
    header_line: NotRequired[int]
    columns: NotRequired[list[ColumnReport]]
    left_out: NotRequired[list[str]]
    """The columns that match no field."""
    total_lines: NotRequired[list[int]]
    """The lines that are left out because they add up the rows above."""
    preview: NotRequired[list[PreviewRow]]
    """A dry run's first rows that change a record, and its first that add one."""
    digest: NotRequired[str]
    """Stands for the changes that a dry run found."""


def _replay(ctx: Context, args: ImportRecords, kept: JsonObject) -> JsonObject:
    Rights.of(ctx).view(args.entity_id)
    return {**kept, "repeated": True}


def _writable(ctx: Context, args: ImportRecords) -> View:
    view = replace(Rights.of(ctx), source={"kind": "import"}).view(args.entity_id)
    if not view.can("update"):
        view.require("create")
    return view


@operation(
    "POST /entities/{entity_id}/import",
    idempotency=Idempotency(
        ("entity_id", "dry_run", "created", "updated", "unchanged"), _replay, exempt=lambda args: args.dry_run
    ),
    file=Upload(limits.IMPORT_BYTES, _writable),
    mcp="never",
)
def import_records(transfer: Transfer, args: ImportRecords) -> Report:
    """Create and update records from a CSV, TSV, XLSX or JSON Lines file of up to 200 MiB, which is the
    request's body. Either every row is saved or none is."""
    with _open_sheets(transfer.file, args) as sheets:
        for _ in range(_TRIES):
            transfer = replace(transfer, caller=transfer.services.read(_reload_caller, transfer.caller))
            try:
                return _Attempt(transfer, args).run(sheets)
            except StalePlan:
                pass
            except sa.exc.DBAPIError as error:
                if not is_transaction_conflict(error):
                    raise
    raise conflict(
        "import.kept_changing",
        "Nothing was imported: others kept changing the same records while the file was read. Try again.",
    )


@dataclass(frozen=True)
class _Attempt:
    transfer: Transfer
    args: ImportRecords

    def run(self, sheets: list[Sheet]) -> Report:
        services, database = self.transfer.services, self.transfer.services.database
        entity = services.read(lambda ctx: _writable(ctx, self.args).entity, self.transfer.caller)
        with open_stage(database, entity) as stage:
            with database.read() as db:
                allow_pauses(db)
                view = _writable(self._context(db), self.args)
                if view.entity.document != entity.document:
                    raise StalePlan
                header = find_header(sheets, view.fields | {RECORD_ID.name: RECORD_ID}, self.args.sheet)
                plan = Plan(view, header, self.args, stage)
                plan.make(self.transfer.progress)
            if not self._check(plan):
                return _report(plan, self.args)
            report, after_commit = self._save(plan)
        for callback in after_commit:
            callback()
        return report

    def _check(self, plan: Plan) -> bool:
        self.transfer.progress("Checking", None)
        with plan.stage.reading() as db:
            saver = self._saver(plan, self._context(db))
            saver.find_repeats()
            saver.find_clashes()
            plan.faults.raise_any()
            changing = plan.counts["create"] + plan.counts["update"]
            if self.args.fire_triggers and changing > limits.BATCH_RECORDS:
                raise large_file(
                    "import.too_many_for_triggers",
                    "The file changes {count:,} records, and the limit with triggers is {limit:,}.",
                    count=changing,
                    limit=limits.BATCH_RECORDS,
                )
            return saver.has_rules if self.args.dry_run else bool(changing or self.transfer.deduplicate)

    def _save(self, plan: Plan) -> tuple[Report, list[Callable[[], None]]]:
        def save(ctx: Context) -> Report:
            if self.args.digest not in (None, plan.digest.hexdigest()):
                raise stale(
                    "import.preview_outdated",
                    "Nothing was imported: the records or the file have changed since the preview.",
                )
            saver = self._saver(plan, ctx)
            saver.write()
            if self.args.fire_triggers and not self.args.dry_run:
                saver.announce()
            return _report(plan, self.args)

        self.transfer.progress("Checking grants" if self.args.dry_run else "Saving", None)
        with plan.stage.writing() as db:
            ctx = self._context(db)
            report = self.transfer.save(ctx, partial(save, ctx))
            if self.args.dry_run:
                db.rollback()
        return report, ctx.after_commit

    def _saver(self, plan: Plan, ctx: Context) -> Saver:
        if _reload_caller(ctx) != self.transfer.caller:
            raise StalePlan
        return Saver(plan, _writable(ctx, self.args))

    def _context(self, db: sa.Connection) -> Context:
        return Context(db, self.transfer.caller, self.transfer.services, clock.now())


def _reload_caller(ctx: Context) -> Caller:
    """Loads the caller afresh, since an import takes long enough for their roles to change."""
    if (now := load_caller(ctx.db, ctx.caller.id, ctx.caller.channel)) is None:
        message = Message("import.access_withdrawn", "Nothing was imported: your access has been withdrawn.")
        raise Refusal("UNAUTHENTICATED", message)
    return replace(now, client=ctx.caller.client)


def _open_sheets(file: IO[bytes], options: ImportOptions) -> AbstractContextManager[list[Sheet]]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if file.read(4) in workbooks.OPENINGS:
        return workbooks.open_workbook(file, size)
    return open_text(file, size, options)


def _report(plan: Plan, args: ImportRecords) -> Report:
    header = plan.header
    report: Report = {
        "entity_id": plan.view.entity.id,
        "dry_run": args.dry_run,
        "created": plan.counts["create"],
        "updated": plan.counts["update"],
        "unchanged": plan.counts["unchanged"],
        "format": header.sheet.format,
        "encoding": header.sheet.encoding,
        "accented": [sendable(word) for word in header.sheet.accented],
        "total_lines": plan.total_lines,
        "sheet": header.sheet.name,
        "header_line": header.line,
        "columns": [
            {"column": sendable(column.name), "field": name, "read_as": column.read_as}
            for name, column in plan.columns.items()
        ],
        "left_out": [sendable(name) for name in header.left_out],
    }
    if args.dry_run:
        report["preview"], report["digest"] = plan.preview, plan.digest.hexdigest()
    return report
