"""Copying one table from SQLite to PostgreSQL, a few rows at a time, and proving that it arrived."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSVECTOR

from stepwell.core.errors import Refusal

Row = Sequence[Any]
Key = dict[str, Any]
_Convert = Callable[[Any], Any]
_NameRow = Callable[[Key], str]
"""Says what a row is, for the refusal of one that PostgreSQL cannot hold."""

BATCH_ROWS = 5000
BATCH_BYTES = 4 * 2**20
# The SQLSTATE classes of a bad value, a broken constraint and an exceeded limit.
_ROW_FAULTS = ("22", "23", "54")


class TableCopy:
    """Copies into `table`, as PostgreSQL describes it, from the SQLite table of the same name."""

    def __init__(
        self, source: sa.Connection, target: sa.Connection, table: sa.Table, name_row: _NameRow | None = None
    ) -> None:
        self._source, self._target, self._table = source, target, table
        self._name_row = name_row or (lambda key: f"the row {key} of the table {table.name}")
        self._driver: Any = target.connection.driver_connection
        quoting = target.dialect.identifier_preparer
        self._name = quoting.format_table(table)
        self._columns = ", ".join(map(quoting.format_column, table.c))

    def run(self) -> int:
        """Copies the rows and the counters, compares both sides, and returns how many rows there are."""
        sent = 0
        for batch in _batches(self._read_source()):
            self._write(batch)
            sent += self._digest(batch)
        rows, arrived = _count(self._source, self._original()), _count(self._target, self._table)
        if (rows, sent) != (arrived, self._digest(self._read_target())):
            raise Refusal(
                "CONFLICT",
                f"Nothing was restored: the {arrived:,} rows of {self._table.name} in PostgreSQL are "
                f"not the same as the {rows:,} in the backup. Keep serving from SQLite, and report this "
                "as a fault.",
            )
        self._set_counters()
        return rows

    def _original(self) -> sa.TableClause:
        return sa.table(self._table.name, *map(sa.column, self._table.c.keys()))

    def _read_source(self) -> Iterator[Row]:
        readers = _by_position(self._table, _reader)
        for row in self._source.execute(sa.select(self._original())):
            yield _converted(row, readers)

    def _read_target(self) -> Iterator[Row]:
        texts = (_as_text(column).label(column.name) for column in self._table.c)
        query = str(sa.select(*texts).compile(self._target, compile_kwargs={"literal_binds": True}))
        with self._driver.cursor() as cursor:
            yield from cursor.stream(query, binary=True)

    def _write(self, rows: list[Row]) -> None:
        """Writes rows. If one is refused, it writes half of them at a time to tell which."""
        try:
            with (
                self._driver.transaction(),
                self._driver.cursor() as cursor,
                cursor.copy(f"COPY {self._name} ({self._columns}) FROM STDIN") as copy,
            ):
                for row in rows:
                    copy.write_row(row)
        except psycopg.Error as error:
            if not isinstance(error, psycopg.DataError) and (error.sqlstate or "")[:2] not in _ROW_FAULTS:
                raise
            if len(rows) == 1:
                values = dict(zip(self._table.c.keys(), rows[0], strict=True))
                key = {column.name: values[column.name] for column in self._table.primary_key}
                cause = error.diag.message_primary or error
                raise Refusal(
                    "VALIDATION_ERROR",
                    f"Nothing was restored: PostgreSQL cannot hold {self._name_row(key)} ({cause}). "
                    "Change or delete it on the SQLite server, and back up again.",
                ) from None
            self._write(rows[: len(rows) // 2])
            self._write(rows[len(rows) // 2 :])

    def _set_counters(self) -> None:
        """Carries over the last number given out, which a deleted row may have had."""
        if (column := self._table.autoincrement_column) is None:
            return
        asking = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        given = self._source.scalar(asking, {"name": self._table.name}) or 0
        if last := max(given, self._target.scalar(sa.select(sa.func.max(column))) or 0):
            sequence = sa.func.pg_get_serial_sequence(self._name, column.name)
            self._target.execute(sa.select(sa.func.setval(sequence, last)))

    def _digest(self, rows: Iterable[Row]) -> int:
        """Sums the hashes of some rows, so that their order does not matter."""
        forms, total = _by_position(self._table, _comparable), 0
        for row in rows:
            digest = hashlib.sha256()
            for value in _converted(row, forms):
                data = value if isinstance(value, bytes) else repr(value).encode()
                digest.update(len(data).to_bytes(8))
                digest.update(data)
            total += int.from_bytes(digest.digest())
        return total


def _count(db: sa.Connection, table: sa.TableClause) -> int:
    return db.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def _reader(column: sa.Column[Any]) -> _Convert | None:
    """Gives what turns SQLite's value into PostgreSQL's, where they differ."""
    if isinstance(column.type, sa.Boolean):
        return bool
    if isinstance(column.type, sa.ARRAY):
        return json.loads
    if isinstance(column.type, sa.Integer) and column.table.schema:
        # DBOS has SQLite multiply seconds into milliseconds, which can leave a fraction.
        return lambda value: round(value) if isinstance(value, float) else value
    return None


def _as_text(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    """Selects words and JSON as text, which is how SQLite has them."""
    if isinstance(column.type, TSVECTOR):
        return sa.func.array_to_string(sa.func.tsvector_to_array(column), " ")
    return sa.cast(column, sa.Text) if isinstance(column.type, sa.JSON) else column


def _comparable(column: sa.Column[Any]) -> _Convert | None:
    """Gives what undoes the order and the spacing that PostgreSQL does not keep."""
    if isinstance(column.type, TSVECTOR):
        return lambda words: sorted(set(words.split()))
    if isinstance(column.type, sa.JSON):
        return lambda text: json.dumps(json.loads(text), sort_keys=True)
    return None


def _by_position(table: sa.Table, choose: Callable[[sa.Column[Any]], _Convert | None]) -> dict[int, _Convert]:
    return {at: convert for at, column in enumerate(table.c) if (convert := choose(column))}


def _converted(row: Row, converters: dict[int, _Convert]) -> Row:
    values = list(row)
    for at, convert in converters.items():
        if values[at] is not None:
            values[at] = convert(values[at])
    return values


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(batch) == BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
