"""Creating, changing and deleting a record, within the caller's grants."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from stepwell.core import limits
from stepwell.core.errors import Problem, Refusal, invalid
from stepwell.core.jsondata import Json, JsonObject, require_size
from stepwell.db.schema import Row
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.records.access.rights import Rights, View, no_such_record
from stepwell.records.entities.documents import Action
from stepwell.records.entities.model import Entity
from stepwell.records.entities.tables import history
from stepwell.records.types import reference
from stepwell.records.types.base import Field
from stepwell.records.types.values import ME, Stored, micros, to_stored
from stepwell.records.write import rows

T = TypeVar("T")


@dataclass(frozen=True)
class RecordCreated:
    entity: str
    record_id: str
    fields: frozenset[str]
    """Those that have a value."""


@dataclass(frozen=True)
class RecordUpdated:
    entity: str
    record_id: str
    fields: frozenset[str]
    """Those that changed."""


def create(rights: Rights, entity_id: str, fields: JsonObject) -> str:
    view = rights.view(entity_id)
    view.require("create")
    entity = view.entity
    defaults = stored_defaults(rights, entity)
    missing = [name for name, field in view.fields.items() if field.required and name not in defaults]
    values = defaults | _stored(view, dict.fromkeys(missing) | fields, {})

    def write() -> int:
        n = rows.insert(rights, entity, values)
        _require_grant(view, "create", fields, [_matches(view, "create", fields, n)])
        return n

    record_id = rights.model.record_id(entity, _attempt(view, values, None, write))
    filled = frozenset(name for name, value in values.items() if value is not None)
    rights.ctx.announce(RecordCreated(entity.key, record_id, filled))
    return record_id


def update(
    rights: Rights,
    record_id: str,
    fields: JsonObject,
    version: int | None = None,
    updated_at: datetime | None = None,
) -> int:
    """Gives the record's version afterwards."""
    view, row, before = _lock_for_update(rights, record_id, fields, version, updated_at)
    entity, known = view.entity, [name for name in fields if name in view.fields]
    values = _stored(view, fields, _kept_references(view, row))

    def write() -> frozenset[str]:
        changed = rows.change(rights, entity, row, values)
        _require_grant(view, "update", known, [before, _matches(view, "update", known, row.n)])
        return changed

    if changed := _attempt(view, values, row.n, write):
        rights.ctx.announce(RecordUpdated(entity.key, rights.model.record_id(entity, row.n), changed))
    return int(row.version) + bool(changed)


def changed_since(
    rights: Rights, record_id: str, fields: JsonObject, version: int | None, known: Mapping[str, int]
) -> dict[str, int]:
    """The fields that changed after their `known` version, each with the version of its last change.

    It first refuses what `update` would refuse for lack of rights, and keeps the record locked.
    """
    view, row, _ = _lock_for_update(rights, record_id, fields, version)
    later = sa.select(history.c.version, history.c.changes).filter_by(entity_id=view.entity.id, n=row.n)
    later = later.where(history.c.version > min(known.values())).order_by(history.c.version)
    last = {slot: entry.version for entry in rights.ctx.db.execute(later) for slot in entry.changes}
    versions = {name: last.get(str(view.fields[name].slot), 0) for name in known if name in view.fields}
    return {name: changed for name, changed in versions.items() if changed > known[name]}


def _lock_for_update(
    rights: Rights,
    record_id: str,
    fields: JsonObject,
    version: int | None,
    updated_at: datetime | None = None,
) -> tuple[View, Row, list[list[bool]]]:
    """The record, and the row rules that it matches, if the caller may update this version of it."""
    view, row = _reach(rights, record_id, "update")
    known = [name for name in fields if name in view.fields]
    # Rights come before values: whether a value is refused must not depend on a hidden one.
    before = _matches(view, "update", known, row.n)
    _require_grant(view, "update", known, [before])
    if version not in (None, row.version) or (updated_at and micros(updated_at) != row.updated_at):
        raise Refusal(
            "STALE_VERSION",
            f"The record has changed since you read it, and is now at version {row.version}. Nothing was "
            "changed. Read it again with get_record, then repeat the change if it still applies.",
        )
    return view, row, before


def delete(rights: Rights, record_id: str) -> None:
    view, row = _reach(rights, record_id, "delete")
    _require_grant(view, "delete", (), [_matches(view, "delete", (), row.n)])
    for entity in rights.model.entities.values():
        for field in entity.fields.values():
            if field.target == view.entity.key and _refers(rights.ctx.db, entity, field, view.entity, row.n):
                raise Refusal(
                    "CONFLICT",
                    "Other records refer to this one. Change or delete them first, then try again.",
                )
    rows.remove(rights.ctx.db, view.entity, row.n)


def may(rights: Rights, record_id: str, action: Action) -> bool:
    """Whether the record exists, and a grant of that action covers it."""
    place = rights.model.locate(record_id)
    view = place and rights.find(place[0].key)
    return bool(place and view and _covers(view, place[1], action))


def allowed_actions(view: View, n: int) -> list[str]:
    actions: tuple[Action, ...] = ("update", "delete")
    return [action for action in actions if _covers(view, n, action)]


def _covers(view: View, n: int, action: Action) -> bool:
    query = sa.select(view.table.c.n).where(view.table.c.n == n)
    return view.can(action) and view.rights.ctx.db.scalar(query.where(view.rows(action))) is not None


def stored_defaults(rights: Rights, entity: Entity) -> dict[str, Stored]:
    """A default of "$me" is none at all for a service."""
    stored = {
        name: rights.callers[0].email if _is_me(field, field.default) else to_stored(field, field.default)
        for name, field in entity.fields.items()
    }
    return {name: value for name, value in stored.items() if value is not None}


def people(ctx: Context, emails: Iterable[str]) -> set[str]:
    """Those of the emails that belong to people of the account."""
    query = sa.select(principals.c.handle).where(
        principals.c.account_id == ctx.caller.account_id, principals.c.is_person
    )
    wanted = set(emails)
    if len(wanted) <= reference.CHUNK:
        query = query.where(principals.c.handle.in_(wanted))
    return wanted.intersection(ctx.db.scalars(query))


def _is_me(field: Field, value: Json) -> bool:
    return field.type == "person" and value == ME


def _reach(rights: Rights, record_id: str, action: Action) -> tuple[View, Row]:
    view, n = rights.locate(record_id)
    db, table = rights.ctx.db, view.table
    row = rows.load(db, view.entity, n, to_delete=action == "delete")
    if row is None or db.scalar(view.select(table.c.n).where(table.c.n == n)) is None:
        raise no_such_record()
    view.require(action)
    return view, row


def _kept_references(view: View, row: Row) -> dict[str, int]:
    """Where the record's references point, so far as the caller can read them."""
    fields = [field for field in view.fields.values() if field.type == "reference"]
    if not fields:
        return {}
    query = view.select(*(view.value(field) for field in fields)).where(view.table.c.n == row.n)
    targets = view.rights.ctx.db.execute(query).one()
    return {field.name: n for field, n in zip(fields, targets, strict=True) if n is not None}


def _stored(view: View, fields: JsonObject, kept: Mapping[str, int]) -> dict[str, Stored]:
    require_size(fields, "The record")
    values, problems = dict[str, Stored](), list[Problem]()
    for name, value in fields.items():
        if (field := view.fields.get(name)) is None:
            if len(problems) < limits.LISTED_PROBLEMS:
                problems.append(view.unknown(name, ("fields", name)))
            continue
        try:
            values[name] = _stored_value(view, field, value, kept.get(name))
        except ValueError as error:
            problems.append(Problem(("fields", name), str(error)))
    if problems:
        raise invalid("the fields", problems)
    return values


def _stored_value(view: View, field: Field, value: Json, kept: int | None) -> Stored:
    stored: Stored
    if field.type == "reference":
        stored = None if value in (None, "") else _reference(view, field, value, kept)
    elif _is_me(field, value):
        if (stored := view.rights.callers[0].email) is None:
            raise ValueError(f"{ME} stands for a person, and this is a service key; give an email")
    else:
        stored = to_stored(field, value)
    if stored is None and field.required:
        raise ValueError("is required")
    if field.type == "person" and stored and not people(view.rights.ctx, [stored]):
        raise ValueError(f"{stored} is not a person of this account; an administrator can add them")
    return stored


def _reference(view: View, field: Field, value: Json, kept: int | None) -> int:
    reference.check(value)
    # A reference can be sent back as it was read, even if its target is out of reach.
    if kept is not None and reference.named_row(view.rights.model, field, value) == kept:
        return kept
    if (n := reference.resolve(view, field, [value], hold=True)[0]) is None:
        raise ValueError("names no record that you can read; give its record id, or its key field's value")
    return n


def _matches(view: View, action: Action, names: Collection[str], n: int) -> list[list[bool]]:
    """Which of the rules in `view.permits` the row matches now."""
    db, here = view.rights.ctx.db, view.table.c.n == n
    return [
        [db.scalar(sa.select(view.table.c.n).where(here, rule)) is not None for rule in rules]
        for rules in view.permits(action, names)
    ]


def _require_grant(
    view: View, action: Action, names: Collection[str], moments: list[list[list[bool]]]
) -> None:
    """Each caller needs one grant whose rule the row matches at every one of `moments`."""
    if all(any(map(all, zip(*caller, strict=True))) for caller in zip(*moments, strict=True)):
        return
    sensitive = [name for name in names if view.fields[name].sensitive]
    what = f" with {', '.join(sensitive)}" if sensitive else ""
    which = "this record" if action != "create" and len(moments) == 1 else "a record with these values"
    raise Refusal(
        "FORBIDDEN",
        f"Your grants to {action} {view.entity.name} records{what} do not cover {which}. Nothing changed.",
    )


def _attempt(view: View, values: rows.Values, n: int | None, write: Callable[[], T]) -> T:
    """Rules and unique indexes judge the row as written, so a refused write is undone."""
    db, table = view.rights.ctx.db, view.table
    try:
        with db.begin_nested():
            return write()
    except sa.exc.IntegrityError:
        others = sa.select(table.c.n).where(table.c.n != n)
        clashes = [
            Problem(("fields", name), "must be unique, and another record already has this value")
            for name, field in view.fields.items()
            if field.unique
            and values.get(name) is not None
            and db.scalar(others.where(table.c[field.column] == values[name]))
        ]
        raise Refusal("CONFLICT", "Nothing was changed. A value is already in use:", clashes) from None


def _refers(db: sa.Connection, entity: Entity, field: Field, target: Entity, n: int) -> bool:
    query = sa.select(entity.table.c.n).where(entity.table.c[field.column] == n)
    if entity is target:
        query = query.where(entity.table.c.n != n)
    return db.scalar(query.limit(1)) is not None
