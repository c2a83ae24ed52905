"""A step that a tool answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import InvalidValue, Message, verbatim
from stepwell.core.shapes import Id, Shape
from stepwell.engine.lint.draft import RECORD_KEYS, Draft, sound_schema, unknown
from stepwell.engine.lint.references import Moment, spelling_faults, template_faults
from stepwell.engine.machine.commands import MakeCall
from stepwell.engine.machine.entries import Admitted, Origin
from stepwell.engine.machine.graph import Graph
from stepwell.engine.steps.base import Common, CompiledStep
from stepwell.engine.steps.call import Call
from stepwell.engine.values.bindings import PathBinding, bindings_in, compile_template, paths_in
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, STEP_ROOTS
from stepwell.schemas.inference import Declared
from stepwell.schemas.validation import output_problems, schema_faults

RECORD_TOOLS = "tool:records."
TEXT_SPLIT = "tool:text.split"
WEB_FETCH = "tool:web.fetch"
FILES_READ = "tool:files.read"
MAIL_SEND = "tool:mail.send"
_RECORD_WRITERS = (f"{RECORD_TOOLS}create", f"{RECORD_TOOLS}update")
BUILT_IN_WRITERS = (*_RECORD_WRITERS, MAIL_SEND)
"""The built-in tools that change something."""
_TOOL = Message("lint.the_tool", "the tool")
_ABOUT_THE_ADDRESS = (("url",), ("error",))
_ON_EVERY_RECORD = (*RECORD_KEYS, "created_by", "created_at", "updated_at")
# What these say of one key can hang on another, whose value only the run knows.
_CONDITIONAL = ("if", "then", "else", "allOf", "anyOf", "oneOf", "not", "dependentSchemas")


@dataclass(frozen=True, kw_only=True)
class ToolCall(Call):
    kind = "tool"
    events = Call.events | {"write_conflict", "overwriting"}
    commands = Call.commands | {"opened": MakeCall()}
    by_starter = True
    after_timeout = ". Its call may have happened all the same: find out before it is made again"

    target: str
    allow_override: bool | None
    """What the author wrote. `overridable` applies the default."""

    @property
    def is_irreplaceable(self) -> bool:
        """Whether nobody may ever answer in its tool's place."""
        return self.target.startswith(RECORD_TOOLS) or self.target == TEXT_SPLIT

    def origin(self, admitted: Admitted, within: Path) -> Origin | None:
        if admitted.get("replaced_tool"):
            return "replaced_tool"
        if self._repeated is not None or (self.target == WEB_FETCH and within[2:] in _ABOUT_THE_ADDRESS):
            return None
        return "record" if self.target.startswith(RECORD_TOOLS) else "tool"

    def passes_on(self, admitted: Admitted, within: Path) -> Json:
        # A fetched page has its address as it was given, whether or not anything is there.
        has_address = self.target == WEB_FETCH and within[2:] in ((), (EACH,), *_ABOUT_THE_ADDRESS)
        if admitted.get("replaced_tool"):
            return None
        return self.given if has_address else self._repeated

    @property
    def _repeated(self) -> Json:
        """The part of its input that its whole output only repeats: a file's text is its giver's word."""
        if self.target == FILES_READ and isinstance(self.given, dict):
            return self.given.get("file")
        return self.given if self.target in (TEXT_SPLIT, FILES_READ) else None

    def writes(self) -> Json:
        if self.target not in _RECORD_WRITERS:
            return None
        return self.given.get("fields") if isinstance(self.given, dict) else self.given

    def declared_output(self, draft: Draft) -> JsonObject | None:
        submit, tool = sound_schema(self.submit), draft.tool(self.target)
        if tool is None or tool.output_schema is None:
            return submit
        if submit is None:
            return tool.output_schema
        # An id keeps each schema's references pointing into itself.
        both = {"submit": submit, "tool": tool.output_schema}
        return {"allOf": [{"$id": f"https://schema.invalid/{name}", **each} for name, each in both.items()]}

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        is_listed = draft.form == "list"
        config = (*at, "run_tool" if is_listed else "config")
        input_at = (*config, "input")
        yield from tool_faults(
            draft, self.target, self.given, (*config, "tool_id" if is_listed else "name"), input_at
        )
        if self.is_irreplaceable and self.allow_override:
            message = Message(
                "tools.irreplaceable", "nobody can answer in place of {tool}. Remove this", tool=self.target
            )
            yield Problem((*config, "allow_override"), message)
        if self.target.startswith(RECORD_TOOLS) and isinstance(self.given, dict):
            yield from _record_faults(draft, self.given, input_at)
        yield from schema_faults(self.submit or {}, (*at, *self.schema_place(draft.form)))
        if self.given:
            yield from spelling_faults(draft, draft.written_at(input_at), input_at)
            yield from template_faults(draft, self.given, Moment(self.id), input_at)

    def private_parts(self, is_public: Callable[[str], bool]) -> Iterator[Message]:
        if self.target.startswith(RECORD_TOOLS):
            yield verbatim(self.target)
        elif not is_public(self.target):
            yield Message("workflows.private_tool", "{target}, which is not public", target=self.target)


def tool_ids(graph: Graph) -> frozenset[str]:
    return frozenset(step.target for step in graph.steps.values() if isinstance(step, ToolCall))


def overridable(graph: Graph, steps: Iterable[CompiledStep]) -> frozenset[str]:
    """Gives the ids of the steps where the starter may answer in place of a tool that failed."""
    tools = [step for step in graph.steps.values() if isinstance(step, ToolCall)]
    relied_on = set(_relied_on(graph, steps)) if tools else set()

    def allows(step: ToolCall) -> bool:
        by_default = step.target not in (WEB_FETCH, FILES_READ) and relied_on.isdisjoint((step.id, EACH))
        allowed = by_default if step.allow_override is None else step.allow_override
        return allowed and not step.is_irreplaceable

    return frozenset(step.id for step in tools if allows(step))


def _relied_on(graph: Graph, steps: Iterable[CompiledStep]) -> Iterator[str | int]:
    """Yields the ids of the steps whose output anything but the starter's own AI reads, or `*` for all."""
    paths = [path for step in steps for path in step.relies_on()] + list(paths_in(graph.output))
    for index, edge in enumerate(graph.edges):
        read = CEL.reads(edge.condition) if edge.condition else ()
        paths += [("steps", edge.source) if path[0] == "this" else path for path in read]
        # A loop hands the sender's output to its target as feedback.
        is_feedback = index in graph.loops and edge.kind in ("always", "when", "otherwise")
        if is_feedback and not graph.steps[edge.target].by_starter:
            yield edge.source
    yield from (path[1] if path[1:] else EACH for path in paths if path and path[0] in STEP_ROOTS)


# The format


def _tool_id(text: str) -> str:
    if not text.startswith("tool:"):
        raise InvalidValue(
            "lint.asked", 'expected "ai", "agent:<id>" or the id of a tool, such as "tool:web.fetch"'
        )
    return text


class RunTool(Shape):
    tool_id: Id
    """Such as tool:web.fetch."""
    input: JsonObject = Field(default={})
    """The tool's input, with bindings at any depth."""
    allow_override: bool | None = None
    """Whether the starter may answer in place of a tool that failed. Default: if nothing relies on it."""

    def compile(self, common: Common, do: str | None, submit: JsonObject | None) -> ToolCall:
        given, override = compile_template(self.input, "list"), self.allow_override
        return ToolCall(
            **common, do=do, submit=submit, given=given, target=self.tool_id, allow_override=override
        )


class ToolConfig(Shape):
    name: Annotated[Id, AfterValidator(_tool_id)] = Field(json_schema_extra={"pattern": "^tool:"})
    """The id of a tool."""
    input: JsonObject = Field(default={})
    """The tool's input, with bindings at any depth."""
    submit: JsonObject | None = None
    """JSON Schema that the tool's output must fit."""
    allow_override: bool | None = None
    """Whether the starter may answer in place of a tool that failed. Default: if nothing relies on it."""

    def compile(self, common: Common) -> ToolCall:
        given, override = compile_template(self.input, "graph"), self.allow_override
        return ToolCall(**common, submit=self.submit, given=given, target=self.name, allow_override=override)


# The lint of a tool's input


def tool_faults(draft: Draft, tool_id: str, given: Json, at: Path, input_at: Path) -> Iterator[Problem]:
    if (tool := draft.tool(tool_id)) is not None:
        if draft.known and (reason := draft.known.may_not_call("tool", tool_id)):
            yield Problem(at, reason)
        if isinstance(given, dict):
            yield from (fault.under(*input_at) for fault in input_faults(tool.input_schema, given, _TOOL))
    elif draft.known:
        yield unknown(at, Message("lint.tool", "tool"), tool_id, draft.known.tool_ids())
    elif not tool_id.startswith("tool:"):
        yield Problem.at(at, "lint.tool_id", 'the id of a tool starts with "tool:"')


def input_faults(schema: JsonObject, given: JsonObject, taker: Message) -> Iterator[Problem]:
    """Yields what can be told of an input before its bindings have values."""
    for key in schema.get("required", ()):
        if key not in given:
            yield Problem.at((key,), "lint.tool_needs", "is required by {taker}", taker=taker)
    declared = Declared.of(schema)
    fixed = {}
    for key, value in given.items():
        if schema.get("additionalProperties") is not True and (fault := declared.fault(key)):
            yield Problem.at(
                (key,), "lint.tool_refuses", "{taker} does not take this: {fault}", taker=taker, fault=fault
            )
        elif next(bindings_in(value), None) is None:
            fixed[key] = value
    by_key = {keyword: value for keyword, value in schema.items() if keyword not in _CONDITIONAL}
    if fixed and Declared.of(by_key).keys:
        yield from (each for each in output_problems(by_key, fixed) if each.path and each.path[0] in fixed)


def _record_faults(draft: Draft, given: JsonObject, at: Path) -> Iterator[Problem]:
    entity, record_id = given.get("entity"), given.get("record_id")
    if isinstance(entity, str):
        yield from draft.entity_faults(entity, (*at, "entity"))
    elif draft.subject_entity and _is_subject_id(record_id):
        entity = draft.subject_entity
    else:
        return
    for within, name in _named_fields(given):
        if isinstance(name, str) and name not in _ON_EVERY_RECORD:
            yield from draft.field_faults(entity, name, (*at, *within))


def _is_subject_id(value: Json) -> bool:
    if not isinstance(value, PathBinding):
        return False
    match value.path:
        case ("record", "record_id") | ("records", _, "record_id"):
            return True
    return False


def _named_fields(given: JsonObject) -> Iterator[tuple[Path, Json]]:
    fields = given.get("fields")
    if isinstance(fields, dict):
        yield from ((("fields", name), name) for name in fields)
    elif isinstance(fields, list):
        yield from ((("fields", index), name) for index, name in enumerate(fields))
    for index, order in _objects(given.get("sort")):
        yield ("sort", index, "field"), order.get("field")
    if isinstance(given.get("filter"), dict):
        yield from _filtered_fields(given["filter"], ("filter",))


def _filtered_fields(written: JsonObject, at: Path) -> Iterator[tuple[Path, Json]]:
    for index, test in _objects(written.get("field_filters")):
        yield (*at, "field_filters", index, "field"), test.get("field")
    for index, branch in _objects(written.get("any_of")):
        yield from _filtered_fields(branch, (*at, "any_of", index))


def _objects(value: Json) -> list[tuple[int, JsonObject]]:
    items = value if isinstance(value, list) else []
    return [(index, item) for index, item in enumerate(items) if isinstance(item, dict)]
