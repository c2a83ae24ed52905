"""CEL's operators and functions, on plain Python values."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from stepwell.core.jsondata import Json, brief
from stepwell.engine.expression_conversions import CONVERSIONS
from stepwell.engine.expression_syntax import ExpressionError, Int
from stepwell.engine.expression_values import (
    NUMBERS,
    RANGES,
    Meter,
    Mismatch,
    Type,
    mismatch,
    read,
    type_name,
)
from stepwell.schemas import patterns

_CHARACTERS_A_STEP = 16
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP, traps=[])
# RE2, which CEL prescribes, means these for ASCII alone.
_ASCII_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r\x20"}


def equal(meter: Meter, left: Json, right: Json) -> bool:
    kind = type(left)
    if kind in NUMBERS:
        return type(right) in NUMBERS and left == right
    if kind is list:
        meter.spend(8)
        same_size = type(right) is list and len(left) == len(right)
        return same_size and all(_same(meter, *pair) for pair in zip(left, right, strict=True))
    if kind is str or kind is bytes:
        meter.spend(len(left) // 256)
    elif isinstance(left, Mapping):
        meter.spend(8)
        same_size = isinstance(right, Mapping) and len(left) == len(right)
        return same_size and all(key in right and _same(meter, left[key], right[key]) for key in left)
    return kind is type(right) and left == right


def _same(meter: Meter, left: Json, right: Json) -> bool:
    meter.spend(4)
    return equal(meter, read(left), read(right))


def _ordering(sign: str, compare: Callable[[Any, Any], bool]) -> Callable[[Meter, Json, Json], bool]:
    def order(meter: Meter, left: Json, right: Json) -> bool:
        kind = type(left)
        if kind in NUMBERS and type(right) in NUMBERS:
            return compare(left, right)
        if kind is not type(right) or kind not in (str, bytes, bool, datetime, timedelta):
            raise mismatch(sign, left, right)
        if kind is str or kind is bytes:
            meter.spend(len(left) // 64)
        return compare(left, right)

    return order


def _within(meter: Meter, value: Json, holder: Json) -> bool:
    if type(holder) is not list:
        if not isinstance(holder, Mapping) or type(value) not in (str, bool, *NUMBERS):
            advice = ". For part of a string, write text.contains(part)" if type(holder) is str else ""
            raise Mismatch(f"{mismatch('in', value, holder)}{advice}")
        return value in holder
    if type(value) in (str, *NUMBERS) and len(holder) > 16:
        meter.spend(2 + (len(value) // 256 if type(value) is str else 0))
        return value == value and value in _index(meter, holder)
    return any(_same(meter, value, item) for item in holder)


def _index(meter: Meter, items: list[Json]) -> frozenset[Json]:
    """Makes `a.all(x, x in b)` linear. The list is kept too, so that its id stays its own."""
    if id(items) not in meter.indexes:
        meter.spend(2 * len(items))
        plain = frozenset(read(item) for item in items if type(item) in (str, int, *NUMBERS))
        meter.indexes[id(items)] = items, plain
    return meter.indexes[id(items)][1]


def _whole(kind: type[int], number: int) -> int:
    if number not in RANGES[kind]:
        raise ExpressionError("an integer overflowed")
    return kind(number)


def _sum_or_difference(sign: str, apply: Callable[[Any, Any], Any]) -> Callable[[Meter, Json, Json], Json]:
    other_way = (timedelta, datetime) if sign == "+" else (datetime, datetime)
    times = {(datetime, timedelta), (timedelta, timedelta), other_way}

    def combine(meter: Meter, left: Json, right: Json) -> Json:
        kind = type(left)
        if kind is type(right) and kind in NUMBERS:
            return apply(left, right) if kind is float else _whole(kind, apply(int(left), int(right)))
        if kind is type(right) and kind in (str, bytes, list) and sign == "+":
            meter.spend((len(left) + len(right)) // (1 if kind is list else _CHARACTERS_A_STEP))
        elif (kind, type(right)) not in times:
            raise mismatch(sign, left, right)
        try:
            return apply(left, right)
        except OverflowError:
            raise ExpressionError("a time is out of range") from None

    return combine


def _multiply(_: Meter, left: Json, right: Json) -> Json:
    kind = type(left)
    if kind is not type(right) or kind not in NUMBERS:
        raise mismatch("*", left, right)
    return left * right if kind is float else _whole(kind, left * right)


def _divide(_: Meter, left: Json, right: Json) -> Json:
    kind = type(left)
    if kind is not type(right) or kind not in NUMBERS:
        raise mismatch("/", left, right)
    if kind is float:
        return left / right if right else left * math.copysign(math.inf, right)
    if not right:
        raise ExpressionError("an integer was divided by zero")
    return _whole(kind, abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1))


def _remainder(meter: Meter, left: Json, right: Json) -> Json:
    if type(left) is not type(right) or type(left) not in RANGES:
        raise mismatch("%", left, right)
    return _whole(type(left), left - right * _divide(meter, left, right))


def _negate(_: Meter, value: Json) -> Json:
    if type(value) not in (float, Int):
        raise mismatch("-", value)
    return -value if type(value) is float else _whole(Int, -value)


def _not(_: Meter, value: Json) -> bool:
    if type(value) is not bool:
        raise mismatch("!", value)
    return not value


def _size(_: Meter, value: Json) -> Int:
    if type(value) not in (str, bytes, list) and not isinstance(value, Mapping):
        raise mismatch("size", value)
    return Int(len(value))


def _on_strings(name: str, test: Callable[[str, str], bool]) -> Callable[[Meter, Json, Json], bool]:
    def apply(meter: Meter, text: Json, part: Json) -> bool:
        if type(text) is not str or type(part) is not str:
            advice = ". For an item of a list, write item in list" if type(text) is list else ""
            raise Mismatch(f"{mismatch(name, text, part)}{advice}")
        meter.spend((len(part) + len(text) * (name == "contains")) // 64)
        return test(text, part)

    return apply


def _ascii_class(escape: re.Match[str]) -> str:
    letter = escape[1]
    if letter.lower() in _ASCII_CLASSES:
        return f"[{'^' * letter.isupper()}{_ASCII_CLASSES[letter.lower()]}]"
    return f"(?-u:{escape[0]})" if letter == "b" else escape[0]


def _matches(meter: Meter, text: Json, pattern: Json) -> bool:
    if type(text) is not str or type(pattern) is not str:
        raise mismatch("matches", text, pattern)
    if pattern not in meter.patterns:
        measure = patterns.measure(pattern)
        meter.spend(2000 + 100 * min(max(measure.size, len(pattern)), patterns.MOST_SIZE))
        written = pattern if measure.size > patterns.MOST_SIZE else re.sub(r"\\(.)", _ascii_class, pattern)
        if fault := patterns.pattern_fault(written, "engine"):
            raise ExpressionError(f"the pattern {brief(pattern, 60)} {fault}")
        meter.patterns[pattern] = patterns.matcher(written, "engine"), measure.width
    match, width = meter.patterns[pattern]
    meter.spend(2 + len(text) * width // 20)
    return match(text)


def _sum(meter: Meter, items: Json) -> float:
    """Adds the decimals as written, so that 0.1 and 0.2 make 0.3."""
    if type(items) is not list:
        raise mismatch("sum", items)
    meter.spend(5 * len(items))
    total = Decimal(0)
    for item in items:
        if type(item) not in (int, *NUMBERS):
            raise Mismatch(f"sum takes a list of numbers, but one item is a {type_name(item)}")
        total = _EXACT.add(total, Decimal(repr(item)))
    return float(total)


def _round(meter: Meter, number: Json, places: Json) -> float:
    if type(number) not in NUMBERS or type(places) not in NUMBERS:
        raise mismatch("round", number, places)
    if not (abs(places) <= 300 and places == int(places)):
        raise ExpressionError("round takes a whole number of places, from -300 to 300")
    meter.spend(10)
    if not math.isfinite(number):
        return float(number)
    return float(_EXACT.quantize(Decimal(repr(number)), Decimal(f"1e{-int(places)}")))


# By name and number of arguments.
FUNCTIONS: dict[tuple[str, int], Callable[..., Json]] = {
    ("_==_", 2): equal,
    ("_!=_", 2): lambda meter, left, right: not equal(meter, left, right),
    ("_<_", 2): _ordering("<", operator.lt),
    ("_<=_", 2): _ordering("<=", operator.le),
    ("_>_", 2): _ordering(">", operator.gt),
    ("_>=_", 2): _ordering(">=", operator.ge),
    ("@in", 2): _within,
    ("_+_", 2): _sum_or_difference("+", operator.add),
    ("_-_", 2): _sum_or_difference("-", operator.sub),
    ("_*_", 2): _multiply,
    ("_/_", 2): _divide,
    ("_%_", 2): _remainder,
    ("-_", 1): _negate,
    ("!_", 1): _not,
    ("size", 1): _size,
    (".size", 1): _size,
    (".contains", 2): _on_strings("contains", operator.contains),
    (".startsWith", 2): _on_strings("startsWith", str.startswith),
    (".endsWith", 2): _on_strings("endsWith", str.endswith),
    ("matches", 2): _matches,
    (".matches", 2): _matches,
    ("sum", 1): _sum,
    ("round", 2): _round,
    ("dyn", 1): lambda _, value: value,
    ("type", 1): lambda _, value: Type(type_name(value)),
    **CONVERSIONS,
}
