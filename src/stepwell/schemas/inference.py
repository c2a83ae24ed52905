"""Infers the types and keys of the values at a path. It errs towards "could be", so a fault is certain."""

from functools import cached_property

from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.messages import Message, joined
from stepwell.core.text import hint
from stepwell.schemas.graph import in_place_closure, member_schemas
from stepwell.schemas.messages import describe_types, json_type
from stepwell.schemas.tree import ANY_TYPE, PRESENCE_KEYWORDS, admitted_types
from stepwell.schemas.validation import Schema

# Following a path through a recursive schema piles up combinations. Past this height nothing is known.
_MOST_HEIGHT = 64


class Declared:
    """The shape of the values at one place. A part is a key, an index, or "*" for every item."""

    def __init__(self, node: Json, inferrer: "_Inferrer") -> None:
        self._node = node
        self._inferrer = inferrer

    @classmethod
    def of(cls, schema: Json) -> "Declared":
        """Returns the shape of a schema's root. Nothing is known of None, or of a schema that has faults."""
        return cls(Schema.of(schema).linked, _Inferrer())

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that the value may have. An integer counts as a number."""
        return self._inferrer.types(self._node) or ANY_TYPE

    @cached_property
    def keys(self) -> list[str]:
        parts = in_place_closure([self._node])
        names = (name for part in parts for key in ("properties", "required") for name in part.get(key, ()))
        return list(dict.fromkeys(names))

    def child(self, part: str | int) -> "Declared":
        return Declared(self._inferrer.child(self._node, part) or True, self._inferrer)

    def fault(self, part: str | int) -> Message | None:
        """Says why no value can have this key or index."""
        undeclared = self._inferrer.lists_keys(self._node) and self._inferrer.child(self._node, part) is None
        actual, advice = describe_types(self.types), joined("", [])
        if _is_index(part):
            if "array" in self.types and not (undeclared and self.types == ANY_TYPE):
                return None
            if self.keys:
                actual, advice = describe_types("object"), hint("", self.keys)
            return Message(
                "schemas.path.not_a_list",
                "{part} picks from a list, but this is {actual}. {advice}",
                part=brief(part),
                actual=actual,
                advice=advice,
            )
        if "object" not in self.types:
            if "array" in self.types:
                advice = Message("schemas.path.items_first", "Go through its items first.")
            return Message(
                "schemas.path.not_an_object",
                "{part} is a key, but this is {actual}. {advice}",
                part=brief(part),
                actual=actual,
                advice=advice,
            )
        if not undeclared:
            return None
        return Message(
            "schemas.path.undeclared",
            "the schema declares no key {part}. {advice}",
            part=brief(part),
            advice=hint(str(part), self.keys),
        )


def accepts_anything(schema: Json) -> bool:
    """Tells whether the schema evidently lets every object through."""
    ready = Schema.of(schema)
    rules = (rule for part in in_place_closure([ready.linked]) for rule in part.items())
    return not ready.faults and all(_is_no_op(keyword, held) for keyword, held in rules)


def _is_no_op(keyword: str, held: Json) -> bool:
    if keyword in ("properties", "patternProperties"):
        return all(inner is True or inner == {} for inner in held.values())
    if keyword in ("additionalProperties", "unevaluatedProperties"):
        return held is True or held == {}
    if keyword == "type":
        return "object" in held
    if keyword == "allOf":
        return False not in held
    return keyword in PRESENCE_KEYWORDS and not held


class _Inferrer:
    """Infers types and children, cached by a node's identity. It keeps alive every node that it makes."""

    def __init__(self) -> None:
        self._types: dict[int, frozenset[str]] = {}
        self._lists_keys: dict[int, bool] = {}
        self._children: dict[tuple[int, str | int], JsonObject | None] = {}

    def types(self, node: Json) -> frozenset[str]:
        if not isinstance(node, dict):
            return ANY_TYPE if node else frozenset()
        if id(node) not in self._types:
            types = _own_types(node).intersection(*map(self.types, node.get("allOf", ())))
            for branches in _choices(node):
                types &= frozenset().union(*map(self.types, branches))
            self._types[id(node)] = types
        return self._types[id(node)]

    def lists_keys(self, node: Json) -> bool:
        if not isinstance(node, dict):
            return False
        if id(node) not in self._lists_keys:
            choices = [self._fitting(branches, "object") for branches in _choices(node)]
            self._lists_keys[id(node)] = (
                "properties" in node
                or any(map(self.lists_keys, node.get("allOf", ())))
                or any(branches and all(map(self.lists_keys, branches)) for branches in choices)
            )
        return self._lists_keys[id(node)]

    def child(self, node: Json, part: str | int) -> JsonObject | None:
        """Returns a schema for what lies at `part`, or None if `node` does not speak of it."""
        if not isinstance(node, dict):
            return None
        if (id(node), part) not in self._children:
            found = _items(node, part) if _is_index(part) else _members(node, str(part))
            found += filter(None, [self.child(each, part) for each in node.get("allOf", ())])
            found += filter(None, [self._child_of_any(branches, part) for branches in _choices(node)])
            sometimes = [node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
            if maybe := [child for each in sometimes if (child := self.child(each, part))]:
                found.append({"then": (inner := _joined("anyOf", maybe)), "height": inner["height"] + 1})
            self._children[id(node), part] = _joined("allOf", found) if found else None
        return self._children[id(node), part]

    def _fitting(self, branches: list[Json], kind: str) -> list[Json]:
        return [branch for branch in branches if kind in self.types(branch)]

    def _child_of_any(self, branches: list[Json], part: str | int) -> JsonObject | None:
        fitting = self._fitting(branches, "array" if _is_index(part) else "object")
        children = [(branch, self.child(branch, part)) for branch in fitting]
        if not any(child for _, child in children):
            return None
        return _joined(
            "anyOf", [child or True for branch, child in children if child or not self.lists_keys(branch)]
        )


def _joined(keyword: str, parts: list[Json]) -> JsonObject:
    heights = [part.get("height", 0) if isinstance(part, dict) else 0 for part in parts]
    if len(parts) == 1 and heights[0]:
        only: JsonObject = parts[0]
        return only
    return {keyword: parts if max(heights) < _MOST_HEIGHT else [True], "height": max(heights) + 1}


def _own_types(node: JsonObject) -> frozenset[str]:
    types = admitted_types(node)
    if "const" in node or "enum" in node:
        types &= set(map(json_type, [node["const"]] if "const" in node else node["enum"]))
    return types


def _is_index(part: str | int) -> bool:
    return part == "*" or isinstance(part, int)


def _choices(node: JsonObject) -> list[list[Json]]:
    return [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]


def _items(node: JsonObject, part: str | int) -> list[Json]:
    first, rest = node.get("prefixItems", []), node.get("items", True)
    if isinstance(part, int) and 0 <= part < len(first):
        return [first[part]]
    if part == "*" and first:
        return [_joined("anyOf", [*first, rest])]
    return [rest] if "items" in node else []


def _members(node: JsonObject, key: str) -> list[Json]:
    found = member_schemas(node, key)
    if not found and isinstance(node.get("additionalProperties"), dict):
        return [node["additionalProperties"]]
    open_ended = isinstance(node.get("unevaluatedProperties"), dict)
    return found or ([True] if open_ended or key in node.get("required", ()) else [])
