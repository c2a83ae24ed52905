"""Filters as SQL. They see a field only through the view, so what is hidden reads as empty."""

import operator
from collections.abc import Sequence
from datetime import date
from itertools import accumulate

import sqlalchemy as sa

from stepwell.core.errors import Path, Problem, Refusal, invalid
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue, Message, message_of
from stepwell.core.text import fold, words
from stepwell.records.access.relation import Predicate, Relation
from stepwell.records.entities.documents import Condition, Filter
from stepwell.records.entities.word_index import matching_rows
from stepwell.records.types.base import EMPTINESS, Field, Use
from stepwell.records.types.registry import SYSTEM_FIELDS, misuse
from stepwell.records.types.text import TEXT_MATCHES, require_text

MOST_CONDITIONS = 200
MOST_VALUES = 10_000
MOST_WORDS = 32
DEEPEST = 5
MOST_RULE_TERMS = 1000
_MOST_TERMS = 15_000
_MOST_DAYS = 7

_COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def predicate(view: Relation, filter: Filter | None, at: Path, *, is_rule: bool = False) -> Predicate:
    """Compiles a filter, or refuses it with all its problems under `at`."""
    if filter is None:
        return sa.true()
    if fault := _too_large(filter):
        raise invalid("the filter", [Problem(at, fault)])
    compiler = _Compiler(view, is_rule)
    built = compiler.filter(filter, at)
    if compiler.problems:
        raise invalid("the filter", compiler.problems)
    if view.partly_shown() and _has_more_terms(built, _MOST_TERMS):
        advice = Message(
            "filters.too_many_terms",
            "together with your row rules, it passes the limit of {limit:,} terms; shorten it",
            limit=_MOST_TERMS,
        )
        raise invalid("the filter", [Problem(at, advice)])
    return built


def filter_problems(view: Relation, filter: Filter | None, at: Path) -> list[Problem]:
    try:
        predicate(view, filter, at)
    except Refusal as refusal:
        return list(refusal.problems)
    return []


def field_problems(view: Relation, name: str, at: Path, *uses: Use) -> list[Problem]:
    """Says why a field cannot be filtered, sorted or grouped by, or has none of the `uses` given."""
    if (field := view.fields.get(name) or SYSTEM_FIELDS.get(name)) is None:
        return [view.unknown(name, at, SYSTEM_FIELDS)]
    if uses and (fault := misuse(field, *uses)):
        return [Problem(at, fault)]
    if field.type.operators:
        return []
    fault = Message(
        "filters.unusable",
        "{name} is of type {type}, which cannot be filtered, sorted or grouped by",
        name=field.name,
        type=field.type.name,
    )
    return [Problem(at, fault)]


def _too_large(filter: Filter) -> Message | None:
    parts, conditions = list(filter.parts()), filter.conditions()
    if max(depth for _, depth in parts) > DEEPEST:
        return Message(
            "filters.too_deep", "nests deeper than the limit of {limit} filters; flatten it", limit=DEEPEST
        )
    if len(conditions) + len(parts) - 1 > MOST_CONDITIONS:
        return Message(
            "filters.too_many_conditions",
            "has more than the limit of {limit} conditions and alternatives; use `in`",
            limit=MOST_CONDITIONS,
        )
    if sum(len(each.value) for each in conditions if isinstance(each.value, list)) > MOST_VALUES:
        return Message(
            "filters.too_many_values",
            "lists more than the limit of {limit:,} values; split it up",
            limit=MOST_VALUES,
        )
    if sum(len(set(words(part.search or ""))) for part, _ in parts) > MOST_WORDS:
        return Message(
            "filters.too_many_words",
            "searches for more than the limit of {limit} words; keep the rarest",
            limit=MOST_WORDS,
        )
    return None


def rule_terms(rule: Filter) -> int:
    """Counts the values, conditions and words of a row rule."""
    searched = sum(len(words(part.search or "")) for part, _ in rule.parts())
    return searched + sum(_terms(each.value) for each in rule.conditions())


def _terms(value: object) -> int:
    return len(value) if isinstance(value, list) else 1


def _has_more_terms(built: Predicate, most: int) -> bool:
    """Counts a statement's values against a limit. Each use of a partly hidden field repeats its rules."""
    nodes = (getattr(node, "value", None) for node in sa.sql.visitors.iterate(built))
    return any(total > most for total in accumulate(map(_terms, nodes)))


class _Compiler:
    def __init__(self, view: Relation, is_rule: bool) -> None:
        self.view = view
        self.is_rule = is_rule
        self.problems: list[Problem] = []

    def filter(self, filter: Filter, at: Path) -> Predicate:
        conditions = enumerate(filter.field_filters or ())
        parts = [self._condition(each, (*at, "field_filters", index)) for index, each in conditions]
        if filter.search and not filter.search.isspace():
            parts.append(self._search(filter.search, bool(filter.search_references)))
        if filter.any_of is not None:
            alternatives = [self.filter(each, (*at, "any_of", i)) for i, each in enumerate(filter.any_of)]
            parts.append(sa.or_(sa.false(), *alternatives))
        return sa.and_(sa.true(), *parts)

    def _search(self, text: str, in_references: bool) -> Predicate:
        if not (wanted := list(dict.fromkeys(words(text)))):
            return sa.false()
        view = self.view
        sensitive = [field for field in view.fields.values() if field.sensitive and field.type.searched]
        everywhere = [None, *(field for field in sensitive if view.shown(field) is None)]
        groups = (
            (shown, [each for each in group if each.type.searched])
            for shown, group in view.partly_shown().items()
        )
        partly = [(shown, fields) for shown, fields in groups if fields]

        def has(some: list[str], fields: Sequence[Field | None]) -> Predicate:
            return view.table.c.n.in_(matching_rows(self.view.db, view.entity, some, fields))

        anywhere = has(wanted, [None, *sensitive])
        referring = {word: view.referring_to(word) if in_references else [] for word in wanted}
        if not partly and not any(referring.values()):
            return anywhere
        each_word = (
            sa.or_(
                has([word], everywhere),
                *(shown & has([word], fields) for shown, fields in partly),
                *referring[word],
            )
            for word in wanted
        )
        return sa.and_(*each_word) if any(referring.values()) else sa.and_(anywhere, *each_word)

    def _condition(self, condition: Condition, at: Path) -> Predicate:
        if problems := field_problems(self.view, condition.field, (*at, "field")):
            self.problems += problems
            return sa.false()
        field = self.view.field(condition.field, ())
        if condition.op not in field.type.operators:
            advice = Message(
                "filters.wrong_operator",
                "{name} is of type {type}; use {operators}",
                name=field.name,
                type=field.type.name,
                operators=", ".join(field.type.operators),
            )
            self.problems.append(Problem((*at, "op"), advice))
        else:
            try:
                return self._test(field, condition.op, condition.value)
            except ValueError as error:
                message = Message(
                    "filters.bad_value", "for {name}, {cause}", name=field.name, cause=message_of(error)
                )
                self.problems.append(Problem((*at, "value"), message))
        return sa.false()

    def _test(self, field: Field, op: str, value: Json) -> Predicate:
        column = self.view.value(field)
        if op in EMPTINESS:
            if value is not None and value is not True:
                raise InvalidValue("filters.takes_no_value", "{op} takes no value", op=op)
            return column.is_(None) if op == "is_empty" else column.is_not(None)
        if op in TEXT_MATCHES:
            return self._text_match(field, op, value)
        if op == "in" and not isinstance(value, list):
            raise InvalidValue(
                "filters.not_a_list", "expected a list of values, not {value}", value=brief(value, 60)
            )
        values = value if op == "in" else [value]
        if any(each in (None, "") for each in values):
            raise InvalidValue(
                "filters.value_needed", "a value is needed; is_empty finds the records that have none"
            )
        days = [field.type.whole_day(self.view.lookup, each) for each in values]
        if not any(days):
            return self._compare(field, op, values)
        if sum(map(bool, days)) > _MOST_DAYS:
            raise InvalidValue(
                "filters.too_many_days", "lists more than {limit} days; use gte and lte", limit=_MOST_DAYS
            )
        others = [each for each, day in zip(values, days, strict=True) if day is None]
        by_day = (self._compare_day(field, op, day) for day in sorted(set(filter(None, days))))
        return sa.or_(*by_day, *([self._compare(field, op, others)] if others else []))

    def _compare_day(self, field: Field, op: str, day: date) -> Predicate:
        """Compares times with the whole of a day, so that "on or before today" includes this evening."""
        bounds = field.type.between(day, day, self.view.lookup.zone.key)
        since, until = (self._compare(field, each, [bound]) for each, bound in bounds)
        if op == "ne":
            return ~(since & until) | self.view.value(field).is_(None)
        return {"lt": ~since, "gte": since, "lte": until, "gt": ~until}.get(op, since & until)

    def _compare(self, field: Field, op: str, values: list[Json]) -> Predicate:
        column = self.view.value(field)
        stored = field.type.operands(self.view.lookup, field, values, self.is_rule)
        if op in _COMPARISONS:
            return _COMPARISONS[op](column, stored[0])  # type: ignore[no-any-return]
        if op == "ne":
            return column.is_distinct_from(stored[0]) if stored else sa.true()
        if len(stored) == 1:
            return column == stored[0]  # type: ignore[no-any-return]
        return column.in_(stored) if stored else sa.false()

    def _text_match(self, field: Field, op: str, value: Json) -> Predicate:
        text = field.folded_sql(self.view.table)
        find = sa.func.instr if self.view.db.dialect.name == "sqlite" else sa.func.strpos
        position = find(self.view.masked(field, text), fold(require_text(value)))
        return position > 0 if op == "contains" else position == 1
