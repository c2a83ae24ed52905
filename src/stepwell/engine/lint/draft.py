"""A document under review: its graph, where each part was written, and the schemas of its data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, brief
from stepwell.core.text import hint
from stepwell.engine.compiler import compile_graph
from stepwell.engine.document import WorkflowDocument
from stepwell.engine.document_steps import STEP_ID, Definition, ListStep
from stepwell.engine.graph import ANSWERED, Graph, Step
from stepwell.engine.lint.known import Known, KnownEntity, KnownTool
from stepwell.engine.lint.order import Order
from stepwell.schemas.inference import Declared
from stepwell.schemas.validation import schema_faults

_TEXT = {"type": "string"}
_RECORD_KEYS = {"record_id": _TEXT, "version": {"type": "integer"}}
_RUN = {
    "type": "object",
    "properties": {"id": _TEXT, "started_at": {**_TEXT, "format": "date-time"}, "started_by": _TEXT},
}


class Doubt(Problem):
    """A finding that does not stop the save."""


@dataclass(frozen=True)
class Places:
    """Where the parts of a compiled step are written."""

    step: Path
    config: Path
    given: Path
    submit: Path
    target: Path
    rules: Path


def unknown(at: Path, what: str, name: str, names: Iterable[str]) -> Problem:
    return Problem(at, f"there is no {what} {brief(name)}. {hint(name, names)}")


class Draft:
    def __init__(self, document: WorkflowDocument, stand_ins: set[Path], known: Known | None) -> None:
        self.document = document
        self._data = document.as_json()
        self.known = known
        self.stand_ins = stand_ins
        self.written = document.definition.steps if document.definition else document.steps or []
        self.steps_at: Path = ("steps",) if document.form == "list" else ("definition", "steps")
        self.graph = _sound_graph(document)
        self.order = Order(self.graph)
        self.steps = {key: step for key, step in self.graph.steps.items() if STEP_ID.fullmatch(key)}
        """Those that the author can name."""
        self._index = {key: index for index, key in enumerate(_distinct_ids(document))}
        self.tool = cache(self._tool)
        self.entity = cache(self._entity)
        self.declared = cache(self._declared)

    def places(self, step: Step) -> Places:
        at = (*self.steps_at, self._index[step.id.partition(":")[0]])
        if self.document.form == "graph":
            config = (*at, "config")
            given = (*config, "show" if step.human else "input")
            submit = (
                (*config, "form") if step.human else (*(config if step.kind == "tool" else given), "submit")
            )
            return Places(at, config, given, submit, (*config, "name"), (*config, "rules"))
        if step.human:
            config = (*at, "human")
            return Places(at, config, (*config, "show"), (*config, "form"), config, (*at, "checks"))
        if step.kind == "tool":
            config = (*at, "run_tool")
            return Places(
                at, config, (*config, "input"), (*at, "submit"), (*config, "tool_id"), (*at, "checks")
            )
        return Places(at, at, (*at, "given"), (*at, "submit"), (*at, "agent"), (*at, "checks"))

    def written_at(self, path: Path) -> Json:
        value: Json = self._data
        for part in path:
            value = value[part]
        return value

    @cached_property
    def edges_are_whole(self) -> bool:
        """If one was left out, the order of the steps is not the one that the author means."""
        definition = self.document.definition
        if any(path[:1] == ("definition",) and len(path) == 2 for path in self.stand_ins):
            return False
        return definition is None or len(definition.edges) == len(self.graph.edges)

    def comes_after(self, later: str, earlier: str) -> bool:
        # With an edge left out, a loop edge may look like a forward one.
        trusted = self.edges_are_whole or self.graph.order[later] > self.graph.order[earlier]
        return trusted and self.order.awaits(later, earlier)

    def is_stand_in(self, step: Step) -> bool:
        """Whether it was too misshapen to read, so that nothing is known of it but its id."""
        return self.places(step).step in self.stand_ins

    def role_faults(self, roles: Iterable[str], at: Path) -> Iterator[Problem]:
        for index, role in enumerate(roles):
            if self._roles is not None and role not in self._roles:
                yield unknown((*at, index), "role", role, self._roles)

    def entity_faults(self, key: str, at: Path) -> Iterator[Problem]:
        if self.known and self.entity(key) is None:
            yield unknown(at, "entity", key, self.known.entity_keys())

    def field_faults(self, key: str, name: str, at: Path) -> Iterator[Problem]:
        if (entity := self.entity(key)) and name not in (fields := entity.schema.get("properties", {})):
            yield unknown(at, f"{key} field", name, fields)
        yield from self.secrecy_faults(key, name, at)

    def secrecy_faults(self, key: str, name: str, at: Path) -> Iterator[Problem]:
        entity = self.entity(key)
        # A field that the author may not see is unknown to them, and is never called sensitive.
        sensitive = entity and name in entity.sensitive and name in entity.schema.get("properties", ())
        if (
            sensitive
            and f"{key}.{name}" not in self.document.discloses
            and ("discloses",) not in self.stand_ins
        ):
            yield Problem(
                at,
                f'"{name}" is a sensitive field. Add "{key}.{name}" to `discloses` if all who can read the '
                "run, its tasks and its tools may see it",
            )

    @cached_property
    def roots(self) -> JsonObject:
        """The schema of each root that this workflow has, but `this`. None stands for unknown."""
        roots = {"input": _sound(self.document.input_schema), "run": _RUN}
        roots["steps"] = {key: self._output_schema(step) for key, step in self.steps.items()}
        if ("subject",) in self.stand_ins:
            return {**roots, "record": None, "records": None}
        if (subject := self.document.subject) is None:
            return roots
        entity = self.entity(subject.entity)
        record = entity and {
            **entity.schema,
            "properties": entity.schema.get("properties", {}) | _RECORD_KEYS,
        }
        if subject.arity == "single":
            return {**roots, "record": record}
        return {**roots, "records": {"type": "array", "items": record or True}}

    @cached_property
    def _roles(self) -> dict[str, None] | None:
        return dict.fromkeys(self.known.roles()) if self.known else None

    def _tool(self, tool_id: str) -> KnownTool | None:
        return self.known.tool(tool_id) if self.known else None

    def _entity(self, key: str) -> KnownEntity | None:
        return self.known.entity(key) if self.known else None

    def _declared(self, root: str, step_id: str | None = None) -> Declared:
        return Declared.of(self.roots[root] if step_id is None else self.roots[root].get(step_id))

    def _output_schema(self, step: Step) -> JsonObject | None:
        if step.kind not in ANSWERED:
            return None
        submit = _sound(step.submit)
        if step.human and step.submit is None:
            submit = {"type": "object", "properties": {}}
        if step.human and step.human.actions and submit is not None:
            return _with_action(submit, [action.id for action in step.human.actions])
        tool = self.tool(step.target) if step.kind == "tool" and step.target else None
        if tool is None or tool.output_schema is None:
            return submit
        if submit is None:
            return tool.output_schema
        # An id keeps each schema's references pointing into itself.
        both = {"submit": submit, "tool": tool.output_schema}
        return {"allOf": [{"$id": f"https://schema.invalid/{name}", **each} for name, each in both.items()]}


def _sound(schema: JsonObject | None) -> JsonObject | None:
    return None if schema is None or schema_faults(schema) else schema


def _with_action(form: JsonObject, actions: list[str]) -> JsonObject:
    if "properties" in form:
        return {**form, "properties": {**form["properties"], "_action": {"enum": actions}}}
    return {**form, "required": list({*form.get("required", ()), "_action"})}


def _distinct_ids(document: WorkflowDocument) -> list[str]:
    ids: dict[str, None] = {}
    for index, step in enumerate(document.definition.steps if document.definition else document.steps or []):
        ids[f"{step.id} {index}" if step.id in ids else step.id] = None
    return list(ids)


def _sound_graph(document: WorkflowDocument) -> Graph:
    """Compiles what can be: a repeated id is set apart, and an edge with an unknown end is left out."""
    ids = _distinct_ids(document)
    change: dict[str, Json]
    if (definition := document.definition) is not None:
        steps = [step.model_copy(update={"id": key}) for key, step in zip(ids, definition.steps, strict=True)]
        named = {step.id for step in definition.steps}
        edges = [edge for edge in definition.edges if {edge.from_, edge.to} <= named]
        change = {"definition": Definition.model_construct(steps=steps, edges=edges)}
    else:
        listed = enumerate(document.steps or [])
        change = {"steps": [_only_back_to(step, ids[: index + 1]) for index, step in listed]}
    return compile_graph(document.model_copy(update=change))


def _only_back_to(step: ListStep, ids_so_far: list[str]) -> ListStep:
    change: dict[str, Json] = {"id": ids_so_far[-1]}
    if step.human is not None:
        actions = [
            action if action.back_to in ids_so_far else action.model_copy(update={"back_to": None})
            for action in step.human.actions
        ]
        change["human"] = step.human.model_copy(update={"actions": actions})
    return step.model_copy(update=change)
