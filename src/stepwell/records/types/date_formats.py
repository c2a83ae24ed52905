"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from stepwell.core.messages import InvalidValue
from stepwell.core.text import fold, words

ORDERS = ("dmy", "mdy", "ymd")
_LANGUAGES = ("en", "en_GB", "de", "fr", "es", "it", "pt", "nl")
_FILLERS = frozenset(("st", "nd", "rd", "th", "er", "of", "de", "ngay", "thang", "thg", "nam"))
_TIME = re.compile(
    r"(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?$",
    re.ASCII,
)
_ZONE = re.compile(r"\(?([A-Z][-+/\w]{1,40})\)?", re.ASCII)
_PARTS = re.compile(r"[0-9]+|[^\W\d_]+")
_LAST_SHORT_YEAR = 2049
_LONGEST = 100


def readings(text: str) -> dict[str, datetime]:
    """Reads a moment, which may lack a zone, in each order of day, month and year that fits."""
    if len(text) > _LONGEST:
        return {}
    text = " ".join(fold(text).split())
    try:
        match = _TIME.search(text)
        days = _days(text[: match.start()] if match else text)
        clock = _time(match) if match else time()
    except ValueError:
        return {}
    return {order: datetime.combine(day, clock) for order, day in days.items()}


def split_zone(text: str) -> tuple[str, ZoneInfo | None]:
    """Splits off the name of a time zone at the end, as in `09:00 Europe/Berlin` or `Start (UTC)`."""
    rest, _, last = text.rpartition(" ")
    zone = find_zone(name[1]) if rest and (name := _ZONE.fullmatch(last)) else None
    return rest if zone else text, zone


@lru_cache(maxsize=64)
def find_zone(name: str) -> ZoneInfo | None:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return None


def in_utc(moment: datetime, zone: tzinfo) -> datetime:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise InvalidValue(
                "cells.clock_change",
                "the clocks change at this time in {zone}. Add its offset, such as +01:00",
                zone=str(zone),
            )
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise InvalidValue("cells.year_range", "the year is out of range") from None


def _time(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    micros = int((match["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(match["minute"]), int(match["second"] or 0), micros, zone)


def _days(text: str) -> dict[str, date]:
    parts = [part for part in _PARTS.findall(text) if part not in _FILLERS and part not in "年月日"]
    if len(parts) == 4 and parts[0] in _numbers_by_name("days"):
        del parts[0]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3 or ":" in text:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        return dict.fromkeys(ORDERS, _day("ymd", parts))
    if not parts[0].isdigit() or "thang" in text or "thg" in text:
        return dict.fromkeys(ORDERS, _day("dmy" if parts[0].isdigit() else "mdy", parts))
    if not parts[1].isdigit():
        return dict.fromkeys(ORDERS, _day("dmy", parts))
    found = {}
    for order in ORDERS:
        with suppress(ValueError):
            found[order] = _day(order, parts)
    return found


def _day(order: str, parts: list[str]) -> date:
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    if len(year) not in (2, 4) or len(day) > 2 or (month.isdigit() and len(month) > 2):
        raise ValueError
    full_year = int(year) if len(year) == 4 else _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - int(year)) % 100
    number = int(month) if month.isdigit() else _numbers_by_name("months").get(month, 0)
    return date(full_year, number, int(day))


@cache
def _numbers_by_name(unit: Literal["months", "days"]) -> dict[str, int]:
    from babel import Locale

    forms = (getattr(Locale.parse(language), unit)["format"] for language in _LANGUAGES)
    lists = (each[width] for each in forms for width in ("wide", "abbreviated"))
    found = {"".join(words(name)): number for each in lists for number, name in each.items()}
    return {"mrz": 3} | found if unit == "months" else found
