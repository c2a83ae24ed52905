"""Splitting text into the terms that keyword search counts."""

import re
import threading
import unicodedata
from itertools import pairwise

from Stemmer import Stemmer

from stepwell.core.text import words

_STOP_WORDS = frozenset(
    words("""
    a about above after again all also am an and any are as at be because been before being below between
    both but by can could d did do does doing during each few for from further had has have having he her
    here hers him his how i if in into is it its itself just ll m may me might more most must my myself no
    nor not of off on once only or other our ours out over own please re s same shall she should so some
    such t than that the their theirs them then there these they this those through to too under until up
    us ve very was we were what when where which while who whom why will with would you your yours
    """)
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][A-Za-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
_VIETNAMESE_SYLLABLE = re.compile(
    r"(?:[bcdghklmnrstvx]|ch|gh|gi|kh|ngh?|nh|ph|qu|th|tr)?"
    r"(?:(?:[aeiou]|ie|ye|oa|oe|ua|ue|uo|uye?)(?:[cmnpt]|ch|ng|nh)?"
    r"|y|a[iouy]|e[ou]|i[au]|[iy]eu|oa[iy]|oi|u[iu]|uay|uo[iu]|uya)"
)
_ACCENT = re.compile("[\u0300-\u036fđĐ]")
_local = threading.local()


def terms(text: str) -> list[str]:
    """Returns a text's stems, without case or accents. English stop words go, unless it has no others."""
    found = words(split_identifiers(text))
    if is_vietnamese(text) or _STOP_WORDS.issuperset(found):
        # Without their accents many of its syllables spell a stop word, and most of its words are two.
        return _stems(found) + [" ".join(pair) for pair in pairwise(found)]
    return _stems([piece for word in found if word not in _STOP_WORDS for piece in _pieces(word)])


def split_identifiers(text: str) -> str:
    """Puts spaces into identifiers, so that `PetrolPrices` and `petrol_prices` are two words each."""
    return _CAMEL_HUMP.sub(" ", text).replace("_", " ")


def is_vietnamese(text: str) -> bool:
    """Tells whether a text is Vietnamese, with or without its accents."""
    accented = _ACCENT.search(unicodedata.normalize("NFD", text)) is not None
    telling = [word for word in words(text) if word.isalpha() and (accented or word not in _STOP_WORDS)]
    syllables = sum(_VIETNAMESE_SYLLABLE.fullmatch(word) is not None for word in telling)
    return syllables >= (1 if accented else 2) and syllables > 0.6 * len(telling)


def _pieces(word: str) -> list[str]:
    """Splits a script that has no spaces into pairs of characters, each of which stands in for a word."""
    if word.isascii():
        return [word]
    pieces: list[str] = []
    for part in filter(None, _UNSPACED.split(word)):
        pairs = ["".join(pair) for pair in pairwise(part)] if _UNSPACED.match(part) else []
        pieces += pairs or [part]
    return pieces


def _stems(found: list[str]) -> list[str]:
    # A stemmer keeps state, so each thread has its own.
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer("english")
    return list(_local.stemmer.stemWords(found))
