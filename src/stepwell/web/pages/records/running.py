"""Running a workflow on the ticked records, or on all that match."""

from starlette.responses import Response

from stepwell.core.jsondata import loads
from stepwell.web.pages.records import selection
from stepwell.web.pages.records.selection import Entity
from stepwell.web.pages.workflows.start import start_form
from stepwell.web.record_fields import label_of_record
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.schema_form import read_form

_RECORDS_NAMED = 50


def run_page(request: PageRequest) -> Response:
    entity, ticked = Entity.of(request, request.path["entity"]), request.query.getlist("record_id")
    found = entity.search(request, selection.selected(request, entity), limit=1)
    workflows = request.call_all("list_workflows", "workflows", subject=entity.key)
    named = (each for each in workflows if len(workflows) == 1 or each["id"] == request.query.get("workflow"))
    chosen = next(named, None)
    asked = chosen and request.call("get_workflow_form", workflow_id=chosen["id"])
    search = selection.asked_search(request)
    shown = selection.asked_filter(request) | ({"search": search} if search else {})
    return request.render(
        "records/run.html",
        entity=entity,
        ticked=ticked,
        named=[label_of_record(request, each) for each in list(dict.fromkeys(ticked))[:_RECORDS_NAMED]],
        count=len(set(ticked)) or found["total"],
        too_many=found["total_capped"] and not ticked,
        clauses=[clause for clause, _ in selection.clauses(request, entity, shown)],
        table_url=selection.table_url(entity.key, shown),
        workflows=workflows,
        chosen=chosen,
        asked=asked,
        fields=start_form(request, chosen["id"], asked) if chosen and asked else None,
    )


def run(request: PageRequest) -> Response:
    entity, ticked = Entity.of(request, request.path["entity"]), request.query.getlist("record_id")
    workflow_id = request.form.text("workflow_id")
    asked = request.call("get_workflow_form", workflow_id=workflow_id)
    batch = request.call(
        "batch_run_workflow",
        workflow_id=workflow_id,
        record_ids=ticked or None,
        filter=None if ticked else selection.selected(request, entity),
        expected_count=loads(request.form.text("expected_count") or "null", "the form"),
        input=read_form(request, "input", asked["input_schema"]) if asked["has_start_form"] else None,
    )
    return request.redirect(batch["link"])


ROUTES = [get("/entities/{entity}/run", run_page), post("/entities/{entity}/run", run, back=run_page)]
