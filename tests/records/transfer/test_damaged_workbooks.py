"""A workbook whose ZIP directory is damaged is refused, whichever of zipfile's functions finds that."""

import struct

import pytest

from tests.records.transfer.support import as_xlsx, refused

WORKBOOK = as_xlsx([["id", "name"], [1, "Ann"]])
DIRECTORY, END = WORKBOOK.index(b"PK\x01\x02"), WORKBOOK.rindex(b"PK\x05\x06")


def zip64_locator(disk, disks):
    return struct.pack("<4sLQL", b"PK\x06\x07", disk, 0, disks)


@pytest.mark.parametrize(
    ("at", "written"),
    [
        pytest.param(END - 20, zip64_locator(disk=1, disks=1), id="on another disk"),
        pytest.param(END - 20, zip64_locator(disk=0, disks=2), id="on several disks"),
        pytest.param(END + 12, b"\xff\xff\xff\x7f", id="a directory larger than the file"),
        pytest.param(DIRECTORY + 6, b"\xff", id="an unknown version"),
        pytest.param(DIRECTORY + 2, b"\0", id="no directory"),
    ],
)
def test_it_is_refused_as_damaged(admin, at, written):
    refusal = refused(admin, WORKBOOK[:at] + written + WORKBOOK[at + len(written) :])
    assert refusal.code == "VALIDATION_ERROR" and "damaged" in refusal.message
