"""Writing CSV and XLSX so that no cell is a formula, and an import reads each value back as it was."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import IO, Any, NamedTuple

import xlsxwriter

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, dumps
from stepwell.records.transfer.escaping import guarded, preserved

_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
# Spreadsheets disagree on the days before this one.
_FIRST_DAY = "1900-03-01"
_LOOKS_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_NUMBERS = ("integer", "decimal")


class Heading(NamedTuple):
    name: str
    type: str
    scale: int = 0


def write_csv(out: IO[bytes], headings: Sequence[Heading], chunks: Iterable[list[list[Json]]]) -> None:
    """With a byte-order mark, without which Excel does not take it for UTF-8."""
    spellers = [_speller(heading.type, guarded) for heading in headings]
    out.write(b"\xef\xbb\xbf" + _csv([[heading.name for heading in headings]], csv.QUOTE_MINIMAL))
    for chunk in chunks:
        rows = (
            ["" if value is None else spell(value) for spell, value in zip(spellers, row, strict=True)]
            for row in chunk
        )
        # All are quoted, or a spreadsheet that splits at semicolons would find a formula in `a;=1+1`.
        out.write(_csv(rows, csv.QUOTE_ALL))


def _csv(rows: Iterable[list[str]], quoting: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue().encode()


def _speller(kind: str, guard: Callable[[str], str]) -> Callable[[Json], str]:
    if kind in _NUMBERS:
        return _number
    if kind == "boolean":
        return dumps
    if kind == "json":
        return lambda value: guard(dumps(value))
    return lambda value: guard(str(value))


def _number(value: int | str) -> str:
    """1.234 is written 1.2340, which nobody can take for a thousand."""
    text = str(value)
    return f"{text}0" if _LOOKS_GROUPED.fullmatch(text) else text


def write_xlsx(
    out: IO[bytes], name: str, headings: Sequence[Heading], chunks: Iterable[list[list[Json]]]
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(out, options) as book:
            sheet, bold = book.add_worksheet(name[:31]), book.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            for at, heading in enumerate(headings):
                sheet.set_column(at, at, max(len(heading.name) + 2, 28 if heading.type == "datetime" else 14))
                sheet.write_string(0, at, heading.name, bold)
            writers = [_cell_writer(book, sheet, heading) for heading in headings]
            for line, row in enumerate((row for chunk in chunks for row in chunk), 1):
                if line == _SHEET_ROWS:
                    raise _too_large(f"A sheet holds at most {_SHEET_ROWS - 1:,} records.")
                for at, value in enumerate(row):
                    if value is not None:
                        writers[at](line, at, value)


def _cell_writer(book: Any, sheet: Any, heading: Heading) -> Callable[[int, int, Json], None]:
    """Numbers and dates are cells of their kind, unless a spreadsheet would change them."""
    spell = _speller(heading.type, preserved)
    layouts = {"date": "yyyy-mm-dd", "integer": "0", "decimal": f"0.{'0' * heading.scale}".rstrip(".")}
    style = book.add_format({"num_format": layouts.get(heading.type, "@")})
    text_style = book.add_format({"num_format": "@"})

    def write(line: int, at: int, value: Json) -> None:
        if heading.type in _NUMBERS and len(Decimal(value).as_tuple().digits) <= _EXACT_DIGITS:
            sheet.write_number(line, at, float(value), style)
        elif heading.type == "date" and value >= _FIRST_DAY:
            sheet.write_datetime(line, at, date.fromisoformat(value), style)
        elif heading.type == "boolean":
            sheet.write_boolean(line, at, value)
        elif len(text := spell(value)) <= _CELL_CHARACTERS:
            sheet.write_string(line, at, text, text_style)
        else:
            raise _too_large(
                f"A value of {heading.name} is longer than a cell's {_CELL_CHARACTERS:,} characters."
            )

    return write


def _too_large(cause: str) -> Refusal:
    return Refusal("TOO_LARGE", f"{cause} Export as CSV instead.")
