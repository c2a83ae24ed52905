"""Columns whose cells name something else: a person, or a record."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepwell.core.jsondata import Json, brief
from stepwell.records.access.rights import View
from stepwell.records.transfer.columns import BAD, Column
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.sheets import MISSING, Faults
from stepwell.records.types import reference
from stepwell.records.types.base import Field
from stepwell.records.types.values import Stored, to_wire
from stepwell.records.write.writing import people

_ID_LENGTH = 32


class Unreached(NamedTuple):
    """A record id out of the caller's reach. It may only stay where it already is."""

    n: int
    given: str


def no_target(given: Json) -> str:
    return (
        f"{brief(given, 60)} names no record that you can read. Give a key or a record id, or import it first"
    )


def column_for(name: str, field: Field, view: View, options: ImportOptions, is_json: bool) -> Column:
    if field.type == "reference":
        return ReferenceColumn(name, field, view, options, is_json)
    if field.type == "person":
        return PersonColumn(name, field, view, options, is_json)
    return Column(name, field, options, is_json)


class PersonColumn(Column):
    def __init__(self, name: str, field: Field, view: View, options: ImportOptions, is_json: bool) -> None:
        super().__init__(name, field, options, is_json)
        self._ctx = view.rights.ctx

    def read(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        values = super().read(cells, lines, faults)
        emails = {value for value in values if type(value) is str}
        strangers = emails - people(self._ctx, emails)
        for at, value in enumerate(values):
            if value in strangers:
                faults.add(lines[at], self.name, f"{value} is not a person of this account. Add them first")
                values[at] = BAD
        return values


class ReferenceColumn(Column):
    """Read as a column of the target's key field, in which any cell may be a record id instead."""

    def __init__(self, name: str, field: Field, view: View, options: ImportOptions, is_json: bool) -> None:
        target = view.rights.find(field.target or "")
        self._key = (target and target.can("read") and target.entity.key_field) or Field(name, "text", name)
        super().__init__(name, self._key, options, is_json)
        self._view, self._reference = view, field
        self.is_own = field.target == view.entity.key
        self.in_file: dict[Stored, int] = {}
        """For a reference to its own entity: the row that each key in the file is or will be."""
        self.missed = False
        self._given: list[Json] = []

    def read(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        ids = [self._record_id(cell) for cell in cells]
        plain = [cell if id is None else "" for cell, id in zip(cells, ids, strict=True)]
        keys = super().read(plain, lines, faults)
        self._given = [
            id or (None if key is BAD or key is MISSING else to_wire(self._key, key))
            for id, key in zip(ids, keys, strict=True)
        ]
        wanted = list(set(self._given) - {None})
        found = dict(zip(wanted, reference.resolve(self._view, self._reference, wanted), strict=True))
        for at, given in enumerate(self._given):
            if given is not None:
                keys[at] = found[given] or self._elsewhere(ids[at], keys[at])
                if keys[at] is BAD:
                    faults.add(lines[at], self.name, no_target(given))
        return keys

    def shown(self, at: int, value: Any) -> Json:
        return self._given[at]

    def _elsewhere(self, record_id: str | None, key: Stored) -> Any:
        if record_id:
            return Unreached(self._row(record_id) or 0, record_id)
        self.missed = self.is_own
        return self.in_file.get(key, BAD)

    def _record_id(self, cell: Any) -> str | None:
        text = cell.get("record_id") if type(cell) is dict else cell
        return (
            text.strip()
            if type(text) is str and len(text) >= _ID_LENGTH and self._row(text.strip())
            else None
        )

    def _row(self, record_id: str) -> int | None:
        return reference.named_row(self._view.rights.model, self._reference, record_id)
