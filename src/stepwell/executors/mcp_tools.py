"""Calling a tool of another MCP server, with the official client over the guard's transport."""

import json
from collections.abc import Iterator

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from stepwell import __version__
from stepwell.catalog.documents import ToolDocument
from stepwell.core import limits
from stepwell.core.jsondata import Json, JsonObject
from stepwell.executors.attempts import Failure
from stepwell.executors.http_tools import bearer, excerpt, failure_of, seconds_for
from stepwell.outbound.guard import Guard, OutboundError, Reply, as_outbound_error

_CLIENT = types.Implementation(name="stepwell", version=__version__)
_NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


def call(guard: Guard, tool: ToolDocument, secret: str | None, given: JsonObject, key: str) -> Json:
    result = guard.run(_call(guard, tool, secret, given, key))
    texts = [part.text for part in result.content if isinstance(part, types.TextContent)]
    if result.is_error:
        raise Failure(f"It answered with an error: {excerpt(' '.join(texts), secret)}")
    output = _read(texts) if result.structured_content is None else result.structured_content
    resources = [_resource(part) for part in result.content if not isinstance(part, types.TextContent)]
    if not resources:
        return output
    has_room = isinstance(output, dict) and "resources" not in output
    return (output if has_room else {"result": output}) | {"resources": resources}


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
    guard: Guard, tool: ToolDocument, secret: str | None, given: JsonObject, key: str
) -> types.CallToolResult:
    assert tool.mcp is not None
    # The SDK reports a failed request without its status, which decides whether to try again.
    turned_down: list[Reply] = []
    result = None

    async def watch(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            turned_down.clear()
            if response.is_error:
                body = await response.aread()
                turned_down.append(
                    Reply(response.status_code, response.headers, body, None, transport.in_doubt)
                )

    try:
        # A result comes twice in one reply: structured, and as text.
        async with guard.bounds(seconds_for(tool), limits.REQUEST_BYTES, _is_tool_call) as transport:
            http = httpx2.AsyncClient(
                transport=transport,
                headers={"Idempotency-Key": key, **bearer(secret)},
                timeout=None,
                trust_env=False,
                event_hooks={"response": [watch]},
            )
            streams = streamable_http_client(tool.mcp.url, http_client=http, max_sse_event_size=None)
            try:
                async with http, Client(streams, client_info=_CLIENT, validate_tool_results=False) as client:
                    result = await client.call_tool(tool.mcp.tool, given)
            except Exception as error:
                if turned_down:
                    raise failure_of(turned_down[0], secret) from None
                raise _explain(error, secret, sent=transport.in_doubt) from None
    except (Failure, OutboundError):
        # An answer stands even if its session could not be closed.
        if result is None:
            raise
    return result


def _is_tool_call(request: httpx2.Request) -> bool:
    return request.method == "POST" and json.loads(request.content).get("method") == "tools/call"


def _explain(error: Exception, secret: str | None, *, sent: bool) -> Exception:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, OutboundError):
            return cause
        if isinstance(cause, httpx2.HTTPError):
            return as_outbound_error(cause)
    codes = [getattr(cause, "code", None) for cause in causes]
    return Failure(
        f"The MCP call failed: {excerpt(str(causes[0]), secret)}",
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
