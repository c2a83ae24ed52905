"""Formats a value for a form's control, and parses what was typed, in the person's locale and time zone."""

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

from babel import numbers

from stepwell.core import yamldata
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, loads
from stepwell.core.messages import Message, joined
from stepwell.web.locale import Locale
from stepwell.web.outline import Outline, option_key

_NO_DATE = Message("web.not_a_date", "Choose a date from the calendar.")


class InvalidInput(ValueError):
    """Text that cannot be parsed. The message is for the person who typed it."""


def format_value(shape: Outline, value: Json, locale: Locale) -> str:
    if value is None:
        return ""
    if shape.kind == "boolean":
        return "true" if value is True else ""
    if shape.kind == "choice":
        return option_key(value)
    if shape.kind in ("integer", "number") and type(value) in (int, float):
        return format_number(value, locale)
    if shape.kind == "moment" and isinstance(value, str):
        with suppress(ValueError, OverflowError):
            return format_moment(value, locale)
    if shape.kind == "data":
        return yamldata.dump(value)
    if isinstance(value, str) and (shape.kind != "any" or _json_or_text(value) == value):
        return value
    return json.dumps(value, ensure_ascii=False, indent=2)


def parse(shape: Outline, text: str, locale: Locale) -> Json:
    match shape.kind:
        case "boolean":
            return True
        case "choice":
            if text not in shape.options:
                raise InvalidInput(Message("web.not_an_option", "Choose one of the options."))
            return shape.options[text][0]
        case "integer" | "number":
            return _as_json(parse_number(text, locale))
        case "date":
            return parse_date(text)
        case "moment":
            return parse_moment(text, locale)
        case "data":
            try:
                return yamldata.load(text).value
            except Refusal as refusal:
                faults = joined(" ", (each.with_path for each in refusal.problems))
                raise InvalidInput(faults or refusal.summary) from None
        case "any":
            return _json_or_text(text)
    return text if shape.kind == "text" else text.strip()


def _json_or_text(text: str) -> Json:
    try:
        return loads(text, "", parse_constant=str)
    except Refusal:
        return text


def format_number(value: int | float | str | Decimal, locale: Locale) -> str:
    return f"{Decimal(str(value)):f}".replace(".", numbers.get_decimal_symbol(locale.formats))


def parse_number(text: str, locale: Locale) -> Decimal:
    """Parses a number strictly by the locale, since 1,500 and 1.500 can be a thousand times apart."""
    point, group = numbers.get_decimal_symbol(locale.formats), numbers.get_group_symbol(locale.formats)
    mark = r"\s" if group.isspace() else "['\u2019]" if group in "'\u2019" else re.escape(group)
    first, rest = locale.formats.decimal_formats[None].grouping
    grouped = rf"[1-9][0-9]{{0,{rest - 1}}}(?:{mark}[0-9]{{{rest}}})*{mark}[0-9]{{{first}}}"
    number = rf"([-+\u2212]?)({grouped}|[0-9]*)(?:{re.escape(point)}([0-9]+))?"
    found = re.fullmatch(number, text.strip()) if len(text) < 400 else None
    if not found or not (found[2] or found[3]):
        message = Message("web.not_a_number", "Write a number, such as {example:,}.", example=1234.5)
        raise InvalidInput(message)
    sign = "" if found[1] in ("", "+") else "-"
    return Decimal(f"{sign}{re.sub(mark, '', found[2])}.{found[3] or ''}")


def _as_json(exact: Decimal) -> int | float:
    if exact == int(exact):
        return int(exact)
    if Decimal(str(float(exact))) != exact:
        raise InvalidInput(Message("web.too_precise", "This has more digits than can be kept. Round it."))
    return float(exact)


def parse_date(text: str) -> str:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InvalidInput(_NO_DATE) from None


def format_moment(value: str, locale: Locale) -> str:
    """Formats a time as a `datetime-local` control holds it."""
    local = datetime.fromisoformat(value).astimezone(locale.zone).replace(tzinfo=None)
    return local.isoformat(timespec="seconds" if local.second else "minutes")


def parse_moment(text: str, locale: Locale) -> str:
    """Parses a local time into RFC 3339, in UTC."""
    try:
        typed = datetime.fromisoformat(text.strip())
        local = typed if typed.tzinfo else typed.replace(tzinfo=locale.zone)
        moment = local.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidInput(_NO_DATE) from None
    if moment.astimezone(local.tzinfo).time() != local.time():
        message = Message("web.skipped_time", "The clocks skip this time on that day. Choose another.")
        raise InvalidInput(message)
    return moment.isoformat().replace("+00:00", "Z")
