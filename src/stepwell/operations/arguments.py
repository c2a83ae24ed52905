"""Converts what a client sent into an operation's typed arguments."""

import json
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar, get_origin

from stepwell.core import limits
from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import Json, JsonObject, require_storable, whole
from stepwell.core.messages import Message
from stepwell.core.shape_errors import unknown_key
from stepwell.core.shapes import Shape, alternatives, parse
from stepwell.core.text import did_you_mean, nearest
from stepwell.operations.operation import Operation

A = TypeVar("A", bound=Shape)
IDEMPOTENCY_KEY = "idempotency_key"
LONGEST_KEY = 255


def read_arguments(operation: Operation[A, Any], sent: Json) -> tuple[A, str | None]:
    """Parses the arguments, and takes out the idempotency key if one came with them."""
    what = f"the arguments of {operation.name}"
    if not isinstance(sent, dict):
        raise invalid(what, [Problem.at((), "operations.not_an_object", "They must be a JSON object.")])
    require_storable(list(sent), what)
    values = _coerced(operation.arguments, sent)
    require_storable(values, what, nesting=limits.NESTING + 1)
    key = _take_key(values, what) if operation.writes else None
    return parse(operation.arguments, values, what), key


def _take_key(values: JsonObject, what: str) -> str | None:
    key = values.pop(IDEMPOTENCY_KEY, None)
    if key is not None and not (isinstance(key, str) and 0 < len(key) <= LONGEST_KEY):
        message = Message(
            "operations.key_length", "expected text of 1 to {longest} characters", longest=LONGEST_KEY
        )
        raise invalid(what, [Problem((IDEMPOTENCY_KEY,), message)])
    for name in values:
        if name[:4].lower() == "idem" and nearest(name, [IDEMPOTENCY_KEY]):
            raise invalid(what, [Problem((name,), unknown_key(did_you_mean(IDEMPOTENCY_KEY)))])
    return key


def _coerced(shape: type[Shape], sent: JsonObject) -> JsonObject:
    """Undoes the habits of some hosts: null for an argument left out, 1.0 for 1, and values as JSON text."""
    optional, never_text = _optional_and_non_text(shape)
    values = {name: value for name, value in sent.items() if value is not None or name not in optional}
    for name in never_text & values.keys():
        if isinstance(values[name], str):
            with suppress(ValueError, RecursionError):
                values[name] = json.loads(values[name])
        values[name] = whole(values[name])
    return values


@cache
def _optional_and_non_text(shape: type[Shape]) -> tuple[set[str], set[str]]:
    fields = {field.alias or name: field for name, field in shape.model_fields.items()}
    optional = {name for name, field in fields.items() if not field.is_required()}
    return optional, {name for name, field in fields.items() if not _may_be_text(field.annotation)}


def _may_be_text(annotation: Any) -> bool:
    return any(each in (str, Any) or get_origin(each) is Literal for each in alternatives(annotation))
