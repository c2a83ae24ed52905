"""Where the lines, paragraphs and list items of a text start, as offsets. Its lines end with LF."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"\s*(?:[-*+] |\d{1,3}[.)] )?(`{3,}+(?!.*`)|~{3,}+)(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_ENDS_SENTENCE = re.compile(r"[.!?:…。！？：][\"'”’»)」』）]?$")
MARKER = re.compile(
    r"""[\s>]*+(?:
        (?:[-*+–—·]|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})[.)]|\d{1,3}(?:\.\d{1,3})++[.)])\s
        | \d{1,3}(?:\.\d{1,3})++\s++(?![a-z])    # "2.1 Scope", but not "2.1 million"
        | [•◦▪▫‣⁃●○■□☐☑・①-⑳\uf0a7\uf0b7]         # The last two are Word's bullets.
        | [(（]?[\d一二三四五六七八九十]{1,3}(?:[、．）](?!\d)|[.)](?=[^\x00-\x7f]))
    )""",
    re.VERBOSE,
)


class Line(NamedTuple):
    start: int
    text: str
    after_gap: bool
    """A blank line comes before it, outside any fenced code."""
    is_code: bool
    """It lies in a fenced block, after the line that opens it."""


def lines_of(text: str) -> Iterator[Line]:
    """Yields the lines that are not blank."""
    start, after_gap, fence = 0, False, ""
    for line in text.split("\n"):
        if line.strip():
            yield Line(start, line, after_gap and not fence, bool(fence))
            if (found := _FENCE.match(line)) and not fence:
                fence = found[1]
            elif found and found[1].startswith(fence) and not found[2].strip():
                fence = ""
        start, after_gap = start + len(line) + 1, not line.strip()


def line_starts(text: str) -> list[int]:
    return [line.start for line in lines_of(text)]


def paragraph_starts(text: str) -> list[int]:
    lines = list(lines_of(text))[1:]
    if starts := [line.start for line in lines if line.after_gap]:
        return starts
    # A word processor gives each paragraph as one line, so most lines then end as a sentence does.
    ended = sum(bool(_ENDS_SENTENCE.search(line.text.rstrip()[-2:])) for line in lines_of(text))
    is_unwrapped = ended - 1 > len(lines) / 2
    return [line.start for line in lines if is_unwrapped and not line.is_code]


def item_starts(text: str) -> Iterator[int]:
    """Starts a part at each item of any depth, and at each heading or paragraph that is not within one."""
    in_item = after_heading = False
    for line in lines_of(text):
        if line.is_code:
            continue
        is_item, is_heading = bool(MARKER.match(line.text)), bool(_HEADING.match(line.text))
        continues = in_item and (line.text[0].isspace() or bool(_FENCE.match(line.text)))
        if is_item or is_heading or after_heading or (line.after_gap and not continues):
            yield line.start
            in_item = is_item
        after_heading = is_heading
