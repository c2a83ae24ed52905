"""A text as parts with ids. Only white space falls between them."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message
from stepwell.splitting.blocks import item_starts, line_starts, paragraph_starts
from stepwell.splitting.diffs import files_of
from stepwell.splitting.sentences import sentence_starts

_STARTS: dict[str, Callable[[str], Iterable[int]]] = {
    "paragraph": paragraph_starts,
    "sentence": sentence_starts,
    "line": line_starts,
    "list_item": item_starts,
}
UNITS = (*_STARTS, "diff_file")
_LINE_END = re.compile("\r\n?|[\v\f\x85\u2028]")
_NOT_A_DIFF = Message(
    "tools.not_a_diff",
    "The text is not a diff that names the file of each change. Give the whole output of `git diff` or "
    '`diff -u`, with its lines "--- old" and "+++ new".',
)


class CannotSplit(Exception):
    """Its message says what to give instead."""


def split(text: Json, by: Json) -> list[JsonObject]:
    """Gives the `id` and `text` of each part. Raises CannotSplit."""
    if not isinstance(text, str) or by not in UNITS:
        units = ", ".join(UNITS)
        raise CannotSplit(
            Message("tools.split_input", "Give a string as `text`, and as `by` one of: {units}.", units=units)
        )
    text = text.removeprefix("\ufeff")
    if by == "diff_file":
        if not (files := files_of(text)):
            raise CannotSplit(_NOT_A_DIFF)
        return [{"id": path, "text": part} for path, part in files.items()]
    text = _LINE_END.sub("\n", text).replace("\u2029", "\n\n")
    trim = str.rstrip if by == "line" else str.strip
    parts = (trim(text[start:end]) for start, end in pairwise([0, *_STARTS[by](text), len(text)]))
    return [{"id": str(number), "text": part} for number, part in enumerate(filter(None, parts), 1)]
