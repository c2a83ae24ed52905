"""Word indexes: FTS5 on SQLite, and GIN on PostgreSQL, over words that are already folded and split."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR

Words = sa.Text().with_variant(TSVECTOR, "postgresql")
"""Words with spaces between them. They have only letters, digits and "_"."""

FTS_OPTIONS = "tokenize=\"ascii tokenchars '_'\", detail=none, columnsize=0"


def fts_query(terms: Iterable[Iterable[str]], whole: Iterable[str] = ()) -> str:
    """Asks SQLite for the rows in which, of each list of terms, one starts a word; and that have `whole`."""
    parts = ("(" + " OR ".join(f'"{term}"*' for term in each) + ")" for each in terms)
    return " AND ".join([*parts, *(f'"{word}"' for word in whole)])


def ts_query(terms: Iterable[Iterable[str]], whole: Iterable[str] = ()) -> sa.ColumnElement[str]:
    """Asks PostgreSQL for the same as `fts_query`."""
    parts = ("(" + " | ".join(f"'{term}':*" for term in each) + ")" for each in terms)
    return sa.cast(" & ".join([*parts, *(f"'{word}'" for word in whole)]), TSQUERY)


def looked_up_first(matches: sa.Select[Any]) -> sa.Select[Any]:
    """Hides the matches in an array. PostgreSQL takes any prefix to be common, and would read every row."""
    return sa.select(sa.func.unnest(sa.func.array(matches.scalar_subquery())))
