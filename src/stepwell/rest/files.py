"""Import and export, whose bodies are files and not JSON."""

import tempfile
from functools import partial

from anyio import to_thread
from starlette.responses import Response

from stepwell.core import limits
from stepwell.core.jsondata import JsonObject
from stepwell.records.transfer.exporting import MEDIA_TYPES, export_records
from stepwell.records.transfer.importing import check_import, import_records
from stepwell.rest import openapi
from stepwell.rest.endpoint import Call, Endpoint
from stepwell.wire import http
from stepwell.wire.files import export_reply, import_upload, in_turn

_IMPORT = "/entities/{entity_id}/import"
_EXPORT = "/entities/{entity_id}/export"
_BINARY = {"schema": {"type": "string", "format": "binary"}}


async def _import(call: Call) -> Response:
    services, arguments = call.invoker.services, call.path_and_query() | call.idempotency()
    await to_thread.run_sync(check_import, services, call.caller, arguments)
    with tempfile.TemporaryFile() as file:
        async for chunk in http.limited_stream(call.request, limits.IMPORT_BYTES):
            await to_thread.run_sync(file.write, chunk)
        work = partial(import_upload, call.invoker, call.caller, arguments, file, call.request_id)
        return http.json_reply(await in_turn(services, work))


async def _export(call: Call) -> Response:
    work = partial(export_reply, call.invoker, call.caller, call.path_and_query(), call.request_id)
    return await in_turn(call.invoker.services, work)


def _describe_import() -> JsonObject:
    # As for a GET, the arguments are in the query.
    described = openapi.describe(import_records, "GET", _IMPORT, 200)
    return described | {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}


def _describe_export() -> JsonObject:
    content = dict.fromkeys(MEDIA_TYPES.values(), _BINARY)
    described = openapi.describe(export_records, "GET", _EXPORT, 200)
    return described | {"responses": {"200": {"description": "The file.", "content": content}}}


ENDPOINTS = [
    Endpoint(f"POST {_IMPORT}", _import, _describe_import),
    Endpoint(f"GET {_EXPORT}", _export, _describe_export),
]
