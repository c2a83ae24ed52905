"""The lines of a PDF's page, in the order in which they are drawn.

PDFium puts one space between the cells of a table, and nothing before a raised digit. Either would make a
number that is not on the page, so both are told from where the characters stand.
"""

import math
import re
from collections.abc import Iterator
from ctypes import c_double, c_void_p, cast
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from stepwell.extraction.shifts import shifted

# PDFium gives this for a hyphen at a line's end, in place of the hyphen and the break.
_HYPHEN = "\x02"
# Stands for a character that is taken out, so that the others keep their places.
_NOTHING = "\x01"
_LINE = re.compile(rf"[^\s{_HYPHEN}][^\r\n{_HYPHEN}]*+{_HYPHEN}?")
_WORD = re.compile(r"[^ \t]+")
_BETWEEN_WORDS = re.compile(r"(?<=\S)[ \t\r\n]++(?=\S)")
_DIGIT = re.compile(r"\d")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_MARGIN = 0.15
# In multiples of the font's size.
_SAME, _HAIR, _THIN_SPACE, _WIDE_SPACE, _CELL_GAP, _UNEVEN = 0.02, 0.1, 0.22, 0.4, 1.0, 0.2
_RISE, _HIGHEST, _DROP, _OVERLAP, _SMALLER = 0.15, 0.6, -0.05, -0.3, 0.9


@dataclass
class Line:
    text: str
    size: float
    height: float
    """Where it stands on the page as that is shown, from 0 at the top to 1 at the bottom."""

    @property
    def is_in_margin(self) -> bool:
        return not _MARGIN < self.height < 1 - _MARGIN


class _Glyph(NamedTuple):
    size: float
    x: float
    y: float
    up: tuple[float, float]

    def rise_over(self, other: "_Glyph") -> float:
        return ((self.x - other.x) * other.up[0] + (self.y - other.y) * other.up[1]) / other.size

    def is_after(self, other: "_Glyph") -> bool:
        return (self.x - other.x) * other.up[1] > (self.y - other.y) * other.up[0]


class PageText:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page, self._text_page = page, page.get_textpage()
        self._raw = self._text_page.raw
        codes = (raw.FPDFText_GetUnicode(self._raw, at) for at in range(self._text_page.count_chars()))
        self._text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
        self._widths: dict[int, float] = {}
        self._text = _BETWEEN_WORDS.sub(self._measure, self._text)

    def _measure(self, spaces: re.Match[str]) -> str:
        """Notes a gap's width. PDFium may break a line at raised or turned text, or miss its end."""
        ends, length = (spaces.start() - 1, spaces.end()), len(spaces[0])
        before, after = (self._text_page.get_charbox(at, loose=True) for at in ends)
        less, more = sorted(max(after[i] - before[i + 2], before[i] - after[i + 2]) for i in (0, 1))
        size = self._glyph(spaces.end()).size
        self._widths[spaces.start()] = more / size
        if "\n" not in spaces[0]:
            return "\n" * length if less / size > _OVERLAP and more > size else spaces[0]
        last, first = map(self._glyph, ends)
        small, large = sorted((last, first))
        highest = _HIGHEST if small.size < large.size * _SMALLER and more < size else _SAME
        if abs(small.rise_over(large)) < highest and first.is_after(last):
            return (" " if more / size > _HAIR else _NOTHING) * length
        return spaces[0]

    def lines(self) -> Iterator[Line]:
        left, bottom, right, top = self._page.get_bbox()
        turns = self._page.get_rotation() // 90
        for line in _LINE.finditer(self._text):
            start, end = line.start(), line.start() + len(line[0].rstrip())
            places = [at for at in range(start, end) if not self._text[at].isspace()]
            samples = [self._glyph(places[(len(places) - 1) * part // 4]) for part in range(5)]
            if any(left <= each.x <= right and bottom <= each.y <= top for each in samples):
                usual = sorted(samples)[2]
                down, across = (top - usual.y) / (top - bottom), (usual.x - left) / (right - left)
                height = (down, across, 1 - down, 1 - across)[turns]
                if text := self._spelt(start, end):
                    yield Line(text, usual.size, height)

    def is_garbled(self) -> bool:
        """Tells whether much of the text is in fonts that do not say which letters they draw."""
        sample = range(0, len(self._text), len(self._text) // 100 + 1)
        return sum(raw.FPDFText_HasUnicodeMapError(self._raw, at) == 1 for at in sample) > len(sample) / 4

    def _spelt(self, start: int, end: int) -> str:
        words = list(_WORD.finditer(self._text, start, end))
        spaces = self._spaces([(before.end(), after.start()) for before, after in pairwise(words)])
        text = "".join(self._word(word) + space for word, space in zip(words, [*spaces, ""], strict=True))
        text = _CONTROL.sub("", text.replace(_HYPHEN, "-")).strip()
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _spaces(self, gaps: list[tuple[int, int]]) -> Iterator[str]:
        """Gives a tab for each gap between cells, and a space for one between words or within a number."""
        widths = [self._widths.get(start, 0) for start, _ in gaps]
        in_number = [self._text[start - 1].isdigit() and self._text[end].isdigit() for start, end in gaps]
        # Prose is mostly words, evenly spaced, however far its line is stretched.
        spread = max(widths) - min(widths) if len(gaps) > max(1, 2 * sum(in_number)) else math.inf
        is_prose = spread < _UNEVEN
        for (start, end), width, between_digits in zip(gaps, widths, in_number, strict=True):
            if not (between_digits and raw.FPDFText_IsGenerated(self._raw, end - 1)):
                is_space = is_prose or width < _CELL_GAP
            elif spread < _SAME or _HAIR < width < _THIN_SPACE:
                is_space = True
            else:
                is_space = (is_prose or width < _WIDE_SPACE) and self._may_be_drawn(start, end)
            yield " " if is_space else "\t"

    def _may_be_drawn(self, start: int, end: int) -> bool:
        """Tells whether a gap may be a space drawn as its own object, which PDFium drops. Cells have none."""
        before, after = (
            self._order.get(_address(raw.FPDFText_GetTextObject(self._raw, at)), 0) for at in (start - 1, end)
        )
        return after - before in (0, 2)

    @cached_property
    def _order(self) -> dict[int | None, int]:
        texts = self._page.get_objects([raw.FPDF_PAGEOBJ_TEXT])
        return {_address(each.raw): place for place, each in enumerate(texts)}

    def _word(self, word: re.Match[str]) -> str:
        if len(word[0]) == 1 or not _DIGIT.search(word[0]):
            return word[0]
        glyphs = [
            (letter, self._glyph(at)) for at, letter in enumerate(word[0], word.start()) if letter != _NOTHING
        ]
        base = max(glyph for _, glyph in glyphs)

        def shift(pair: tuple[str, _Glyph]) -> str:
            rise = pair[1].rise_over(base) if pair[1].size < base.size * _SMALLER else 0
            return "super" if rise > _RISE else "sub" if rise < _DROP else ""

        runs = groupby(glyphs, shift)
        texts = (("".join(character for character, _ in run), how) for how, run in runs)
        return "".join(shifted(text, how) if how else text for text, how in texts)

    def _glyph(self, at: int) -> _Glyph:
        raw.FPDFText_GetMatrix(self._raw, at, matrix := raw.FS_MATRIX())
        raw.FPDFText_GetCharOrigin(self._raw, at, x := c_double(), y := c_double())
        stretch = math.hypot(matrix.a, matrix.b) or 1
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / stretch
        size = abs(raw.FPDFText_GetFontSize(self._raw, at)) * scale or 1
        return _Glyph(size, x.value, y.value, (-matrix.b / stretch, matrix.a / stretch))


def _address(pointer: Any) -> int | None:
    return cast(pointer, c_void_p).value
