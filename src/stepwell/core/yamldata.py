"""Reading and writing documents as YAML 1.2 or JSON, keeping the line of each value."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import Node
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from stepwell.core import limits
from stepwell.core.errors import Path, Problem, Refusal, invalid, over_limit
from stepwell.core.jsondata import TOO_DEEP, Json, brief, require_storable
from stepwell.core.messages import Message, joined

YAML_VALUES = 100_000
"""Parsing YAML is slow, so it has a limit that JSON has not."""

_TAG = "tag:yaml.org,2002:"
_JSON_TOKEN = re.compile(r'[][{}\n]|"(?:[^"\\]++|\\.)*+"|[^][{}\s,:"]+')
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,400}")
_BASED = re.compile(r"0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


@dataclass(frozen=True)
class Source:
    value: Json
    _lines: dict[Path, int]

    def line(self, path: Path) -> int:
        """Returns a path's line, from 1. A path that is not there has that of its nearest ancestor."""
        path = tuple(path)
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]


class Token(NamedTuple):
    kind: Literal["open", "close", "scalar"]
    line: int
    value: Json = None
    start: int = 0
    end: int = 0
    """With `start`, where a scalar lies in the text."""


def normalized(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def load(text: str) -> Source:
    """Parses a YAML or JSON document, or raises a Refusal that names the line."""
    if len(text) > limits.REQUEST_BYTES:
        raise over_limit("yaml.too_large", "The document is larger than the limit of 4 MiB. Split it up.")
    tokens, lines = tokenize(normalized(text)), dict[Path, int]()
    if (first := next(tokens, None)) is None:
        raise _fault(1, Message("yaml.empty", "the document is empty"))
    lines[()] = first.line
    source = Source(_build(first, tokens, (), lines), lines)
    if (extra := next(tokens, None)) is not None:
        message = Message(
            "yaml.second_document", 'a second document begins here. Remove the "---", or use two files'
        )
        raise _fault(extra.line, message)
    try:
        require_storable(source.value, "the document")
    except Refusal as refusal:
        problems = (
            Problem(each.path, _on_line(source.line(each.path), each.message)) for each in refusal.problems
        )
        raise invalid("the document", problems) from None
    return source


def dump(value: Json) -> str:
    """Writes YAML that `load` reads back as an equal value, with keys in their given order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Readable
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = limits.REQUEST_BYTES
    yaml.indent(mapping=2, sequence=4, offset=2)
    stream = io.StringIO()
    yaml.dump(value, stream)
    return stream.getvalue()


def _on_line(line: int, fault: str) -> Message:
    return Message("yaml.on_line", "line {line}: {fault}", line=line, fault=fault)


def _fault(line: int, message: Message) -> Refusal:
    return invalid("the document", [Problem((), _on_line(line, message))])


def _build(token: Token, tokens: Iterator[Token], path: Path, lines: dict[Path, int]) -> Json:
    if token.kind == "scalar":
        return token.value
    if len(path) >= limits.NESTING:
        raise _fault(token.line, Message("yaml.too_deep", "this {fault}", fault=TOO_DEEP))
    built = token.value
    while (token := next(tokens)).kind != "close":
        if isinstance(built, list):
            lines[at := (*path, len(built))] = token.line
            built.append(_build(token, tokens, at, lines))
            continue
        if not isinstance(key := token.value, str):
            raise _fault(token.line, Message("yaml.key_not_text", "a key must be text. Put it in quotes"))
        if (at := (*path, key)) in lines:
            message = Message(
                "yaml.repeated_key",
                "the key {key} is already given on line {line}. Keep one",
                key=brief(key),
                line=lines[at],
            )
            raise _fault(token.line, message)
        lines[at] = token.line
        built[key] = _build(next(tokens), tokens, at, lines)
    return built


def tokenize(text: str) -> Iterator[Token]:
    # JSON is read apart: YAML refuses its tabs, misreads its surrogate pairs, and is far slower.
    try:
        json.loads(text, parse_int=float)
    except RecursionError:
        pass  # `_build` stops at the limit of nesting, before any fault that follows.
    except json.JSONDecodeError as error:
        return _yaml_tokens(text, error if text.lstrip().startswith(("{", "[")) else None)
    return _json_tokens(text)


def _json_tokens(text: str) -> Iterator[Token]:
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "{[":
            yield Token("open", line, {} if token == "{" else [])
        elif token in "}]":
            yield Token("close", line)
        else:
            yield Token("scalar", line, json.loads(token, parse_int=_plain), *match.span())


def _yaml_tokens(text: str, as_json: json.JSONDecodeError | None) -> Iterator[Token]:
    values = 0
    for event in _events(text, as_json):
        line = event.start_mark.line + 1
        if isinstance(event, events.CollectionEndEvent):
            yield Token("close", line)
        elif isinstance(event, events.NodeEvent):
            if (values := values + 1) > YAML_VALUES:
                message = Message(
                    "yaml.too_many_values",
                    "this passes the limit of {limit:,} keys and values. Split it up",
                    limit=YAML_VALUES,
                )
                raise _fault(line, message)
            yield _yaml_token(event, line)


def _events(text: str, as_json: json.JSONDecodeError | None) -> Iterator[events.Event]:
    try:
        yield from YAML(typ="safe", pure=True).parse(text)
    except MarkedYAMLError as error:
        if as_json:
            message = Message("yaml.invalid_json", "this is not valid JSON: {error}", error=as_json.msg)
            raise _fault(as_json.lineno, message) from None
        raise _fault(error.problem_mark.line + 1, _syntax_fault(error)) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        message = Message(
            "yaml.character", "the character U+{hex} is not allowed; remove it", hex=f"{error.character:04X}"
        )
        raise _fault(line, message) from None
    except (AssertionError, OverflowError, ValueError) as error:
        # The parser raises these, with no position, for a `%YAML` version or an escape that is out of range.
        message = Message("yaml.not_1_2", "the document is not valid YAML 1.2: {error}", error=str(error))
        raise _fault(1, message) from None


def _syntax_fault(error: MarkedYAMLError) -> Message:
    problem = str(error.problem)
    if error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    advice = ""
    if "'\\t'" in problem:
        advice = Message("yaml.tabs", "Indent with spaces, not tabs")
    elif "mapping values are not allowed" in problem:
        advice = Message("yaml.colon", 'Check the indentation, and put text that contains ": " in quotes')
    elif "alias" in problem:
        advice = Message("yaml.star", 'Put * in quotes: "*"')
    elif "tag" in problem:
        advice = Message("yaml.bang", 'Put text that starts with "!" in quotes')
    return Message("yaml.invalid", "this is not valid YAML: {error}", error=joined(". ", [problem, advice]))


def _yaml_token(event: events.Event, line: int) -> Token:
    if isinstance(event, events.AliasEvent):
        message = Message(
            "yaml.alias", "aliases are not supported. Write the value out, or quote text that starts with *"
        )
        raise _fault(line, message)
    tag = getattr(event, "tag", None)
    if tag is not None and not (tag == f"{_TAG}str" and isinstance(event, events.ScalarEvent)):
        message = Message("yaml.tag", 'tags are not supported. Put text that starts with "!" in quotes')
        raise _fault(line, message)
    if isinstance(event, events.ScalarEvent):
        value = event.value if event.style or tag else _plain(event.value)
        return Token("scalar", line, value, event.start_mark.index, event.end_mark.index)
    return Token("open", line, {} if isinstance(event, events.MappingStartEvent) else [])


def _plain(text: str) -> Json:
    """Reads an unquoted value by YAML 1.2's core schema: dates, `on` and `no` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _BASED.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float("nan") if _NOT_FINITE.fullmatch(text) else text


class _Readable(SafeRepresenter):
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def text(self, data: str) -> Node:
        style = None
        if not data.replace("\n", "").isprintable() or not isinstance(_plain(data), str) or data[0] in "?:":
            style = '"'
        elif "\n" in data:
            style = '"' if data[0].isspace() else "|"
        return self.represent_scalar(f"{_TAG}str", data, style)

    def items(self, data: list[Json]) -> Node:
        short = not any(isinstance(item, dict | list) for item in data) and len(str(data)) <= 80
        return self.represent_sequence(f"{_TAG}seq", data, flow_style=short)


_Readable.add_representer(str, _Readable.text)
_Readable.add_representer(list, _Readable.items)
