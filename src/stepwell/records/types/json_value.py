"""The type json: any JSON value, stored as text."""

import json
from collections.abc import Callable

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, brief, dumps, require_storable
from stepwell.core.messages import InvalidValue
from stepwell.records.types.base import ColumnFormat, Field, FieldType


class JsonValue(FieldType):
    name = "json"
    empty = (None,)
    json_type = None
    operators = ()

    def parse(self, field: Field, value: Json) -> str:
        return dumps(value)

    def to_wire(self, field: Field, stored: str) -> Json:
        return json.loads(stored)

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        try:
            value = json.loads(text.lower() if text in ("TRUE", "FALSE") else text)
        except (ValueError, RecursionError):
            raise InvalidValue(
                "cells.not_json",
                'expected JSON such as {{"a": 1}} or "text in quotes", not {value}',
                value=brief(text, 60),
            ) from None
        if cause := why_unstorable(value):
            raise ValueError(cause)
        return value

    def json_cell(self, value: Json, escape: Callable[[str], str]) -> str:
        return dumps(value)

    def cell_text(self, value: Json, escape: Callable[[str], str]) -> str:
        return escape(dumps(value))


def why_unstorable(value: Json) -> str | None:
    try:
        require_storable(value, "")
    except Refusal as refusal:
        return refusal.problems[0].message
    return None
