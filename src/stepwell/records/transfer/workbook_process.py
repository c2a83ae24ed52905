"""Unpacks the workbook on standard input to standard output, as one line of JSON for each part.

It is a process of its own because a sheet is loaded whole: a tiny file with cells in opposite corners,
or one long text repeated, asks for more memory than there is, and that would end the server.
"""

import json
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache, reduce
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

UNREADABLE = 3
_MEMORY_BYTES = 2 * 1024**3
_OUTPUT_BYTES = 400 * 1024**2
_ROW_BYTES = 8 * 1024**2
_CPU_SECONDS = 300
# The formats that a workbook names only by number, as far as they fix a number's places.
_BUILT_IN_FORMATS = {
    **dict.fromkeys(("1", "3", "5", "6", "37", "38", "41", "42"), "#,##0"),
    **dict.fromkeys(("4", "7", "8", "39", "40", "43", "44"), "#,##0.00"),
    "2": "0.00",
    "9": "0%",
    "10": "0.00%",
}
_ZONE = re.compile(r'ss\\? ?" ?([A-Z][-+/\w]+)"$')

Formats = dict[int, str | None]
"""The number formats of a row's cells by column, with None for a cell that has no value."""


def main() -> None:
    _limit_resources()
    room = _OUTPUT_BYTES
    try:
        for part in _parts(sys.stdin.buffer):
            line = json.dumps(part, ensure_ascii=False).encode() + b"\n"
            if len(line) > _ROW_BYTES or (room := room - len(line)) < 0:
                raise MemoryError
            sys.stdout.buffer.write(line)
    except MemoryError:
        raise
    except Exception as error:
        sys.exit(1 if "limit exceeded" in str(error) else UNREADABLE)


def _limit_resources() -> None:
    if sys.platform == "win32":
        return
    import resource

    for kind, limit in (
        (resource.RLIMIT_AS, _MEMORY_BYTES),
        (resource.RLIMIT_CPU, _CPU_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))


def _parts(file: IO[bytes]) -> Iterator[Any]:
    """Yields each visible sheet's name, then its rows.

    A cell is text, a number with its format, `[null, null]` if it has no value, or null if it is merged
    into its left neighbour.
    """
    workbook = CalamineWorkbook.from_filelike(file)
    try:
        markup = _Markup(zipfile.ZipFile(file))
    except (KeyError, zipfile.BadZipFile):
        markup = None  # It is one of the other kinds of workbook that calamine reads.
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        if sheet.start is None:
            continue
        yield {"name": about.name, "hides_errors": markup is None}
        yield from _rows(sheet, sheet.start[1], markup.rows(about.name) if markup else iter(()))


def _rows(sheet: CalamineSheet, first: int, marked: Iterator[tuple[int, Formats]]) -> Iterator[Any]:
    starting = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        starting[top + 1].append((bottom + 1, left - first, right - first))
    merged: list[tuple[int, int, int, Any]] = []
    ahead = next(marked, None)
    for line, values in enumerate(sheet.iter_rows(), 1):
        while ahead and ahead[0] < line:
            ahead = next(marked, None)
        formats = ahead[1] if ahead and ahead[0] == line else {}
        cells = [_cell(value, formats.get(column, "")) for column, value in enumerate(values, first)]
        merged = [each for each in merged if each[0] >= line]
        merged += [(*each, cells[each[1]]) for each in starting.get(line, ()) if 0 <= each[1] < len(cells)]
        if any(cells):
            for _, left, right, value in merged:
                if value:
                    cells[left : right + 1] = [value] + [None] * (min(right, len(cells) - 1) - left)
            while cells[-1] == "":
                cells.pop()
            yield line, cells


def _cell(value: Any, format: str | None) -> Any:
    if format is None:
        return None, None
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date) and (zone := _ZONE.search(format)):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return f"{moment} {zone[1]}"
    return str(value) if isinstance(value, str | date | time | timedelta) else (value, format)


class _Markup:
    """Reads what calamine leaves out of XLSX: number formats, and errors, which it takes for empty cells."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {
            link.get("Id"): link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links
        }
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        self._paths = {
            sheet.get("name"): paths[next(value for name, value in sheet.items() if name.endswith("}id"))]
            for sheet in book.iterfind(".//{*}sheet")
        }
        # A program that cannot calculate saves 0 for each formula, and asks the spreadsheet to do the rest.
        is_pending = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        self._no_results = (None, "", "0") if is_pending else (None, "")
        self._formats: dict[str, str] = {}
        with suppress(KeyError):
            styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
            own = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = _BUILT_IN_FORMATS | {each.get("numFmtId"): each.get("formatCode", "") for each in own}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                self._formats[str(index)] = codes.get(style.get("numFmtId", ""), "")

    def rows(self, name: str) -> Iterator[tuple[int, Formats]]:
        line = 0
        with self._archive.open(f"xl/{self._paths[name]}") as source:
            for _, element in ElementTree.iterparse(source):
                if element.tag.endswith("}row") or element.tag == "row":
                    line = int(element.get("r") or line + 1)
                    yield line, self._row(element)
                    element.clear()

    def _row(self, row: ElementTree.Element) -> Formats:
        formats: Formats = {}
        column, space = -1, row.tag.removesuffix("row")
        for cell in row:
            column = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
            kind = cell.get("t")
            is_formula = kind != "str" and cell.find(f"{space}f") is not None
            has_none = kind == "e" or (is_formula and cell.findtext(f"{space}v") in self._no_results)
            formats[column] = None if has_none else self._formats.get(cell.get("s", "0"), "")
        return formats


@cache
def _column(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1


if __name__ == "__main__":
    main()
