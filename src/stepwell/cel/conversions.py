"""CEL's conversions between types, and the parts of a time."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from cel_expr_python import cel

from stepwell.cel.arithmetic import EXACT
from stepwell.cel.syntax import TIME_OUT_OF_RANGE, ExpressionError, Int, Uint
from stepwell.cel.values import NUMBERS, RANGES, Functions, Meter, describe, from_json, mismatch, type_name
from stepwell.core.clock import zone_names
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message, joined

_CONVERTER = cel.NewEnv(variables={"value": cel.Type.DYN})
_FORMS = {
    "timestamp": Message(
        "cel.time_form", '. It takes the form "2030-01-31T09:30:00Z"; after a date, add + "T00:00:00Z"'
    ),
    "duration": Message("cel.duration_form", '. It takes the form "36h"'),
}
is_numeral = re.compile(r"[+-]?[0-9]{1,308}(\.[0-9]{1,308})?").fullmatch


@cache
def _converter(name: str) -> Any:
    return _CONVERTER.compile(f"{name}(value)")


def _conversion(name: str, *takes: type) -> Callable[[Meter, Json], Json]:
    def convert(meter: Meter, value: Json) -> Json:
        if type_name(value) == name:
            return value
        if type(value) not in takes:
            raise mismatch(name, value)
        if name == "double" and type(value) in NUMBERS:
            return Decimal(value)
        meter.spend(50 + (len(value) // 4 if type(value) in (str, bytes) else 0))
        if isinstance(value, datetime | timedelta):
            return _from_time(name, value)
        if type(value) is Decimal:
            return _from_decimal(name, value)
        result = convert_by_library(name, value)
        return Decimal(value) if name == "double" and is_numeral(value) else from_json(result)

    return convert


def _from_decimal(name: str, value: Decimal) -> Json:
    if not value.is_finite():
        return convert_by_library(name, float(value))
    if name == "string":
        return f"{EXACT.normalize(value):f}" if value else "0"
    kind = Int if name == "int" else Uint
    if int(value) not in RANGES[kind]:
        raise _unconvertible(name, value, Message("cel.range", ", which is out of range"))
    return kind(value)


def convert_by_library(name: str, value: Json) -> Json:
    """Converts a value as CEL's reference library does, where a double is a float."""
    try:
        result = _converter(name).eval(data={"value": int(value) if type(value) in RANGES else value})
        if result.type() != cel.Type.ERROR:
            plain = result.plain_value()
            return {"int": Int, "uint": Uint, "bytes": bytes}.get(name, lambda same: same)(plain)
    except (RuntimeError, ValueError, OverflowError):
        pass
    raise _unconvertible(name, value, _FORMS.get(name, ""))


def _unconvertible(name: str, value: Json, why: str) -> ExpressionError:
    fault = Message("cel.convert", "{name}() cannot convert {value}", name=name, value=describe(value))
    return ExpressionError(joined("", [fault, why]))


def _from_time(name: str, value: datetime | timedelta) -> Json:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").removesuffix(".") + "s"
    if name == "int":
        return Int(math.floor(value.timestamp()))
    text = value.replace(tzinfo=None).isoformat(timespec="microseconds")
    return text.rstrip("0").removesuffix(".") + "Z"


def _local(moment: datetime, zone: str) -> datetime:
    offset = re.fullmatch(r"([+-]?)([01][0-9]|2[0-3]):([0-5][0-9])", zone)
    if not offset and zone not in zone_names():
        raise ExpressionError.saying(
            "cel.zone", '{zone} is not a time zone, such as "Europe/Paris" or "+07:00"', zone=brief(zone, 60)
        )
    try:
        if not offset:
            return moment.astimezone(ZoneInfo(zone))
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return moment.astimezone(timezone(-shift if offset[1] == "-" else shift))
    except OverflowError:
        raise ExpressionError(TIME_OUT_OF_RANGE) from None


def _time_part(
    name: str, part: Callable[[datetime], int], unit: timedelta | None = None
) -> Callable[..., Int]:
    def get(meter: Meter, value: Json, *zone: Json) -> Int:
        meter.spend(20)
        if unit and type(value) is timedelta and not zone:
            return Int(int(value / unit))
        if type(value) is not datetime or (zone and type(zone[0]) is not str):
            raise mismatch(name, value, *zone)
        return Int(part(_local(value, zone[0]) if zone else value.astimezone(UTC)))

    return get


_TIME_PARTS: dict[str, tuple[Callable[[datetime], int], timedelta | None]] = {
    "getFullYear": (lambda at: at.year, None),
    "getMonth": (lambda at: at.month - 1, None),
    "getDate": (lambda at: at.day, None),
    "getDayOfMonth": (lambda at: at.day - 1, None),
    "getDayOfWeek": (lambda at: at.isoweekday() % 7, None),
    "getDayOfYear": (lambda at: at.timetuple().tm_yday - 1, None),
    "getHours": (lambda at: at.hour, timedelta(hours=1)),
    "getMinutes": (lambda at: at.minute, timedelta(minutes=1)),
    "getSeconds": (lambda at: at.second, timedelta(seconds=1)),
    "getMilliseconds": (lambda at: at.microsecond // 1000, timedelta(milliseconds=1)),
}

CONVERSIONS: Functions = {
    ("bool", 1): _conversion("bool", str),
    ("bytes", 1): _conversion("bytes", str),
    ("double", 1): _conversion("double", str, Int, Uint),
    ("int", 1): _conversion("int", bool, str, Decimal, Uint, datetime),
    ("uint", 1): _conversion("uint", str, Decimal, Int),
    ("string", 1): _conversion("string", bool, bytes, datetime, timedelta, *NUMBERS),
    ("timestamp", 1): _conversion("timestamp", str, Int),
    ("duration", 1): _conversion("duration", str),
    **{(f".{name}", count): _time_part(name, *how) for name, how in _TIME_PARTS.items() for count in (1, 2)},
}
