"""Reading Retry-After."""

from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str], now: datetime) -> float:
    """Reads the seconds to wait, from a number of them or an HTTP date. Anything else asks for none."""
    value = headers.get("retry-after", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return float(value)
    if (until := _http_date(value)) is None:
        return 0
    # The date is by the other server's clock.
    return max((until - (_http_date(headers.get("date", "")) or now)).total_seconds(), 0)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
