"""Calling a tool of another MCP server, with the official client over the guard's transport."""

import json
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from stepwell import __version__
from stepwell.catalog.documents import ToolDocument
from stepwell.core import limits
from stepwell.core.attachments import StoredFile, attached_at
from stepwell.core.jsondata import Json, JsonObject, strings_in
from stepwell.executors import reply_files
from stepwell.executors.answers import Answer
from stepwell.executors.credentials import Credentials
from stepwell.executors.http_tools import excerpt, failure_of, seconds_for
from stepwell.executors.mcp_blobs import MOST_BYTES, Blobs
from stepwell.executors.requests import Request
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import Guard, OutboundError, Reply, as_outbound_error
from stepwell.outbound.secrets import Secrets

_CLIENT = types.Implementation(name="stepwell", version=__version__)
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

# The SDK's client logs URLs and replies that it cannot read, which may hold a secret.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


def call(request: Request, tool: ToolDocument, credentials: Credentials) -> Answer:
    assert tool.mcp is not None
    guard, secrets = request.services.shared(Guard), credentials.secrets
    with Blobs() as blobs:
        result = guard.run(_call(guard, request, tool, credentials, blobs))
        texts = [part.text for part in result.content if isinstance(part, types.TextContent)]
        if result.is_error:
            raise Failure(f"It answered with an error: {excerpt(' '.join(texts), secrets)}")
        output = _read(texts) if result.structured_content is None else result.structured_content
        resources = [_resource(part) for part in result.content if not isinstance(part, types.TextContent)]
        binary = [
            each for each in resources if not tool.mcp.inline and (each.get("data") or each.get("blob"))
        ]
        contents = [each.pop("data", None) or each.pop("blob") for each in binary]
        blobs.require_none_in([output, resources])
        is_one_file = len(result.content) == len(binary) == 1 and result.structured_content is None
        if resources and not (isinstance(output, dict) and "resources" not in output):
            output = {"result": output}
        stored: dict[str, StoredFile] = {}
        for resource, content in zip(binary, contents, strict=True):
            name = reply_files.name_of(None, resource.get("uri", ""), resource.get("mimeType", ""))
            with blobs.decoded(content) as decoded:
                file = reply_files.store(request, name, decoded, secrets, in_doubt=True)
            resource["file"] = file["file_id"]
            stored[file["file_id"]] = file
    first = {"file": binary[0]["file"]} if binary else {}
    if resources:
        output = first | output | {"resources": resources}
    output = first if is_one_file else secrets.hide_in_data(output)
    files = [attached_at(at, stored[text]) for at, text in strings_in(output) if text in stored]
    return Answer(output, files=files)


def _read(texts: list[str]) -> Json:
    """Reads text that is a JSON object or list as that. Servers send a list as one text for each item."""
    try:
        values = [json.loads(text) for text in texts]
    except (ValueError, RecursionError):
        values = []
    if values and all(isinstance(value, dict | list) for value in values):
        return values[0] if len(values) == 1 else values
    return {"text": "\n".join(texts)}


def _resource(part: types.ContentBlock) -> JsonObject:
    """Gives an embedded resource, a link, an image or a sound as one flat object, with MCP's keys."""
    inner = part.resource if isinstance(part, types.EmbeddedResource) else part
    fields = inner.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta", "annotations"})
    return {"type": part.type, **fields}


async def _call(
    guard: Guard, request: Request, tool: ToolDocument, credentials: Credentials, blobs: Blobs
) -> types.CallToolResult:
    assert tool.mcp is not None
    headers = {"Idempotency-Key": request.idempotency_key, **credentials.headers}
    result = None
    try:
        async with session(guard, replace(credentials, headers=headers), seconds_for(tool), blobs) as client:
            result = await client.call_tool(tool.mcp.tool, request.given)
    except Failure:
        # An answer stands even if its session could not be closed.
        if result is None:
            raise
    return result


@asynccontextmanager
async def session(
    guard: Guard, credentials: Credentials, seconds: float, blobs: Blobs | None = None
) -> AsyncIterator[Client]:
    """Lends a client for `seconds`, and raises Failure for whatever goes wrong meanwhile.

    With `blobs`, a reply may hold a large file, which is taken out into them."""
    # The SDK reports a failed request without its status, which decides whether to try again.
    turned_down: list[Reply] = []

    async def watch(response: httpx2.Response) -> None:
        transport.most_bytes = MOST_BYTES if blobs and response.is_success else limits.REQUEST_BYTES
        if blobs and response.is_success:
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = blobs.taken_from(response.stream)
        if response.request.method == "POST":
            turned_down.clear()
            if response.is_error:
                body = await response.aread()
                turned_down.append(
                    Reply(response.status_code, response.headers, body, None, transport.in_doubt)
                )

    # A result comes twice in one reply: structured, and as text.
    async with guard.bounds(seconds, limits.REQUEST_BYTES, _is_tool_call) as transport:
        http = httpx2.AsyncClient(
            transport=transport,
            headers=credentials.headers,
            timeout=None,
            trust_env=False,
            event_hooks={"response": [watch]},
        )
        streams = streamable_http_client(credentials.url, http_client=http, max_sse_event_size=None)
        try:
            async with http, Client(streams, client_info=_CLIENT, validate_tool_results=False) as client:
                yield client
        except Exception as error:
            if turned_down:
                raise failure_of(turned_down[0], credentials.secrets) from None
            raise _explain(error, credentials.secrets, sent=transport.in_doubt) from None


def _is_tool_call(request: httpx2.Request) -> bool:
    return request.method == "POST" and json.loads(request.content).get("method") == "tools/call"


def _explain(error: Exception, secrets: Secrets, *, sent: bool) -> Exception:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, OutboundError):
            return cause
        if isinstance(cause, httpx2.HTTPError):
            return as_outbound_error(cause)
    codes = [getattr(cause, "code", None) for cause in causes]
    return Failure(
        f"The MCP call failed: {excerpt(str(causes[0]), secrets)}",
        passing=types.CONNECTION_CLOSED in codes,
        in_doubt=sent and not any(code in _NOT_RUN for code in codes),
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _causes(each)
    elif error is not None:
        yield error
        yield from _causes(error.__cause__)
