"""Validates a JSON Schema, and values against it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import jsonschema_rs

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.schemas.attachments import ATTACHMENT, AttachmentFinder, Place
from stepwell.schemas.cost import MOST_WORK, CostEstimate, CostModel, TooCostly
from stepwell.schemas.explain import MOST_PROBLEMS, Explainer
from stepwell.schemas.graph import SchemaGraph
from stepwell.schemas.lint import NOT_A_SCHEMA, keyword_faults, reference_faults
from stepwell.schemas.tree import Tree

_TOO_COSTLY = Problem.at(
    (),
    "schemas.too_costly",
    "Checking this much data against this schema would pass the limit of {limit:,} units "
    "of work. Send less, or simplify the schema's alternatives and patterns",
    limit=MOST_WORK,
)


class Schema:
    """A compiled schema. Keep one where speed matters: `Schema.of` serialises the schema to find it."""

    def __init__(self, written: Json) -> None:
        graph = _graph(written)
        self.faults = [] if isinstance(graph, SchemaGraph) else graph
        self._graph = graph if isinstance(graph, SchemaGraph) else SchemaGraph(Tree({}))
        self._cost = CostModel(self._graph)
        self.linked = self._graph.root
        """The root, with links for references, so it may hold cycles. It is empty if there are faults."""
        self.has_attachments = any(part.get("format") == ATTACHMENT for part in self._graph.parts)

    @staticmethod
    def of(written: Json) -> "Schema":
        return _cached(dumps(written))

    def problems(self, value: Json) -> list[Problem]:
        """Returns the first hundred problems of a value. Nothing passes a schema that has faults."""
        if self.faults:
            messages = (
                Message("schemas.unusable", "Its schema cannot be used: {fault}", fault=fault.with_path)
                for fault in self.faults
            )
            return [Problem((), message) for message in messages]
        try:
            estimate = None if self._cost.is_surely_small(value) else CostEstimate(self._cost, value)
            if self._graph.validator.is_valid(value):
                return []
            return Explainer(self._graph, estimate or CostEstimate(self._cost, value)).problems(value)
        except TooCostly:
            return [_TOO_COSTLY]

    def attachments(self, value: Json) -> list[Place]:
        """Lists the strings that are declared as attachments. A value too costly to check has none."""
        with suppress(TooCostly):
            if self.has_attachments and (
                self._cost.is_surely_small(value) or CostEstimate(self._cost, value)
            ):
                return AttachmentFinder(self._graph).places(self.linked, value)
        return []


@lru_cache(maxsize=1024)
def _cached(text: str) -> Schema:
    return Schema(json.loads(text))


def schema_faults(schema: Json, at: Path = ()) -> list[Problem]:
    """Returns everything that is wrong with a schema, with paths inside it that start with `at`."""
    return [fault.under(*at) for fault in Schema.of(schema).faults]


def output_problems(schema: JsonObject, value: Json) -> list[Problem]:
    return Schema.of(schema).problems(value)


def _graph(schema: Json) -> SchemaGraph | list[Problem]:
    if not isinstance(schema, dict | bool):
        return [Problem((), NOT_A_SCHEMA)]
    tree = Tree(schema if isinstance(schema, dict) else {"allOf": [schema]})
    if faults := _distinct(keyword_faults(tree)):
        return faults
    graph = SchemaGraph(tree)
    if faults := _distinct(reference_faults(graph)):
        return faults
    try:
        graph.validator.is_valid(None)
    except jsonschema_rs.ValidationError as error:
        message = Message(
            "schemas.lint.uncompilable", "cannot be compiled: {cause}", cause=error.message[:300]
        )
        return [Problem((), message)]
    return graph


def _distinct(faults: Iterable[Problem]) -> list[Problem]:
    """Returns the first distinct faults: the metaschema reports one once for each of its vocabularies."""
    return list(dict.fromkeys(islice(faults, 10 * MOST_PROBLEMS)))[:MOST_PROBLEMS]
