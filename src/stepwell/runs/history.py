"""One run's stored history: its entries, and the large values that they share."""

import json
from collections.abc import Iterable
from itertools import cycle
from typing import cast

import sqlalchemy as sa

from stepwell.core.jsondata import Json, dumps
from stepwell.db.database import insert
from stepwell.db.prepared import Prepared
from stepwell.engine.machine.bounds import BoundedMove
from stepwell.engine.machine.entries import Entry
from stepwell.engine.values.sharing import Values, hashes_in, unpack
from stepwell.operations.context import Context
from stepwell.runs.tables import RunRow, history, run_values, runs

APPEND = Prepared(sa.insert(history))
_ENTRY = Prepared(
    sa.select(history.c.entry).filter_by(run_id=sa.bindparam("run_id"), seq=sa.bindparam("seq"))
)
_OF_RUN = sa.select(history.c.entry).filter_by(run_id=sa.bindparam("run_id"))
_SOME = _OF_RUN.where(history.c.seq.in_(sa.bindparam("seqs", expanding=True)))
_PLACES = [f"seq{at}" for at in range(8)]
_FEW = Prepared(_OF_RUN.where(history.c.seq.in_([sa.bindparam(name, type_=sa.Integer) for name in _PLACES])))
_VALUES_AT_ONCE = 500


def of_step(step_id: str | None, index: int | None, round_: int | None = None) -> sa.ColumnElement[bool]:
    """Chooses the entries about a step itself, or about one of its items: those of one round, or of all."""
    its = (history.c.step_id == step_id) & (history.c.item == index)
    return its if round_ is None else its & (history.c.round == round_)


class History:
    """Reads and appends within one transaction, and keeps what it has loaded."""

    def __init__(self, ctx: Context, row: RunRow) -> None:
        self._ctx, self._row = ctx, row
        self._entries: dict[int, Entry] = {}
        self.values = Values()

    def entry(self, seq: int) -> Entry:
        if seq not in self._entries:
            [row] = _ENTRY.rows(self._ctx.db, {"run_id": self._row["id"], "seq": seq})
            self._take([json.loads(row["entry"])])
        return self._entries[seq]

    def entries(self, *where: sa.ColumnElement[bool]) -> list[Entry]:
        """Loads entries, oldest first, each with its `hash`."""
        return self._take(self.packed(*where))

    def packed(self, *where: sa.ColumnElement[bool]) -> list[Entry]:
        """Loads entries as they were hashed, without their large values."""
        query = sa.select(history.c.entry, history.c.hash).where(history.c.run_id == self._row["id"], *where)
        rows = self._ctx.db.execute(query.order_by(history.c.seq))
        return [json.loads(row.entry) | {"hash": row.hash} for row in rows]

    def load(self, seqs: Iterable[int]) -> None:
        """Loads several entries in one query, ahead of `entry`."""
        db, this = self._ctx.db, {"run_id": self._row["id"]}
        missing = [seq for seq in seqs if seq not in self._entries]
        if len(missing) > len(_PLACES):
            self._take(list(map(json.loads, db.scalars(_SOME, {**this, "seqs": missing}))))
        elif missing:
            rows = _FEW.rows(db, this | dict(zip(_PLACES, cycle(missing))))
            self._take([json.loads(row["entry"]) for row in rows])

    def at_hand(self, length: int) -> list[Entry] | None:
        """Gives the first entries if none must be loaded, as when this transaction started the run."""
        entries = self._entries
        return (
            [entries[seq] for seq in range(length)] if all(seq in entries for seq in range(length)) else None
        )

    def values_in(self, packed: Iterable[Entry]) -> dict[str, Json]:
        """Loads the values that packed entries lack, by their hashes."""
        wanted = sorted(hashes_in(packed))
        missing = [each for each in wanted if each not in self.values.by_hash]
        for row in self._stored(missing, run_values.c.value):
            self.values.add(row.sha256, row.value)
        return {each: self.values.by_hash[each] for each in wanted}

    def remember(self, entries: dict[int, Entry]) -> None:
        self._entries |= entries

    def rows_of(self, move: BoundedMove) -> list[dict[str, Json]]:
        """Stores a move's new values, updates the run's `head` and `size`, and gives its entries' rows."""
        row, rows, packed = self._row, [], move.packed
        for entry, (text, digest) in zip(packed, move.chained, strict=True):
            about = {key: entry.get(key) for key in ("seq", "kind", "step_id", "round")}
            stored = {"item": entry.get("index"), "entry": text, "hash": digest}
            rows.append({"run_id": row["id"], "at": self._ctx.now, **about, **stored})
            row["head"], row["size"] = digest, row["size"] + len(text.encode())
        if packed[0]["seq"] == 0 and row["batch_id"]:
            self._store_values(hashes_in(packed[:1]), row["batch_id"])
        if hashes := hashes_in(packed):
            self._store_values(hashes, row["root_run_id"] or row["id"])
        return rows

    def _take(self, packed: list[Entry]) -> list[Entry]:
        values = self.values_in(packed)
        entries = [unpack(entry, values) for entry in packed]
        self._entries |= {entry["seq"]: entry for entry in entries}
        return entries

    def _store_values(self, hashes: set[str], owner_id: str) -> None:
        db = self._ctx.db
        for digest in sorted(hashes - {row.sha256 for row in self._stored(list(hashes))}):
            text = dumps(self.values.by_hash[digest])
            new = {"owner_id": owner_id, "sha256": digest, "value": text}
            db.execute(insert(db, run_values).on_conflict_do_nothing(), new)
            self._row["size"] += len(text.encode())

    def _stored(self, hashes: list[str], *columns: sa.Column[str]) -> Iterable[sa.Row[*tuple[str, ...]]]:
        for start in range(0, len(hashes), _VALUES_AT_ONCE):
            named = run_values.c.sha256.in_(hashes[start : start + _VALUES_AT_ONCE])
            query = sa.select(run_values.c.sha256, *columns)
            yield from self._ctx.db.execute(
                query.where(run_values.c.owner_id.in_(self._owners()), named)
            ).all()

    def _owners(self) -> list[str]:
        """Names whose values the run can use: those of its first ancestor, and of that one's batch."""
        root_id, batch_id = self._row["root_run_id"], self._row["batch_id"]
        if root_id is not None:
            batch_id = cast(str | None, self._ctx.db.scalar(sa.select(runs.c.batch_id).filter_by(id=root_id)))
        return list(filter(None, (root_id or self._row["id"], batch_id)))
