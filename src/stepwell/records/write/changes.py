"""What a new document means for an entity's stored values: which would suffer, and what the rest become."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem, Refusal
from stepwell.core.messages import Message
from stepwell.operations.context import Context
from stepwell.records.entities import tables, word_index
from stepwell.records.entities.model import Entity
from stepwell.records.types.base import ME, Expression, Field
from stepwell.records.write import rows

Count = Callable[[Context, Expression], int]
"""Counts the records in the way of a change, among those that a condition selects."""


@dataclass(frozen=True)
class Change:
    old: Entity
    new: Entity

    def kept(self, field: Field) -> Field | None:
        """Finds what a field of the new entity was before, if it keeps its column."""
        before = self.old.fields.get(field.name)
        return before if before and before.slot == field.slot else None

    @property
    def lost_fields(self) -> list[Field]:
        kept = {field.slot for field in self.new.fields.values()}
        return [field for field in self.old.fields.values() if field.slot not in kept]

    @property
    def may_harm(self) -> bool:
        """Whether stored values have to be checked."""
        return any(self._obstacles()) or any(self._repeats())

    @property
    def converted(self) -> dict[str, Expression]:
        """The columns that get other values, each as an expression over a row's old columns."""
        values: dict[str, Expression] = {}
        for name, field in self.new.fields.items():
            if (before := self.kept(field)) is None:
                if _gives_default(field):
                    defaults = rows.columns(self.new, {name: field.to_stored(field.default)})
                    for column, value in defaults.items():
                        values[column] = sa.cast(value, field.type.sql_type)
            elif gained := field.scale - before.scale:
                old = sa.column(field.column, sa.BigInteger)
                factor = sa.literal(10 ** abs(gained), sa.BigInteger)
                values[field.column] = old * factor if gained > 0 else old // factor
        return values

    @property
    def words_differ(self) -> bool:
        def indexed_as(field: Field | None) -> bool | None:
            return field.sensitive if field and field.type.searched else None

        return any(
            indexed_as(field) != indexed_as(before)
            for field in self.new.fields.values()
            if (before := self.kept(field)) or _gives_default(field)
        )

    def index_words(self, db: sa.Connection, *where: Expression) -> None:
        """Adds some rows of the new table to its word index."""
        found = db.execute(sa.select(self.new.table).where(*where)).all()
        word_index.index_words(db, self.new, {row.n: rows.values_of(self.new, row) for row in found})

    def harms(self, ctx: Context, ns: Sequence[int]) -> bool:
        """Tells whether any of these records is in the way by itself. A unique index finds the rest."""
        among = self.old.table.c.n.in_(ns)
        return any(count(ctx, among) for _, count, _ in self._obstacles())

    def losses(self, ctx: Context) -> list[Problem]:
        """Lists a problem for each part of the change that would lose or invalidate stored values."""
        places = {name: index for index, name in enumerate(self.new.fields)}
        problems = []
        for name, counter, what in (*self._obstacles(), *self._repeats()):
            if count := counter(ctx, sa.true()):
                path: Path = ("entity", "fields", places[name]) if name in places else ("entity", "fields")
                problems.append(
                    Problem.at(
                        path,
                        "entities.records_have",
                        ("{count:,} record has {what}", "{count:,} records have {what}"),
                        count=count,
                        what=what,
                    )
                )
        return problems

    def lost_histories(self, ctx: Context) -> list[Problem]:
        """Lists a problem for each field whose past values the change takes out of histories."""
        history, problems = tables.history, []
        for field in self.lost_fields:
            likely = sa.type_coerce(history.c.changes, sa.Text).contains(f'"{field.slot}":')
            changes = sa.select(history.c.n, history.c.changes).filter_by(entity_id=self.old.id).where(likely)
            if records := {row.n for row in ctx.db.execute(changes) if str(field.slot) in row.changes}:
                problems.append(
                    Problem.at(
                        ("entity", "fields"),
                        "entities.history_lost",
                        (
                            "the past values of {name} are dropped from the history of {count:,} record",
                            "the past values of {name} are dropped from the history of {count:,} records",
                        ),
                        name=field.name,
                        count=len(records),
                    )
                )
        return problems

    def _counting(self, where: Expression) -> Count:
        query = sa.select(sa.func.count()).select_from(self.old.table).where(where)
        return lambda ctx, among: ctx.db.execute(query.where(among)).scalar_one()

    def _obstacles(self) -> Iterator[tuple[str, Count, Message]]:
        """Yields a field's name, what counts the records that stand in the way of its change, and why."""
        table = self.old.table
        for field in self.lost_fields:
            if field.name in self.new.fields:
                message = Message(
                    "entities.type_changed",
                    "a value in {name} that the new type cannot hold; add a field under another name",
                    name=field.name,
                )
            else:
                message = Message(
                    "entities.field_left_out",
                    "a value in {name}, which is left out; put the field back, or clear them first",
                    name=field.name,
                )
            yield field.name, self._counting(table.c[field.column].is_not(None)), message
        for name, field in self.new.fields.items():
            if (before := self.kept(field)) is None:
                if field.required and (field.unique or not _gives_default(field)):
                    message = Message(
                        "entities.new_required",
                        "no value for the new required field {name}; give it a default, or fill it in first",
                        name=name,
                    )
                    yield name, self._counting(sa.true()), message
                continue
            column = table.c[field.column]
            if field.required and not before.required:
                message = Message(
                    "entities.now_required", "no value in {name}; fill them in first", name=name
                )
                yield name, self._counting(column.is_(None)), message
            if field.type.narrows(before, field):
                message = Message(
                    "entities.now_invalid",
                    "a value in {name} that would no longer be valid; change those values first",
                    name=name,
                )
                count = partial(field.type.count_unfit, column=column, before=before, field=field)
                yield name, count, message

    def _repeats(self) -> Iterator[tuple[str, Count, Message]]:
        for name, field in self.new.fields.items():
            if field.unique and (before := self.kept(field)) and not before.unique:
                column = self.old.table.c[field.column]
                shared = sa.select(column).group_by(column).having(sa.func.count() > 1).correlate(None)
                message = Message(
                    "entities.now_unique",
                    "a value in {name} that another shares; make them differ first",
                    name=name,
                )
                yield name, self._counting(column.in_(shared)), message


def refuse_losses(problems: Sequence[Problem]) -> None:
    if problems:
        message = Message(
            "entities.loses_values", "Nothing was changed. This would lose or invalidate stored values:"
        )
        raise Refusal("CONFLICT", message, problems)


def _gives_default(field: Field) -> bool:
    """Tells whether a new field's default goes to the records that are there already."""
    return field.required and field.default not in (None, "", ME)
