"""The local day of a stored time, as SQL that both databases run. SQLite knows no time zones."""

from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

_SECOND = 1_000_000
_DAY = 86_400
_EPOCH_DAY = date(1970, 1, 1).toordinal()
# From about 1900 to 2100. Outside that, a zone keeps the offset that it had at the nearer end.
_KNOWN = range(-70 * 365 * _DAY, 130 * 366 * _DAY, 3 * _DAY)


@lru_cache(maxsize=64)
def day_sql(column: str, zone: str) -> str:
    """Selects the ordinal of the day on which the column's time falls in the zone."""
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
