"""Where the sentences of a text start, as offsets."""

import re
from collections.abc import Iterator
from itertools import pairwise

from stepwell.splitting.blocks import MARKER, Line, item_starts, lines_of

_CLOSERS = "\"'”’»)\\]」』）》*_"
_STOP = re.compile(
    rf"(?P<stop>[.!?…。！？｡．।؟۔]++)(?P<closers>(?:[{_CLOSERS}]|\[\d{{1,3}}\]|\s»)*+)(?P<space>\s*+)"
)
_LAST_WORD = re.compile(r"[\w.'’]*$")
_NEXT_WORD = re.compile(r"\W{0,4}(\w{0,20})")
_DOTTED = re.compile(r"(?:[^\W\d]{1,2}\.)+[^\W\d]")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_LONGEST_WORD = 20
_SHORT_LINE_BYTES = 40


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Abbreviations: those that something always follows, those that a number follows, and those that may end a
# sentence. The last kind is taken to end one only before a word that is seldom capitalized elsewhere.
_LEADING = _words(
    "mr mrs ms mx dr prof rev hon gen col capt lt sgt sen gov pres mt messrs mme mlle sra hr "
    "e.g i.e cf vs viz approx incl excl esp z.b bzw ggf vgl d.h tp ts ths pgs gs"
)
_BEFORE_NUMBER = _words(
    "no nos nr fig figs eq art sec ch vol p pp para ref ver v tel ext est ca c rs "
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue wed thu fri"
)
_TRAILING = _words("etc inc ltd co corp bros jr sr st ave blvd rd dept univ al usw")
_OPENERS = _words(
    "A An The This That These Those There It Its He She They We I You His Her Their Our My Your But And So "
    "However Then If When While After Before In On At As For By What Why How Who No Not All Some Most Please"
)


def sentence_starts(text: str) -> Iterator[int]:
    """Ends a sentence at its stop, and wherever a paragraph, a list item or a line of its own ends."""
    items = set(item_starts(text))
    blocks: list[list[Line]] = []
    for line in lines_of(text):
        if not blocks or line.after_gap or line.start in items:
            blocks.append([])
        blocks[-1].append(line)
    for block in blocks:
        starts = [block[0].start, *_unwrapped(block), block[-1].start + len(block[-1].text)]
        is_code = {line.start for line in block if line.is_code}
        for start, end in pairwise(starts):
            yield start
            if start not in is_code:
                yield from (start + each for each in _after_stops(text[start:end]))


def _unwrapped(block: list[Line]) -> Iterator[int]:
    """Yields the starts of the lines that do not go on from the line before, as in a log or a table."""
    last = block[-1].text.rstrip().rstrip(_CLOSERS)
    has_stop = bool(_STOP.match(last[-1:] + " ")) or last.endswith(":")
    is_prose = has_stop or any(line.text.lstrip()[0].islower() for line in block[1:])
    for before, line in pairwise(block):
        is_short = len(before.text.strip().encode()) < _SHORT_LINE_BYTES
        goes_on = line.text.lstrip()[0].islower() or before.text.rstrip().endswith((",", "，", "、"))
        if line.is_code or before.is_code or (not goes_on and (is_short or not is_prose)):
            yield line.start


def _after_stops(text: str) -> Iterator[int]:
    start = marker.end() if (marker := MARKER.match(text)) else 0
    has_capitals = not text[start:].lstrip()[:1].islower()
    for stop in _STOP.finditer(text, start):
        # The "2." of a list that runs on in one line is no sentence.
        is_number = stop.start() - start <= 2 and text[start : stop.start()].isdigit()
        if not is_number and _ends_sentence(text, stop, has_capitals):
            yield (start := stop.end())


def _ends_sentence(text: str, stop: re.Match[str], has_capitals: bool) -> bool:
    mark, following = stop["stop"], text[stop.end() : stop.end() + 1]
    if mark[-1] in "。！？｡．।؟۔":
        is_quoted = bool(stop["closers"]) and following in "とっのやをがは、，"
        return not is_quoted and not (mark == "．" and following.isdigit())
    before = text[max(0, stop.start() - _LONGEST_WORD) : stop.start()]
    if not stop["space"]:
        return mark[-1] != "…" and bool(_UNSPACED.match(before[-1:]) and _UNSPACED.match(following))
    word, next_word = _LAST_WORD.findall(before)[0], _NEXT_WORD.findall(text, stop.end(), stop.end() + 24)[0]
    is_lower = next_word.islower()
    if mark != "." or stop["closers"]:
        return not is_lower or (not has_capitals and not stop["closers"] and mark[-1] in "!?")
    folded = word.lower()
    if folded in _LEADING and not (folded in ("ms", "hr") and word.islower()):
        return False
    if (not word and before.endswith(". ")) or following == ".":
        return False
    if folded in _BEFORE_NUMBER and next_word[:1].isdigit():
        return False
    if folded in _TRAILING or _DOTTED.fullmatch(word) or (len(word) == 1 and word.isupper()):
        return next_word in _OPENERS and not text.startswith(".", stop.end() + len(next_word))
    # A short word before a small letter is most likely an abbreviation that is not listed.
    return not (is_lower and has_capitals and word.isalpha() and len(word) <= 4)
