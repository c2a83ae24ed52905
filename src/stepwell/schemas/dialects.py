"""Rewrites schemas of other dialects (drafts 4 to 2019-09, OpenAPI) in JSON Schema 2020-12.

A schema is upgraded once, when it is saved. Validation knows only the one dialect, so a stored schema always
means what it meant on the day that it was stored, and old histories replay unchanged.
"""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from stepwell.core.errors import Path
from stepwell.core.jsondata import JsonObject, dumps
from stepwell.schemas.graph import KEYWORDS, MOST_PARTS
from stepwell.schemas.inference import Declared
from stepwell.schemas.lookarounds import split_lookaheads
from stepwell.schemas.tree import REFERENCES, Tree, subschemas
from stepwell.schemas.validation import schema_faults

# For each keyword that a rewrite has moved, where in the same subschema it now is.
_Moves = dict[str, Path]

_OTHER_DIALECT = re.compile(
    r"https?://(json-schema\.org/(draft-0[467]/|draft/2019-09/)?schema"
    r"|spec\.openapis\.org/oas/3\.\d/dialect/[\w-]+)#?"
)
_UUID_FORMAT = re.compile(r"guid|uuid[1-8]")
_APPLICATORS = frozenset({*REFERENCES, "allOf", "anyOf", "oneOf", "not", "if"})
_DEFINITIONS = ("$defs", "definitions")
_IDENTIFIERS = frozenset({"$id", "$anchor", "$dynamicAnchor"})


def upgrade(written: JsonObject) -> JsonObject:
    """Returns a copy of the schema in 2020-12. Whatever is malformed stays as written, for the linter."""
    schema: JsonObject = json.loads(dumps(written))
    tree = Tree(schema, _subschemas_of_any_draft)
    if len(tree.parts) > MOST_PARTS:
        return schema
    if schema.get("type") == "object":
        # An output or an input is never null as a whole.
        _pop_nullable(schema)
    moves = {path: _upgrade_keywords(node) for path, node in tree.parts}
    # A reference is mended before its holder is wrapped, so the wrappers are planned first.
    wrapped = [(path, node) for path, node in tree.parts if _pop_nullable(node) and not _add_null(node)]
    for path, node in wrapped:
        inner = {key: (key,) for key in node if key in KEYWORDS} | moves[path]
        moves[path] = {key: ("anyOf", 0, *place) for key, place in inner.items()}
    for _, node in tree.parts:
        _follow_moves(tree, node, moves)
    for _, node in wrapped:
        rules = {key: node.pop(key) for key in list(node) if key in KEYWORDS or key in REFERENCES}
        node["anyOf"] = [rules, {"type": "null"}]
    return _with_object_at_root(schema)


def _subschemas_of_any_draft(node: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    yield from subschemas(node)
    older: list[tuple[Path, object]] = [(("additionalItems",), node.get("additionalItems"))]
    if isinstance(node.get("items"), list):
        older += [(("items", index), item) for index, item in enumerate(node["items"])]
    if isinstance(node.get("dependencies"), dict):
        older += [(("dependencies", name), item) for name, item in node["dependencies"].items()]
    yield from ((path, item) for path, item in older if isinstance(item, dict))


def _upgrade_keywords(node: JsonObject) -> _Moves:
    if _OTHER_DIALECT.fullmatch(str(node.get("$schema"))):
        del node["$schema"]
    if _UUID_FORMAT.fullmatch(str(node.get("format"))):
        node["format"] = "uuid"
    for keyword in ("id", "$id"):
        if re.fullmatch(r"#[A-Za-z_][\w.-]*", str(node.get(keyword))) and "$anchor" not in node:
            node["$anchor"] = node.pop(keyword)[1:]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(flag) is False:
            del node[flag]
        elif node.get(flag) is True and bound in node:
            node[flag] = node.pop(bound)
    split = isinstance(node.get("pattern"), str) and split_lookaheads(node["pattern"])
    if split and isinstance(node.get("allOf", []), list):
        node.update(pattern=split["pattern"], allOf=[*node.get("allOf", ()), *split["allOf"]])
    return _upgrade_tuple(node) | _upgrade_dependencies(node)


def _upgrade_tuple(node: JsonObject) -> _Moves:
    if "prefixItems" in node or "items" not in node:
        return {}
    rest = node.pop("additionalItems", None)
    if not isinstance(node["items"], list):
        return {}
    if first := node.pop("items"):
        node["prefixItems"] = first
    if rest is not None:
        node["items"] = rest
    return {"items": ("prefixItems",), "additionalItems": ("items",)}


def _upgrade_dependencies(node: JsonObject) -> _Moves:
    is_upgraded = "dependentRequired" in node or "dependentSchemas" in node
    if is_upgraded or not isinstance(node.get("dependencies"), dict):
        return {}
    for name, held in node.pop("dependencies").items():
        keyword = "dependentRequired" if isinstance(held, list) else "dependentSchemas"
        node.setdefault(keyword, {})[name] = held
    return {"dependencies": ("dependentSchemas",)}


def _pop_nullable(node: JsonObject) -> bool:
    flags = [node.pop(key) for key in ("nullable", "x-nullable") if isinstance(node.get(key), bool)]
    return any(flags)


def _add_null(node: JsonObject) -> bool:
    """Admits null through `type` and `enum`. Returns false, with no change, if that would not be enough."""
    if "const" in node or not _APPLICATORS.isdisjoint(node):
        return False
    if isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"]]
    for keyword, null in (("type", "null"), ("enum", None)):
        if isinstance(node.get(keyword), list) and null not in node[keyword]:
            node[keyword].append(null)
    return True


def _follow_moves(tree: Tree, node: JsonObject, moves: dict[Path, _Moves]) -> None:
    """Mends a JSON Pointer that passes through a keyword which has moved."""
    address, _, pointer = str(node.get("$ref")).partition("#")
    targets = tree.targets(node)
    if not (pointer.startswith("/") and targets and isinstance(targets[0], dict)):
        return
    path, tokens = tree.path(targets[0]), pointer.split("/")[1:]
    if len(tokens) != unquote(pointer).count("/"):
        return
    mended: list[str | int] = []
    for depth, token in enumerate(tokens, len(path) - len(tokens)):
        mended += moves.get(path[:depth], {}).get(str(path[depth]), [token])
    node["$ref"] = f"{address}#/{'/'.join(map(str, mended))}"


def _with_object_at_root(schema: JsonObject) -> JsonObject:
    """Spells out the object that a root only refers to, as MCP hosts and model servers look no further."""
    if "type" in schema or _APPLICATORS.isdisjoint(schema) or schema_faults(schema):
        return schema
    if Declared.of(schema).types - {"null"} != {"object"}:
        return schema
    typed = {"type": "object", **schema}
    rules = {key: schema[key] for key in schema if key in KEYWORDS or key in REFERENCES}
    match rules:
        case {"allOf": [{"$ref": _} as holder]} if len(holder) == 1:
            pass
        case _:
            holder = schema
    tree = Tree(schema)
    if len(rules) > 1 or "$ref" not in holder or not isinstance(target := tree.targets(holder)[0], dict):
        return typed
    if any(_IDENTIFIERS & set(node) for _, node in tree.parts[1:]) or set(_DEFINITIONS) & set(target):
        return typed
    inlined = {**target, **{key: held for key, held in typed.items() if key not in rules}}
    # The copy counts towards the limits on a schema's size.
    return typed if schema_faults(inlined) else dict(json.loads(dumps(inlined)))
