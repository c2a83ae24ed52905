"""The one place where grants become SQL: which rows a caller reaches, and which fields exist on them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from stepwell.core.caller import ADMIN, Caller
from stepwell.core.errors import Path, Problem, Refusal, forbidden, not_found
from stepwell.core.jsondata import Json, dumps
from stepwell.core.messages import Message
from stepwell.core.text import hint, shorten
from stepwell.db.prepared import Prepared
from stepwell.db.schema import Row, Select
from stepwell.files.access import readable_files
from stepwell.identity.calendars import calendar_of
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.records.access import filters
from stepwell.records.access.relation import Predicate, Relation
from stepwell.records.entities.documents import Action, Condition, Filter, Grant
from stepwell.records.entities.model import RUN_ENTITY, Entity, Model, current_model
from stepwell.records.entities.tables import Source
from stepwell.records.types.base import Expression, Field, Stored

# How many values one statement looks up, well within both databases' limits.
_CHUNK = 5000
_LONGEST_LABEL = 200
VERBS: dict[Action, Message] = {
    "read": Message("records.read", "read"),
    "create": Message("records.create", "create"),
    "update": Message("records.update", "update"),
    "delete": Message("records.delete", "delete"),
    "assign": Message("records.assign", "assign"),
}
_HANDLE = Prepared(sa.select(principals.c.handle).where(principals.c.id == sa.bindparam("id")))


def handle_of(db: sa.Connection, principal_id: str) -> str:
    return str(next((row["handle"] for row in _HANDLE.rows(db, {"id": principal_id})), None))


def no_such_record() -> Refusal:
    return not_found("record", "search_records finds the records that you can read.")


@dataclass(frozen=True)
class Rights:
    """The rights that all of `callers` have in common, for the length of one transaction."""

    ctx: Context
    model: Model
    callers: tuple[Caller, ...]
    discloses: frozenset[str] | None
    """If set, the only sensitive fields that exist, each as `entity.field`."""
    source: Source | None = None
    """What the history names as the source of their writes, if that is not the caller's own hand."""
    writer_id: str | None = None
    """Whom their writes are credited to, if not the caller. Anyone's call may be what moves a run."""
    attachable: frozenset[str] | None = None
    """If set, the only files that their writes may attach. Otherwise those that the caller can read."""

    @staticmethod
    def of(ctx: Context, *callers: Caller, discloses: Iterable[str] | None = None) -> "Rights":
        callers = callers or (ctx.caller,)
        model = current_model(ctx, callers[0].account_id)
        return Rights(ctx, model, callers, None if discloses is None else frozenset(discloses))

    @cached_property
    def me(self) -> str:
        """The value of "$me": the first caller's email, or their name if they are a service."""
        return self._handle(self.callers[0])

    @property
    def my_email(self) -> str | None:
        return self.callers[0].email

    @cached_property
    def zone(self) -> ZoneInfo:
        """The zone of "$today": that of the account's calendar."""
        return calendar_of(self.ctx.db, self.callers[0].account_id).zone

    @cached_property
    def actor(self) -> str:
        """The name that records and their histories give as the author of a write."""
        if self.writer_id:
            return handle_of(self.ctx.db, self.writer_id)
        return self._handle(self.ctx.caller) if self.ctx.caller.id else self.me

    def unrestricted(self, caller: Caller) -> "Rights":
        """Returns the rights by which a row rule is judged, which may name what its holder cannot read."""
        return Rights(self.ctx, self.model, (replace(caller, roles=frozenset([ADMIN])),), None)

    def find(self, id_or_key: str) -> "View | None":
        entity = self.model.entity(id_or_key)
        return None if entity is None else self._view(entity)

    def readable(self, entity_key: str) -> "View | None":
        view = self.find(entity_key)
        return view if view and view.can("read") else None

    def record_id(self, entity_key: str, n: int) -> str:
        return self.model.record_id(self.model.entities[entity_key], n)

    def row_number(self, entity_key: str, record_id: str) -> int | None:
        """Finds the row that an id names in this entity, whether or not it exists."""
        place = self.model.locate(record_id)
        return place[1] if place and place[0].key == entity_key else None

    def may_attach(self, file_id: str) -> bool:
        return file_id in (
            readable_files(self.ctx, [file_id]) if self.attachable is None else self.attachable
        )

    def view(self, id_or_key: str) -> "View":
        if (view := self.find(id_or_key)) is None:
            raise not_found("entity", hint(id_or_key, (each.entity.key for each in self.views())))
        return view

    def unknown(self, key: str, at: Path) -> Problem:
        """Words the fault of a document that names a missing entity. Its hint is for administrators."""
        return Problem.at(
            at,
            "records.unknown_entity",
            'there is no entity "{key}". {hint}',
            key=key,
            hint=hint(key, self.model.entities),
        )

    def views(self) -> list["View"]:
        return [view for entity in self.model.entities.values() if (view := self._view(entity))]

    def locate(self, record_id: str) -> tuple["View", int]:
        """Finds the entity and row that an id names, without checking that the caller may read that row."""
        if (place := self.model.locate(record_id)) and (view := self._view(place[0])) and view.can("read"):
            return view, place[1]
        raise no_such_record()

    def allows(self, action: Action, record_id: str) -> bool:
        """Tells whether the record exists, and a grant of the action covers it."""
        place = self.model.locate(record_id)
        return bool(place and (view := self._view(place[0])) and view.allows(action, place[1]))

    def _view(self, entity: Entity) -> "View | None":
        held = [(caller, self._grants(caller, entity)) for caller in self.callers if not caller.is_admin]
        return View(self, entity, held, entity.table) if all(grants for _, grants in held) else None

    def _grants(self, caller: Caller, entity: Entity) -> list[Grant]:
        grants = (grant for role in sorted(caller.roles) for grant in self.model.grants.get(role, ()))
        return [grant for grant in grants if grant.entity == entity.key]

    def _handle(self, caller: Caller) -> str:
        return caller.email or handle_of(self.ctx.db, caller.id)


class View(Relation):
    """One entity as some rights see it. Every read of records starts from `select` and `shown`."""

    def __init__(
        self, rights: Rights, entity: Entity, held: Sequence[tuple[Caller, list[Grant]]], table: sa.FromClause
    ) -> None:
        super().__init__(rights, entity, table)
        self.rights = rights
        self.key_field = entity.key_field
        self._held = held
        self._rules: dict[tuple[str, int], Predicate] = {}
        self._shown: dict[tuple[bool, ...], Predicate | None] = {}
        self.fields = {name: field for name, field in entity.fields.items() if self._exists(field)}

    def can(self, action: Action, names: Collection[str] = ()) -> bool:
        """Tells whether some record could allow the action, on the named fields."""
        if self.entity.built_in and action in ("create", "update", "delete"):
            return False
        return all(self._allowing(grants, action, names) for _, grants in self._held)

    def allows(self, action: Action, n: int) -> bool:
        query = sa.select(self.table.c.n).where(self.table.c.n == n)
        return self.can(action) and self.db.scalar(query.where(self.rows(action))) is not None

    def defaults(self) -> dict[str, Stored]:
        """Returns the values that a new record starts with, also in fields that the caller cannot see."""
        stored = {
            name: self.rights.my_email if field.defaults_to_me else field.to_stored(field.default)
            for name, field in self.entity.fields.items()
        }
        return {name: value for name, value in stored.items() if value is not None}

    def require(self, action: Action) -> None:
        if self.can(action):
            return
        if self.entity.built_in == RUN_ENTITY and action != "read":
            raise forbidden(
                "records.run_is_read_only", "These records follow their runs, and cannot be changed."
            )
        if self.entity.built_in and action != "read":
            raise forbidden(
                "records.task_is_read_only",
                "Tasks change only through the task operations, such as submit_task.",
            )
        raise forbidden(
            "records.no_grant",
            "None of your roles may {action} {entity} records. Ask an administrator for a grant.",
            action=VERBS[action],
            entity=self.entity.name,
        )

    def permits(self, action: Action, names: Collection[str] = ()) -> list[list[Predicate]]:
        """Lists, for each caller whom row rules limit, the rules of their grants that allow the action."""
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

    def rows_where_in(self, query: Select, column: str, values: Iterable[Stored]) -> Iterator[Row]:
        """Runs a query for the rows whose column has one of the values, however many those are."""
        wanted = list(set(values) - {None})
        for start in range(0, len(wanted), _CHUNK):
            yield from self.db.execute(query.where(self.table.c[column].in_(wanted[start : start + _CHUNK])))

    def rows_by(self, column: str, values: Iterable[Stored], lock: bool) -> dict[Stored, int]:
        query = self.select(self.table.c[column].label("value"), self.table.c.n)
        if lock:
            query = query.with_for_update(read=True, key_share=True)
        return {row.value: row.n for row in self.rows_where_in(query, column, values)}

    def keys(self, ns: Iterable[int]) -> dict[int, Json]:
        if (field := self.key_field) is None:
            return {}
        rows = self.rows_where_in(self.select(self.table.c.n, self.value(field)), "n", ns)
        return {n: field.to_wire(key) for n, key in rows if key is not None}

    @cached_property
    def label_fields(self) -> list[Field]:
        """A record is labelled by the first of these that has a value."""
        names = dict.fromkeys([self.entity.document.label_field, self.entity.document.key_field])
        plain = [each for each in self.fields.values() if "default_label" in each.type.uses]
        plain = [each for each in plain if not each.sensitive]
        return [self.fields[name] for name in names if name in self.fields] or plain[:1]

    def label(self, n: int, stored: Iterable[Stored]) -> str:
        """Labels a record, given its values of `label_fields`."""
        for field, each in zip(self.label_fields, stored, strict=True):
            if (value := field.to_wire(each)) is not None:
                text = value if isinstance(value, str) else dumps(value)
                return shorten(text, _LONGEST_LABEL)
        return f"{self.entity.name} {self.record_id(n)[:8]}"

    def labels(self, ns: Iterable[int]) -> dict[int, str]:
        query = self.select(self.table.c.n, *map(self.value, self.label_fields))
        return {n: self.label(n, stored) for n, *stored in self.rows_where_in(query, "n", ns)}

    def record_id(self, n: int) -> str:
        return self.rights.model.record_id(self.entity, n)

    def label_sql(self, n: Expression) -> Expression:
        """Builds a subquery for the value by which row `n` sorts among labels."""
        view = self._alias()
        value = view.order(view.label_fields[0]) if view.label_fields else view.table.c.created_at
        return view.select(value).where(view.table.c.n == n).scalar_subquery()

    def referring_to(self, word: str) -> list[Predicate]:
        targets = (
            (field, self.rights.readable(field.target)) for field in self.fields.values() if field.target
        )
        return [self.value(field).in_(target._labelled(word)) for field, target in targets if target]

    def _labelled(self, word: str) -> Select:
        """Selects the readable rows whose label has a word that begins so, or is that very number."""
        view, alternatives, earlier = self._alias(), [], list[Condition]()
        for field in view.label_fields:
            if field.type.searched:
                here = Condition(field=field.name, op="contains", value=word)
                alternatives.append(Filter(search=word, field_filters=[*earlier, here]))
            else:
                with suppress(ValueError):
                    here = Condition(
                        field=field.name, op="eq", value=field.to_wire(field.type.parse_key(field, word))
                    )
                    alternatives.append(Filter(field_filters=[*earlier, here]))
            earlier.append(Condition(field=field.name, op="is_empty"))
        return view.select(view.table.c.n).where(filters.predicate(view, Filter(any_of=alternatives), ()))

    def _alias(self) -> "View":
        return View(self.rights, self.entity, self._held, self.table.alias())

    def shown(self, field: Field) -> Predicate | None:
        if not field.sensitive:
            return None
        reading = (grant for _, grants in self._held for grant in self._allowing(grants, "read", ()))
        revealing = tuple(field.name in grant.reveal for grant in reading)
        if revealing not in self._shown:
            self._shown[revealing] = None if all(revealing) else self.rows("read", [field.name])
        return self._shown[revealing]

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
            judge = Relation(self.rights.unrestricted(caller), self.entity, self.table)
            self._rules[key] = filters.predicate(judge, grant.rows, ("rows",), is_rule=True)
        return self._rules[key]
