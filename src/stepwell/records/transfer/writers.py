"""Writing CSV and XLSX so that no cell is a formula, and an import reads each value back as it was."""

import codecs
import csv
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO

from stepwell.core.errors import over_limit
from stepwell.core.jsondata import Json
from stepwell.records.transfer.escaping import escape, escape_if_needed
from stepwell.records.types.base import Field

_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
Rows = Iterable[Sequence[Json]]


def write_csv(out: IO[bytes], fields: Sequence[Field], zone: str | None, rows: Rows) -> None:
    """Writes CSV with a byte-order mark, without which Excel does not take it for UTF-8."""
    text = codecs.getwriter("utf-8-sig")(out)
    header = [f"{field.name} ({zone})" if zone and field.type.zoned else field.name for field in fields]
    csv.writer(text).writerow(header)
    # All are quoted, or a spreadsheet that splits at semicolons would find a formula in `a;=1+1`.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_csv_cell, fields, row) for row in rows)


def _csv_cell(field: Field, value: Json) -> str:
    return "" if value is None else field.type.cell_text(value, escape)


def write_xlsx(out: IO[bytes], name: str, fields: Sequence[Field], zone: str | None, rows: Rows) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(out, options) as book:
            sheet, bold = book.add_worksheet(name[:31]), book.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            styles = [book.add_format({"num_format": _cell_format(field, zone)}) for field in fields]
            text_style = book.add_format({"num_format": "@"})
            for at, field in enumerate(fields):
                sheet.set_column(at, at, max(len(field.name), len(_cell_format(field, zone)), 12) + 2)
                sheet.write_string(0, at, field.name, bold)
            for line, row in enumerate(rows, 1):
                if line == _SHEET_ROWS:
                    raise over_limit(
                        "export.too_many_rows",
                        "A sheet holds at most {limit:,} records. Export as CSV instead.",
                        limit=_SHEET_ROWS - 1,
                    )
                for at, value in enumerate(row):
                    if value is None:
                        continue
                    if (native := fields[at].type.native_cell(value)) is not None:
                        sheet.write(line, at, native, styles[at])
                    else:
                        sheet.write_string(line, at, _text_cell(fields[at], value), text_style)


def _cell_format(field: Field, zone: str | None) -> str:
    """Gives a cell's number format. A cell holds no time zone, so this shows it, and an import reads it."""
    return field.type.cell_format(field) + (f'" {zone}"' if field.type.zoned else "")


def _text_cell(field: Field, value: Json) -> str:
    """Spells a value that a cell of its own kind would change."""
    if len(text := field.type.cell_text(value, escape_if_needed)) > _CELL_CHARACTERS:
        raise over_limit(
            "export.cell_too_long",
            "A value of {name} is longer than a cell's {limit:,} characters. Export as CSV instead.",
            name=field.name,
            limit=_CELL_CHARACTERS,
        )
    return text
