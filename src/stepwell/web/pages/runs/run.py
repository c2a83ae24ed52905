"""One run: its graph and steps, its history and its evidence; cancelling and retrying it."""

from typing import Any

from starlette.responses import Response

from stepwell.core.clock import parse_time
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.document.compiler import compile_workflow
from stepwell.web.graph.diagram import diagram
from stepwell.web.pages.runs.timeline import timelines
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.wire.http import json_reply

_RECORDS_NAMED = 5


def run_page(request: PageRequest) -> Response:
    shared = _shared(request)
    tasks = {
        each.task_id
        for each in shared["timelines"].values()
        if each.task_id and _if_visible(request, "get_task", record_id=each.task_id)
    }
    return request.render(
        "runs/run.html", **shared, visible_tasks=tasks, diagram=diagram(shared["graph"], request.t)
    )


def history_page(request: PageRequest) -> Response:
    return request.render("runs/history.html", **_shared(request))


def _shared(request: PageRequest) -> dict[str, Any]:
    run = request.call("get_run_history", run_id=request.path["id"])
    workflow, started = compile_workflow(run["workflow"]), run["history"][0]
    records = (
        _if_visible(request, "get_record", record_id=each)
        for each in started.get("record_ids", ())[:_RECORDS_NAMED]
    )
    named = {"workflow_id": started["workflow_id"]}
    versions = _if_visible(request, "list_workflow_versions", **named, limit=1)
    version = versions and _if_visible(
        request, "describe_workflow", **named, version_id=started["version_id"]
    )
    return {
        "run": run,
        "document": workflow.document,
        "graph": workflow.graph,
        "timelines": timelines(workflow.graph, run),
        "records": list(filter(None, records)),
        "workflow_visible": versions is not None,
        "version_visible": version is not None,
        "seconds_between": _seconds_between,
    }


def _if_visible(request: PageRequest, operation: str, **arguments: Json) -> JsonObject | None:
    """Calls an operation, or returns None if the viewer may not see something that the run names."""
    try:
        return request.call(operation, **arguments)
    except Refusal as refusal:
        if refusal.code in ("NOT_FOUND", "FORBIDDEN"):
            return None
        raise


def _seconds_between(first: JsonObject, last: JsonObject) -> float:
    return (parse_time(last["at"]) - parse_time(first["at"])).total_seconds()


def evidence(request: PageRequest) -> Response:
    sealed = request.call("get_evidence", run_id=request.path["id"])
    name = f"evidence-{sealed['run_id']}.json"
    return json_reply(sealed, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def cancel(request: PageRequest) -> Response:
    run = request.call("cancel_run", run_id=request.path["id"], reason=request.form.optional("reason"))
    return request.redirect(run["link"], request.t("The run is cancelled."))


def retry(request: PageRequest) -> Response:
    run = request.call("retry_run", run_id=request.path["id"])
    return request.redirect(run["link"], request.t("Trying again."))


ROUTES = [
    get("/instances/{id}", run_page),
    get("/instances/{id}/history", history_page),
    get("/instances/{id}/evidence", evidence),
    post("/instances/{id}/cancel", cancel, back=run_page),
    post("/instances/{id}/retry", retry, back=run_page),
]
