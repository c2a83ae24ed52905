"""Finding the newest runs that have some words, in their name or in their input.

An index gives all the runs that have a word, in no order, which is slow for a common word. So the newest
runs are looked at first. They fill the page if the words are common, and otherwise tell which words are rare
enough for the index.
"""

from collections.abc import Iterator

import sqlalchemy as sa

from stepwell.core.run_words import audience_term, input_term, name_term
from stepwell.core.text import fold, words
from stepwell.db.schema import Select
from stepwell.db.words import fts_query, looked_up_first, ts_query
from stepwell.runs.access import Audience
from stepwell.runs.tables import WORD_INDEX, readers, run_words, runs

NEWEST = 1000
RECENT = 20_000
_RARE = 0.05
"""The share of the newest runs up to which a word is looked up in the index."""


def newest_with(db: sa.Connection, audience: Audience, query: str, count: int) -> list[str]:
    """Lists the ids of the newest `count` of an audience's runs that have each part of the query."""
    run_id, parts = audience.ids.selected_columns[0], list(dict.fromkeys(fold(query).split()))
    ordered = audience.ids.order_by(run_id.desc())
    if not parts:
        return list(db.scalars(ordered.limit(count)))
    newest = ordered.with_only_columns(run_id.label("id"), runs.c.folded_name).limit(NEWEST).subquery()
    tests = [_has(db, newest, part) for part in parts]
    found = list(db.scalars(sa.select(newest.c.id).where(*tests).order_by(newest.c.id.desc()).limit(count)))
    if len(found) == count or (oldest := db.scalar(ordered.offset(NEWEST - 1).limit(1))) is None:
        return found
    older = audience.ids.where(run_id < oldest, *(_has(db, runs, part) for part in parts))
    if not (wanted := _rarest(db, newest, list(dict.fromkeys(words(query))))):
        return [*found, *db.scalars(older.order_by(run_id.desc()).limit(count - len(found)))]
    terms, whole = [[input_term(word), name_term(word)] for word in wanted], [audience_term(audience.name)]
    for candidates in (_in_fts if db.dialect.name == "sqlite" else _in_gin)(db, terms, whole, oldest):
        # As a value, which no planner turns into a walk through all the audience's runs.
        checked = older.where(run_id == candidates.selected_columns[0]).correlate_except(runs, readers)
        found += db.scalars(
            candidates.where(checked.scalar_subquery().is_not(None)).limit(count - len(found))
        )
        if len(found) == count:
            break
    return found


def _has(db: sa.Connection, run: sa.FromClause, part: str) -> sa.ColumnElement[bool]:
    """Tells whether the part is anywhere in a run's name, or each of its words begins one of the input."""
    in_name = run.c.folded_name.contains(part, autoescape=True)
    if not (terms := list(map(input_term, words(part)))):
        return in_name
    if db.dialect.name == "sqlite":
        has_terms = sa.and_(*(sa.func.instr(" " + run_words.c.words, f" {term}") > 0 for term in terms))
    else:
        has_terms = run_words.c.words.bool_op("@@")(ts_query([term] for term in terms))
    # As a value, and not with EXISTS, it is worked out for this run alone.
    return in_name | sa.select(has_terms).where(run_words.c.run_id == run.c.id).scalar_subquery()


def _rarest(db: sa.Connection, newest: sa.Subquery, wanted: list[str]) -> list[str]:
    if len(wanted) < 2:
        return wanted
    counts = (sa.func.count().filter(_has(db, newest, word)) for word in wanted)
    hits = dict(zip(wanted, db.execute(sa.select(*counts).select_from(newest)).one(), strict=True))
    return [word for word in wanted if hits[word] <= max(NEWEST * _RARE, min(hits.values()))]


def _in_fts(db: sa.Connection, terms: list[list[str]], whole: list[str], before: str) -> Iterator[Select]:
    """Selects the ids of the runs before a certain one that have the terms, newest first."""
    index, found = sa.table(WORD_INDEX, sa.column("rowid"), sa.column(WORD_INDEX)), run_words.alias()
    ids = sa.select(found.c.run_id).select_from(index).join(found, found.c.n == index.c.rowid)
    ids = ids.where(index.c[WORD_INDEX].match(fts_query(terms, whole)), index.c.rowid < _number(before))
    # SQLite starts one run at a time, so `n` has the order of the ids, and the index can give that order.
    yield ids.order_by(index.c.rowid.desc())


def _in_gin(db: sa.Connection, terms: list[list[str]], whole: list[str], before: str) -> Iterator[Select]:
    """Selects as `_in_fts` does, but in two parts: matches must be sorted, and a batch can bury a word."""
    found = run_words.alias()
    earlier = sa.select(found.c.run_id).where(found.c.n <= _number(before) - RECENT, found.c.run_id < before)
    edge = db.scalar(earlier.order_by(found.c.n.desc()).limit(1))
    ids = sa.select(found.c.run_id).where(found.c.words.bool_op("@@")(ts_query(terms, whole)))
    for first, after_last in [(edge, before), ("", edge)] if edge else [("", before)]:
        matches = looked_up_first(ids.where(found.c.run_id >= first, found.c.run_id < after_last)).subquery()
        # With an OFFSET they are sorted before they are checked, so that only a page of them is.
        ordered = sa.select(matches).order_by(matches.c[0].desc()).offset(0).subquery()
        yield sa.select(ordered).order_by(ordered.c[0].desc())


def _number(run_id: str) -> sa.ScalarSelect[int]:
    return sa.select(run_words.c.n).filter_by(run_id=run_id).scalar_subquery()
