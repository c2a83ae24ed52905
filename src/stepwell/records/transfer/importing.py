"""An import from start to end. The command line, REST and the pages all call `import_file`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BufferedIOBase
from typing import IO, NotRequired, cast

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core import clock, limits
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, sendable
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Id
from stepwell.db.database import is_transaction_conflict
from stepwell.identity.callers import load_caller
from stepwell.operations import ledger
from stepwell.operations.arguments import read_arguments
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import Idempotency, operation
from stepwell.records.access.rights import Rights, View
from stepwell.records.transfer import workbooks
from stepwell.records.transfer.header import find_header
from stepwell.records.transfer.matching import RECORD_ID
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.planning import Plan, PreviewRow, Progress
from stepwell.records.transfer.saving import Overtaken, Saver
from stepwell.records.transfer.sheets import Sheet, require_size, too_large
from stepwell.records.transfer.staging import allow_pauses, open_stage
from stepwell.records.transfer.text_files import open_text

_TRIES = 4


class ImportRecords(ImportOptions):
    entity_id: Id


class _WithFile(ImportRecords):
    """What an idempotency key stands for."""

    sha256: str


class ColumnReport(TypedDict):
    column: str
    field: str
    read_as: str | None
    """The decimal mark, date order or time zone that its cells were read with, where that matters."""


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
    sheet: NotRequired[str | None]
    header_line: NotRequired[int]
    columns: NotRequired[list[ColumnReport]]
    left_out: NotRequired[list[str]]
    """The columns that match no field."""
    preview: NotRequired[list[PreviewRow]]
    """The first rows of a dry run."""


class _NotYet(Exception):
    pass


def _read_again(ctx: Context, args: ImportRecords, kept: JsonObject) -> JsonObject:
    Rights.of(ctx).view(args.entity_id)
    return {**kept, "repeated": True}


_IDEMPOTENCY = Idempotency(("entity_id", "dry_run", "created", "updated", "unchanged"), _read_again)


@operation(None, idempotency=_IDEMPOTENCY, mcp="never")
def import_records(ctx: Context, args: ImportRecords) -> Report:
    """Create and update records from a CSV, TSV, XLSX or JSON Lines file of up to 200 MiB, which is the
    request's body. Either every row is saved or none is."""
    # The work needs a file, so this handler only tells the ledger that it is still to do.
    raise _NotYet


def check_import(services: Services, caller: Caller, arguments: JsonObject) -> None:
    """Raises the refusals that do not depend on the file, so that nobody uploads in vain."""
    args, _ = read_arguments(import_records, arguments)
    services.read(lambda ctx: _writable(ctx, args.entity_id), caller)


def import_file(
    services: Services,
    caller: Caller,
    arguments: JsonObject,
    file: IO[bytes],
    progress: Progress = lambda stage, share: None,
) -> Report:
    """`arguments` are those of `ImportRecords`, and perhaps an idempotency key. `file` must be seekable."""
    args, key = read_arguments(import_records, arguments)
    require_size(size := file.seek(0, 2))
    if args.dry_run:
        key = None
    if key is not None:
        file.seek(0)
        digest = hashlib.file_digest(cast(BufferedIOBase, file), "sha256")
        args = _WithFile(**args.as_json(), sha256=digest.hexdigest())
        with suppress(_NotYet):
            repeat: Report = services.write(
                lambda ctx: ledger.once(ctx, import_records, _IDEMPOTENCY, args, key), caller
            )
            return repeat
    check_import(services, caller, arguments)
    with _open_sheets(file, size, args) as sheets:
        for _ in range(_TRIES):
            caller = services.read(_as_of_now, caller)
            try:
                return _Attempt(services, caller, args, key, progress).run(sheets)
            except Overtaken:
                pass
            except sa.exc.DBAPIError as error:
                if not is_transaction_conflict(error):
                    raise
    raise Refusal(
        "CONFLICT",
        "Nothing was imported: others kept changing the same records while the file was read. Try again.",
    )


@dataclass(frozen=True)
class _Attempt:
    services: Services
    caller: Caller
    args: ImportRecords
    key: str | None
    progress: Progress

    def run(self, sheets: list[Sheet]) -> Report:
        database = self.services.database
        entity = self.services.read(lambda ctx: _writable(ctx, self.args.entity_id).entity, self.caller)
        with open_stage(database, entity) as stage:
            with database.read() as db:
                allow_pauses(db)
                view = _writable(self._context(db), entity.id)
                if view.entity.document != entity.document:
                    raise Overtaken
                titles = {name: field.title for name, field in view.fields.items()}
                header = find_header(sheets, titles | {RECORD_ID: ""}, self.args.sheet)
                plan = Plan(view, header, self.args, stage)
                plan.make(self.progress)
            needs_writing = self._check(plan)
            return self._save(plan) if needs_writing else _report(plan, self.args)

    def _check(self, plan: Plan) -> bool:
        self.progress("Checking", None)
        with plan.stage.db.begin():
            saver = self._saver(plan, self._context(plan.stage.db))
            saver.find_repeats()
            saver.find_clashes()
            plan.faults.raise_any()
            changing = plan.counts["create"] + plan.counts["update"]
            if self.args.fire_triggers and changing > limits.BATCH_RECORDS:
                raise too_large(
                    f"The file changes {changing:,} records, and the limit with triggers is "
                    f"{limits.BATCH_RECORDS:,}."
                )
            return saver.has_rules if self.args.dry_run else bool(changing or self.key)

    def _save(self, plan: Plan) -> Report:
        def save(ctx: Context, args: ImportRecords) -> Report:
            saver = self._saver(plan, ctx)
            saver.write()
            if args.fire_triggers and not args.dry_run:
                saver.announce()
            return _report(plan, args)

        self.progress("Checking grants" if self.args.dry_run else "Saving", None)
        with plan.stage.writing() as transaction:
            ctx = self._context(plan.stage.db)
            if self.key is None:
                report = save(ctx, self.args)
            else:
                report = ledger.once(
                    ctx, replace(import_records, handler=save), _IDEMPOTENCY, self.args, self.key
                )
            if self.args.dry_run:
                transaction.rollback()
        for callback in ctx.after_commit:
            callback()
        return report

    def _saver(self, plan: Plan, ctx: Context) -> Saver:
        if _as_of_now(ctx) != self.caller:
            raise Overtaken
        return Saver(plan, _writable(ctx, self.args.entity_id))

    def _context(self, db: sa.Connection) -> Context:
        return Context(db, self.caller, self.services, clock.now())


def _as_of_now(ctx: Context) -> Caller:
    """An import takes long enough for its caller's roles to change."""
    if (now := load_caller(ctx.db, ctx.caller.id, ctx.caller.channel)) is None:
        raise Refusal("UNAUTHENTICATED", "Nothing was imported: your access has been withdrawn.")
    return replace(now, client=ctx.caller.client)


def _writable(ctx: Context, entity_id: str) -> View:
    view = Rights.of(ctx).view(entity_id)
    if not view.can("update"):
        view.require("create")
    return view


@contextmanager
def _open_sheets(file: IO[bytes], size: int, options: ImportOptions) -> Iterator[list[Sheet]]:
    file.seek(0)
    if file.read(4) in workbooks.OPENINGS:
        with workbooks.open_workbook(file, size) as sheets:
            yield sheets
    else:
        yield [open_text(file, size, options)]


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
        "sheet": header.sheet.name,
        "header_line": header.line,
        "columns": [
            {"column": sendable(column.name), "field": name, "read_as": column.read_as}
            for name, column in plan.columns.items()
        ],
        "left_out": [sendable(name) for name in header.left_out],
    }
    if args.dry_run:
        report["preview"] = plan.preview
    return report
