"""Relaxes a form's schema for an action that may leave the form unfilled."""

import json

from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.schemas.tree import PRESENCE_KEYWORDS, Tree, reachable, subschemas

_CONDITIONS = ("if", "not", "contains")


def without_required(schema: JsonObject) -> JsonObject:
    """Returns a copy in which every field of the form is optional. A list's item must still be whole."""
    relaxed: JsonObject = json.loads(dumps(schema))
    tree = Tree(relaxed)
    conditions = [
        inner for _, node in tree.parts for path, inner in subschemas(node) if path[0] in _CONDITIONS
    ]
    kept = set(map(id, _applied(tree, conditions, ())))
    pointed_into = any("/oneOf/" in str(node.get("$ref")) for _, node in tree.parts)
    for node in _applied(tree, [relaxed], ("items", "prefixItems", *_CONDITIONS)):
        if id(node) not in kept:
            for keyword in PRESENCE_KEYWORDS:
                node.pop(keyword, None)
            # With nothing required, several alternatives fit at once.
            if "oneOf" in node and "anyOf" not in node and not pointed_into:
                node["anyOf"] = node.pop("oneOf")
    return relaxed


def _applied(tree: Tree, starts: list[JsonObject], skipping: tuple[str, ...]) -> list[JsonObject]:
    def following(node: JsonObject) -> list[Json]:
        inner = (
            part for path, part in subschemas(node) if path[0] not in ("$defs", "definitions", *skipping)
        )
        return [*tree.targets(node), *inner]

    return reachable(starts, following)
