"""`stepwell test` and `stepwell skill import`. Neither needs a server or its data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stepwell.cli.connection import read_text
from stepwell.cli.options import LOCAL, Local, note, show
from stepwell.core import yamldata
from stepwell.core.errors import Path as Place
from stepwell.core.errors import Problem, Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.shapes import try_parse
from stepwell.core.text import hint
from stepwell.engine.document.compiler import Workflow, compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Case, Script

_SUFFIXES = (".yaml", ".yml", ".json")


def skill_import(file: Path, /, *, options: Local = LOCAL) -> None:
    """Print a workflow drafted from a SKILL.md or a Markdown checklist, to edit and then apply.

    Args:
        file: The Markdown file, or a skill's folder.
    """
    from stepwell.workflows.skills.importer import draft_workflow

    file = file / "SKILL.md" if file.is_dir() else file
    name = file.absolute().parent.name if file.stem.lower() in ("skill", "readme") else file.stem
    draft = draft_workflow(read_text(file), name)
    if options.json:
        show(options, draft.document)
    else:
        print(draft.as_yaml(), end="")
    note(f"Drafted {draft.document['id']}. Checks are still wanted at: {', '.join(draft.wanted)}.")


def test(files: Annotated[list[Path], Parameter(name="FILE")], /, *, options: Local = LOCAL) -> int:
    """Run workflows against the scripted answers beside them, with no server and no tool calls.

    Args:
        files: Workflows, or their scripts: review.yaml is tested by review.test.yaml.
    """
    results: list[JsonObject] = []
    for name in dict.fromkeys(_base_name(file) for file in files):
        try:
            results += _results(*_workflow_and_script(name, files))
        except _Unusable as error:
            results.append({"file": str(name), "name": None, "passed": False, "problems": error.lines})
    failed = sum(not result["passed"] for result in results)
    lines = [
        f"{'pass' if each['passed'] else 'FAIL'}  {each['file']}: {each['name'] or 'not run'}"
        for each in results
    ]
    for result in results:
        for problem in result["problems"]:
            note(problem)
    summary = {"tests": results, "passed": len(results) - failed, "failed": failed}
    show(options, summary, "\n".join([*lines, f"{len(results) - failed} passed, {failed} failed"]))
    return 1 if failed else 0


class _Unusable(Exception):
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)


@dataclass(frozen=True)
class _File:
    path: Path
    source: yamldata.Source

    @classmethod
    def read(cls, path: Path) -> "_File":
        try:
            return cls(path, yamldata.load(read_text(path)))
        except OSError as error:
            raise _Unusable([f"{path}: cannot be read: {error.strerror}"]) from None
        except Refusal as refusal:
            lines = [f"{path}:{each.message.removeprefix('line ')}" for each in refusal.problems]
            raise _Unusable(lines or [f"{path}: {refusal.summary}"]) from None

    def located(self, problems: Iterable[Problem], at: Place = ()) -> list[str]:
        whole = (problem.under(*at) for problem in problems)
        return [f"{self.path}:{self.source.line(problem.path)}: {problem}" for problem in whole]


def _base_name(file: Path) -> Path:
    return file.parent / (file.stem.removesuffix(".test") if file.suffix.lower() in _SUFFIXES else file.name)


def _workflow_and_script(name: Path, given: list[Path]) -> tuple[_File, _File]:
    """Reads a workflow's file and its test script. A file that was named comes before one that is found."""
    pair = []
    for middle, what in (("", "workflow"), (".test", "test script")):
        named = [file for file in given if _base_name(file) == name and file.stem == name.name + middle]
        beside = [name.parent / f"{name.name}{middle}{suffix}" for suffix in _SUFFIXES]
        if not (found := named or [file for file in beside if file.is_file()]):
            raise _Unusable(
                [f"{beside[0]}: the {what} should be here. docs/library.md shows how tests are written"]
            )
        pair.append(_File.read(found[0]))
    return pair[0], pair[1]


def _results(documents: _File, tests: _File) -> Iterator[JsonObject]:
    workflows = _workflows(documents)
    script, problems = try_parse(Script, tests.source.value)
    if script is None:
        raise _Unusable(tests.located(problems))
    for index, case in enumerate(script.tests):
        lines = tests.located(_faults(workflows, case), ("tests", index))
        yield {"file": str(tests.path), "name": case.name, "passed": not lines, "problems": lines}


def _faults(workflows: dict[str, Workflow], case: Case) -> list[Problem]:
    chosen = case.workflow or (next(iter(workflows)) if len(workflows) == 1 else "")
    if chosen not in workflows:
        return [Problem(("workflow",), f"must name a workflow of the file. {hint(chosen, workflows)}")]
    return rehearse(workflows[chosen], case)


def _workflows(file: _File) -> dict[str, Workflow]:
    value = file.source.value
    listed = value.get("workflows") if isinstance(value, dict) else None
    placed: dict[Place, JsonObject] = {(): value}
    if isinstance(listed, list):
        placed = {("workflows", index): each for index, each in enumerate(listed)}
    reports = {at: lint(each) for at, each in placed.items()}
    if lines := [line for at, report in reports.items() for line in file.located(report.problems, at)]:
        raise _Unusable(lines)
    return {placed[at]["id"]: compile_workflow(report.document) for at, report in reports.items()}
