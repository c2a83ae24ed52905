"""Editing a document as YAML, with each problem shown at its line. `ui.editor` draws it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher

from stepwell.core import yamldata
from stepwell.core.errors import Problem, Refusal, invalid, sendable
from stepwell.core.jsondata import Json, sha256
from stepwell.core.messages import Message, verbatim
from stepwell.web.request import PageRequest

FIELD = "source"
Hunks = list[list[tuple[str, int, str]]]


@dataclass(frozen=True)
class Basis:
    """The stored document that an edit will replace."""

    digest: str
    overwritten: Hunks
    """What a refused edit would change in it, if someone else has saved it since the editor was drawn."""


def basis_of(request: PageRequest, stored: str) -> Basis:
    stale = request.form.refusal is not None and _is_stale(request, stored)
    return Basis(_digest(stored), differences(stored, request.form.text(FIELD)) if stale else [])


def require_unchanged(request: PageRequest, operation: str, stored: str) -> None:
    if _is_stale(request, stored) and not request.is_repeat(operation):
        raise Refusal("STALE_VERSION", Message("web.not_saved", "Nothing was saved."))


def refuse_duplicate_id(request: PageRequest, operation: str, id_key: str, name: str) -> None:
    """Refuses an id that is in use, since saving would replace a document that the page does not show."""
    if not request.is_repeat(operation):
        advice = Message(
            "web.id_taken", "{name} already exists. Choose another, or open that one to edit it.", name=name
        )
        raise invalid("the document", [Problem((id_key,), advice)])


def _is_stale(request: PageRequest, stored: str) -> bool:
    return request.form.text("_basis") not in ("", _digest(stored))


def _digest(stored: str) -> str:
    return sha256(sendable(stored))


@contextmanager
def edited(request: PageRequest, argument: str) -> Iterator[Json]:
    """Yields the submitted document, and adds line numbers to refusals of the operation's `argument`."""
    source = None
    try:
        source = yamldata.load(request.form.text(FIELD))
        yield source.value
    except Refusal as refusal:
        problems = by_line(source, refusal.problems, argument)
        raise Refusal(refusal.code, refusal.summary, problems, retry_after=refusal.retry_after) from None


def by_line(source: yamldata.Source | None, problems: Iterable[Problem], argument: str) -> list[Problem]:
    """Gives each problem the path `(FIELD, line)`, and sorts them by line."""
    placed = []
    for problem in problems:
        path = problem.path[1:] if problem.path[:1] == (argument,) else problem.path
        if source is not None:
            line, message = source.line(path), Problem(path, problem.message).with_path
        elif problem.code == "yaml.on_line":
            line, message = (verbatim(problem.message).params[name] for name in ("line", "fault"))
        else:
            line, message = 1, problem.with_path
        placed.append(Problem((FIELD, line), message))
    return sorted(placed, key=lambda problem: problem.path[1])


def differences(old_text: str, new_text: str) -> Hunks:
    """Diffs two texts into hunks, with each line's mark and number."""
    old, new = old_text.splitlines(), new_text.splitlines()
    hunks = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes():
        lines: list[tuple[str, int, str]] = []
        for kind, old_start, old_end, new_start, new_end in group:
            if kind != "equal":
                lines += [("removed", at + 1, old[at]) for at in range(old_start, old_end)]
            lines += [
                ("same" if kind == "equal" else "added", at + 1, new[at]) for at in range(new_start, new_end)
            ]
        hunks.append(lines)
    return hunks
