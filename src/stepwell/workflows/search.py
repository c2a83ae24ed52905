"""Finding the workflow or the tool that fits a job."""

from collections.abc import Iterator
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.catalog.lookup import Source
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import Limit, Shape
from stepwell.operations.context import Context, Services
from stepwell.operations.operation import operation
from stepwell.search.index import Match, Ranking
from stepwell.workflows.access import Released, find_startable
from stepwell.workflows.indexes import Key, ToolIndex, WorkflowIndex, create_embedder
from stepwell.workflows.versions import compiled

_SIMILAR = 3


class Find(Shape):
    job: Annotated[str, Field(min_length=1, max_length=10_000)]
    """In a sentence; your user's own words work well."""
    limit: Limit = 5


class Searched(TypedDict):
    searched_by: Literal["keywords", "meaning"]
    note: NotRequired[str]


class StepName(TypedDict):
    id: str
    title: str


class FoundWorkflow(TypedDict):
    workflow_id: str
    label: str
    job: str
    source: Source
    steps: list[StepName]
    match: Match
    next_call: JsonObject
    needs: list[str]


class FoundWorkflows(Searched):
    workflows: list[FoundWorkflow]


@operation("GET /search/workflows", mcp="listed")
def find_workflow(ctx: Context, args: Find) -> FoundWorkflows:
    """Find a workflow that you can start, best first, before you do a job of several steps yourself. A
    `possible` match may not fit: read its `job` and `steps`. A `published` one is another account's. Confirm
    with your user, then follow `next_call`, adding its `needs`. If none fits, try other words."""
    ranking = ctx.services.shared(WorkflowIndex).search(ctx, args.job, args.limit)
    found = [_found(ctx, released, match) for released, match in _startable(ctx, ranking)]
    return {"workflows": found, **_searched(ranking, "list_workflows shows all that you can start.")}


class FoundTool(TypedDict):
    tool_id: str
    job: str
    input_schema: JsonObject
    output_schema: JsonObject | None
    source: Source
    match: Match


class FoundTools(Searched):
    tools: list[FoundTool]


@operation("GET /search/tools", mcp="listed")
def find_tool_for_job(ctx: Context, args: Find) -> FoundTools:
    """Find a tool for a `run_tool` step of a workflow that you write, best first. The server calls it, not
    you. A `possible` match may not fit: read its `job`."""
    ranking, tools = ctx.services.shared(ToolIndex).search(ctx, args.job, args.limit)
    found: list[FoundTool] = [
        {
            "tool_id": tool.id,
            "job": tool.document.job,
            "input_schema": tool.document.input_schema,
            "output_schema": tool.document.output_schema,
            "source": tool.source,
            "match": match,
        }
        for tool, match in ((tools[hit.key], hit.match) for hit in ranking.hits)
    ]
    return {"tools": found, **_searched(ranking, "An administrator can add tools.")}


class Similar(TypedDict):
    workflow_id: str
    job: str


def similar_workflows(ctx: Context, document: JsonObject) -> list[Similar]:
    """Returns a list that is filled after the commit, when a search holds no lock and sees what lasts."""
    similar: list[Similar] = []

    def fill(reading: Context) -> None:
        index = reading.services.shared(WorkflowIndex)
        ranking = index.search(reading, document["job"], _SIMILAR, without=document["id"])
        strong = (each for each, match in _startable(reading, ranking) if match == "strong")
        similar.extend({"workflow_id": each.id_for(ctx.caller), "job": each.job} for each in strong)

    # A save that is one of many, in a savepoint, has nobody to show them to.
    if not ctx.db.in_nested_transaction():
        ctx.after_commit.append(lambda: ctx.services.read(fill, ctx.caller))
    return similar


def on_serve(services: Services) -> None:
    embedder = services.shared(create_embedder)
    embedder.enqueue(lambda: services.read(services.shared(WorkflowIndex).refresh))
    embedder.start()


def _startable(ctx: Context, ranking: Ranking[Key]) -> Iterator[tuple[Released, Match]]:
    """Yields the hits that the database confirms, since the index may be ahead of this transaction."""
    for hit in ranking.hits:
        account_key, name = hit.key
        if released := find_startable(ctx, name if account_key is None else f"{name}@{account_key}"):
            yield released, hit.match


def _found(ctx: Context, released: Released, match: Match) -> FoundWorkflow:
    workflow, workflow_id = compiled(ctx.db, released.version_id), released.id_for(ctx.caller)
    subject, tool = workflow.document.subject, "start_workflow"
    needs = [f"input.{name}" for name in (workflow.document.input_schema or {}).get("required", ())]
    if subject and subject.arity == "multiple":
        tool, needs = "batch_run_workflow", ["record_ids", *needs]
    elif subject:
        needs = ["record_id", *needs]
    steps = (step for step in workflow.graph.steps.values() if step.events)
    return {
        "workflow_id": workflow_id,
        "label": released.label,
        "job": released.job,
        "source": released.source(ctx.caller),
        "steps": [{"id": step.id, "title": step.title} for step in steps],
        "match": match,
        "next_call": {"tool": tool, "arguments": {"workflow_id": workflow_id}},
        "needs": needs,
    }


def _searched(ranking: Ranking[Key], otherwise: str) -> Searched:
    if ranking.fallback_reason is None:
        return {"searched_by": "meaning"}
    advice = (
        "Other words may find more." if ranking.hits else f"Nothing has these words; try others. {otherwise}"
    )
    note = f"Searched by keywords only: {ranking.fallback_reason}. {advice}"
    return {"searched_by": "keywords", "note": note}
