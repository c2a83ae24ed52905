"""Numbers as people write them."""

import re
import unicodedata
from decimal import Decimal
from functools import cache

from stepwell.core.messages import InvalidValue

_GAPS = " \u00a0\u202f\u2009'’"
_TO_ASCII = str.maketrans("−–－＋．，０１２３４５６７８９", "---+.,0123456789")
_EXPONENT = re.compile(r"(.*\d)[eE]([-+]?\d{1,3})", re.ASCII)
_NO_CENTS = re.compile(r"(?<=\d)[.,]--?$")
_WORD = re.compile(r"[A-Z]{1,2}\$|[^\W\d_]+(?:\.(?!\d))?|[^\w\s]")
_CODES = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD", "zł": "PLN", "Kč": "CZK", "Ft": "HUF"}
_CODES |= {"₫": "VND", "đ": "VND", "VNĐ": "VND", "Fr.": "CHF", "lei": "RON", "TL": "TRY", "Rp": "IDR"}
_ABBREVIATIONS = {*_CODES, "kr", "kr.", "Euro", "RM", "Rs", "Rs.", "лв.", "руб.", "грн", "円", "元"}
_LONGEST = 100
# A spreadsheet shortens a number to 1.23457E+11 from twelve digits on.
_SHORTENED_POWER = 11


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    """Builds the pattern of a number. Thousands come in threes, or in India in twos before the last three."""
    gap = f"[{group}{_GAPS}]"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"
    return re.compile(rf"({whole})(?:[{mark}](\d+))?", re.ASCII)


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_UNGROUP = str.maketrans("", "", ".," + _GAPS)
PLAIN = re.compile(r"-?\d+\.\d+", re.ASCII)


def readings(text: str) -> dict[str, str]:
    """Reads a number into plain digits, with each decimal mark that fits."""
    if len(text) > _LONGEST:
        return {}
    symbol = currency(text)
    text = _NO_CENTS.sub("", text.replace(symbol, "", 1).translate(_TO_ASCII).strip())
    if symbol and text in ("-", "—"):
        # The accounting format writes zero so.
        text = "0"
    if not symbol and (text.endswith("%") or text.startswith("%")) and text.count("%") == 1:
        percents = readings(text.replace("%", "")).items()
        return {mark: without_exponent(f"{plain}e-2") for mark, plain in percents}
    sign, digits = _split_sign(text)
    power = None
    if match := _EXPONENT.fullmatch(digits):
        digits, power = match[1], int(match[2])
    found = {}
    for mark, pattern in _PATTERNS.items():
        if digits and (match := pattern.fullmatch(digits)):
            whole, fraction = match[1].translate(_UNGROUP) or "0", match[2] or ""
            plain = f"{sign}{whole}.{fraction}" if fraction else sign + whole
            if power is None:
                found[mark] = plain
            elif power <= len(fraction) or power < _SHORTENED_POWER:
                found[mark] = without_exponent(f"{plain}e{power}")
            else:
                raise InvalidValue(
                    "cells.shortened_number",
                    "a spreadsheet may have cut digits off this number. Write it out in full",
                )
    return found


def without_exponent(text: str) -> str:
    """Writes a number such as `1e-3` out as `0.001`."""
    return f"{Decimal(text):f}" if _EXPONENT.fullmatch(text) else text


def currency(text: str) -> str:
    """Finds the currency's sign, code or abbreviation in a number, if it has one."""
    for word in _WORD.findall(text):
        if word in _ABBREVIATIONS or unicodedata.category(word[-1]) == "Sc" or _is_code(word):
            return str(word)
    return ""


def same_currency(one: str, other: str) -> bool:
    return _CODES.get(one, one) == _CODES.get(other, other)


def _is_code(word: str) -> bool:
    return len(word) == 3 and word.upper() in _codes()


@cache
def _codes() -> set[str]:
    from babel.numbers import list_currencies

    return list_currencies()


def _split_sign(text: str) -> tuple[str, str]:
    if text.startswith("(") and text.endswith(")"):
        return "-", text[1:-1].strip()
    if text.startswith("-"):
        return "-", text[1:].strip()
    if text.endswith("-"):
        return "-", text[:-1].strip()
    return "", text.removeprefix("+")
