"""What has become, in a new successor, of each step that its predecessors had reached."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from stepwell.core.errors import Refusal
from stepwell.engine.machine.entries import Admitted, Resumed, address, address_of
from stepwell.engine.machine.state import PENDING
from stepwell.engine.machine.step import Step
from stepwell.runs.answering import admit, done_by_target
from stepwell.runs.attachments import in_run, places_under
from stepwell.runs.handlers import handler_of
from stepwell.runs.run import Run
from stepwell.successors.predecessors import Predecessors, has_acted_in

Fate = Literal["carried", "asked_again", "stuck", "read_again", "checked_again", "open", "later", "left_out"]
_HAS_ACTED = "it has acted"


class StepFate(TypedDict):
    step_id: str
    title: str
    fate: Fate
    items: NotRequired[int]
    """How many of the step's items it holds for."""
    reason: NotRequired[str]


def assume_same_readings(run: Run) -> None:
    """Answers the tools that only read as they answered before, so that a preview can see past them."""
    tried = set[int]()
    while step := next(_untried_readings(run, tried), None):
        tried.add(run.state.open[step.address])
        if (found := run.shared(Predecessors).answers_to(step)) and not run.has_done_enough:
            answer, find = cast(Admitted, found.answers[0]), in_run(cast(Run, found.past))
            attached = places_under(answer, "output")
            with suppress(Refusal):
                admit(run, step, answer["output"], done_by_target(step), find, attached)


def _untried_readings(run: Run, tried: set[int]) -> Iterator[Step]:
    """Yields the open steps that only read, but for those whose openings are at the positions `tried`."""
    for step in run.open_steps():
        if run.state.open[step.address] not in tried and handler_of(run, step).only_reads(run, step):
            yield step


def fates(run: Run) -> list[StepFate]:
    """Sums up a successor that has just started, a step at a time."""
    found: list[StepFate] = []
    steps = dict(run.graph.steps)
    for past in run.predecessors:
        steps |= {key: each for key, each in past.graph.steps.items() if key not in steps}
    for step in steps.values():
        for (fate, reason), count in Counter(_fates_of(run, step)).items():
            row: StepFate = {"step_id": step.id, "title": step.title, "fate": fate}
            if _has_listed(run, step):
                row["items"] = count
            if reason:
                row["reason"] = reason
            found.append(row)
    return found


def _fates_of(run: Run, step: Step) -> Iterator[tuple[Fate, str | None]]:
    index = run.graph.order.get(step.id)
    by_address: dict[str, tuple[Fate, str | None]] = {}
    for entry in run.of_kinds(("admitted", "woke", "resumed"), step.id):
        if entry["kind"] == "resumed":
            by_address[address_of(entry)] = _resumed(run, entry), entry.get("reason")
        elif "carried" in entry or entry["kind"] == "woke":
            by_address[address_of(entry)] = "carried", None
    yield from by_address.values()
    if _has_listed(run, step):
        for at, has_acted in run.shared(Predecessors).items_done(step):
            if address(step.id, at) not in by_address:
                is_ahead = at is not None and step.id in run.state.open
                yield "later" if is_ahead else "left_out", _HAS_ACTED if has_acted else None
        return
    is_undecided = step.id in run.state.carrying
    stood, has_acted = (False, False) if by_address else _done_before(run, step.id)
    if is_undecided or stood or has_acted:
        is_ahead = index is not None and run.state.status == "running" and run.state.phases[index] == PENDING
        yield "later" if is_undecided or is_ahead else "left_out", _HAS_ACTED if has_acted else None


def _has_listed(run: Run, step: Step) -> bool:
    return step.spreads and step.id in run.graph.steps and run.round_of(step.id) > 0


def _resumed(run: Run, entry: Resumed) -> Fate:
    step = run.graph.at(address_of(entry))
    if entry.get("held"):
        return "stuck" if "reason" in entry else "checked_again"
    if run.ctx.services.step_handlers[step.kind].only_reads(run, step):
        return "read_again"
    return "asked_again" if "reason" in entry else "open"


def _done_before(run: Run, step_id: str) -> tuple[bool, bool]:
    """Tells whether a step stood in the last predecessor, and whether it has acted in any."""
    having = [past for past in run.predecessors if step_id in past.graph.steps]
    last = run.predecessors[0]
    stood = (
        last in having and "admitted" in last.graph.steps[step_id].events and step_id in last.scope()["steps"]
    )
    return stood, any(has_acted_in(past, past.graph.steps[step_id]) for past in having)
