"""Refusals: the one way an operation says no."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

from stepwell.core import limits
from stepwell.core.messages import Declarer, Message, Template, joined, verbatim

Code = Literal[
    "UNAUTHENTICATED",
    "FORBIDDEN",
    "NOT_FOUND",
    "VALIDATION_ERROR",
    "CONFLICT",
    "STALE_VERSION",
    "OUTPUT_REFUSED",
    "WRONG_STEP",
    "RUN_ENDED",
    "USER_IDENTITY_REQUIRED",
    "TASK_HELD_BY_OTHER",
    "TASK_NOT_HELD",
    "HUMAN_ACTION_REQUIRED",
    "HUMAN_ACTION_UNKNOWN",
    "SIGNATURE_REQUIRED",
    "IDEMPOTENCY_KEY_MISMATCH",
    "IDEMPOTENT_RESOURCE_GONE",
    "TOO_LARGE",
    "RATE_LIMITED",
    "INTERNAL",
]
Path = tuple[str | int, ...]

_UNSENDABLE = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Problem:
    """One fault and where it is. `says` is set when a check found it."""

    path: Path
    message: str
    says: str | None = None

    @classmethod
    def at(cls, path: Path, code: str, template: Template, /, **params: Any) -> Self:
        """Builds a problem whose message is declared in place, with the arguments of `Message`."""
        return cls(path, Message(code, template, **params))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(tuple(stored["path"]), verbatim(stored["message"]), stored.get("says"))

    def under(self, *prefix: str | int) -> "Problem":
        return replace(self, path=(*prefix, *self.path))

    def as_json(self) -> dict[str, Any]:
        path = [sendable(part) if isinstance(part, str) else part for part in self.path]
        says = {} if self.says is None else {"says": self.says}
        return {"path": path, "message": sendable(self.message), **says}

    @property
    def code(self) -> str:
        return verbatim(self.message).code

    @property
    def with_path(self) -> Message:
        return joined(": ", [format_path(self.path), self.message])

    def __str__(self) -> str:
        return str(self.with_path)


class Refusal(Exception):
    """A call that was turned down. Raising it rolls the transaction back."""

    def __init__(
        self, code: Code, summary: str, problems: Iterable[Problem] = (), *, retry_after: int | None = None
    ) -> None:
        super().__init__(summary)
        self.code: Code = code
        self.summary = summary
        self.problems = tuple(problems)
        self.retry_after = retry_after

    @property
    def message(self) -> str:
        """Returns the summary with the problems, since some MCP hosts show the model nothing else."""
        listing = (joined("", ["- ", each.with_path]) for each in self.problems[: limits.LISTED_PROBLEMS])
        lines = [self.summary, *listing]
        if (rest := len(self.problems) - limits.LISTED_PROBLEMS) > 0:
            lines.append(Message("core.more_problems", "... and {rest} more.", rest=rest))
        # It stays a `Message` wherever it can, since a page may come to show it.
        message = joined("\n", lines) if self.problems else self.summary
        return sendable(message) if _UNSENDABLE.search(message) else message

    def as_problems(self) -> Sequence[Problem]:
        return self.problems or [Problem((), self.summary)]

    def as_json(self, request_id: str) -> dict[str, Any]:
        error: dict[str, Any] = {"code": self.code, "message": self.message, "request_id": request_id}
        if self.problems:
            error["problems"] = listed(self.problems)
        if self.retry_after is not None:
            error["retry_after"] = self.retry_after
        return {"error": error}

    def __str__(self) -> str:
        return self.message


# The usual refusals, each with its summary declared in place: `raise conflict(code, english)`.
bad_input = Declarer(partial(Refusal, "VALIDATION_ERROR"))
conflict = Declarer(partial(Refusal, "CONFLICT"))
forbidden = Declarer(partial(Refusal, "FORBIDDEN"))
over_limit = Declarer(partial(Refusal, "TOO_LARGE"))
stale = Declarer(partial(Refusal, "STALE_VERSION"))
unauthenticated = Declarer(partial(Refusal, "UNAUTHENTICATED"))


def invalid(what: str, problems: Iterable[Problem]) -> Refusal:
    """Builds a VALIDATION_ERROR. `what` is plain English, since pages word this refusal without it."""
    summary = Message("core.invalid", "Nothing was changed. Correct {what} and try again:", what=what)
    return Refusal("VALIDATION_ERROR", summary, problems)


def not_found(what: str, advice: str = "") -> Refusal:
    """Refuses what is missing and what is out of the caller's reach alike. Pages show neither argument."""
    summary = Message("core.not_found", "There is no such {what}. {advice}", what=what, advice=advice)
    return Refusal("NOT_FOUND", summary)


def listed(problems: Sequence[Problem]) -> list[dict[str, Any]]:
    """Gives the first problems as JSON, as a reply or a history holds them."""
    return [problem.as_json() for problem in problems[: limits.LISTED_PROBLEMS]]


def format_path(path: Path) -> str:
    """Formats a path: `("files", 0, "path")` gives `files[0].path`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in path)
    return "".join(parts).removeprefix(".")


def sendable(text: str) -> str:
    """Replaces the characters that JSON or the database cannot carry, which an error may well quote."""
    return _UNSENDABLE.sub("\ufffd", text)
