"""`stepwell schema`."""

import json

from stepwell.core.jsondata import JsonObject
from stepwell.engine.document.json_schema import editor_schema
from stepwell.operations.documents import SECTIONS, WORKFLOW_KEYS
from stepwell.registry import OPERATIONS
from stepwell.wire.schemas import ArgumentSchemas


def schema() -> None:
    """Print the JSON Schema of the files that apply takes, for editors."""
    print(json.dumps(file_schema(), indent=2))


def file_schema() -> JsonObject:
    workflow = editor_schema()
    dialect, shared = workflow.pop("$schema"), workflow.pop("$defs")
    shared["workflow"] = workflow
    operations = {operation.name: operation for operation in OPERATIONS}
    for kind in SECTIONS.values():
        if kind not in shared:
            # Named apart, since two kinds may each have a part of the same name.
            arguments = operations[f"save_{kind}"].arguments.model_json_schema(
                ref_template=f"#/$defs/{kind}.{{model}}", schema_generator=ArgumentSchemas
            )
            shared[kind] = arguments["properties"][kind]
            shared |= {f"{kind}.{name}": part for name, part in arguments.get("$defs", {}).items()}
    lists = {name: {"type": "array", "items": {"$ref": f"#/$defs/{kind}"}} for name, kind in SECTIONS.items()}
    return {
        "$schema": dialect,
        "title": "Stepwell document",
        "type": "object",
        "if": {"anyOf": [{"required": [key]} for key in WORKFLOW_KEYS]},
        "then": {"$ref": "#/$defs/workflow"},
        "else": {"properties": {"$schema": {"type": "string"}, **lists}, "additionalProperties": False},
        "$defs": shared,
    }
