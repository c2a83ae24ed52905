"""The statements that every step runs, compiled once and sent straight to the driver.

SQLAlchemy's work around such a statement takes several times as long as the statement does.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

Values = dict[str, Any]
_Convert = Callable[[Any], Any]
_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")
# Each mixture of rows is another statement for PostgreSQL to plan and keep.
_MOST_COMBINED = 8


class _Compiled(NamedTuple):
    sql: str
    parameters: list[str]
    columns: list[str]
    to_driver: list[tuple[int, _Convert]]
    """The positions of the parameters that need converting, each with its conversion."""
    from_driver: list[tuple[str, _Convert]]

    def bind(self, values: Values) -> list[Any]:
        bound = list(map(values.__getitem__, self.parameters))
        for at, convert in self.to_driver:
            bound[at] = convert(bound[at])
        return bound

    def read(self, row: Sequence[Any]) -> Values:
        values = dict(zip(self.columns, row, strict=True))
        for name, convert in self.from_driver:
            values[name] = convert(values[name])
        return values


class Prepared:
    """A statement that is compiled once. Each of its values must be a parameter, given at every call."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def rows(self, db: sa.Connection, values: Values) -> list[Values]:
        compiled = self._compile(db.dialect, values)
        return list(map(compiled.read, _send(db, (compiled.sql,), [compiled.bind(values)], fetch=True)))

    def write(self, db: sa.Connection, rows: Sequence[Values]) -> None:
        compiled = self._compile(db.dialect, rows[0])
        _send(db, (compiled.sql,), list(map(compiled.bind, rows)))

    def _compile(self, dialect: sa.Dialect, values: Values) -> _Compiled:
        if found := self._compiled.get(key := (dialect.name, *values)):
            return found
        compiled = self._statement.compile(dialect=dialect, column_keys=list(values))
        sql, columns = str(compiled), self._statement.exported_columns
        names = compiled.positiontup if dialect.positional else [*filter(None, _PLACEHOLDER.findall(sql))]
        to_driver = [
            (at, convert)
            for at, name in enumerate(names)
            if (convert := compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        ]
        from_driver = [
            (name, convert)
            for name, column in columns.items()
            if (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]
        return self._compiled.setdefault(key, _Compiled(sql, names, columns.keys(), to_driver, from_driver))


def write_together(db: sa.Connection, *writes: tuple[Prepared, Sequence[Values]]) -> None:
    """Makes several writes, on PostgreSQL as one statement. So none may read or change another's rows."""
    if db.dialect.name == "sqlite" or sum(len(rows) for _, rows in writes) > _MOST_COMBINED:
        for statement, rows in writes:
            if rows:
                statement.write(db, rows)
        return
    parts = [
        (statement._compile(db.dialect, values), values) for statement, rows in writes for values in rows
    ]
    bound = [value for compiled, values in parts for value in compiled.bind(values)]
    _send(db, tuple(compiled.sql for compiled, _ in parts), [bound])


def _send(db: sa.Connection, parts: tuple[str, ...], rows: list[list[Any]], fetch: bool = False) -> Any:
    """Runs a statement once for each row of parameters. It raises what SQLAlchemy would."""
    driver: Any = db.connection.dbapi_connection
    dbapi = db.dialect.loaded_dbapi
    try:
        is_sqlite = db.dialect.name == "sqlite"
        cursor = driver.cursor() if is_sqlite else dbapi.RawCursor(driver)
        sql = parts[0] if is_sqlite else _for_postgres(parts)
        if len(rows) == 1:
            cursor.execute(sql, rows[0])
        else:
            cursor.executemany(sql, rows)
        return cursor.fetchall() if fetch else None
    except dbapi.Error as error:
        if is_lost := db.dialect.is_disconnect(error, driver, None):
            db.invalidate(error)
        raise sa.exc.DBAPIError.instance(
            "; ".join(parts), None, error, dbapi.Error, connection_invalidated=is_lost, dialect=db.dialect
        ) from error


@lru_cache(maxsize=512)
def _for_postgres(parts: tuple[str, ...]) -> bytes:
    """Joins statements into one, and numbers their parameters."""
    *firsts, sql = parts
    if firsts:
        sql = f"WITH {', '.join(f'part{at} AS ({each})' for at, each in enumerate(firsts))} {sql}"
    numbers = count(1)
    return _PLACEHOLDER.sub(lambda found: f"${next(numbers)}" if found[1] else "%", sql).encode()
