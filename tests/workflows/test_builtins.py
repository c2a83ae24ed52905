from pathlib import Path

import pytest

from stepwell import workflows
from stepwell.core import yamldata
from stepwell.core.shapes import parse
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.kinds import KINDS
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Script
from tests.support.world import new_world

FOLDER = Path(workflows.__file__).parent / "builtin"
IDS = {
    "check-the-facts": "workflow:check-the-facts",
    "compare-vendors": "workflow:compare-vendors",
    "debug-to-root-cause": "workflow:debug-to-root-cause",
    "research-to-plan": "workflow:l078-research-to-plan",
    "review-a-diff": "workflow:review-a-diff",
    "review-an-incident": "workflow:review-an-incident",
    "skill-to-workflow": "workflow:skill-to-workflow",
    "write-a-decision-memo": "workflow:write-a-decision-memo",
}


def read(name):
    return yamldata.load((FOLDER / f"{name}.yaml").read_text(encoding="utf-8")).value


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    with new_world("sqlite", tmp_path_factory.mktemp("data")) as world:
        yield world.person("ann")


def test_their_ids_never_change():
    assert {
        file.stem: read(file.stem)["id"] for file in FOLDER.glob("*.yaml") if ".test" not in file.name
    } == IDS


@pytest.mark.parametrize("name", IDS)
def test_it_lints_clean_and_every_step_can_be_picked_up_by_a_stranger(name):
    document = read(name)
    report = lint(document)
    assert report.document.get("format") == document.get("format"), "no save adds it to a built-in one"
    assert (report.problems, report.warnings) == ([], [])
    assert all(step["given"] and step["checks"] for step in document["steps"] if "run_tool" not in step)


@pytest.mark.parametrize("name", IDS)
def test_its_script_passes_with_at_least_three_refusals(name):
    [case] = parse(Script, read(f"{name}.test"), "the script").tests
    assert rehearse(compile_workflow(read(name)), case) == []
    assert sum(bool(answer.refused_by) for answer in case.answers) >= 3
    assert case.expect.status == "completed"


@pytest.mark.parametrize("name", IDS)
def test_its_examples_find_it_and_a_copy_can_be_saved(ann, name):
    for example in read(name)["examples"]:
        assert ann.call("find_workflow", job=example)["workflows"][0]["workflow_id"] == IDS[name]
    copy = ann.call("describe_workflow", workflow_id=IDS[name])["workflow"] | {"id": f"workflow:my-{name}"}
    saved = ann.call("save_workflow", workflow=copy, draft=True)
    assert (saved["warnings"], saved["similar_workflows"][0]["workflow_id"]) == ([], IDS[name])


def test_the_one_to_copy_shows_every_kind_of_check():
    assert {check["kind"] for step in read("research-to-plan")["steps"] for check in step["checks"]} == set(
        KINDS
    ) - {"judged", "tested"}


@pytest.mark.parametrize("name", ["research-to-plan", "skill-to-workflow"])
def test_a_real_run_refuses_and_admits_what_the_script_does(lite, name):
    ann, [case] = lite.person("ann"), read(f"{name}.test")["tests"]
    run = ann.call("start_workflow", workflow_id=IDS[name], input=case["input"])
    for answer in case["answers"]:
        arguments = {"run_id": run["run_id"], "step_id": answer["step"], "output": answer["output"]}
        if "refused_by" in answer:
            assert ann.refused("submit_workflow_step", **arguments).code == "OUTPUT_REFUSED"
            continue
        if answer["step"] == "save":
            ann.call("save_workflow", workflow=run["step"]["given"]["workflow"])
        run = ann.call("submit_workflow_step", **arguments)
    assert run["status"] == "completed"


def refused_by(name, step_id, scope):
    [gate] = compile_workflow(read(name)).graph.gates[step_id]
    return {rule.says for rule in gate.rules if rule.problems(CheckContext(scope, set))}


@pytest.mark.parametrize("quote", ["Single sign-on is included", "single SIGN-ON\nis included"])
@pytest.mark.parametrize(("credited", "is_refused"), [("a", True), ("b", False)])
def test_a_quotation_is_held_to_its_own_source_whatever_its_case_and_spacing(quote, credited, is_refused):
    texts = {"a": "It is hosted in Ohio.", "b": "Single sign-on is included."}.items()
    vendors = {
        "input": {"vendors": [{"name": name, "material": text} for name, text in texts]},
        "this": {"matrix": [{"vendor": credited, "cells": [{"quote": quote}]}]},
    }
    facts = {
        "steps": {"fetch": {"pages": [{"url": name, "text": text} for name, text in texts]}},
        "this": {"verdicts": [{"url": credited, "quote": quote}]},
    }
    research = {
        "steps": {"sources": {"sources": [{"id": name, "excerpt": text} for name, text in texts]}},
        "this": {"findings": [{"source": credited, "quote": quote}]},
    }
    assert [
        "No vendor is credited with another's words"
        in refused_by("compare-vendors", "requirements", vendors),
        "No quote is credited to the wrong page" in refused_by("check-the-facts", "verdicts", facts),
        "No quote is credited to the wrong source" in refused_by("research-to-plan", "findings", research),
    ] == [is_refused] * 3


@pytest.mark.parametrize(
    ("output", "is_refused"), [("FAILED test_a - KeyError: 1", True), ("1 passed", False)]
)
def test_the_sign_of_a_fault_is_not_gone_in_another_case(output, is_refused):
    scope = {"steps": {"reproduce": {"sign": "keyerror", "output": "KeyError"}}, "this": {"output": output}}
    says = "The sign of the fault is gone from the output"
    assert (says in refused_by("debug-to-root-cause", "fix", scope)) == is_refused
