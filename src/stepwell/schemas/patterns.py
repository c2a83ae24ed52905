"""Regular expressions, for schemas and expressions alike: matched in linear time, and limited in size."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import jsonschema_rs

from stepwell.core.jsondata import brief
from stepwell.core.messages import Message

Syntax = Literal["ecma262", "engine"]

# In places to match, with counted repeats written out. Compiling takes time in proportion.
MOST_SIZE = 10_000
TOO_LARGE = Message(
    "schemas.pattern.size_limit",
    "past the limit of {limit:,} places to match, where x{{100}} counts as 100 and "
    "\\p{{...}} as 40. Use + or * for a counted repeat, and limit the length apart from "
    "the pattern",
    limit=MOST_SIZE,
)
_TOKEN = re.compile(
    r"(?P<repeat>\{\s*(?P<least>\d+)\s*(?:,\s*(?P<most>\d*)\s*)?\})|\(\?<?[=!]|\\[pPxu]\{\w*=?\w*\}|\\."
    r"|\[\^?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]?|.",
    re.DOTALL,
)
_IGNORES_CASE = re.compile(r"\(\?[a-zA-Z]{0,6}i")


@dataclass(frozen=True, slots=True)
class Measure:
    """The cost of a pattern: its compiled `size`, and the `width` of places that one character may try."""

    size: int
    width: int


@lru_cache(maxsize=1024)
def measure(pattern: str) -> Measure:
    if len(pattern) > MOST_SIZE:
        return Measure(len(pattern), len(pattern))
    tokens = list(_TOKEN.finditer(pattern))
    folded = bool(_IGNORES_CASE.search(pattern))
    size = _expanded_size(tokens, lambda atom: _compile_cost(atom, folded))
    choices = sum(token[0] in "*+?" or token["most"] is not None for token in tokens)
    one_way = pattern.startswith("^") and choices <= 1 and not any(token[0] in "(|" for token in tokens)
    return Measure(size, 1 if one_way else _expanded_size(tokens, lambda _: 1))


def _compile_cost(atom: str, folded: bool) -> int:
    if folded and atom.startswith("[") and ("\\" in atom or not atom.isascii()):
        return 400
    return 40 * atom.lower().count("\\p") or 1


def _expanded_size(tokens: list[re.Match[str]], weigh: Callable[[str], int]) -> int:
    groups, last = [0], 0
    for token in tokens:
        if token[0].startswith("("):
            groups.append(0)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token["repeat"]:
            times = max(int((token["most"] or token["least"]).lstrip("0")[:9] or 1), 1)
            repeated = min(last * times, MOST_SIZE + last)
            groups[-1] += repeated - last
            last = repeated
        elif token[0] not in "*+?|":
            last = weigh(token[0])
            groups[-1] += last
    return sum(groups)


def tokens_of(pattern: str) -> list[str]:
    return [match[0] for match in _TOKEN.finditer(pattern)]


def is_lookaround(token: str) -> bool:
    return token.startswith("(?")


def pattern_fault(pattern: str, syntax: Syntax = "ecma262") -> Message | None:
    """Says why a pattern cannot be used, as the end of a sentence that begins with the pattern."""
    if measure(pattern).size > MOST_SIZE:
        return Message("schemas.pattern.too_large", "is {past_the_limit}", past_the_limit=TOO_LARGE)
    for token in tokens_of(pattern):
        if is_lookaround(token):
            return Message(
                "schemas.pattern.lookaround",
                "uses a lookaround, {token}, which is not supported. Test each condition on its own",
                token=brief(token),
            )
        if re.fullmatch(r"\\[1-9k]", token):
            return Message(
                "schemas.pattern.backreference",
                "uses a backreference, {token}, which is not supported",
                token=token,
            )
    try:
        matcher(pattern, syntax)
    except jsonschema_rs.ValidationError:
        return Message(
            "schemas.pattern.invalid",
            "is not a valid regular expression, or is too large. Check its brackets, escapes and repeats",
        )
    return None


@lru_cache(maxsize=128)
def matcher(pattern: str, syntax: Syntax = "ecma262") -> Callable[[str], bool]:
    options = jsonschema_rs.RegexOptions(syntax=syntax)
    return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=options).is_valid
