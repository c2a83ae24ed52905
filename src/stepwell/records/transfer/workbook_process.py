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
from typing import IO, Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from stepwell.extraction.excel.markup import Formats, Markup, NoValue

UNREADABLE = 3
_MEMORY_BYTES = 2 * 1024**3
_OUTPUT_BYTES = 400 * 1024**2
_ROW_BYTES = 8 * 1024**2
_CPU_SECONDS = 300
_ZONE = re.compile(r'ss\\? ?" ?([A-Z][-+/\w]+)"$')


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
        markup = Markup(zipfile.ZipFile(file))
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


def _cell(value: Any, format: str | NoValue) -> Any:
    if isinstance(format, NoValue):
        return None, None
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date) and (zone := _ZONE.search(format)):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return f"{moment} {zone[1]}"
    return str(value) if isinstance(value, str | date | time | timedelta) else (value, format)


if __name__ == "__main__":
    main()
