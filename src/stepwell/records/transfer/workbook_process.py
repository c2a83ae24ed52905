"""Unpacks the workbook on standard input to standard output, as one line of JSON for each part.

It is a process of its own because a sheet is loaded whole: a tiny file with cells in opposite corners,
or one long text repeated, asks for more memory than there is, and that would end the server.
"""

import json
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

UNREADABLE = 3
_MEMORY_BYTES = 2 * 1024**3
_OUTPUT_BYTES = 400 * 1024**2
_ROW_BYTES = 8 * 1024**2
_CPU_SECONDS = 300
_NO_VALUE = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?:[^<>]* t="e"|[^<>]*><f[^<>]*>(?:[^<>]*</f>)?(?:<v ?/>|<v></v>)?</c>)'
)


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
    """Yields each visible sheet's name, then its rows."""
    broken = _cells_without_value(file)
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        if sheet.start is None:
            continue
        yield about.name
        yield from _rows(sheet.iter_rows(), sheet.start[1], broken.get(about.name, {}))


def _rows(rows: Iterator[list[Any]], first_column: int, broken: dict[int, list[int]]) -> Iterator[Any]:
    for line, values in enumerate(rows, 1):
        cells = [value if type(value) is str else _cell(value) for value in values]
        for column in broken.get(line, ()):
            if 0 <= column - first_column < len(cells):
                cells[column - first_column] = None
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            yield line, cells


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).upper()
    return str(value) if isinstance(value, date | time | timedelta) else value


def _cells_without_value(file: IO[bytes]) -> dict[str, dict[int, list[int]]]:
    """Finds error cells by sheet and line. Calamine reads #N/A as empty, which would clear a value."""
    found: dict[str, dict[int, list[int]]] = {}
    with suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): link.get("Target", "").removeprefix("/xl/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            link = next(value for name, value in sheet.items() if name.endswith("}id"))
            cells = found[sheet.get("name", "")] = {}
            for match in _NO_VALUE.finditer(archive.read(f"xl/{paths[link]}")):
                if b't="str"' not in match[0]:
                    column = sum((letter - 64) * 26**power for power, letter in enumerate(match[1][::-1]))
                    cells.setdefault(int(match[2]), []).append(column - 1)
    return found


if __name__ == "__main__":
    main()
