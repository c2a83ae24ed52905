"""Finds quotations in texts.

Texts and quotations are folded alike, and each whole word and number is wrapped in a mark. A plain search
then finds a quotation only where it begins and ends at an edge.

Some joints between words mean more than they look once folded: a hyphen at a line's end may be no part of the
word, an em dash parts words where a hyphen joins them, and a no-break space joins digits. Wherever a text has
such a joint, that pair of words is spelt in one way, in the texts and in the quotations.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache, cached_property

from stepwell.cel.values import from_json
from stepwell.core.jsondata import Json
from stepwell.engine.matcher.folding import (
    ALPHANUMERIC,
    EM_DASH,
    GROUPING_SPACES,
    LINE_BREAK,
    UNSPACED,
    collapse,
    hyphenations,
    normalize,
    without_emphasis,
)
from stepwell.engine.matcher.numbers import BARE_POINT, SEPARATOR, SIGN, numbers_in, with_cells_apart
from stepwell.engine.matcher.search import BETWEEN_TEXTS, occurring

# Folded text has no white space but the plain space, which frees the tab to be the mark.
_EDGE = "\t"
_GLUE = GROUPING_SPACES[0]
_LETTER = rf"[^\W\d_{UNSPACED}]"
_PAIR = rf"(?<!{ALPHANUMERIC})({ALPHANUMERIC}++)({{joint}})(?=({ALPHANUMERIC}++))"
_TELLING_JOINT = rf"-{LINE_BREAK}|{EM_DASH}|(?<=\d)[{GROUPING_SPACES}](?=\d{{3}})"
_HAS_TELLING_JOINT = re.compile(_TELLING_JOINT)
_TELLING_PAIR = re.compile(_PAIR.format(joint=_TELLING_JOINT))
_FOLDED_PAIR = re.compile(_PAIR.format(joint=r" ?- ?|(?<=\d) (?=\d)"))
_COPIES_MARKUP = re.compile(r"[*_]|-$")


class Sources:
    """Texts and numbers, prepared for looking up quotations and numbers in them."""

    def __init__(self, values: Iterable[Json], within_words: bool = False) -> None:
        self._values, self._within_words = list(values), within_words
        self._emphasised: set[str] = set()
        self._joints: dict[tuple[str, bool, str], str] = {}

    def mention(self, values: Sequence[Json]) -> list[bool]:
        """Tells for each value whether it is mentioned. Only text and numbers can be."""
        found = self._quoted({value for value in values if isinstance(value, str)})
        return [
            value in found
            if isinstance(value, str)
            else is_number(value) and from_json(value) in self._numbers
            for value in values
        ]

    @cached_property
    def _numbers(self) -> set[Decimal]:
        held = (numbers_in(each) if isinstance(each, str) else {from_json(each)} for each in self._values)
        return set().union(*held)

    @cached_property
    def _texts(self) -> list[str]:
        texts = (each if isinstance(each, str) else spell_number(each) for each in self._values)
        return [normalize(each) for text in texts for each in dict.fromkeys((text, with_cells_apart(text)))]

    @cached_property
    def _as_read(self) -> str:
        """The texts as they are read aloud, with no emphasis marks and with broken words made whole."""

        def keep(span: str) -> bool:
            self._emphasised.add(collapse(span))
            return True

        texts = [without_emphasis(text, keep) for text in self._texts]
        for text in filter(_HAS_TELLING_JOINT.search, texts):
            for left, joint, right in _TELLING_PAIR.findall(text):
                is_broken_word = joint[0] == "-" and left[-1].isalpha() and right[0].isalpha()
                spelt = "" if is_broken_word else _GLUE if joint.isspace() else joint[0]
                self._joints[left, joint.isspace(), right] = spelt
        return BETWEEN_TEXTS.join(self._marked(collapse(text)) for text in texts)

    @cached_property
    def _as_written(self) -> str:
        return BETWEEN_TEXTS.join(self._marked(collapse(text), "-") for text in self._texts)

    def _quoted(self, quotes: set[str]) -> set[str]:
        if not quotes:
            return set()
        as_read = self._as_read
        found = _search({quote: self._spellings(quote) for quote in quotes}, as_read)
        folded = {quote: collapse(normalize(quote)) for quote in quotes - found}
        if rest := {
            each: {self._marked(text, "-")} for each, text in folded.items() if _COPIES_MARKUP.search(text)
        }:
            found |= _search(rest, self._as_written)
        return found

    def _spellings(self, quote: str) -> set[str]:
        """Spells a quotation as `_as_read` would. Emphasis that the texts lack stays, and is missed."""
        bare = without_emphasis(normalize(quote), lambda span: collapse(span) in self._emphasised)
        return set(map(self._marked, hyphenations(bare)))

    def _marked(self, folded: str, in_broken_word: str = "") -> str:
        def respell(pair: re.Match[str]) -> str:
            joint = self._joints.get((pair[1], pair[2] == " ", pair[3]), pair[2])
            return pair[1] + (joint or in_broken_word)

        if self._joints:
            folded = _FOLDED_PAIR.sub(respell, folded)
        if not self._within_words:
            word, after_hyphen = _edge_patterns()
            folded = after_hyphen.sub("-", _EDGE.join(word.split(folded)))
        return folded.replace(EM_DASH, "-").replace(_GLUE, " ")


def spell_number(number: Json) -> str:
    return f"{Decimal(from_json(number)):f}".removesuffix(".0")


def is_number(value: Json) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _search(patterns: dict[str, set[str]], corpus: str) -> set[str]:
    """Gives the quotations of which some spelling is in the corpus. A blank one never is."""
    found = occurring(set().union(*patterns.values()) - {""}, [corpus])
    return {quote for quote, spelt in patterns.items() if not found.isdisjoint(spelt)}


@cache
def _edge_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compiles the pattern of a whole word or number, and that of the edge which `non-` takes away."""
    marks = "".join(char for char in map(chr, range(0x300, 0x10000)) if unicodedata.category(char)[0] == "M")
    letters = rf"{ALPHANUMERIC}++(?:[{marks}]++{ALPHANUMERIC}*+)*+"
    fraction = r"/(?<=\d/)(?<![\w/]\d/)(?=\d\d?(?![\d/]))"
    joint = rf"(?<=\d)(?:{SEPARATOR})|{fraction}|'(?<={_LETTER}')(?=t(?!{ALPHANUMERIC}))"
    word = rf"([{UNSPACED}][{marks}]*+|(?:{SIGN})?(?:{BARE_POINT})?{letters}(?:(?:{joint}){letters})*+)"
    after_hyphen = rf"-{_EDGE}(?<=(?:{_LETTER}|[{marks}]){_EDGE}-{_EDGE})(?={_LETTER})"
    return re.compile(word), re.compile(after_hyphen)
