"""The type boolean."""

import sqlalchemy as sa

from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue
from stepwell.core.text import fold, words
from stepwell.records.types.base import ColumnFormat, Field, FieldType

# Yes and no, then what spreadsheets write for true and false in each language.
_TRUE = """
    yes y 1 x on ja oui si sim tak ano co
    true t wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz doğru истина đúng
"""
_FALSE = """
    no n 0 off nein non nao nee nej nei nie ne khong
    false f falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanlış ложь sai
"""
_SPELLINGS = dict.fromkeys(words(_TRUE), True) | dict.fromkeys(words(_FALSE), False)


class Boolean(FieldType):
    name = "boolean"
    uses = ("state",)
    sql_type = sa.Boolean()
    json_type = "boolean"

    def parse(self, field: Field, value: Json) -> bool:
        if isinstance(value, bool):
            return value
        raise InvalidValue(
            "fields.not_boolean", "expected true or false, not {value}", value=brief(value, 60)
        )

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> bool:
        if (value := _SPELLINGS.get(fold(text))) is not None:
            return value
        raise InvalidValue(
            "cells.not_boolean",
            "expected true or false, yes or no, 1 or 0, not {value}",
            value=brief(text, 60),
        )

    def native_cell(self, value: Json) -> bool:
        return bool(value)
