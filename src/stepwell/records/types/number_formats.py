"""Numbers as people write them."""

import re
import unicodedata
from decimal import Decimal

from stepwell.core.messages import InvalidValue

_GAPS = " \u00a0\u202f\u2009'’"
_TO_ASCII = str.maketrans("−–－＋．，０１２３４５６７８９", "---+.,0123456789")
_EXPONENT = re.compile(r"(.*\d)[eE]([-+]?\d{1,3})", re.ASCII)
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
    sign, digits = _split_sign(text.translate(_TO_ASCII).replace(currency(text), "", 1).strip())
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
    """Finds the currency sign in a number, if it has one."""
    if text.isascii():
        return "$" if "$" in text else ""
    return next((each for each in text if unicodedata.category(each) == "Sc"), "")


def _split_sign(text: str) -> tuple[str, str]:
    if text.startswith("(") and text.endswith(")"):
        return "-", text[1:-1].strip()
    if text.startswith("-"):
        return "-", text[1:].strip()
    if text.endswith("-"):
        return "-", text[:-1].strip()
    return "", text.removeprefix("+")
