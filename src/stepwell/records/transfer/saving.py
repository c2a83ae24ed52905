"""Checking the stage against the stored records, and saving it in a few statements."""

import json
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any

import sqlalchemy as sa

from stepwell.core.jsondata import dumps
from stepwell.core.messages import Message
from stepwell.db.schema import to_micros
from stepwell.records.access.relation import Predicate
from stepwell.records.access.rights import View
from stepwell.records.entities import storage
from stepwell.records.entities.documents import Action
from stepwell.records.entities.file_holds import file_fields, hold_files
from stepwell.records.entities.tables import history
from stepwell.records.transfer.planning import Plan
from stepwell.records.types.base import Field
from stepwell.records.write import rows
from stepwell.records.write.writing import NOT_UNIQUE, RecordWritten, grant_scope

_MANY_ROWS = 5000


class StalePlan(Exception):
    """Something that the plan relies on has changed since."""


class Saver:
    """Saves a plan, in one transaction on the stage's connection, to which `view` belongs."""

    def __init__(self, plan: Plan, view: View) -> None:
        if view.rights.model.revision != plan.view.rights.model.revision:
            raise StalePlan
        self._plan, self._view, self._entity = plan, view, view.entity
        self._ctx, self._db = view.rights.ctx, view.db
        self._table, self._stage = view.entity.table, plan.stage.rows
        self._is_new, self._is_change = self._stage.c.n < 0, self._stage.c.n > 0
        self._unique = [field for field in view.fields.values() if field.unique]
        self._last = 0

    @property
    def has_rules(self) -> bool:
        """Whether row rules apply. They judge records as written, so even a dry run must write and undo."""
        return any(self._rules())

    def find_repeats(self) -> None:
        for line, first in self._repeats(self._plan.stage.matched, "n"):
            message = Message(
                "import.same_record", "names the same record as line {line}. Keep one of the rows", line=first
            )
            self._plan.add_fault(line, self._entity.key_field, message)
        for field in self._unique:
            for line, first in self._repeats(self._stage, field.column):
                message = Message("import.repeated", "must be unique, and line {line} has it too", line=first)
                self._plan.add_fault(line, field, message)

    def find_clashes(self) -> None:
        table, stage = self._table, self._stage
        if storage.is_empty(self._db, self._entity):
            return
        for field in self._unique:
            clash = (table.c[field.column] == stage.c[field.column]) & (table.c.n != stage.c.n)
            query = sa.select(stage.c.line, self._is_new & self._view.rows()).join_from(stage, table, clash)
            for line, would_match in self._db.execute(query):
                if would_match and field is self._entity.key_field:
                    raise StalePlan
                self._plan.add_fault(line, field, NOT_UNIQUE)

    def write(self) -> None:
        """Writes the staged rows, or raises the file's refusal if a row clashes or breaks a row rule."""
        if self._db.dialect.name == "postgresql":
            # Readers go on. Writers wait, as on SQLite, so nothing changes between the checks and the write.
            self._db.exec_driver_sql(f"LOCK TABLE {self._table.name} IN EXCLUSIVE MODE")
        self._require_unchanged()
        self.find_clashes()
        self._plan.faults.raise_any()
        self._number_new_records()
        self._note_rules_before()
        if self._plan.counts["update"]:
            self._update()
        if self._plan.counts["create"]:
            self._insert()
        self._index_words()
        self._hold_files()
        self._check_rules_after()
        self._plan.faults.raise_any()
        if self._plan.counts["create"] + self._plan.counts["update"] >= _MANY_ROWS:
            storage.analyze(self._db, self._entity)

    def announce(self) -> None:
        entity, stage = self._entity, self._stage
        fields = list(entity.fields.values())
        filled = (stage.c[field.column].is_not(None) for field in fields)
        query = sa.select(self._final(stage.c.n), stage.c.changes, *filled).order_by(stage.c.line)
        for n, changes, *has_value in self._db.execute(query).all():
            if changes is None:
                names = frozenset(field.name for field, has in zip(fields, has_value, strict=True) if has)
            else:
                slots = json.loads(changes)
                names = frozenset(field.name for field in fields if str(field.slot) in slots)
            self._ctx.announce(RecordWritten(entity.key, self._view.record_id(n), names, changes is None))

    def _repeats(self, table: sa.Table, name: str) -> Iterator[tuple[int, int]]:
        """Yields each line whose value an earlier line has, with that line."""
        value = table.c[name]
        firsts = sa.select(value, sa.func.min(table.c.line).label("first")).where(value.is_not(None))
        firsts = firsts.group_by(value).having(sa.func.count() > 1)
        if table is self._stage:
            firsts = firsts.having(sa.func.min(table.c.n) != sa.func.max(table.c.n))
        repeated = firsts.subquery()
        later = (value == repeated.c[name]) & (table.c.line > repeated.c.first)
        yield from self._db.execute(
            sa.select(table.c.line, repeated.c.first).join_from(table, repeated, later)
        )

    def _require_unchanged(self) -> None:
        table, stage, db = self._table, self._stage, self._db
        same = sa.exists().where(table.c.n == stage.c.n, table.c.version == stage.c.version)
        if self._plan.counts["update"] and db.scalar(sa.select(sa.exists().where(self._is_change, ~same))):
            raise StalePlan
        for field in self._plan.fields:
            if field.target:
                target, column = self._view.rights.model.entities[field.target].table, stage.c[field.column]
                wanted = sa.select(column).where(column > 0).distinct()
                held = sa.select(target.c.n).where(target.c.n.in_(wanted))
                if self._count(held.with_for_update(read=True, key_share=True)) != self._count(wanted):
                    raise StalePlan

    def _count(self, query: sa.Select[Any]) -> int:
        return self._db.scalar(sa.select(sa.func.count()).select_from(query.subquery())) or 0

    def _number_new_records(self) -> None:
        """Numbers each new record by its line, counted on from the last number that was ever given out."""
        db, name = self._db, self._table.name
        if db.dialect.name == "sqlite":
            self._last = (
                db.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": name}) or 0
            )
        elif self._plan.counts["create"]:
            sequence = sa.func.pg_get_serial_sequence(name, "n")
            self._last = db.execute(sa.select(sa.func.nextval(sequence))).scalar_one()
            db.execute(sa.select(sa.func.setval(sequence, sa.func.max(self._stage.c.line) + self._offset())))
        for line, changes in self._plan.linked.items():
            final = {
                name: (old, self._last - new if self._entity.fields[name].target and (new or 0) < 0 else new)
                for name, (old, new) in changes.items()
            }
            staged = dumps(rows.history_changes(self._view.rights, self._entity, final))
            db.execute(self._stage.update().filter_by(line=line).values(changes=staged))

    def _offset(self) -> sa.ColumnElement[int]:
        return sa.literal(self._last, sa.BigInteger)

    def _final(self, n: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        return sa.case((n < 0, self._offset() - n), else_=n)

    def _values(self, fields: Iterable[Field]) -> dict[str, sa.ColumnElement[Any]]:
        stage = self._stage
        return {
            name: self._final(stage.c[name]) if field.target == self._entity.key else stage.c[name]
            for field in fields
            for name in (field.column, field.folded)
            if name
        }

    def _update(self) -> None:
        table, stage, now = self._table, self._stage, to_micros(self._ctx.now)
        later = sa.case((table.c.updated_at < now, now), else_=table.c.updated_at + 1)
        values = self._values(self._plan.fields) | {"version": table.c.version + 1, "updated_at": later}
        self._db.execute(table.update().where(table.c.n == stage.c.n).values(values))
        entry = {
            "entity_id": sa.literal(self._entity.id),
            "n": table.c.n,
            "version": table.c.version,
            "by": sa.literal(self._view.rights.actor),
            "channel": sa.literal(self._ctx.caller.channel),
            "at": table.c.updated_at,
            "changes": stage.c.changes,
        }
        self._copy(history, entry, table.c.n == stage.c.n)

    def _insert(self) -> None:
        # Building an index in one go is much faster. On PostgreSQL, dropping one would stop readers.
        is_many = self._plan.counts["create"] >= _MANY_ROWS
        is_bulk = self._db.dialect.name == "sqlite" and is_many and storage.is_empty(self._db, self._entity)
        if is_bulk:
            storage.drop_indexes(self._db, self._entity, keep=set())
        now = sa.literal(to_micros(self._ctx.now), sa.BigInteger)
        system = {"n": self._final(self._stage.c.n), "version": sa.literal(1)}
        author = {"created_by": sa.literal(self._view.rights.actor), "created_at": now, "updated_at": now}
        self._copy(self._table, system | author | self._values(self._entity.fields.values()), self._is_new)
        numbers = sa.select(sa.func.min(system["n"]), sa.func.max(system["n"])).where(self._is_new)
        first, last = self._db.execute(numbers).one()
        rows.note_source(self._view.rights, self._entity, first, last)
        if is_bulk:
            for index in storage.wanted_indexes(self._view.rights.model, self._entity, "sqlite").values():
                index.create(self._db)

    def _index_words(self) -> None:
        index, stage = self._entity.words, self._stage
        if self._plan.counts["update"]:
            outdated = sa.select(stage.c.n).where(self._is_change, stage.c.words.is_not(None))
            self._db.execute(index.delete().where(index.c.rowid.in_(outdated)))
        words = {"rowid": self._final(stage.c.n), "words": sa.cast(stage.c.words, index.c.words.type)}
        self._copy(index, words, stage.c.words != "")

    def _hold_files(self) -> None:
        for field in file_fields(self._plan.fields):
            column = self._stage.c[field.column]
            written = self._db.execute(
                sa.select(self._final(self._stage.c.n), column).where(column.is_not(None))
            )
            hold_files(self._ctx, self._entity, {n: {field.name: file_id} for n, file_id in written})

    def _copy(self, table: sa.Table, values: dict[str, Any], which: Predicate) -> None:
        self._db.execute(table.insert().from_select(list(values), sa.select(*values.values()).where(which)))

    def _rules(self) -> Iterator[tuple[Action, list[str], Predicate, list[Predicate]]]:
        """Groups the staged rows by the grant that they need, and yields those that row rules limit."""
        if self._ctx.caller.is_admin:
            return
        revealing = self._stage.c.revealing
        groups = sa.select(self._stage.c.version.is_(None), revealing).distinct()
        for is_new, names in self._db.execute(groups).all():
            action: Action = "create" if is_new else "update"
            these = (self._is_new if is_new else self._is_change) & (revealing == names)
            for rules in self._view.permits(action, names.split()):
                yield action, names.split(), these, rules

    def _note_rules_before(self) -> None:
        for action, _, these, rules in self._rules():
            if action == "update" and rules:
                marks = (sa.cast(sa.case((rule, "1"), else_="0"), sa.Text) for rule in rules)
                covered = sa.select(reduce(add, marks)).where(self._table.c.n == self._stage.c.n)
                self._db.execute(self._stage.update().where(these).values(covered=covered.scalar_subquery()))

    def _check_rules_after(self) -> None:
        """Adds a fault for each row that no single grant covers both before and after."""
        stage, table = self._stage, self._table
        for action, names, these, rules in self._rules():
            if action == "update":
                rules = [
                    rule & (sa.func.substr(stage.c.covered, at, 1) == "1") for at, rule in enumerate(rules, 1)
                ]
            broken = sa.case((sa.or_(sa.false(), *rules), 1), else_=0) == 0
            query = sa.select(stage.c.line).join_from(stage, table, table.c.n == self._final(stage.c.n))
            cause = Message(
                "import.not_covered",
                "your grants to {scope} do not cover this row",
                scope=grant_scope(self._view, action, names),
            )
            for line in self._db.scalars(query.where(these, broken)):
                self._plan.faults.add(line, None, cause)
