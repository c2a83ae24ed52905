"""Saving and archiving workflows."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import WithJsonSchema

from stepwell.core.errors import Problem, Refusal, conflict, forbidden, invalid
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject, require_size
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.db.schema import Row
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.json_schema import inline_schema
from stepwell.engine.document.linter import lint
from stepwell.operations.context import Context
from stepwell.operations.operation import KEEP_RESULT, Idempotency, operation
from stepwell.operations.preconditions import require_unchanged
from stepwell.operations.texts import Editable, forget_texts
from stepwell.workflows.access import find_row, may_replace, may_use_id, no_such_workflow, pending_draft
from stepwell.workflows.changes import WorkflowId, WorkflowRef, change, lock_own_row, lock_row
from stepwell.workflows.known import KnownToAuthor
from stepwell.workflows.publishing import unpublishable
from stepwell.workflows.retaining import review_retain
from stepwell.workflows.search import Similar, similar_workflows
from stepwell.workflows.tables import releases
from stepwell.workflows.topics import topics_for
from stepwell.workflows.versions import document_of, store_version

_NOT_SHARED = Message(
    "workflows.not_shared",
    "is not set, so this workflow is not shared with assistants over MCP. Set it to true to share it",
)


class _DocumentSchema(WithJsonSchema):
    """The workflow format's JSON Schema, built only when it is asked for, since that takes a while."""

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> JsonObject:
        return inline_schema()


class SaveWorkflow(Shape):
    workflow: Annotated[JsonObject, _DocumentSchema(None)]
    draft: bool = False
    """The released version stays in use."""
    take_over: bool = False
    """Replace another author's. Needs workflow.admin."""
    replaces: str | None = None
    """Save only if this is still the version_id of the draft, or else of the release; "" if new. A release
    keeps a different draft, unless this names it."""
    released: str | None = None
    """Release only if this is still the released version_id, or "" if none."""


class Saved(WorkflowRef):
    version_id: str
    similar_workflows: list[Similar]
    warnings: list[JsonObject]


def _replay_saved(ctx: Context, args: SaveWorkflow, kept: JsonObject) -> Saved:
    row = find_row(ctx, kept["workflow_id"])
    if row is None or row.archived or not may_replace(ctx.caller, row):
        raise no_such_workflow()
    version_id = (row.draft_id if args.draft else None) or row.version_id
    document = document_of(ctx.db, version_id)
    return _saved(ctx, document, version_id, lint(document).warnings)


@operation(
    "POST /workflows",
    idempotency=Idempotency(("workflow_id",), _replay_saved),
    destructive=True,
    mcp="listed",
    brief={"workflow": "The document: `id`, `job`, and `steps` or `definition`."},
    reaches_out=True,
)
def save_workflow(ctx: Context, args: SaveWorkflow) -> Saved:
    """Save a workflow, or a new version of one. First look for one with find_workflow, read the topic
    `basics` of read_manual, and confirm with your user. A refusal lists every fault: mend them all. Tell your
    user of any `warnings` and `similar_workflows`.

    A small one: {"id": "workflow:options", "job": "List options", "steps": [{"id": "list", "do": "Name
    three.", "submit": {"type": "object", "required": ["options"]}, "checks": [{"says": "They differ", "kind":
    "distinct-at-least", "path": ["this", "options"], "count": 3}]}]}"""
    if not (args.take_over and ctx.caller.can("workflow.admin")):
        ctx.caller.require("workflow.write")
    document = args.workflow
    if ctx.caller.channel == "mcp" and document.get("mcp") is None:
        document = {**document, "mcp": True}
    require_size(document, "The workflow")
    report = lint(document, KnownToAuthor(ctx))
    if report.problems:
        raise _refusal("the workflow", report.problems, topics_for(document, report.problems))
    if not may_use_id(ctx.caller, document["id"]):
        raise forbidden(
            "workflows.built_in",
            "{name} is built in. Choose another id; replacing it for the whole account needs the "
            "permission workflow.admin.",
            name=document["id"],
        )
    document = report.document
    row = lock_row(ctx, document["id"])
    if row is None or may_replace(ctx.caller, row):
        require_unchanged(args.replaces, (row.draft_id or row.version_id) if row else "")
        if row and not args.draft:
            require_unchanged(args.released, row.version_id or "")
    if row is not None:
        _require_replaceable(ctx, row, args.take_over)
        goes_public = row.published and not args.draft
        if goes_public and (problems := list(unpublishable(ctx, compile_workflow(document)))):
            raise _refusal("the workflow, which is published", problems, ["versions"])
    retain = row.retain if row else None
    reached = review_retain(ctx, document["id"], retain, document.get("retain"), is_draft=args.draft)
    version_id = store_version(ctx.db, document)
    if args.draft:
        _save_draft(ctx, row, document, version_id)
    else:
        _release(ctx, row, document, version_id, _draft_to_keep(row, version_id, args.replaces))
    return _saved(ctx, document, version_id, [*reached, *report.warnings])


def _refusal(what: str, problems: list[Problem], topics: list[str]) -> Refusal:
    pointer = f"read_manual has the rules, under {', '.join(f'`{topic}`' for topic in topics)}"
    return invalid(f"{what} ({pointer})", (problem.under("workflow") for problem in problems))


def _draft_to_keep(row: Row | None, released_id: str, replaces: str | None) -> str | None:
    if row is None or row.version_id is None or row.draft_id in (released_id, replaces):
        return None
    return pending_draft(row)


def _saved(ctx: Context, document: JsonObject, version_id: str, warnings: list[Problem]) -> Saved:
    if document.get("mcp") is None:
        warnings = [*warnings, Problem(("mcp",), _NOT_SHARED)]
    return {
        "workflow_id": document["id"],
        "version_id": version_id,
        "similar_workflows": similar_workflows(ctx, document),
        # Each stays a Message, which `as_json` would flatten, so that the editor can translate it.
        "warnings": [{"path": ["workflow", *each.path], "message": each.message} for each in warnings],
    }


def _require_replaceable(ctx: Context, row: Row, take_over: bool) -> None:
    if not may_replace(ctx.caller, row):
        raise forbidden(
            "workflows.anothers",
            "{name} was saved by someone else. Choose another id; replacing theirs needs take_over: true "
            "and the permission workflow.admin.",
            name=row.id,
        )
    if row.author_id != ctx.caller.id and not take_over:
        raise conflict(
            "workflows.needs_take_over",
            "{name} was saved by someone else. Choose another id, or set take_over: true to replace it "
            "and become its author.",
            name=row.id,
        )


def _release(
    ctx: Context, row: Row | None, document: JsonObject, version_id: str, draft_id: str | None
) -> None:
    if row and not row.archived and (row.version_id, row.author_id) == (version_id, ctx.caller.id):
        if row.draft_id != draft_id:
            change(ctx, row.id, draft_id=draft_id)
        return
    names = {"version_id": version_id, "author_id": ctx.caller.id}
    release = {"id": new_id(), "account_id": ctx.caller.account_id, "workflow_id": document["id"], **names}
    published = row is not None and row.published
    ctx.db.execute(releases.insert().values(**release, published=published, released_at=ctx.now))
    in_force = {**names, **_listed(document), "retain": document.get("retain")}
    change(ctx, document["id"], is_new=row is None, draft_id=draft_id, **in_force)


def _save_draft(ctx: Context, row: Row | None, document: JsonObject, version_id: str) -> None:
    # The released version runs with its author's rights, so a draft does not change who that is.
    unreleased = row is None or row.version_id is None
    listed = {"author_id": ctx.caller.id, **_listed(document)} if unreleased else {}
    draft_id = None if row and row.version_id == version_id else version_id
    change(ctx, document["id"], is_new=row is None, draft_id=draft_id, **listed)


def _listed(document: JsonObject) -> dict[str, Any]:
    """Gives the columns that put a workflow into lists, as this document describes it."""
    return {
        "archived": False,
        "label": document.get("label") or document["id"].removeprefix("workflow:"),
        "job": document["job"],
        "examples": document.get("examples", []),
        "mcp": bool(document.get("mcp")),
        "starters": document.get("starters"),
    }


def _versions(ctx: Context, workflow_id: str) -> list[str]:
    row = find_row(ctx, workflow_id)
    may_write = ctx.caller.can("workflow.write") or ctx.caller.can("workflow.admin")
    if row is None or not (may_write and may_replace(ctx.caller, row)):
        return []
    released = sa.select(releases.c.version_id).filter_by(account_id=row.account_id, workflow_id=row.id)
    return list(filter(None, [row.draft_id, row.version_id, *ctx.db.scalars(released)]))


EDITABLE = Editable(save_workflow, "id", _versions)


@operation("POST /workflows/{workflow_id}/archive", idempotency=KEEP_RESULT, destructive=True)
def archive_workflow(ctx: Context, args: WorkflowId) -> WorkflowRef:
    """Take a workflow out of use and withdraw it from other accounts. Runs in flight finish, and saving it
    again brings it back. Confirm with your user first."""
    row = lock_own_row(ctx, args.workflow_id, "workflow.write")
    change(ctx, row.id, archived=True, published=False)
    return {"workflow_id": row.id}


class DiscardDraft(WorkflowId):
    version_id: Id | None = None
    """The draft that you read. If another has been saved since, nothing is discarded."""


@operation("POST /workflows/{workflow_id}/discard-draft", idempotency=KEEP_RESULT, destructive=True)
def discard_workflow_draft(ctx: Context, args: DiscardDraft) -> WorkflowRef:
    """Discard a workflow's draft for good. The released version stays in use. Confirm with your user
    first."""
    row = lock_own_row(ctx, args.workflow_id, "workflow.write")
    if row.version_id is None:
        raise conflict("workflows.only_a_draft", "This workflow has never been released. Archive it instead.")
    if row.draft_id is not None:
        if args.version_id not in (None, row.draft_id):
            raise conflict(
                "workflows.another_draft", "Another draft has been saved since, so nothing was discarded."
            )
        change(ctx, row.id, draft_id=None)
        forget_texts(ctx, "workflow", row.id, but=_versions(ctx, row.id))
    return {"workflow_id": row.id}
