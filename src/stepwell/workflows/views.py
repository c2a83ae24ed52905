"""Listing workflows, and showing one: its document, its start form and its versions."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, NotRequired

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from stepwell.catalog.lookup import Source, receivers
from stepwell.core.clock import format_time
from stepwell.core.errors import not_found
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Id
from stepwell.core.text import fold, words
from stepwell.db.schema import Row, Select
from stepwell.engine.document.compiler import Workflow
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.operations.operation import operation
from stepwell.operations.paging import Page, Paged, PagedByHundreds, page, page_end, read_cursor
from stepwell.schemas.forms import FormField, form_fields
from stepwell.schemas.validation import output_problems
from stepwell.workflows import access
from stepwell.workflows.access import Released
from stepwell.workflows.changes import WorkflowId
from stepwell.workflows.tables import releases, workflows
from stepwell.workflows.versions import compiled, document_of


class ListWorkflows(PagedByHundreds):
    query: Annotated[str, Field(max_length=500)] | None = None
    """Words that must all occur in its id, name or description."""
    subject: Id | None = None
    """Only those that run on this entity's records."""


class Listed(TypedDict):
    id: str
    name: str
    description: str


class Workflows(Page):
    workflows: list[Listed]


@operation("GET /workflows", mcp="listed")
def list_workflows(ctx: Context, args: ListWorkflows) -> Workflows:
    """List the workflows that you can start; for a job, prefer find_workflow. If not `complete`, say it is
    partial."""
    wanted = words(args.query or "")

    def fits(each: Released) -> bool:
        has_words = all(word in fold(f"{each.id} {each.label} {each.job}") for word in wanted)
        return has_words and (args.subject is None or args.subject == _subject(ctx, each))

    found, position = startable_page(ctx, args, fits)
    listed: list[Listed] = [{"id": each.id, "name": each.label, "description": each.job} for each in found]
    return {"workflows": listed, **page_end(ctx, position)}


def startable_page(
    ctx: Context, args: Paged, fits: Callable[[Released], bool] = lambda _: True
) -> tuple[list[Released], str | None]:
    """Gives a page of the workflows that the caller can start, and its last position if more follow."""
    ordered = _in_order(ctx, read_cursor(args, str) or "")
    matching = ((position, each) for position, each in ordered if each.open_to(ctx.caller) and fits(each))
    found = list(islice(matching, args.limit + 1))
    return [each for _, each in found[: args.limit]], found[-2][0] if len(found) > args.limit else None


def _subject(ctx: Context, released: Released) -> str | None:
    entity: str | None = (document_of(ctx.db, released.version_id).get("subject") or {}).get("entity")
    return entity


def _in_order(ctx: Context, after: str) -> Iterator[tuple[str, Released]]:
    """Yields workflows with their cursor positions. A built-in one's starts with `~`, so it sorts last."""
    own = access.ROWS.where(workflows.c.account_id == ctx.caller.account_id, workflows.c.id > after)
    for row in ctx.db.execute(own.order_by(workflows.c.id)).all():
        if released := Released.of(row):
            yield released.id, released
    for released in sorted(access.unhidden_builtins(ctx), key=lambda each: each.id):
        if (position := f"~{released.id}") > after:
            yield position, released


class StartForm(TypedDict):
    has_start_form: bool
    version_id: str
    fields: NotRequired[list[FormField]]
    input_schema: NotRequired[JsonObject]
    note: NotRequired[str]
    subject: NotRequired[JsonObject]
    readers: NotRequired[JsonObject]
    child_readers: NotRequired[JsonObject]
    """The further roles that can read a run which this one starts."""


@operation("GET /workflows/{workflow_id}/form", mcp="listed")
def get_workflow_form(ctx: Context, args: WorkflowId) -> StartForm:
    """Show the `input` that start_workflow needs; get required values from your user, and pass this
    `version_id`. A dotted name is a nested key. A `subject` needs a record of that entity. Tell your user of
    any `readers`, who will see the run."""
    released = access.startable(ctx, args.workflow_id)
    workflow = compiled(ctx.db, released.version_id)
    document = workflow.document
    schema = document.input_schema or {}
    fields = form_fields(schema)
    # A schema can demand input without declaring any field.
    asks = bool(fields or output_problems(schema, {}))
    form: StartForm = {"has_start_form": asks, "version_id": released.version_id}
    if asks:
        form["fields"] = fields
    else:
        form["note"] = "This workflow asks for nothing at its start."
    if document.input_schema is not None:
        form["input_schema"] = document.input_schema
    if document.subject is not None:
        form["subject"] = document.subject.model_dump()
    if workflow.readers:
        form["readers"] = {"roles": sorted(workflow.readers)}
    if further := _readers_below(ctx, workflow) - workflow.readers:
        form["child_readers"] = {"roles": sorted(further)}
    return form


def _readers_below(ctx: Context, workflow: Workflow) -> set[str]:
    """Collects the readers of the workflows that a workflow runs, and of those that they run."""
    roles, seen, pending = set[str](), set(workflow.child_ids), list(workflow.child_ids)
    while pending:
        if released := access.find_child(ctx, pending.pop()):
            child = compiled(ctx.db, released.version_id)
            roles |= child.readers
            pending += child.child_ids - seen
            seen |= child.child_ids
    return roles


class DescribeWorkflow(WorkflowId):
    version_id: Id | None = None
    """An earlier version, or the draft."""


class Described(TypedDict):
    workflow_id: str
    version_id: str
    source: Source
    workflow: JsonObject
    sends_data_to: list[str]
    can_start: bool
    can_replace: bool
    published: bool
    archived: bool
    draft_version_id: str | None


@operation("GET /workflows/{workflow_id}", mcp="listed")
def describe_workflow(ctx: Context, args: DescribeWorkflow) -> Described:
    """Show a workflow's document, which save_workflow takes as it is. Before starting another account's, tell
    your user of `sends_data_to`: the tools that get the run's data."""
    released, row = _visible(ctx, args.workflow_id)
    current = released.version_id if released else row and (row.version_id or row.draft_id)
    version_id = args.version_id or str(current)
    if version_id not in (current, row and row.draft_id):
        earlier = _releases(ctx, released, row).where(releases.c.version_id == version_id)
        if ctx.db.execute(earlier.limit(1)).first() is None:
            raise not_found("version of this workflow", "Leave out version_id for the current one.")
    source = released.source(ctx.caller) if released else "own"
    suffix = f"@{released.account_key}" if released and source == "published" else ""
    workflow = compiled(ctx.db, version_id)
    checks = (check for each in workflow.graph.awaiting_verdicts.values() for check in each)
    tested = {check.target for check in checks if check.callee_kind == "tool"}
    owner_id = (released.account_id or "") if released else ctx.caller.account_id
    document = document_of(ctx.db, version_id)
    return {
        "workflow_id": document["id"] + suffix,
        "version_id": version_id,
        "source": source,
        "workflow": document,
        "sends_data_to": receivers(ctx, owner_id, workflow.tool_ids | tested, suffix),
        "can_start": released is not None,
        "can_replace": row is not None,
        "published": bool(released.published if released else row and row.published),
        "archived": bool(row and row.archived),
        "draft_version_id": access.pending_draft(row) if row else None,
    }


def _visible(ctx: Context, workflow_id: str) -> tuple[Released | None, Row | None]:
    """Returns the release if the caller can start it, and the row if they may replace it. One is set."""
    released, row = access.find_startable(ctx, workflow_id), access.find_row(ctx, workflow_id)
    in_sight = row and (row.author_id == ctx.caller.id or row.mcp or ctx.caller.channel != "mcp")
    if row and in_sight and access.may_replace(ctx.caller, row):
        return (released if released and released.account_id else None), row
    if released is None:
        raise access.no_such_workflow()
    return released, None


def _releases(ctx: Context, released: Released | None, row: Row | None) -> Select:
    owner = released or row
    assert owner is not None
    query = sa.select(releases, principals.c.handle).join(principals)
    query = query.where(releases.c.account_id == owner.account_id, releases.c.workflow_id == owner.id)
    return query if owner.account_id == ctx.caller.account_id else query.where(releases.c.published)


class ListVersions(WorkflowId, Paged):
    pass


class Version(TypedDict):
    version_id: str
    released_at: str
    author: str | None


class Versions(Page):
    versions: list[Version]


@operation("GET /workflows/{workflow_id}/versions")
def list_workflow_versions(ctx: Context, args: ListVersions) -> Versions:
    """List a workflow's released versions, newest first. If `complete` is false, say that the list is
    partial."""
    query = _releases(ctx, *_visible(ctx, args.workflow_id))
    rows, end = page(ctx, query, releases.c.id, args, descending=True)
    versions: list[Version] = [
        {
            "version_id": row.version_id,
            "released_at": format_time(row.released_at),
            "author": row.handle if row.account_id == ctx.caller.account_id else None,
        }
        for row in rows
    ]
    return {"versions": versions, **end}


class Editable(Listed):
    released: bool
    has_draft: bool
    published: bool
    archived: bool


class EditableWorkflows(Page):
    workflows: list[Editable]


@operation("GET /me/workflows")
def list_editable_workflows(ctx: Context, args: Paged) -> EditableWorkflows:
    """List the workflows that you may replace, with drafts and archived ones. If `complete` is false, say
    that the list is partial."""
    mine = workflows.c.author_id == ctx.caller.id
    shared = workflows.c.mcp if ctx.caller.channel == "mcp" else sa.true()
    editable = mine | shared if ctx.caller.can("workflow.admin") else mine
    query = access.ROWS.where(workflows.c.account_id == ctx.caller.account_id, editable)
    rows, end = page(ctx, query, workflows.c.id, args)
    listed: list[Editable] = [
        {
            "id": row.id,
            "name": row.label,
            "description": row.job,
            "released": row.version_id is not None,
            "has_draft": access.pending_draft(row) is not None,
            "published": row.published,
            "archived": row.archived,
        }
        for row in rows
    ]
    return {"workflows": listed, **end}
