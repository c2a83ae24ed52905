"""The column types that behave alike on both databases, and the metadata of every fixed table."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import sqlalchemy as sa

from stepwell.core.jsondata import dumps

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
    }
)

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
"""Text that sorts by code point on both databases."""

Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Select: TypeAlias = sa.Select[*tuple[Any, ...]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(stored: int) -> datetime:
    return _EPOCH + stored * _MICROSECOND


class Time(sa.TypeDecorator[datetime]):
    """A time stored as microseconds since 1970, which compare exactly on both databases."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else to_micros(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_micros(value)


class JsonText(sa.TypeDecorator[Any]):
    """JSON kept as text, because `jsonb` would reorder keys that forms and hashes depend on."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


def table(name: str, *items: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    """Declares a table, with the prefix that keeps it apart from those of DBOS."""
    return sa.Table(f"sw_{name}", metadata, *items, **options)


def column(name: str, kind: Any = Text, *items: sa.schema.SchemaItem, **options: Any) -> sa.Column[Any]:
    """Declares a column, which is NOT NULL unless `nullable=True` is given."""
    return sa.Column(name, kind, *items, **{"nullable": False, **options})
