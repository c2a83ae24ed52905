"""What every reader gives: rows of cells, each row with its line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from stepwell.core import limits
from stepwell.core.errors import Code, Problem, Refusal
from stepwell.core.messages import Declarer, Message
from stepwell.records.types.base import Number


class Unreadable(NamedTuple):
    cause: str


Cell: TypeAlias = str | Number | Unreadable | None
"""None says nothing of its field: a key that a line of JSON leaves out, or a cell merged leftwards."""
Row: TypeAlias = tuple[int, list[Any]]
"""Its cells are `Cell`s, or for JSON Lines, JSON values and `MISSING`."""

MISSING = object()


@dataclass(frozen=True)
class Sheet:
    format: Literal["csv", "xlsx", "jsonl"]
    rows: Callable[[], Iterator[Row]]
    """From the top, at each call."""
    share_read: Callable[[], float]
    name: str | None = None
    encoding: str | None = None
    accented: tuple[str, ...] = ()
    """The first words that depend on the encoding."""
    hides_errors: bool = False
    """Whether an error such as #N/A reads as an empty cell."""


@dataclass(frozen=True, kw_only=True)
class Ambiguity(Problem):
    """A cell that an option would settle, with what each of the option's values makes of it."""

    cell: str
    option: str
    readings: dict[str, str] = field(compare=False)


def refuse_file(cause: Message, problems: Iterable[Problem] = (), code: Code = "VALIDATION_ERROR") -> Refusal:
    return Refusal(code, Message("import.nothing", "Nothing was imported. {cause}", cause=cause), problems)


def _must_be_split(what: Message) -> Refusal:
    cause = Message("import.split", "{what} Split it into smaller files.", what=what)
    return refuse_file(cause, code="TOO_LARGE")


bad_file = Declarer(refuse_file)
large_file = Declarer(_must_be_split)


def bad_line(line: int, cause: Message) -> Refusal:
    faults = Faults()
    faults.add(line, None, cause)
    return faults.refusal()


class Faults:
    """Counts every fault of a file, and keeps those on its first lines."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[tuple[int, Problem]] = []

    def add(
        self, line: int, column: str | None, cause: Message, kind: Callable[..., Problem] = Problem
    ) -> None:
        self.count += 1
        path = (f"line {line}",) if column is None else (f"line {line}", column)
        self._first.append((line, kind(path, cause)))
        if len(self._first) > 20 * limits.LISTED_PROBLEMS:
            self._trim()

    def raise_any(self) -> None:
        if self.count:
            raise self.refusal()

    def refusal(self) -> Refusal:
        self._trim()
        problems = [problem for _, problem in self._first]
        found = Message(
            "import.problems",
            ("The file has {count:,} problem.", "The file has {count:,} problems."),
            count=self.count,
        )
        if self.count > len(problems):
            found = Message(
                "import.first_problems",
                "{found} The first {count} are listed.",
                found=found,
                count=len(problems),
            )
        cause = Message("import.correct", "{found} Correct it and try again:", found=found)
        return refuse_file(cause, problems)

    def _trim(self) -> None:
        self._first = sorted(self._first, key=lambda fault: fault[0])[: limits.LISTED_PROBLEMS]
