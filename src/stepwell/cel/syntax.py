"""CEL source as a tree. The library parses it, and hands the result over as a protocol buffer."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from cel_expr_python import cel

from stepwell.core.jsondata import Json
from stepwell.core.messages import Message, Template, joined

MOST_CHARACTERS = 4000
TIME_OUT_OF_RANGE = Message("cel.time_range", "a time is out of range")
_PARSER = cel.NewEnv()
_Fields: TypeAlias = dict[int, list[Json]]


class ExpressionError(Exception):
    """An expression cannot be compiled or evaluated. The error's Message is for its author."""

    @classmethod
    def saying(cls, code: str, template: Template, /, **params: Any) -> Self:
        """Builds the error with its message declared in place, with the arguments of `Message`."""
        return cls(Message(code, template, **params))


class Int(int):
    """A CEL integer. A plain Python `int` comes from the data, and counts as a double."""


class Uint(int):
    """A CEL unsigned integer."""


@dataclass(frozen=True, slots=True)
class Literal:
    value: Json


@dataclass(frozen=True, slots=True)
class Name:
    name: str


@dataclass(frozen=True, slots=True)
class Select:
    """`of.key`, or with `testing`, `has(of.key)`."""

    of: "Node"
    key: str
    testing: bool


@dataclass(frozen=True, slots=True)
class Call:
    """Operators are named as CEL names them (`_+_`), and `[]` and `{}` build a list and a map.

    A method has a dot before its name, and its receiver as the first argument.
    """

    name: str
    args: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Loop:
    """`all`, `exists` and `exists_one` have a `test`. `map` has a `result` too, and stands for `filter`.

    The `result` of `sortBy` is the key of an item.
    """

    macro: str
    variable: str
    over: "Node"
    test: "Node"
    result: "Node | None" = None


Node: TypeAlias = Literal | Name | Select | Call | Loop


def parse(source: str) -> Node:
    if len(source) > MOST_CHARACTERS:
        raise ExpressionError.saying(
            "cel.long",
            "it is longer than the limit of {limit:,} characters; split it up",
            limit=MOST_CHARACTERS,
        )
    try:
        packed = _PARSER.compile(source, disable_check=True).serialize()
    except RuntimeError as error:
        raise ExpressionError(_syntax_fault(str(error), source)) from None
    return _node(_fields(_fields(packed)[2][0])[2][0])


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Loop):
        return (node.over, node.test) if node.result is None else (node.over, node.test, node.result)
    return (node.of,) if isinstance(node, Select) else node.args if isinstance(node, Call) else ()


def spell(node: Node) -> str:
    """Spells a path as it was written, for a message."""
    if isinstance(node, Select):
        return f"{spell(node.of)}.{node.key}"
    if isinstance(node, Call) and node.name == "_[_]":
        index = node.args[1]
        return f"{spell(node.args[0])}[{repr(index.value) if isinstance(index, Literal) else spell(index)}]"
    return node.name if isinstance(node, Name) else "(...)"


def _syntax_fault(error: str, source: str) -> Message:
    if "recursion" in error:
        return Message("cel.deep", "it nests deeper than the limit of 32 levels; split it up")
    error = error.removesuffix(" [INVALID_ARGUMENT]")
    if found := re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*)", error):
        place = Message("cel.at", "at line {line}, column {column}", line=found[1], column=found[2])
    else:
        place = Message("cel.as_cel", "as CEL")
    cause = (found[3] if found else error)[: 198 - len(place)]
    fault = Message("cel.syntax", "it does not compile {place}: {cause}", place=place, cause=cause)
    bare = re.sub(r"\"[^\"]*\"|'[^']*'", "", source)
    foreign = re.search(r"\b(and|or|not)\b|(?<![=!<>])=(?!=)|===|=>", bare)
    advice = Message("cel.operators", "CEL writes ==, !=, &&, ||, ! and list.all(x, ...)")
    return joined(". ", [fault, advice]) if foreign else fault


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def _fields(data: bytes) -> _Fields:
    """Decodes a protocol buffer by field number, since the library ships no classes for `cel.expr`."""
    fields: _Fields = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, at = (8, at) if tag & 7 == 1 else _varint(data, at)
        fields[tag >> 3].append(number if tag & 7 == 0 else data[at : at + number])
        at += 0 if tag & 7 == 0 else number
    return fields


def _node(data: bytes) -> Node:
    kind, held = next((number, held) for number, held in _fields(data).items() if number > 2)
    fields = _fields(held[0])
    if kind == 3:
        return Literal(_constant(fields))
    if kind == 4:
        return Name(fields[1][0].decode().removeprefix("."))
    if kind == 5:
        return Select(_node(fields[1][0]), fields[2][0].decode(), bool(fields[3]))
    if kind == 6:
        return _call("." * len(fields[1]) + fields[2][0].decode(), tuple(map(_node, fields[1] + fields[3])))
    if kind == 7:
        return Call("[]", tuple(map(_node, fields[1])))
    if kind == 8:
        if fields[1]:
            fault = Message("cel.struct", 'there are no message types; write a map as {{"key": value}}')
            raise ExpressionError(fault)
        return Call("{}", tuple(_node(entry[at][0]) for entry in map(_fields, fields[2]) for at in (3, 4)))
    return _loop(fields[1][0].decode(), _node(fields[2][0]), _node(fields[4][0]), _node(fields[6][0]))


def _call(name: str, args: tuple[Node, ...]) -> Node:
    """Expands the macros of CEL's extensions, which the parser takes for methods."""
    match name, args:
        case ".sortBy", (over, Name(variable), key):
            return Loop("sortBy", variable, over, Literal(True), key)
        case ".greatest" | ".least", (Name("math"), *numbers):
            return Call(f"math{name}", (Call("[]", tuple(numbers)),) if numbers[1:] else tuple(numbers))
    return Call(name, args)


def _constant(fields: _Fields) -> Json:
    kind, (held, *_) = next(iter(fields.items()))
    if kind == 3:
        return Int(held - 2**64 if held >= 2**63 else held)
    if kind == 5:
        return struct.unpack("<d", held)[0]
    readers: dict[int, Json] = {2: bool, 4: Uint, 6: bytes.decode, 7: bytes}
    return None if kind == 1 else readers[kind](held)


def _loop(variable: str, over: Node, start: Node, step: Node) -> Loop:
    """Recovers a macro from the fold that the parser made of it."""
    assert isinstance(step, Call)
    if step.name in ("_&&_", "_||_"):
        return Loop("all" if step.name == "_&&_" else "exists", variable, over, step.args[1])
    if isinstance(start, Literal):
        return Loop("exists_one", variable, over, step.args[0])
    test, append = (step.args[0], step.args[1]) if step.name == "_?_:_" else (Literal(True), step)
    return Loop("map", variable, over, test, children(children(append)[1])[0])
