from tests.events.support import PAID, history, receive, send
from tests.support.steps import read, save_workflow

ASK = {"id": "ask", "do": "Go on.", "submit": {"type": "object"}}
ON = {"on": "event", "event": "paid"}
ORDER = {"type": "object", "required": ["order"], "properties": {"order": {"type": "string"}}}


def runs(world, workflow_id="workflow:w"):
    found = world.operator.call("find_runs", workflow_id=workflow_id)["runs"]
    return [read(world.operator, each["run_id"]) for each in reversed(found)]


def test_what_each_trigger_makes_of_an_event(world, effects):
    bound = {"order": {"$text": "No. {{ event.n }}"}, "all": {"all_from": ["event", "inner", "order"]}}
    cases = [
        ([ON], None, {"n": 1, "inner": {"order": "A"}}),
        ([ON | {"input": bound}], ORDER, {"order": "No. 1", "all": ["A"]}),
        ([ON | {"input": {"from": ["event", "inner"]}}, ON], ORDER, {"order": "A"}),
        ([ON | {"if": "event.n > 1"}, ON | {"input": {}}], None, {}),
        ([ON | {"if": "event.n > 1"}], None, None),
        ([ON], ORDER, "does not fit the workflow's input_schema: input.order"),
        ([ON | {"if": "event.missing"}], None, "condition of its trigger"),
        ([ON | {"input": {"a": {"$expr": "event.missing"}}}], None, "input of its trigger"),
        ([ON | {"input": {"from": ["event", "n"]}}], None, "not give an object"),
    ]
    for at, (triggers, schema, _) in enumerate(cases):
        save_workflow(world.operator, ASK, id=f"workflow:{at}", triggers=triggers, input_schema=schema)
    send(world.operator, n=1, inner={"order": "A"})
    effects.run()
    for at, (_, _, expected) in enumerate(cases):
        found = runs(world, f"workflow:{at}")
        if isinstance(expected, str):
            [run] = found
            assert expected in history(world, run["run_id"], "ended")[0]["error"]
        else:
            assert [(run["status"], run["input"]) for run in found] == [("running", expected)] * (
                expected is not None
            )


def test_a_run_and_its_retry_do_not_receive_the_event_that_triggered_it(world, effects):
    save_workflow(world.operator, ASK, receive(), triggers=[ON | {"if": "event.n == 1"}])
    send(world.operator, n=1)
    effects.run()
    [run] = runs(world)
    world.operator.call("submit_workflow_step", run_id=run["run_id"], step_id="ask", cannot_do="No")
    run_id = world.operator.call("retry_run", run_id=run["run_id"])["run_id"]
    assert (
        world.operator.call("submit_workflow_step", run_id=run_id, step_id="ask", output={})["status"]
        == "running"
    )
    send(world.operator, n=2)
    effects.run()
    assert read(world.operator, run_id)["result"]["paid"] == {"n": 2}


def test_not_by_bars_whoever_sent_it(world, effects):
    sender, other = world.person("sam", "admin"), world.person("olga", "admin")
    task = {"id": "approve", "human": {"assignees": {"roles": ["admin"]}, "not_by": ["starter"]}}
    save_workflow(world.operator, task, triggers=[ON])
    send(sender)
    effects.run()
    task_id = runs(world)[0]["step"]["task_id"]
    assert "not_by" in sender.refused("claim_task", record_id=task_id).message
    other.call("claim_task", record_id=task_id)


def test_a_trigger_is_silent_once_its_author_may_not_receive_or_it_is_removed(world, effects):
    ann = world.person("ann")
    save_workflow(ann, ASK, triggers=[ON])
    send(world.operator, n="queued while she could")
    world.operator.call("save_event", event=PAID | {"authors": []})
    effects.run()
    send(world.operator, n="sent while she could not")
    world.operator.call("save_event", event=PAID)
    effects.run()
    send(world.operator, n="queued while it had the trigger")
    save_workflow(ann, ASK)
    effects.run()
    assert runs(world) == []


def test_the_linter_finds_what_could_never_work(lite):
    lite.operator.call("save_event", event=PAID)
    for trigger, path, words in (
        (ON | {"event": "payd"}, ("event",), 'Did you mean "paid"'),
        (ON | {"if": "input.a"}, ("if",), "no value here"),
        (ON | {"input": {"order": {"from": ["input", "a"]}}}, ("input", "order", "from"), "into the payload"),
        (ON | {"input": {"order": {"$text": "{{ event.a"}}}, ("input", "order", "$text"), "nothing closes"),
        (ON | {"input": {"order": {"$expr": "run.id"}}}, ("input", "order", "$expr"), "no value here"),
        (ON | {"input": {}}, ("input", "order"), "is required"),
    ):
        workflow = {
            "id": "workflow:w",
            "job": "W",
            "steps": [ASK],
            "input_schema": ORDER,
            "triggers": [trigger],
        }
        [problem] = lite.operator.refused("save_workflow", workflow=workflow).problems
        assert problem.path[-len(path) :] == path and words in problem.message
    step = ASK | {"if": "event.a"}
    assert lite.operator.refused("save_workflow", workflow={"id": "workflow:w", "job": "W", "steps": [step]})
