"""Rules 1, which only the replay of older history entries uses.

They found a quotation anywhere in a text, overlooking only case and spacing, and did arithmetic on binary
doubles. A double is held here as the Decimal of its exact binary value, so it compares as it did.
"""

import math
import operator
from collections.abc import Callable, Sequence
from datetime import timedelta
from decimal import Decimal

from stepwell.cel.conversions import convert_by_library
from stepwell.cel.environment import Environment
from stepwell.cel.evaluation import Declarations
from stepwell.cel.functions import FUNCTIONS, orderings
from stepwell.cel.values import Functions, Meter, from_json, mismatch
from stepwell.core.jsondata import Json, dumps, whole
from stepwell.engine.checks.rules import Rules
from stepwell.engine.matcher.folding import composed
from stepwell.engine.matcher.search import occurring
from stepwell.engine.values.paths import ROOTS


def _fold(text: str) -> str:
    return " ".join(composed(composed(text).casefold()).split())


def _mentioned(values: Sequence[Json], sources: Sequence[Json], _: bool) -> list[bool]:
    quotes = [
        _fold(each) if isinstance(each, str) else dumps(whole(each)) if type(each) in (int, float) else ""
        for each in values
    ]
    texts = (_fold(each) if isinstance(each, str) else dumps(each) for each in sources)
    found = occurring(set(quotes) - {""}, texts)
    return [quote in found for quote in quotes]


def _binary(value: Json) -> Json:
    if type(value) not in (int, float, Decimal):
        return value
    # Even NaN has a sign, which string() shows.
    return Decimal(float(value)).copy_sign(Decimal(math.copysign(1, value)))


def _shortest(value: Json) -> Json:
    return from_json(float(value)) if type(value) is Decimal else value


def _operator(sign: str, on_floats: Callable[[float, float], float] | None) -> Callable[..., Json]:
    def operate(meter: Meter, left: Json, right: Json) -> Json:
        if Decimal not in (type(left), type(right)):
            return FUNCTIONS[f"_{sign}_", 2](meter, left, right)
        if type(left) is not type(right) or on_floats is None:
            raise mismatch(sign, left, right)
        return _binary(on_floats(float(left), float(right)))

    return operate


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _from_double(name: str) -> Callable[..., Json]:
    def convert(meter: Meter, value: Json) -> Json:
        if type(value) is not Decimal:
            return FUNCTIONS[name, 1](meter, value)
        meter.spend(50)
        return convert_by_library(name, float(value))

    return convert


def _sum(meter: Meter, items: Json) -> Json:
    return _binary(FUNCTIONS["sum", 1](meter, list(map(_shortest, items)) if type(items) is list else items))


_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": None}
_FUNCTIONS: Functions = {
    **FUNCTIONS,
    **orderings(by_value=False),
    **{(f"_{sign}_", 2): _operator(sign, apply) for sign, apply in _OPERATORS.items()},
    **{(name, 1): _from_double(name) for name in ("int", "uint", "string")},
    ("double", 1): lambda meter, value: _binary(FUNCTIONS["double", 1](meter, value)),
    ("round", 2): lambda meter, value, places: _binary(
        FUNCTIONS["round", 2](meter, _shortest(value), places)
    ),
    ("sum", 1): _sum,
}

RULES_1 = Rules(
    number=1,
    cel=Environment(Declarations(ROOTS, _FUNCTIONS, _binary)),
    fold=_fold,
    readings=lambda text: {_fold(text)},
    mentioned=_mentioned,
    # A timer rang by the clock of whichever server took it, and another's clock dated the entry.
    timer_slack=timedelta(minutes=5),
)
