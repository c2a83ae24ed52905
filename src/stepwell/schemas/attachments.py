"""Finds the strings of a value that its schema declares as attachments."""

from collections.abc import Iterator

from stepwell.core.errors import Path
from stepwell.core.ids import is_id
from stepwell.core.jsondata import Json, JsonObject
from stepwell.schemas.graph import SchemaGraph, applied_subschemas, member_schemas

ATTACHMENT = "attachment"
"""The `format` of a string that is a file's id."""
Place = tuple[Path, str]


class AttachmentFinder:
    """Walks a value beside its schema. The value need not fit, as a draft does not."""

    def __init__(self, graph: SchemaGraph) -> None:
        self._graph = graph
        self._found: dict[tuple[int, Path], list[Place]] = {}

    def places(self, part: Json, value: Json, at: Path = ()) -> list[Place]:
        if not isinstance(part, dict) or not isinstance(value, str | list | dict):
            return []
        if (id(part), at) not in self._found:
            self._found[id(part), at] = list(dict(self._places(part, value, at)).items())
        return self._found[id(part), at]

    def _places(self, part: JsonObject, value: Json, at: Path) -> Iterator[Place]:
        if isinstance(value, str) and part.get("format") == ATTACHMENT:
            yield at, value
        for inner in self._in_place(part, value, at):
            yield from self.places(inner, value, at)
        if isinstance(value, dict):
            others = part.get("additionalProperties", part.get("unevaluatedProperties"))
            for key, member in value.items():
                for inner in member_schemas(part, key) or [others]:
                    yield from self.places(inner, member, (*at, key))
        elif isinstance(value, list):
            first, others = part.get("prefixItems", ()), part.get("items", part.get("unevaluatedItems"))
            for index, item in enumerate(value):
                yield from self.places(first[index] if index < len(first) else others, item, (*at, index))

    def _in_place(self, part: JsonObject, value: Json, at: Path) -> Iterator[Json]:
        yield from applied_subschemas(part, value, self._graph.accepts)
        for options in filter(None, (part.get("anyOf"), part.get("oneOf"))):
            fitting = [each for each in options if self._graph.accepts(each, value)] or options
            # Any text passes for an attachment until it is looked up, so a URL must find its own alternative.
            meant = [each for each in fitting if all(is_id(text) for _, text in self.places(each, value, at))]
            yield from meant or fitting
