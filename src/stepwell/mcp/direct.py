"""Reading and answering an ordinary `tools/call` without the SDK's session, which costs more than most calls.

Nothing is refused here. A request that is wrong or unusual in any way is left to the SDK, so its errors have
one source. `tests/mcp/test_direct.py` holds the replies to the SDK's.
"""

from collections.abc import Container, Mapping
from functools import lru_cache
from typing import NamedTuple

import pydantic_core
from mcp import types
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER, InboundModernRoute, classify_inbound_request
from mcp.types.methods import validate_client_request
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Scope

from stepwell.core.jsondata import JsonObject

_METHOD = "tools/call"
_PLAIN_PARAMS = frozenset({"name", "arguments", "_meta"})
_ENVELOPE_BYTES = 4096


class ToolCall(NamedTuple):
    id: int | str
    name: str
    arguments: JsonObject
    has_handshake: bool
    """Whether its revision of the protocol names the server in a handshake, and so not in each result."""

    def reply(self, result: JsonObject, server_info: JsonObject) -> bytes:
        if not self.has_handshake:
            result = {**result, "resultType": "complete", "_meta": {types.SERVER_INFO_META_KEY: server_info}}
        return pydantic_core.to_json({"jsonrpc": "2.0", "id": self.id, "result": result}, inf_nan_mode="null")


def ordinary_call(scope: Scope, body: bytes, tools: Container[str]) -> ToolCall | None:
    """Returns the call, if the SDK would do no more with this request than hand it to one of `tools`."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    is_json = headers.get("content-type", "").partition(";")[0] == "application/json"
    if scope["method"] != "POST" or not is_json or len(headers) != len(scope["headers"]):
        return None
    try:
        return _read(headers, body, tools)
    except ValueError:
        return None


def _read(headers: Mapping[str, str], body: bytes, tools: Container[str]) -> ToolCall | None:
    message = pydantic_core.from_json(body)
    if not isinstance(message, dict) or message.keys() != {"jsonrpc", "id", "method", "params"}:
        return None
    params = message["params"]
    if (message["jsonrpc"], message["method"]) != ("2.0", _METHOD) or type(message["id"]) not in (int, str):
        return None
    if not isinstance(params, dict) or not params.keys() <= _PLAIN_PARAMS:
        return None
    # From here on the checks are the SDK's own, but for the type of the arguments.
    revision = headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
    has_handshake = revision in HANDSHAKE_PROTOCOL_VERSIONS
    if not (
        has_handshake or isinstance(classify_inbound_request(message, headers=headers), InboundModernRoute)
    ):
        return None
    arguments, envelope = params.get("arguments"), pydantic_core.to_json({**params, "arguments": None})
    if len(envelope) > _ENVELOPE_BYTES or not (arguments is None or isinstance(arguments, dict)):
        return None
    if (name := _tool_named(revision, envelope)) not in tools:
        return None
    return ToolCall(message["id"], name, arguments or {}, has_handshake)


@lru_cache(maxsize=256)
def _tool_named(revision: str, envelope: bytes) -> str:
    """Validates a call's parameters but for its arguments. A client sends the same ones again and again."""
    validate_client_request(_METHOD, revision, params := pydantic_core.from_json(envelope))
    return types.CallToolRequestParams.model_validate(params, by_name=False).name
