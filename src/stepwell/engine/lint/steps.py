"""The faults within each step."""

from collections.abc import Iterator

from stepwell.core.clock import parse_time
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.bindings import Binding, as_binding
from stepwell.engine.graph import Step
from stepwell.engine.lint.draft import Doubt, Draft, Places, unknown
from stepwell.engine.lint.known import Known
from stepwell.engine.lint.reading import (
    Moment,
    condition_faults,
    output_faults,
    path_faults,
    spelling_faults,
    template_faults,
)
from stepwell.engine.lint.tasks import task_faults
from stepwell.engine.lint.tools import tool_faults
from stepwell.schemas.validation import accepts_anything, schema_faults

MAX_OPENINGS = 20_000


def step_faults(draft: Draft) -> Iterator[Problem]:
    yield from _list_faults(draft)
    checked = {step.subject for step in draft.graph.steps.values()}
    for step in draft.graph.steps.values():
        places = draft.places(step)
        yield from _faults(draft, step, places)
        if step.kind in ("ai", "agent") and step.id not in checked and _takes_anything(step, places, draft):
            yield Doubt(places.submit, "any output would pass. Declare and require its keys, or add checks")


def object_schema_faults(schema: JsonObject, at: Path, *, type_required: bool = True) -> Iterator[Problem]:
    if faults := schema_faults(schema):
        yield from (fault.under(*at) for fault in faults)
    elif schema.get("type", None if type_required else "object") != "object":
        yield Problem((*at, "type"), 'must be "object". Put the value under a key in "properties"')


def _list_faults(draft: Draft) -> Iterator[Problem]:
    first: dict[str, int] = {}
    for index, step in enumerate(draft.written):
        if first.setdefault(step.id, index) != index:
            message = f'"{step.id}" is already the id of steps[{first[step.id]}]. Give each step its own'
            yield Problem((*draft.steps_at, index, "id"), message)
    if (openings := sum(step.max_rounds for step in draft.written)) > MAX_OPENINGS:
        message = f"their `max_rounds` add up to {openings:,}, and the limit is {MAX_OPENINGS:,}. Lower some"
        yield Problem(draft.steps_at, message)


def _takes_anything(step: Step, places: Places, draft: Draft) -> bool:
    sound = step.submit is not None and not schema_faults(step.submit)
    return sound and places.rules not in draft.stand_ins and accepts_anything(step.submit)


def _faults(draft: Draft, step: Step, places: Places) -> Iterator[Problem]:
    moment = _moment(draft, step)
    if step.condition is not None:
        yield from condition_faults(draft, step.condition, moment, (*places.step, "if"))
    if step.kind == "check":
        yield from _check_faults(draft, step, moment, places)
    elif step.kind == "wait":
        yield from _until_faults(draft, step.wait_until, moment, (*places.config, "until"))
    elif step.kind == "tool":
        yield from tool_faults(draft, step, places)
        yield from (fault.under(*places.submit) for fault in schema_faults(step.submit or {}))
    elif step.submit is not None:
        yield from object_schema_faults(step.submit, places.submit, type_required=step.human is None)
    if step.kind == "agent" and draft.known:
        yield from _agent_faults(draft.known, step.target or "", places.target)
    if step.human is not None:
        yield from task_faults(draft, step, step.human, places)
    if step.given:
        yield from _given_faults(draft, step, moment, places)


def _agent_faults(known: Known, agent: str, at: Path) -> Iterator[Problem]:
    if agent not in (agents := known.agent_ids()):
        yield unknown(at, "agent", agent, agents)
    elif reason := known.may_not_call("agent", agent):
        yield Problem(at, reason)


def _moment(draft: Draft, step: Step) -> Moment:
    if step.subject is not None and step.id in draft.graph.gate_ids:
        return Moment(step.subject, finished=True, this=step.subject)
    return Moment(step.id, this=step.subject)


def _check_faults(draft: Draft, step: Step, moment: Moment, places: Places) -> Iterator[Problem]:
    if step.subject is not None and draft.document.form == "graph":
        yield from _subject_faults(draft, step.id, step.subject, moment, (*places.config, "subject"))
    for index, rule in enumerate(step.rules):
        for key, source in rule.expressions():
            yield from condition_faults(draft, source, moment, (*places.rules, index, key))
        for within, path in rule.paths():
            yield from path_faults(draft, path, moment, (*places.rules, index, *within))


def _subject_faults(draft: Draft, check: str, subject: str, moment: Moment, at: Path) -> Iterator[Problem]:
    if faults := list(output_faults(draft, subject, moment, at)):
        yield from faults
    elif draft.edges_are_whole and not draft.order.awaits(check, subject):
        # With no edge at all it runs at the start, so it can never fail.
        finding = Doubt if draft.graph.forward_in[check] else Problem
        message = f'this check can run before "{subject}" has an output, and then passes'
        yield finding(at, f'{message}. Add an "always" edge from "{subject}"')


def _until_faults(draft: Draft, until: Json, moment: Moment, at: Path) -> Iterator[Problem]:
    if isinstance(until, Binding) and not until.take_all:
        yield from template_faults(draft, until, moment, at)
    elif until is not None:
        try:
            parse_time(until if isinstance(until, str) else "")
        except ValueError as error:
            yield Problem(at, f'{error}, or {{"$kind": "binding", "values": path}}')


def _given_faults(draft: Draft, step: Step, moment: Moment, places: Places) -> Iterator[Problem]:
    written = draft.written_at(places.given)
    if step.kind == "tool":
        yield from spelling_faults(draft, written, places.given)
    elif as_binding(written, draft.document.form):
        yield Problem(places.given, 'each value needs a name: {"some name": binding}')
    else:
        yield from spelling_faults(
            draft, {key: written[key] for key in written if key in step.given}, places.given
        )
    yield from template_faults(draft, step.given, moment, places.given)
