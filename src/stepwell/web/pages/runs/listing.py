"""The list of runs."""

from datetime import date, datetime, time, timedelta

from starlette.responses import Response

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.web.forms import UNREADABLE_FILTER
from stepwell.web.request import PageRequest
from stepwell.web.routing import get

_FILTERS = (
    "query",
    "status",
    "workflow_id",
    "started_by",
    "person",
    "record_id",
    "batch_id",
    "parent_run_id",
)
_DAYS = ("from", "to")


def list_page(request: PageRequest) -> Response:
    filters = {name: value for name in (*_FILTERS, *_DAYS) if (value := request.query.get(name, "").strip())}
    children, cursor = "children" in request.query, request.query.get("cursor")
    found = request.call(
        "find_runs", **_arguments(request, filters), include_children=children, limit=50, cursor=cursor
    )
    named = [filters.get("workflow_id"), *(run["workflow_id"] for run in found["runs"])]
    names = {each["id"]: each["name"] for each in request.call_all("list_workflows", "workflows")}
    names |= {each: each for each in named if each and each not in names}
    return request.render("runs/list.html", found=found, filters=filters, children=children, names=names)


def _arguments(request: PageRequest, filters: dict[str, str]) -> JsonObject:
    """Words the form's filters for find_runs. Its days are the viewer's own, and both are included."""
    arguments: JsonObject = {name: value for name, value in filters.items() if name in _FILTERS}
    if filters.get("status") == "stuck":
        arguments |= {"status": None, "stuck": True}
    for name, argument, days in (("from", "started_after", 0), ("to", "started_before", 1)):
        if name in filters:
            try:
                day = date.fromisoformat(filters[name])
            except ValueError:
                raise Refusal("VALIDATION_ERROR", UNREADABLE_FILTER) from None
            # The ends of the calendar have no time in every zone, and no runs.
            day = min(max(day, date(1970, 1, 1)), date(9999, 1, 1)) + timedelta(days)
            arguments[argument] = datetime.combine(day, time(), request.locale.zone).isoformat()
    return arguments


ROUTES = [get("/instances", list_page)]
