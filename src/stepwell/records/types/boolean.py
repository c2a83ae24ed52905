"""The type boolean."""

from collections.abc import Callable

import sqlalchemy as sa

from stepwell.core.jsondata import Json, brief, dumps
from stepwell.core.messages import InvalidValue
from stepwell.core.text import fold
from stepwell.records.types.base import ColumnFormat, Field, FieldType

_TRUE = ("true", "t", "yes", "y", "1", "x", "on", "wahr", "ja", "vrai", "oui", "verdadero", "si", "co")
_FALSE = ("false", "f", "no", "n", "0", "off", "falsch", "nein", "faux", "non", "falso", "khong")
_SPELLINGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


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

    def cell_text(self, value: Json, escape: Callable[[str], str]) -> str:
        return dumps(value)

    def native_cell(self, value: Json) -> bool:
        return bool(value)
