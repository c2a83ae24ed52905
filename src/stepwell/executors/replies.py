"""Finding the JSON in what a model or a command wrote."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stepwell.core.jsondata import Json
from stepwell.executors import reasoning

_DECODER = json.JSONDecoder()
# An object, or a list of them. Other brackets are too common in prose and logs.
_START = re.compile(r'(?:\[\s*)?\{\s*["}]')
_BRACKETS = {"{": re.compile("[{}]"), "[": re.compile(r"[\[\]]")}
_FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_MARK_OR_START = re.compile(f"(?P<mark>{reasoning.MARK.pattern})|{_START.pattern}")
_MOST_FALSE_STARTS = 100


def json_in(text: str) -> Json:
    """Returns the whole text as JSON, else the last object or list in a code fence, else in the prose.

    Nothing inside a model's reasoning counts.
    """
    if (whole := as_json(text)) is not None:
        return whole
    answer = without_reasoning(text)
    fenced = "\n".join(_FENCE.split(answer)[1::2])
    found = list(_values(fenced)) or list(_values(answer))
    return next((each for each in reversed(found) if each), {}) if found else None


def ends_with(text: str, value: Json) -> bool:
    """Tells whether a text's last lines, but for a code fence, are this JSON object and nothing else."""
    text = _FENCE.sub("", text)
    starts = islice(re.finditer(r"^[ \t\ufeff]*\{", text, re.MULTILINE), _MOST_FALSE_STARTS)
    return any(as_json(text[start.start() :]) == value for start in starts)


def as_json(text: str) -> Json:
    """Returns the value if the text is one JSON value and nothing else, and otherwise None."""
    with suppress(ValueError, RecursionError):
        return json.loads(text.removeprefix("\ufeff"))
    return None


def without_reasoning(text: str) -> str:
    """Cuts out reasoning. A mark inside a JSON value is data, and reasoning that never ends has no answer."""
    kept: list[str] = []
    start = position = false_starts = 0
    while found := _MARK_OR_START.search(text, position):
        position = found.end()
        if (mark := found["mark"]) is None:
            if false_starts < _MOST_FALSE_STARTS:
                try:
                    position = _DECODER.raw_decode(text, found.start())[1]
                except (ValueError, RecursionError):
                    false_starts += 1
        elif (end := reasoning.ENDS.get(mark)) is None:
            # An end with no start: the reply began inside the reasoning.
            kept, start = [], position
        elif (ended := text.find(end, position)) >= 0:
            kept.append(text[start : found.start()])
            start = position = ended + len(end)
        else:
            return ""
    return "\n".join([*kept, text[start:]])


def _values(text: str) -> Iterator[Json]:
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (start := _START.search(text, position)):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError:
            position = _end_of_brackets(text, start.start())
            false_starts += 1
        except (ValueError, RecursionError):
            return
        else:
            yield found


def _end_of_brackets(text: str, start: int) -> int:
    """Steps over a broken value whole, so that a part of it is never taken for the answer."""
    depth = 0
    for bracket in _BRACKETS[text[start]].finditer(text, start):
        if (depth := depth + (1 if bracket[0] == text[start] else -1)) == 0:
            return bracket.end()
    return len(text)
