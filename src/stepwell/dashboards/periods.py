"""Days, weeks, months and years as ranges of dates."""

from calendar import monthrange
from datetime import date

from stepwell.dashboards.definitions import Bucket

_LAST_DAY = date.max.toordinal()


def as_date(day: str | int) -> date:
    """Converts what a field type's `local_day` selects."""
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
