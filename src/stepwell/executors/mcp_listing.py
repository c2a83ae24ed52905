"""Asking another MCP server for its tools."""

from mcp import Client

from stepwell.core.jsondata import JsonObject
from stepwell.executors.credentials import Credentials
from stepwell.executors.mcp_tools import session
from stepwell.outbound.guard import Guard

_SECONDS = 60


def list_tools(guard: Guard, credentials: Credentials) -> tuple[str, list[JsonObject]]:
    """Gives the server's name, and its tools with MCP's keys. Raises Failure."""

    async def ask() -> list[object]:
        async with session(guard, credentials, _SECONDS) as client:
            return [client.server_info.name if client.server_info else "", await _every_page(client)]

    name, tools = credentials.secrets.hide_in_data(guard.run(ask()))
    return name, tools


async def _every_page(client: Client) -> list[JsonObject]:
    tools: dict[str, JsonObject] = {}
    cursor, seen = None, set[str | None]()
    while cursor not in seen:
        seen.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools |= {
            each.name: each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in page.tools
        }
        cursor = page.next_cursor
    return list(tools.values())
