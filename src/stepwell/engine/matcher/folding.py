"""Removes the differences between texts that no reader would call a misquotation."""

import re
import unicodedata
from collections.abc import Callable

CHINESE_OR_JAPANESE = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = (
    CHINESE_OR_JAPANESE
    + "\u0e01-\u0e4f\u0e81-\u0ecf\u0f40-\u0fbc\u1000-\u103f\u1780-\u17dd\u1100-\u11ff\uac00-\ud7af"
)
"""Scripts in which a word may begin or end at any letter: also Thai, Lao, Tibetan, Burmese, Khmer, Korean."""
ALPHANUMERIC = rf"[^\W_{UNSPACED}]"
GROUPING_SPACES = "\u00a0\u2007\u2009\u202f"
EM_DASH = "—"
LINE_BREAK = r"[^\S\n]*+\n[^\S\n]*+"

_SAME = {
    **dict.fromkeys("‘’‚‛‹›′ʼ", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("—―⸺⸻﹘", EM_DASH),
    **dict.fromkeys("−⁃", "-"),
    **dict.fromkeys("\u034f\u115f\u1160\u3164\uffa0" + "".join(map(chr, range(0xFE00, 0xFE10))), ""),
    "…": "...",
    "Œ": "OE",
    "œ": "oe",
    "Ĳ": "IJ",
    "ĳ": "ij",
    "٫": ".",
    "٬": "'",
}
# Unicode's other compatibility forms change the meaning: 10³ is not 103.
_FORMS = ("<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>")
_SOFT_HYPHEN_IN_USE = re.compile(f"\u00ad(?={LINE_BREAK})")
_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{64})")
_SPACED_IDEOGRAPH = re.compile(
    f" (?:(?<=[{CHINESE_OR_JAPANESE}\u3001-\u303f] )|(?=[{CHINESE_OR_JAPANESE}\u3001-\u303f]))"
)
# French sets a space there.
_BEFORE_PUNCTUATION = re.compile(r" (?=[:;!?](?: |$))")
_LINE_END_HYPHEN = re.compile(rf"-(?<=[^\W\d_]-){LINE_BREAK}(?=[^\W\d_])")
# Emphasis opens or closes at a word's edge, and never within a number: `a*b*c` and `2**3**4` are code.
_EMPHASIS = re.compile(
    "|".join(
        rf"(?<!{before})(?<![*_])({marks})(?![\s{marks[1]}])((?:(?!\{marks[1]}|\n\n).){{1,2000}}+)(?<!\s)\{group}"
        rf"(?!{after}|[{marks[1]}])"
        for group, before, marks, after in (
            (1, ALPHANUMERIC, r"\*{1,3}", ALPHANUMERIC),
            (3, ALPHANUMERIC, r"\_{1,3}", ALPHANUMERIC),
            (5, ALPHANUMERIC, r"\*\*", r"\d"),
            (7, r"\d", r"\*\*", ALPHANUMERIC),
        )
    ),
    re.DOTALL,
)


class _Replacements(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        char, category = chr(code), unicodedata.category(chr(code))
        plain = _SAME.get(char, {"Cf": "", "Pd": "-"}.get(category, char))
        if plain == char and unicodedata.decomposition(char).startswith(_FORMS):
            plain = unicodedata.normalize("NFKC", char)
        self[code] = plain
        return plain


_REPLACEMENTS = _Replacements()


def composed(text: str) -> str:
    """Gives one encoding for each accented letter."""
    if text.isascii():
        return text
    # Sorting a run of combining marks takes quadratic time, and no real letter has so many.
    return "".join(unicodedata.normalize("NFC", part) for part in _RUN_OF_MARKS.split(text))


def normalize(text: str) -> str:
    """Drops case, typography and invisible characters. Spacing and em dashes stay, as they mark edges."""
    if text.isascii():
        return text.lower()
    return composed(composed(_SOFT_HYPHEN_IN_USE.sub("-", text).translate(_REPLACEMENTS)).casefold())


def collapse(text: str) -> str:
    """Reduces normalized text to single spaces and one kind of dash."""
    text = _BEFORE_PUNCTUATION.sub("", " ".join(text.split()))
    return text if text.isascii() else _SPACED_IDEOGRAPH.sub("", text.replace(EM_DASH, "-"))


def fold(text: str) -> str:
    """Gives the same text for any two that differ only in case, spacing or typography."""
    return collapse(normalize(text))


def without_emphasis(text: str, drops: Callable[[str], bool] = lambda _: True) -> str:
    """Removes Markdown's emphasis marks from each span, given with its marks, for which `drops` is true."""

    def bare(span: re.Match[str]) -> str:
        return span[span.lastindex or 0] if drops(span[0]) else span[0]

    if "*" in text or "_" in text:
        # Emphasis can hold emphasis, as in `**very *very* late**`.
        text = _EMPHASIS.sub(bare, _EMPHASIS.sub(bare, text))
    return text


def hyphenations(text: str) -> set[str]:
    """Collapses normalized text with the hyphens at its lines' ends kept, and with them dropped."""
    return {collapse(each) for each in {_LINE_END_HYPHEN.sub(hyphen, text) for hyphen in ("", "-")}}


def readings(text: str) -> set[str]:
    """Folds a text in each way that it can be read: with and without emphasis and line-end hyphens."""
    normal = normalize(text)
    return set().union(*map(hyphenations, {normal, without_emphasis(normal)}))
