"""The list of runs."""

from starlette.responses import Response

from stepwell.web.request import PageRequest
from stepwell.web.routing import get

_FILTERS = ("query", "status", "workflow_id", "record_id", "batch_id")


def list_page(request: PageRequest) -> Response:
    filters = {name: value for name in _FILTERS if (value := request.query.get(name, "").strip())}
    found = request.call("find_runs", **filters, limit=50, cursor=request.query.get("cursor"))
    named = [filters.get("workflow_id"), *(run["workflow_id"] for run in found["runs"])]
    names = {each["id"]: each["name"] for each in request.call_all("list_workflows", "workflows")}
    names |= {each: each for each in named if each and each not in names}
    return request.render("runs/list.html", found=found, filters=filters, names=names)


ROUTES = [get("/instances", list_page)]
