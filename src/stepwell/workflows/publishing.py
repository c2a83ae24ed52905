"""Opening a workflow to every account of the server."""

from collections.abc import Iterator
from functools import partial

from stepwell.catalog.lookup import find_tool
from stepwell.core.errors import Problem, conflict, forbidden, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id
from stepwell.engine.document.compiler import Workflow, has_attachments
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, Idempotency, operation
from stepwell.workflows.access import find_row, no_such_workflow
from stepwell.workflows.changes import WorkflowId, WorkflowRef, change, lock_own_row
from stepwell.workflows.tables import releases
from stepwell.workflows.versions import compiled

_OF_ONE_ACCOUNT = {
    "subject": Message("workflows.why_no_subject", "other accounts do not have your entities"),
    "discloses": Message("workflows.why_no_discloses", "it reads no records"),
    "triggers": Message("workflows.why_no_triggers", "only a starter can start it"),
    "starters": Message("workflows.why_no_starters", "publishing lets everyone start it"),
    "readers": Message("workflows.why_no_readers", "other accounts decide who reads their runs"),
    "run_name": Message("workflows.why_no_run_name", "other accounts name their own runs"),
    "retain": Message("workflows.why_no_retain", "other accounts decide how long they keep their runs"),
}


def unpublishable(ctx: Context, workflow: Workflow) -> Iterator[Problem]:
    """Yields what would reach into an account, since a run belongs to its starter's, not the publisher's."""
    document = workflow.document
    for key, why in _OF_ONE_ACCOUNT.items():
        if getattr(document, key):
            yield Problem.at(
                (key,),
                "workflows.unpublishable_key",
                'a published workflow cannot have "{key}": {why}',
                key=key,
                why=why,
            )
    if document.run_as == "author":
        yield Problem.at(
            ("run_as",), "workflows.unpublishable_run_as", 'a published workflow cannot have "run_as: author"'
        )
    if document.format >= 3 and has_attachments(document, workflow.steps):
        yield Problem.at((), "workflows.unpublishable_files", "a published workflow cannot take attachments")
    for at, step in document.written_steps:
        parts = (part for part in workflow.steps if part.id.partition(":")[0] == step.id)
        for what in (each for part in parts for each in part.private_parts(partial(_is_public, ctx))):
            yield Problem.at(
                at,
                "workflows.unpublishable_step",
                'a published workflow cannot use {what} (step "{step}")',
                what=what,
                step=step.id,
            )


def _is_public(ctx: Context, tool_id: str) -> bool:
    tool = find_tool(ctx, ctx.caller.account_id, tool_id)
    return tool is not None and tool.is_publishable


class PublishWorkflow(WorkflowId):
    version_id: Id | None = None
    """Publish only if this is the released one."""


class Published(WorkflowRef):
    published_as: str


def _replay_published(ctx: Context, args: PublishWorkflow, kept: JsonObject) -> JsonObject:
    if not (row := find_row(ctx, kept["workflow_id"])) or not row.published:
        raise no_such_workflow()
    return kept


@operation(
    "POST /workflows/{workflow_id}/publish",
    needs="workflow.publish",
    idempotency=Idempotency(("workflow_id", "published_as"), _replay_published),
    mcp="listed",
    repeatable=True,
    reaches_out=True,
)
def publish_workflow(ctx: Context, args: PublishWorkflow) -> Published:
    """Let every account on this server read and run your workflow and its later versions. You do not see
    their runs. The manual's `versions` says what it may use. Confirm with your user first."""
    row = lock_own_row(ctx, args.workflow_id, "workflow.publish")
    if row.author_id != ctx.caller.id and not ctx.caller.is_admin:
        raise forbidden(
            "workflows.publish_forbidden",
            "Only its author can publish a workflow. Ask them, or take it over first.",
        )
    if row.version_id is None or row.archived:
        raise conflict(
            "workflows.not_released", "This workflow has no released version. Save it, without draft, first."
        )
    if args.version_id not in (None, row.version_id):
        raise conflict(
            "workflows.another_released", "Nothing was published, as another version is the released one."
        )
    if problems := list(unpublishable(ctx, compiled(ctx.db, row.version_id))):
        raise invalid("the workflow", problems)
    current = {"account_id": row.account_id, "workflow_id": row.id, "version_id": row.version_id}
    ctx.db.execute(releases.update().filter_by(**current).values(published=True))
    change(ctx, row.id, published=True)
    return {"workflow_id": row.id, "published_as": f"{row.id}@{row.account_key}"}


@operation("POST /workflows/{workflow_id}/unpublish", idempotency=KEEP_RESULT, destructive=True, mcp="listed")
def unpublish_workflow(ctx: Context, args: WorkflowId) -> WorkflowRef:
    """Withdraw a workflow from other accounts. Their runs in flight finish. Confirm with your user first."""
    row = lock_own_row(ctx, args.workflow_id, "workflow.publish")
    change(ctx, row.id, published=False)
    return {"workflow_id": row.id}
