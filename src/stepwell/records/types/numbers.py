"""The types integer and decimal. Both are stored as whole numbers, a decimal times ten to its scale."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sqlalchemy as sa

from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue
from stepwell.operations.context import Context
from stepwell.records.types import number_formats
from stepwell.records.types.base import (
    ORDERED,
    ColumnFormat,
    Expression,
    Field,
    FieldType,
    Number,
    Readings,
    Stored,
    Use,
)

LARGEST = 2**63 - 1
_DIGITS = 18
_DOUBLE_DIGITS = 15
_DECIMAL = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?", re.ASCII)
_LOOKS_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_is_digits = re.compile(r"[0-9]{1,18}").fullmatch


class Numeric(FieldType):
    """These types convert into one another, if every stored value fits."""

    uses: tuple[Use, ...] = ("name", "sum")
    sql_type = sa.BigInteger()
    operators = ORDERED
    ambiguity = ("decimal", ("point", "comma"))

    def family(self, field: Field) -> object:
        return Numeric

    def narrows(self, before: Field, field: Field) -> bool:
        return (before.type, before.scale) != (self, field.scale)

    def count_unfit(
        self, ctx: Context, among: Expression, column: Expression, before: Field, field: Field
    ) -> int:
        if (gained := field.scale - before.scale) < 0:
            unfit = column % sa.literal(10**-gained, sa.BigInteger) != 0
        else:
            unfit = sa.func.abs(column) >= sa.literal(10 ** (_DIGITS - gained), sa.BigInteger)
        return ctx.db.execute(sa.select(sa.func.count(column)).where(among, unfit)).scalar_one()

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        is_settled = format.conventions == ["point"] and format.used_convention
        if (text.isascii() and text.isdigit()) or (is_settled and number_formats.PLAIN.fullmatch(text)):
            return text
        if not (found := number_formats.readings(text)):
            raise InvalidValue("cells.not_a_number", "expected a number, not {value}", value=brief(text, 60))
        if sign := number_formats.currency(text):
            format.currency = format.currency or sign
            if not number_formats.same_currency(sign, format.currency):
                raise InvalidValue(
                    "cells.other_currency",
                    "{value} is in {sign}, and other cells are in {other}",
                    value=brief(text),
                    sign=sign,
                    other=format.currency,
                )
        return found["point"] if found.get("point") == found.get("comma") else Readings(found)

    def cell_text(self, value: Json, escape: Callable[[str], str]) -> str:
        """Writes 1.234 as 1.2340, which nobody can take for a thousand."""
        text = str(value)
        return f"{text}0" if _LOOKS_GROUPED.fullmatch(text) else text

    def native_cell(self, value: Json) -> float | None:
        return float(value) if len(Decimal(value).as_tuple().digits) <= _DOUBLE_DIGITS else None

    def cell_format(self, field: Field) -> str:
        return f"0.{'0' * field.scale}".rstrip(".")


class Integer(Numeric):
    name = json_type = "integer"
    uses = ("name", "sum", "state")

    def parse(self, field: Field, value: Json) -> int:
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            raise _not_whole(value)
        if abs(value) > LARGEST:
            raise InvalidValue(
                "fields.integer_too_large",
                "expected a whole number between -{limit} and {limit}, not {value}",
                limit=LARGEST,
                value=brief(value, 60),
            )
        return int(value)

    def parse_key(self, field: Field, value: Json) -> Stored:
        """Reads a key, also from digits as text, which is all that forms and query strings can send."""
        return field.to_stored(int(value) if isinstance(value, str) else value)

    def average(self, field: Field, total: int, count: int) -> float:
        return total / count

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        if _is_digits(text):
            return int(text)
        number = super().read_cell(field, text, format)
        if type(number) is not Readings:
            return _whole(number, text)
        whole = {convention: plain for convention, plain in number.items() if _is_whole(plain)} or number
        return Readings({convention: _whole(plain, text) for convention, plain in whole.items()})

    def read_number_cell(self, field: Field, number: Number, format: ColumnFormat) -> int:
        return _whole(number.text, number.text)

    def read_plain_column(self, cells: Sequence[Any]) -> list[Stored] | None:
        is_plain = all(type(each) is str and _is_digits(each) for each in cells)
        return list(map(int, cells)) if is_plain else None


class FixedPoint(Numeric):
    name = "decimal"
    setting = "scale"
    json_type = "number"

    def parse(self, field: Field, value: Json) -> int:
        text = format(Decimal(repr(value)), "f") if type(value) in (int, float) else value
        if not (isinstance(text, str) and (match := _DECIMAL.fullmatch(text))):
            raise InvalidValue(
                "fields.not_decimal",
                'expected a number, such as "{example}", not {value}',
                example=self.to_wire(field, 32 * 10**field.scale),
                value=brief(value, 60),
            )
        sign, whole, fraction = match[1], match[2].lstrip("0"), (match[3] or "").rstrip("0")
        is_inexact = type(value) is float and _significant_digits(text) > _DOUBLE_DIGITS
        if is_inexact and len(match[3] or "") <= field.scale:
            raise InvalidValue(
                "fields.inexact", "a JSON number of over 15 digits may have lost some. Send it as text"
            )
        if len(fraction) > field.scale:
            raise InvalidValue(
                "fields.too_many_places",
                "expected a number with at most {count} digits after the point, not {value}",
                count=field.scale,
                value=brief(value, 60),
            )
        if len(whole) > _DIGITS - field.scale:
            raise InvalidValue(
                "fields.too_many_digits",
                "expected a number with at most {count} digits before the point, not {value}",
                count=_DIGITS - field.scale,
                value=brief(value, 60),
            )
        return int(f"{sign}0{whole}{fraction.ljust(field.scale, '0')}")

    def to_wire(self, field: Field, stored: int) -> str:
        whole, fraction = divmod(abs(stored), 10**field.scale)
        sign = "-" if stored < 0 else ""
        return f"{sign}{whole}.{fraction:0{field.scale}d}" if field.scale else f"{sign}{whole}"

    def for_run(self, shown: Json) -> Json:
        """Gives a number, or leaves as text what has more digits than a number is sure to keep."""
        return shown if shown is None or _significant_digits(shown) > _DOUBLE_DIGITS else float(shown)

    def average(self, field: Field, total: int, count: int) -> str:
        return self.to_wire(field, round(Fraction(total, count)))

    def read_number_cell(self, field: Field, number: Number, format: ColumnFormat) -> str:
        return number.text


def _is_whole(plain: str) -> bool:
    return not plain.partition(".")[2].strip("0")


def _whole(plain: str, written: str) -> int:
    if not _is_whole(plain) or not plain.lstrip("-")[:1].isdigit():
        raise _not_whole(written)
    return int(plain.partition(".")[0])


def _not_whole(value: Json) -> ValueError:
    return InvalidValue("fields.not_whole", "expected a whole number, not {value}", value=brief(value, 60))


def _significant_digits(number: str) -> int:
    return len(number.replace(".", "").strip("-0"))
