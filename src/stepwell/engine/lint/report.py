"""Runs every rule over a document."""

from collections.abc import Iterator
from dataclasses import dataclass

from stepwell.core.errors import Problem
from stepwell.core.jsondata import Json
from stepwell.engine.lint.draft import Doubt, Draft
from stepwell.engine.lint.known import Known
from stepwell.engine.lint.routes import route_faults
from stepwell.engine.lint.salvage import salvage
from stepwell.engine.lint.settings import setting_faults
from stepwell.engine.lint.steps import step_faults
from stepwell.engine.lint.upgrading import with_upgraded_schemas

# A hint searches every known name, so the search for faults has to end somewhere.
_MOST_PROBLEMS = 150


@dataclass(frozen=True)
class Report:
    problems: list[Problem]
    warnings: list[Problem]
    document: Json
    """The document as it was judged and is to be stored: with its schemas in JSON Schema 2020-12."""


def lint(data: Json, known: Known | None = None) -> Report:
    """Without `known`, whatever depends on an account (roles, tools, agents, entities) is taken on trust."""
    document, misshapen, stand_ins = salvage(data)
    draft = Draft(document, stand_ins, known)
    if (upgraded := with_upgraded_schemas(data, draft)) != data:
        document, misshapen, stand_ins = salvage(upgraded)
        draft = Draft(document, stand_ins, known)
    problems, warnings = dict.fromkeys(misshapen), dict[Problem, None]()
    for finding in _findings(draft):
        if len(problems) >= _MOST_PROBLEMS:
            break
        if not any(finding.path[:length] in stand_ins for length in range(len(finding.path) + 1)):
            (warnings if isinstance(finding, Doubt) else problems)[Problem(finding.path, finding.message)] = (
                None
            )
    return Report(list(problems), list(warnings), upgraded)


def _findings(draft: Draft) -> Iterator[Problem]:
    yield from setting_faults(draft)
    yield from step_faults(draft)
    yield from route_faults(draft)
