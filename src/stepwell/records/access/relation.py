"""An entity's fields as SQL expressions, which is all that a filter needs in order to be compiled."""

from collections.abc import Iterable
from typing import TypeAlias

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem, invalid
from stepwell.core.text import hint
from stepwell.records.entities.model import Entity
from stepwell.records.types.base import Expression, Field, Lookup
from stepwell.records.types.registry import SYSTEM_FIELDS

Predicate: TypeAlias = sa.ColumnElement[bool]


class Relation:
    """Hides nothing, so row rules are compiled against it. `View` is the subclass that applies grants."""

    def __init__(self, lookup: Lookup, entity: Entity, table: sa.FromClause) -> None:
        self.lookup = lookup
        self.db = lookup.ctx.db
        self.entity = entity
        self.table = table
        self.fields = entity.fields

    def shown(self, field: Field) -> Predicate | None:
        """Selects the readable rows on which the field can be read, or returns None if that is all."""
        return None

    def partly_shown(self) -> dict[Predicate, list[Field]]:
        """Groups the fields that are hidden on some readable rows by the rows on which they are shown."""
        groups: dict[Predicate, list[Field]] = {}
        for field in self.fields.values():
            if (shown := self.shown(field)) is not None:
                groups.setdefault(shown, []).append(field)
        return groups

    def value(self, field: Field) -> Expression:
        return self.masked(field, self.table.c[field.column])

    def order(self, field: Field) -> Expression:
        return self.masked(field, field.order_sql(self.table))

    def referring_to(self, word: str) -> list[Predicate]:
        """Selects, for each reference, the rows whose target has a label with this word."""
        return []

    def masked(self, field: Field, expression: Expression) -> Expression:
        """Gives `expression`, or NULL on the rows where the field is hidden."""
        shown = self.shown(field)
        return expression if shown is None else sa.case((shown, expression))

    def field(self, name: str, at: Path) -> Field:
        """Finds a field to filter, sort or group by, or refuses its name."""
        if (field := self.fields.get(name) or SYSTEM_FIELDS.get(name)) is None:
            raise invalid("the field's name", [self.unknown(name, at, SYSTEM_FIELDS)])
        return field

    def unknown(self, name: str, at: Path, also: Iterable[str] = ()) -> Problem:
        return Problem.at(
            at,
            "records.unknown_field",
            '{entity} has no field "{name}". {hint}',
            entity=self.entity.name,
            name=name[:80],
            hint=hint(name, [*self.fields, *also]),
        )
