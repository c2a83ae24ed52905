"""What all pages of a run have. templates/runs/frame.html draws it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from stepwell.core.clock import parse_time
from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.state import CLOSED
from stepwell.engine.values.marks import marked
from stepwell.operations.context import Context
from stepwell.runs import headings
from stepwell.runs.access import may_read, readable
from stepwell.runs.control import stuck_steps
from stepwell.runs.handlers import handler_of
from stepwell.runs.overview import overview
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.web.pages.runs.timeline import Round, rounds_in
from stepwell.web.request import PageRequest
from stepwell.web.routing import Handler

_Reader = Callable[[PageRequest, Run], JsonObject]
_RECORDS_NAMED = 5


def drawn_by(template: str) -> Callable[[_Reader], Handler]:
    """Makes a page of a function that reads its own values from the run that the address names.

    They may add to `run`. If it loads entries, they include the `lay_out` of the room that it used.
    """
    return lambda read: partial(_render, template, read)


def _render(template: str, read: _Reader, request: PageRequest) -> Response:
    def read_all(ctx: Context) -> JsonObject:
        run = readable(ctx, request.path["id"])
        own = read(request, run)
        return {**_of_run(run), **own, "run": {**overview(run), **own.get("run", {})}}

    # As a call, this comes first, so that someone who is over their rate costs nothing more.
    request.call("get_instance_status", instance_id=request.path["id"])
    values = request.services.read(read_all, request.caller)
    related = _related(request, values["run"], values["started"])
    return request.render(template, **values, **related, seconds_between=_seconds_between)


def _of_run(run: Run) -> JsonObject:
    status, stuck = run.state.status, stuck_steps(run)
    cancelling = headings.latest(run, history.c.kind == "cancelled", most=1) if status == "cancelled" else ()
    return {
        "document": run.workflow.document,
        "graph": run.graph,
        "started": marked(run.started),
        "ended": None if status == "running" else marked(run.entry(run.state.length - 1)),
        "cancelled": run.entry(cancelling[0]) if cancelling else None,
        "given_up": _given_up(run) if status == "failed" else [],
        "has_files": run.state.has_files,
        "is_in_doubt": any(handler_of(holder, step).is_in_doubt(holder, step) for holder, step in stuck),
        "parent": _parent(run),
        "children": run.workflow.child_ids and headings.count(run, history.c.kind == "child_started"),
        "seconds_between_updates": 2 + min(run.state.length // 500, 8) + len(run.graph.steps) // 100,
    }


def _given_up(run: Run) -> list[Round]:
    """Finds the items with which whole steps were given up."""
    steps = zip(run.graph.steps.values(), run.state.phases, strict=True)
    closed = history.c.step_id.in_([step.id for step, phase in steps if step.spreads and phase == CLOSED])
    return [
        next(item for item in round_.items if item.state == "failed")
        for round_ in rounds_in(run, headings.last_of_each_kind(run, closed, headings.in_last_rounds(run, 1)))
        if "given_up" in round_.positions
    ]


def _parent(run: Run) -> JsonObject | None:
    """Describes the step that started a child, unless the viewer reads only the child."""
    where = run.started.get("parent")
    parent = Run.load(run.ctx, where["run_id"]) if where else None
    if not (where and parent and may_read(run.ctx.caller, parent)):
        return None
    return {**where, "name": parent.row["name"], "title": parent.graph.steps[where["step_id"]].title}


def _related(request: PageRequest, run: JsonObject, started: JsonObject) -> JsonObject:
    """Looks up what the run names, as far as the viewer may see it."""
    record_ids = started.get("record_ids", ())[:_RECORDS_NAMED]
    records = (request.call_if_visible("get_record", record_id=each) for each in record_ids)
    named, batch_id = {"workflow_id": started["workflow_id"]}, run["batch_id"]
    versions = request.call_if_visible("list_workflow_versions", **named, limit=1)
    version = versions and request.call_if_visible(
        "describe_workflow", **named, version_id=started["version_id"]
    )
    latest = request.call("list_comments", run_id=run["run_id"], limit=1)["comments"]
    return {
        "records": list(filter(None, records)),
        "batch_visible": batch_id and request.call_if_visible("get_batch", batch_id=batch_id),
        "workflow_visible": versions is not None,
        "version_visible": version is not None,
        "comment_count": latest[0]["number"] if latest else 0,
    }


def _seconds_between(first: JsonObject, last: JsonObject) -> float:
    return (parse_time(last["at"]) - parse_time(first["at"])).total_seconds()


class Page(NamedTuple):
    number: int
    last: int
    skip: int
    """How many rows come before it."""


def page_of(request: PageRequest, rows: int, size: int, around: int) -> Page:
    """Finds the page that the address names, or else the one with the row at `around`."""
    last = max(math.ceil(rows / size), 1)
    number = min(number_in(request, "page") or max(around, 0) // size + 1, last)
    return Page(number, last, (number - 1) * size)


def number_in(request: PageRequest, name: str) -> int:
    """Reads a whole number from the address. Anything else counts as 0."""
    text = request.query.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0
