"""Migrates an entity's table to its new document, unless stored values would suffer.

A table of one batch is changed in place. A larger one is read outside the transaction, and is rebuilt.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from stepwell.core.errors import Problem, over_limit
from stepwell.core.ids import new_id
from stepwell.db.database import upsert
from stepwell.operations.context import Context
from stepwell.operations.preparation import preparation
from stepwell.records.access.roles import RoleChanged
from stepwell.records.entities import batches, storage, tables
from stepwell.records.entities.documents import EntityDocument
from stepwell.records.entities.file_holds import release_fields
from stepwell.records.entities.model import Entity, Model, build_field, current_model, model_changed
from stepwell.records.entities.table_locks import lock_alone
from stepwell.records.write.changes import Change, refuse_losses
from stepwell.records.write.rebuilding import identity_of, is_current, rebuild

T = TypeVar("T")
# A field takes up to two columns, which are never dropped, and PostgreSQL allows a table 1,600.
_MOST_SLOTS = 790


def store_entity(
    ctx: Context, old: Entity | None, document: EntityDocument, built_in: str | None = None
) -> Model:
    """Saves the entity, whose rows follow at the commit. Gives the model. Call `model_to_change` first."""
    new = _assign_slots(old, document)
    if old and (change := Change(old, new)).may_harm:
        refuse_losses(scan(ctx, old, ("losses", identity_of(new)), change.losses) or ())
    upsert(
        ctx.db,
        tables.entities,
        id=new.id,
        account_id=ctx.caller.account_id,
        key=new.key,
        document=document.model_dump(mode="json", exclude_defaults=True),
        slots=new.slots,
        next_slot=new.next_slot,
        built_in=built_in,
    )
    model = model_changed(ctx)
    if old is None:
        storage.create(ctx.db, new)
        storage.sync_indexes(ctx.db, model, new)
    else:
        for field in new.fields.values():
            if not Change(old, new).kept(field):
                lock_alone(ctx, new.table.name)
                storage.add_columns(ctx.db, new, field)
        migrate_before_commit(old)
    return model


def lost_histories(ctx: Context, old: Entity, document: EntityDocument) -> list[Problem]:
    if not (change := Change(old, _assign_slots(old, document))).lost_fields:
        return []
    entries = sa.select(tables.history.c.n).filter_by(entity_id=old.id)
    if ctx.db.scalar(entries.offset(batches.ROWS).limit(1)) is None:
        return change.lost_histories(ctx)
    key = ("histories", identity_of(old), identity_of(change.new))
    return preparation().once(key, partial(ctx.services.read, change.lost_histories))


def scan(ctx: Context, entity: Entity, key: Hashable, look: Callable[[Context], T]) -> T | None:
    """Gives the result of reading a whole table, which for a large one is done outside the transaction."""
    if batches.first_records(ctx.db, entity).is_last:
        return look(ctx)
    read = partial(
        ctx.services.read, lambda then: look(then) if is_current(then, entity) else None, ctx.caller
    )
    return preparation().once((key, identity_of(entity)), read)


def migrate_before_commit(entity: Entity) -> None:
    """Has an entity's rows and indexes follow whatever the call makes of it and of its grants, in one go."""
    preparation().before_commit.setdefault(entity.id, partial(_migrate, old=entity))


def on_role_changed(ctx: Context, changed: RoleChanged) -> None:
    for entity in changed.entities:
        migrate_before_commit(entity)


def _migrate(ctx: Context, old: Entity) -> None:
    db, model = ctx.db, current_model(ctx, ctx.caller.account_id)
    if (new := model.entity(old.id)) is None:
        return
    change, wanted = Change(old, new), set(storage.wanted_indexes(model, new, db.dialect.name))
    if not (change.may_harm or change.converted or change.words_differ or wanted != storage.indexes(db, old)):
        return
    if batches.first_records(db, old).is_last:
        # It may have been larger when it was checked.
        refuse_losses(change.losses(ctx))
        _convert_in_place(db, change)
        storage.sync_indexes(db, model, new)
    else:
        rebuild(ctx, model, change)
    release_fields(ctx, old, change.lost_fields)


def _convert_in_place(db: sa.Connection, change: Change) -> None:
    if converted := change.converted:
        # While numbers are rescaled, two may briefly be equal.
        storage.drop_indexes(db, change.old, keep=set())
        db.execute(change.new.table.update().values(converted))
    if change.words_differ:
        db.execute(change.new.words.delete())
        change.index_words(db)


def _assign_slots(old: Entity | None, document: EntityDocument) -> Entity:
    """Builds the new entity, in which a field keeps its column if its values can stay there."""
    slots, next_slot = {}, old.next_slot if old else 1
    for each in document.fields:
        before = old.fields.get(each.name) if old else None
        field = build_field(each, 0, False)
        if before and before.slot and before.type.family(before) == field.type.family(field):
            slots[each.name] = before.slot
        else:
            slots[each.name], next_slot = next_slot, next_slot + 1
    if next_slot - 1 > _MOST_SLOTS:
        raise over_limit(
            "entities.too_many_slots",
            "The limit is {limit} fields over an entity's life, counting those that were removed or "
            "given another type. Save it under a new key, and import its records there.",
            limit=_MOST_SLOTS,
        )
    if old is None:
        return Entity(new_id(), document, slots, next_slot)
    return replace(old, document=document, slots=slots, next_slot=next_slot)
