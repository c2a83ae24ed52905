"""The text of an XLSX file: a page for each sheet, a line for each row, and a tab between cells."""

from collections.abc import Iterator
from io import BytesIO
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from stepwell.extraction.errors import unreadable, unsupported
from stepwell.extraction.excel.formats import spelt
from stepwell.extraction.excel.markup import Markup, NoValue
from stepwell.extraction.paging import Page, cut


def pages_of(content: bytes, archive: ZipFile) -> Iterator[Page]:
    if "xl/workbook.xml" not in archive.namelist():
        raise unsupported()
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    markup = Markup(archive)
    for about in workbook.sheets_metadata:
        if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet, formats = _sheet(workbook, about.name), dict(markup.rows(about.name))
        top, left = sheet.start or (0, 0)
        rows = (
            "\t".join(spelt(value, formats.get(y, {}).get(x, "")) for x, value in enumerate(row, left))
            for y, row in enumerate(sheet.to_python(), top + 1)
        )
        text = "\n".join([about.name, *filter(None, map(str.rstrip, rows))])
        is_whole = not any(NoValue.UNCALCULATED in each.values() for each in formats.values())
        yield from cut(text, is_whole=is_whole)


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name)
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        raise unreadable(
            "reading.sheet_too_wide",
            "The sheet {name} spans too many cells to read. Delete any that lie far outside its table.",
            name=name,
        ) from None
