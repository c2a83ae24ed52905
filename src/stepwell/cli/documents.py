"""`stepwell check` and `stepwell apply`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter

from stepwell.cli.connection import InProcess, Remote, connect, read_text
from stepwell.cli.options import TARGET, Target, note, show
from stepwell.core import yamldata
from stepwell.core.errors import Refusal, format_path
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import verbatim
from stepwell.core.settings import Settings
from stepwell.db.database import Database
from stepwell.db.migrate import revisions, stored_format

Files = Annotated[list[Path], Parameter(name="FILE")]


def check(files: Files, /, *, take_over: bool = False, target: Target = TARGET) -> int:
    """List the problems that apply would find, changing nothing.

    Args:
        files: YAML or JSON documents.
        take_over: Allow for replacing workflows that someone else wrote.
    """
    documents = _Documents(files, take_over)
    with TemporaryDirectory() as scratch:
        settings = None if target.url else _without_creating(target.settings(), Path(scratch))
        with connect(target, settings) as stepwell:
            return documents.report(target, documents.send(stepwell, dry_run=True), "Checked")


def apply(files: Files, /, *, take_over: bool = False, target: Target = TARGET) -> int:
    """Save workflows and other documents, all or nothing.

    Args:
        files: YAML or JSON: one workflow, or any of entities, roles, tools, agents, events, workflows and
            dashboards.
        take_over: Also replace workflows that someone else wrote.
    """
    documents = _Documents(files, take_over)
    with connect(target) as stepwell:
        try:
            outcome = documents.send(stepwell, dry_run=bool(documents.unread))
        except Refusal as refusal:
            if refusal.code == "INTERNAL":
                raise
            # A refusal lists only the first problems, and a dry run lists them all.
            if not (outcome := documents.send(stepwell, dry_run=True))["problems"]:
                raise
    return documents.report(target, outcome, "Applied")


class _Documents:
    def __init__(self, files: list[Path], take_over: bool) -> None:
        self._take_over = take_over
        self._read: list[tuple[Path, yamldata.Source]] = []
        self.unread: list[JsonObject] = []
        for file in dict.fromkeys(files):
            try:
                self._read.append((file, yamldata.load(read_text(file))))
            except OSError as error:
                self.unread.append(_diagnostic(file, None, [], f"cannot be read: {error.strerror}"))
            except Refusal as refusal:
                self.unread += _unreadable(file, refusal)

    def send(self, stepwell: InProcess | Remote, dry_run: bool) -> JsonObject:
        if not (values := [source.value for _, source in self._read]):
            return {"saved": [], "problems": [], "warnings": []}
        return stepwell.call(
            "apply_documents", {"documents": values, "dry_run": dry_run, "take_over": self._take_over}
        )

    def report(self, target: Target, outcome: JsonObject, verb: str) -> int:
        problems = self.unread + self._located(outcome["problems"])
        warnings = self._located(outcome["warnings"])
        saved = [] if problems else outcome["saved"]
        for line in [*(_line(each, "warning: ") for each in warnings), *(_line(each) for each in problems)]:
            note(line)
        if problems:
            note(f"{len(problems)} problem{'s' if len(problems) > 1 else ''}. Nothing was changed.")
        if saved or target.json:
            text = "\n".join(f"{verb} {each['kind']} {each['name']}" for each in saved)
            show(target, {"saved": saved, "problems": problems, "warnings": warnings}, text)
        return 1 if problems else 0

    def _located(self, diagnostics: list[JsonObject]) -> list[JsonObject]:
        found = []
        for diagnostic in diagnostics:
            _, index, *path = diagnostic["path"]
            file, source = self._read[index]
            found.append((index, _diagnostic(file, source.line(tuple(path)), path, diagnostic["message"])))
        return [diagnostic for _, diagnostic in sorted(found, key=lambda each: (each[0], each[1]["line"]))]


def _diagnostic(file: Path, line: int | None, path: list[str | int], message: str) -> JsonObject:
    return {"file": str(file), "line": line, "path": path, "message": message}


def _unreadable(file: Path, refusal: Refusal) -> Iterator[JsonObject]:
    if not refusal.problems:
        yield _diagnostic(file, None, [], refusal.summary)
    for problem in refusal.problems:
        params = verbatim(problem.message).params
        yield _diagnostic(file, params["line"], list(problem.path), params["fault"])


def _line(diagnostic: JsonObject, label: str = "") -> str:
    where = diagnostic["file"] if diagnostic["line"] is None else f"{diagnostic['file']}:{diagnostic['line']}"
    path = f"{format_path(tuple(diagnostic['path']))}: " if diagnostic["path"] else ""
    return f"{where}: {label}{path}{diagnostic['message']}"


def _without_creating(settings: Settings, scratch: Path) -> Settings:
    """Lets a temporary folder stand in for a missing data folder or database."""
    if not _has_data(settings):
        return replace(settings, data=scratch, database_url=None)
    return settings if settings.data.exists() else replace(settings, data=scratch)


def _has_data(settings: Settings) -> bool:
    with closing(Database(settings)) as database:
        if database.is_sqlite and not database.file.exists():
            return False
        with database.read() as db:
            found = stored_format(db)
    if found not in (None, revisions()[-1]):
        raise Refusal(
            "CONFLICT",
            "This database is from an earlier release of Stepwell, and check does not upgrade it. Upgrade it "
            "with `stepwell serve`, or check on a running server with --url.",
        )
    return found is not None
