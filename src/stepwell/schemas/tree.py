"""Walks the parts (subschemas) of a JSON Schema, and resolves its references."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import unquote, urljoin

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject

REFERENCES = ("$ref", "$dynamicRef")
SCHEMA_KEYWORDS = frozenset(
    {"items", "contains", "unevaluatedItems", "additionalProperties", "propertyNames"}
    | {"unevaluatedProperties", "not", "if", "then", "else"}
)
SCHEMA_LIST_KEYWORDS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
SCHEMA_MAP_KEYWORDS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)
PRESENCE_KEYWORDS = ("required", "dependentRequired", "minProperties")
ANY_TYPE = frozenset({"object", "array", "string", "number", "boolean", "null"})
_BASE = "https://schema.invalid/"


def subschemas(node: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """Yields the schemas directly inside `node`, other than `true` and `false`."""
    for keyword, held in node.items():
        if keyword in SCHEMA_KEYWORDS and isinstance(held, dict):
            yield (keyword,), held
        elif keyword in SCHEMA_LIST_KEYWORDS and isinstance(held, list):
            yield from (((keyword, at), item) for at, item in enumerate(held) if isinstance(item, dict))
        elif keyword in SCHEMA_MAP_KEYWORDS and isinstance(held, dict):
            yield from (((keyword, name), item) for name, item in held.items() if isinstance(item, dict))


def named_types(node: JsonObject) -> list[str]:
    named = node.get("type", [])
    return [named] if isinstance(named, str) else named


def admitted_types(node: JsonObject) -> frozenset[str]:
    """Returns the JSON types that a node's `type` lets through. An integer counts as a number."""
    return frozenset("number" if name == "integer" else name for name in named_types(node)) or ANY_TYPE


def reachable(starts: Iterable[Json], following: Callable[[JsonObject], Iterable[Json]]) -> list[JsonObject]:
    """Returns the schemas `starts` and all that follow from them, each once and nearest first."""
    found: dict[int, JsonObject] = {}
    pending = list(starts)
    for part in pending:
        if isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            pending += following(part)
    return list(found.values())


class Tree:
    """A schema with its references resolved. Parts are told apart by identity."""

    def __init__(
        self, root: Json, children: Callable[[JsonObject], Iterator[tuple[Path, JsonObject]]] = subschemas
    ) -> None:
        self._children = children
        self.parts: list[tuple[Path, JsonObject]] = []
        self.dangling: list[tuple[Path, str]] = []
        self._places: dict[int, tuple[Path, str]] = {}
        self._named: dict[tuple[str, str], JsonObject] = {}
        self._dynamic: dict[str, dict[str, JsonObject]] = defaultdict(dict)
        self._links: dict[int, list[tuple[Json, str]]] = defaultdict(list)
        if isinstance(root, dict):
            self._named[_BASE, ""] = root
            self._add(root, (), _BASE)
        # The list grows meanwhile: a reference may lead under a keyword that holds no schemas otherwise.
        for path, node in self.parts:
            for keyword in REFERENCES:
                if isinstance(node.get(keyword), str):
                    self._link(node, keyword, path)

    def path(self, node: JsonObject) -> Path:
        return self._places[id(node)][0]

    def targets(self, node: JsonObject, bound: Mapping[str, JsonObject] | None = None) -> list[Json]:
        """Returns what the references of `node` lead to, given the dynamic anchors `bound` on the way."""
        links = self._links.get(id(node), [])
        return [bound.get(anchor, target) if bound else target for target, anchor in links]

    def dynamic_anchors(self, node: JsonObject) -> dict[str, JsonObject]:
        """Returns the dynamic anchors of the resource that `node` belongs to."""
        return self._dynamic.get(self._places[id(node)][1], {})

    def _add(self, node: JsonObject, path: Path, base: str) -> None:
        if id(node) in self._places:
            return
        if isinstance(node.get("$id"), str):
            base = _locate(base, node["$id"])[0]
            self._named.setdefault((base, ""), node)
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(node.get(keyword), str):
                self._named[base, node[keyword]] = node
        if isinstance(node.get("$dynamicAnchor"), str):
            self._dynamic[base][node["$dynamicAnchor"]] = node
        self._places[id(node)] = path, base
        self.parts.append((path, node))
        for step, part in self._children(node):
            self._add(part, (*path, *step), base)

    def _link(self, node: JsonObject, keyword: str, path: Path) -> None:
        base, fragment = _locate(self._places[id(node)][1], node[keyword])
        target = (
            self._point(base, fragment) if fragment.startswith("/") else self._named.get((base, fragment))
        )
        if isinstance(target, dict | bool):
            dynamic = keyword == "$dynamicRef" and fragment in self._dynamic.get(base, ())
            self._links[id(node)].append((target, fragment if dynamic else ""))
        else:
            self.dangling.append(((*path, keyword), node[keyword]))

    def _point(self, base: str, pointer: str) -> Json:
        found: Json = self._named.get((base, ""))
        if found is None:
            return None
        path = self.path(found)
        for token in pointer.split("/")[1:]:
            name = token.replace("~1", "/").replace("~0", "~")
            if isinstance(found, dict) and name in found:
                found, path = found[name], (*path, name)
            elif isinstance(found, list) and name.isdecimal() and len(name) < 9 and int(name) < len(found):
                found, path = found[int(name)], (*path, int(name))
            else:
                return None
        if isinstance(found, dict):
            self._add(found, path, base)
        return found


def _locate(base: str, reference: str) -> tuple[str, str]:
    address, _, fragment = reference.partition("#")
    try:
        return urljoin(base, address) if address else base, unquote(fragment)
    except ValueError:
        return address, fragment


def map_subschemas(node: JsonObject, replace: Callable[[JsonObject], Json]) -> JsonObject:
    """Returns a copy of `node` with `replace` applied to each schema directly inside it."""
    copied = {key: held.copy() if isinstance(held, dict | list) else held for key, held in node.items()}
    for path, part in subschemas(node):
        holder: Json = copied[str(path[0])] if len(path) > 1 else copied
        holder[path[-1]] = replace(part)
    return copied
