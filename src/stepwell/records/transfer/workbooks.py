"""Reading XLSX."""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from stepwell.core import limits
from stepwell.core.messages import Message
from stepwell.records.transfer.cell_formats import number_cell
from stepwell.records.transfer.sheets import Cell, Row, Sheet, Unreadable, large_file, refuse_file

OPENINGS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNPACKED_BYTES = 1024 * limits.MIB
# Real workbooks unpack to between 5 and 30 times their size.
_UNPACKED_TIMES = 100
_DAMAGED = Message(
    "import.damaged",
    "This workbook is damaged, has a password, or is no workbook. Save it again as XLSX or CSV.",
)
_NO_VALUE = Unreadable(
    Message("import.no_value", "the cell holds an error such as #N/A, or a formula that was never calculated")
)


@contextmanager
def open_workbook(file: IO[bytes], size: int) -> Iterator[list[Sheet]]:
    _require_small(file, size)
    with tempfile.TemporaryFile() as unpacked:
        _unpack(file, unpacked)
        spans: dict[tuple[str, bool], list[int]] = {}
        unpacked.seek(0)
        for part in unpacked:
            if part.startswith(b"{"):
                about = json.loads(part)
                span = spans[about["name"], about["hides_errors"]] = [unpacked.tell()] * 2
            span[1] = unpacked.tell()
        yield [_sheet(unpacked, *about, *span) for about, span in spans.items()]


def _require_small(file: IO[bytes], size: int) -> None:
    try:
        if not zipfile.is_zipfile(file):
            return
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise refuse_file(_DAMAGED) from None
    if unpacked > min(_UNPACKED_BYTES, max(_UNPACKED_TIMES * size, 32 * limits.MIB)):
        raise large_file(
            "import.unpacks_large",
            "The workbook unpacks to {size:,} MiB, and the limit is {times} times its size, up to 1 GiB.",
            size=unpacked // limits.MIB,
            times=_UNPACKED_TIMES,
        )


def _unpack(file: IO[bytes], unpacked: IO[bytes]) -> None:
    from stepwell.records.transfer import workbook_process

    with tempfile.TemporaryFile() as packed:
        file.seek(0)
        shutil.copyfileobj(file, packed)
        packed.seek(0)
        command = [sys.executable, "-P", "-m", workbook_process.__name__]
        ended = subprocess.run(command, stdin=packed, stdout=unpacked, stderr=subprocess.DEVNULL)
    if ended.returncode == workbook_process.UNREADABLE:
        raise refuse_file(_DAMAGED)
    if ended.returncode:
        raise large_file(
            "import.workbook_too_large",
            "The workbook holds more than the limit of 400 MiB of text, or has a cell very far from the "
            "rest.",
        )


def _sheet(unpacked: IO[bytes], name: str, hides_errors: bool, start: int, end: int) -> Sheet:
    def rows() -> Iterator[Row]:
        unpacked.seek(start)
        while unpacked.tell() < end:
            line, cells = json.loads(unpacked.readline())
            yield line, [cell if type(cell) is str or cell is None else _cell(cell) for cell in cells]

    def share_read() -> float:
        return (unpacked.tell() - start) / (end - start)

    return Sheet("xlsx", rows, share_read, name, hides_errors=hides_errors)


def _cell(cell: list[Any]) -> Cell:
    value, format = cell
    if value is None:
        return _NO_VALUE
    if not abs(value) < 1e15:
        message = Message(
            "import.lost_digits",
            "a spreadsheet keeps only 15 digits of a number. Format the cell as text and type it again",
        )
        return Unreadable(message)
    return number_cell(value, format)
