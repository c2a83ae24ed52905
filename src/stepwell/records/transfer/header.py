"""Finding the header, and which field each column fills."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from stepwell.core.jsondata import brief
from stepwell.core.messages import Message, joined
from stepwell.core.text import words
from stepwell.records.transfer import totals
from stepwell.records.transfer.escaping import unescape
from stepwell.records.transfer.sheets import Faults, Row, Sheet, bad_file, bad_line, refuse_file
from stepwell.records.types.base import Field, Number
from stepwell.records.types.date_formats import split_zone

_MOST_TOTALS = 10_000
_ROWS_SEARCHED = 50
_LONGEST_NAME = 300
_IN_A_ZONE = " (zone)"


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    line: int
    rows_above: int
    """The rows with something in them, up to and including the header."""
    cells: list[Any]
    names: list[str]
    fields: dict[str, int]
    """Each matched field's column."""

    @property
    def left_out(self) -> list[str]:
        return [name for at, name in enumerate(self.names) if name and at not in self.fields.values()]

    def records(self, faults: Faults, keys: Iterable[str], total_lines: list[int]) -> Iterator[Row]:
        """Yields the rows below, less those that add up others, whose lines go into `total_lines`.

        A row that may be a total is held back to the end, since only another pass over the file can tell.
        """
        if self.sheet.format == "jsonl":
            yield from self._body(faults)
            return
        key_columns = [self.fields[name] for name in keys if name in self.fields]
        held: dict[int, list[Any]] = {}
        last = None
        for row in self._body(faults):
            if last:
                yield last
            last = row
            if len(held) < _MOST_TOTALS and totals.is_labelled(row[1], key_columns):
                held[row[0]], last = row[1], None
        labelled = dict.fromkeys(held, True)
        if last and totals.is_bare(last[1], key_columns):
            held[last[0]], labelled[last[0]] = last[1], False
        elif last:
            yield last
        if held:
            columns = {at for cells in held.values() for at, cell in enumerate(cells) if cell}
            total_lines += totals.find_totals(self._body(Faults()), labelled, columns)
            yield from ((line, held[line]) for line in sorted(held.keys() - total_lines))

    def _body(self, faults: Faults) -> Iterator[Row]:
        """Yields the rows below, each with a cell for every name. A row that does not line up is a fault."""
        width, repeatable = len(self.names), len(self.fields) > 1 and self.sheet.format != "jsonl"
        for line, cells in islice(_filled(self.sheet), self.rows_above, None):
            if len(cells) != width and (cause := self._misfit(cells)):
                faults.add(line, None, cause)
            elif not (repeatable and cells == self.cells):
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]

    def _misfit(self, cells: list[Any]) -> Message | None:
        width, is_csv = len(self.names), self.sheet.format == "csv"
        if any(_has_content(cell) for cell in cells[width:]) or (is_csv and len(cells) > len(self.cells)):
            advice = (
                Message("import.quote_cell", "Put quotes around a cell that holds the separator")
                if is_csv
                else Message("import.name_columns", "Name each column")
            )
            return Message(
                "import.long_row",
                "this row has {count} cells, more than the {width} of the header. {advice}",
                count=len(cells),
                width=width,
                advice=advice,
            )
        if is_csv and len(cells) < width:
            return Message(
                "import.short_row",
                "this row ends after {count} of the header's {width} cells. Complete it or remove it",
                count=len(cells),
                width=width,
            )
        return None


def find_header(sheets: Sequence[Sheet], fields: Mapping[str, Field], sheet_name: str | None) -> Header:
    """Finds the sheet and row that name the most fields. The name of a time zone may follow a time's."""
    if sheet_name is not None and sheets and sheets[0].format == "xlsx":
        named = [sheet for sheet in sheets if str(sheet.name).casefold() == sheet_name.casefold()]
        if not named:
            raise bad_file(
                "import.no_sheet",
                "No sheet with data is named {name}. It has {sheets}.",
                name=brief(sheet_name),
                sheets=_listed(sheets),
            )
        sheets = named
    known = _spellings({name: field.title for name, field in fields.items()})
    known |= {spelling + _IN_A_ZONE: name for spelling, name in known.items() if fields[name].type.zoned}
    found = [header for sheet in sheets if (header := _likeliest(sheet, known))]
    if not found:
        raise bad_file(
            "import.empty",
            "The file is empty. It needs a header that names the fields, then a row for each record.",
        )
    best = max(found, key=lambda header: len(header.fields))
    if not best.fields:
        raise _no_match(best, fields)
    rivals = [header.sheet for header in found if 2 * len(header.fields) > len(best.fields)]
    if len(rivals) > 1:
        raise bad_file(
            "import.several_sheets",
            "Several sheets fit: {sheets}. Choose one with --sheet.",
            sheets=_listed(rivals),
        )
    _require_one_column_each(best, known)
    return best


def _spellings(titles: Mapping[str, str]) -> dict[str, str]:
    """Maps spellings to field names. Exact names win over loose ones, and those over titles."""
    loose = {_loose(title): name for name, title in titles.items()} | {_loose(name): name for name in titles}
    return {spelling: name for spelling, name in loose.items() if spelling} | {name: name for name in titles}


def _loose(name: str) -> str:
    return "".join(words(name))


def _field(name: str, known: Mapping[str, str]) -> str | None:
    return known.get(name) or known.get(_loose(name)) or known.get(_loose(split_zone(name)[0]) + _IN_A_ZONE)


def _likeliest(sheet: Sheet, known: Mapping[str, str]) -> Header | None:
    """Finds the first of the top rows that names the most fields. Those above it are a title."""
    best, best_score = None, (-1, 0)
    searched = 1 if sheet.format == "jsonl" else _ROWS_SEARCHED
    for count, (line, cells) in enumerate(islice(_filled(sheet), searched), 1):
        names = [_name(cell) for cell in cells]
        while names and not names[-1]:
            names.pop()
        fields = {field: at for at, name in enumerate(names) if name and (field := _field(name, known))}
        if (score := (len(fields), min(len(names), 2))) > best_score:
            best, best_score = Header(sheet, line, count, cells, names, fields), score
    return best


def _name(cell: Any) -> str:
    text = cell.text if isinstance(cell, Number) else cell
    return " ".join((unescape(text[:_LONGEST_NAME]) or "").split()) if isinstance(text, str) else ""


def _filled(sheet: Sheet) -> Iterator[Row]:
    if sheet.format == "jsonl":
        return sheet.rows()
    return (row for row in sheet.rows() if any(map(_has_content, row[1])))


def _has_content(cell: Any) -> bool:
    return bool(cell.strip()) if type(cell) is str else cell is not None


def _require_one_column_each(header: Header, known: Mapping[str, str]) -> None:
    for at, name in enumerate(header.names):
        if name and (field := _field(name, known)) and header.fields[field] != at:
            message = Message(
                "import.column_twice",
                "the columns {one} and {other} both fill {field}. Remove or rename one",
                one=brief(name),
                other=brief(header.names[header.fields[field]]),
                field=field,
            )
            raise bad_line(header.line, message)


def _no_match(header: Header, names: Iterable[str]) -> Exception:
    cause = Message(
        "import.no_match",
        "No column matches a field. Line {line} has {found}, and the header should name some of: {fields}.",
        line=header.line,
        found=brief(header.names, 200),
        fields=", ".join(names),
    )
    advice = Message("import.give_separator", "If the columns were split wrongly, give --separator.")
    return refuse_file(joined(" ", [cause, advice]) if header.sheet.format == "csv" else cause)


def _listed(sheets: Sequence[Sheet]) -> str:
    return ", ".join(brief(sheet.name) for sheet in sheets[:_ROWS_SEARCHED])
