"""CEL's arithmetic. Two integers of one type work as CEL defines; any other numbers, as decimals."""

import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal, Inexact
from typing import Any

from stepwell.cel.syntax import TIME_OUT_OF_RANGE, ExpressionError, Int
from stepwell.cel.values import NUMBERS, RANGES, Functions, Meter, Mismatch, from_json, mismatch, type_name
from stepwell.core.jsondata import Json

_CHARACTERS_A_STEP = 16
_LONG_NUMBER_STEPS = 50
# As with doubles, a result out of range is an infinity.
_SHORT = Context(prec=40, Emin=-999, Emax=999, traps=[Inexact])
_QUOTIENT = Context(prec=34, Emin=-999, Emax=999, traps=[])
EXACT = Context(prec=1000, Emin=-999, Emax=999, rounding=ROUND_HALF_UP, traps=[])
"""Holds the sum of any numbers that JSON can carry."""

_OnDecimals = Callable[[Meter, Json, Json], Decimal]


def _exactly(operation: Callable[[Context, Json, Json], Decimal]) -> _OnDecimals:
    def apply(meter: Meter, left: Json, right: Json) -> Decimal:
        try:
            return operation(_SHORT, left, right)
        except Inexact:
            meter.spend(_LONG_NUMBER_STEPS)
            return operation(EXACT, left, right)

    return apply


def _divisor(number: Json) -> Json:
    """Refuses zero, since an infinity would pass any test of being large enough."""
    if not number:
        raise ExpressionError.saying("cel.number_by_zero", "a number was divided by zero")
    return number


def _decimal_quotient(_: Meter, left: Json, right: Json) -> Decimal:
    return _QUOTIENT.divide(left, _divisor(right))


def _decimal_remainder(meter: Meter, left: Json, right: Json) -> Decimal:
    meter.spend(10)
    return EXACT.remainder(left, _divisor(right))


def _integer_quotient(left: int, right: int) -> int:
    if not right:
        raise ExpressionError.saying("cel.by_zero", "an integer was divided by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _integer_remainder(left: int, right: int) -> int:
    return left - right * _in_range(type(left), _integer_quotient(left, right))


def _in_range(kind: type[int], number: int) -> int:
    if number not in RANGES[kind]:
        raise ExpressionError.saying("cel.overflow", "an integer overflowed")
    return kind(number)


def _operator(
    sign: str, apply: Callable[[Any, Any], Any], on_decimals: _OnDecimals, *others: tuple[type, type]
) -> Callable[[Meter, Json, Json], Json]:
    """Builds an operator from what it does to integers, to decimals, and to the `others` that it takes."""

    def operate(meter: Meter, left: Json, right: Json) -> Json:
        kinds = (kind, other) = type(left), type(right)
        if kind in NUMBERS and other in NUMBERS and Decimal in kinds:
            return on_decimals(meter, left, right)
        if kind is other and kind in RANGES:
            return _in_range(kind, apply(left, right))
        if kinds not in others:
            raise mismatch(sign, left, right)
        if kind in (str, bytes, list):
            meter.spend((len(left) + len(right)) // (1 if kind is list else _CHARACTERS_A_STEP))
        try:
            return apply(left, right)
        except OverflowError:
            raise ExpressionError(TIME_OUT_OF_RANGE) from None

    return operate


def _negate(_: Meter, value: Json) -> Json:
    if type(value) not in (Decimal, Int):
        raise mismatch("-", value)
    return value.copy_negate() if type(value) is Decimal else _in_range(Int, -value)


def _sum(meter: Meter, items: Json) -> Decimal:
    if type(items) is not list:
        raise mismatch("sum", items)
    meter.spend(5 * len(items))
    total = Decimal(0)
    for item in map(from_json, items):
        if type(item) not in NUMBERS:
            raise Mismatch.saying(
                "cel.sum_item", "sum takes a list of numbers, but one item is a {kind}", kind=type_name(item)
            )
        total = EXACT.add(total, item)
    return total


def _round(meter: Meter, number: Json, places: Json) -> Decimal:
    if type(number) not in NUMBERS or type(places) not in NUMBERS:
        raise mismatch("round", number, places)
    if not (places == places and -300 <= places <= 300 and places == int(places)):
        raise ExpressionError.saying("cel.places", "round takes a whole number of places, from -300 to 300")
    meter.spend(10)
    exact = Decimal(number)
    return EXACT.quantize(exact, Decimal(f"1e{-int(places)}")) if exact.is_finite() else exact


_TIMES = (datetime, timedelta), (timedelta, timedelta)
_SEQUENCES = (str, str), (bytes, bytes), (list, list)

ARITHMETIC: Functions = {
    ("_+_", 2): _operator(
        "+", operator.add, _exactly(Context.add), *_TIMES, (timedelta, datetime), *_SEQUENCES
    ),
    ("_-_", 2): _operator("-", operator.sub, _exactly(Context.subtract), *_TIMES, (datetime, datetime)),
    ("_*_", 2): _operator("*", operator.mul, _exactly(Context.multiply)),
    ("_/_", 2): _operator("/", _integer_quotient, _decimal_quotient),
    ("_%_", 2): _operator("%", _integer_remainder, _decimal_remainder),
    ("-_", 1): _negate,
    ("sum", 1): _sum,
    ("round", 2): _round,
}
