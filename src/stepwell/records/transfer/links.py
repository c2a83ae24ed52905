"""Reading a foreign key's column, whose cells name stored records or other rows of the file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import Message
from stepwell.records.access.rights import View
from stepwell.records.transfer.columns import BAD, Column
from stepwell.records.transfer.options import ImportOptions
from stepwell.records.transfer.sheets import MISSING, Faults
from stepwell.records.types import reference
from stepwell.records.types.base import Field, Stored
from stepwell.records.types.registry import RECORD_ID

_ID_LENGTH = 32


class Unreached(NamedTuple):
    """A record id out of the caller's reach. It may only stay where it already is."""

    n: int
    given: str


def no_target(given: Json) -> Message:
    return Message(
        "cells.no_target",
        "{value} names no record that you can read. Give a key or a record id, or import it first",
        value=brief(given, 60),
    )


class ForeignKeyColumn(Column):
    """Reads as a column of the target's key field, in which any cell may be a record id instead."""

    def __init__(self, name: str, field: Field, view: View, options: ImportOptions, is_json: bool) -> None:
        target = view.rights.readable(str(field.target))
        self._key = (target and target.key_field) or RECORD_ID
        super().__init__(view.rights.ctx, name, self._key, options, is_json)
        self._view, self._reference = view, field
        self.is_own = field.target == view.entity.key
        self.in_file: dict[Stored, int] = {}
        """For a reference to its own entity: the row that each key in the file is or will be."""
        self.missed = False
        self._given: list[Json] = []

    def read(self, cells: Sequence[Any], lines: Sequence[int], faults: Faults) -> list[Any]:
        ids = [self._as_id(cell) for cell in cells]
        plain = [cell if id is None else "" for cell, id in zip(cells, ids, strict=True)]
        keys = super().read(plain, lines, faults)
        self._given = [
            id.given if id else (None if key is BAD or key is MISSING else self._key.to_wire(key))
            for id, key in zip(ids, keys, strict=True)
        ]
        wanted = list(set(self._given) - {None})
        found = dict(zip(wanted, reference.resolve(self._view.rights, self._reference, wanted), strict=True))
        for at, given in enumerate(self._given):
            if given is not None:
                keys[at] = found[given] or ids[at] or self._row_in_file(keys[at])
                if keys[at] is BAD:
                    faults.add(lines[at], self.name, no_target(given))
        return keys

    def shown(self, at: int, value: Any) -> Json:
        return self._given[at]

    def _row_in_file(self, key: Stored) -> Any:
        self.missed = self.is_own
        return self.in_file.get(key, BAD)

    def _as_id(self, cell: Any) -> Unreached | None:
        """Reads a cell that holds a record id, as the value that it has unless its record is found."""
        text = cell.get("record_id") if type(cell) is dict else cell
        if type(text) is not str or len(text) < _ID_LENGTH:
            return None
        n = reference.named_row(self._view.rights, self._reference, text.strip())
        return Unreached(n, text.strip()) if n else None
