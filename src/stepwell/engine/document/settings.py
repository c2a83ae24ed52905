"""The faults outside the steps: input, run name, starters, readers, subject, disclosures and triggers."""

from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from stepwell.cel.syntax import ExpressionError
from stepwell.core.clock import zone_names
from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import brief
from stepwell.core.messages import Message, joined, message_of
from stepwell.core.text import did_you_mean, nearest
from stepwell.engine.document.format import OnEvent, RecordCreated, RecordUpdated, Schedule, WorkflowDocument
from stepwell.engine.lint.draft import Doubt, Draft, no_such
from stepwell.engine.lint.references import (
    Moment,
    email_faults,
    object_schema_faults,
    spelling_faults,
    template_faults,
    trigger_condition_faults,
)
from stepwell.engine.values.bindings import Binding, Computed, TextBinding, bindings_in, compile_template
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import is_path
from stepwell.schemas.validation import output_problems

_EVENT_ROOTS = {"event": None}


def setting_faults(draft: Draft, document: WorkflowDocument) -> Iterator[Problem]:
    if document.input_schema is not None:
        yield from object_schema_faults(document.input_schema, ("input_schema",))
    if document.starters is not None:
        yield from draft.role_faults(document.starters.roles, ("starters", "roles"))
        yield from email_faults(document.starters.people, ("starters", "people"))
        if not document.starters.roles and not document.starters.people:
            fault = Message(
                "lint.starters", "names nobody. Give `roles` or `people`, or remove it to allow all"
            )
            yield Problem(("starters",), fault)
    if document.readers is not None:
        yield from draft.role_faults(document.readers.roles, ("readers", "roles"))
    if document.run_name is not None:
        yield from _name_faults(draft, TextBinding(document.run_name.text, at=("$text",)), ("run_name",))
    if document.subject is not None:
        yield from draft.entity_faults(document.subject.entity, ("subject", "entity"))
    for index, name in enumerate(document.discloses):
        yield from _disclosure_faults(draft, name, ("discloses", index))
    yield from _trigger_faults(draft, document)


def _trigger_faults(draft: Draft, document: WorkflowDocument) -> Iterator[Problem]:
    for index, trigger in enumerate(document.triggers):
        if isinstance(trigger, Schedule):
            yield from _schedule_faults(draft, trigger, ("triggers", index))
        elif isinstance(trigger, OnEvent):
            yield from _event_trigger_faults(draft, trigger, ("triggers", index))
        else:
            yield from _record_trigger_faults(draft, trigger, ("triggers", index))


def _name_faults(draft: Draft, name: TextBinding, at: Path) -> Iterator[Problem]:
    roots, place = {path[0] for path in name.reads()}, (*at, *name.at)
    if others := sorted(map(str, roots - {"input", "record"})):
        yield Problem.at(
            place,
            "lint.name_root",
            'a run is named from "input" and "record" only, not "{root}"',
            root=others[0],
        )
    elif "record" in roots and draft.discloses:
        yield Problem.at(
            place,
            "lint.name_discloses",
            'names go into mail and lists, so with `discloses` a run is named from "input" only',
        )
    else:
        yield from template_faults(draft, name, Moment(None), at)


def _disclosure_faults(draft: Draft, name: str, at: Path) -> Iterator[Problem]:
    key, _, field = name.partition(".")
    if not key or not field:
        fault = Message(
            "lint.disclose", 'expected "entity.field", such as "customer.phone", not {name}', name=brief(name)
        )
        yield Problem(at, fault)
    elif faults := [*draft.entity_faults(key, at), *draft.field_faults(key, field, at)]:
        yield from faults
    elif (entity := draft.entity(key)) and field not in entity.sensitive:
        fault = Message("lint.harmless", '"{name}" is not sensitive, so it need not be listed', name=name)
        yield Doubt(at, fault)


def _schedule_faults(draft: Draft, trigger: Schedule, at: Path) -> Iterator[Problem]:
    if fault := _cron_fault(trigger.cron):
        advice = Message("lint.cron", 'Give minute, hour, day, month and weekday, such as "30 9 * * MON-FRI"')
        yield Problem((*at, "cron"), joined(". ", [fault, advice]))
    if trigger.timezone not in zone_names():
        close = nearest(trigger.timezone, sorted(zone_names()))
        example = Message("lint.iana", 'Give an IANA name, such as "Europe/Berlin" or "UTC".')
        advice = did_you_mean(close) if close else example
        yield Problem((*at, "timezone"), no_such(Message("lint.zone", "time zone"), trigger.timezone, advice))
    if draft.subject_entity is not None:
        message = Message("lint.schedule", "a schedule has no record to run on. Remove it, or the `subject`")
        yield Problem((*at, "on"), message)
    if schema := draft.roots["input"]:
        yield from (fault.under(*at, "input") for fault in output_problems(schema, trigger.input))


def _cron_fault(cron: str) -> Message | None:
    if (count := len(cron.split())) != 5:
        return Message("lint.cron_fields", "expected five fields, not {count}", count=count)
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError) as error:
        return Message("lint.cron_field", "{reason}", reason=str(error).lower())
    except StopIteration:
        return Message("lint.cron_never", "this time never comes")
    return None


def _event_trigger_faults(draft: Draft, trigger: OnEvent, at: Path) -> Iterator[Problem]:
    yield from draft.target_faults("event", trigger.event, (*at, "event"))
    if draft.subject_entity is not None:
        yield Problem.at(
            (*at, "on"), "lint.event_subject", "an event has no record to run on. Remove it, or the `subject`"
        )
    if trigger.if_ is not None:
        yield from (Problem((*at, "if"), fault) for fault in CEL.faults(trigger.if_, _EVENT_ROOTS))
    if trigger.input is None:
        return
    template = compile_template(trigger.input, draft.form)
    yield from spelling_faults(draft, trigger.input, (*at, "input"))
    for binding in bindings_in(template):
        yield from (Problem((*at, "input", *binding.at), fault) for fault in _event_binding_faults(binding))
    if isinstance(template, dict):
        for name in (draft.roots["input"] or {}).get("required", ()):
            if name not in template:
                yield Problem.at((*at, "input", name), "lint.input_needs", "is required by `input_schema`")


def _event_binding_faults(binding: Binding) -> list[Message]:
    if not isinstance(binding, Computed):
        fault = Message("lint.event_path", 'expected a path into the payload, such as ["event", "id"]')
        return [fault for path in binding.reads() if not (is_path(list(path)) and path[0] == "event")]
    try:
        sources = binding.expressions()
    except ExpressionError as error:
        return [message_of(error)]
    return [fault for source in sources for fault in CEL.faults(source, _EVENT_ROOTS, is_condition=False)]


def _record_trigger_faults(
    draft: Draft, trigger: RecordCreated | RecordUpdated, at: Path
) -> Iterator[Problem]:
    if "record" not in draft.roots:
        fault = Message("lint.needs_single", '"{on}" needs a `subject` with arity "single"', on=trigger.on)
        yield Problem((*at, "on"), fault)
    if (schema := draft.roots["input"]) and output_problems(schema, {}):
        fault = Message(
            "lint.inputless", '"{on}" starts a run with no input, which `input_schema` refuses', on=trigger.on
        )
        yield Problem((*at, "on"), fault)
    if trigger.if_ is not None:
        yield from trigger_condition_faults(draft, trigger.if_, (*at, "if"))
    if isinstance(trigger, RecordUpdated) and draft.subject_entity:
        for index, name in enumerate(trigger.fields or ()):
            yield from draft.field_faults(draft.subject_entity, name, (*at, "fields", index))
