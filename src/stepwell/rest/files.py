"""The routes of operations that carry a file. The file is the body, so the arguments are in the query."""

import tempfile
from dataclasses import replace
from functools import partial
from typing import Any

from anyio import to_thread
from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.operations.files import Download, Upload
from stepwell.operations.operation import Operation
from stepwell.rest import openapi
from stepwell.rest.endpoint import Call, Endpoint
from stepwell.wire import http
from stepwell.wire.files import download, run_in_file_thread

_BINARY = {"schema": {"type": "string", "format": "binary"}}


def endpoint(operation: Operation[Any, Any], route: str) -> Endpoint:
    name, file = operation.name, operation.file
    answer = partial(_upload, name, file.limit) if isinstance(file, Upload) else partial(_download, name)
    return Endpoint(route, answer, partial(_describe, operation, route.split()[1]))


async def _upload(name: str, limit: int, call: Call) -> Response:
    invoker, arguments = call.invoker, call.path_and_query() | call.idempotency()
    await to_thread.run_sync(invoker.precheck, call.caller, name, arguments)
    with tempfile.TemporaryFile() as file:
        async for chunk in http.limited_stream(call.request, limit):
            await to_thread.run_sync(file.write, chunk)
        work = partial(invoker.invoke, call.caller, name, arguments, call.request_id, file=file)
        return http.json_reply(await run_in_file_thread(invoker.services, work))


async def _download(name: str, call: Call) -> Response:
    work = partial(download, call.invoker, call.caller, name, call.path_and_query(), call.request_id)
    return await run_in_file_thread(call.invoker.services, work)


def _describe(operation: Operation[Any, Any], path: str) -> JsonObject:
    # Without its route, the arguments of the path are listed in the query too, as they were released.
    described = openapi.describe(replace(operation, route=None), "GET", path, 200)
    if isinstance(operation.file, Download):
        content = dict.fromkeys(operation.file.media_types, _BINARY)
        return described | {"responses": {"200": {"description": "The file.", "content": content}}}
    return described | {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}
