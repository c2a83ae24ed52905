"""The `uniqueItems` keyword. The library's own takes quadratic time on large integers."""

import json

from stepwell.core.jsondata import Json, JsonObject, brief, canonical, dumps, whole
from stepwell.core.messages import Message


class UniqueItems:
    """The keyword, in the form in which the library takes a custom one."""

    def __init__(self, parent_schema: JsonObject, value: Json, schema_path: list[str | int]) -> None:
        self._enabled = value is True

    def validate(self, instance: Json) -> None:
        if self._enabled and isinstance(instance, list) and (repeat := repeated_item(instance)):
            raise ValueError(repeat)


def repeated_item(items: list[Json]) -> Message | None:
    """Describes the first item that equals an earlier one."""
    if len(items) < 2 or (all(type(item) is str for item in items) and len(set(items)) == len(items)):
        return None
    seen: dict[str, int] = {}
    for at, item in enumerate(json.loads(dumps(items), parse_float=lambda text: whole(float(text)))):
        first = seen.setdefault(canonical(item) if isinstance(item, dict | list) else repr(item), at)
        if first != at:
            return Message(
                "schemas.unique_items",
                "must not repeat an item, but [{first}] and [{second}] are both {value}",
                first=str(first),
                second=str(at),
                value=brief(item),
            )
    return None
