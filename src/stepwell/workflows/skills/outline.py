"""A Markdown file as sections and list items, each known by its lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ItemKind = Literal["task", "numbered", "bullet"]

NUMBERED = re.compile(
    r"\W{0,4}(?:(?P<word>step|phase|stage|part|bước|giai đoạn|schritt|étape|paso|fase)\s*#?"
    r"(?:\d{1,3}(?:\.\d+)*|[ivx]{1,4}|[a-h]|one|two|three|four|five|six|seven|eight|nine|ten)\b"
    r"|\d{1,3}(?=[.):]|\s+[-–—]\s|\ufe0f?\u20e3)(?!\.\d))[\s.):\-–—\ufe0f\u20e3]*",
    re.IGNORECASE,
)
_BOX = re.compile(r"(?:\[[ xX]?\](?!\()|[☐☑☒✅⬜□])\ufe0f?\s*")
_LOOSE_BOX = re.compile(r"^(\s*)(?:[-*+•]?(?=\[[ xX]?\]\s|[☐☑☒⬜□])|•\s*)")
_TIGHT_MARK = re.compile(r"^(#{2,6}(?=\w)|\s*\d{1,3}[.)](?=[^\W\d_]))")
_WIDE_SPACE = re.compile("[\u00a0\u2002-\u200a\u202f\u3000]")
_COMMENT = re.compile(r"^ *<!--(?:(?!<!--|```|~~~).)*?-->", re.MULTILINE | re.DOTALL)
_PARSER = MarkdownIt("commonmark").disable("html_block")


@dataclass
class Item:
    kind: ItemKind
    title: str
    """Its first paragraph, without markup."""
    start: int
    end: int
    nested: bool
    lead: str
    """The paragraph just before its list."""
    list_start: int


@dataclass
class Section:
    title: str
    level: int
    start: int
    end: int
    children: list["Section"] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    """Those before its first child."""
    paragraphs: list[str] = field(default_factory=list)

    def walk(self) -> Iterator["Section"]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline(lines: list[str]) -> Section:
    """Parses a file into one section without a title. Nothing inside a code fence or a comment counts."""
    source = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(map(_as_markdown, lines)))
    path = [Section("", 0, 0, len(lines))]
    for node in SyntaxTreeNode(_PARSER.parse(source)).children:
        if node.type == "heading":
            title, level = " ".join(_plain(node).split()), int(node.tag[1])
            while path[-1].level >= level:
                path.pop().end = _lines(node)[0]
            path[-1].children.append(section := Section(title, level, _lines(node)[0], len(lines)))
            path.append(section)
        elif node.type == "paragraph":
            path[-1].paragraphs.append(" ".join(_plain(node).split()))
        else:
            path[-1].items += _items(node, _lead(node), nested=False)
    return path[0]


def _as_markdown(line: str) -> str:
    """Marks up what people type as a heading or a list item, and Markdown reads as running text."""
    line = _TIGHT_MARK.sub(r"\1 ", _WIDE_SPACE.sub(" ", line))
    bold = line.startswith("**")
    number = NUMBERED.match(line) if bold or line[:1].isalpha() else None
    # "Step 1: Look" serves as a heading, and "Step 1 comes first" does not.
    if number and (bold or number[0].strip()[-1] in ".):-–—" or number.end() == len(line)):
        return f"###### {line}"
    return _LOOSE_BOX.sub(r"\1- ", line)


def _lead(node: SyntaxTreeNode) -> str:
    before = node.previous_sibling
    return _plain(before) if before and before.type == "paragraph" else ""


def _items(node: SyntaxTreeNode, lead: str, *, nested: bool) -> Iterator[Item]:
    if node.type not in ("bullet_list", "ordered_list"):
        return
    for item in node.children:
        text = " ".join(_plain(item.children[0]).split()) if item.children else ""
        kind: ItemKind = "numbered" if node.type == "ordered_list" else "bullet"
        if box := _BOX.match(text):
            kind, text = "task", text[box.end() :]
        if text:
            yield Item(kind, text, *_lines(item), nested, lead, _lines(node)[0])
        for child in item.children:
            yield from _items(child, text, nested=True)


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.children:
        return "".join(_plain(child) for child in node.children)
    return node.content if node.token else ""


def _lines(node: SyntaxTreeNode) -> tuple[int, int]:
    return node.map or (0, 0)
