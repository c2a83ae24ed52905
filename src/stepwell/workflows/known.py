"""What the linter may know of the author's account."""

from collections.abc import Collection

from stepwell.catalog.lookup import (
    agent_ids,
    find_agent,
    find_event,
    find_tool,
    may_call,
    saved_ids,
    visible_tools,
    why_not,
)
from stepwell.engine.lint.known import KnownEntity, KnownTool, KnownWorkflow
from stepwell.identity.roles import role_keys
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights
from stepwell.records.query.subjects import record_schema, sensitive_names
from stepwell.workflows.access import IN_USE, ROWS, Released, builtins, find_child
from stepwell.workflows.tables import workflows
from stepwell.workflows.versions import compiled


class KnownToAuthor:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def roles(self) -> Collection[str]:
        return role_keys(self._ctx.db, self._ctx.caller.account_id)

    def may_send_mail(self) -> bool:
        return self._ctx.caller.can("mail.send")

    def tool(self, tool_id: str) -> KnownTool | None:
        if (tool := find_tool(self._ctx, self._ctx.caller.account_id, tool_id)) is None:
            return None
        return KnownTool(tool.document.input_schema, tool.document.output_schema, tool.document.for_checks)

    def tool_ids(self) -> Collection[str]:
        return [tool.id for tool in visible_tools(self._ctx, self._ctx.caller.account_id)]

    def agent_ids(self) -> Collection[str]:
        return agent_ids(self._ctx, self._ctx.caller.account_id)

    def may_not_call(self, kind: str, target: str) -> str | None:
        find = find_tool if kind == "tool" else find_agent if kind == "agent" else find_event
        callee = find(self._ctx, self._ctx.caller.account_id, target)
        return why_not(callee) if callee and not may_call(self._ctx.caller, callee) else None

    def event_ids(self) -> Collection[str]:
        return saved_ids(self._ctx, self._ctx.caller.account_id, "event")

    def workflow(self, workflow_id: str) -> KnownWorkflow | None:
        if (released := find_child(self._ctx, workflow_id)) is None:
            return None
        workflow = compiled(self._ctx.db, released.version_id)
        document = workflow.document
        return KnownWorkflow(
            released.id_for(self._ctx.caller),
            document.input_schema,
            list(document.output or ()),
            document.subject.arity if document.subject else None,
            document.discloses,
            workflow.child_ids,
            released.starters if released.source(self._ctx.caller) == "own" else None,
        )

    def workflow_ids(self) -> Collection[str]:
        own = ROWS.where(workflows.c.account_id == self._ctx.caller.account_id, IN_USE)
        found = [*filter(None, map(Released.of, self._ctx.db.execute(own))), *builtins().values()]
        return [each.id for each in found if each.open_to(self._ctx.caller)]

    def entity(self, key: str) -> KnownEntity | None:
        view = Rights.of(self._ctx).find(key)
        if view is None or view.entity.key != key:
            return None
        return KnownEntity(record_schema(view), sensitive_names(view))

    def entity_keys(self) -> Collection[str]:
        return [view.entity.key for view in Rights.of(self._ctx).views()]
