"""The faults of a tool step."""

from collections.abc import Iterator

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.bindings import Binding, bindings_in
from stepwell.engine.compiler import RECORD_KEYS, RECORD_TOOLS
from stepwell.engine.graph import Step
from stepwell.engine.lint.draft import Draft, Places, unknown
from stepwell.schemas.inference import Declared
from stepwell.schemas.validation import output_problems

_ON_EVERY_RECORD = (*RECORD_KEYS, "created_by", "created_at", "updated_at")
# What these say of one key can hang on another, whose value only the run knows.
_CONDITIONAL = ("if", "then", "else", "allOf", "anyOf", "oneOf", "not", "dependentSchemas")


def tool_faults(draft: Draft, step: Step, places: Places) -> Iterator[Problem]:
    tool_id = step.target or ""
    if (tool := draft.tool(tool_id)) is not None:
        if draft.known and (reason := draft.known.may_not_call("tool", tool_id)):
            yield Problem(places.target, reason)
        if isinstance(step.given, dict):
            yield from (fault.under(*places.given) for fault in _input_faults(tool.input_schema, step.given))
    elif draft.known:
        yield unknown(places.target, "tool", tool_id, draft.known.tool_ids())
    elif not tool_id.startswith("tool:"):
        yield Problem(places.target, 'the id of a tool starts with "tool:"')
    if tool_id.startswith(RECORD_TOOLS):
        if draft.written_at(places.config).get("allow_override"):
            message = "nobody can answer in place of a records tool. Remove this"
            yield Problem((*places.config, "allow_override"), message)
        if isinstance(step.given, dict):
            yield from _record_faults(draft, step.given, places.given)


def _input_faults(schema: JsonObject, given: JsonObject) -> Iterator[Problem]:
    for key in schema.get("required", ()):
        if key not in given:
            yield Problem((key,), "is required by the tool")
    declared = Declared.of(schema)
    fixed = {}
    for key, value in given.items():
        if schema.get("additionalProperties") is not True and (fault := declared.fault(key)):
            yield Problem((key,), f"the tool does not take this: {fault}")
        elif next(bindings_in(value), None) is None:
            fixed[key] = value
    by_key = {keyword: value for keyword, value in schema.items() if keyword not in _CONDITIONAL}
    if fixed and Declared.of(by_key).keys:
        yield from (each for each in output_problems(by_key, fixed) if each.path and each.path[0] in fixed)


def _record_faults(draft: Draft, given: JsonObject, at: Path) -> Iterator[Problem]:
    entity, record_id = given.get("entity"), given.get("record_id")
    if isinstance(entity, str):
        yield from draft.entity_faults(entity, (*at, "entity"))
    elif draft.document.subject and _is_subject_id(record_id):
        entity = draft.document.subject.entity
    else:
        return
    for within, name in _named_fields(given):
        if isinstance(name, str) and name not in _ON_EVERY_RECORD:
            yield from draft.field_faults(entity, name, (*at, *within))


def _is_subject_id(value: Json) -> bool:
    if not isinstance(value, Binding):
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
