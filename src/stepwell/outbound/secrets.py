"""Finding a call's secrets in what comes back, however that spells them.

Both sides are compared with their escapes undone, so any mix of URL, JSON and HTML escaping is found. So is
a part of a secret, since whoever quotes one may cut it short."""

import html
import re
from base64 import b64encode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from stepwell.core import limits
from stepwell.core.jsondata import Json

MARK = "[secret]"
# What is shorter stands in for no key, as `none` does, and is in honest outputs too.
_SHORTEST = 6
_PART_IN_ERROR = 8
_PART_IN_OUTPUT = 12
# Backslashes are dropped, since each layer of JSON adds more.
_BACKSLASHES = r"(?:(?:\\|%(?:25)*5[cC])(?:u005[cC])?)+"
_CODED = r"%(?:25)*[0-9a-fA-F]{2}|&#?\w{2,6};"
_ESCAPE = re.compile(rf"(?=[\\%&])(?:{_BACKSLASHES}(u[0-9a-fA-F]{{4}}|{_CODED}|.?)|({_CODED}))", re.DOTALL)
Span = tuple[int, int]


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = tuple(dict.fromkeys(filter(None, values)))
        long = [each for each in self.values if len(each) >= _SHORTEST]
        self._spellings = {
            spelling for each in long for spelling in (each, _Unescaped(each).text, *_in_base64(each))
        }

    def are_in(self, text: str) -> bool:
        return any(self._find(text, _most_of))

    def are_in_file(self, file: IO[bytes]) -> bool:
        """Reads a file from where it stands, a piece at a time."""
        overlap, text = 6 * max(map(len, self._spellings), default=0), ""
        while overlap and (piece := file.read(limits.DOCUMENT_BYTES)):
            if self.are_in(text := text[-overlap:] + piece.decode("latin-1")):
                return True
        return False

    def hide(self, text: str) -> str:
        """Hides a secret, or most of one. Less of it may be honest data, such as the prefix of an id."""
        return _without(text, self._find(text, _most_of))

    def hide_in_error(self, text: str) -> str:
        """Hides even a small part of a secret, and a very short secret where it is a word."""
        spans = list(self._find(text, lambda _: _PART_IN_ERROR))
        for short in (each for each in self.values if len(each) < _SHORTEST):
            spans += [found.span() for found in re.finditer(rf"(?<!\w){re.escape(short)}(?!\w)", text)]
        return _without(text, spans)

    def hide_in_data(self, data: Json) -> Json:
        try:
            return self._hidden(data) if self._spellings and self.are_in(repr(data)) else data
        except RecursionError:
            return data  # It is nested too deeply to be stored, and will be refused for that.

    def _hidden(self, data: Json) -> Json:
        if isinstance(data, dict):
            return {self.hide(key): self._hidden(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._hidden(each) for each in data]
        if isinstance(data, str):
            return self.hide(data)
        return MARK if str(data) in self.values else data

    def _find(self, text: str, least: Callable[[str], int]) -> Iterator[Span]:
        if not self._spellings or len(text) < _SHORTEST:
            return
        plain = _Unescaped(text)
        for spelling in self._spellings:
            length = max(min(least(spelling), len(spelling)), _SHORTEST)
            yield from _shared_parts(spelling, text, length)
            if plain.text != text:
                for start, end in _shared_parts(spelling, plain.text, length):
                    yield plain.source_of(start), plain.source_of(end)


class _Unescaped:
    """A text with each escape as the character that it stands for. A space is a plus, as in a form."""

    def __init__(self, source: str) -> None:
        self._ends, self._shifts = [0], [0]
        self.text = _ESCAPE.sub(self._undo, source).replace(" ", "+")

    def source_of(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._ends, position) - 1]

    def _undo(self, escape: re.Match[str]) -> str:
        plain = escape[2] or escape[1]
        if len(plain) > 1 and plain[0] != "&":
            plain = chr(int(plain[1:] if plain[0] == "u" else plain[-2:], 16))
        plain = html.unescape(plain)
        self._shifts.append(self._shifts[-1] + len(escape[0]) - len(plain))
        self._ends.append(escape.end() - self._shifts[-1])
        return plain


def _most_of(spelling: str) -> int:
    return max(len(spelling) // 2, _PART_IN_OUTPUT)


def _in_base64(secret: str) -> Iterator[str]:
    """Yields what base64 makes of a secret within a longer text, for each of the three ways to align it."""
    for lead in range(3):
        padded = bytes(lead) + secret.encode()
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(padded).decode()[(0, 2, 3)[lead] : len(padded) * 4 // 3]


def _shared_parts(secret: str, text: str, least: int) -> Iterator[Span]:
    """Finds where a text has at least `least` characters of a secret in a row.

    Any such run holds a whole block of half that length, so only the blocks are searched for."""
    size = (least + 1) // 2
    for offset in range(0, len(secret) - size + 1, size):
        block, at = secret[offset : offset + size], -1
        while (at := text.find(block, at + 1)) >= 0:
            shift, start, end = at - offset, at, at + size
            while start > max(shift, 0) and text[start - 1] == secret[start - 1 - shift]:
                start -= 1
            while end < min(len(text), shift + len(secret)) and text[end] == secret[end - shift]:
                end += 1
            if end - start >= least:
                yield start, end
                at = end - size


def _without(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


NO_SECRETS = Secrets()
