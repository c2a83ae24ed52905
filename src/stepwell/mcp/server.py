"""The SDK's server, which answers for tools and prompts from the registry."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from stepwell import __version__
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, not_found
from stepwell.core.ids import new_id
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.text import hint
from stepwell.mcp import results, tools, toolsets
from stepwell.mcp.malformed import rpc_error
from stepwell.operations.invoke import Invoker
from stepwell.wire import http

RequestContext = ServerRequestContext[Any, Any]
CallerOf = Callable[[RequestContext], Awaitable[Caller]]
_RPC_CODES = {
    "NOT_FOUND": types.INVALID_PARAMS,
    "VALIDATION_ERROR": types.INVALID_PARAMS,
    "INTERNAL": types.INTERNAL_ERROR,
}


def build(invoker: Invoker, caller_of: CallerOf, toolset: str) -> Server[Any]:
    handlers = _Handlers(invoker, caller_of, toolset)
    server: Server[Any] = Server(
        "stepwell",
        title="Stepwell",
        version=__version__,
        instructions=tools.instructions(handlers.shown, invoker.services.settings.public_url),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        # No argument travels in a header, so the SDK has nothing to look up.
        get_tool_input_schema=lambda name: None,
    )
    server.middleware.clear()
    return server


class _Handlers:
    """Answers for one set of tools. Each workflow that the caller can start with one of them is a prompt."""

    def __init__(self, invoker: Invoker, caller_of: CallerOf, toolset: str) -> None:
        self._invoker, self._caller_of = invoker, caller_of
        self.shown = toolsets.operations_in(invoker, toolset)

    @cached_property
    def _listing(self) -> list[types.Tool]:
        return [tools.describe(operation) for operation in self.shown.values()]

    async def list_tools(
        self, ctx: RequestContext, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._listing)

    async def call_tool(
        self, ctx: RequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, arguments, request_id = params.name, params.arguments or {}, _request_id(ctx)
        if name not in self.shown:
            message = not_found("tool", hint(name, self.shown)).message
            raise MCPError(types.INVALID_PARAMS, message, {"code": "NOT_FOUND", "request_id": request_id})
        try:
            result = results.success(name, arguments, await self._call(ctx, name, arguments, request_id))
        except Refusal as refusal:
            result = results.failure(refusal, request_id)
        return types.CallToolResult.model_validate(result)

    async def list_prompts(
        self, ctx: RequestContext, params: types.PaginatedRequestParams | None
    ) -> types.ListPromptsResult:
        page = await self._call_for_prompts(ctx, "list_prompts", cursor=params and params.cursor)
        usable = (each["prompt"] for each in page["prompts"] if each["tool"] in self.shown)
        prompts = [types.Prompt.model_validate(each) for each in usable]
        return types.ListPromptsResult(prompts=prompts, next_cursor=page["next_cursor"])

    async def get_prompt(
        self, ctx: RequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        filled = await self._call_for_prompts(
            ctx, "get_prompt", name=params.name, arguments=params.arguments or {}
        )
        if filled["tool"] not in self.shown:
            advice = f"This workflow needs {filled['tool']}. Connect with the everyday tools."
            raise MCPError(types.INVALID_PARAMS, advice)
        message = types.PromptMessage(role="user", content=types.TextContent(text=filled["text"]))
        return types.GetPromptResult(description=filled["description"], messages=[message])

    async def _call_for_prompts(self, ctx: RequestContext, name: str, /, **arguments: Json) -> JsonObject:
        """Raises a refusal as an error of the protocol, since only a tool's result can carry one."""
        request_id = _request_id(ctx)
        try:
            return await self._call(ctx, name, arguments, request_id)
        except Refusal as refusal:
            code = _RPC_CODES.get(refusal.code, types.INVALID_REQUEST)
            raise MCPError(**rpc_error(refusal, request_id, code)["error"]) from None

    async def _call(
        self, ctx: RequestContext, name: str, arguments: JsonObject, request_id: str
    ) -> JsonObject:
        try:
            return await self._invoker.call(await self._caller_of(ctx), name, arguments, request_id)
        except Refusal as refusal:
            if ctx.request is not None:
                http.add_retry_after(refusal, ctx.request)
            raise


def _request_id(ctx: RequestContext) -> str:
    return new_id() if ctx.request is None else http.request_id(ctx.request)
