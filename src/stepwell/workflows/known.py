"""What the linter may know of the author's account."""

from collections.abc import Collection

from stepwell.catalog.lookup import find_agent, find_tool, may_call, visible_agents, visible_tools, why_not
from stepwell.engine.lint.known import KnownEntity, KnownTool
from stepwell.identity.roles import role_keys
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.query.subjects import record_schema, sensitive_names


class KnownToAuthor:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def roles(self) -> Collection[str]:
        return role_keys(self._ctx.db, self._ctx.caller.account_id)

    def tool(self, tool_id: str) -> KnownTool | None:
        tool = find_tool(self._ctx, self._ctx.caller.account_id, tool_id)
        return (
            KnownTool(tool.document.input_schema, tool.document.output_schema, tool.document.for_checks)
            if tool
            else None
        )

    def tool_ids(self) -> Collection[str]:
        return [tool.id for tool in visible_tools(self._ctx, self._ctx.caller.account_id)]

    def agent_ids(self) -> Collection[str]:
        return [agent.id for agent in visible_agents(self._ctx, self._ctx.caller.account_id)]

    def may_not_call(self, kind: str, target: str) -> str | None:
        find = find_tool if kind == "tool" else find_agent
        callee = find(self._ctx, self._ctx.caller.account_id, target)
        return why_not(callee) if callee and not may_call(self._ctx.caller, callee) else None

    def entity(self, key: str) -> KnownEntity | None:
        view = Rights.of(self._ctx).find(key)
        if view is None or view.entity.key != key:
            return None
        return KnownEntity(record_schema(view), sensitive_names(view))

    def entity_keys(self) -> Collection[str]:
        return [view.entity.key for view in Rights.of(self._ctx).views()]
