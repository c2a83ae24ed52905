"""Validates an entity's document, whatever records it holds."""

from collections.abc import Iterator, Mapping

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message, message_of
from stepwell.core.text import hint
from stepwell.records.entities.documents import EntityDocument, FieldDocument, Work
from stepwell.records.entities.model import Entity, build_field
from stepwell.records.types.base import ME, Field, Use
from stepwell.records.types.registry import SYSTEM_FIELDS, TYPES, misuse

_RESERVED = ("record_id", "version", *SYSTEM_FIELDS)


def entity_problems(document: EntityDocument, entities: Mapping[str, Entity]) -> Iterator[Problem]:
    if document.key in entities and entities[document.key].built_in:
        yield Problem.at(
            ("key",),
            "entities.built_in",
            "{key} is built in and cannot be changed; choose another key",
            key=document.key,
        )
    fields: dict[str, Field] = {}
    for index, each in enumerate(document.fields):
        if each.name.lower() in map(str.lower, fields):
            message = Message(
                "entities.field_twice", "there is already a field {name}; rename one", name=each.name
            )
            yield Problem(("fields", index, "name"), message)
        field = fields[each.name] = build_field(each, index, each.name == document.key_field)
        faults = [*_setting_faults(each, [*entities, document.key])] or [*_flag_faults(field)]
        yield from (Problem(("fields", index, key), message) for key, message in faults)
    yield from _use_problems(fields, ("key_field",), document.key_field, "name")
    yield from _use_problems(fields, ("label_field",), document.label_field, "name")
    if document.work:
        yield from _work_problems(fields, document.work)


def _setting_faults(field: FieldDocument, entity_keys: list[str]) -> Iterator[tuple[str, Message]]:
    if field.name in _RESERVED:
        message = Message(
            "entities.reserved_name", "every record already has {name}; choose another name", name=field.name
        )
        yield "name", message
    own = TYPES[field.type].setting
    if own and getattr(field, own) is None:
        message = Message(
            "entities.setting_required", "is required for a field of type {type}", type=field.type
        )
        yield own, message
    for other in TYPES.values():
        if other.setting and other.setting != own and getattr(field, other.setting) is not None:
            message = Message(
                "entities.setting_misplaced",
                "belongs to the type {type}; remove it, or change the type",
                type=other.name,
            )
            yield other.setting, message
    if field.options and len(set(field.options)) < len(field.options):
        yield "options", Message("entities.option_twice", "lists an option twice")
    if field.entity and field.entity not in entity_keys:
        message = Message(
            "entities.no_target",
            'there is no entity "{key}"; save it first. {hint}',
            key=field.entity,
            hint=hint(field.entity, entity_keys),
        )
        yield "entity", message


def _flag_faults(field: Field) -> Iterator[tuple[str, Message]]:
    if not field.type.operators and (field.unique or field.indexed):
        message = Message(
            "entities.not_indexable", "a {type} field cannot be unique or indexed", type=field.type.name
        )
        yield "type", message
    if field.sensitive and field.unique:
        message = Message(
            "entities.sensitive_unique",
            "{name} cannot also be unique or the key field: a clash would betray its values",
            name=field.name,
        )
        yield "sensitive", message
    if field.sensitive and field.required and field.default in (None, "", ME):
        message = Message(
            "entities.sensitive_required",
            "{name} is required, so it needs a default for those who cannot see it",
            name=field.name,
        )
        yield "sensitive", message
    if field.default is not None and field.type.no_default:
        yield "default", field.type.no_default
    elif not field.defaults_to_me:
        try:
            field.to_stored(field.default)
        except ValueError as error:
            yield "default", message_of(error)


def _use_problems(fields: dict[str, Field], at: Path, name: str | None, use: Use) -> list[Problem]:
    if name is None:
        return []
    if name not in fields:
        message = Message(
            "entities.no_field", 'there is no field "{name}". {hint}', name=name, hint=hint(name, fields)
        )
        return [Problem(at, message)]
    return [Problem(at, fault)] if (fault := misuse(fields[name], use)) else []


def _work_problems(fields: dict[str, Field], work: Work) -> Iterator[Problem]:
    yield from _use_problems(fields, ("work", "assignee_field"), work.assignee_field, "assignee")
    yield from _use_problems(fields, ("work", "due_field"), work.due_field, "time")
    if problems := _use_problems(fields, ("work", "state_field"), work.state_field, "state"):
        yield from problems
        return
    for index, state in enumerate(work.done):
        try:
            if fields[work.state_field].to_stored(state) is None:
                yield Problem.at(("work", "done", index), "entities.empty_state", "cannot be empty")
        except ValueError as error:
            yield Problem(("work", "done", index), message_of(error))
