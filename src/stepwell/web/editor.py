"""Editing a document as YAML, with each problem shown at its line. `ui.editor` draws it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher

from stepwell.core import yamldata
from stepwell.core.errors import Problem, Refusal, conflict, invalid
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.messages import Message, verbatim
from stepwell.web.request import PageRequest

FIELD = "source"
Hunks = list[list[tuple[str, int, str]]]


@dataclass(frozen=True)
class Text:
    """A stored document as the editor shows it."""

    shown: str
    is_kept: bool = False
    """Whether the text is as someone typed it, and not written from the document."""
    outdated: str | None = None
    revision: str | None = None


def text_of(request: PageRequest, kind: str, name: str, stored: Json, version_id: str | None = None) -> Text:
    kept = request.call("get_document_text", kind=kind, id=name, version_id=version_id)
    return Text(kept["text"] or yamldata.dump(stored), bool(kept["text"]), kept["outdated"], kept["revision"])


@dataclass(frozen=True)
class Basis:
    """The stored document that an edit will replace."""

    replaces: Json
    """The document or its version's id, as the operation that saves it takes `replaces`."""
    revision: str | None
    """The revision of its kept text."""
    overwritten: Hunks
    """What a refused edit would change in it, if someone else has saved it since the editor was drawn."""


def basis_of(request: PageRequest, replaces: Json, stored: Text) -> Basis:
    form = request.form
    overtaken = form.is_overtaken(replaces) or form.optional("_revision") not in (None, stored.revision)
    overwritten = differences(stored.shown, form.text(FIELD)) if form.refusal and overtaken else []
    return Basis(replaces, stored.revision, overwritten)


def save(
    request: PageRequest, kind: str, document: Json, id_key: str, opened: str | None, **more: Json
) -> JsonObject:
    """Saves the typed text over the document that was `opened`. Under another id, it must be a new copy."""
    name = document.get(id_key) if isinstance(document, dict) else None
    is_new = opened is None or name != opened
    if opened and name and is_new and "as_copy" not in request.form:
        raise conflict(
            "web.id_changed",
            "Nothing was saved. {opened} cannot be renamed: put its “{key}” back, or save this as a copy.",
            opened=opened,
            key=id_key,
        )
    basis = {
        "replaces": more.pop("replaces", request.form.basis()),
        "revision": request.form.optional("_revision"),
    }
    if is_new:
        basis = {"replaces": "" if kind == "workflow" else {}}
    try:
        return request.call(
            "save_document_text", kind=kind, text=request.form.text(FIELD), options=more, **basis
        )
    except Refusal as refusal:
        if not (is_new and refusal.code == "STALE_VERSION"):
            raise
        advice = Message(
            "web.id_taken", "{name} already exists. Choose another, or open that one to edit it.", name=name
        )
        raise invalid("the document", [Problem((id_key,), advice)]) from None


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
