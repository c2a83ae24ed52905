"""A kind of step, of check or of history entry is declared in one place."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args, get_type_hints

import stepwell
from stepwell.core.shapes import try_parse
from stepwell.engine.checks.base import BaseCheck
from stepwell.engine.machine.entries import Entry
from stepwell.engine.machine.transitions import TRANSITIONS
from stepwell.engine.steps.base import CompiledStep, WrittenStep
from stepwell.engine.steps.registry import DOERS, ListStep
from stepwell.engine.values.validators import Expression, SomePaths
from stepwell.registry import FEATURES
from stepwell.runs.run import CARRYING

SOURCE = Path(stepwell.__file__).parent
AT_HOME = ("engine/steps/", "runs/handlers.py", "executors/", "tasks/", "web/templates/steps/")
DOER_EXAMPLES = {
    "agent": {"agent": "agent:a", "do": "Do it.", "submit": {"type": "object"}},
    "run_tool": {"run_tool": {"tool_id": "tool:a"}},
    "human": {"human": {"assignees": {"starter": True}}},
    "set": {"set": {"a": 1}},
    "run_workflow": {"run_workflow": {"workflow_id": "workflow:a"}},
    "receive": {"receive": {"event": "a"}},
}


def subclasses(base):
    return {each for child in base.__subclasses__() for each in (child, *subclasses(child))}


KINDS = {each.kind: each for each in subclasses(CompiledStep) if "kind" in vars(each)}


def test_only_a_kinds_module_handler_and_template_branch_on_it():
    classes = "|".join(each.__name__ for each in KINDS.values())
    branch = re.compile(
        rf"""(step\w*(\[[^]]*\])?|each|sender|target)\.kind *(==|!=|in |not in |is )"""
        rf"""|isinstance\([^)]*\b({classes})\b|case ({classes})\("""
    )
    files = (file for file in SOURCE.rglob("*") if file.suffix in (".py", ".html", ".js"))
    found = [
        f"{file.relative_to(SOURCE)}: {line.strip()}"
        for file in files
        if not file.relative_to(SOURCE).as_posix().startswith(AT_HOME)
        for line in file.read_text(encoding="utf-8").splitlines()
        if branch.search(line) and re.search(rf"""["']({"|".join(KINDS)})["']|\b({classes})\b""", line)
    ]
    assert found == []


def test_each_kind_has_its_template_and_each_that_stays_open_its_handler():
    assert {file.stem for file in (SOURCE / "web/templates/steps").iterdir()} == set(KINDS)
    handled = {kind for feature in FEATURES for kind in feature.step_handlers}
    assert handled - {CARRYING} == {kind for kind, step in KINDS.items() if step.events}


def test_each_kind_that_stays_open_can_time_out_and_says_what_it_waits_for():
    for kind, step in KINDS.items():
        template = (SOURCE / f"web/templates/steps/{kind}.html").read_text(encoding="utf-8")
        assert bool(step.events) == ("timed_out" in step.events) == ("macro waiting(" in template), kind


def test_each_key_of_the_list_form_that_names_a_doer_is_known_as_one_and_compiled():
    fields = ListStep.model_fields
    own = {fields[name].alias or name for name in fields.keys() - WrittenStep.model_fields.keys()}
    assert own - {"do", "submit", "given", "checks"} == DOERS.keys() == DOER_EXAMPLES.keys()
    kinds = [ListStep.model_validate({"id": "a", **each}).compile().kind for each in DOER_EXAMPLES.values()]
    assert len({"ai", *kinds}) == 1 + len(DOERS)


def test_a_step_with_no_doer_is_told_of_all():
    _, [problem, _] = try_parse(ListStep, {"id": "a"})
    assert problem.message.endswith('one of "human", "run_tool", "set", "run_workflow", "receive"')


def test_the_transition_table_has_every_kind_of_entry():
    kinds = {kind for entry in get_args(Entry) for kind in get_args(get_type_hints(entry)["kind"])}
    assert kinds == set(TRANSITIONS) >= {event for step in KINDS.values() for event in step.events}


def test_a_new_kind_of_step_cannot_be_published_until_it_says_so():
    @dataclass(frozen=True, kw_only=True)
    class Mail(CompiledStep):
        kind = "mail"

    assert list(Mail(id="a", title="A").private_parts(lambda _: True)) == ['a step of the kind "mail"']


def test_the_paths_and_expressions_of_a_new_kind_of_check_are_found_under_any_key():
    class Beside(BaseCheck):
        kind: Literal["beside"]
        near: SomePaths | None = None
        unless: Expression

        def faults(self, context):
            return ()

    check = Beside(says="Near", kind="beside", near=[["input", "a"], ["input", "b"]], unless="record.c")
    assert list(check.paths()) == [(("near", 0), ("input", "a")), (("near", 1), ("input", "b"))]
    assert list(check.expressions()) == [("unless", "record.c")]
    assert ("record", "c") in check.reads()
