"""The OpenAPI description, from the same declarations as the routes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from stepwell import __version__
from stepwell.core.jsondata import JsonObject
from stepwell.operations.arguments import LONGEST_KEY
from stepwell.operations.files import Download, Upload
from stepwell.operations.operation import Operation
from stepwell.wire.http import API
from stepwell.wire.schemas import arguments_schema, error_schema, result_schema, without

_IN_PATH = re.compile(r"\{(\w+)\}")
_SCALARS = ("string", "integer", "number", "boolean")
_REFUSAL = {"$ref": "#/components/responses/Refusal"}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CREATING = ("create_", "add_", "start_", "batch_run_")
_IDEMPOTENCY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. A retry with the same key does the work only once.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY},
}


class Endpoint(NamedTuple):
    """One route of an operation. Its path is under /api/v1, as in `/runs/{run_id}`."""

    operation: Operation[Any, Any]
    method: str
    path: str

    @property
    def status(self) -> int:
        return 201 if self.method == "POST" and self.operation.name.startswith(_CREATING) else 200


def document(endpoints: Iterable[Endpoint], public_url: str) -> JsonObject:
    paths: dict[str, JsonObject] = defaultdict(dict)
    for endpoint in endpoints:
        paths[API + endpoint.path][endpoint.method.lower()] = _describe(endpoint)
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


def _describe(endpoint: Endpoint) -> JsonObject:
    operation, method, path = endpoint
    in_route, in_path = _IN_PATH.findall(operation.route or ""), _IN_PATH.findall(path)
    schema = without(arguments_schema(operation.arguments), *in_route)
    properties, required = schema["properties"], schema.get("required", ())
    operation_id = "_without_".join([operation.name, *(each for each in in_route if each not in in_path)])
    parameters = [_path_parameter(name) for name in in_path]
    if operation.writes:
        parameters.append(_IDEMPOTENCY_HEADER)
    described: JsonObject = {
        "tags": [path.split("/")[1]],
        "operationId": operation_id,
        "summary": operation_id.replace("_", " ").capitalize(),
        "description": operation.description,
        "parameters": parameters,
        "responses": {str(endpoint.status): _success(operation), "4XX": _REFUSAL, "5XX": _REFUSAL},
    }
    if method == "GET" or operation.file:
        parameters += [_query_parameter(name, each, name in required) for name, each in properties.items()]
    elif properties:
        described["requestBody"] = {"required": bool(required), **_json_content(schema)}
    if isinstance(operation.file, Upload):
        described["requestBody"] = {"required": True, "content": {"application/octet-stream": _BINARY}}
    return described


def _success(operation: Operation[Any, Any]) -> JsonObject:
    if isinstance(operation.file, Download):
        return {"description": "The file.", "content": dict.fromkeys(operation.file.media_types, _BINARY)}
    return {"description": "Done.", **_json_content(result_schema(operation.result))}


def _path_parameter(name: str) -> JsonObject:
    return {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}


def _query_parameter(name: str, schema: JsonObject, required: bool) -> JsonObject:
    value = {"schema": schema} if schema.get("type") in _SCALARS else _json_content(schema)
    return {"name": name, "in": "query", "required": required, **value}


def _json_content(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}
