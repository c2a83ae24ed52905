"""Which stored record a row of the file stands for, among those that the caller can read."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from stepwell.records.access.rights import View
from stepwell.records.entities import storage
from stepwell.records.transfer.sheets import MISSING
from stepwell.records.types.base import Field, Stored
from stepwell.records.types.numbers import LARGEST


class Match(NamedTuple):
    n: int
    version: int
    values: dict[str, Stored]
    """Every stored value, for rebuilding the word index. Those in `hidden` are not for the caller."""
    hidden: list[str]


class Matcher:
    def __init__(self, view: View, fields: Sequence[Field], defaults: dict[str, Stored]) -> None:
        self._view, self._fields, self._db = view, fields, view.db
        self._defaults = [defaults.get(field.name) for field in fields]
        self._partly = {field.name: rows for field in fields if (rows := view.shown(field)) is not None}
        self._is_empty = storage.is_empty(view.db, view.entity)

    def find(
        self, record_ids: Sequence[Any] | None, keys: Sequence[Any] | None, count: int
    ) -> list[Match | None]:
        found: list[Match | None] = [None] * count
        if self._is_empty:
            return found
        if keys is not None and (key_field := self._view.entity.key_field):
            found = self._by(key_field.column, keys)
        if record_ids is not None:
            by_id = self._by("n", [self._row(each) for each in record_ids])
            found = [first or second for first, second in zip(by_id, found, strict=True)]
        return found

    def take_equal(self, values: Iterable[Any]) -> bool:
        """Tells whether a record without a key has these values, and no earlier row has claimed it."""
        if self._is_empty or not self._keyless[digest := self._digest(values)]:
            return False
        self._keyless[digest] -= 1
        return True

    def _by(self, column: str, wanted: Sequence[Any]) -> list[Match | None]:
        table, fields = self._view.table, self._view.entity.fields
        values = [table.c[field.column] for field in fields.values()]
        query = self._view.select(
            table.c[column], table.c.n, table.c.version, *values, *self._partly.values()
        )
        query = query.where(table.c[column].in_([each for each in wanted if type(each) in (str, int, bool)]))
        found, end = {}, 3 + len(fields)
        for row in self._db.execute(query).all():
            hidden = [name for name, shown in zip(self._partly, row[end:], strict=True) if not shown]
            found[row[0]] = Match(row[1], row[2], dict(zip(fields, row[3:end], strict=True)), hidden)
        return [found.get(each) for each in wanted]

    def _row(self, record_id: Any) -> int | None:
        n = type(record_id) is str and self._view.rights.row_number(self._view.entity.key, record_id)
        return n if n and 0 < n <= LARGEST else None

    @cached_property
    def _keyless(self) -> Counter[int]:
        view, key_field = self._view, self._view.entity.key_field
        query = view.select(view.table.c.n, *map(view.value, self._fields))
        if key_field:
            query = query.where(view.value(key_field).is_(None))
        return Counter(
            self._digest(row[1:]) for row in self._db.execute(query.execution_options(yield_per=2000))
        )

    def _digest(self, values: Iterable[Any]) -> int:
        pairs = zip(values, self._defaults, strict=True)
        filled = [default if value is None or value is MISSING else value for value, default in pairs]
        return int.from_bytes(hashlib.blake2b(repr(filled).encode(), digest_size=12).digest())
