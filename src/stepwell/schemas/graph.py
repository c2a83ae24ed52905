"""A schema as a graph whose references are plain links, and the validators made from it.

The library never sees an author's `$ref` or `$id`, so it has nothing to fetch. It gets every part as a
definition of its own, because it remembers what a definition said about a value: no part is applied to one
value twice, however the schema branches.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import jsonschema_rs

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.schemas.patterns import matcher
from stepwell.schemas.tree import (
    SCHEMA_KEYWORDS,
    SCHEMA_LIST_KEYWORDS,
    Tree,
    map_subschemas,
    reachable,
    subschemas,
)
from stepwell.schemas.uniqueness import UniqueItems

MOST_PARTS = 5000
ASSERTIONS = frozenset(
    {"type", "enum", "const", "required", "dependentRequired", "minProperties", "maxProperties"}
    | {"minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern", "format"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
KEYWORDS = (
    ASSERTIONS
    | SCHEMA_KEYWORDS
    | SCHEMA_LIST_KEYWORDS
    | {"properties", "patternProperties", "dependentSchemas", "minContains", "maxContains"}
)
_IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})


def new_validator(schema: Json, *, formats: bool = True, unique: bool = True) -> jsonschema_rs.Validator:
    """Builds a validator that fetches nothing. A custom keyword slows every call, so `unique` is optional."""
    return jsonschema_rs.Draft202012Validator(
        schema,
        validate_formats=formats,
        offline=True,
        pattern_options=jsonschema_rs.RegexOptions(),
        keywords={"uniqueItems": UniqueItems} if unique else None,
    )


def in_place_subschemas(part: JsonObject) -> Iterator[JsonObject]:
    """Yields the subschemas that `part` applies to the very value that it is given."""
    return (inner for path, inner in subschemas(part) if path[0] in _IN_PLACE)


def in_place_closure(parts: list[Json]) -> list[JsonObject]:
    """Returns the parts and all that they apply in place, directly or not."""
    return reachable(parts, in_place_subschemas)


def applied_subschemas(part: JsonObject, value: Json, accepts: Callable[[Json, Json], bool]) -> list[Json]:
    """Returns the subschemas that this very value must all fit, once the part's conditions are decided."""
    applied = list(part.get("allOf", ()))
    if "if" in part:
        applied.append(part.get("then" if accepts(part["if"], value) else "else", True))
    if isinstance(value, dict):
        applied += [inner for key, inner in part.get("dependentSchemas", {}).items() if key in value]
    return applied


def member_schemas(part: JsonObject, key: str) -> list[Json]:
    """Returns the subschemas that `part` declares for a key, by name or by pattern."""
    named = [part["properties"][key]] if key in part.get("properties", ()) else []
    by_pattern = part.get("patternProperties", {}).items()
    return named + [inner for pattern, inner in by_pattern if matcher(pattern)(key)]


class SchemaGraph:
    """A schema's parts, each with only the keywords that check something and its references under `allOf`.

    Building stops once there are more than MOST_PARTS.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._made: dict[tuple[int, frozenset[tuple[str, int]]], JsonObject] = {}
        self._pending: list[tuple[JsonObject, JsonObject, dict[str, JsonObject]]] = []
        self.parts: list[JsonObject] = []
        self.paths: dict[int, Path] = {}
        self.root = self._part(tree.parts[0][1], {})
        while self._pending and len(self.parts) <= MOST_PARTS:
            self._fill(*self._pending.pop())

    def _part(self, node: JsonObject, bound: dict[str, JsonObject]) -> JsonObject:
        bound = self._tree.dynamic_anchors(node) | bound
        key = id(node), frozenset((name, id(anchor)) for name, anchor in bound.items())
        if key not in self._made:
            part = self._made[key] = {}
            self.parts.append(part)
            self.paths[id(part)] = self._tree.path(node)
            self._pending.append((part, node, bound))
        return self._made[key]

    def _fill(self, part: JsonObject, node: JsonObject, bound: dict[str, JsonObject]) -> None:
        kept = {keyword: held for keyword, held in node.items() if keyword in KEYWORDS}
        if targets := self._tree.targets(node, bound):
            kept["allOf"] = [*targets, *kept.get("allOf", ())]
        part.update(map_subschemas(kept, lambda inner: self._part(inner, bound)))

    def accepts(self, part: Json, value: Json) -> bool:
        return part if isinstance(part, bool) else self._by_part.is_valid({str(id(part)): value})

    def own_errors(self, part: JsonObject, value: Json) -> Iterator[jsonschema_rs.ValidationError]:
        """Yields the errors of the part's own keywords, leaving aside its subschemas and missing keys."""
        return self._own.iter_errors({str(id(part)): value})

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        return self._with_definitions(map_subschemas(self.root, _reference))

    @cached_property
    def _by_part(self) -> jsonschema_rs.Validator:
        entries = {str(id(part)): _reference(part) for part in self.parts}
        return self._with_definitions({"properties": entries, "additionalProperties": False})

    def _with_definitions(self, schema: JsonObject) -> jsonschema_rs.Validator:
        definitions = {str(id(part)): map_subschemas(part, _reference) for part in self.parts}
        unique = any("uniqueItems" in part for part in self.parts)
        return new_validator({"$defs": definitions, **schema}, unique=unique)

    @cached_property
    def _own(self) -> jsonschema_rs.Validator:
        own = ASSERTIONS - {"required", "dependentRequired"}
        entries = {str(id(part)): {key: part[key] for key in part if key in own} for part in self.parts}
        return new_validator({"properties": entries, "additionalProperties": False})


def _reference(part: JsonObject) -> JsonObject:
    return {"$ref": f"#/$defs/{id(part)}"}
