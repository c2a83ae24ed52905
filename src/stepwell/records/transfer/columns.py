"""Turning a column's cells into stored values, read one way throughout."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, time
from functools import lru_cache, partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from stepwell.core import clock, limits
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, brief, dumps, require_storable
from stepwell.core.text import fold
from stepwell.records.transfer.escaping import preserved, read_text
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.sheets import MISSING, Cell, Doubt, Faults, Number, Unreadable
from stepwell.records.transfer.text_files import WrittenFloat
from stepwell.records.types import date_formats, number_formats
from stepwell.records.types.base import Field
from stepwell.records.types.values import to_stored, to_wire

BAD = object()
"""In place of a value whose fault is already noted."""

_DIGITS = re.compile(r"[0-9]{1,18}").fullmatch
_DAYS_KEPT = 8192
_TRUE = ("true", "t", "yes", "y", "1", "x", "on", "wahr", "ja", "vrai", "oui", "verdadero", "si", "co")
_FALSE = ("false", "f", "no", "n", "0", "off", "falsch", "nein", "faux", "non", "falso", "khong")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_WAYS = {
    "point": "with a decimal point",
    "comma": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


class _Ways(dict[str, Any]):
    """A cell's value by each way of reading it that works."""


class _Seen(NamedTuple):
    cell: str
    ways: _Ways


class Column:
    """Each cell rules out the ways in which it cannot be read. What is left holds for all of them."""

    def __init__(self, name: str, field: Field, options: ImportOptions, is_json: bool) -> None:
        self.name = name
        self.guessed = False
        """A value was given out while more than one way was left, so the column needs reading again."""
        self._field, self._is_json = field, is_json
        self._store = partial(to_stored, field)
        self._zone = ZoneInfo(options.timezone) if options.timezone else UTC
        is_number = field.type in ("integer", "decimal")
        self._option = "decimal" if is_number else "date_order"
        self._flag = "--" + self._option.replace("_", "-")
        chosen = options.decimal if is_number else options.date_order
        self._ways: list[str] = (
            [chosen] if chosen else ["point", "comma"] if is_number else list(date_formats.ORDERS)
        )
        self._reason = f"{self._flag} is {chosen}"
        self._doubts: dict[tuple[str, str], tuple[int, _Seen]] = {}
        self._currency = ""
        self._notes: set[str] = set()
        self._parse: Callable[[str], Any] = {
            "integer": self._integer,
            "decimal": self._number,
            "boolean": _boolean,
            "date": self._date,
            "datetime": self._datetime,
            "choice": self._choice,
            "json": _json,
        }.get(field.type, str)
        # Dates are slow to read, and the same ones come again and again.
        self._read = lru_cache(_DAYS_KEPT)(self._value) if field.type == "date" else self._value

    def read(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        if self._is_json:
            cells = [self._from_json(value) for value in cells]
        if self._field.type == "integer" and all(type(each) is str and _DIGITS(each) for each in cells):
            return list(map(int, cells))
        return self._read_distinct(cells, lines, faults)

    def shown(self, at: int, value: Any) -> Json:
        """For a preview: the value at this place in the cells that were last read."""
        return to_wire(self._field, value)

    def _read_distinct(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        values: dict[Cell, Any] = dict.fromkeys(cells)
        causes: dict[Cell, str] = {}
        open_cells = []
        for cell in values:
            try:
                value = values[cell] = self._read(cell)
                if type(value) is _Ways:
                    open_cells.append(_Seen(str(cell), self._narrow(str(cell), value)))
            except ValueError as error:
                values[cell], causes[cell] = BAD, str(error)
        for seen in open_cells:
            try:
                values[seen.cell] = self._store(self._choose(seen, cells, lines))
            except ValueError as error:
                values[seen.cell], causes[seen.cell] = BAD, str(error)
        if causes:
            for line, cell in zip(lines, cells, strict=True):
                if cell in causes:
                    faults.add(line, self.name, causes[cell])
        return list(map(values.__getitem__, cells))

    def settle(self, faults: Faults) -> None:
        """After the last cell: a fault if the column can still be read in two ways."""
        if self._is_json and "point" in self._ways:
            self._ways = ["point"]
        left = [doubt for ways, doubt in self._doubts.items() if set(ways) <= set(self._ways)]
        if left:
            line, (cell, ways) = min(left, key=lambda doubt: doubt[0])
            readings = {way: str(ways[way]) for way in self._ways}
            choices = " or ".join(f"{self._flag} {way} for {value}" for way, value in readings.items())
            cause = f"{brief(cell)} can be read in more than one way. Give {choices}"
            faults.add(line, self.name, cause, partial(Doubt, cell=cell, option=self._option, ways=readings))

    @property
    def read_as(self) -> str | None:
        """What was worked out or assumed, for the user to check."""
        way = [_WAYS[self._ways[0]]] if "way" in self._notes else []
        zone = [f"times in {self._zone}"] if "zone" in self._notes else []
        return ", ".join(way + zone) or None

    def _value(self, cell: Cell) -> Any:
        if type(cell) is str:
            if (text := read_text(cell)) is None:
                return None
            if "\0" in text or len(text) > limits.DOCUMENT_BYTES:
                raise ValueError(_unstorable(text) or "is longer than the limit of 1 MiB")
            value = self._parse(text)
            return value if type(value) is _Ways else self._store(value)
        if isinstance(cell, Unreadable):
            raise ValueError(cell.cause)
        return self._store(self._from_number(cell.text)) if isinstance(cell, Number) else MISSING

    def _narrow(self, cell: str, ways: _Ways) -> _Ways:
        left = [way for way in self._ways if way in ways]
        if not left:
            this = _WAYS[next(iter(ways))]
            raise ValueError(f"{brief(cell)} is written {this}, but {self._reason}. Write the column one way")
        if len(left) < len(self._ways):
            self._ways, self._reason = left, f"{brief(cell)} in the same column is not"
        return ways

    def _choose(self, seen: _Seen, cells: Sequence[Any], lines: Sequence[int]) -> Any:
        self._notes.add("way")
        first, *others = self._ways
        for at, one in enumerate(self._ways if others else ()):
            for other in others[at:]:
                if seen.ways[one] != seen.ways[other] and (one, other) not in self._doubts:
                    self._doubts[one, other] = (lines[cells.index(seen.cell)], seen)
                    self.guessed = True
        return seen.ways[first]

    def _number(self, text: str) -> Any:
        if text.isascii() and text.isdigit():
            return text
        if self._ways == ["point"] and "way" in self._notes and number_formats.PLAIN.fullmatch(text):
            return text
        if not (ways := number_formats.readings(text)):
            raise ValueError(f"expected a number, not {brief(text, 60)}")
        if sign := number_formats.currency(text):
            self._currency = self._currency or sign
            if sign != self._currency:
                raise ValueError(f"{brief(text)} is in {sign}, and other cells are in {self._currency}")
        return ways["point"] if ways.get("point") == ways.get("comma") else _Ways(ways)

    def _integer(self, text: str) -> Any:
        if _DIGITS(text):
            return int(text)
        number = self._number(text)
        if type(number) is not _Ways:
            return _whole(number, text)
        whole = {way: plain for way, plain in number.items() if _is_whole(plain)} or number
        return _Ways({way: _whole(plain, text) for way, plain in whole.items()})

    def _date(self, text: str) -> Any:
        ways = _moments(text, "a date such as 2026-12-25")
        if any(moment.time() != time() for moment in ways.values()):
            raise ValueError(f"expected a date, and {brief(text)} has a time of day. Remove the time")
        return _by_order({way: moment.date().isoformat() for way, moment in ways.items()})

    def _datetime(self, text: str) -> Any:
        ways = _moments(text, "a time such as 2026-12-25 09:00")
        if any(moment.tzinfo is None for moment in ways.values()):
            self._notes.add("zone")
        return _by_order(
            {way: clock.format_time(date_formats.in_utc(each, self._zone)) for way, each in ways.items()}
        )

    def _choice(self, text: str) -> str:
        options = self._field.options
        alike = [text] if text in options else [option for option in options if fold(option) == fold(text)]
        return alike[0] if len(alike) == 1 else text

    def _from_number(self, text: str) -> Json:
        if self._field.type in ("date", "datetime"):
            raise ValueError(f"expected a date, not the number {text}. Format the cell as a date")
        if self._field.type == "integer":
            return _whole(text, text)
        return text if self._field.type == "decimal" else self._parse(text)

    def _from_json(self, value: Json) -> Cell:
        if value is MISSING or value is None:
            return None if value is MISSING else ""
        if type(value) is not int and (cause := _unstorable(value)):
            return Unreadable(cause)
        if self._field.type == "json":
            return dumps(value)
        if isinstance(value, str):
            return preserved(value) if self._parse is str else value
        if isinstance(value, bool):
            return dumps(value)
        if isinstance(value, int | WrittenFloat):
            return Number(
                str(value) if isinstance(value, int) else number_formats.without_exponent(value.text)
            )
        return Unreadable(f"expected one value, not {'a list' if isinstance(value, list) else 'an object'}")


def _moments(text: str, expected: str) -> dict[str, datetime]:
    if not (ways := date_formats.readings(text)):
        raise ValueError(f"expected {expected}, not {brief(text, 60)}")
    return ways


def _by_order(ways: dict[str, str]) -> Any:
    return (
        ways["dmy"] if len(ways) == len(date_formats.ORDERS) and len(set(ways.values())) == 1 else _Ways(ways)
    )


def _is_whole(plain: str) -> bool:
    return not plain.partition(".")[2].strip("0")


def _whole(plain: str, written: str) -> int:
    if not _is_whole(plain) or not plain.lstrip("-")[:1].isdigit():
        raise ValueError(f"expected a whole number, not {brief(written, 60)}")
    return int(plain.partition(".")[0])


def _boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(fold(text))) is None:
        raise ValueError(f"expected true or false, yes or no, 1 or 0, not {brief(text, 60)}")
    return value


def _json(text: str) -> Json:
    try:
        value = json.loads(text.lower() if text in ("TRUE", "FALSE") else text)
    except (ValueError, RecursionError):
        raise ValueError(
            f'expected JSON such as {{"a": 1}} or "text in quotes", not {brief(text, 60)}'
        ) from None
    if cause := _unstorable(value):
        raise ValueError(cause)
    return value


def _unstorable(value: Json) -> str | None:
    try:
        require_storable(value, "")
    except Refusal as refusal:
        return refusal.problems[0].message
    return None
