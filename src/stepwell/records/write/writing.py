"""Creating, changing and deleting a record, within the caller's grants."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, conflict, forbidden, invalid, stale
from stepwell.core.jsondata import JsonObject, require_size
from stepwell.core.messages import Message, message_of
from stepwell.core.shape_errors import REQUIRED
from stepwell.db.schema import Row, to_micros
from stepwell.records.access.relation import Predicate
from stepwell.records.access.rights import VERBS, Rights, View, no_such_record
from stepwell.records.entities.documents import Action
from stepwell.records.entities.model import Entity
from stepwell.records.entities.tables import history
from stepwell.records.types.base import Field, Stored
from stepwell.records.write import rows

NOT_UNIQUE = Message("records.not_unique", "must be unique, and another record already has this value")


@dataclass(frozen=True)
class RecordWritten:
    entity: str
    record_id: str
    fields: frozenset[str]
    """The fields that changed, or those of a new record that have a value."""
    is_new: bool


def create(rights: Rights, entity_id: str, fields: JsonObject) -> str:
    view = rights.view(entity_id)
    view.require("create")
    defaults = view.defaults()
    missing = [name for name, field in view.fields.items() if field.required and name not in defaults]
    values = defaults | _stored(view, dict.fromkeys(missing) | fields)
    with _savepoint(view, values):
        n = rows.insert(rights, view.entity, values)
        _require_grant(view, "create", fields, n)
    record_id = view.record_id(n)
    filled = frozenset(name for name, value in values.items() if value is not None)
    rights.ctx.announce(RecordWritten(view.entity.key, record_id, filled, is_new=True))
    return record_id


def update(
    rights: Rights,
    record_id: str,
    fields: JsonObject,
    version: int | None = None,
    updated_at: datetime | None = None,
) -> int:
    """Changes the given fields, and returns the record's version afterwards."""
    view, row, before = _lock_for_update(rights, record_id, fields, version, updated_at)
    values = _stored(view, fields, row.n)
    with _savepoint(view, values, row.n):
        changed = rows.change(rights, view.entity, row, values)
        _require_grant(view, "update", fields, row.n, before)
    if changed:
        rights.ctx.announce(RecordWritten(view.entity.key, view.record_id(row.n), changed, is_new=False))
    return int(row.version) + bool(changed)


def changed_since(
    rights: Rights, record_id: str, fields: JsonObject, version: int | None, known: Mapping[str, int]
) -> dict[str, int]:
    """Finds the fields that changed after their `known` version, with the version of the last change.

    It first refuses what `update` would refuse for lack of rights, and keeps the record locked.
    """
    view, row, _ = _lock_for_update(rights, record_id, fields, version, updated_at=None)
    if row.version <= min(known.values()):
        return {}
    later = sa.select(history.c.version, history.c.changes).filter_by(entity_id=view.entity.id, n=row.n)
    later = later.where(history.c.version > min(known.values())).order_by(history.c.version)
    last = {slot: entry.version for entry in rights.ctx.db.execute(later) for slot in entry.changes}
    versions = {name: last.get(str(view.fields[name].slot), 0) for name in known if name in view.fields}
    return {name: changed for name, changed in versions.items() if changed > known[name]}


def _lock_for_update(
    rights: Rights, record_id: str, fields: JsonObject, version: int | None, updated_at: datetime | None
) -> tuple[View, Row, list[list[Predicate]]]:
    """Locks a record that the caller may update at this version, and finds the row rules it matches."""
    view, row = _lock(rights, record_id, "update")
    known = [name for name in fields if name in view.fields]
    # Rights come before values: whether a value is refused must not depend on a hidden one.
    before = _require_grant(view, "update", known, row.n)
    if version not in (None, row.version) or (updated_at and to_micros(updated_at) != row.updated_at):
        raise stale(
            "records.stale",
            "The record has changed since you read it, and is now at version {version}. Nothing was "
            "changed. Read it again with get_record, then repeat the change if it still applies.",
            version=row.version,
        )
    return view, row, before


def delete(rights: Rights, record_id: str) -> None:
    view, row = _lock(rights, record_id, "delete")
    _require_grant(view, "delete", (), row.n)
    if any(_refers(view.db, *each, view.entity, row.n) for each in rights.model.references_to(view.entity)):
        raise conflict(
            "records.referred_to",
            "Other records refer to this one. Change or delete them first, then try again.",
        )
    rows.remove(rights.ctx, view.entity, row.n)


def _lock(rights: Rights, record_id: str, action: Action) -> tuple[View, Row]:
    view, n = rights.locate(record_id)
    row = rows.load(view.db, view.entity, n, to_delete=action == "delete")
    # `locate` has found a grant to read, so only a row rule could hide the row.
    if row is None or (view.permits("read") and not view.allows("read", n)):
        raise no_such_record()
    view.require(action)
    return view, row


def _stored(view: View, fields: JsonObject, n: int | None = None) -> dict[str, Stored]:
    """Converts the values for row `n`, or for a new record, or refuses them with all their problems."""

    def current(field: Field) -> Stored:
        return n and view.db.scalar(view.select(view.value(field)).where(view.table.c.n == n))

    require_size(fields, "The record")
    values, problems = dict[str, Stored](), list[Problem]()
    for name, value in fields.items():
        if (field := view.fields.get(name)) is None:
            if len(problems) < limits.LISTED_PROBLEMS:
                problems.append(view.unknown(name, ("fields", name)))
            continue
        try:
            values[name] = field.type.store(view.rights, field, value, partial(current, field))
            if values[name] is None and field.required:
                raise ValueError(REQUIRED)
        except ValueError as error:
            problems.append(Problem(("fields", name), message_of(error)))
    if problems:
        raise invalid("the fields", problems)
    return values


def _require_grant(
    view: View, action: Action, names: Collection[str], n: int, before: list[list[Predicate]] | None = None
) -> list[list[Predicate]]:
    """Refuses unless each caller has a grant whose rule row `n` matches, and returns the rules that do.

    With `before`, only those rules count, so that one grant must cover the row before and after a change.
    """
    row = sa.select(view.table.c.n).where(view.table.c.n == n)
    matched = [
        [rule for rule in rules if view.db.scalar(row.where(rule)) is not None]
        for rules in (view.permits(action, names) if before is None else before)
    ]
    if all(matched):
        return matched
    sensitive = [name for name in names if view.fields[name].sensitive]
    which = (
        Message("records.this_record", "this record")
        if action != "create" and before is None
        else Message("records.these_values", "a record with these values")
    )
    raise forbidden(
        "records.not_covered",
        "Your grants to {scope} do not cover {which}. Nothing changed.",
        scope=grant_scope(view, action, sensitive),
        which=which,
    )


def grant_scope(view: View, action: Action, sensitive: Collection[str]) -> Message:
    """Words what a grant would have to allow, such as "update Deal records with margin"."""
    scope = Message(
        "records.scope", "{action} {entity} records", action=VERBS[action], entity=view.entity.name
    )
    if not sensitive:
        return scope
    return Message("records.scope_with", "{scope} with {names}", scope=scope, names=", ".join(sensitive))


@contextmanager
def _savepoint(view: View, values: rows.Values, n: int | None = None) -> Iterator[None]:
    """Undoes a write that is refused, since rules and unique indexes judge the row as written."""
    db, table = view.db, view.table
    try:
        with db.begin_nested():
            yield
    except sa.exc.IntegrityError:
        others = sa.select(table.c.n).where(table.c.n != n)
        clashes = [
            Problem(("fields", name), NOT_UNIQUE)
            for name, field in view.fields.items()
            if field.unique
            and values.get(name) is not None
            and db.scalar(others.where(table.c[field.column] == values[name]))
        ]
        message = Message("records.value_in_use", "Nothing was changed. A value is already in use:")
        raise Refusal("CONFLICT", message, clashes) from None


def _refers(db: sa.Connection, entity: Entity, field: Field, target: Entity, n: int) -> bool:
    query = sa.select(entity.table.c.n).where(entity.table.c[field.column] == n)
    if entity is target:
        query = query.where(entity.table.c.n != n)
    return db.scalar(query.limit(1)) is not None
