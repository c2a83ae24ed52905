"""What an assistant already has of a run: what it sent, and what its earlier steps were given."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import cast

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json
from stepwell.core.repeats import Known, is_large
from stepwell.engine.machine.entries import Actor, Admitted, Opened
from stepwell.runs.run import Run
from stepwell.runs.tables import history

# These bound the work, so that a submit costs no more late in a long run. Older values are given again.
_LAST_ENTRIES = 1000
_LAST_VALUES = 100
_MOST_WEIGHT = 2 * limits.MIB


def repeats_in_step(run: Run, step: Mapping[str, Json]) -> list[Path]:
    """Finds what the view of an open step repeats. It looks into the history only for a large value."""
    large = [key for key in ("given", "feedback") if is_large(step[key])]
    if not large or run.ctx.caller.channel != "mcp":
        return []
    known = _known(run)
    return [path for key in large for path in known.repeats_in(step[key], ("step", key))]


def repeats_in_data(run: Run, view: Mapping[str, Json], also_known: Json = None) -> list[Path]:
    """Finds what a view repeats in the run's input and outputs."""
    if run.ctx.caller.channel != "mcp":
        return []
    values = {(key,): view[key] for key in ("input", "output") if is_large(view.get(key))}
    outputs: dict[Path, Json] = {("result", key): each for key, each in (view["result"] or {}).items()}
    outputs |= {
        ("admitted", at, "output"): each["output"] for at, each in enumerate(view.get("admitted", ()))
    }
    outputs = {path: each for path, each in outputs.items() if is_large(each)}
    if not (values or outputs):
        return []
    (known := _known(run)).add(also_known)
    return [
        *(path for at, each in values.items() for path in known.repeats_in(each, at)),
        *(path for path, each in outputs.items() if known.has_much_of(each)),
    ]


def _known(run: Run) -> Known:
    known = Known()
    for value in islice(_seen_values(run), _LAST_VALUES):
        known.add(value)
        if known.weight > _MOST_WEIGHT:
            break
    return known


def _seen_values(run: Run) -> Iterator[Json]:
    root = run.lineage[-1]
    if _is_callers(root, root.started) and root.started.keys().isdisjoint(("trigger", "retry", "continues")):
        yield root.started["input"]
    for each in run.lineage:
        yield from _seen_in_steps(each)


def _seen_in_steps(run: Run) -> Iterator[Json]:
    """Yields what the caller was given and answered the last time that they did each step, newest first."""
    own = [step.id for step in run.graph.steps.values() if step.by_starter]
    query = sa.select(*history.c["seq", "kind", "step_id", "round", "item"]).where(
        history.c.run_id == run.id,
        history.c.seq >= run.state.length - _LAST_ENTRIES,
        history.c.kind.in_(("opened", "admitted")),
        history.c.step_id.in_(own),
    )
    rows = run.ctx.db.execute(query.order_by(history.c.seq.desc())).all()
    opened = {(row.step_id, row.round, row.item): row.seq for row in rows if row.kind == "opened"}
    done = set[str]()
    for row in rows:
        if row.kind != "admitted" or row.step_id in done:
            continue
        done.add(row.step_id)
        if not _is_callers(run, answer := cast(Admitted, run.entry(row.seq))):
            continue
        yield answer["output"]
        if (gathered := run.state.answers[run.graph.order[row.step_id]]) > row.seq:
            yield run.output(gathered)
        if seq := opened.get((row.step_id, row.round, row.item)):
            yield cast(Opened, run.entry(seq)).get("given")


def _is_callers(run: Run, entry: Actor) -> bool:
    """Tells whether the caller's assistant sent an entry, to this very run."""
    return (entry.get("by"), entry.get("channel")) == (run.ctx.caller.label, "mcp") and "carried" not in entry
