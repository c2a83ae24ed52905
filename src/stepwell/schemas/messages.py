"""The library's findings, worded so that the value can be mended in one try."""

import jsonschema_rs

from stepwell.core.jsondata import Json, brief
from stepwell.core.text import nearest

_SPOKEN = {
    "object": "an object",
    "array": "a list",
    "string": "a string",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "null": "null",
}
_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
    "multipleOf": "a multiple of",
}
_COUNTED = {"Length": "character", "Items": "item", "Properties": "key"}
_EXAMPLES = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1DT2H",
    "email": "name@example.com",
    "uri": "https://example.com/page",
    "uuid": "0b7e2c1a-5d34-4f68-9a10-3c2b1d4e5f60",
}


def json_type(value: Json) -> str:
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
    return names.get(type(value), "null")


def spoken(types: Json) -> str:
    """One type, or several."""
    names = [types] if isinstance(types, str) else types
    return " or ".join(words for name, words in _SPOKEN.items() if name in names)


def wrong_type(types: Json, value: Json) -> str:
    quoted = "" if value is None or isinstance(value, bool) else f"{spoken(json_type(value))}: "
    return f"must be {spoken(types)}, but is {quoted}{brief(value, 60)}"


def not_among(options: list[Json], value: Json) -> str:
    listed = brief(options[0], 600) if len(options) == 1 else f"one of {brief(options, 600)}"
    names = [option for option in options[:1000] if isinstance(option, str) and len(option) <= 100]
    close = nearest(value, names) if isinstance(value, str) and len(options) > 1 else None
    return f"must be {listed}, but is {brief(value, 60)}" + (
        f". Did you mean {brief(close)}?" if close else ""
    )


def describe(error: jsonschema_rs.ValidationError) -> str:
    keyword, wanted = error.kind.name, error.kind.value
    value: Json = error.instance
    if keyword == "type":
        return wrong_type(wanted, value)
    if keyword in ("enum", "const"):
        return not_among(wanted if keyword == "enum" else [wanted], value)
    if keyword in _BOUNDS:
        return f"must be {_BOUNDS[keyword]} {wanted}, but is {brief(value, 60)}"
    if unit := _COUNTED.get(keyword[3:]):
        bound = "at least" if keyword.startswith("min") else "at most"
        return f"must have {bound} {wanted:,} {unit}{'' if wanted == 1 else 's'}, but has {len(value):,}"
    if keyword == "pattern":
        return f"must match the pattern {wanted[:300]}, but is {brief(value, 60)}"
    if keyword == "format":
        example = f', such as "{_EXAMPLES[wanted]}"' if wanted in _EXAMPLES else ""
        return f"must be in the format {wanted}{example}, but is {brief(value, 60)}"
    return error.message[:300]
