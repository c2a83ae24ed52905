"""Pydantic's errors as messages."""

from pydantic_core import ErrorDetails

from stepwell.core.jsondata import Json, brief, whole
from stepwell.core.messages import Message, message_of, verbatim, wording

REQUIRED = Message("shape.required", "is required")
_OBJECT = Message("shape.object", "an object")
_TYPES = {
    "dict_type": _OBJECT,
    "model_type": _OBJECT,
    "model_attributes_type": _OBJECT,
    "list_type": Message("shape.list", "a list"),
    "string_type": Message("shape.text", "text"),
    "float_type": Message("shape.number", "a number"),
    "bool_type": Message("shape.boolean", "true or false"),
}
_BOUNDS = {
    "greater_than": wording("shape.above", "input should be greater than {bound}"),
    "greater_than_equal": wording("shape.at_least", "input should be greater than or equal to {bound}"),
    "less_than_equal": wording("shape.at_most", "input should be less than or equal to {bound}"),
}


def unknown_key(advice: str) -> Message:
    return Message("shape.unknown_key", "unknown key. {advice}", advice=advice)


def expected(wanted: str, value: Json) -> Message:
    return Message("shape.expected", "expected {wanted}, not {value}", wanted=wanted, value=brief(value, 60))


def describe(error: ErrorDetails) -> Message:
    kind, context, value = error["type"], error.get("ctx", {}), error["input"]
    if kind == "missing":
        return REQUIRED
    if kind == "value_error":
        cause = context["error"]
        return message_of(cause) if isinstance(cause, Exception) else verbatim(cause)
    if kind == "int_type":
        return Message("shape.not_whole", "expected a whole number, not {value}", value=brief(value, 60))
    if wanted := _TYPES.get(kind) or context.get("expected"):
        others, _, last = wanted.rpartition(" or '")
        if others:
            wanted = Message("shape.either", "{others} or {last}", others=others, last=f"'{last}")
        return expected(wanted, value)
    if kind in _BOUNDS:
        return _BOUNDS[kind](bound=whole(*context.values()))
    if kind == "string_pattern_mismatch":
        return Message("shape.pattern", "string should match pattern '{pattern}'", pattern=context["pattern"])
    reason = error["msg"][0].lower() + error["msg"][1:]
    return _length(error) or Message("shape.other", "{reason}", reason=reason)


def _length(error: ErrorDetails) -> Message | None:
    match error["type"], error.get("ctx"):
        case "string_too_short", {"min_length": 1}:
            return Message("shape.empty", "string should have at least 1 character")
        case "string_too_short", {"min_length": count}:
            return Message("shape.short", "string should have at least {count} characters", count=count)
        case "string_too_long", {"max_length": count} if count != 1:
            return Message("shape.long", "string should have at most {count} characters", count=count)
        case "too_short", {"field_type": "List", "min_length": count, "actual_length": actual}:
            return Message(
                "shape.few_items",
                (
                    "list should have at least {count} item after validation, not {actual}",
                    "list should have at least {count} items after validation, not {actual}",
                ),
                count=count,
                actual=actual,
            )
        case "too_long", {"field_type": "List", "max_length": count, "actual_length": int(actual)} if (
            count != 1
        ):
            return Message(
                "shape.many_items",
                "list should have at most {count} items after validation, not {actual}",
                count=count,
                actual=actual,
            )
    return None
