"""The checks that compare whole values."""

from collections.abc import Callable, Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from stepwell.core import work
from stepwell.core.jsondata import Json, brief, canonical, whole
from stepwell.core.messages import InvalidValue, Message
from stepwell.engine.checks.base import BaseCheck, CheckContext, Comparison, Fault, IsOwn, found_among
from stepwell.engine.checks.reporting import each_offender, located, some, spell
from stepwell.engine.matcher.folding import composed
from stepwell.engine.values.paths import items_at, several, stem
from stepwell.engine.values.validators import OnePath, SomePaths


class SubsetOf(BaseCheck):
    """Every value at `path` is among those at `of`."""

    kind: Literal["subset-of"]
    path: OnePath
    of: SomePaths

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        allowed = {_identity(value): value for _, value in items_at(self.of, context.scope)}
        found = items_at(self.path, context.scope)
        if strangers := [(at, value) for at, value in found if _identity(value) not in allowed]:
            choices = some(list(allowed.values()), lambda value: brief(value, 60), 10)
            fault = Message(
                "check.not_in",
                "is not in {source}, which has {choices}",
                source=spell(self.of),
                choices=choices or Message("check.nothing", "nothing"),
            )
            yield from each_offender(self.path, strangers, lambda _: fault)

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterator[Comparison]:
        return found_among(self.path, self.of, is_own)


class Covers(BaseCheck):
    """Every value at `of`, or else in `values`, is among those at `path`."""

    kind: Literal["covers"]
    path: OnePath
    of: SomePaths | None = None
    values: list[Json] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.of is None) == (self.values is None):
            raise InvalidValue(
                "check.one_source", 'give exactly one of "of" (a path) and "values" (a fixed list)'
            )
        return self

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        wanted = items_at(self.of, context.scope) if self.of else (((), each) for each in self.values or ())
        present = {_identity(value) for _, value in items_at(self.path, context.scope)} | {_identity(None)}
        if missing := {key: each for each in wanted if (key := _identity(each[1])) not in present}:
            named = some([*missing.values()], located)
            fault = Message(
                "check.missing", "{path} is missing {values}", path=spell(self.path), values=named
            )
            yield stem(self.path), fault

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterator[Comparison]:
        for wanted in several(self.of or []):
            if any(items_at(list(wanted), context.scope)):
                yield from found_among(wanted, self.path, is_own)


class DistinctAtLeast(BaseCheck):
    """`path` has at least `count` different values."""

    kind: Literal["distinct-at-least"]
    path: OnePath
    count: int = Field(ge=0)

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        seen: set[str] = set()
        repeats = []
        for each in items_at(self.path, context.scope):
            if (key := _identity(each[1], context.rules.fold)) in seen:
                repeats.append(each)
            seen.add(key)
        if len(seen) < self.count:
            fault = Message(
                "check.too_few",
                "{path} needs {wanted} different values and has {found}",
                path=spell(self.path),
                wanted=self.count,
                found=len(seen),
            )
            if repeats:
                named = some(repeats, located)
                fault = Message("check.repeated", "{fault}. Repeated: {values}", fault=fault, values=named)
            yield stem(self.path), fault


class InCatalog(BaseCheck):
    """Every value at `path` is an id in `catalog`."""

    kind: Literal["exists"]
    path: OnePath
    catalog: Literal["workflow", "tool"]

    def faults(self, context: CheckContext) -> Iterator[Fault]:
        found = list(items_at(self.path, context.scope))
        ids = list(dict.fromkeys(value for _, value in found if isinstance(value, str)))
        known = set(context.exists(self.catalog, ids)) if ids else set()
        unknown = [(at, value) for at, value in found if not (isinstance(value, str) and value in known)]
        fault = Message(
            "check.unknown_id", "is not the id of a {kind} that this run can use", kind=self.catalog
        )
        return each_offender(self.path, unknown, lambda _: fault)


def _identity(value: Json, fold: Callable[[str], str] = composed) -> str:
    """Gives one key for values that JSON holds equal, once their text is folded."""
    key = '"' + fold(value) if isinstance(value, str) else canonical(_folded(value, fold))
    work.spend(5 + len(key) // (16 if isinstance(value, str) and fold is composed else 1))
    return key


def _folded(value: Json, fold: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {composed(key): _folded(item, fold) for key, item in value.items()}
    if isinstance(value, list):
        return [_folded(item, fold) for item in value]
    return fold(value) if isinstance(value, str) else whole(value)
