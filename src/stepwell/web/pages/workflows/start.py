"""The start form."""

from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.web.pages.workflows.view import page_values
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.schema_form import Field, draw_form, read_form

_RECORDS_OFFERED = 20


def start_page(request: PageRequest) -> Response:
    asked = request.call("get_workflow_form", workflow_id=request.path["id"])
    subject = asked.get("subject")
    return request.render(
        "workflows/start.html",
        **page_values(request, asked["version_id"]),
        subject=subject,
        asked=asked,
        offered=_records(request, subject["entity"]) if subject and subject["arity"] == "single" else None,
        fields=start_form(request, request.path["id"], asked),
    )


def start_form(request: PageRequest, workflow_id: str, asked: JsonObject) -> Field | None:
    """Draws the form that get_workflow_form gave, if the workflow has one."""
    if not asked["has_start_form"]:
        return None
    about = request.call("describe_workflow", workflow_id=workflow_id, version_id=asked["version_id"])
    return draw_form(request, "input", asked["input_schema"], format=about["workflow"].get("format", 1))


def _records(request: PageRequest, entity: str) -> JsonObject:
    """Finds the record that the link names, or some to choose from."""
    if record_id := request.query.get("record_id"):
        record = request.call("get_record", record_id=record_id)
        return {"entity_name": record["entity_name"], "records": [record], "complete": True}
    search = request.query.get("search", "").strip()
    filter = {"search": search} if search else None
    return request.call("search_records", entity_id=entity, filter=filter, limit=_RECORDS_OFFERED)


def start(request: PageRequest) -> Response:
    asked = request.call("get_workflow_form", workflow_id=request.path["id"])
    run = request.call(
        "start_workflow",
        workflow_id=request.path["id"],
        input=read_form(request, "input", asked["input_schema"]) if asked["has_start_form"] else None,
        **{name: request.form.optional(name) for name in ("record_id", "name", "version_id")},
    )
    return request.redirect(run["link"])


ROUTES = [get("/workflows/{id}/start", start_page), post("/workflows/{id}/start", start, back=start_page)]
