"""Spells a cell's value as a person would quote it from the screen."""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from typing import NamedTuple

from stepwell.extraction.cells import on_one_line
from stepwell.extraction.excel.markup import NoValue

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[A-Za-z]+\d*\]|[_*].|([$€£¥₫ ])')
_DIGITS = re.compile(r"(?:[#?,]*(0[0,]*)?(?<!,))(?:\.(0*)([#?]*))?(%?)")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


class _Format(NamedTuple):
    before: str
    after: str
    whole_digits: int
    decimals: int
    optional_decimals: int
    percent: str


def spelt(value: object, code: str | NoValue) -> str:
    if isinstance(code, NoValue):
        return ""
    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            # A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
            return _number(Decimal(f"{value:.15g}"), _parsed(code))
        case datetime() | time():
            return re.sub(r"(?<=\d\d:\d\d):00$", "", str(value.replace(microsecond=0)))
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return on_one_line(str(value))


def _number(number: Decimal, form: _Format | None) -> str:
    if form is None:
        return f"{number:f}"
    places = Decimal(1).scaleb(-form.decimals - form.optional_decimals)
    rounded = (number * (100 if form.percent else 1)).quantize(places, context=_EXACT)
    whole, _, decimals = f"{abs(rounded):f}".partition(".")
    decimals = decimals.rstrip("0").ljust(form.decimals, "0")
    digits = whole.zfill(form.whole_digits) + "." * bool(decimals) + decimals
    return f"{'-' * (rounded < 0)}{form.before}{digits}{form.percent}{form.after}"


@cache
def _parsed(code: str) -> _Format | None:
    """Reads a format that is digits between two texts. Any other, such as a fraction, is not applied."""
    pieces = _LITERAL.split(code.partition(";")[0])
    step = _LITERAL.groups + 1
    codes = [at for at in range(0, len(pieces), step) if pieces[at]]
    if not codes or not (found := _DIGITS.fullmatch("".join(pieces[at] for at in codes))):
        return None
    # Only a per cent sign may stand apart from the digits.
    if any(pieces[at] != "%" for at in codes[1:]):
        return None
    before, after = (
        "".join(each for each in side if each and each != found[4])
        for side in (pieces[: codes[0]], pieces[codes[0] + 1 :])
    )
    whole, decimals, optional = ((found[group] or "").replace(",", "") for group in (1, 2, 3))
    return _Format(before.lstrip(), after.rstrip(), len(whole), len(decimals), len(optional), found[4])
