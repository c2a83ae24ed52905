"""Turning a column's cells into stored values, read one way throughout."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from functools import lru_cache, partial, reduce
from itertools import combinations
from typing import Any
from zoneinfo import ZoneInfo

from stepwell.core import limits
from stepwell.core.jsondata import Json, brief, dumps
from stepwell.core.messages import InvalidValue, Message, joined, message_of
from stepwell.operations.context import Context
from stepwell.records.transfer.escaping import escape_if_needed, unescape
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.sheets import MISSING, Ambiguity, Cell, Faults, Unreadable
from stepwell.records.transfer.text_files import WrittenFloat
from stepwell.records.types import date_formats
from stepwell.records.types.base import ColumnFormat, Field, Number, Readings
from stepwell.records.types.json_value import why_unstorable
from stepwell.records.types.number_formats import without_exponent

BAD = object()
"""Stands in for a value whose fault is already noted."""

_CONVENTIONS = {
    "point": Message("cells.point", "with a decimal point"),
    "comma": Message("cells.comma", "with a decimal comma"),
    "dmy": Message("cells.dmy", "day first"),
    "mdy": Message("cells.mdy", "month first"),
    "ymd": Message("cells.ymd", "year first"),
}


class Column:
    """Reads one column. Each cell rules out the conventions that cannot read it, for the whole column."""

    def __init__(self, ctx: Context, name: str, field: Field, options: ImportOptions, is_json: bool) -> None:
        self.name = name
        self.guessed = False
        """A value was given out while several conventions were left, so the column needs reading again."""
        self._ctx, self._field, self._is_json = ctx, field, is_json
        self._option, conventions = field.type.ambiguity
        self._flag = "--" + self._option.replace("_", "-")
        chosen = getattr(options, self._option, None)
        zone = date_formats.split_zone(name)[1] or (ZoneInfo(options.timezone) if options.timezone else None)
        self._format = ColumnFormat([chosen] if chosen else list(conventions), zone or UTC)
        self._lacks_zone = zone is None
        self._zoneless: tuple[int, str] | None = None
        """The first line and cell with a time that needs the zone which is lacking."""
        self._reason = Message("cells.option_is", "{flag} is {value}", flag=self._flag, value=chosen)
        self._ambiguous: dict[tuple[str, str], tuple[int, str, Readings]] = {}
        """For each pair of conventions, the first line and cell that they read differently, and how."""
        cached = field.type.cached_cells
        self._read = lru_cache(cached)(self._value) if cached else self._value

    def read(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        """Returns the cells' stored values, with `BAD` for each that is added to `faults`."""
        if self._is_json:
            cells = [self._from_json(value) for value in cells]
        return self._field.type.read_plain_column(cells) or self._read_distinct(cells, lines, faults)

    def shown(self, at: int, value: Any) -> Json:
        """Converts for a preview the value at this place in the cells that were last read."""
        return self._field.to_wire(value)

    def settle(self, faults: Faults) -> None:
        """Adds a fault if, after its last cell, the column can still be read in two ways."""
        if self._zoneless:
            line, text = self._zoneless
            cause = Message(
                "cells.no_zone",
                "{value} names no time zone. Give --timezone, such as Europe/Berlin or UTC",
                value=brief(text),
            )
            faults.add(line, self.name, cause)
        if self._is_json and "point" in self._format.conventions:
            self._format.conventions = ["point"]
        conventions = self._format.conventions
        if left := [each for pair, each in self._ambiguous.items() if set(pair) <= set(conventions)]:
            line, text, found = min(left, key=lambda each: each[0])
            readings = {each: str(found[each]) for each in conventions}
            choices = [
                Message(
                    "cells.choice",
                    "{flag} {convention} for {value}",
                    flag=self._flag,
                    convention=each,
                    value=value,
                )
                for each, value in readings.items()
            ]
            either = reduce(
                lambda one, other: Message("cells.or", "{one} or {other}", one=one, other=other), choices
            )
            cause = Message(
                "cells.ambiguous",
                "{value} can be read in more than one way. Give {choices}",
                value=brief(text),
                choices=either,
            )
            kind = partial(Ambiguity, cell=text, option=self._option, readings=readings)
            faults.add(line, self.name, cause, kind)

    @property
    def read_as(self) -> str | None:
        """What was assumed in reading the column, for the user to check."""
        format = self._format
        convention = _CONVENTIONS[format.conventions[0]] if format.used_convention else ""
        zone = Message("cells.zone", "times in {zone}", zone=str(format.zone)) if format.used_zone else ""
        rounding = Message("cells.rounded", "rounded as its cells show") if format.used_rounding else ""
        years = Message(
            "cells.short_years",
            "two-digit years as 1950 to 2049, the latest here as {year}",
            year=str(format.latest_short_year),
        )
        return joined(", ", [convention, zone, rounding, years if format.latest_short_year else ""]) or None

    def _read_distinct(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        values: dict[Cell, Any] = dict.fromkeys(cells)
        causes: dict[Cell, Message] = {}
        undecided: dict[str, Readings] = {}
        for cell in values:
            try:
                value = values[cell] = self._read(cell)
                if self._format.used_zone and self._lacks_zone and not self._zoneless:
                    self._zoneless = lines[cells.index(cell)], str(cell)
                if type(value) is Readings:
                    self._narrow(str(cell), value)
                    undecided[str(cell)] = value
            except ValueError as error:
                values[cell], causes[cell] = BAD, message_of(error)
        for text, readings in undecided.items():
            try:
                values[text] = self._field.to_stored(self._choose(text, readings, cells, lines))
            except ValueError as error:
                values[text], causes[text] = BAD, message_of(error)
        if dangling := self._field.type.dangling(self._ctx, set(values.values()) - {None, BAD, MISSING}):
            causes |= {cell: dangling[value] for cell, value in values.items() if value in dangling}
            values |= dict.fromkeys(causes, BAD)
        for line, cell in zip(lines, cells, strict=True) if causes else ():
            if cell in causes:
                faults.add(line, self.name, causes[cell])
        return list(map(values.__getitem__, cells))

    def _value(self, cell: Cell) -> Any:
        field = self._field
        if type(cell) is str:
            if (text := unescape(cell)) is None:
                return None
            if "\0" in text or len(text) > limits.DOCUMENT_BYTES:
                raise ValueError(
                    why_unstorable(text) or Message("cells.too_long", "is longer than the limit of 1 MiB")
                )
            value = field.type.read_cell(field, text, self._format)
            return value if type(value) is Readings else field.to_stored(value)
        if isinstance(cell, Unreadable):
            raise ValueError(cell.cause)
        if isinstance(cell, Number):
            return self._number(cell)
        return MISSING

    def _number(self, cell: Number) -> Any:
        """Takes all the digits if the field has room for them, and otherwise those that the cell shows."""
        try:
            return self._field.to_stored(self._field.type.read_number_cell(self._field, cell, self._format))
        except ValueError:
            if cell.rounded is not None:
                with suppress(ValueError):
                    value = self._number(Number(cell.rounded))
                    self._format.used_rounding = True
                    return value
            raise

    def _narrow(self, text: str, readings: Readings) -> None:
        if not (left := [each for each in self._format.conventions if each in readings]):
            raise InvalidValue(
                "cells.mixed",
                "{value} is written {convention}, but {reason}. Write the column one way",
                value=brief(text),
                convention=_CONVENTIONS[next(iter(readings))],
                reason=self._reason,
            )
        if len(left) < len(self._format.conventions):
            self._format.conventions = left
            self._reason = Message(
                "cells.other_is_not", "{value} in the same column is not", value=brief(text)
            )

    def _choose(self, text: str, readings: Readings, cells: Sequence[Any], lines: Sequence[int]) -> Any:
        self._format.used_convention = True
        for one, other in combinations(self._format.conventions, 2):
            if readings[one] != readings[other] and (one, other) not in self._ambiguous:
                self._ambiguous[one, other] = lines[cells.index(text)], text, readings
                self.guessed = True
        return readings[self._format.conventions[0]]

    def _from_json(self, value: Json) -> Cell:
        if value is MISSING or value is None:
            return None if value is MISSING else ""
        if type(value) is not int and (cause := why_unstorable(value)):
            return Unreadable(cause)
        value = self._field.type.json_cell(value, escape_if_needed)
        if isinstance(value, str | bool):
            return value if isinstance(value, str) else dumps(value)
        if isinstance(value, int | WrittenFloat):
            return Number(str(value) if isinstance(value, int) else without_exponent(value.text))
        if isinstance(value, list):
            return Unreadable(Message("cells.is_a_list", "expected one value, not a list"))
        return Unreadable(Message("cells.is_an_object", "expected one value, not an object"))
