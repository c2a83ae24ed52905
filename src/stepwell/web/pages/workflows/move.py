"""Moving a workflow's runs to its current version, with a preview."""

from collections import Counter

from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.web.pages.workflows.view import page_values
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post


def preview_page(request: PageRequest) -> Response:
    chosen = {"workflow_id": request.path["id"], "after": request.query.get("after") or None}
    redo = request.query.getlist("redo")
    return _render(request, request.call("move_runs", **chosen, redo=redo, dry_run=True), redo)


def move(request: PageRequest) -> Response:
    form, redo = request.form, request.form.texts("redo")
    chosen = {"run_ids": form.texts("run_id"), "version_id": form.optional("version_id")}
    return _render(request, request.call("move_runs", **chosen, redo=redo), redo)


def _render(request: PageRequest, moved: JsonObject, redo: list[str]) -> Response:
    movable = [each for each in moved["runs"] if each["moved"]]
    affected = Counter(fate for run in movable for fate in {step["fate"] for step in run["steps"]})
    return request.render(
        "workflows/move.html", **page_values(request), **moved, redo=redo, movable=movable, affected=affected
    )


ROUTES = [get("/workflows/{id}/move", preview_page), post("/workflows/{id}/move", move, back=preview_page)]
