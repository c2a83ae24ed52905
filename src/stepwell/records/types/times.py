"""The types date, stored as ISO text, and datetime, stored as microseconds since 1970."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue
from stepwell.core.moments import as_day, is_relative, read_moment
from stepwell.db.schema import from_micros, to_micros
from stepwell.records.types import date_formats
from stepwell.records.types.base import (
    ORDERED,
    ColumnFormat,
    Expression,
    Field,
    FieldType,
    Lookup,
    Number,
    Readings,
    Stored,
)
from stepwell.records.types.zones import day_sql

# Spreadsheets disagree on the days before this one.
_FIRST_SPREADSHEET_DAY = "1900-03-01"


class Temporal(FieldType):
    uses = ("name", "time")
    operators = ORDERED
    ambiguity = ("date_order", date_formats.ORDERS)

    def operands(self, lookup: Lookup, field: Field, values: list[Json], in_rule: bool) -> list[Stored]:
        return [
            field.to_stored(self.spelled(_moment(lookup, each), lookup.zone) if is_relative(each) else each)
            for each in values
        ]

    def spelled(self, moment: date, zone: tzinfo) -> str:
        """Writes a day or a time as a value of the type."""
        return moment.isoformat()

    def read_number_cell(self, field: Field, number: Number, format: ColumnFormat) -> Json:
        raise InvalidValue(
            "cells.number_for_date",
            "expected a date, not the number {value}. Format the cell as a date",
            value=number.text,
        )


class Date(Temporal):
    name = json_format = "date"
    cached_cells = 8192

    def parse(self, field: Field, value: Json) -> str:
        if as_day(value):
            return str(value)
        raise InvalidValue(
            "fields.not_date", "expected a date, such as 2026-12-25, not {value}", value=brief(value, 60)
        )

    def spelled(self, moment: date, zone: tzinfo) -> str:
        return (moment.astimezone(zone).date() if isinstance(moment, datetime) else moment).isoformat()

    def local_day(self, column: str, zone: str) -> Expression:
        return sa.literal_column(column, self.sql_type)

    def between(self, first: date, last: date, zone: str) -> list[tuple[str, Json]]:
        return [("gte", first.isoformat()), ("lte", last.isoformat())]

    def deadline(self, shown: Json) -> datetime:
        return clock.parse_time(f"{shown}T23:59:59Z")

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        if not (found := date_formats.readings(text)):
            raise InvalidValue(
                "cells.not_date", "expected a date such as 2026-12-25, not {value}", value=brief(text, 60)
            )
        if any(moment.time() != time() for moment in found.values()):
            raise InvalidValue(
                "cells.date_with_time",
                "expected a date, and {value} has a time of day. Remove the time",
                value=brief(text),
            )
        _note_short_year(text, found, format)
        return _by_order({order: moment.date().isoformat() for order, moment in found.items()})

    def native_cell(self, value: Json) -> date | None:
        return date.fromisoformat(value) if value >= _FIRST_SPREADSHEET_DAY else None

    def cell_format(self, field: Field) -> str:
        return "yyyy-mm-dd"


class DateTime(Temporal):
    name = "datetime"
    json_format = "date-time"
    sql_type = sa.BigInteger()
    zoned = True

    def parse(self, field: Field, value: Json) -> int:
        if isinstance(value, str):
            with suppress(ValueError):
                return to_micros(clock.parse_time(value))
        raise InvalidValue(
            "fields.not_datetime",
            "expected a time with its zone, such as 2026-12-25T09:00:00Z, not {value}",
            value=brief(value, 60),
        )

    def to_wire(self, field: Field, stored: int) -> str:
        return clock.format_time(from_micros(stored)).replace(".000000Z", "Z")

    def whole_day(self, lookup: Lookup, value: Json) -> date | None:
        moment = _moment(lookup, value) if is_relative(value) else None
        return None if isinstance(moment, datetime) else moment

    def local_day(self, column: str, zone: str) -> Expression:
        return sa.literal_column(day_sql(column, zone), sa.BigInteger)

    def between(self, first: date, last: date, zone: str) -> list[tuple[str, Json]]:
        """Gives the bounds of these days in a zone, leaving out one at either end of the calendar."""
        days = [("gte", first)] if first > date.min else []
        days += [("lt", last + timedelta(days=1))] if last < date.max else []
        return [(op, clock.format_time(datetime.combine(day, time(), ZoneInfo(zone)))) for op, day in days]

    def deadline(self, shown: Json) -> datetime:
        return clock.parse_time(shown)

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        text, zone = date_formats.split_zone(text)
        if not (found := date_formats.readings(text)):
            raise InvalidValue(
                "cells.not_datetime",
                "expected a time such as 2026-12-25 09:00, not {value}",
                value=brief(text, 60),
            )
        _note_short_year(text, found, format)
        format.used_zone |= zone is None and any(moment.tzinfo is None for moment in found.values())
        in_utc = {order: date_formats.in_utc(moment, zone or format.zone) for order, moment in found.items()}
        return _by_order({order: clock.format_time(moment) for order, moment in in_utc.items()})

    def in_zone(self, value: Json, zone: tzinfo, exact: bool) -> Json:
        """Leaves in UTC what a spreadsheet cannot hold, and a time that the zone's clocks show twice."""
        if not _FIRST_SPREADSHEET_DAY < value < "9999":
            return value
        local = clock.parse_time(value).astimezone(zone)
        if exact and (
            local.microsecond or local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
        ):
            return value
        return f"{local:%Y-%m-%d %H:%M:%S}"

    def native_cell(self, value: Json) -> datetime | None:
        return None if value.endswith("Z") else datetime.fromisoformat(value)

    def cell_format(self, field: Field) -> str:
        return "yyyy-mm-dd hh:mm:ss"


def _moment(lookup: Lookup, text: str) -> date:
    return read_moment(text, lookup.ctx.now, lookup.zone)


def _note_short_year(text: str, found: dict[str, datetime], format: ColumnFormat) -> None:
    moment = next((found[order] for order in format.conventions if order in found), None)
    if moment and f"{moment.year:04}" not in text:
        format.latest_short_year = max(format.latest_short_year, moment.year)


def _by_order(found: dict[str, str]) -> Json:
    is_unambiguous = len(found) == len(date_formats.ORDERS) and len(set(found.values())) == 1
    return found["dmy"] if is_unambiguous else Readings(found)
