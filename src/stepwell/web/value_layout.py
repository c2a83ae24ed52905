"""Any JSON value laid out for reading. templates/values.html draws the result."""

import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any

from stepwell.core.ids import is_id
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.moments import as_day
from stepwell.engine.values.marks import Mark
from stepwell.web.outline import Outline, label_of, option_key, outline

_MOST_ITEMS = 100
_MOST_VALUES = 3000
_MOST_CHARACTERS = 100_000
_MOST_COLUMNS = 8
_SHORT = 30
_FEWEST_CHARACTERS = 300
_AROUND_A_VALUE = 60
_BLOCKS = ("facts", "table", "cards", "list", "diff", "long", "code", "markdown", "file", "file_id")
"""The kinds of node that do not fit on the line of their label."""
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)")
_LINK = re.compile(r"https?://[!-~]{1,2000}")
_HUNK = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@", re.MULTILINE)
_NOT_AN_AMOUNT = re.compile(r"\b(id|year|line|port|code|number)$", re.IGNORECASE)
# These draw nothing, and either reorder the text round them or spell words that only programs read.
_UNSEEN = re.compile("[\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_DIFF_LINES = {"+++": "head", "---": "head", "@@": "head", "diff ": "head", "+": "added", "-": "removed"}


@dataclass
class Node:
    kind: str
    value: Any = None
    """For `facts`, (label, Node) pairs; for `table`, rows of Node; for `diff`, (kind of line, text) pairs."""
    columns: list[tuple[str, bool]] = field(default_factory=list)
    """Each heading, and whether numbers stand under it."""
    left_out: int = 0
    is_cut: bool = False
    """Of the outermost value: whether anything in it is left out."""
    weight: int = 0
    """Of the outermost value: about how many bytes it adds to a page."""

    @property
    def is_block(self) -> bool:
        return self.kind in _BLOCKS


def lay_out(
    value: Json,
    schema: JsonObject | None = None,
    whole: bool = False,
    markdown_texts: Container[str] = (),
    most_characters: float = inf,
) -> Node:
    """Lays a value out for reading. Unless `whole`, what is very long is cut short, and says by how much.

    Where the schema says nothing of a text, it is Markdown if it is one of `markdown_texts`. Once its
    texts together pass `most_characters`, the later ones keep only their beginnings.
    """
    layout = _Layout(whole, markdown_texts, most_characters)
    laid = layout.of(value, outline(schema), "")
    laid.is_cut, laid.weight = layout.has_cut, layout.weight
    return laid


class _Layout:
    def __init__(self, whole: bool, markdown_texts: Container[str], most_characters: float) -> None:
        self._whole, self._markdown_texts = whole, markdown_texts
        self._most_characters = most_characters
        self._values = self._characters = 0
        self.has_cut = False

    @property
    def weight(self) -> int:
        return self._values * _AROUND_A_VALUE + self._characters

    def of(self, value: Json, shape: Outline, label: str) -> Node:
        self._values += 1
        if value is None or value in ("", [], {}):
            return Node("nothing")
        if isinstance(value, dict):
            return self._facts(value, shape)
        if isinstance(value, list):
            return self._list(value, shape.item or Outline(), label)
        if title := shape.options.get(option_key(value), (None, None))[1]:
            return Node("text", title)
        if isinstance(value, bool):
            return Node("boolean", value)
        if isinstance(value, str):
            return self._string(value, shape)
        return Node("text", str(value)) if _NOT_AN_AMOUNT.search(label) else Node("number", value)

    def _is_full(self, shown: int, most: int = _MOST_ITEMS) -> bool:
        is_large = self._values > _MOST_VALUES or self._characters > 2 * self._most_characters
        full = not self._whole and (shown >= most or is_large)
        self.has_cut |= full
        return full

    def _facts(self, value: JsonObject, shape: Outline) -> Node:
        pairs: list[tuple[str, Node]] = []
        for key, (label, member) in _members([value], shape).items():
            if self._is_full(len(pairs), _MOST_VALUES):
                break
            self._characters += len(label)
            pairs.append((label, self.of(value[key], member, label)))
        return Node("facts", pairs, left_out=len(value) - len(pairs))

    def _list(self, items: list[Json], shape: Outline, label: str) -> Node:
        members = _members(items, shape) if all(isinstance(each, dict) for each in items) else {}
        tabular = 0 < len(members) <= _MOST_COLUMNS and all(
            _fits_cell(v) for row in items for v in row.values()
        )
        shown: list[Any] = []
        for item in items:
            if self._is_full(len(shown)):
                break
            cells = (self.of(item.get(key), member, name) for key, (name, member) in members.items())
            shown.append(list(cells) if tabular else self.of(item, shape, label))
        laid = Node("list", shown, left_out=len(items) - len(shown))
        if tabular:
            laid.kind = "table"
            for at, (name, _) in enumerate(members.values()):
                laid.columns.append((name, {row[at].kind for row in shown} - {"nothing"} == {"number"}))
        elif any(each.is_block for each in shown):
            laid.kind = "cards"
        return laid

    def _string(self, text: str, shape: Outline) -> Node:
        if isinstance(text, Mark):
            return Node("file", text.file)
        if shape.kind == "file" and is_id(text):
            return Node("file_id", text)
        is_markdown = shape.kind == "markdown" or (shape.kind == "any" and text in self._markdown_texts)
        text, left = _exposed(text), max(self._most_characters - self._characters, _FEWEST_CHARACTERS)
        most = len(text) if self._whole else int(min(len(text), _MOST_CHARACTERS, left))
        self._characters += most
        return Node("markdown", text) if is_markdown and most == len(text) else self._text(text, most)

    def _text(self, text: str, most: int) -> Node:
        if day := as_day(text):
            return Node("date", day)
        with suppress(ValueError):
            if _MOMENT.fullmatch(text) and 1 < int(text[:4]) < 9999:
                return Node("moment", datetime.fromisoformat(text))
        if _LINK.fullmatch(text):
            return Node("link", text)
        if len(text) <= 240 and "\n" not in text:
            return Node("text" if len(text) <= _SHORT else "sentence", text)
        kept = text[:most]
        self.has_cut |= len(kept) < len(text)
        laid = Node(
            "code" if re.search(r"\n(\t|    )", kept) else "long", kept, left_out=len(text) - len(kept)
        )
        if _HUNK.search(kept):
            self._characters += kept.count("\n") * _AROUND_A_VALUE // 2
            laid.kind, laid.value = "diff", [(_diff_line(line), line) for line in kept.splitlines()]
        return laid


def _exposed(text: str) -> str:
    """Spells out the characters by which a text would read as something other than it says."""
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def _members(objects: list[JsonObject], shape: Outline) -> dict[str, tuple[str, Outline]]:
    """Returns the keys that occur, in the schema's order, each with its label and outline."""
    present = dict.fromkeys(key for each in objects for key in each)
    found = {key: member for key, member in shape.members.items() if key in present}
    found |= {key: Outline() for key in present if key not in found}
    return {key: (member.title or label_of(key), member) for key, member in found.items()}


def _fits_cell(value: Json) -> bool:
    if isinstance(value, list):
        return len(value) <= 5 and all(not isinstance(each, list) and _fits_cell(each) for each in value)
    return len(value) <= 240 and "\n" not in value if isinstance(value, str) else not isinstance(value, dict)


def _diff_line(line: str) -> str:
    return next((kind for start, kind in _DIFF_LINES.items() if line.startswith(start)), "same")
