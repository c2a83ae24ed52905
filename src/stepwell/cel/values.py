"""The values that expressions work on, and the meter that limits their work.

CEL's `double` is held as a Decimal, so that money adds up and long ids stay apart. Every number in the data
is one. `Int` and `Uint` come only from literals and from functions such as `size`.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from stepwell.cel.syntax import ExpressionError, Int, Uint
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message, joined

MOST_STEPS = 5_000_000
NUMBERS = (Decimal, Int, Uint)
RANGES = {Int: range(-(2**63), 2**63), Uint: range(2**64)}
_TYPE_NAMES = {
    bool: "bool",
    Int: "int",
    Uint: "uint",
    Decimal: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    type(None): "null_type",
    datetime: "timestamp",
    timedelta: "duration",
}


class OverBudget(Exception):
    """An evaluation ran out of steps. It is no ExpressionError, since `||` and `exists` pass over those."""


class Mismatch(ExpressionError):
    """The arguments have types that the function does not take."""


def from_json(value: Json) -> Json:
    """Converts a number of the data: an integer exactly, and any other to its shortest decimal."""
    kind = type(value)
    return Decimal(value) if kind is int else Decimal(repr(value)) if kind is float else value


Functions: TypeAlias = Mapping[tuple[str, int], Callable[..., Json]]
"""Functions by name and number of arguments. Each takes a Meter first."""


class Meter:
    """Counts the work of one evaluation. It counts steps and not time, so a replay ends as the run did."""

    __slots__ = ("left", "prepared", "read")

    def __init__(self, read: Callable[[Json], Json] = from_json) -> None:
        self.left = MOST_STEPS
        self.read = read
        """Converts a value that is taken out of the data."""
        self.prepared: dict[Hashable, Any] = {}
        """What a function builds once and uses in every round of a loop, such as a list's index."""

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverBudget


@dataclass(frozen=True, slots=True)
class Type:
    name: str


TYPES = {
    name: Type(name)
    for name in (*_TYPE_NAMES.values(), "map", "type")
    if name not in ("timestamp", "duration")
}


def type_name(value: Json) -> str:
    return _TYPE_NAMES.get(type(value)) or ("type" if isinstance(value, Type) else "map")


def describe(value: Json, width: int = 60) -> str:
    """Quotes a value in a message."""
    if type(value) is Decimal:
        return f"{value:g}"[:width]
    return brief(repr(value) if type(value) is bytes else value, width)


def mismatch(name: str, *args: Json, advice: str = "") -> Mismatch:
    *others, types = (type_name(arg).removesuffix("_type") for arg in args)
    if others:
        types = Message("cel.and", "{one} and {other}", one=", ".join(others), other=types)
    fault = Message("cel.mismatch", "{name} cannot be applied to {types}", name=name, types=types)
    return Mismatch(joined(". ", [fault, advice]) if advice else fault)


def no_loop(path: str, kind: str) -> Message:
    return Message("cel.no_loop", "{path} is {kind}, so there is nothing to loop over", path=path, kind=kind)
