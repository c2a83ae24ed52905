"""What Calamine leaves out of XLSX: number formats, and which cells have no value."""

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cache, reduce
from xml.etree import ElementTree
from zipfile import ZipFile

# The formats that a workbook names only by number, as far as they fix a number's places.
_BUILT_IN_FORMATS = {
    **dict.fromkeys(("1", "3", "5", "6", "37", "38", "41", "42"), "#,##0"),
    **dict.fromkeys(("4", "7", "8", "39", "40", "43", "44"), "#,##0.00"),
    "2": "0.00",
    "9": "0%",
    "10": "0.00%",
}


class NoValue(Enum):
    ERROR = auto()
    UNCALCULATED = auto()


Formats = dict[int, str | NoValue]
"""By column, the number format of each cell of a row that has one, or why the cell has no value."""


class Markup:
    """Reads the XML of a workbook. Raises KeyError if the archive is not XLSX."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {
            link.get("Id"): link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links
        }
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        self._paths = {
            sheet.get("name"): paths[link]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link in paths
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
        """Yields the rows of a sheet, each after its number from 1."""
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
            if kind == "e":
                formats[column] = NoValue.ERROR
            elif is_formula and cell.findtext(f"{space}v") in self._no_results:
                formats[column] = NoValue.UNCALCULATED
            elif code := self._formats.get(cell.get("s", "0")):
                formats[column] = code
        return formats


@cache
def _column(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1
