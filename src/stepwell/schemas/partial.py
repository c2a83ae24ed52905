"""Relaxes a form's schema for an action that may leave the form unfilled."""

import json

from stepwell.core.jsondata import JsonObject, dumps
from stepwell.schemas.tree import PRESENCE_KEYWORDS, Tree, subschemas

_CONDITIONS = ("if", "not", "contains")


def without_required(schema: JsonObject) -> JsonObject:
    """Returns a copy in which every field of the form is optional. A list's item must still be whole."""
    relaxed: JsonObject = json.loads(dumps(schema))
    tree = Tree(relaxed)
    conditions = [
        inner for _, node in tree.parts for path, inner in subschemas(node) if path[0] in _CONDITIONS
    ]
    kept = _reachable(tree, conditions, ())
    pointed_into = any("/oneOf/" in str(node.get("$ref")) for _, node in tree.parts)
    for key, node in _reachable(tree, [relaxed], ("items", "prefixItems", *_CONDITIONS)).items():
        if key not in kept:
            for keyword in PRESENCE_KEYWORDS:
                node.pop(keyword, None)
            # With nothing required, several alternatives fit at once.
            if "oneOf" in node and "anyOf" not in node and not pointed_into:
                node["anyOf"] = node.pop("oneOf")
    return relaxed


def _reachable(tree: Tree, starts: list[JsonObject], skipping: tuple[str, ...]) -> dict[int, JsonObject]:
    found: dict[int, JsonObject] = {}
    pending = list(starts)
    for node in pending:
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            pending += tree.targets(node)
            pending += [
                part for path, part in subschemas(node) if path[0] not in ("$defs", "definitions", *skipping)
            ]
    return found
