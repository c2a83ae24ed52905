"""The value of an expression as JSON."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from stepwell.cel.conversions import CONVERSIONS
from stepwell.cel.syntax import ExpressionError
from stepwell.cel.values import RANGES, Meter, describe, type_name
from stepwell.core.clock import format_duration
from stepwell.core.jsondata import Json


def to_json(meter: Meter, value: Json) -> Json:
    """Converts a value, and spends steps on its size, since a few steps can repeat one part many times."""
    kind = type(value)
    meter.spend(2 + (len(value) // 16 if kind is str else 0))
    if value is None or kind in (str, bool, int, float):
        return value
    if kind is list:
        return [to_json(meter, item) for item in value]
    if isinstance(value, Mapping):
        return {_key(meter, key): to_json(meter, value[key]) for key in value}
    if kind in RANGES or kind is Decimal:
        return _number(value)
    if kind is datetime:
        return CONVERSIONS["string", 1](meter, value.astimezone(UTC))
    if kind is timedelta:
        return format_duration(value)
    raise ExpressionError.saying(
        "cel.not_json", "it gives a value of type {type}, which JSON cannot hold", type=type_name(value)
    )


def _key(meter: Meter, key: Json) -> Json:
    if type(key) is not str:
        raise ExpressionError.saying(
            "cel.json_key", "it gives an object with the key {key}. Write string(key)", key=describe(key)
        )
    return to_json(meter, key)


def _number(value: Decimal | int) -> int | float:
    """Gives a whole number exactly, and any other as the nearest double."""
    if not math.isfinite(nearest := float(value)):
        raise ExpressionError.saying(
            "cel.not_finite", "it gives {value}, which is no number that JSON can hold", value=describe(value)
        )
    return int(value) if value == int(value) else nearest
