"""The functions of CEL's extensions for strings, lists and math that shaping data needs.

Each spends its steps before it builds a result that can be larger than its arguments.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal

from stepwell.cel.conversions import is_numeral
from stepwell.cel.syntax import ExpressionError
from stepwell.cel.values import NUMBERS, Functions, Meter, Mismatch, describe, mismatch, type_name
from stepwell.core.jsondata import Json

_CHARACTERS_A_STEP = 16
# Unicode's White_Space. Python's own `strip` takes four control characters more.
_WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_TEXT, _LIST = (str,), (list,)
_ORDERED = (str, bytes, bool, datetime, timedelta, *NUMBERS)


def _method(name: str, apply: Callable[..., Json], *takes: tuple[type, ...], optional: int = 0) -> Functions:
    """Declares a method by the types of its receiver and its arguments. A number among them must be whole."""

    def call(meter: Meter, *args: Json) -> Json:
        if any(type(arg) not in types for arg, types in zip(args, takes, strict=False)):
            raise mismatch(name, *args)
        meter.spend(4 + sum(len(arg) for arg in args if type(arg) is str) // _CHARACTERS_A_STEP)
        return apply(meter, *(_whole(name, arg) if type(arg) in NUMBERS else arg for arg in args))

    return {(f".{name}", len(takes) - left_out): call for left_out in range(optional + 1)}


def _whole(name: str, number: Json) -> int:
    if not (number == number and abs(number) < 2**63 and number == int(number)):
        raise ExpressionError.saying(
            "cel.whole", "{name} takes a whole number, not {value}", name=name, value=describe(number)
        )
    return int(number)


def _wrong_item(name: str, item: Json) -> Mismatch:
    return Mismatch.saying(
        "cel.item_type", "{name} cannot take an item of type {type}", name=name, type=type_name(item)
    )


def _join(meter: Meter, items: list[Json], separator: str = "") -> str:
    meter.spend(len(items))
    for item in items:
        if type(item) is not str:
            raise _wrong_item("join", meter.read(item))
    meter.spend((sum(map(len, items)) + len(separator) * len(items)) // _CHARACTERS_A_STEP)
    return separator.join(items)


def _split(meter: Meter, text: str, separator: str, most: int = -1) -> list[str]:
    count = text.count(separator) + 1 if separator else len(text)
    meter.spend(count := count if most < 0 else min(count, most))
    if not count:
        return []
    return text.split(separator, count - 1) if separator else [*text[: count - 1], text[count - 1 :]]


def _replace(meter: Meter, text: str, old: str, new: str, most: int = -1) -> str:
    count = text.count(old) if most < 0 else min(text.count(old), most)
    meter.spend(count * (1 + len(new)) // _CHARACTERS_A_STEP)
    return text.replace(old, new, count)


def _substring(_: Meter, text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if not 0 <= start <= end <= len(text):
        raise ExpressionError.saying(
            "cel.substring",
            "substring cannot go from {start} to {end} in a text of size {size}. To cut a text short, write "
            "x.substring(0, math.least(size(x), 80))",
            start=start,
            end=end,
            size=len(text),
        )
    return text[start:end]


def _distinct(meter: Meter, items: list[Json]) -> list[Json]:
    firsts: dict[Hashable, Json] = {}
    for item in items:
        firsts.setdefault(_identity(meter, item), item)
    return list(firsts.values())


def _identity(meter: Meter, value: Json) -> Hashable:
    """Gives a key that is the same for values that CEL holds equal."""
    value = meter.read(value)
    meter.spend(4 + (len(value) // 256 if type(value) in (str, bytes) else 0))
    if type(value) is list:
        return tuple(_identity(meter, item) for item in value)
    if isinstance(value, Mapping):
        return frozenset((key, _identity(meter, value[key])) for key in value)
    return type(value) is bool, value


def _flatten(meter: Meter, items: list[Json], depth: int = 1) -> list[Json]:
    if depth < 0:
        raise ExpressionError.saying("cel.depth", "flatten takes a depth of 0 or more")
    return list(_leaves(meter, items, depth))


def _leaves(meter: Meter, items: list[Json], depth: int, level: int = 1) -> Iterator[Json]:
    meter.spend(2 + len(items) * level)
    for item in items:
        yield from _leaves(meter, item, depth, level + 1) if type(item) is list and level <= depth else [item]


def sorted_by(meter: Meter, keyed: list[tuple[Json, Json]]) -> list[Json]:
    """Finishes `sortBy`, given each item after its key. Items with equal keys keep their order."""
    keys = [key for key, _ in keyed]
    kinds = {Decimal if type(key) in NUMBERS else type(key) for key in keys}
    if len(kinds) > 1 or not kinds.issubset(_ORDERED) or any(key != key for key in keys):
        raise ExpressionError.saying(
            "cel.sort_keys", "sortBy takes keys of one type that has an order, such as numbers"
        )
    weight = len(keys) + (sum(map(len, keys)) // 256 if kinds & {str, bytes} else 0)
    meter.spend(weight * len(keys).bit_length())
    # As for `<`, numbers that are written as text go by their value.
    by_value = kinds == {str} and all(map(is_numeral, keys))
    return [item for _, item in sorted(keyed, key=lambda pair: Decimal(pair[0]) if by_value else pair[0])]


def _extreme(name: str, pick: Callable[[list[Json]], Json]) -> Functions:
    """Declares a function of one number or a list. The parser makes a list of several arguments."""

    def call(meter: Meter, given: Json) -> Json:
        if type(given) not in (list, *NUMBERS):
            raise mismatch(name, given)
        meter.spend(4 * len(items := given if type(given) is list else [given]))
        if not (numbers := list(map(meter.read, items))):
            raise ExpressionError.saying("cel.no_numbers", "{name} needs at least one number", name=name)
        for number in numbers:
            if type(number) not in NUMBERS:
                raise _wrong_item(name, number)
        return pick(numbers) if all(each == each for each in numbers) else Decimal("NaN")

    return {(name, 1): call}


# The methods of `bytes` change the case of ASCII letters alone.
EXTENSIONS: Functions = {
    **_method("join", _join, _LIST, _TEXT, optional=1),
    **_method("split", _split, _TEXT, _TEXT, NUMBERS, optional=1),
    **_method("trim", lambda _, text: text.strip(_WHITE_SPACE), _TEXT),
    **_method("replace", _replace, _TEXT, _TEXT, _TEXT, NUMBERS, optional=1),
    **_method("lowerAscii", lambda _, text: text.encode().lower().decode(), _TEXT),
    **_method("upperAscii", lambda _, text: text.encode().upper().decode(), _TEXT),
    **_method("substring", _substring, _TEXT, NUMBERS, NUMBERS, optional=1),
    **_method("distinct", _distinct, _LIST),
    **_method("flatten", _flatten, _LIST, NUMBERS, optional=1),
    **_extreme("math.greatest", max),
    **_extreme("math.least", min),
}
