"""The operations that save and delete an entity."""

from collections.abc import Iterator

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.errors import Problem, Refusal, conflict, forbidden, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted, dependents, require_unused
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.operations.texts import Editable, forget_texts, only_version
from stepwell.operations.warnings import Strict, Warned, warn
from stepwell.records.access.rights import Rights
from stepwell.records.access.roles import grant_problems
from stepwell.records.entities import batches, storage, tables
from stepwell.records.entities.documents import EntityDocument
from stepwell.records.entities.model import Entity, current_model, model_changed, model_to_change
from stepwell.records.entities.validation import entity_problems
from stepwell.records.write.migration import lost_histories, migrate_before_commit, scan, store_entity

DELETE_HISTORY = "records.delete_history"


class SaveEntity(Shape):
    entity: EntityDocument
    replaces: Replaces = None
    strict: Strict = False


class SavedEntity(Warned):
    entity_id: str
    key: str
    changed: bool


@operation("POST /entities", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def save_entity(ctx: Context, args: SaveEntity) -> SavedEntity:
    """Define a kind of record, or replace the definition that has this key. Send every field: get_entity
    gives the saved definition. A change that would lose or invalidate stored values is refused. Confirm with
    your user first."""
    document, model = args.entity, model_to_change(ctx)
    if problems := [each.under("entity") for each in entity_problems(document, model.entities)]:
        raise invalid("the entity", problems)
    old = model.entities.get(document.key)
    require_unchanged(args.replaces, old.document.as_json() if old else {})
    if old and old.document.model_dump_json() == document.model_dump_json():
        migrate_before_commit(old)
        return {"entity_id": old.id, "key": old.key, "changed": False}
    warnings = list(_warnings(ctx, old, document)) if old else []
    model = store_entity(ctx, old, document)
    _require_working_grants(Rights.of(ctx), document.key)
    entity_id = model.entities[document.key].id
    return {"entity_id": entity_id, "key": document.key, "changed": True, **warn(warnings, args.strict)}


def _warnings(ctx: Context, old: Entity, document: EntityDocument) -> Iterator[Problem]:
    yield from lost_histories(ctx, old, document)
    for name in sorted(old.fields.keys() - {each.name for each in document.fields}):
        for each in dependents(ctx, "entity", old.key, name):
            yield Problem.at(
                ("entity", "fields"),
                "entities.field_is_used",
                "{name} is left out, but is used by {dependent}",
                name=name,
                dependent=each["description"],
            )


def _require_working_grants(rights: Rights, key: str) -> None:
    causes = [
        Message("entities.in_role", "in the role {role}, {problem}", role=role, problem=problem.with_path)
        for role, grants in rights.model.grants.items()
        for index, grant in enumerate(grants)
        if grant.entity == key
        for problem in grant_problems(rights, grant, ("grants", index))
    ]
    if causes:
        message = Message(
            "entities.breaks_grants", "Nothing was changed. This would break grants; change them first:"
        )
        raise Refusal("CONFLICT", message, [Problem(("entity",), cause) for cause in causes])


class DeleteEntity(Shape):
    entity_id: Id
    """Its id or key."""


class DeletedEntity(TypedDict):
    entity_id: str
    key: str


@operation("DELETE /entities/{entity_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def delete_entity(ctx: Context, args: DeleteEntity) -> DeletedEntity:
    """Delete an entity that has no records and that nothing names. A refusal lists what depends on it.
    Confirm with your user first."""
    model_to_change(ctx)
    entity = Rights.of(ctx).view(args.entity_id).entity
    if entity.built_in:
        raise forbidden("entities.cannot_delete", "This entity is built in and cannot be deleted.")
    counted = sa.select(sa.func.count()).select_from(entity.table)
    if not storage.is_empty(ctx.db, entity):
        count = scan(ctx, entity, "count", lambda then: then.db.scalar(counted))
        raise conflict(
            "entities.has_records",
            (
                "Nothing was deleted, as it has {count:,} record. Delete that first.",
                "Nothing was deleted, as it has {count:,} records. Delete them first.",
            ),
            count=count or 1,
        )
    require_unused(ctx, "entity", entity.key)
    delete_history(ctx, {"entity_id": entity.id})
    ctx.db.execute(tables.entities.delete().filter_by(id=entity.id))
    storage.drop(ctx.db, entity)
    forget_texts(ctx, "entity", entity.key)
    model_changed(ctx)
    return {"entity_id": entity.id, "key": entity.key}


def delete_history(ctx: Context, payload: JsonObject) -> None:
    """Deletes a batch of what is left of a deleted entity's history, and leaves the rest to an effect."""
    history = tables.history
    some = sa.select(history.c.n).filter_by(**payload).order_by(history.c.n).limit(batches.ROWS)
    deleted = ctx.db.execute(history.delete().filter_by(**payload).where(history.c.n.in_(some)))
    if deleted.rowcount >= batches.ROWS:
        ctx.queue(DELETE_HISTORY, payload)


def _versions(ctx: Context, key: str) -> list[str]:
    entity = current_model(ctx, ctx.caller.account_id).entities.get(key)
    return only_version(ctx, entity.document.as_json() if entity else None)


EDITABLE = Editable(save_entity, "key", _versions)


def add_dependents(ctx: Context, wanted: DependentsWanted) -> None:
    """Adds the entities that refer to an entity, and the roles that grant it."""
    model = current_model(ctx, ctx.caller.account_id)
    if wanted.kind != "entity" or wanted.field_name or wanted.id not in model.entities:
        return
    for other, _ in model.references_to(model.entities[wanted.id]):
        if other.key != wanted.id:
            wanted.add("entity", other.key, Message("dependents.entity", "the entity {name}", name=other.key))
    for role, grants in sorted(model.grants.items()):
        if any(grant.entity == wanted.id for grant in grants):
            wanted.add("role", role, Message("dependents.role", "the role {name}", name=role))
