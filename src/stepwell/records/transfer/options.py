"""What the importer can be told about a file."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from stepwell.core.messages import InvalidValue
from stepwell.core.shapes import Name, Shape
from stepwell.records.types.date_formats import find_zone

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
Separator = Literal["comma", "semicolon", "tab", "pipe"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]


def _known_zone(name: str) -> str:
    if find_zone(name) is None:
        raise InvalidValue("import.unknown_zone", "expected a time zone such as Europe/Berlin or UTC")
    return name


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InvalidValue(
            "import.unknown_encoding", "expected an encoding such as utf-8, utf-16 or windows-1252"
        ) from None
    return name


Zone = Annotated[Name, AfterValidator(_known_zone)]


class ImportOptions(Shape):
    dry_run: bool = False
    """Report what would happen, and change nothing."""
    fire_triggers: bool = False
    """Start the workflows that wait for a record to be created or updated."""
    decimal: DecimalMark | None = None
    """The decimal mark: with `point`, 1,234 is over a thousand; with `comma`, it is a little over one."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 03/04/2026."""
    timezone: Zone | None = None
    """The zone of times that have none, such as Europe/Berlin. Needed if there are any."""
    sheet: Name | None = None
    """The sheet of a workbook. Needed only when several of them fit the entity."""
    separator: Separator | None = None
    """What stands between the cells of a text file. Detected unless given."""
    encoding: Annotated[Name, AfterValidator(_known_encoding)] | None = None
    """The encoding of a text file, such as windows-1252. Detected unless given."""
