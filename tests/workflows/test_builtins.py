from pathlib import Path

import pytest

from stepwell import workflows
from stepwell.core import yamldata
from stepwell.core.shapes import parse
from stepwell.engine.checks.kinds import KINDS
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Case, Script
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


def checks_of(document):
    return [check for step in document["steps"] for check in step.get("checks", [])]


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
    assert all(step["given"] for step in document["steps"] if "do" in step)


@pytest.mark.parametrize("name", IDS)
def test_its_script_passes_and_has_a_refusal_by_every_judge_and_tool(name):
    document, cases = read(name), parse(Script, read(f"{name}.test"), "the script").tests
    assert [fault for case in cases for fault in rehearse(compile_workflow(document), case)] == []
    assert cases[0].expect.status == "completed"
    refusing = {says for case in cases for answer in case.answers for says in answer.refused_by}
    asking = [check for check in checks_of(document) if check["kind"] in ("judged", "tested")]
    assert asking and all(check["optional"] and check["says"] in refusing for check in asking)


@pytest.mark.parametrize("name", IDS)
def test_its_examples_find_it_and_a_copy_can_be_saved(ann, name):
    for example in read(name)["examples"]:
        assert ann.call("find_workflow", job=example)["workflows"][0]["workflow_id"] == IDS[name]
    copy = ann.call("describe_workflow", workflow_id=IDS[name])["workflow"] | {"id": f"workflow:my-{name}"}
    saved = ann.call("save_workflow", workflow=copy, draft=True)
    assert (saved["warnings"], saved["similar_workflows"][0]["workflow_id"]) == ([], IDS[name])


def test_the_one_to_copy_shows_every_kind_of_check_but_that_for_code():
    assert {check["kind"] for check in checks_of(read("research-to-plan"))} == set(KINDS) - {"tested"}


@pytest.mark.parametrize("name", sorted(set(IDS) - {"check-the-facts"}))
def test_a_real_run_with_no_judge_refuses_and_admits_what_the_rules_do(lite, name):
    ann, case = lite.person("ann"), read(f"{name}.test")["tests"][0]
    run = ann.call("start_workflow", workflow_id=IDS[name], input=case["input"])
    for answer in case["answers"]:
        arguments = {"run_id": run["run_id"], "step_id": answer["step"], "output": answer["output"]}
        if "refused_by" not in answer:
            if answer["step"] == "save":
                ann.call("save_workflow", workflow=run["step"]["given"]["workflow"])
            run = ann.call("submit_workflow_step", **arguments)
        elif "verdicts" not in answer:
            assert ann.refused("submit_workflow_step", **arguments).code == "OUTPUT_REFUSED"
    assert run["status"] == "completed"


@pytest.mark.parametrize("is_author", [True, False])
def test_it_asks_the_accounts_judge_and_tool_only_for_a_starter_among_their_authors(lite, is_author):
    for key, permissions in (("checker", ["job.take"]), ("coder", [])):
        lite.operator.call("save_role", role={"key": key, "name": key, "permissions": permissions})
    place = {"workers": {"roles": ["checker"]}, "authors": ["coder"]}
    lite.operator.call("save_agent", agent={"id": "judge", "description": "Judges", **place})
    tool = {"id": "tool:tests", "job": "Test", "input_schema": {"type": "object"}, "for_checks": True}
    lite.operator.call("save_tool", tool=tool | place)
    ann = lite.person("ann", "member", *(["coder"] if is_author else []))
    worker, case = lite.service("worker", "checker"), read("review-a-diff.test")["tests"][1]
    run_id = ann.call("start_workflow", workflow_id=IDS["review-a-diff"], input=case["input"])["run_id"]
    for step_id, output, taker, verdict in (
        ("review", case["answers"][0]["output"], {"agent_id": "judge"}, {"reason": "True.", "pass": True}),
        ("tests", {"passed": True}, {"tool_id": "tool:tests"}, {"exit_code": 1, "output": "1 failed"}),
    ):
        ann.call("submit_workflow_step", run_id=run_id, step_id=step_id, output=output)
        job_id = worker.call("take_job", **taker)["job_id"]
        assert bool(job_id) == is_author
        if job_id:
            worker.call("finish_job", job_id=job_id, output=verdict)
    run = ann.call("read_workflow_run", run_id=run_id)
    assert run["status"] == ("running" if is_author else "completed")
    assert not is_author or "1 failed" in run["step"]["problems"][0]["message"]


def long_diff():
    files = [
        {"path": f"f{n}.py", "change": "Adds x.", "quote": f"x = {n}", "findings": []} for n in range(500)
    ]
    diff = "".join(f"--- a/{f['path']}\n+++ b/{f['path']}\n@@ -0,0 +1 @@\n+{f['quote']}\n" for f in files)
    output = {"files": files, "tests": "None.", "ran_tests": False, "verdict": "approve", "summary": "Fine."}
    return "review-a-diff", {"diff": diff}, {"review": output}, {}


def long_text():
    claims, url = [f"Pier {n} is old" for n in range(1000)], "https://example.org/piers"
    text, found = ". ".join(claims), {"verdict": "supported", "url": url}
    verdicts = [{"sentence": str(n), "claim": c, "quote": c, **found} for n, c in enumerate(claims[:300], 1)]
    no_claim = [str(n) for n in range(301, 1001)]
    outputs = {
        "sources": {"urls": [url]},
        "fetch": {"pages": [{"url": url, "status": 200, "text": text * 10}]},
        "verdicts": {"verdicts": verdicts, "no_claim": no_claim, "overall": "accurate"},
    }
    return "check-the-facts", {"text": text}, outputs, {}


def long_log():
    notes = "\n".join(f"14:02 request {n} failed" for n in range(1, 5001))
    cited = range(1, 5001, 100)
    events = [{"lines": [n], "quote": f"14:02 request {n}", "time": "14:02", "kind": "other"} for n in cited]
    left_out = [{"first": n + 1, "last": n + 99, "why": "The same."} for n in cited]
    outputs = {"timeline": {"events": events, "impact": [], "left_out": left_out}}
    return "review-an-incident", {"notes": notes, "owners": ["ops"]}, outputs, {"open": ["causes"]}


@pytest.mark.slow
@pytest.mark.parametrize("material", [long_diff, long_text, long_log])
def test_long_material_stays_within_the_limits_of_judges_and_expressions(material):
    name, given, outputs, expect = material()
    answers = [{"step": step, "output": output} for step, output in outputs.items()]
    case = parse(Case, {"name": "long", "input": given, "answers": answers, "expect": expect}, "the case")
    assert rehearse(compile_workflow(read(name)), case) == []
