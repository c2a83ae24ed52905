"""What every kind of check has, and how its failures become problems."""

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar, Self, TypeAlias, cast, get_args

from pydantic import PrivateAttr

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.engine.checks.rules import RULES, Rules
from stepwell.engine.values.bindings import Form, compile_named, paths_in
from stepwell.engine.values.expressions import CEL
from stepwell.engine.values.paths import EACH, Scope, is_path, items_at, several
from stepwell.engine.values.validators import HOLDS_EXPRESSION, HOLDS_PATHS, HOLDS_TEMPLATE, OnePath, Text

Exists: TypeAlias = Callable[[str, list[str]], Collection[str]]
"""Given a catalog and ids, returns those of the ids that exist."""
Fault: TypeAlias = tuple[Path, Message]
"""Where a check fails, as a path from a root, and why."""
IsOwn: TypeAlias = Callable[[Path], bool]
"""Tells whether a path leads into the output under check."""
Comparison: TypeAlias = tuple[list[Path], list[Path]]
"""Paths into the output under check, and the paths with any one of which it had to agree."""


@dataclass(frozen=True)
class CheckContext:
    """What a check is applied to, and for whom its failures are worded."""

    scope: Scope
    exists: Exists
    rules: Rules = RULES
    shows: Callable[[Path], bool] = lambda _: True
    """Tells whether the reader of a refusal may see the values at a path."""

    def with_root(self, root: str, value: Json) -> "CheckContext":
        return replace(self, scope=ChainMap({root: value}, cast(JsonObject, self.scope)))


class BaseCheck(Shape):
    own_roots: ClassVar[tuple[str, ...]] = ()
    """The roots that only this check's expressions have."""
    _form: Form = PrivateAttr("list")

    says: Text
    """The rule in a sentence. It is shown with the step and quoted when it fails."""

    @abstractmethod
    def faults(self, context: CheckContext) -> Iterable[Fault]:
        """Yields nothing if the check passes."""

    def problems(self, context: CheckContext) -> list[Problem]:
        """Words each fault at its place in the output, and by `says` alone if it would show too much."""
        problems: dict[Problem, None] = {}
        for at, fault in self.faults(context):
            is_shown = all(map(context.shows, self.quoted_paths()))
            problems[self.failure(at, fault if is_shown else None)] = None
        return list(problems)

    def finds_anything(self, context: CheckContext) -> bool:
        """Tells whether the check has anything to be applied to, which is by default at its first path."""
        return not self._first_path or any(items_at(self._first_path, context.scope))

    def comparisons(self, context: CheckContext, is_own: IsOwn) -> Iterable[Comparison]:
        """Yields what a check that passed held the output to. One that looks only at its form yields none."""
        return ()

    def failure(self, at: Path, fault: Message | None) -> Problem:
        said = Message("check.fails_unsaid", 'fails the check "{says}"', says=self.says)
        if fault is not None:
            said = Message("check.fails", 'fails the check "{says}": {fault}', says=self.says, fault=fault)
        return Problem(at[1:] if at[:1] == ("this",) else (), said, self.says)

    def in_form(self, form: Form) -> Self:
        """Gives a copy that reads bindings as this form of document spells them."""
        copy = self.model_copy()
        copy._form = form
        return copy

    @cached_property
    def written(self) -> JsonObject:
        """The check as its document has it. All readers share this, so none may change it."""
        return self.as_json()

    @cached_property
    def templates(self) -> dict[str, Json]:
        """Each template of the check, compiled, by its key."""
        return {key: compile_named(written, self._form) for key, written in self._keys(HOLDS_TEMPLATE)}

    @cached_property
    def _first_path(self) -> list[str | int]:
        return next((list(path) for _, path in self.paths()), [])

    def paths(self) -> Iterator[tuple[Path, Path]]:
        """Yields each path of the check, after its place in the check. A key's type marks it as a path."""
        for key, written in self._keys(HOLDS_PATHS):
            if is_path(written):
                yield (key,), tuple(written)
            else:
                yield from (((key, index), tuple(path)) for index, path in enumerate(written))

    def expressions(self) -> Iterator[tuple[str, str]]:
        """Yields each CEL expression of the check, after its key."""
        return self._keys(HOLDS_EXPRESSION)

    def reads(self) -> list[Path]:
        """Lists the paths of the run's data that the check names."""
        named = [path for _, path in self.paths()]
        named += paths_in(self.templates)
        named += [path for _, source in self.expressions() for path in CEL.reads(source)]
        return [path for path in named if path[:1] not in [(root,) for root in self.own_roots]]

    def quoted_paths(self) -> list[Path]:
        """Lists the paths whose values the check's faults may quote."""
        return self.reads()

    def _keys(self, marker: object) -> Iterator[tuple[str, Any]]:
        for name, key in _marked_fields(type(self), marker):
            if (value := getattr(self, name)) is not None:
                yield key, value


class EachCheck(BaseCheck):
    """A check that can be applied to each value at a path."""

    each: OnePath | None = None
    """Applies the check to each value at this path, as the root `each`."""

    def items(self, context: CheckContext) -> Iterator[tuple[Path, CheckContext]]:
        """Yields the place of each item, and the context in which the check is applied to it."""
        if self.each is None:
            yield (), context
        else:
            yield from (
                (at, context.with_root("each", item)) for at, item in items_at(self.each, context.scope)
            )

    def reads(self) -> list[Path]:
        if self.each is None:
            return super().reads()
        _, *named = super().reads()
        within = list(map(self.rooted, named))
        return within if any(path[0] == "each" for path in named) else [tuple(self.each), *within]

    def rooted(self, path: Path) -> Path:
        """Gives a path that starts at `each` as a path into the run's data."""
        if self.each is None or path[0] != "each":
            return path
        return (*self.each, *([] if self.each[-1] == EACH else [EACH]), *path[1:])


def found_among(path: Json, others: Json, is_own: IsOwn) -> Iterator[Comparison]:
    """Yields the comparison of a check that looks for every value at one path among those at others."""
    if is_own(tuple(path)):
        yield [tuple(path)], several(others)
    elif all(map(is_own, several(others))):
        yield several(others), [tuple(path)]


@cache
def _marked_fields(kind: type[BaseCheck], marker: object) -> list[tuple[str, str]]:
    """Lists the fields whose type has a marker, each by its name and by its key in a document."""
    return [
        (name, field.alias or name)
        for name, field in kind.model_fields.items()
        if _is_marked([field.annotation, *field.metadata], marker)
    ]


def _is_marked(annotations: Iterable[Any], marker: object) -> bool:
    return any(each is marker or _is_marked(get_args(each), marker) for each in annotations)
