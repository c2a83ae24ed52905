"""Words the validator's errors so that the value can be mended in one try."""

from collections.abc import Iterable, Sequence
from functools import reduce

import jsonschema_rs

from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message, joined, verbatim, wording
from stepwell.core.text import nearest
from stepwell.schemas.uniqueness import repeated_item

_TYPE_NAMES = {
    "object": Message("schemas.type.object", "an object"),
    "array": Message("schemas.type.array", "a list"),
    "string": Message("schemas.type.string", "a string"),
    "number": Message("schemas.type.number", "a number"),
    "integer": Message("schemas.type.integer", "a whole number"),
    "boolean": Message("schemas.type.boolean", "true or false"),
    "null": verbatim(brief(None)),
}
_EXAMPLES = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1DT2H",
    "email": "name@example.com",
    "uri": "https://example.com/page",
    "uuid": "0b7e2c1a-5d34-4f68-9a10-3c2b1d4e5f60",
}
_WRONG_FORMAT = {
    "email": wording("schemas.not_email", "must be in the format email{example}, but is {value}"),
    "uri": wording("schemas.not_uri", "must be in the format uri{example}, but is {value}"),
    "other": wording("schemas.format", "must be in the format {name}{example}, but is {value}"),
}
_OUT_OF_BOUNDS = {
    "minimum": wording("schemas.minimum", "must be at least {bound}, but is {value}"),
    "maximum": wording("schemas.maximum", "must be at most {bound}, but is {value}"),
    "exclusiveMinimum": wording("schemas.exclusive_minimum", "must be more than {bound}, but is {value}"),
    "exclusiveMaximum": wording("schemas.exclusive_maximum", "must be less than {bound}, but is {value}"),
    "multipleOf": wording("schemas.multiple_of", "must be a multiple of {bound}, but is {value}"),
}
_WRONG_SIZE = {
    "minLength": wording("schemas.min_length", "must have at least {count:,} characters, but has {actual:,}"),
    "maxLength": wording(
        "schemas.max_length",
        (
            "must have at most {count:,} character, but has {actual:,}",
            "must have at most {count:,} characters, but has {actual:,}",
        ),
    ),
    "minItems": wording(
        "schemas.min_items",
        (
            "must have at least {count:,} item, but has {actual:,}",
            "must have at least {count:,} items, but has {actual:,}",
        ),
    ),
    "maxItems": wording(
        "schemas.max_items",
        (
            "must have at most {count:,} item, but has {actual:,}",
            "must have at most {count:,} items, but has {actual:,}",
        ),
    ),
    "minProperties": wording(
        "schemas.min_properties",
        (
            "must have at least {count:,} key, but has {actual:,}",
            "must have at least {count:,} keys, but has {actual:,}",
        ),
    ),
    "maxProperties": wording(
        "schemas.max_properties",
        (
            "must have at most {count:,} key, but has {actual:,}",
            "must have at most {count:,} keys, but has {actual:,}",
        ),
    ),
}


def json_type(value: Json) -> str:
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
    return names.get(type(value), "null")


def describe_types(types: str | Iterable[str]) -> Message:
    """Names one JSON type, or several as alternatives."""
    names = {types} if isinstance(types, str) else set(types)
    named = [words for name, words in _TYPE_NAMES.items() if name in names]
    return verbatim(reduce(either, named)) if named else joined("", [])


def wrong_type(types: str | Iterable[str], value: Json) -> Message:
    wanted = describe_types(types)
    kind = "" if value is None or isinstance(value, bool) else describe_types(json_type(value))
    actual = joined(": ", [kind, brief(value, 60)])
    if wanted == _TYPE_NAMES["integer"]:
        return Message("schemas.not_whole", "must be a whole number, but is {actual}", actual=actual)
    return Message("schemas.wrong_type", "must be {wanted}, but is {actual}", wanted=wanted, actual=actual)


def not_among(options: Sequence[Json], value: Json) -> Message:
    shown = brief(value, 60)
    if len(options) == 1:
        if options[0] is True and value is False:
            return Message("schemas.not_true", "must be true, but is false")
        return Message(
            "schemas.const", "must be {wanted}, but is {value}", wanted=brief(options[0], 600), value=shown
        )
    names = [option for option in options[:1000] if isinstance(option, str) and len(option) <= 100]
    close = nearest(value, names) if isinstance(value, str) else None
    advice = Message("schemas.nearest_option", ". Did you mean {name}?", name=brief(close)) if close else ""
    return Message(
        "schemas.enum",
        "must be one of {options}, but is {value}{advice}",
        options=brief(options, 600),
        value=shown,
        advice=advice,
    )


def describe(error: jsonschema_rs.ValidationError) -> Message:
    keyword, wanted = error.kind.name, error.kind.value
    value: Json = error.instance
    if keyword == "type":
        return wrong_type(wanted, value)
    if keyword in ("enum", "const"):
        return not_among(wanted if keyword == "enum" else [wanted], value)
    if keyword == "pattern":
        return Message(
            "schemas.pattern",
            "must match the pattern {pattern}, but is {value}",
            pattern=wanted[:300],
            value=brief(value, 60),
        )
    if keyword == "format":
        return _wrong_format(wanted, brief(value, 60))
    if keyword == "minLength" and wanted == 1:
        return Message("schemas.empty", "must have at least 1 character, but has 0")
    if keyword in _WRONG_SIZE:
        return _WRONG_SIZE[keyword](count=wanted, actual=len(value))
    if keyword in _OUT_OF_BOUNDS:
        return _OUT_OF_BOUNDS[keyword](bound=wanted, value=brief(value, 60))
    if keyword == "uniqueItems" and isinstance(value, list) and (repeat := repeated_item(value)):
        return repeat
    return verbatim(error.message[:300])


def either(first: str, second: str) -> Message:
    return Message("schemas.either", "{first} or {second}", first=first, second=second)


def _wrong_format(name: str, value: str) -> Message:
    example = ""
    if name in _EXAMPLES:
        example = Message("schemas.format_example", ', such as "{example}"', example=_EXAMPLES[name])
    return _WRONG_FORMAT[name if name in _WRONG_FORMAT else "other"](name=name, example=example, value=value)
