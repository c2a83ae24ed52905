"""Bringing an entity's table in line with its new document, unless stored values would suffer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem, Refusal
from stepwell.core.ids import new_id
from stepwell.db.database import upsert
from stepwell.operations.context import Context
from stepwell.records.entities import storage, tables, word_index
from stepwell.records.entities.documents import EntityDocument
from stepwell.records.entities.model import Entity, Model, model_changed
from stepwell.records.types.base import NUMERIC, TEXTUAL, Field
from stepwell.records.types.values import DIGITS, ME, Stored, to_stored
from stepwell.records.write import rows
from stepwell.records.write.writing import people

_BATCH = 2000
# A field takes up to two columns, which are never dropped, and PostgreSQL allows a table 1,600.
_MOST_SLOTS = 790


def store_entity(ctx: Context, old: Entity | None, document: EntityDocument) -> Model:
    """Gives the account's model with the entity in it. The caller holds `model_to_change`."""
    new = _planned(old, document)
    if old and (problems := list(_losses(ctx, old, new))):
        raise Refusal(
            "CONFLICT", "Nothing was changed. This would lose or invalidate stored values:", problems
        )
    upsert(
        ctx.db,
        tables.entities,
        id=new.id,
        account_id=ctx.caller.account_id,
        key=new.key,
        document=document.model_dump(mode="json", exclude_defaults=True),
        slots={name: field.slot for name, field in new.fields.items()},
        next_slot=new.next_slot,
    )
    model = model_changed(ctx)
    if old is None:
        storage.create(ctx.db, new)
    else:
        storage.drop_indexes(ctx.db, old, keep=_lasting_indexes(ctx.db, model, old, new))
        _convert(ctx.db, old, new)
    storage.sync_indexes(ctx.db, model, new)
    return model


def _planned(old: Entity | None, document: EntityDocument) -> Entity:
    """A field keeps its column while its values can stay in it."""
    slots, next_slot = {}, old.next_slot if old else 1
    for each in document.fields:
        before = old.fields.get(each.name) if old else None
        if before and before.slot and _family(before) == _family(Field.of(each, 0, False)):
            slots[each.name] = before.slot
        else:
            slots[each.name], next_slot = next_slot, next_slot + 1
    if next_slot - 1 > _MOST_SLOTS:
        raise Refusal(
            "TOO_LARGE",
            f"The limit is {_MOST_SLOTS} fields over an entity's life, counting those that were removed or "
            "given another type. Save it under a new key, and import its records there.",
        )
    return Entity(old.id if old else new_id(), document, slots, next_slot)


def _family(field: Field) -> object:
    return (
        TEXTUAL if field.type in TEXTUAL else NUMERIC if field.type in NUMERIC else (field.type, field.target)
    )


def _kept(old: Entity, field: Field) -> Field | None:
    before = old.fields.get(field.name)
    return before if before and before.slot == field.slot else None


def _losses(ctx: Context, old: Entity, new: Entity) -> Iterator[Problem]:
    paths = {name: ("entity", "fields", index) for index, name in enumerate(new.fields)}
    for name, before in old.fields.items():
        if name not in new.fields:
            advice = f"a value in {name}, which is left out; put the field back, or clear them first"
            yield from _hit(
                ctx.db, old, old.table.c[before.column].is_not(None), ("entity", "fields"), advice
            )
        elif not _kept(old, new.fields[name]):
            advice = f"a value in {name} that the new type cannot hold; add a field under another name"
            yield from _hit(ctx.db, old, old.table.c[before.column].is_not(None), paths[name], advice)
    for name, field in new.fields.items():
        if kept := _kept(old, field):
            yield from _misfits(ctx, old, kept, field, paths[name])
        elif field.required and (field.default in (None, "", ME) or field.unique):
            advice = f"no value for the new required field {name}; give it a default, or fill it in first"
            yield from _hit(ctx.db, old, sa.true(), paths[name], advice)


def _misfits(ctx: Context, old: Entity, before: Field, field: Field, at: Path) -> Iterator[Problem]:
    db, column = ctx.db, old.table.c[field.column]
    if field.required and not before.required:
        yield from _hit(db, old, column.is_(None), at, f"no value in {field.name}; fill them in first")
    if field.unique and not before.unique:
        shared = sa.select(column).group_by(column).having(sa.func.count() > 1).correlate(None)
        advice = f"a value in {field.name} that another shares; make them differ first"
        yield from _hit(db, old, column.in_(shared), at, advice)
    unfit = f"a value in {field.name} that would no longer be valid; change those values first"
    if field.type in NUMERIC and (field.type, field.scale) != (before.type, before.scale):
        yield from _hit(db, old, _unfit_numbers(column, before, field), at, unfit)
    if field.type in TEXTUAL and _narrows(before, field) and (count := _unfit_texts(ctx, column, field)):
        yield _problem(count, at, unfit)


def _unfit_numbers(column: sa.Column[Any], before: Field, field: Field) -> sa.ColumnElement[bool]:
    if (gained := field.scale - before.scale) < 0:
        return column % sa.literal(10**-gained, sa.BigInteger) != 0
    return sa.func.abs(column) >= sa.literal(10 ** (DIGITS - gained), sa.BigInteger)


def _narrows(before: Field, field: Field) -> bool:
    newly_bounded = (field.indexed or field.unique) and not (before.indexed or before.unique)
    return field.type != before.type or not set(before.options) <= set(field.options) or newly_bounded


def _unfit_texts(ctx: Context, column: sa.Column[Any], field: Field) -> int:
    counts = sa.select(column, sa.func.count()).where(column.is_not(None)).group_by(column)
    # Hints for every stray value would take long, and nobody reads them.
    plain, options = replace(field, type="text") if field.options else field, set(field.options)
    unfit = 0
    for batch in ctx.db.execute(counts, execution_options={"yield_per": _BATCH}).partitions(_BATCH):
        allowed = people(ctx, (text for text, _ in batch)) if field.type == "person" else options or None
        unfit += sum(
            count
            for text, count in batch
            if not _holds(plain, text) or (allowed is not None and text not in allowed)
        )
    return unfit


def _holds(field: Field, text: Stored) -> bool:
    try:
        return bool(to_stored(field, text) == text)
    except ValueError:
        return False


def _hit(db: sa.Connection, old: Entity, where: sa.ColumnElement[bool], at: Path, what: str) -> list[Problem]:
    count = db.execute(sa.select(sa.func.count()).select_from(old.table).where(where)).scalar_one()
    return [_problem(count, at, what)] if count else []


def _problem(count: int, at: Path, what: str) -> Problem:
    return Problem(at, f"1 record has {what}" if count == 1 else f"{count:,} records have {what}")


def _lasting_indexes(db: sa.Connection, model: Model, old: Entity, new: Entity) -> set[str]:
    """While numbers are rescaled one by one, a unique index could see two of them alike."""
    rescaled = any((kept := _kept(old, each)) and kept.scale != each.scale for each in new.fields.values())
    return set() if rescaled else set(storage.wanted_indexes(model, new, db.dialect.name))


def _convert(db: sa.Connection, old: Entity, new: Entity) -> None:
    table, words_differ = new.table, False
    for name, field in new.fields.items():
        if (before := _kept(old, field)) is None:
            storage.add_columns(db, new, field)
            if field.required and field.default not in (None, "", ME):
                db.execute(table.update().values(rows.columns(new, {name: to_stored(field, field.default)})))
                words_differ |= field.searched
        elif gained := field.scale - before.scale:
            column, factor = table.c[field.column], sa.literal(10 ** abs(gained), sa.BigInteger)
            db.execute(table.update().values({column: column * factor if gained > 0 else column // factor}))
        elif field.searched or before.searched:
            words_differ |= (field.searched, field.sensitive) != (before.searched, before.sensitive)
    if words_differ:
        _index_again(db, new)


def _index_again(db: sa.Connection, entity: Entity) -> None:
    db.execute(entity.words.delete())
    table, last = entity.table, 0
    while batch := db.execute(
        sa.select(table).where(table.c.n > last).order_by(table.c.n).limit(_BATCH)
    ).all():
        word_index.index_words(db, entity, {row.n: rows.values_of(entity, row) for row in batch})
        last = batch[-1].n
