"""Child workflows: how they are driven, how they end, and what their evidence proves."""

import json
from itertools import pairwise

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from stepwell.core import limits, yamldata
from stepwell.core.errors import Refusal
from stepwell.engine.evidence.seal import seal
from stepwell.engine.evidence.verify import verify
from stepwell.engine.machine.chain import chain
from tests.support.effects import HeldEffects
from tests.support.graphs import graph_document, list_document, start, submit
from tests.support.records import define, field
from tests.support.servers import cli
from tests.support.steps import read, save_tool, tool_step
from tests.tasks.office import EXAMPLES, work

GO = {"output": {"go": {"from": ["steps", "one", "go"]}}}


def runs(name, step_id="c", **more):
    return {"id": step_id, "run_workflow": {"workflow_id": f"workflow:{name}"}, **more}


def workflow(name, *steps, **more):
    return {"id": f"workflow:{name}", "job": "Test", "label": name.title(), "steps": list(steps), **more}


def children(actor, run):
    return actor.call("find_runs", parent_run_id=run["run_id"])["runs"][::-1]


def statuses(actor):
    return [each["status"] for each in actor.call("find_runs", include_children=True)["runs"]]


@pytest.fixture
def ann(world):
    ann = world.person("ann", "admin")
    ann.call("save_workflow", workflow=list_document("one", **GO, mcp=False))
    return ann


@pytest.fixture
def effects(world):
    return HeldEffects(world)


def test_a_client_that_only_follows_next_call_drives_the_onboarding_example(world, serve, tmp_path):
    example = yamldata.load((EXAMPLES / "onboarding.yaml").read_text(encoding="utf-8")).value
    example["workflows"].reverse()
    world.operator.call("apply_documents", documents=[example])
    world.app.start()
    ann, it, needs = (
        world.person("ann"),
        world.person("it", "it"),
        [f"thing {number}" for number in range(12)],
    )
    assistant = serve(world).mcp(ann)
    run = first = assistant.call("start_workflow", workflow_id="workflow:onboard", input={"needs": needs})
    while call := run["next_call"]:
        assert (run["run_id"], run["status"]) == (first["run_id"], "running")
        more = {}
        if call["tool"] == "submit_workflow_step":
            more = {"output": {"model": run["step"]["given"]["what"].upper()}}
        for task_id in () if more else work(it):
            serial = it.call("get_task", record_id=task_id)["shown"]["Model"] + " serial"
            it.call("submit_task", record_id=task_id, payload={"serial": serial})
        if not more:
            call["arguments"]["wait_seconds"] = 0.2
        run = assistant.call(call["tool"], **call["arguments"], **more)
    assert run["output"] == {"serials": [f"{each.upper()} serial" for each in needs]}
    assert [each["run_id"] for each in assistant.call("find_runs")["runs"]] == [run["run_id"]]
    (file := tmp_path / "evidence.json").write_text(
        json.dumps(ann.call("get_evidence", run_id=run["run_id"]))
    )
    assert cli(None, "verify", file).stdout.count("holds too") == len(needs)


def test_the_reply_that_ends_a_child_leads_on_in_its_parent(lite, serve):
    ann = lite.person("ann")
    ann.call("save_workflow", workflow=list_document("one", **GO))
    ann.call("save_workflow", workflow=workflow("middle", runs("list")))
    ann.call("save_workflow", workflow=workflow("top", runs("middle"), list_document("last")["steps"][0]))
    lite.app.start()
    assistant = serve(lite).mcp(ann)
    run, answered = assistant.call("start_workflow", workflow_id="workflow:top"), []
    while call := run["next_call"]:
        more = {"output": {"go": 1}} if call["tool"] == "submit_workflow_step" else {}
        answered += [(run["step"]["step_id"], "run_id" in run["step"])] if more else []
        run = assistant.call(call["tool"], **call["arguments"], **more)
    assert (answered, run["workflow_id"]) == ([("one", True), ("last", False)], "workflow:top")


def test_a_childs_end_reaches_its_parent_once_and_only_it_can_answer_the_step(ann, effects):
    run = start(ann, workflow("top", runs("list")))
    [child] = children(ann, run)
    assert (run["step"]["run_id"], child["name"]) == (child["run_id"], "Top: list")
    for answer in ({"output": {}}, {"cannot_do": "No"}, {"run_again": True}):
        assert (
            ann.refused("submit_workflow_step", run_id=run["run_id"], step_id="c", **answer).code
            == "FORBIDDEN"
        )
    assert submit(ann, child, "one", 4)["status"] == "running"
    assert read(ann, child["run_id"])["next_call"]["arguments"]["run_id"] == run["run_id"]
    effects.run()
    done = read(ann, run["run_id"])
    assert done["result"] == {"c": {"run_id": child["run_id"], "outcome": None, "output": {"go": 4}}}
    assert len(done["admitted"]) == 1 and done["assurance"] == [
        {"step_id": "c", "against": [], "not_applied": []}
    ]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("cancel", "was cancelled"),
        ("fail", "could not be done: No way"),
        ("refused", 'fails the check "Big"'),
    ],
)
def test_a_child_that_does_not_end_well_gives_up_the_step_and_is_retried_through_its_parent(
    ann, effects, how, cause
):
    big = {"says": "Big", "kind": "expr", "expr": "this.output.go > 9"}
    run = start(ann, workflow("top", runs("list", checks=[big])))
    [child] = children(ann, run)
    if how == "cancel":
        ann.call("cancel_run", run_id=child["run_id"])
    else:
        answer = {"cannot_do": "No way"} if how == "fail" else {"output": {"go": 1}}
        ann.call("submit_workflow_step", run_id=child["run_id"], step_id="one", **answer)
    effects.run()
    assert cause in read(ann, run["run_id"])["error"]
    assert verify(ann.call("get_evidence", run_id=run["run_id"]), None).state.status == "failed"
    assert ann.refused("retry_run", run_id=child["run_id"]).code == "CONFLICT"
    assert ann.call("retry_run", run_id=run["run_id"])["step"]["step_id"] == "one"


def test_cancelling_a_run_cancels_its_descendants_started_or_not(ann, effects):
    ann.call("save_workflow", workflow=workflow("middle", runs("list")))
    run = start(ann, workflow("top", runs("middle", for_each=list(range(12)), at_once=12)))
    assert len(children(ann, run)) == 10
    ann.call("cancel_run", run_id=run["run_id"])
    effects.run()
    assert set(statuses(ann)) == {"cancelled"} and len(children(ann, run)) == 10
    assert len(verify(ann.call("get_evidence", run_id=run["run_id"]), None).children) == 10


def test_a_child_calls_no_tool_while_its_cancelling_is_on_its_way(world, ann, effects):
    define(world, "thing", field("name"))
    create = tool_step("tool:records.create", {"entity": "thing", "fields": {}})
    ann.call("save_workflow", workflow=workflow("pay", list_document("one")["steps"][0], create))
    run = start(ann, workflow("top", runs("pay")))
    ann.call("cancel_run", run_id=run["run_id"])
    assert submit(ann, run["step"], "one")["status"] == "cancelled"
    effects.waiting.reverse()
    effects.run()
    assert (statuses(ann), ann.call("search_records", entity_id="thing")["records"]) == (
        ["cancelled"] * 2,
        [],
    )


def test_a_child_that_loses_a_race_is_cancelled(ann, effects):
    child = {"id": "c", "kind": "workflow", "config": {"workflow_id": "workflow:list"}}
    edges = [("c", "j", "always"), ("stop", "j", "always")]
    run = start(ann, graph_document([child, "stop", {"id": "j", "join": "first"}], edges))
    submit(ann, run, "stop")
    effects.run()
    assert statuses(ann) == ["cancelled", "running"]


def test_a_stuck_step_in_a_child_is_retried_with_its_parent(world, ann, effects):
    save_tool(world, workers={"roles": ["admin"]})
    ann.call("save_workflow", workflow=workflow("call", tool_step()))
    run = start(ann, workflow("top", runs("call")))
    ann.call("finish_job", job_id=ann.call("take_job", tool_id="tool:quote")["job_id"], error="Down")
    assert ann.call("get_run_history", run_id=run["run_id"])["can_retry"]
    ann.call("retry_run", run_id=run["run_id"])
    assert ann.call("take_job", tool_id="tool:quote")["job_id"]


def test_a_cycle_that_no_save_could_see_fails_at_the_start(ann, effects):
    run = start(ann, workflow("top", list_document("wait")["steps"][0], runs("list")))
    cycle = ann.refused("save_workflow", workflow=workflow("list", runs("top")))
    assert "workflow:list > workflow:top > workflow:list" in cycle.message
    ann.call("save_workflow", workflow=workflow("top", list_document("wait")["steps"][0]))
    ann.call("save_workflow", workflow=workflow("list", runs("top")))
    submit(ann, run, "wait")
    effects.run()
    assert (
        "it would run itself: workflow:top > workflow:list > workflow:top"
        in read(ann, run["run_id"])["error"]
    )


def test_children_nest_five_deep_and_a_run_has_only_so_many_descendants(ann, effects, monkeypatch):
    names = ["list", *"abcdef"]
    for child, parent in pairwise(names):
        ann.call("save_workflow", workflow=workflow(parent, runs(child)))
    deep, too_deep = (ann.call("start_workflow", workflow_id=f"workflow:{name}") for name in "ef")
    monkeypatch.setattr(limits, "DESCENDANTS", 5)
    wide = start(ann, workflow("top", runs("a", for_each=[1, 2, 3])))
    effects.run()
    assert read(ann, deep["run_id"])["step"]["step_id"] == "one"
    assert "nest 5 deep at most" in read(ann, too_deep["run_id"])["error"]
    assert "5 descendants at most" in read(ann, wide["run_id"])["error"]


def test_a_childs_value_keeps_its_origin_in_the_parent(world, ann, effects):
    form = {"type": "object", "properties": {"serial": {"type": "string"}}}
    steps = [
        list_document("one")["steps"][0],
        {"id": "ask", "human": {"assignees": {"starter": True}, "form": form}},
    ]
    values = {"go": ["steps", "one", "go"], "serial": ["steps", "ask", "serial"], "what": ["input", "what"]}
    output = {name: {"from": path} for name, path in values.items()}
    ann.call(
        "save_workflow", workflow=workflow("mixed", *steps, output=output, input_schema={"type": "object"})
    )
    child = {
        "id": "c",
        "run_workflow": {
            "workflow_id": "workflow:mixed",
            "input": {"what": {"from": ["steps", "one", "go"]}},
        },
    }
    show = {name: {"from": ["steps", "c", "output", name]} for name in values}
    run = start(
        ann,
        workflow(
            "top", steps[0], child, {"id": "see", "human": {"assignees": {"starter": True}, "show": show}}
        ),
    )
    for _ in range(2):
        run = ann.call("submit_workflow_step", **run["next_call"]["arguments"], output={"go": 1})
    ann.via("web").call("submit_task", record_id=work(ann)[0], payload={"serial": "S1"})
    effects.run()
    shown = ann.call("get_task", record_id=work(ann)[0])["assurance"]
    assert {name: each["origin"] for name, each in shown.items()} == {
        "go": ["ai"],
        "serial": ["person"],
        "what": ["ai"],
    }


KEY = Ed25519PrivateKey.generate()


def resealed(evidence, change=lambda entry: entry, children=None):
    """Changed, chained and signed anew, as by someone with a key of their own."""
    entries = (
        {k: v for k, v in change(each).items() if k not in ("previous", "hash")}
        for each in evidence["history"]
    )
    history = [{**json.loads(text), "hash": digest} for text, digest in chain(entries, None)]
    children = list(map(resealed, evidence.get("children", ()))) if children is None else children
    return seal(evidence["workflow"], history, evidence["exported_at"], KEY, children)


def test_verify_holds_a_parent_to_its_children(ann, effects):
    first, other = (start(ann, workflow("top", runs("list"))) for _ in range(2))
    for run in (first, other):
        submit(ann, run["step"], "one", 4)
    effects.run()
    evidence, foreign = (ann.call("get_evidence", run_id=run["run_id"]) for run in (first, other))
    [child], [stranger] = evidence["children"], foreign["children"]

    def changed(kind, **values):
        return lambda entry: entry | values if entry["kind"] == kind else entry

    better = {"run_id": child["run_id"], "outcome": None, "output": {"go": 5}}
    forgeries = {
        "not what the step's child gave": resealed(evidence, changed("admitted", output=better)),
        "people behind": resealed(evidence, changed("admitted", behind=[])),
        "is missing": resealed(evidence, children=[]),
        "did not start": resealed(evidence, children=[resealed(child), resealed(stranger)]),
        "not started by this step": resealed(
            evidence, changed("child_started", run_id=stranger["run_id"]), [resealed(stranger)]
        ),
        "with what the step gave": resealed(
            evidence, children=[resealed(child, changed("started", input={"a": 1}))]
        ),
        "In its child": resealed(
            evidence, children=[resealed(child, changed("admitted", output={"go": "x"}))]
        ),
        "not with the trusted one": resealed(evidence, children=[child]),
    }
    assert list(verify(resealed(evidence), None).children) == [child["run_id"]]
    for cause, forged in forgeries.items():
        with pytest.raises(Refusal, match=cause):
            verify(forged, None)


def test_an_answer_that_is_repeated_shows_the_parent_as_the_first_did(ann, effects):
    run = start(ann, workflow("parent", runs("list"), list_document("after")["steps"][0]))
    child = {"run_id": children(ann, run)[0]["run_id"]}
    submit(ann, child, "one")
    effects.run()
    again = submit(ann, child, "one")
    assert (again["run_id"], again["status"], again["repeated"]) == (run["run_id"], "running", True)
    assert again["step"]["step_id"] == "after"
