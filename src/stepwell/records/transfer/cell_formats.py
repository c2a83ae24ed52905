"""What a workbook's number format makes of a number."""

import re
from decimal import ROUND_HALF_UP, Decimal

from stepwell.records.types.base import Number
from stepwell.records.types.number_formats import without_exponent

_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].')
_FIXED = re.compile(r"[^0#?.]*[#,?]*[0#?][0#?,]*(?<!,)(?:\.([0#?]+))?[^0#?,/Ee]*")
_MASK = re.compile(r'(?:"[^"0]*"|\\[^0]|[-0 ()+])+')
# The general format has no room for more, so what lies beyond is the noise of binary arithmetic.
_GENERAL_PLACES = 9
_MOST_PLACES = 12


def number_cell(value: float, format: str) -> Number:
    # Spreadsheets show 15 digits, so that 0.1 + 0.2 is 0.3.
    digits = without_exponent(f"{value:.15g}")
    if format in ("", "General") and len(digits) <= _GENERAL_PLACES:
        return Number(digits)
    section = re.sub(r"\[[^\]]*\]", "", format.partition(";")[0])
    return Number(digits, _rounded(digits, section), _code(digits, section))


def _rounded(digits: str, format: str) -> str | None:
    if "." not in digits:
        return None
    places = _GENERAL_PLACES
    if fixed := _FIXED.fullmatch(bare := _LITERAL.sub("", format)):
        places = min(len(fixed[1] or "") + 2 * bare.count("%"), _MOST_PLACES)
    return f"{Decimal(digits).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP):f}"


def _code(digits: str, format: str) -> str | None:
    """Spells a number under a format such as `00000`, `"INV-"0000` or `0.00`."""
    if re.fullmatch(r"0\.0+", format):
        whole, _, fraction = digits.partition(".")
        return f"{whole}.{fraction.ljust(len(format) - 2, '0')}"
    if not (digits.isdigit() and "0" in format and _MASK.fullmatch(format)):
        return None
    first, *rest = _LITERAL.sub(lambda found: found[1] or found[2] or "", format).split("0")
    digits = digits.zfill(len(rest))
    extra = len(digits) - len(rest)
    return first + digits[:extra] + "".join(map(str.__add__, digits[extra:], rest))
