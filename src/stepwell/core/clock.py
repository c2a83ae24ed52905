"""Times are RFC 3339 in UTC; durations are ISO 8601."""

import re
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

from stepwell.core.messages import InvalidValue

_DURATION = re.compile(
    r"P(?!$)(?:(?P<weeks>\d{1,9})W)?(?:(?P<days>\d{1,9})D)?"
    r"(?:T(?!$)(?:(?P<hours>\d{1,9})H)?(?:(?P<minutes>\d{1,9})M)?(?:(?P<seconds>\d{1,9}(?:\.\d{1,6})?)S)?)?",
    re.ASCII,
)
_LONGEST = timedelta(days=3660)

TOLERANCE = timedelta(minutes=5)
"""What was noted as the present, and lies further ahead than this, shows that the clock was set back."""

set_back = ContextVar("set_back", default=timedelta())
"""How far this thread's clock is behind. It is how the demo comes by a past."""

zone_names = cache(available_timezones)


def now() -> datetime:
    return datetime.now(UTC) - set_back.get()


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def format_optional(moment: datetime | None) -> str | None:
    return None if moment is None else format_time(moment)


def parse_time(text: str) -> datetime:
    """Parses a time with its zone into UTC, or raises ValueError with a message for the user."""
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo is not None:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise InvalidValue("core.not_a_time", "expected a time with its zone, such as 2026-12-25T09:00:00Z")


def format_duration(duration: timedelta) -> str:
    """Writes a duration in days or less, with a minus before a negative one."""
    length = abs(duration)
    hours, minutes = divmod(length.seconds // 60, 60)
    seconds = f"{length.seconds % 60}.{length.microseconds:06}".rstrip("0").removesuffix(".")
    time = "".join(
        f"{n}{unit}" for n, unit in ((hours, "H"), (minutes, "M"), (seconds, "S")) if str(n) != "0"
    )
    text = (f"{length.days}D" if length.days else "") + (time and f"T{time}")
    return f"{'-' * (duration.days < 0)}P{text or 'T0S'}"


def parse_duration(text: str) -> timedelta:
    """Parses a duration, or raises ValueError with a message. Months and years have no fixed length."""
    match = _DURATION.fullmatch(text.upper())
    if match is None:
        raise InvalidValue(
            "core.not_a_duration",
            "expected an ISO 8601 duration in weeks, days or less, such as PT30S, PT4H or P2D",
        )
    parts = {unit: float(amount) for unit, amount in match.groupdict().items() if amount}
    seconds = sum(amount * timedelta(**{unit: 1}).total_seconds() for unit, amount in parts.items())
    if seconds > _LONGEST.total_seconds():
        raise InvalidValue(
            "core.long_duration", "the longest duration is {longest}", longest=f"P{_LONGEST.days}D"
        )
    return timedelta(seconds=seconds)
