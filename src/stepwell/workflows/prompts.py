"""Workflows as MCP prompts, which a host offers its user as commands."""

from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from stepwell.core.errors import Problem, Refusal, invalid
from stepwell.core.jsondata import Json, JsonObject, dumps, loads, require_storable
from stepwell.core.messages import Message
from stepwell.core.shape_errors import unknown_key
from stepwell.core.shapes import Id, Limit, Shape
from stepwell.core.text import hint
from stepwell.operations.context import Context
from stepwell.operations.operation import operation
from stepwell.operations.paging import Paged, cursor_at
from stepwell.schemas.forms import first_of, layers_of, options_of, properties_of, type_of
from stepwell.schemas.tree import Tree
from stepwell.workflows.access import Released, startable
from stepwell.workflows.versions import document_of
from stepwell.workflows.views import startable_page

_PREFIX = "workflow:"
_MOST_ARGUMENTS = 50
_LONGEST_DESCRIPTION = 300


class _Argument(NamedTuple):
    name: str
    description: str
    required: bool
    type: str
    in_input: bool = True


class ListPrompts(Paged):
    limit: Limit = 50


class Prompt(TypedDict):
    prompt: JsonObject
    """In the protocol's own spelling."""
    tool: str
    """The one that starts the workflow."""


class Prompts(TypedDict):
    prompts: list[Prompt]
    next_cursor: str | None


@operation(None, mcp="prompts", only_channel="mcp")
def list_prompts(ctx: Context, args: ListPrompts) -> Prompts:
    """Answers `prompts/list` with the workflows of list_workflows."""
    found, position = startable_page(ctx, args)
    prompts = [_prompt(each, document_of(ctx.db, each.version_id)) for each in found]
    return {"prompts": prompts, "next_cursor": position and cursor_at(position)}


class GetPrompt(Shape):
    name: Id
    arguments: dict[str, str]


class Filled(TypedDict):
    description: str
    text: str
    tool: str


@operation(None, mcp="prompts", only_channel="mcp")
def get_prompt(ctx: Context, args: GetPrompt) -> Filled:
    """Answers `prompts/get` with a request to run the workflow. It starts nothing."""
    released = startable(ctx, _PREFIX + args.name)
    document = document_of(ctx.db, released.version_id)
    declared = {each.name: each for each in _arguments(document)}
    _require_declared(args.arguments, declared)
    call: JsonObject = {"workflow_id": released.id_for(ctx.caller)}
    for name, text in args.arguments.items():
        # A host sends an empty text for a box that its user left alone.
        if text.strip():
            holder = call.setdefault("input", {}) if declared[name].in_input else call
            holder[name] = _value(text, declared[name].type)
    text = (
        f"Run this Stepwell workflow for me. Call {_tool(document)} with these arguments:\n\n"
        f"{dumps(call)}\n\n"
        "If they are incomplete or do not fit, get_workflow_form shows what it needs: take that from our "
        "conversation, or ask me. Then follow each reply until the run ends, and give me its result and "
        "assurance."
    )
    return {"description": released.job, "text": text, "tool": _tool(document)}


def _prompt(released: Released, document: JsonObject) -> Prompt:
    arguments = [
        {"name": each.name, "description": each.description[:_LONGEST_DESCRIPTION], "required": each.required}
        for each in _arguments(document)
    ]
    named = {"name": released.id.removeprefix(_PREFIX), "title": released.label}
    return {"prompt": {**named, "description": released.job, "arguments": arguments}, "tool": _tool(document)}


def _tool(document: JsonObject) -> str:
    takes_many = (document.get("subject") or {}).get("arity") == "multiple"
    return "batch_run_workflow" if takes_many else "start_workflow"


def _arguments(document: JsonObject) -> list[_Argument]:
    """Lists the record and the input's keys, the required ones first, as some hosts fill them by position."""
    tree = Tree(schema := document.get("input_schema") or {})
    layers = layers_of(tree, [schema])
    required = dict.fromkeys(name for layer in layers for name in layer.get("required", ()))
    properties = properties_of(layers)
    names = [name for name in {**required, **properties} if False not in properties.get(name, ())]
    arguments = [
        _argument(tree, name, properties.get(name, []), name in required) for name in names[:_MOST_ARGUMENTS]
    ]
    if subject := document.get("subject"):
        record = _Argument("record_id", f"The id of the {subject['entity']} record", True, "string", False)
        if subject.get("arity") == "multiple":
            about = f"The ids of the {subject['entity']} records, as a JSON array"
            record = _Argument("record_ids", about, True, "array", False)
        if record.name not in names:
            arguments.insert(0, record)
    return arguments


def _argument(tree: Tree, name: str, parts: list[Json], required: bool) -> _Argument:
    layers = layers_of(tree, parts)
    kind, about = type_of(tree, layers), first_of(layers, "description") or first_of(layers, "title") or name
    if options := options_of(tree, layers):
        about += f" (one of {', '.join(each if isinstance(each, str) else dumps(each) for each in options)})"
    elif kind not in ("string", "any"):
        about += f" (JSON {kind})"
    return _Argument(name, about, required, kind)


def _require_declared(given: dict[str, str], declared: dict[str, _Argument]) -> None:
    unknown = [Problem((name,), unknown_key(hint(name, declared))) for name in given if name not in declared]
    absent = [name for name, each in declared.items() if each.required and name not in given]
    advice = Message("workflows.prompt_needs", "is required. Leave it empty for the assistant to fill in")
    if problems := [*unknown, *(Problem((name,), advice) for name in absent)]:
        raise invalid("the prompt's arguments", problems)


def _value(text: str, kind: str) -> Json:
    """Reads an argument, which is always text, as JSON unless text is wanted. The rest is the model's job."""
    if kind != "string":
        with suppress(Refusal):
            value = loads(text, "the argument")
            require_storable(value, "the argument")
            return value
    return text
