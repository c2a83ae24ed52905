"""CEL's comparisons and functions on text and lists, and the table of all its functions."""

import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from stepwell.cel.arithmetic import ARITHMETIC
from stepwell.cel.conversions import CONVERSIONS, is_numeral
from stepwell.cel.syntax import ExpressionError, Int
from stepwell.cel.values import NUMBERS, Functions, Meter, Type, mismatch, type_name
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message
from stepwell.schemas import patterns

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
    return equal(meter, meter.read(left), meter.read(right))


def _ordering(
    sign: str, compare: Callable[[Any, Any], bool], by_value: bool
) -> Callable[[Meter, Json, Json], bool]:
    def order(meter: Meter, left: Json, right: Json) -> bool:
        kind = type(left)
        if kind in NUMBERS and type(right) in NUMBERS:
            # A Decimal that is NaN refuses to be ordered.
            return left == left and right == right and compare(left, right)
        if kind is not type(right) or kind not in (str, bytes, bool, datetime, timedelta):
            raise mismatch(sign, left, right)
        if kind is str or kind is bytes:
            meter.spend(len(left) // 64)
        # Money often travels as text, and by the alphabet "10000.00" comes before "900.00".
        if kind is str and by_value and is_numeral(left) and is_numeral(right):
            return compare(Decimal(left), Decimal(right))
        return compare(left, right)

    return order


def orderings(*, by_value: bool) -> Functions:
    """Builds the four orderings. With `by_value`, two texts that are both numbers compare as numbers."""
    signs = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    return {(f"_{sign}_", 2): _ordering(sign, compare, by_value) for sign, compare in signs.items()}


def _within(meter: Meter, value: Json, holder: Json) -> bool:
    if type(holder) is not list:
        if not isinstance(holder, Mapping) or type(value) not in (str, bool, *NUMBERS):
            advice = Message("cel.use_contains", "For part of a string, write text.contains(part)")
            raise mismatch("in", value, holder, advice=advice if type(holder) is str else "")
        return value in holder
    if type(value) in (str, *NUMBERS) and len(holder) > 16:
        meter.spend(2 + (len(value) // 256 if type(value) is str else 0))
        return value == value and value in _index(meter, holder)
    return any(_same(meter, value, item) for item in holder)


def _index(meter: Meter, items: list[Json]) -> frozenset[Json]:
    """Indexes a list, which makes `a.all(x, x in b)` linear. The list is kept, so its id stays its own."""
    if (key := ("in", id(items))) not in meter.prepared:
        meter.spend(2 * len(items))
        plain = frozenset(item for item in map(meter.read, items) if type(item) in (str, *NUMBERS))
        meter.prepared[key] = items, plain
    index: frozenset[Json] = meter.prepared[key][1]
    return index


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
            advice = Message("cel.use_in", "For an item of a list, write item in list")
            raise mismatch(name, text, part, advice=advice if type(text) is list else "")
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
    if (key := ("matches", pattern)) not in meter.prepared:
        measure = patterns.measure(pattern)
        meter.spend(2000 + 100 * min(max(measure.size, len(pattern)), patterns.MOST_SIZE))
        written = pattern if measure.size > patterns.MOST_SIZE else re.sub(r"\\(.)", _ascii_class, pattern)
        if fault := patterns.pattern_fault(written, "engine"):
            raise ExpressionError.saying(
                "cel.pattern", "the pattern {text} {fault}", text=brief(pattern, 60), fault=fault
            )
        meter.prepared[key] = patterns.matcher(written, "engine"), measure.width
    match, width = meter.prepared[key]
    meter.spend(2 + len(text) * width // 20)
    return bool(match(text))


FUNCTIONS: Functions = {
    ("_==_", 2): equal,
    ("_!=_", 2): lambda meter, left, right: not equal(meter, left, right),
    **orderings(by_value=True),
    ("@in", 2): _within,
    ("!_", 1): _not,
    ("size", 1): _size,
    (".size", 1): _size,
    (".contains", 2): _on_strings("contains", operator.contains),
    (".startsWith", 2): _on_strings("startsWith", str.startswith),
    (".endsWith", 2): _on_strings("endsWith", str.endswith),
    ("matches", 2): _matches,
    (".matches", 2): _matches,
    ("dyn", 1): lambda _, value: value,
    ("type", 1): lambda _, value: Type(type_name(value)),
    **ARITHMETIC,
    **CONVERSIONS,
}
