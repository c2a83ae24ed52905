import json
from pathlib import Path

import pytest
import sqlalchemy as sa

from stepwell.engine.evidence.replay import replay
from stepwell.engine.evidence.verify import verify
from stepwell.runs.arrivals import ring_timer
from stepwell.runs.run import Run
from stepwell.runs.tables import runs
from tests.support.graphs import graph_document, list_document, open_rounds, start, submit
from tests.support.world import eventually, race

CASES = json.loads((Path(__file__).parents[1] / "cases" / "graphs.json").read_text())
LOOP = graph_document(["a", "b"], [("a", "b", "always"), ("b", "a", "when", "this.go == 1")])
TEXT = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}


@pytest.fixture
def ann(world):
    return world.person("ann")


def refused(actor, run, step_id, **arguments):
    return actor.refused("submit_workflow_step", run_id=run["run_id"], step_id=step_id, **arguments)


def kinds(actor, run):
    return [entry["kind"] for entry in actor.call("get_run_history", run_id=run["run_id"])["history"]]


def test_every_worked_graph_moves_as_written_and_replays_to_its_stored_state(world, ann, subtests):
    for case in CASES:
        with subtests.test(case["name"]):
            run = start(ann, graph_document(case["steps"], case["edges"]))
            assert open_rounds(run) == case["open"]
            for move in case["moves"]:
                run = submit(ann, run, move["submit"], move["go"], round=open_rounds(run)[move["submit"]])
                assert open_rounds(run) == move["open"]
            assert (run["status"], run["outcome_label"]) == (case["status"], case["outcome_label"])
            stored = world.services.read(lambda ctx, run=run: Run.load(ctx, run["run_id"]))
            assert (
                replay(stored.graph, ann.call("get_run_history", run_id=stored.id)["history"]) == stored.state
            )


def test_a_step_cannot_be_skipped(ann):
    run = submit(ann, start(ann, list_document("one", "two", "three")), "one")
    for step_id in ("three", "nowhere", "one:checks"):
        refusal = refused(ann, run, step_id, output={"go": 0})
        assert refusal.code == "WRONG_STEP"
        assert 'step_id "two", round 1' in refusal.message


def test_skipping_to_a_task_names_the_open_step_and_an_open_task_is_forbidden(ann):
    document = list_document("one")
    document["steps"].append({"id": "ask", "human": {"assignees": {"starter": True}}})
    run = start(ann, document)
    early = refused(ann, run, "ask", output={})
    assert early.code == "WRONG_STEP" and 'step_id "one"' in early.message
    task_id = submit(ann, run, "one")["step"]["task_id"]
    assert refused(ann, run, "ask", output={}).code == "FORBIDDEN"
    for action in (None, "approve"):
        needless = ann.refused("submit_task", record_id=task_id, payload={"_action": action})
        assert needless.code == "HUMAN_ACTION_UNKNOWN" and "Leave out" in needless.message
    ann.call("submit_task", record_id=task_id, payload={})
    assert refused(ann, run, "ask", output={}).code == "RUN_ENDED"


def test_a_false_expression_names_the_values_that_it_read(ann):
    expr = "has(steps.one) && this.go <= steps.one.go + sum(input.lines.map(l, l.price))"
    rule = {"says": "Within reach", "kind": "expr", "expr": expr}
    document = list_document("one", {"id": "two", "checks": [rule]})
    run = submit(ann, start(ann, document, input={"lines": [{"price": 1}, {"price": 2.5}]}), "one", 4)
    message = refused(ann, run, "two", output={"go": 9}).message
    assert all(each in message for each in ("go is 9", "steps.one.go is 4", "lines[*].price is [1,2.5]"))


def test_a_run_with_a_blank_name_is_called_after_its_workflow(ann):
    assert start(ann, list_document("one"), name=" ")["name"] == "list"


def test_a_late_answer_is_never_taken_for_the_next_round(ann):
    run = submit(ann, submit(ann, start(ann, LOOP), "a", 5), "b", 1)
    assert run["step"]["feedback"] == {
        "from": "b",
        "output": {"go": 1},
        "problems": [],
        "previous": {"go": 5},
    }
    assert run["next_call"]["arguments"] == {"run_id": run["run_id"], "step_id": "a", "round": 2}
    again = submit(ann, run, "a", 5)
    assert again["repeated"] is True
    assert open_rounds(again) == {"a": 2}
    late = refused(ann, run, "a", output={"go": 6})
    assert late.code == "WRONG_STEP"
    assert "round 2" in late.message and '"from":"b"' in late.message


def test_after_the_end_a_duplicate_is_repeated_and_anything_else_is_refused(ann):
    run = submit(ann, start(ann, list_document("one")), "one", 1)
    assert (run["status"], run["result"], run["next_call"]) == ("completed", {"one": {"go": 1}}, None)
    assert submit(ann, run, "one", 1.0)["repeated"] is True
    assert refused(ann, run, "one", output={"go": True}).code == "RUN_ENDED"
    assert ann.refused("cancel_run", run_id=run["run_id"]).code == "RUN_ENDED"


def test_schema_and_check_problems_come_together_and_only_their_count_is_kept(ann):
    rule = {"says": "Go is positive", "kind": "expr", "expr": "this.go > 0"}
    run = start(ann, list_document({"id": "one", "checks": [rule]}))
    assert run["step"]["checks"] == [rule]
    refusal = refused(ann, run, "one", output={"go": -1.5})
    assert refusal.code == "OUTPUT_REFUSED"
    assert [problem.says for problem in refusal.problems] == [None, "Go is positive"]
    refused(ann, run, "one", output={"go": -1})
    assert kinds(ann, run) == ["started", "opened"]
    statistics = ann.call("get_workflow_statistics", workflow_id="workflow:list")
    assert [(each["says"], each["count"]) for each in statistics["refusals"]] == [
        ("Go is positive", 2),
        (None, 1),
    ]
    assert [(each["step_id"], each["openings"]) for each in statistics["waits"]] == [("one", 1)]


def test_cents_are_multiples_of_a_cent(ann):
    price = {"type": "object", "properties": {"go": {"type": "number", "multipleOf": 0.01}}}
    assert (
        submit(ann, start(ann, list_document({"id": "one", "submit": price})), "one", 19.99)["status"]
        == "completed"
    )


def test_of_32_racing_answers_one_is_admitted(ann):
    run = start(ann, list_document("one", "two"))
    results = race(32, lambda index: submit(ann, run, "one", index))
    assert sorted(getattr(result, "code", "admitted") for result in results) == ["WRONG_STEP"] * 31 + [
        "admitted"
    ]
    assert kinds(ann, run) == ["started", "opened", "admitted", "opened"]


def test_racing_answers_to_parallel_steps_open_their_join_once(ann):
    names = [f"s{index}" for index in range(16)]
    run = start(ann, graph_document([*names, "join"], [(name, "join", "always") for name in names]))
    race(16, lambda index: submit(ann, run, names[index]))
    assert open_rounds(ann.call("read_workflow_run", run_id=run["run_id"])) == {"join": 1}


@pytest.mark.parametrize("key", ["idempotency_key", "request_key"])
def test_32_racing_retries_of_a_start_make_one_run(ann, key):
    ann.call("save_workflow", workflow=list_document("one"))
    results = race(32, lambda _: ann.call("start_workflow", workflow_id="workflow:list", **{key: "k"}))
    assert {result["run_id"] for result in results} == {
        run["run_id"] for run in ann.call("find_runs")["runs"]
    }
    assert len(ann.call("find_runs")["runs"]) == 1


def test_a_request_key_gives_back_the_run_and_says_if_the_input_differs(world, ann):
    first = start(ann, list_document("one"), input={"a": 1}, request_key="k")
    again = ann.call("start_workflow", workflow_id="workflow:list", input_payload={"a": 2}, request_key="k")
    assert (again["run_id"], again["already_started"], again["input_differs"]) == (
        first["run_id"],
        True,
        True,
    )
    other = world.person("bob").call("start_workflow", workflow_id="workflow:list", request_key="k")
    assert other["run_id"] != first["run_id"]


def test_a_start_is_held_to_the_form_the_version_and_the_limit(ann):
    ann.call("save_workflow", workflow=list_document("one", input_schema=TEXT))
    given = {"workflow_id": "workflow:list"}
    assert "input.text" in ann.refused("start_workflow", **given).message
    assert ann.refused("start_workflow", **given, version_id="sha256:0").code == "STALE_VERSION"
    assert ann.refused("start_workflow", **given, input={"text": "x" * 2**20}).code == "TOO_LARGE"
    assert "record_id" in ann.refused("start_workflow", **given, input={"text": ""}, record_id="r").message
    assert ann.call("find_runs")["runs"] == []


def test_a_run_out_of_reach_is_answered_like_one_that_does_not_exist(world, ann):
    run = start(ann, list_document("one"))
    world.add_account("other")
    for stranger in (world.person("bob"), world.person("eve", "admin", account="other")):
        for name, arguments in [
            ("read_workflow_run", {}),
            ("get_run_history", {}),
            ("cancel_run", {}),
            ("retry_run", {}),
            ("submit_workflow_step", {"step_id": "one", "output": {"go": 0}}),
        ]:
            hidden, absent = (
                stranger.refused(name, run_id=each, **arguments) for each in (run["run_id"], "none")
            )
            assert (hidden.code, hidden.message) == ("NOT_FOUND", absent.message)
        assert stranger.call("find_runs")["runs"] == []


def test_readers_of_every_run_cannot_act_and_its_administrators_can(world, ann):
    world.operator.call("save_role", role={"key": "auditor", "permissions": ["instance.read.any"]})
    world.operator.call("save_role", role={"key": "desk", "permissions": ["instance.admin"]})
    auditor, desk = world.person("auditor", "auditor"), world.service("desk", "desk")
    run = start(ann, list_document("one", "two"))
    assert auditor.call("read_workflow_run", run_id=run["run_id"])["next_call"]["tool"] == "read_workflow_run"
    assert refused(auditor, run, "one", output={"go": 0}).code == "FORBIDDEN"
    assert auditor.refused("cancel_run", run_id=run["run_id"]).code == "FORBIDDEN"
    submit(desk.via("rest"), run, "one")
    [entry] = ann.call("read_workflow_run", run_id=run["run_id"])["admitted"]
    assert (entry["by"], entry["channel"], entry["output"]) == ("desk", "rest", {"go": 0})
    assert desk.call("cancel_run", run_id=run["run_id"], reason="Not needed")["status"] == "cancelled"
    assert kinds(ann, run)[-3:] == ["cancelled", "withdrawn", "ended"]


def test_cannot_do_fails_the_run_and_a_retry_starts_one_in_its_place(world, ann):
    run = start(ann, list_document("one"), input={"a": 1}, name="First")
    failed = ann.call("submit_workflow_step", run_id=run["run_id"], step_id="one", cannot_do="No access")
    assert failed["status"] == "failed" and "No access" in failed["error"]
    again = world.operator.call("retry_run", run_id=run["run_id"])
    reading = ann.call("read_workflow_run", run_id=again["run_id"])
    assert (reading["name"], reading["input"], open_rounds(reading)) == ("First", {"a": 1}, {"one": 1})
    assert again["run_id"] in ann.refused("retry_run", run_id=run["run_id"]).message
    assert ann.refused("retry_run", run_id=again["run_id"]).code == "CONFLICT"


def test_large_outputs_are_replaced_by_the_call_that_reads_them(ann):
    run = start(ann, list_document(*({"id": name, "submit": TEXT} for name in ("small", "big", "huge"))))
    outputs = {"small": {"text": "s"}, "big": {"text": "b" * 100_000}, "huge": {"text": "h" * 200_000}}
    for step_id, output in outputs.items():
        ann.call("submit_workflow_step", run_id=run["run_id"], step_id=step_id, output=output)
    reading = ann.call("read_workflow_run", run_id=run["run_id"])
    assert ["opening" in entry["output"] for entry in reading["admitted"]] == [False, True, True]
    assert reading["result"]["big"] == outputs["big"]
    call = reading["result"]["huge"]["read_whole_output"]
    assert ann.call(call["tool"], **call["arguments"]) == {
        "step_id": "huge",
        "round": 1,
        "output": outputs["huge"],
    }


def test_bindings_cannot_multiply_the_input_without_bound(ann):
    given = {f"copy{index}": {"from": ["input", "text"]} for index in range(2000)}
    run = start(
        ann, list_document({"id": "one", "given": given}, input_schema=TEXT), input={"text": "x" * 900_000}
    )
    assert run["status"] == "failed" and "4 MiB" in run["error"]


def test_runs_are_found_newest_first_and_picked_up_without_an_id(ann):
    first = start(ann, list_document("one"), name="Đề xuất 100%")
    second = submit(ann, start(ann, list_document("one"), name="Other"), "one")

    def found(**arguments):
        return [run["run_id"] for run in ann.call("find_runs", **arguments)["runs"]]

    assert found() == [second["run_id"], first["run_id"]]
    assert found(query="de XUAT") == found(query="%") == found(status="running") == [first["run_id"]]
    assert ann.call("find_runs", limit=1)["complete"] is False
    assert [run["step"]["step_id"] for run in ann.call("read_workflow_run")["runs"]] == ["one"]
    assert ann.call("get_instance_status", instance_id=second["run_id"])["status"] == "completed"


def test_exists_knows_only_what_the_starter_can_see(world, ann):
    world.operator.call(
        "save_workflow", workflow=list_document("one", id="workflow:hidden", starters={"roles": ["admin"]})
    )
    rules = [
        {"says": name, "kind": "exists", "path": ["this", name], "catalog": name}
        for name in ("workflow", "tool")
    ]
    run = start(ann, list_document({"id": "one", "submit": {"type": "object"}, "checks": rules}))
    refusal = refused(ann, run, "one", output={"workflow": "workflow:hidden", "tool": "tool:none"})
    assert [problem.says for problem in refusal.problems] == ["workflow", "tool"]
    output = {"workflow": ["workflow:list", "workflow:l078-research-to-plan"], "tool": "tool:web.fetch"}
    assert (
        ann.call("submit_workflow_step", run_id=run["run_id"], step_id="one", output=output)["status"]
        == "completed"
    )


def test_waits_and_timeouts_move_a_run_on_their_own(world, ann):
    until = {"$kind": "binding", "values": ["run", "started_at"]}
    steps = [
        {"id": "pause", "kind": "wait", "config": {"for": "PT0.1S"}},
        {"id": "past", "kind": "wait", "config": {"until": until}},
        {"id": "slow", "timeout": "PT0.1S"},
        "late",
    ]
    edges = [("pause", "past", "always"), ("past", "slow", "always"), ("slow", "late", "timeout")]
    run = start(ann, graph_document(steps, edges))
    assert run["step"]["kind"] == "wait"
    assert refused(ann, run, "pause", output={}).code == "FORBIDDEN"
    world.app.start()
    eventually(lambda: open_rounds(ann.call("read_workflow_run", run_id=run["run_id"])) == {"late": 1})
    assert [kind for kind in kinds(ann, run) if kind != "opened"] == ["started", "woke", "woke", "timed_out"]


def test_a_state_of_a_newer_format_is_refused_and_left_as_it_is(world):
    ann = world.person("ann")
    run = start(ann, list_document("one"))
    newer = world.services.read(lambda ctx: ctx.db.scalar(sa.select(runs.c.state))) | {"format": 99}
    world.services.write(lambda ctx: ctx.db.execute(runs.update().values(state=newer)))
    for operation in ("read_workflow_run", "cancel_run"):
        assert "newer release" in ann.refused(operation, run_id=run["run_id"]).message
    assert world.services.read(lambda ctx: ctx.db.scalar(sa.select(runs.c.state))) == newer


def test_a_timer_that_rings_early_waits_on(lite):
    ann = lite.person("ann")
    run = start(ann, graph_document([{"id": "wait", "kind": "wait", "config": {"for": "PT2S"}}], []))
    ring_timer(lite.services, {"run_id": run["run_id"], "step_id": "wait", "round": 1, "event": "woke"})
    lite.app.start()
    eventually(lambda: ann.call("read_workflow_run", run_id=run["run_id"])["status"] == "completed")
    assert verify(ann.call("get_evidence", run_id=run["run_id"]), None).state.status == "completed"
