"""Counts, sums, averages and extremes, exact on both databases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from stepwell.core.jsondata import Json
from stepwell.records.types.base import Field, Stored

_SPLIT = 10**9


@dataclass(frozen=True, slots=True)
class Tally:
    """What is known of one group: how many values it has, and their sum or their extreme."""

    count: int
    amount: Stored


@dataclass(frozen=True)
class Aggregation:
    op: str
    field: Field | None

    @property
    def value_type(self) -> str:
        if self.field and self.op != "count" and "time" in self.field.type.uses:
            return self.field.type.name
        return "number"

    def columns(self, value: sa.ColumnElement[Any] | None, *, split: bool) -> list[sa.ColumnElement[Any]]:
        """Returns the SQL aggregates. `split` sums high and low digits apart, lest SQLite overflow."""
        count = sa.func.count() if value is None else sa.func.count(value)
        if value is None or self.op == "count":
            return [count]
        if self.op in ("min", "max"):
            return [count, getattr(sa.func, self.op)(value)]
        parts = [value // _SPLIT, value % _SPLIT] if split else [value]
        return [count, *(sa.func.coalesce(sa.func.sum(part), 0) for part in parts)]

    def rank_sql(self, columns: list[sa.ColumnElement[Any]]) -> sa.ColumnElement[Any]:
        """Computes `rank` in SQL, from unsplit `columns`."""
        if self.op != "avg":
            return columns[-1]
        return sa.cast(columns[1], sa.Double).op("/")(sa.func.nullif(columns[0], 0))

    def tally(self, cells: Sequence[Stored]) -> Tally:
        count, *amounts = cells
        if self.op in ("sum", "avg"):
            *high, low = map(int, amounts)
            return Tally(count, sum(high) * _SPLIT + low)
        return Tally(count, amounts[0] if amounts else count)

    def merge(self, tallies: Sequence[Tally]) -> Tally:
        amounts = [each.amount for each in tallies if each.amount is not None]
        extreme = {"min": min, "max": max}.get(self.op)
        amount = extreme(amounts, default=None) if extreme else sum(amounts)
        return Tally(sum(each.count for each in tallies), amount)

    def rank(self, tally: Tally) -> Stored:
        if self.op != "avg":
            return tally.amount
        return tally.amount / tally.count if tally.count else None

    def value(self, tally: Tally) -> Json:
        if self.field is None or self.op == "count":
            return tally.count
        if self.op != "avg":
            return self.field.to_wire(tally.amount)
        return self.field.type.average(self.field, tally.amount, tally.count) if tally.count else None
