"""The list of runs."""

from starlette.responses import Response

from stepwell.web.request import PageRequest
from stepwell.web.routing import get

_FILTERS = ("query", "status", "workflow_id", "record_id", "batch_id", "parent_run_id")


def list_page(request: PageRequest) -> Response:
    filters = {name: value for name in _FILTERS if (value := request.query.get(name, "").strip())}
    children, cursor = "children" in request.query, request.query.get("cursor")
    found = request.call("find_runs", **filters, include_children=children, limit=50, cursor=cursor)
    named = [filters.get("workflow_id"), *(run["workflow_id"] for run in found["runs"])]
    names = {each["id"]: each["name"] for each in request.call_all("list_workflows", "workflows")}
    names |= {each: each for each in named if each and each not in names}
    return request.render("runs/list.html", found=found, filters=filters, children=children, names=names)


ROUTES = [get("/instances", list_page)]
