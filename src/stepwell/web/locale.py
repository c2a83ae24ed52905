"""The language, formats and time zone of a request."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

import babel
from babel import UnknownLocaleError, dates, numbers

from stepwell.core import clock, limits
from stepwell.core.clock import zone_names
from stepwell.core.messages import Message, verbatim
from stepwell.web.translations import page_wording, translatable, translate

LANGUAGES = {"en": "English", "vi": "Tiếng Việt"}


class _PageFormatter(Formatter):
    """Fills a template's places, with numbers and nested messages as the reader would write them."""

    def __init__(self, locale: "Locale") -> None:
        self._locale = locale

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return self._locale.message(value, exact=True)
        return self._locale.number(value) if type(value) in (int, float, Decimal) else str(value)


@dataclass(frozen=True)
class Locale:
    language: str
    formats: babel.Locale
    """How dates and numbers are written, which can differ from the language of the words."""
    zone: ZoneInfo

    @classmethod
    def negotiate(cls, accept_language: str, chosen: str | None, zone: str | None) -> "Locale":
        """Picks a request's locale. The language that the person has `chosen` overrides the browser's."""
        locales = _locales(accept_language[:200])
        if chosen in LANGUAGES:
            locales = (*(each for each in locales if each.language == chosen), babel.Locale(chosen))
        language = next((each.language for each in locales if each.language in LANGUAGES), "en")
        formats = locales[0] if locales else babel.Locale("en")
        return cls(language, formats, ZoneInfo(zone if zone and zone in zone_names() else "UTC"))

    def translate(self, text: str) -> str:
        return translate(self.language, text)

    def message(self, text: str, exact: bool = False) -> str:
        """Renders a message in the pages' own wording, if it has one, or in the API's if `exact`."""
        message = verbatim(text)
        if not exact and (reworded := page_wording(message.code)):
            template = self.translate(reworded)
        else:
            count = message.params.get("count", 1)
            template = translate(self.language, message.template, message.code, count)
        return _PageFormatter(self).vformat(template, (), message.params).rstrip()

    def number(self, value: int | float | str | Decimal) -> str:
        """Formats a number. A decimal given as text keeps its digits: "32.50" stays 32.50."""
        if not (exact := Decimal(str(value))).is_finite():
            return str(value)
        places = max(0, -int(exact.as_tuple().exponent))
        pattern = numbers.parse_pattern(self.formats.decimal_formats[None].pattern)
        pattern.frac_prec = (places, places)
        # Past the precision of Decimal's context the digits cannot be grouped.
        with suppress(ArithmeticError):
            if len(exact.as_tuple().digits) <= 28 and places <= 28:
                # Babel would take the Swiss apostrophes in 1'000'000 for quotation marks, and drop them.
                marks = numbers.get_group_symbol(self.formats), numbers.get_decimal_symbol(self.formats)
                return str(pattern.apply(exact, "en")).translate(dict(zip(b",.", marks, strict=True)))
        return str(value)

    def size(self, count: int) -> str:
        """Formats a number of bytes."""
        if count < limits.KIB:
            return f"{self.number(count)} B"
        units = ((1024 * limits.MIB, "GiB"), (limits.MIB, "MiB"), (limits.KIB, "KiB"))
        unit, name = next(each for each in units if count >= each[0])
        return f"{self.number(f'{count / unit:.1f}'.removesuffix('.0'))} {name}"

    def date(self, value: date | str) -> str:
        """Formats a calendar date, which no time zone moves."""
        day = date.fromisoformat(value) if isinstance(value, str) else value
        return dates.format_date(day, "medium", self.formats)

    def moment(self, value: datetime | str) -> str:
        local = as_time(value)
        # The first and last days of the calendar have no room to shift.
        with suppress(OverflowError):
            local = local.astimezone(self.zone)
        return f"{self.date(local.date())}, {dates.format_time(local.time(), 'short', locale=self.formats)}"

    def ago(self, value: datetime | str) -> str:
        """Formats a time relative to now, such as "3 hours ago" or "in 2 days"."""
        distance = as_time(value) - clock.now()
        if abs(distance.total_seconds()) < 60:
            return self.translate(translatable("just now"))
        return dates.format_timedelta(distance, threshold=1, add_direction=True, locale=self.language)

    def duration(self, seconds: float) -> str:
        return dates.format_timedelta(round(seconds), threshold=1.5, format="short", locale=self.language)


def as_time(value: datetime | str) -> datetime:
    return clock.parse_time(value) if isinstance(value, str) else value


@lru_cache(maxsize=256)
def _locales(accept_language: str) -> tuple[babel.Locale, ...]:
    """Parses an Accept-Language header, which browsers sort best first."""
    found = []
    for entry in accept_language.split(",")[:8]:
        with suppress(ValueError, UnknownLocaleError):
            found.append(babel.Locale.parse(entry.split(";")[0].strip(), sep="-"))
    return tuple(found)
