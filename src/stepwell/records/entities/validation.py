"""What is wrong with an entity's document, whatever records it holds."""

from collections.abc import Collection, Iterator

from stepwell.core.errors import Path, Problem
from stepwell.core.text import hint
from stepwell.records.entities.documents import EntityDocument, FieldDocument, Work
from stepwell.records.entities.model import TASK_ENTITY
from stepwell.records.types.base import NUMERIC, SYSTEM_FIELDS, TEXTUAL, TIMES, Field
from stepwell.records.types.values import ME, to_stored

_RESERVED = ("record_id", "version", *SYSTEM_FIELDS)
_SETTINGS = {"scale": "decimal", "options": "choice", "entity": "reference"}
_NAMING = (*TEXTUAL, *NUMERIC, *TIMES)


def entity_problems(document: EntityDocument, entity_keys: Collection[str]) -> Iterator[Problem]:
    if document.key == TASK_ENTITY:
        yield Problem(("key",), f"{TASK_ENTITY} is built in and cannot be changed; choose another key")
    fields: dict[str, Field] = {}
    for index, each in enumerate(document.fields):
        if each.name.lower() in map(str.lower, fields):
            yield Problem(("fields", index, "name"), f"there is already a field {each.name}; rename one")
        field = fields[each.name] = Field.of(each, index, each.name == document.key_field)
        faults = [*_setting_faults(each, [*entity_keys, document.key])] or [*_flag_faults(field)]
        yield from (Problem(("fields", index, key), message) for key, message in faults)
    yield from _use_problems(fields, ("key_field",), document.key_field, _NAMING)
    yield from _use_problems(fields, ("label_field",), document.label_field, _NAMING)
    if document.work:
        yield from _work_problems(fields, document.work)


def _setting_faults(field: FieldDocument, entity_keys: list[str]) -> Iterator[tuple[str, str]]:
    if field.name in _RESERVED:
        yield "name", f"every record already has {field.name}; choose another name"
    for key, owner in _SETTINGS.items():
        if field.type == owner and getattr(field, key) is None:
            yield key, f"is required for a field of type {owner}"
        elif field.type != owner and getattr(field, key) is not None:
            yield key, f"belongs to the type {owner}; remove it, or change the type"
    if field.options and len(set(field.options)) < len(field.options):
        yield "options", "lists an option twice"
    if field.entity and field.entity not in entity_keys:
        yield (
            "entity",
            f'there is no entity "{field.entity}"; save it first. {hint(field.entity, entity_keys)}',
        )


def _flag_faults(field: Field) -> Iterator[tuple[str, str]]:
    if field.type == "json" and (field.unique or field.indexed):
        yield "type", "a JSON field cannot be unique or indexed"
    if field.sensitive and field.unique:
        yield (
            "sensitive",
            f"{field.name} cannot also be unique or the key field: a clash would betray its values",
        )
    if field.sensitive and field.required and field.default in (None, "", ME):
        yield "sensitive", f"{field.name} is required, so it needs a default for those who cannot see it"
    if field.type == "reference" and field.default is not None:
        yield "default", "a reference cannot have a default"
    elif not (field.type == "person" and field.default == ME):
        try:
            to_stored(field, field.default)
        except ValueError as error:
            yield "default", str(error)


def _use_problems(
    fields: dict[str, Field], at: Path, name: str | None, types: tuple[str, ...]
) -> list[Problem]:
    if name is None:
        return []
    if name not in fields:
        return [Problem(at, f'there is no field "{name}". {hint(name, fields)}')]
    if fields[name].type not in types:
        return [Problem(at, f"{name} is of type {fields[name].type}; use one of {', '.join(types)}")]
    return []


def _work_problems(fields: dict[str, Field], work: Work) -> Iterator[Problem]:
    yield from _use_problems(fields, ("work", "assignee_field"), work.assignee_field, ("person", "email"))
    yield from _use_problems(fields, ("work", "due_field"), work.due_field, TIMES)
    types = ("choice", "text", "boolean", "integer")
    if problems := _use_problems(fields, ("work", "state_field"), work.state_field, types):
        yield from problems
        return
    for index, state in enumerate(work.done):
        try:
            if to_stored(fields[work.state_field], state) is None:
                yield Problem(("work", "done", index), "cannot be empty")
        except ValueError as error:
            yield Problem(("work", "done", index), str(error))
