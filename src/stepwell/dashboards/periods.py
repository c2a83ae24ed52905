"""Days, weeks, months and years in a time zone, computed alike on both databases."""

from bisect import bisect_left
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from stepwell.dashboards.definitions import Bucket

_SECOND = 1_000_000
_DAY = 86_400
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_LAST_DAY = date.max.toordinal()
# From about 1900 to 2100. Outside that, a zone keeps the offset that it had at the nearer end.
_KNOWN = range(-70 * 365 * _DAY, 130 * 366 * _DAY, 3 * _DAY)


def local_day(column: str, zone: str) -> sa.ColumnElement[Any]:
    """Builds SQL for the ordinal of a stored time's day in the zone, since SQLite knows no time zones."""
    return sa.literal_column(_day_sql(column, zone), sa.BigInteger)


def as_date(day: str | int) -> date:
    """Makes a date from a stored one, or from what `local_day` gives."""
    return date.fromisoformat(day) if isinstance(day, str) else date.fromordinal(min(max(day, 1), _LAST_DAY))


def period(day: date, bucket: Bucket) -> tuple[date, date]:
    """Returns the first and last days of the period that holds `day`."""
    if bucket == "week":
        monday = day.toordinal() - day.weekday()
        return as_date(monday), as_date(monday + 6)
    if bucket == "month":
        return day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1])
    return (day, day) if bucket == "day" else (date(day.year, 1, 1), date(day.year, 12, 31))


def period_label(first: date, bucket: Bucket) -> str:
    if bucket == "week":
        year, week, _ = first.isocalendar()
        return f"{year:04}-W{week:02}"
    return first.isoformat()[: {"day": 10, "month": 7, "year": 4}[bucket]]


def midnights(first: date, last: date, zone: str) -> tuple[datetime | None, datetime | None]:
    """Returns when a period starts and when the next one does, or None at the calendar's ends."""
    start = None if first == date.min else datetime.combine(first, time(), ZoneInfo(zone))
    end = None if last == date.max else datetime.combine(last + timedelta(days=1), time(), ZoneInfo(zone))
    return start, end


@lru_cache(maxsize=64)
def _day_sql(column: str, zone: str) -> str:
    return f"(({column} + {_shift_sql(column, _offsets(ZoneInfo(zone)))}) / {_DAY * _SECOND})"


def _shift_sql(column: str, offsets: list[tuple[int, int]]) -> str:
    """Builds a binary search for the offset in force. Counting from year 1 makes division round down."""
    if len(offsets) == 1:
        return str((offsets[0][1] + _EPOCH_DAY * _DAY) * _SECOND)
    middle = len(offsets) // 2
    earlier, later = _shift_sql(column, offsets[:middle]), _shift_sql(column, offsets[middle:])
    return f"CASE WHEN {column} < {offsets[middle][0] * _SECOND} THEN {earlier} ELSE {later} END"


def _offsets(zone: ZoneInfo) -> list[tuple[int, int]]:
    """Lists each second from which the zone has another offset, with that offset."""

    def offset(second: int) -> int:
        local = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).astimezone(zone)
        return int((local.utcoffset() or timedelta()).total_seconds())

    found = [(_KNOWN.start, offset(_KNOWN.start))]
    for second in _KNOWN:
        if offset(second) != found[-1][1]:
            span = range(second - _KNOWN.step, second + 1)
            change = span[bisect_left(span, True, key=lambda each: offset(each) != found[-1][1])]
            found.append((change, offset(change)))
    return found
