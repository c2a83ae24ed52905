"""Finds the numbers that a text holds, however they are grouped."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from stepwell.engine.matcher.folding import (
    ALPHANUMERIC,
    EM_DASH,
    GROUPING_SPACES,
    UNSPACED,
    normalize,
    without_emphasis,
)

_CURRENCY = "$¢-¥\u20a0-\u20cf"
_CODES = "eur|usd|gbp|chf|jpy|cny|inr|vnd|cad|aud"
_UNIT = rf"(?:[{_CURRENCY}đ]|\b(?:{_CODES})(?![a-z]))"
SIGN = rf"-(?<!{ALPHANUMERIC}-)(?<![-)\]]-)(?<!\d[%°{_CURRENCY}{UNSPACED}]-)(?:{_UNIT} ?)?(?=\.?\d)"
"""A minus sign. After a word, a bracket, a number or its unit, a dash is a hyphen or makes a range."""
BARE_POINT = rf"\.(?<!{ALPHANUMERIC}\.)(?<![.)\]]\.)(?=\d)"
"""The point of `.5`."""
SEPARATOR = rf"[.,^](?=\d)|['_{GROUPING_SPACES}](?=\d{{3}}(?!\d))"
"""What stands between two digits of one number."""

_IN_A_LIST = re.compile(r"[\[{](?:-?\d++(?:\.\d++)?,){2,}+-?\d++(?:\.\d++)?[\]}]")
_QUOTED_CELL = re.compile(r'("[^"\n]*")')
_HEADER = re.compile(r"[^\W\d][^,\n]*+(?:,[^\s\d,][^,\n]*+)++\r?")
# Cents and groups show the decimal mark. `3.2` may be a section, `3,4` a list, and `15.03.` a day.
_SURE = re.compile(r".*[.,]\d\d|.*[.,].*[.,].*")
_DAY = re.compile(r"(?<![\d.,])(?:[012]\d|3[01])\.(?:0\d|1[012])\.(?= \w)")
_MONEY = re.compile(rf"{_UNIT} ?[\d.,]{{5,8}}+|(?<![\d.,])[\d.,]{{5,7}}+ ?{_UNIT}")
_MOST_GROUPS = 8
_MOST_CHARACTERS = 400
_RUN = re.compile(
    rf"({SIGN})?((?:{BARE_POINT})?\d++(?:(?:{SEPARATOR}| (?=\d{{3}}(?!\d)))\d++)*+)(e[+-]?\d{{1,3}}(?!\w))?"
)
_BREAK_BETWEEN_WORDS = re.compile(rf"(?<=\S){EM_DASH}")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_LIST_SEPARATOR = re.compile(rf",(?!\d{{3}}(?!\d))|['_{GROUPING_SPACES}]")
_FORMATS = {
    mark: re.compile(
        rf"(\d*|(?!0)\d{{1,3}}([{other}'_\s])\d{{3}}(?:\2\d{{3}})*|(?!0)\d\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d+))?"
    )
    for mark, other in (".,", ",.")
}


def numbers_in(text: str) -> set[Decimal]:
    """Gives every value that a whole number of the text can have."""
    text = without_emphasis(normalize(with_cells_apart(text)))
    text = _BREAK_BETWEEN_WORDS.sub("\n", text).replace(EM_DASH, "-")
    written = Counter(each for run in _RUN.finditer(text) for each in _candidates(run))
    readings = {digits: _readings(digits) for _, digits, _ in written}
    days = {day.removesuffix(".") for day in _DAY.findall(text)}
    lead = sure_lead = 0
    for (_, digits, _), count in written.items():
        if len(readings[digits]) == 1 and " " not in digits:
            vote = count if "." in readings[digits] else -count
            lead += vote
            sure_lead += vote if _SURE.fullmatch(digits) and digits not in days else 0
    # An amount hardly has three decimals, so only sure signs may say that it has.
    amounts = {run[2] for amount in _MONEY.findall(text) for run in _RUN.finditer(amount)}
    return {
        Decimal(f"{sign}{value}{exponent}")
        for sign, digits, exponent in written
        for value in _settle(digits, readings[digits], sure_lead if digits in amounts else sure_lead or lead)
    }


def with_cells_apart(text: str) -> str:
    """Puts a space after each comma that parts numbers: in CSV under a header, in a list, or in Chinese."""
    text = re.sub("(?<=[0-9])，(?=[0-9])", ", ", text)
    if "," not in text:
        return text
    lines, cells = _IN_A_LIST.sub(lambda found: found[0].replace(",", ", "), text).split("\n"), 0
    for index, line in enumerate(lines):
        parts = _QUOTED_CELL.split(line)
        if cells and sum(part.count(",") for part in parts[::2]) == cells and ", " not in "".join(parts[::2]):
            parts[::2] = (part.replace(",", ", ") for part in parts[::2])
            lines[index] = "".join(parts)
        else:
            cells = line.count(",") if _HEADER.fullmatch(line.replace('"', "")) else 0
    return "\n".join(lines)


def _candidates(run: re.Match[str]) -> Iterator[tuple[str, str, str]]:
    """Yields a run of digits as sign, digits and exponent, in each way that its spaces can split it."""
    groups = run[2].split(" ")
    following = run.string[run.end() : run.end() + 1]
    # A raised digit or a fraction changes the value of the number before it.
    last = len(groups) - bool(following and unicodedata.category(following) == "No")
    for start in range(last):
        for end in range(start + 1, min(start + _MOST_GROUPS, last) + 1):
            sign, exponent = "-" * bool(run[1] and start == 0), run[3] if end == len(groups) else ""
            yield sign, " ".join(groups[start:end]), exponent or ""


def _readings(digits: str) -> dict[str, str]:
    """Spells a number plainly, for each decimal mark with which it is well formed."""
    if digits.isdecimal() or len(digits) > _MOST_CHARACTERS:
        return dict.fromkeys(_FORMATS, digits) if len(digits) <= _MOST_CHARACTERS else {}
    matches = {mark: pattern.fullmatch(digits) for mark, pattern in _FORMATS.items()}
    return {
        mark: f"{''.join(filter(str.isdecimal, found[1]))}.{found[3] or 0}"
        for mark, found in matches.items()
        if found
    }


def _settle(digits: str, readings: dict[str, str], lead_of_point: int) -> list[str]:
    """Chooses among a number's readings, by the decimal mark that most of the text's other numbers have."""
    if len(readings) > 1 and (lead_of_point or "," in digits):
        return [readings["," if lead_of_point < 0 else "."]]
    if readings or " " in digits:
        return list(readings.values())
    # It is no number, but may be a date or a list of numbers.
    parts = digits.split(".") if _DATE.fullmatch(digits) else _LIST_SEPARATOR.split(digits)
    if len(parts) == 1:
        return []
    return [value for part in parts for value in _settle(part, _readings(part), lead_of_point)]
