"""A field's values, between the wire and the database. References are resolved in `references`."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from stepwell.core import clock
from stepwell.core.jsondata import Json, brief, dumps
from stepwell.core.text import hint
from stepwell.identity.principals import normal_email
from stepwell.records.types.base import Field

Stored: TypeAlias = Any
"""What a column holds: text, a whole number, a boolean or None."""

ME = "$me"
DIGITS = 18
LARGEST = 2**63 - 1
INDEXED_BYTES = 2000
"""A PostgreSQL index entry cannot be much larger."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DECIMAL = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_URL = re.compile(r"https?://[^\s/?#]+([/?#]\S*)?", re.IGNORECASE)


def micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def moment(stored: int) -> datetime:
    return _EPOCH + stored * _MICROSECOND


def to_stored(field: Field, value: Json) -> Stored:
    """Raises ValueError, with a message for the user."""
    if value is None or (value == "" and field.type != "json"):
        return None
    return _READERS[field.type](field, value)


def to_wire(field: Field, stored: Stored) -> Json:
    if stored is None:
        return None
    if field.type == "decimal":
        return spell_decimal(stored, field.scale)
    if field.type == "datetime":
        return clock.format_time(moment(stored)).replace(".000000Z", "Z")
    return json.loads(stored) if field.type == "json" else stored


def spell_decimal(scaled: int, scale: int) -> str:
    whole, fraction = divmod(abs(scaled), 10**scale)
    sign = "-" if scaled < 0 else ""
    return f"{sign}{whole}.{fraction:0{scale}d}" if scale else f"{sign}{whole}"


def expected(what: str, value: Json) -> ValueError:
    return ValueError(f"expected {what}, not {brief(value, 60)}")


def _text(field: Field, value: Json) -> str:
    if not isinstance(value, str):
        raise expected("text", value)
    if (field.indexed or field.unique) and len(value.encode()) > INDEXED_BYTES:
        raise ValueError(f"is longer than {INDEXED_BYTES:,} bytes, the limit of an indexed or unique field")
    return value


def _email(field: Field, value: Json) -> str:
    if isinstance(value, str):
        with suppress(ValueError):
            return normal_email(value)
    raise expected("an email address, such as name@example.com", value)


def _url(field: Field, value: Json) -> str:
    if not (isinstance(value, str) and _URL.fullmatch(value)):
        raise expected("an address that starts with https:// or http://", value)
    return _text(field, value)


def _choice(field: Field, value: Json) -> str:
    if not (isinstance(value, str) and value in field.options):
        raise ValueError(f"{brief(value, 60)} is not one of the options. {hint(str(value), field.options)}")
    return value


def _integer(field: Field, value: Json) -> int:
    if type(value) is not int and not (type(value) is float and value.is_integer()):
        raise expected("a whole number", value)
    if abs(value) > LARGEST:
        raise expected(f"a whole number between -{LARGEST} and {LARGEST}", value)
    return int(value)


def _boolean(field: Field, value: Json) -> bool:
    if not isinstance(value, bool):
        raise expected("true or false", value)
    return value


def _decimal(field: Field, value: Json) -> int:
    text = format(Decimal(repr(value)), "f") if type(value) in (int, float) else value
    if not (isinstance(text, str) and (match := _DECIMAL.fullmatch(text))):
        raise expected(f'a number, such as "{spell_decimal(32 * 10**field.scale, field.scale)}"', value)
    sign, whole, fraction = match[1], match[2].lstrip("0"), (match[3] or "").rstrip("0")
    if len(fraction) > field.scale:
        raise expected(f"a number with at most {field.scale} digits after the point", value)
    if len(whole) > DIGITS - field.scale:
        raise expected(f"a number with at most {DIGITS - field.scale} digits before the point", value)
    return int(f"{sign}0{whole}{fraction.ljust(field.scale, '0')}")


def _date(field: Field, value: Json) -> str:
    if isinstance(value, str) and _DATE.fullmatch(value):
        with suppress(ValueError):
            date.fromisoformat(value)
            return value
    raise expected("a date, such as 2026-12-25", value)


def _datetime(field: Field, value: Json) -> int:
    if isinstance(value, str):
        with suppress(ValueError):
            return micros(clock.parse_time(value))
    raise expected("a time with its zone, such as 2026-12-25T09:00:00Z", value)


_READERS: dict[str, Callable[[Field, Json], Stored]] = {
    "text": _text,
    "long_text": _text,
    "email": _email,
    "person": _email,
    "url": _url,
    "choice": _choice,
    "integer": _integer,
    "boolean": _boolean,
    "decimal": _decimal,
    "date": _date,
    "datetime": _datetime,
    "json": lambda field, value: dumps(value),
}
