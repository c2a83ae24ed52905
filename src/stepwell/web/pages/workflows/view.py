"""Finding workflows, and one workflow's steps, versions and figures."""

from starlette.responses import Response

from stepwell.core import yamldata
from stepwell.core.jsondata import JsonObject
from stepwell.engine.document.compiler import compile_workflow
from stepwell.runs.access import reads_every_run
from stepwell.web.editor import Text, differences, text_of
from stepwell.web.graph.diagram import diagram
from stepwell.web.request import PageRequest
from stepwell.web.routing import get


def list_page(request: PageRequest) -> Response:
    job, cursor = request.query.get("job", "").strip(), request.query.get("cursor")
    if job:
        view, found = "search", request.call("find_workflow", job=job, limit=20)
    elif request.query.get("view") == "mine":
        view, found = "mine", request.call("list_editable_workflows", limit=50, cursor=cursor)
    else:
        view, found = "all", request.call("list_workflows", limit=50, cursor=cursor)
    return request.render("workflows/list.html", view=view, found=found, job=job)


def describe(request: PageRequest, version_id: str | None = None) -> JsonObject:
    return request.call("describe_workflow", workflow_id=request.path["id"], version_id=version_id)


def page_values(request: PageRequest, version_id: str | None = None) -> JsonObject:
    """Loads the template values that every page of a workflow has."""
    about = describe(request, version_id)
    workflow = compile_workflow(about["workflow"])
    return {
        "about": about,
        "document": workflow.document,
        "graph": workflow.graph,
        "name": workflow.document.name,
        "url": f"/workflows/{about['workflow_id']}",
        "has_figures": about["can_replace"] or reads_every_run(request.caller),
    }


def version_text(request: PageRequest, about: JsonObject) -> Text:
    return text_of(request, "workflow", about["workflow_id"], about["workflow"], about["version_id"])


def workflow_page(request: PageRequest) -> Response:
    current = page_values(request)
    version_id = request.query.get("version")
    shown = page_values(request, version_id) if version_id else current
    return request.render(
        "workflows/workflow.html",
        **shown,
        current_id=current["about"]["version_id"],
        diagram=diagram(shown["graph"], request.t),
    )


def source_page(request: PageRequest) -> Response:
    shown = page_values(request, request.query.get("version"))
    return request.render("workflows/source.html", **shown, text=version_text(request, shown["about"]).shown)


def versions_page(request: PageRequest) -> Response:
    listing = {"workflow_id": request.path["id"], "cursor": request.query.get("cursor")}
    found = request.call("list_workflow_versions", **listing, limit=20)
    ids = [each["version_id"] for each in found["versions"]]
    if cursor := found.get("next_cursor"):
        following = request.call("list_workflow_versions", **listing | {"cursor": cursor}, limit=1)
        ids.append(following["versions"][0]["version_id"])
    return request.render("workflows/versions.html", **page_values(request), found=found, earlier=ids[1:])


def changes_page(request: PageRequest) -> Response:
    """Shows the diff between two versions. Either is the current one unless it is given."""
    old, new = (describe(request, request.query.get(end)) for end in ("from", "to"))
    hunks = differences(yamldata.dump(old["workflow"]), yamldata.dump(new["workflow"]))
    return request.render("workflows/changes.html", **page_values(request), old=old, new=new, hunks=hunks)


def figures_page(request: PageRequest) -> Response:
    figures = request.call("get_workflow_statistics", workflow_id=request.path["id"])
    return request.render("workflows/figures.html", **page_values(request), figures=figures)


ROUTES = [
    get("/workflows", list_page),
    get("/workflows/{id}", workflow_page),
    get("/workflows/{id}/source", source_page),
    get("/workflows/{id}/versions", versions_page),
    get("/workflows/{id}/changes", changes_page),
    get("/workflows/{id}/insights", figures_page),
]
