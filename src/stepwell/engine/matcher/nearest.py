"""Explains a missed quotation by the passage that is most like it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from stepwell.core.errors import Path
from stepwell.engine.matcher.folding import UNSPACED, fold

SEARCHED_CHARACTERS = 4_000_000
"""How much text one check searches for all its misses together."""
_OPENING = 120
_LEAST_LIKENESS = 60
_SLACK = 60
_WORDS_COMPARED = 16
_WORDS_AROUND = 25
_LONGEST_WORD = 200
_LETTERS = rf"[^\W_{UNSPACED}]{{1,{_LONGEST_WORD}}}"
_WORD = re.compile(rf"(?:-(?=\d))?{_LETTERS}(?:(?:-\s*\n\s*|[^\w\s*]){_LETTERS}){{0,9}}|[^\s*_]")


@dataclass(frozen=True)
class Passage:
    at: Path
    text: str
    difference: tuple[str, str] | None
    """The words with which the quotation and the passage go on, from where they first differ."""


def nearest_passage(quote: str, texts: Sequence[tuple[Path, str]]) -> Passage | None:
    """Finds the passage that is most like a quotation's opening, or None if nothing is much like it."""
    from rapidfuzz import fuzz

    opening = _lower(quote.strip()[:_OPENING])
    best, found = _LEAST_LIKENESS - 1.0, None
    for at, text in texts:
        # The library looks for the shorter text in the longer, whichever that is.
        match = fuzz.partial_ratio_alignment(opening, _lower(text).ljust(len(opening)), score_cutoff=best)
        if match and match.score > best:
            best, found = match.score, (at, text, match.dest_start)
    return found and _compare(quote, *found)


def _compare(quote: str, at: Path, text: str, near: int) -> Passage | None:
    from rapidfuzz.distance import Indel

    quoted = list(_WORD.finditer(quote))
    begin = max(0, near - _SLACK)
    words = list(islice(_WORD.finditer(text, begin), bool(begin), len(quoted) + 2 * _SLACK))
    if not (quoted and words):
        return None
    ours, theirs = [_key(each) for each in quoted], [_key(each) for each in words]
    count = min(len(ours), _WORDS_COMPARED)

    def likeness(start: int) -> tuple[bool, float]:
        opens_alike = ours[:2] == theirs[start : start + 2]
        return opens_alike, Indel.normalized_similarity(
            " ".join(ours[:count]), " ".join(theirs[start:][:count])
        )

    start = max(
        (index for index, word in enumerate(words) if word.start() <= near + _SLACK), key=likeness, default=0
    )
    words, theirs = words[start : start + len(ours)], theirs[start:]
    first = next((index for index, key in enumerate(ours) if [key] != theirs[index : index + 1]), None)
    middle = first or 0
    passage = _spell(words, max(0, middle - _WORDS_AROUND), middle + _WORDS_AROUND)
    if first is None:
        return Passage(at, passage, None)
    return Passage(at, passage, (_spell(quoted, first, first + 3), _spell(words, first, first + 3)))


def _lower(text: str) -> str:
    """Lowers the case and keeps every position."""
    return text.replace("İ", "I").lower()


def _key(word: re.Match[str]) -> str:
    return fold(word[0]).replace("- ", "")


def _spell(words: list[re.Match[str]], start: int, end: int) -> str:
    if not (some := words[start:end]):
        return ""
    return " ".join(some[0].string[some[0].start() : some[-1].end()].split())
