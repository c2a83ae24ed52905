"""Turning the schemas of an OpenAPI description into ones that stand alone."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from stepwell.catalog.importing.description import Description
from stepwell.catalog.importing.drafts import Note, without_attachments
from stepwell.core.jsondata import Json, JsonObject
from stepwell.schemas.graph import KEYWORDS
from stepwell.schemas.tree import map_subschemas

_OF_AN_INPUT = KEYWORDS | {"description", "default", "deprecated", "nullable", "x-nullable"}
_OF_AN_OUTPUT = frozenset({"type", "properties", "additionalProperties", "items", "allOf", "anyOf", "oneOf"})
# In some APIs every schema leads to every other.
_MOST_INPUT_PARTS = 1500
_MOST_OUTPUT_PARTS = 300


class Members(NamedTuple):
    """The keys of an object."""

    properties: dict[str, Json]
    required: list[str]
    others: Json
    """The schema of any other key, or None if it names none."""


class Schemas:
    def __init__(self, description: Description) -> None:
        self._description = description

    def resolved(self, schema: Json) -> JsonObject:
        found = self._description.resolved(schema)
        return found if isinstance(found, dict) else {}

    def alternatives(self, schema: Json) -> Iterator[JsonObject]:
        """Yields a schema and all that it combines, at any depth."""
        pending, seen = [schema], set()
        for each in pending:
            if id(each) not in seen:
                seen.add(id(each))
                yield (part := self.resolved(each))
                pending += (inner for key in ("allOf", "anyOf", "oneOf") for inner in _listed(part, key))

    def types(self, schema: Json) -> set[str]:
        found = set()
        for part in self.alternatives(schema):
            implied = "object" if "properties" in part else "array" if "items" in part else None
            found |= {str(each) for each in _listed(part, "type") or [part.get("type", implied)] if each}
        return found - {"null"}

    def members(self, schema: Json) -> Members:
        """Lists the keys that a request may give an object, or any of its variants."""
        found = self._members(schema, {})
        sent = {key: each for key, each in found.properties.items() if not self._is_read_only(each)}
        required = [key for key in found.required if key in sent or key not in found.properties]
        return Members(dict.fromkeys(required, True) | sent, required, found.others)

    def _members(self, schema: Json, seen: dict[str, Members]) -> Members:
        if isinstance(schema, dict) and isinstance(reference := schema.get("$ref"), str):
            if reference not in seen:
                # A variant often extends the very schema that lists it.
                seen[reference] = Members({}, [], None)
                seen[reference] = self._members(self._description.target(reference), seen)
            beside = self._members({key: schema[key] for key in schema if key != "$ref"}, seen)
            return _merged([seen[reference], beside], "allOf", seen[reference].required + beside.required)
        part = self.resolved(schema)
        properties = part.get("properties")
        required = [key for key in _listed(part, "required") if isinstance(key, str)]
        own = Members(properties if isinstance(properties, dict) else {}, required, _others(part))
        all_of = [own, *(self._members(each, seen) for each in _listed(part, "allOf"))]
        for key in ("anyOf", "oneOf"):
            objects = [each for each in _listed(part, key) if self.resolved(each).get("type") != "null"]
            if options := [self._members(each, seen) for each in objects]:
                common = [name for name in options[0].required if all(name in o.required for o in options)]
                all_of.append(_merged(options, "anyOf", common))
        return _merged(all_of, "allOf", [name for each in all_of for name in each.required])

    def _is_read_only(self, schema: Json) -> bool:
        parts = [self.resolved(schema), *map(self.resolved, _listed(self.resolved(schema), "allOf"))]
        return any(part.get("readOnly") is True for part in parts)

    def input(self, schema: JsonObject, note: Note) -> JsonObject:
        bundle = _Bundle(self._description, _MOST_INPUT_PARTS, self._of_input)
        whole = bundle.whole(schema)
        if bundle.is_cut:
            note("Its input's schema is too large, so the deepest parts take any value.")
        return without_attachments(whole)

    def output(self, schema: Json) -> JsonObject:
        """Keeps only names and types, and lets any member be null.

        Replies stray from their descriptions, and one that is refused has had its effect all the same."""
        return _Bundle(self._description, _MOST_OUTPUT_PARTS, _of_output).whole(schema)

    def _of_input(self, part: JsonObject) -> JsonObject:
        kept = {key: value for key, value in part.items() if key in _OF_AN_INPUT}
        if isinstance(kept.get("required"), list):
            properties = self._members(part, {}).properties
            kept["required"] = [
                key for key in kept["required"] if not self._is_read_only(properties.get(str(key)))
            ]
        return kept


def _of_output(part: JsonObject) -> JsonObject:
    kept = {key: value for key, value in part.items() if key in _OF_AN_OUTPUT}
    if kept.get("additionalProperties") is False:
        del kept["additionalProperties"]
    if "prefixItems" in part:
        kept.pop("items", None)
    if "type" in kept:
        types = _listed(kept, "type") or [kept["type"]]
        kept["type"] = types if "null" in types else [*types, "null"]
    return kept


class _Bundle:
    """Copies a schema with what it refers to under `$defs`, nearest first, until it has too many parts."""

    def __init__(
        self, description: Description, room: int, kept_of: Callable[[JsonObject], JsonObject]
    ) -> None:
        self._description, self._room, self._kept_of = description, room, kept_of
        self._names: dict[str, str] = {}
        self._wanted: list[str] = []

    @property
    def is_cut(self) -> bool:
        return self._room < 0

    def whole(self, schema: Json) -> JsonObject:
        root, definitions = self._copy(self._description.resolved(schema)), {}
        for reference in self._wanted:
            definitions[self._names[reference]] = self._copy(self._description.target(reference))
        return (root if isinstance(root, dict) else {}) | ({"$defs": definitions} if definitions else {})

    def _copy(self, part: Json) -> Json:
        if not isinstance(part, dict):
            return part
        self._room -= 1
        if self.is_cut:
            return {}
        copy = map_subschemas(self._kept_of(part), self._copy)
        # Variants that a `discriminator` tells apart often overlap, and so do ones that were loosened.
        if "oneOf" in copy:
            variants = copy.pop("oneOf")
            copy = {"allOf": [copy, {"anyOf": variants}]} if "anyOf" in copy else {**copy, "anyOf": variants}
        if isinstance(reference := part.get("$ref"), str):
            copy["$ref"] = f"#/$defs/{self._name(reference)}"
        return copy

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
            self._wanted.append(reference)
        return self._names[reference]


def _listed(part: JsonObject, key: str) -> list[Json]:
    held = part.get(key)
    return held if isinstance(held, list) else []


def _others(part: JsonObject) -> Json:
    others = part.get("additionalProperties", True if "patternProperties" in part else None)
    return None if others is False else others


def _merged(several: list[Members], by: str, required: list[str]) -> Members:
    schemas: dict[str, list[Json]] = {}
    for each in several:
        for name, schema in each.properties.items():
            if schema not in schemas.setdefault(name, []):
                schemas[name].append(schema)
    properties = {name: found[0] if len(found) == 1 else {by: found} for name, found in schemas.items()}
    others = [each.others for each in several if each.others is not None]
    return Members(
        properties, list(dict.fromkeys(required)), others[0] if len(others) == 1 else bool(others) or None
    )
