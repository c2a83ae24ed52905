"""One run: its graph, steps and items, its history, report and evidence; cancelling and retrying it.

A page is read in one transaction, and loads only the entries that it has room to show.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import cast

import sqlalchemy as sa
from starlette.responses import Response

from stepwell.core import clock, limits
from stepwell.core.errors import Refusal, not_found
from stepwell.core.jsondata import JsonObject
from stepwell.engine.evidence.carrying import signature_in
from stepwell.engine.machine.entries import Entry, Signed
from stepwell.files.holds import Holder, is_by
from stepwell.files.store import find_files
from stepwell.files.tables import holds
from stepwell.runs import headings
from stepwell.runs.markdown import markdown_texts
from stepwell.runs.overview import steps_overview
from stepwell.runs.progress import edges_taken
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.tasks.tables import tasks
from stepwell.tasks.task import can_see
from stepwell.web.graph.diagram import diagram
from stepwell.web.pages.runs.frame import drawn_by, number_in, page_of
from stepwell.web.pages.runs.history import history_page
from stepwell.web.pages.runs.room import Room
from stepwell.web.pages.runs.timeline import Round, StepTimeline, by_need, rounds_in, timelines
from stepwell.web.request import PageRequest
from stepwell.web.routing import PageRoute, get, post
from stepwell.web.thread import open_thread
from stepwell.wire.http import json_reply

_ITEMS_ON_A_PAGE = 25
_ROUNDS_ON_A_PAGE = 5
_ROUNDS_IN_A_REPORT = 20
_SIGNATURES_IN_A_REPORT = 1000
_OPENINGS_SEARCHED = 50


@drawn_by("runs/run.html")
def run_page(request: PageRequest, run: Run) -> JsonObject:
    room = Room()
    steps = _steps(run, _ROUNDS_ON_A_PAGE)
    shown = _load(run, room, by_need(steps["timelines"]))
    steps["run"]["edges_taken"] = _edges_taken(run, room, shown["loaded"])
    return {**steps, **shown, "diagram": diagram(run.graph, request.t)}


@drawn_by("runs/items.html")
def items_page(request: PageRequest, run: Run) -> JsonObject:
    """Lists the items of one round of a step. With `item`, it turns to that one's page."""
    room, state, chosen = Room(), request.query.get("state"), number_in(request, "item")
    steps = _steps(run)
    round_ = _named_round(request, run, steps["timelines"])
    if not round_.step.spreads:
        raise _no_such_step()
    matching = [item for item in round_.items if state in (None, item.state)]
    page = page_of(request, len(matching), _ITEMS_ON_A_PAGE, around=chosen - 1)
    items = matching[page.skip : page.skip + _ITEMS_ON_A_PAGE]
    shown = _load(run, room, sorted(items, key=lambda item: item.step.index != chosen - 1))
    return {**steps, **shown, "round": round_, "state": state, "chosen": chosen, "items": items, "page": page}


@drawn_by("runs/round.html")
def round_page(request: PageRequest, run: Run) -> JsonObject:
    """Shows one round of a step, or with `item` of one of its items. With `whole`, nothing of it is cut."""
    room = Room.for_one_whole_round() if "whole" in request.query else Room()
    item = number_in(request, "item")
    steps = _steps(run)
    whole = _named_round(request, run, steps["timelines"])
    if item > len(whole.items):
        raise _no_such_step()
    round_, timeline = whole.items[item - 1] if item else whole, steps["timelines"][whole.step.id]
    chosen = {"round": round_, "whole": whole, "timeline": timeline, "stands": whole is timeline.current}
    return {**steps, **_load(run, room, [round_]), **chosen}


@drawn_by("runs/comments.html")
def comments_page(request: PageRequest, run: Run) -> JsonObject:
    return {"open_thread": partial(open_thread, request, run_id=request.path["id"])}


@drawn_by("runs/report.html")
def report_page(request: PageRequest, run: Run) -> JsonObject:
    room = Room.for_report()
    steps = _steps(run, _ROUNDS_IN_A_REPORT)
    shown = _load(run, room, by_need(steps["timelines"], all_items=True))
    held = sa.select(holds.c.file_id).where(is_by(Holder("run", run.id))).order_by(holds.c.file_id)
    file_ids = run.ctx.db.scalars(held.limit(limits.ATTACHMENTS + 1)).all()
    carries_one = history.c.kind.in_(("admitted", "voted")) & history.c.entry.contains('"signed":"')
    has_one = (history.c.kind == "signed") | (carries_one if run.state.is_successor else sa.false())
    signed = headings.latest(run, has_one, most=_SIGNATURES_IN_A_REPORT + 1)
    return {
        **steps,
        **shown,
        "attached": [file for _, file in sorted(find_files(run.ctx, file_ids).items())],
        "signatures": _signatures(run, signed, steps["timelines"]),
        "is_abridged": room.is_short
        or any(each.left_out for each in steps["timelines"].values())
        or len(file_ids) > limits.ATTACHMENTS
        or len(signed) > _SIGNATURES_IN_A_REPORT,
        "head": run.row["head"],
        "now": clock.now(),
        "is_unabridged": True,
    }


def _steps(run: Run, rounds: int = 2) -> JsonObject:
    """Gives what the templates of steps need, with each step's last few rounds, none of them loaded."""
    listed = headings.last_of_each_kind(run, headings.in_last_rounds(run, rounds))
    overview = steps_overview(run, cast(list[Entry], listed))
    return {
        "run": dict(overview),
        "timelines": timelines(run, listed, overview["steps"]),
        "markdown_texts": markdown_texts(run),
    }


def _load(run: Run, room: Room, rounds: Iterable[Round]) -> JsonObject:
    """Loads those of some rounds that there is room for, and finds which of their tasks the viewer sees."""
    loaded = []
    for round_ in dict.fromkeys(rounds):
        round_.load(run, room)
        loaded += [round_] if round_.is_loaded else []
    ids = {each.task_id for each in loaded} | {
        inside["task_id"] for each in loaded for inside in each.in_child
    }
    columns = tasks.c["id", "account_id", "holder_id", "audience", "barred", "status", "votes_needed"]
    rows = run.ctx.db.execute(sa.select(*columns).where(tasks.c.id.in_(ids - {None}))).all()
    visible = {row.id for row in rows if can_see(run.ctx, row._asdict())}
    return {"loaded": loaded, "visible_tasks": visible, "lay_out": room.lay_out}


def _edges_taken(run: Run, room: Room, loaded: list[Round]) -> list[int]:
    """Finds the loops that were taken in the rounds that are shown, and in a few before those."""
    openings: list[Entry] = [each.opened for each in loaded if each.opened]
    untaken = set(run.graph.loops).difference(edges_taken(run, openings))
    targets = history.c.step_id.in_({run.graph.edges[index].target for index in untaken})
    where = targets, history.c.kind == "opened", history.c.item.is_(None)
    unseen = replace(room, drawn_bytes=Room.drawn_bytes)
    for seq in headings.latest(run, *where, most=_OPENINGS_SEARCHED) if untaken else ():
        if taken := unseen.take(run, [seq], undrawn=("given", "feedback")):
            openings += cast(list[Entry], taken.entries)
    return edges_taken(run, openings)


def _named_round(request: PageRequest, run: Run, steps: dict[str, StepTimeline]) -> Round:
    """Finds the `round` of the `step` that the address names: by default, its last."""
    timeline = steps.get(request.query.get("step", ""))
    if timeline is None or timeline.last is None:
        raise _no_such_step()
    if (number := number_in(request, "round") or timeline.last.number) in timeline.rounds:
        return timeline.rounds[number]
    this = history.c.step_id == timeline.step.id, history.c.round == number
    for round_ in rounds_in(run, headings.last_of_each_kind(run, *this)):
        return round_
    raise _no_such_step()


def _no_such_step() -> Refusal:
    return not_found("step", "The run's page lists its steps.")


def _signatures(
    run: Run, positions: list[int], steps: dict[str, StepTimeline]
) -> list[tuple[Signed, Round, bool]]:
    """Gives each signature, oldest first, with its round or item and whether that stands."""
    found = []
    for signed in filter(
        None, (signature_in(each, run.graph) for each in run.entries(history.c.seq.in_(positions)))
    ):
        timeline = steps[signed["step_id"]]
        whole = timeline.rounds.get(signed["round"]) or Round(timeline.step, signed["round"])
        round_ = whole.items[signed["index"]] if whole.items else whole
        found.append((signed, round_, whole is timeline.current))
    return found


def evidence(request: PageRequest) -> Response:
    sealed = request.call("get_evidence", run_id=request.path["id"])
    name = f"evidence-{sealed['run_id']}.json"
    return json_reply(sealed, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def evidence_with_files(request: PageRequest) -> Response:
    return request.download("export_evidence", run_id=request.path["id"])


def cancel(request: PageRequest) -> Response:
    run = request.call("cancel_run", run_id=request.path["id"], reason=request.form.optional("reason"))
    return request.redirect(run["link"], request.t("The run is cancelled."))


def retry(request: PageRequest) -> Response:
    run = request.call("retry_run", run_id=request.path["id"])
    return request.redirect(run["link"], request.t("Trying again."))


ROUTES = [
    get("/instances/{id}", run_page),
    get("/instances/{id}/items", items_page),
    get("/instances/{id}/round", round_page),
    get("/instances/{id}/history", history_page),
    get("/instances/{id}/comments", comments_page),
    get("/instances/{id}/evidence", evidence),
    PageRoute("GET", "/instances/{id}/evidence.zip", evidence_with_files, works_on_file=True),
    get("/instances/{id}/report", report_page),
    post("/instances/{id}/cancel", cancel, back=run_page),
    post("/instances/{id}/retry", retry, back=run_page),
]
