"""The compiler, which turns a document in either form into the graph that runs.

Stored documents are compiled again for as long as their runs live, so nothing here refuses one: that is
the linter's job, at the save.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import parse
from stepwell.engine.document.format import WorkflowDocument
from stepwell.engine.document.format1 import in_format_1
from stepwell.engine.lint.draft import RECORD_KEYS
from stepwell.engine.machine.graph import Edge, Graph
from stepwell.engine.steps.base import CompiledStep
from stepwell.engine.steps.tool import overridable, tool_ids
from stepwell.engine.steps.workflow import child_ids
from stepwell.engine.values.bindings import (
    Computed,
    PathBinding,
    TextBinding,
    bindings_in,
    compile_named,
    paths_in,
)
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, Scope
from stepwell.schemas.attachments import Place
from stepwell.schemas.validation import Schema


@dataclass(frozen=True)
class Workflow:
    document: WorkflowDocument
    steps: Sequence[CompiledStep]
    graph: Graph
    record_fields: frozenset[str] | None
    """The subject's fields that the workflow names. None if one takes the record whole."""
    tool_ids: frozenset[str]
    child_ids: frozenset[str]
    """The ids of the workflows that it runs."""
    overridable: frozenset[str]
    """The ids of the steps where the starter may answer in place of a tool that failed."""
    run_name: TextBinding | None

    @property
    def readers(self) -> frozenset[str]:
        return frozenset(self.document.readers.roles if self.document.readers else ())

    def name_in(self, scope: Scope) -> str:
        """Fills `run_name`, as one short line. It is empty if that has no value: a name fails no run."""
        return self.run_name.as_line(scope) if self.run_name else ""

    def attachments_in(self, schema: Schema, value: Json) -> list[Place]:
        """Lists the attachments that one of its schemas declares. Before format 3 those were plain text."""
        return schema.attachments(value) if self.document.format >= 3 else []


def compile_workflow(data: JsonObject) -> Workflow:
    document = parse(WorkflowDocument, data, "the workflow")
    steps, edges, output = compile_parts(document)
    graph = Graph(steps, edges, output)
    name = TextBinding(document.run_name.text) if document.run_name else None
    fields = _record_fields(steps, graph, name) if document.subject else frozenset()
    return Workflow(
        document, steps, graph, fields, tool_ids(graph), child_ids(graph), overridable(graph, steps), name
    )


def compile_parts(document: WorkflowDocument) -> tuple[list[CompiledStep], list[Edge], JsonObject | None]:
    """Compiles a document's steps and edges. Their order is a stored format, since states follow it."""
    steps, edges = _parts(document)
    output = _output(document)
    if document.format == 1 and _computes(steps, output):
        return in_format_1(steps), edges, in_format_1(output)
    return steps, edges, output


def needs_format_2(document: WorkflowDocument) -> bool:
    """Tells whether a document has anything that would mean something else in format 1."""
    return _computes(_parts(document)[0], _output(document))


def needs_format_3(document: WorkflowDocument) -> bool:
    """Tells whether a document has a key that format 2 did not, or a schema that declares attachments."""
    steps, _ = _parts(document)
    has_new_keys = any([document.run_name, document.readers, document.retain])
    return has_new_keys or any(step.needs_format_3() for step in steps) or has_attachments(document, steps)


def has_attachments(document: WorkflowDocument, steps: Sequence[CompiledStep]) -> bool:
    schemas = [document.input_schema, *(step.submit for step in steps)]
    return any(Schema.of(each).has_attachments for each in schemas if each)


def _computes(steps: Sequence[CompiledStep], output: JsonObject | None) -> bool:
    templates = [output, *([step.templates(), step.for_each and step.for_each.items] for step in steps)]
    return any(isinstance(each, Computed) for each in bindings_in(templates))


def _output(document: WorkflowDocument) -> JsonObject | None:
    return compile_named(document.output, document.form) or None


def _parts(document: WorkflowDocument) -> tuple[list[CompiledStep], list[Edge]]:
    if (definition := document.definition) is not None:
        edges = [Edge(each.from_, each.to, each.kind, each.if_, each.action) for each in definition.edges]
        return [step.compile() for step in definition.steps], edges
    listed = document.steps or []
    following = [*(step.id for step in listed[1:]), None]
    parts = [step.expand(step_id) for step, step_id in zip(listed, following, strict=True)]
    return [step for steps, _ in parts for step in steps], [edge for _, edges in parts for edge in edges]


def _reads(step: CompiledStep, graph: Graph) -> Iterator[Path]:
    """Yields the paths that a step reads. To go through `records` one by one reads no field of them."""
    paths = list(step.reads())
    if step.for_each and step.for_each.items in (
        PathBinding(("records",)),
        PathBinding(("records", EACH), True),
    ):
        paths.remove(step.for_each.items.path)
    return graph.steps.get(step.subject or step.id, step).rooted(paths)


def _record_fields(
    steps: Sequence[CompiledStep], graph: Graph, name: TextBinding | None
) -> frozenset[str] | None:
    paths = [path for step in steps for path in _reads(step, graph)] + list(paths_in([graph.output, name]))
    paths += [path for edge in graph.edges if edge.condition for path in CEL.reads(edge.condition)]
    fields = set()
    for path in paths:
        if path[:1] in (("record",), ("records",)):
            within = path[1:] if path[0] == "record" else path[2:]
            if not within or within[0] == EACH:
                return None
            fields.add(str(within[0]))
    return frozenset(fields.difference(RECORD_KEYS))
