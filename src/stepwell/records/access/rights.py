"""The one place where grants become SQL: which rows a caller reaches, and which fields exist on them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import sqlalchemy as sa

from stepwell.core.caller import ADMIN, Caller
from stepwell.core.errors import Path, Problem, Refusal, invalid, not_found
from stepwell.core.text import hint
from stepwell.db.schema import Select
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.records.access import filters
from stepwell.records.entities.documents import Action, Grant
from stepwell.records.entities.model import Entity, Model, current_model
from stepwell.records.types.base import SYSTEM_FIELDS, Field

Predicate: TypeAlias = sa.ColumnElement[bool]

_HANDLE = sa.select(principals.c.handle).where(principals.c.id == sa.bindparam("id"))


def no_such_record() -> Refusal:
    return not_found("record", "search_records finds the records that you can read.")


@dataclass(frozen=True)
class Rights:
    """What all of `callers` may do, for the length of one transaction."""

    ctx: Context
    model: Model
    callers: tuple[Caller, ...]
    discloses: frozenset[str] | None
    """If set, the only sensitive fields that exist, each as `entity.field`."""

    @staticmethod
    def of(ctx: Context, *callers: Caller, discloses: Iterable[str] | None = None) -> "Rights":
        callers = callers or (ctx.caller,)
        model = current_model(ctx, callers[0].account_id)
        return Rights(ctx, model, callers, None if discloses is None else frozenset(discloses))

    @cached_property
    def me(self) -> str:
        """What "$me" stands for: the first caller's email, or their name if they are a service."""
        return self._handle(self.callers[0])

    @cached_property
    def actor(self) -> str:
        """Whom records and their histories name as the author of a write."""
        return self._handle(self.ctx.caller) if self.ctx.caller.id else self.me

    def unrestricted(self, caller: Caller) -> "Rights":
        """The rights by which a row rule is judged, which may name what its holder cannot read."""
        return Rights(self.ctx, self.model, (replace(caller, roles=frozenset([ADMIN])),), None)

    def find(self, id_or_key: str) -> "View | None":
        entity = self.model.entity(id_or_key)
        return None if entity is None else self._view(entity)

    def view(self, id_or_key: str) -> "View":
        if (view := self.find(id_or_key)) is None:
            raise not_found("entity", hint(id_or_key, (each.entity.key for each in self.views())))
        return view

    def views(self) -> list["View"]:
        return [view for entity in self.model.entities.values() if (view := self._view(entity))]

    def locate(self, record_id: str) -> tuple["View", int]:
        """Where the record would be. Whether the caller may read that row is still to be asked."""
        if (place := self.model.locate(record_id)) and (view := self._view(place[0])) and view.can("read"):
            return view, place[1]
        raise no_such_record()

    def _view(self, entity: Entity) -> "View | None":
        held = [
            (caller, [grant for grant in self._grants(caller) if grant.entity == entity.key])
            for caller in self.callers
            if not caller.is_admin
        ]
        return View(self, entity, held, entity.table) if all(grants for _, grants in held) else None

    def _grants(self, caller: Caller) -> list[Grant]:
        return [grant for role in sorted(caller.roles) for grant in self.model.grants.get(role, ())]

    def _handle(self, caller: Caller) -> str:
        return caller.email or str(self.ctx.db.scalar(_HANDLE, {"id": caller.id}))


class View:
    """One entity as some rights see it. Every read of records starts from `select` and `shown`."""

    def __init__(
        self, rights: Rights, entity: Entity, held: Sequence[tuple[Caller, list[Grant]]], table: sa.FromClause
    ) -> None:
        self.rights = rights
        self.entity = entity
        self.table = table
        self._held = held
        self._rules: dict[tuple[str, int], Predicate] = {}
        self._shown: dict[tuple[bool, ...], Predicate | None] = {}
        self.fields = {name: field for name, field in entity.fields.items() if self._exists(field)}

    def over(self, table: sa.FromClause) -> "View":
        """The same rights over an alias, or over another table with the same columns."""
        return View(self.rights, self.entity, self._held, table)

    def can(self, action: Action, names: Collection[str] = ()) -> bool:
        """Whether some record could allow the action, on the named fields."""
        if self.entity.built_in and action in ("create", "update", "delete"):
            return False
        return all(self._allowing(grants, action, names) for _, grants in self._held)

    def require(self, action: Action) -> None:
        if self.can(action):
            return
        if self.entity.built_in and action != "read":
            raise Refusal("FORBIDDEN", "Tasks change only through the task operations, such as submit_task.")
        raise Refusal(
            "FORBIDDEN",
            f"None of your roles may {action} {self.entity.name} records. Ask an administrator for a grant.",
        )

    def permits(self, action: Action, names: Collection[str] = ()) -> list[list[Predicate]]:
        """For each caller whom row rules limit, the rules of their grants that allow the action."""
        allowing = ((caller, self._allowing(grants, action, names)) for caller, grants in self._held)
        return [
            [self._rule(caller, grant) for grant in grants]
            for caller, grants in allowing
            if all(grant.rows is not None for grant in grants)
        ]

    def rows(self, action: Action = "read", names: Collection[str] = ()) -> Predicate:
        return sa.and_(sa.true(), *(sa.or_(sa.false(), *rules) for rules in self.permits(action, names)))

    def select(self, *columns: sa.ColumnElement[Any]) -> Select:
        return sa.select(*columns).select_from(self.table).where(self.rows())

    def shown(self, field: Field) -> Predicate | None:
        """The readable rows on which the field can be read. None if that is all of them."""
        if not field.sensitive:
            return None
        reading = (grant for _, grants in self._held for grant in self._allowing(grants, "read", ()))
        revealing = tuple(field.name in grant.reveal for grant in reading)
        if revealing not in self._shown:
            self._shown[revealing] = None if all(revealing) else self.rows("read", [field.name])
        return self._shown[revealing]

    def partly_shown(self) -> dict[Predicate, list[Field]]:
        """The fields that are hidden on some readable rows, grouped by the rows on which they are shown."""
        groups: dict[Predicate, list[Field]] = {}
        for field in self.fields.values():
            if (shown := self.shown(field)) is not None:
                groups.setdefault(shown, []).append(field)
        return groups

    def value(self, field: Field) -> sa.ColumnElement[Any]:
        return self.masked(field, self.table.c[field.column])

    def masked(self, field: Field, expression: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """`expression`, or NULL on the rows where the field is hidden."""
        shown = self.shown(field)
        return expression if shown is None else sa.case((shown, expression))

    def field(self, name: str, at: Path) -> Field:
        """A field to filter, sort or group by."""
        if (field := self.fields.get(name) or SYSTEM_FIELDS.get(name)) is None:
            raise invalid("the field's name", [self.unknown(name, at, SYSTEM_FIELDS)])
        return field

    def unknown(self, name: str, at: Path, also: Iterable[str] = ()) -> Problem:
        advice = hint(name, [*self.fields, *also])
        return Problem(at, f'{self.entity.name} has no field "{name[:80]}". {advice}')

    def _exists(self, field: Field) -> bool:
        if not field.sensitive:
            return True
        discloses = self.rights.discloses
        if discloses is not None and f"{self.entity.key}.{field.name}" not in discloses:
            return False
        return all(any(field.name in grant.reveal for grant in grants) for _, grants in self._held)

    def _allowing(self, grants: list[Grant], action: Action, names: Collection[str]) -> list[Grant]:
        sensitive = {name for name in names if self.entity.fields[name].sensitive}
        return [grant for grant in grants if action in grant.actions and sensitive <= set(grant.reveal)]

    def _rule(self, caller: Caller, grant: Grant) -> Predicate:
        if (key := (caller.id, id(grant))) not in self._rules:
            judge = View(self.rights.unrestricted(caller), self.entity, (), self.table)
            self._rules[key] = filters.predicate(judge, grant.rows, ("rows",), is_rule=True)
        return self._rules[key]
