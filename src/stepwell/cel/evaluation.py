"""Evaluating an expression.

The library's own evaluator stops after 10,000 loop rounds in all, takes quadratic time for `map`, and has no
limit on any other work. So the tree is turned into closures here, which count their steps.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

from stepwell.cel.extensions import sorted_by
from stepwell.cel.syntax import Call, ExpressionError, Literal, Loop, Name, Node, Select, children, spell
from stepwell.cel.values import (
    NUMBERS,
    TYPES,
    Functions,
    Meter,
    Mismatch,
    describe,
    from_json,
    mismatch,
    no_loop,
    type_name,
)
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message
from stepwell.core.text import hint
from stepwell.schemas.messages import either

_PASSING_OVER_AN_ERROR = 50
_A_FILTER = Message("cel.filter", "a filter")
_MACROS = ("all", "exists", "exists_one", "map", "filter", "sortBy")


class Frame(Meter):
    """One evaluation. A root is read when it is first needed, and once."""

    __slots__ = ("kept", "roots", "scope", "variables")

    def __init__(self, scope: Mapping[str, Json], read: Callable[[Json], Json] = from_json) -> None:
        super().__init__(read)
        self.scope = scope
        self.roots: dict[str, Json] = {}
        self.variables: dict[int, Json] = {}
        self.kept: dict[Program, Json] = {}


class _ReadOnce(Mapping[str, Json]):
    def __init__(self, lazy: Mapping[str, Json]) -> None:
        self._lazy = lazy
        self._read: dict[str, Json] = {}

    def __getitem__(self, key: str) -> Json:
        if key not in self._read:
            self._read[key] = self._lazy[key]
        return self._read[key]

    def __contains__(self, key: object) -> bool:
        return key in self._read or key in self._lazy

    def __iter__(self) -> Iterator[str]:
        return iter(self._lazy)

    def __len__(self) -> int:
        return len(self._lazy)


Program: TypeAlias = Callable[[Frame], Json]


@dataclass(frozen=True)
class Declarations:
    """What the names in an expression stand for."""

    roots: tuple[str, ...]
    functions: Functions
    read: Callable[[Json], Json] = from_json
    """Converts a number that is written in the expression or taken from the data."""
    by_step: tuple[str, ...] = ()
    """The roots whose keys are the ids of steps."""
    variables: tuple[str, ...] = ()
    """The variables of the enclosing loops, outermost first."""


def build(node: Node, declared: Declarations) -> Program:
    """Turns a tree into the closure that evaluates it. Raises ExpressionError for an unknown name."""
    if isinstance(node, Literal):
        value = declared.read(node.value)
        return lambda _: value
    if isinstance(node, Name):
        return _name(node.name, declared.variables, declared.roots)
    if isinstance(node, Select):
        return _select(node, build(node.of, declared))
    if isinstance(node, Loop):
        program = _loop(node, declared)
    else:
        program = _call(node, [build(arg, declared) for arg in node.args], declared.functions)
    return (
        _once(program) if declared.variables and free_names(node).isdisjoint(declared.variables) else program
    )


def free_names(node: Node) -> set[str]:
    """Lists the names that a node takes from outside itself."""
    if isinstance(node, Name):
        return {node.name}
    if isinstance(node, Loop):
        return free_names(node.over).union(
            *(free_names(part) - {node.variable} for part in children(node)[1:])
        )
    return set().union(*map(free_names, children(node)))


def _once(program: Program) -> Program:
    """Keeps a value that is the same in every round, so `a.all(x, x in b.map(y, y.id))` is linear."""

    def once(frame: Frame) -> Json:
        if program not in frame.kept:
            frame.kept[program] = program(frame)
        return frame.kept[program]

    return once


def _name(name: str, variables: tuple[str, ...], roots: tuple[str, ...]) -> Program:
    if name in variables:
        slot = max(at for at, variable in enumerate(variables) if variable == name)
        return lambda frame: frame.variables[slot]
    if name in TYPES:
        return lambda _: TYPES[name]
    if name not in roots:
        advice = hint(name, [*variables, *roots, "true", "false", "null"])
        raise ExpressionError.saying(
            "cel.name",
            "{name} is not a known name. {hint} Text goes in quotes.",
            name=brief(name),
            hint=advice,
        )

    def root(frame: Frame) -> Json:
        if name not in frame.roots:
            try:
                value = frame.scope[name]
            except KeyError:
                raise ExpressionError.saying("cel.unset", "{name} has no value here", name=name) from None
            lazy = isinstance(value, Mapping) and type(value) is not dict
            frame.roots[name] = _ReadOnce(value) if lazy else frame.read(value)
        return frame.roots[name]

    return root


def _select(node: Select, of: Program) -> Program:
    key, testing, path = node.key, node.testing, spell(node)

    def select(frame: Frame) -> Json:
        holder = of(frame)
        if type(holder) is not dict and type(holder) is not _ReadOnce:
            raise ExpressionError.saying(
                "cel.unreadable",
                "{path} cannot be read: {of} is {kind}",
                path=path,
                of=spell(node.of),
                kind=_described(holder),
            )
        if testing:
            return key in holder
        try:
            value = holder[key]
        except KeyError:
            fault = Message("cel.has", "{path} has no value. Test for it first with has({path})", path=path)
            raise ExpressionError(fault) from None
        return frame.read(value)

    return select


def _described(value: Json) -> str:
    return "null" if value is None else Message("cel.of_type", "of type {name}", name=type_name(value))


def _call(node: Call, args: list[Program], functions: Functions) -> Program:
    if node.name in ("_&&_", "_||_"):
        return _logic(node.name[1:3], *args)
    if node.name == "_?_:_":
        return lambda frame: args[1 if _truth("?", args[0](frame)) else 2](frame)
    if node.name == "_[_]":
        path = spell(node.args[0])
        return lambda frame: frame.read(_pick(path, args[0](frame), args[1](frame)))
    if node.name == "[]":
        return lambda frame: [arg(frame) for arg in args]
    if node.name == "{}":
        return lambda frame: _map([arg(frame) for arg in args])
    function = functions.get((node.name, len(args)))
    if function is None:
        raise ExpressionError(_unknown_function(node, functions))
    if len(args) == 1:
        return lambda frame: function(frame, args[0](frame))
    if len(args) > 2:
        return lambda frame: function(frame, *(arg(frame) for arg in args))
    left, right = args
    return lambda frame: function(frame, left(frame), right(frame))


def _unknown_function(node: Call, functions: Functions) -> Message:
    name = node.name.removeprefix(".")
    forms = [_form(known, count) for known, count in functions if known.removeprefix(".") == name]
    if name in _MACROS:
        forms = [f"list.{name}(x, ...)"]
    if forms:
        return Message("cel.written", "{name} is written {forms}", name=name, forms=reduce(either, forms))
    if name in ("len", "length", "count"):
        return Message("cel.use_size", "there is no function {name}. Use size(x)", name=name)
    known = [each.removeprefix(".") for each, _ in functions if each[-1].isalpha() and each != "@in"]
    advice = hint(name, ["has", *_MACROS, *dict.fromkeys(known)])
    return Message("cel.function", "there is no function {name}. {advice}", name=brief(name), advice=advice)


def _form(name: str, count: int) -> str:
    if name == "round":
        return "round(number, places)"
    return (
        f"x{name}({', '.join('yzn'[: count - 1])})"
        if name.startswith(".")
        else f"{name}({', '.join('xy'[:count])})"
    )


def _truth(name: str, value: Json) -> bool:
    if type(value) is not bool:
        raise Mismatch.saying(
            "cel.truth",
            "{name} needs true or false, but its value is {kind}",
            name=name,
            kind=_described(value),
        )
    return value


def _logic(sign: str, left: Program, right: Program) -> Program:
    """Builds `&&` or `||`. As CEL has it, either side decides, even if the other is an error."""
    deciding = sign == "||"

    def logic(frame: Frame) -> Json:
        try:
            first = left(frame)
            if first is deciding:
                return deciding
            _truth(sign, first)
        except ExpressionError:
            frame.spend(_PASSING_OVER_AN_ERROR)
            if right(frame) is deciding:
                return deciding
            raise
        return _truth(sign, right(frame))

    return logic


def _pick(path: str, holder: Json, index: Json) -> Json:
    if type(index) not in (str, bool, *NUMBERS):
        raise mismatch("[]", holder, index)
    if type(holder) is list and type(index) in NUMBERS:
        if not (index == index and 0 <= index < len(holder) and index == int(index)):
            raise ExpressionError.saying(
                "cel.no_item",
                "{path} has no item [{at}]: its size is {size}",
                path=path,
                at=f"{index:g}",
                size=len(holder),
            )
        return holder[int(index)]
    if not isinstance(holder, Mapping):
        raise mismatch("[]", holder, index)
    try:
        return holder[index]
    except KeyError:
        key = describe(index[:60] if type(index) is str else index, 120)
        raise ExpressionError.saying(
            "cel.key", "{path} has no key {key}. Test for it first with {key} in {path}", path=path, key=key
        ) from None


def _map(flat: list[Json]) -> dict[Json, Json]:
    keys = flat[::2]
    if any(type_name(key) not in ("string", "int", "uint", "bool") for key in keys):
        raise ExpressionError.saying("cel.key_type", "a map's keys must be strings, integers or booleans")
    if len(set(keys)) < len(keys):
        raise ExpressionError.saying("cel.key_twice", "a map repeats a key")
    return dict(zip(keys, flat[1::2], strict=True))


def _size(node: Node) -> int:
    """Counts the steps of a node, leaving out the rounds of its loops."""
    return 4 + _size(node.over) if isinstance(node, Loop) else 1 + sum(map(_size, children(node)))


def _loop(node: Loop, declared: Declarations) -> Program:
    inside = replace(declared, variables=(*declared.variables, node.variable))
    over, test = build(node.over, declared), build(node.test, inside)
    slot, steps = len(declared.variables), 1 + sum(map(_size, children(node)[1:]))

    def rounds(frame: Frame) -> Iterator[None]:
        items = over(frame)
        if type(items) is not list and not isinstance(items, Mapping):
            raise Mismatch(no_loop(spell(node.over), _described(items)))
        for item in items:
            frame.spend(steps)
            frame.variables[slot] = frame.read(item)
            yield

    if node.result is not None:
        result = build(node.result, inside)
        if node.macro == "sortBy":
            return lambda frame: sorted_by(
                frame, [(result(frame), frame.variables[slot]) for _ in rounds(frame)]
            )
        return lambda frame: [result(frame) for _ in rounds(frame) if _truth(_A_FILTER, test(frame))]
    if node.macro == "exists_one":
        return lambda frame: sum(_truth("exists_one", test(frame)) for _ in rounds(frame)) == 1
    return lambda frame: _quantify(node.macro, frame, rounds(frame), test)


def _quantify(macro: str, frame: Frame, rounds: Iterator[None], test: Program) -> bool:
    deciding = macro == "exists"
    failure = None
    for _ in rounds:
        try:
            if _truth(macro, test(frame)) is deciding:
                return deciding
        except ExpressionError as error:
            frame.spend(_PASSING_OVER_AN_ERROR)
            failure = failure or error
    if failure:
        raise failure
    return not deciding
