"""The workflows that need something: those in which the linter would find a new fault without it."""

from collections.abc import Collection
from dataclasses import replace

from stepwell.core.jsondata import JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.engine.document.linter import lint
from stepwell.engine.lint.known import Known, KnownEntity, KnownTool
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted
from stepwell.workflows.access import ROWS, pending_draft
from stepwell.workflows.known import KnownToAuthor
from stepwell.workflows.tables import workflows
from stepwell.workflows.versions import document_of


class _KnownWithout(KnownToAuthor):
    """The account as it would be without one thing."""

    def __init__(self, ctx: Context, gone: DependentsWanted) -> None:
        super().__init__(ctx)
        self._gone = gone

    def _is_gone(self, kind: str, name: str) -> bool:
        own_name = name.removesuffix(f"@{self._ctx.caller.account_key}")
        return (kind, own_name) == (self._gone.kind, self._gone.id)

    def roles(self) -> Collection[str]:
        return [each for each in super().roles() if not self._is_gone("role", each)]

    def tool(self, tool_id: str) -> KnownTool | None:
        return None if self._is_gone("tool", tool_id) else super().tool(tool_id)

    def agent_ids(self) -> Collection[str]:
        return [each for each in super().agent_ids() if not self._is_gone("agent", each)]

    def event_ids(self) -> Collection[str]:
        return [each for each in super().event_ids() if not self._is_gone("event", each)]

    def entity(self, key: str) -> KnownEntity | None:
        entity, field_name = super().entity(key), self._gone.field_name
        if entity is None or not self._is_gone("entity", key):
            return entity
        if field_name is None:
            return None
        left = {name: each for name, each in entity.schema["properties"].items() if name != field_name}
        return replace(entity, schema={**entity.schema, "properties": left})


def needs(ctx: Context, document: JsonObject, wanted: DependentsWanted) -> bool:
    def faults(known: Known) -> set[object]:
        report = lint(document, known)
        return {(each.path, each.code) for each in report.problems + report.warnings}

    if (wanted.field_name or wanted.id) not in dumps(document):
        return False
    return bool(faults(_KnownWithout(ctx, wanted)) - faults(KnownToAuthor(ctx)))


def add_unshared(wanted: DependentsWanted) -> None:
    message = Message("dependents.unshared", "a workflow that is not shared with assistants")
    wanted.add("workflow", None, message)


def add_workflows(ctx: Context, wanted: DependentsWanted) -> None:
    in_use = ROWS.where(workflows.c.account_id == ctx.caller.account_id, ~workflows.c.archived)
    for row in ctx.db.execute(in_use.order_by(workflows.c.id)).all():
        hidden = ctx.caller.channel == "mcp" and not row.mcp and row.author_id != ctx.caller.id
        for version_id, description in (
            (row.version_id, Message("dependents.workflow", "the workflow {name}", name=row.id)),
            (pending_draft(row), Message("dependents.draft", "the draft of {name}", name=row.id)),
        ):
            if version_id and needs(ctx, document_of(ctx.db, version_id), wanted):
                if hidden:
                    add_unshared(wanted)
                else:
                    wanted.add("workflow", row.id, description)
                break
