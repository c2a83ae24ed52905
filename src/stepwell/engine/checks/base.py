"""What every kind of check has, and how its failures become problems."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

from stepwell.core.errors import Path, Problem
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.engine.checks.rules import CEL, RULES, Rules
from stepwell.engine.values.paths import Scope, is_path
from stepwell.engine.values.validators import HOLDS_EXPRESSION, HOLDS_PATHS, Text

Exists: TypeAlias = Callable[[str, list[str]], Collection[str]]
"""Given a catalog and ids, returns those of the ids that exist."""
Fault: TypeAlias = tuple[Path, Message]
"""Where a check fails, as a path from a root, and why."""


@dataclass(frozen=True)
class CheckContext:
    """What a check is applied to, and for whom its failures are worded."""

    scope: Scope
    exists: Exists
    rules: Rules = RULES
    shows: Callable[[Path], bool] = lambda _: True
    """Tells whether the reader of a refusal may see the values at a path."""


class BaseCheck(Shape):
    says: Text
    """The rule in a sentence. It is shown with the step and quoted when it fails."""

    @abstractmethod
    def faults(self, context: CheckContext) -> Iterable[Fault]:
        """Yields nothing if the check passes."""

    def problems(self, context: CheckContext) -> list[Problem]:
        """Words each fault at its place in the output, and by `says` alone if it would show too much."""
        problems: dict[Problem, None] = {}
        for at, fault in self.faults(context):
            if all(map(context.shows, self.quoted_paths())):
                said = Message(
                    "check.fails", 'fails the check "{says}": {fault}', says=self.says, fault=fault
                )
            else:
                said = Message("check.fails_unsaid", 'fails the check "{says}"', says=self.says)
            problems[Problem(at[1:] if at[:1] == ("this",) else (), said, self.says)] = None
        return list(problems)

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
        named = [path for _, path in self.paths()]
        return named + [path for _, source in self.expressions() for path in CEL.reads(source)]

    def quoted_paths(self) -> list[Path]:
        """Lists the paths whose values the check's faults may quote."""
        return self.reads()

    def _keys(self, marker: object) -> Iterator[tuple[str, Any]]:
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value is not None and _is_marked([field.annotation, *field.metadata], marker):
                yield field.alias or name, value


def _is_marked(annotations: Iterable[Any], marker: object) -> bool:
    return any(each is marker or _is_marked(get_args(each), marker) for each in annotations)
