"""A run's history page."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import merge
from itertools import pairwise
from typing import cast

import sqlalchemy as sa

from stepwell.core.jsondata import JsonObject
from stepwell.engine.machine.entries import OfRound, Opened, address_of
from stepwell.engine.machine.step import Step
from stepwell.runs.headings import count, headings
from stepwell.runs.run import Run
from stepwell.runs.tables import history
from stepwell.web.pages.runs.frame import drawn_by, number_in, page_of
from stepwell.web.pages.runs.room import Room
from stepwell.web.request import PageRequest
from stepwell.web.thread import all_comments

_LINES_ON_A_PAGE = 200
_MOST_ABOUT_ITEMS = 40
_IS_SHOWN = history.c.kind != "listed"
_UNDRAWN = ("output", "given", "feedback")


@dataclass
class Line:
    entry: JsonObject
    """A comment, or an entry; only its heading unless `is_loaded`."""
    folded: int = 0
    """How many entries it stands for, if not just this one."""
    is_loaded: bool = False
    is_cut: bool = False
    step: Step | None = None
    tally: Counter[str] = field(default_factory=Counter)
    """If it ends a round with items: how many entries of each kind those have."""

    @property
    def action(self) -> str | None:
        """The label of the action that its output chose."""
        return self.step.choices.get(self.step.choice(self.entry.get("output")) or "") if self.step else None


@drawn_by("runs/history.html")
def history_page(request: PageRequest, run: Run) -> JsonObject:
    """Lists what happened, with each long stretch about items as one line.

    `unfold` names an entry, and shows every line from the page that has it. `entry` names one to load first.
    """
    room, unfolded = Room(), number_in(request, "unfold")
    listed = _IS_SHOWN if unfolded else history.c.item.is_(None)
    before = count(run, listed, history.c.seq < unfolded)
    page = page_of(request, count(run, listed), _LINES_ON_A_PAGE, before)
    found = headings(run, listed, skip=page.skip, most=_LINES_ON_A_PAGE + 1)
    after = found.pop() if len(found) > _LINES_ON_A_PAGE else None
    end = after["seq"] if after else run.state.length
    lines = list(map(Line, found) if unfolded else _with_items(run, found, end))
    _load(run, room, [each for each in lines if not each.folded], first=number_in(request, "entry"))
    times = found[0]["at"] if page.skip else None, after["at"] if after else None
    return {"page": page, "lines": partial(_with_comments, request, lines, *times), "lay_out": room.lay_out}


def _with_comments(
    request: PageRequest, lines: list[Line], since: str | None, until: str | None
) -> list[Line]:
    written = (
        Line({"kind": "comment", **each})
        for each in reversed(all_comments(request, request.path["id"]))
        if (since is None or each["at"] >= since) and (until is None or each["at"] < until)
    )
    return list(merge(lines, written, key=lambda line: line.entry["at"]))


def _with_items(run: Run, found: list[JsonObject], end: int) -> Iterator[Line]:
    """Yields some headings with what lies between them, which is all about items."""
    left = _LINES_ON_A_PAGE
    for heading, following in pairwise([*found, {"seq": end}]):
        yield Line(heading)
        if following["seq"] == heading["seq"] + 1:
            continue
        between = _IS_SHOWN, history.c.seq > heading["seq"], history.c.seq < following["seq"]
        stretch = headings(run, *between, most=_MOST_ABOUT_ITEMS + 1)
        if len(stretch) > min(_MOST_ABOUT_ITEMS, left):
            yield Line(stretch[0], folded=count(run, *between))
        else:
            left -= len(stretch)
            yield from map(Line, stretch)


def _load(run: Run, room: Room, lines: list[Line], first: int) -> None:
    """Loads the entries that there is room for. Openings come last: they say least, and can be largest."""
    for line in sorted(lines, key=lambda each: (each.entry["seq"] != first, each.entry["kind"] == "opened")):
        undrawn = (*_UNDRAWN, "files") if line.entry["kind"] == "opened" else _UNDRAWN
        if taken := room.take(run, [line.entry["seq"]], undrawn):
            line.entry, line.is_loaded, line.is_cut = taken.entries[0], True, taken.is_cut
    titled: dict[tuple[str, int], Step] = {}
    for line in (each for each in lines if "step_id" in each.entry):
        key = address_of(cast(OfRound, line.entry)), line.entry["round"]
        if "title" in line.entry:
            step = run.graph.at(key[0])
            titled[key] = replace(step, title=step.title_in(cast(Opened, line.entry)))
        line.step = titled.get(key) or run.graph.steps[line.entry["step_id"]]
    _tally(run, [each for each in lines if each.entry["kind"] in ("gathered", "given_up")])


def _tally(run: Run, endings: list[Line]) -> None:
    if not (by_round := {(each.entry["step_id"], each.entry["round"]): each for each in endings}):
        return
    about = history.c["step_id", "round", "kind"]
    query = sa.select(*about, sa.func.count().label("number")).where(
        history.c.run_id == run.id, history.c.item.is_not(None)
    )
    query = query.where(sa.tuple_(history.c.step_id, history.c.round).in_(list(by_round)))
    for row in run.ctx.db.execute(query.group_by(*about)):
        by_round[row.step_id, row.round].tally[row.kind] = row.number
