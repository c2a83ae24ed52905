"""Steps with `for_each`, through the operations: each item has its own answer, task, call or verdict."""

import pytest

from stepwell.engine.evidence.verify import verify
from tests.executors.test_verdicts import FAIL, JUDGED, PASS, Desk, claim
from tests.support.effects import HeldEffects
from tests.support.graphs import list_document, start, submit
from tests.support.records import add, change, define, field
from tests.support.steps import read, save_tool, tool_step
from tests.tasks.office import work

LIST = {"input_schema": {"type": "object"}}
EACH = {"for_each": {"from": ["input", "list"]}}
ITEM = {"it": {"from": ["item"]}}


def begin(actor, items, *steps, **more):
    document = {"id": "workflow:w", "job": "Do each", "steps": list(steps), **LIST, **more}
    return start(actor, document, input={"list": items})


def verified(actor, run):
    return verify(actor.call("get_evidence", run_id=run["run_id"]), None)


def test_next_call_leads_through_every_item_and_an_answer_needs_its_index(world):
    ann = world.person("ann")
    run = start(
        ann,
        list_document({"id": "e", **EACH, "at_once": 2, "given": ITEM}, **LIST),
        input={"list": [7, 8, 9]},
    )
    assert [(each["index"], each["count"]) for each in run["open_steps"]] == [(0, 3), (1, 3)]
    ids = {"run_id": run["run_id"], "step_id": "e", "output": {"go": 1}}
    assert "index: is required" in ann.refused("submit_workflow_step", **ids).message
    assert "round 1, index 1" in ann.refused("submit_workflow_step", **ids, index=2).message
    while call := run["next_call"]:
        run = ann.call(call["tool"], **call["arguments"], output={"go": run["step"]["given"]["it"]})
    assert run["result"] == {"e": {"items": [{"go": 7}, {"go": 8}, {"go": 9}], "failed": []}}
    assert submit(ann, run, "e", 8, index=1)["repeated"]
    assert ann.refused("submit_workflow_step", **ids, index=1).code == "RUN_ENDED"
    one = {"run_id": run["run_id"], "step_id": "e"}
    assert ann.call("read_workflow_run", **one)["output"] == run["result"]["e"]
    assert ann.call("read_workflow_run", **one, index=2)["output"] == {"go": 9}
    assert verified(ann, run).state.status == "completed"


def test_each_item_is_its_own_task_for_its_own_people_with_its_own_proposal(world):
    ann, bob, cat = (world.person(name) for name in ("ann", "bob", "cat"))
    form = {"type": "object", "properties": {"go": {"type": "integer"}}}
    actions = [{"id": "yes", "label": "Yes"}, {"id": "no", "label": "No"}]
    human = {
        "assignees": {"people": [{"from": ["item"]}]},
        "form": form,
        "prefill_from": "e",
        "actions": actions,
    }
    steps = [
        list_document({"id": "e", **EACH})["steps"][0],
        {"id": "ask", "title": "Ask", **EACH, "human": human},
    ]
    run = begin(
        ann, [bob.email, cat.email], *steps, output={"by": {"all_from": ["answered", "ask", "*", "by"]}}
    )
    for index in (0, 1):
        submit(ann, run, "e", 40 + index, index=index)
    for index, person, action in [(1, cat, "no"), (0, bob, "yes")]:
        [task_id] = work(person)
        task = person.call("get_task", record_id=task_id)
        assert (task["step_label"], task["prefill"]) == (f"Ask ({index + 1}/2)", {"go": 40 + index})
        person.call("submit_task", record_id=task_id, payload={"_action": action})
    done = read(ann, run["run_id"])
    assert done["result"]["ask"]["items"] == [{"_action": "yes"}, {"_action": "no"}]
    assert done["output"] == {"by": [bob.email, cat.email]}
    assert verified(ann, run).state.status == "completed"


def test_not_by_bars_all_who_answered_an_item_also_from_the_other_items(world):
    ann, bob, cat, dan = (world.person(name) for name in ("ann", "bob", "cat", "dan"))
    human = {"assignees": {"roles": ["member"]}, "not_by": ["two"]}
    begin(ann, [1, 2], {"id": "two", **EACH, "human": human}, {"id": "last", "human": human})
    for person, offered in [(bob, 2), (cat, 1)]:
        tasks = work(person)
        assert len(tasks) == offered
        person.call("submit_task", record_id=tasks[0], payload={})
        assert work(person) == []
    assert (work(bob), len(work(dan))) == ([], 1)


@pytest.mark.parametrize("keep_going", [False, True])
def test_a_failed_call_is_run_again_alone_or_left_out(world, keep_going):
    save_tool(world, workers={"roles": ["admin"]})
    ann, worker, effects = world.person("ann", "admin"), world.service("worker", "admin"), HeldEffects(world)
    run = begin(ann, ["a", "b"], tool_step(given=ITEM, **EACH, keep_going=keep_going))
    first, second = (worker.call("take_job", tool_id="tool:quote") for _ in range(2))
    assert first["idempotency_key"] != second["idempotency_key"]
    bad, good = sorted([first, second], key=lambda job: job["input"]["it"])
    worker.call("finish_job", job_id=bad["job_id"], error="Out of paper")
    worker.call("finish_job", job_id=good["job_id"], output={"n": 2})
    if keep_going:
        failed = [{"index": 0, "reason": "Out of paper"}]
        assert read(ann, run["run_id"])["result"]["quote"] == {"items": [None, {"n": 2}], "failed": failed}
        assert verified(ann, run).assurance[0]["items_given_up"] == 1
        return
    call = read(ann, run["run_id"])["next_call"]
    assert call["arguments"].items() >= {"index": 0, "run_again": True}.items()
    ann.call(call["tool"], **call["arguments"])
    effects.run()
    again = worker.call("take_job", tool_id="tool:quote")
    assert again["input"] == {"it": "a"} and worker.call("take_job", tool_id="tool:quote")["job_id"] is None
    worker.call("finish_job", job_id=again["job_id"], output={"n": 1})
    assert read(ann, run["run_id"])["result"]["quote"]["items"] == [{"n": 1}, {"n": 2}]


def test_a_retry_makes_a_call_in_doubt_again_only_alone(world):
    save_tool(world, workers={"roles": ["admin"]})
    ann, worker = world.person("ann", "admin"), world.service("worker", "admin")
    run_id = begin(ann, ["a", "b", "c", "d"], tool_step(given=ITEM, **EACH))["run_id"]

    def take_all():
        jobs = (worker.call("take_job", tool_id="tool:quote") for _ in range(4))
        return {job["input"]["it"]: job["job_id"] for job in jobs if job["job_id"]}

    for item, job_id in take_all().items():
        worker.call("finish_job", job_id=job_id, error="Out of paper", in_doubt=item in "bc")
    for in_doubt, called in [(False, "ad"), (True, "b"), (True, "c")]:
        assert read(ann, run_id)["step"]["runs_tool"]["in_doubt"] is in_doubt
        ann.call("retry_run", run_id=run_id)
        assert sorted(take_all()) == list(called)


def test_each_item_waits_for_its_own_verdicts(world):
    desk = Desk(world)
    desk.start(claim(JUDGED, for_each=[1, 2], max_tries=1, keep_going=True))
    for index, said in enumerate(["Cheese", "Rock"]):
        assert desk.send(output={"claims": [said]}, index=index)["status"] == "running"
    for job in [desk.take(), desk.take()]:
        desk.worker.call("finish_job", job_id=job["job_id"], output=PASS if "Rock" in job["prompt"] else FAIL)
    run = desk.read()
    assert run["result"]["claim"]["items"] == [None, {"claims": ["Rock"]}]
    assert run["assurance"] == verified(desk.ann, run).assurance
    assert run["assurance"][0]["against"] == ["judge"]


def test_an_item_is_only_as_good_as_its_source_and_a_step_as_its_least_checked_item(lite):
    ann = lite.person("ann")
    quote = {"type": "object", "properties": {"quote": {"type": "string"}, "list": {"type": "array"}}}
    rule = {"says": "Quoted", "kind": "mentioned-in", "path": ["this", "quote"], "in": ["item"]}

    def against(source, *outputs):
        steps = [{"id": "own"}, {"id": "e", "for_each": {"from": [*source, "list"]}, "checks": [rule]}]
        shown = {
            "assignees": {"starter": True},
            "show": {"Q": {"all_from": ["steps", "e", "items", "*", "quote"]}},
        }
        asked = [{**each, "do": "Quote.", "submit": quote} for each in steps]
        run = begin(ann, ["a b", "c d"], *asked, {"id": "see", "human": shown})
        for output in [{"list": ["a b", "c d"]}, *outputs]:
            run = ann.call("submit_workflow_step", **run["next_call"]["arguments"], output=output)
        task = ann.call("get_task", record_id=run["step"]["task_id"])
        return read(ann, run["run_id"])["assurance"][1]["against"], task["assurance"]["Q"]["against"]

    assert against(["input"], {"quote": "a"}, {"quote": "d"}) == (["input"], ["input"])
    assert against(["input"], {"quote": "a"}, {}) == ([], ["input"])
    assert against(["steps", "own"], {"quote": "a"}, {"quote": "d"}) == ([], [])


def test_an_update_of_each_record_found_does_not_overwrite_a_change_made_since(world):
    define(world, "thing", field("name"), field("note"))
    ann, effects = world.person("ann", "admin"), HeldEffects(world)
    ids = [add(ann, "thing", name=f"T{number}", note="old") for number in range(30)]
    search = tool_step("tool:records.search", {"entity": "thing", "fields": ["note"], "limit": 50}, id="find")
    fields = {"note": {"$text": "{{ item.fields.note }} and new"}}
    update = tool_step(
        "tool:records.update", {"record_id": {"from": ["item", "record_id"]}, "fields": fields}
    )
    pause = list_document("pause")["steps"][0]
    run = begin(ann, [], search, pause, update | {"for_each": {"from": ["steps", "find", "records"]}})
    change(ann, ids[3], note="theirs")
    submit(ann, run, "pause")
    effects.run()
    notes = [ann.call("get_record", record_id=each)["fields"]["note"] for each in ids]
    assert notes == ["old and new"] * 3 + ["theirs"] + ["old and new"] * 26
    assert "CONFLICT" in read(ann, run["run_id"])["step"]["runs_tool"]["error"]


def test_going_through_records_reads_only_the_fields_that_are_named(lite):
    define(lite, "thing", field("name"), field("note"))
    ann, effects = lite.person("ann", "admin"), HeldEffects(lite)
    record_id = add(ann, "thing", name="Shown", note="Unread")
    step = {"id": "e", "for_each": {"from": ["records"]}, "given": {"name": {"from": ["item", "name"]}}}
    ann.call("save_workflow", workflow=list_document(step, subject={"entity": "thing", "arity": "multiple"}))
    ann.call("batch_run_workflow", workflow_id="workflow:list", record_ids=[record_id])
    effects.run()
    [run] = ann.call("find_runs")["runs"]
    history = str(ann.call("get_run_history", run_id=run["run_id"])["history"])
    assert "Shown" in history and "Unread" not in history
