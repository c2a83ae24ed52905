"""The OpenAPI description, from the same declarations as the routes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from stepwell import __version__
from stepwell.core.jsondata import JsonObject
from stepwell.operations.arguments import LONGEST_KEY
from stepwell.operations.operation import Operation
from stepwell.rest.endpoint import Endpoint
from stepwell.wire.http import API
from stepwell.wire.schemas import arguments_schema, error_schema, result_schema, without

_IN_PATH = re.compile(r"\{(\w+)\}")
_SCALARS = ("string", "integer", "number", "boolean")
_REFUSAL = {"$ref": "#/components/responses/Refusal"}
IDEMPOTENCY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. A retry with the same key does the work only once.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY},
}


def document(endpoints: Iterable[Endpoint], public_url: str) -> JsonObject:
    paths: dict[str, JsonObject] = defaultdict(dict)
    for endpoint in endpoints:
        paths[API + endpoint.path][endpoint.method.lower()] = _with_path_and_errors(endpoint)
    error = {"type": "object", "properties": {"error": error_schema()}, "required": ["error"]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stepwell", "version": __version__},
        "servers": [{"url": public_url}],
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "responses": {"Refusal": {"description": "The call was turned down.", **_json_content(error)}},
        },
    }


def describe(operation: Operation[Any, Any], method: str, path: str, status: int) -> JsonObject:
    in_path = _IN_PATH.findall(operation.route or "")
    schema = without(arguments_schema(operation.arguments), *in_path)
    name = "_without_".join([operation.name, *(each for each in in_path if f"{{{each}}}" not in path)])
    required = schema.get("required", ())
    described: JsonObject = {
        "operationId": name,
        "summary": name.replace("_", " ").capitalize(),
        "description": operation.description,
        "parameters": [IDEMPOTENCY_HEADER] if operation.writes else [],
        "responses": {
            str(status): {"description": "Done.", **_json_content(result_schema(operation.result))}
        },
    }
    if method == "GET":
        properties = schema["properties"].items()
        described["parameters"] += [
            _query_parameter(name, each, name in required) for name, each in properties
        ]
    elif schema["properties"]:
        described["requestBody"] = {"required": bool(required), **_json_content(schema)}
    return described


def _with_path_and_errors(endpoint: Endpoint) -> JsonObject:
    described = endpoint.describe()
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in _IN_PATH.findall(endpoint.path)
    ]
    return {
        "tags": [endpoint.path.split("/")[1]],
        **described,
        "parameters": [*in_path, *described.get("parameters", ())],
        "responses": {**described["responses"], "4XX": _REFUSAL, "5XX": _REFUSAL},
    }


def _query_parameter(name: str, schema: JsonObject, required: bool) -> JsonObject:
    value = {"schema": schema} if schema.get("type") in _SCALARS else _json_content(schema)
    return {"name": name, "in": "query", "required": required, **value}


def _json_content(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}
