"""Filters as SQL. They see a field only through the view, so what is hidden reads as empty."""

import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem, Refusal, invalid
from stepwell.core.jsondata import Json
from stepwell.core.text import fold, words
from stepwell.records.entities.documents import Condition, Filter
from stepwell.records.entities.word_index import holding
from stepwell.records.types import reference
from stepwell.records.types.base import NUMERIC, SYSTEM_FIELDS, TEXTUAL, TIMES, Field
from stepwell.records.types.values import ME, Stored, expected, to_stored

if TYPE_CHECKING:
    from stepwell.records.access.rights import Predicate, View

MOST_CONDITIONS = 200
MOST_VALUES = 10_000
MOST_WORDS = 32
DEEPEST = 5
MOST_RULE_TERMS = 1000
_MOST_TERMS = 15_000

_COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_TEXT_MATCHES = ("contains", "starts_with")
_EMPTINESS = ("is_empty", "is_not_empty")


def predicate(view: "View", filter: Filter | None, at: Path, *, is_rule: bool = False) -> "Predicate":
    """Refuses a faulty filter with all its problems, under `at`."""
    if filter is None:
        return sa.true()
    if fault := _too_large(filter):
        raise invalid("the filter", [Problem(at, fault)])
    builder = _Builder(view, is_rule)
    built = builder.filter(filter, at)
    if builder.problems:
        raise invalid("the filter", builder.problems)
    if view.partly_shown() and _outweighs(built, _MOST_TERMS):
        advice = f"together with your row rules, it passes the limit of {_MOST_TERMS:,} terms; shorten it"
        raise invalid("the filter", [Problem(at, advice)])
    return built


def filter_problems(view: "View", filter: Filter | None, at: Path) -> list[Problem]:
    try:
        predicate(view, filter, at)
    except Refusal as refusal:
        return list(refusal.problems)
    return []


def operators(field: Field) -> list[str]:
    if field.type == "json":
        return []
    ordered = _COMPARISONS if field.type in (*TEXTUAL, *NUMERIC, *TIMES) else ()
    return ["eq", "ne", *ordered, "in", *(_TEXT_MATCHES if field.type in TEXTUAL else ()), *_EMPTINESS]


def _parts(filter: Filter, depth: int = 1) -> Iterator[tuple[Filter, int]]:
    yield filter, depth
    for alternative in filter.any_of or ():
        yield from _parts(alternative, depth + 1)


def named_fields(filter: Filter) -> set[str]:
    return {each.field for part, _ in _parts(filter) for each in part.field_filters or ()}


def _too_large(filter: Filter) -> str | None:
    parts = list(_parts(filter))
    conditions = [each for part, _ in parts for each in part.field_filters or ()]
    if max(depth for _, depth in parts) > DEEPEST:
        return f"nests deeper than the limit of {DEEPEST} filters; flatten it"
    if len(conditions) + len(parts) - 1 > MOST_CONDITIONS:
        return f"has more than the limit of {MOST_CONDITIONS} conditions and alternatives; use `in`"
    if sum(len(each.value) for each in conditions if isinstance(each.value, list)) > MOST_VALUES:
        return f"lists more than the limit of {MOST_VALUES:,} values; split it up"
    if sum(len(set(words(part.search or ""))) for part, _ in parts) > MOST_WORDS:
        return f"searches for more than the limit of {MOST_WORDS} words; keep the rarest"
    return None


def rule_terms(rule: Filter) -> int:
    """How many values, conditions and words a row rule has."""
    parts = [part for part, _ in _parts(rule)]
    values = (each.value for part in parts for each in part.field_filters or ())
    searched = sum(len(words(part.search or "")) for part in parts)
    return searched + sum(len(value) if isinstance(value, list) else 1 for value in values)


def _outweighs(built: "Predicate", most: int) -> bool:
    """Each use of a partly hidden field repeats its rules, and a statement can hold only so many values."""
    nodes = (getattr(node, "value", None) for node in sa.sql.visitors.iterate(built))
    return any(
        total > most for total in accumulate(len(each) if isinstance(each, list) else 1 for each in nodes)
    )


class _Builder:
    def __init__(self, view: "View", is_rule: bool) -> None:
        self.view = view
        self.db = view.rights.ctx.db
        self.me_types = ("person", "email", "text") if is_rule else ("person", "email")
        self.problems: list[Problem] = []

    def filter(self, filter: Filter, at: Path) -> "Predicate":
        conditions = enumerate(filter.field_filters or ())
        parts = [self._condition(each, (*at, "field_filters", index)) for index, each in conditions]
        if filter.search and not filter.search.isspace():
            parts.append(self._search(filter.search))
        if filter.any_of is not None:
            alternatives = [self.filter(each, (*at, "any_of", i)) for i, each in enumerate(filter.any_of)]
            parts.append(sa.or_(sa.false(), *alternatives))
        return sa.and_(sa.true(), *parts)

    def _search(self, text: str) -> "Predicate":
        if not (wanted := list(dict.fromkeys(words(text)))):
            return sa.false()
        view = self.view
        sensitive = [field for field in view.fields.values() if field.sensitive and field.searched]
        everywhere = [None, *(field for field in sensitive if view.shown(field) is None)]
        groups = (
            (shown, [each for each in group if each.searched]) for shown, group in view.partly_shown().items()
        )
        partly = [(shown, fields) for shown, fields in groups if fields]

        def has(some: list[str], fields: Sequence[Field | None]) -> "Predicate":
            return view.table.c.n.in_(holding(self.db, view.entity, some, fields))

        anywhere = has(wanted, [None, *sensitive])
        if not partly:
            return anywhere
        each_word = (
            sa.or_(has([word], everywhere), *(shown & has([word], fields) for shown, fields in partly))
            for word in wanted
        )
        return sa.and_(anywhere, *each_word)

    def _condition(self, condition: Condition, at: Path) -> "Predicate":
        field = self.view.fields.get(condition.field) or SYSTEM_FIELDS.get(condition.field)
        if field is None:
            self.problems.append(self.view.unknown(condition.field, (*at, "field"), SYSTEM_FIELDS))
        elif field.type == "json":
            self.problems.append(Problem((*at, "field"), f"{field.name} is JSON, which cannot be filtered"))
        elif condition.op not in operators(field):
            usable = ", ".join(operators(field))
            self.problems.append(Problem((*at, "op"), f"{field.name} is of type {field.type}; use {usable}"))
        else:
            try:
                return self._test(field, condition.op, condition.value)
            except ValueError as error:
                self.problems.append(Problem((*at, "value"), f"for {field.name}, {error}"))
        return sa.false()

    def _test(self, field: Field, op: str, value: Json) -> "Predicate":
        column = self.view.value(field)
        if op in _EMPTINESS:
            if value is not None and value is not True:
                raise ValueError(f"{op} takes no value")
            return column.is_(None) if op == "is_empty" else column.is_not(None)
        if op in _TEXT_MATCHES:
            return self._text_match(field, op, value)
        if op == "in" and not isinstance(value, list):
            raise expected("a list of values", value)
        stored = self._stored(field, value if op == "in" else [value])
        if op in _COMPARISONS:
            return _COMPARISONS[op](column, stored[0])  # type: ignore[no-any-return]
        if op == "ne":
            return column.is_distinct_from(stored[0]) if stored else sa.true()
        if len(stored) == 1:
            return column == stored[0]  # type: ignore[no-any-return]
        return column.in_(stored) if stored else sa.false()

    def _stored(self, field: Field, values: list[Json]) -> list[Stored]:
        """A reference that names no readable record is left out, so that it matches nothing."""
        if any(value is None or value == "" for value in values):
            raise ValueError("a value is needed; is_empty finds the records that have none")
        if field.type != "reference":
            return [self._plain(field, value) for value in values]
        for value in values:
            reference.check(value)
        return [n for n in reference.resolve(self.view, field, values) if n is not None]

    def _plain(self, field: Field, value: Json) -> Stored:
        if value == ME and field.type in self.me_types:
            return self.view.rights.me
        if field.name == "created_by" and isinstance(value, str):
            # Besides emails, it holds the names of service principals.
            return value.strip().lower()
        return to_stored(field, value)

    def _text_match(self, field: Field, op: str, value: Json) -> "Predicate":
        if not isinstance(value, str):
            raise expected("text", value)
        table = self.view.table
        text: sa.ColumnElement[Any] = sa.func.lower(table.c[field.column])
        if field.folded:
            text = sa.func.coalesce(table.c[field.folded], text)
        find = sa.func.instr if self.db.dialect.name == "sqlite" else sa.func.strpos
        position = find(self.view.masked(field, text), fold(value))
        return position > 0 if op == "contains" else position == 1
