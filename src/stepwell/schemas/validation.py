"""Authors' JSON Schemas: what is wrong with one, and what is wrong with a value under it."""

import json
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

import jsonschema_rs

from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.schemas.cost import MOST_WORK, Cost, Estimate, TooCostly
from stepwell.schemas.explain import MOST_PROBLEMS, Explainer
from stepwell.schemas.graph import SchemaGraph, with_all_in_place
from stepwell.schemas.lint import NOT_A_SCHEMA, graph_faults, written_faults
from stepwell.schemas.tree import Tree, subschemas

_TOO_COSTLY = Problem(
    (),
    f"Checking this much data against this schema would pass the limit of {MOST_WORK:,} units of work. "
    "Send less, or simplify the schema's alternatives and patterns",
)
_DEMANDS = ("required", "dependentRequired", "minProperties")
_TESTS = ("if", "not", "contains")


class Schema:
    """A schema made ready for use. Keep one where speed matters: `Schema.of` has to write the schema out."""

    def __init__(self, written: Json) -> None:
        graph = _graph(written)
        self.faults = [] if isinstance(graph, SchemaGraph) else graph
        self._graph = graph if isinstance(graph, SchemaGraph) else SchemaGraph(Tree({}))
        self._cost = Cost(self._graph)
        self.linked = self._graph.root
        """With links in place of references, so it may hold cycles. Empty if it has faults."""

    @staticmethod
    def of(written: Json) -> "Schema":
        return _cached(dumps(written))

    def problems(self, value: Json) -> list[Problem]:
        """The first hundred things that are wrong with a value. Nothing passes a schema that has faults."""
        if self.faults:
            return [Problem((), f"Its schema cannot be used: {fault}") for fault in self.faults]
        try:
            estimate = None if self._cost.is_surely_small(value) else Estimate(self._cost, value)
            if self._graph.validator.is_valid(value):
                return []
            return Explainer(self._graph, estimate or Estimate(self._cost, value)).problems(value)
        except TooCostly:
            return [_TOO_COSTLY]


@lru_cache(maxsize=1024)
def _cached(text: str) -> Schema:
    return Schema(json.loads(text))


def schema_faults(schema: Json) -> list[Problem]:
    """Everything that is wrong with a schema, with paths inside it."""
    return list(Schema.of(schema).faults)


def output_problems(schema: JsonObject, value: Json) -> list[Problem]:
    return Schema.of(schema).problems(value)


def accepts_anything(schema: Json) -> bool:
    """Whether the schema evidently lets every object through."""
    ready = Schema.of(schema)
    return not ready.faults and all(map(_asks_nothing, with_all_in_place([ready.linked])))


def without_required(schema: JsonObject) -> JsonObject:
    """A copy in which every field of the form is optional. An item of a list must still be whole."""
    relaxed: JsonObject = json.loads(dumps(schema))
    tree = Tree(relaxed)
    conditions = [inner for _, node in tree.parts for path, inner in subschemas(node) if path[0] in _TESTS]
    kept = _reached(tree, conditions, ())
    pointed_into = any("/oneOf/" in str(node.get("$ref")) for _, node in tree.parts)
    for key, node in _reached(tree, [relaxed], ("items", "prefixItems", *_TESTS)).items():
        if key not in kept:
            for keyword in _DEMANDS:
                node.pop(keyword, None)
            # With nothing required, several alternatives fit at once.
            if "oneOf" in node and "anyOf" not in node and not pointed_into:
                node["anyOf"] = node.pop("oneOf")
    return relaxed


def _reached(tree: Tree, starts: list[JsonObject], skipping: tuple[str, ...]) -> dict[int, JsonObject]:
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


def _asks_nothing(part: JsonObject) -> bool:
    return all(_is_idle(keyword, held) for keyword, held in part.items())


def _is_idle(keyword: str, held: Json) -> bool:
    if keyword in ("properties", "patternProperties"):
        return all(inner is True or inner == {} for inner in held.values())
    if keyword in ("additionalProperties", "unevaluatedProperties"):
        return held is True or held == {}
    if keyword == "type":
        return "object" in held
    if keyword == "allOf":
        return False not in held
    return keyword in _DEMANDS and not held


def _graph(schema: Json) -> SchemaGraph | list[Problem]:
    if not isinstance(schema, dict | bool):
        return [Problem((), NOT_A_SCHEMA)]
    tree = Tree(schema if isinstance(schema, dict) else {"allOf": [schema]})
    if faults := _first(written_faults(tree)):
        return faults
    graph = SchemaGraph(tree)
    if faults := _first(graph_faults(graph)):
        return faults
    try:
        graph.validator.is_valid(None)
    except jsonschema_rs.ValidationError as error:
        return [Problem((), f"cannot be compiled: {error.message[:300]}")]
    return graph


def _first(faults: Iterable[Problem]) -> list[Problem]:
    """The metaschema reports a fault once for each of its vocabularies."""
    return list(dict.fromkeys(islice(faults, 10 * MOST_PROBLEMS)))[:MOST_PROBLEMS]
