import pytest

from stepwell.engine.evidence.verify import verify
from tests.support.records import add, change, define, field, grant, holder, where
from tests.support.steps import read, save_workflow, settled, tool_step
from tests.support.world import eventually, race

SUBJECT = {"subject": {"entity": "order"}}
NOTE = {"from": ["record", "note"]}
ANSWER = {"type": "object", "properties": {"note": {"type": "string"}}}


@pytest.fixture
def order(world):
    define(world, "order", field("name"), field("note"), field("cost", sensitive=True))
    return add(world.operator, "order", name="lamp", note="first", cost="low")


def ask(id="ask", **given):
    return {"id": id, "do": "Go on.", "submit": ANSWER, "given": given}


def get(order, id="get"):
    return tool_step("tool:records.get", {"record_id": order, "fields": ["note"]}, id=id)


def search(**given):
    return tool_step("tool:records.search", {"entity": "order", **given}, id="search")


def write(order, id="write", **fields):
    return tool_step("tool:records.update", {"record_id": order, "fields": fields or {"note": "run"}}, id=id)


def begin(world, order, *steps, **more):
    save_workflow(world.operator, *steps, **more)
    subject = {"record_id": order} if "subject" in more else {}
    return world.operator.call("start_workflow", workflow_id="workflow:w", **subject)["run_id"]


def answer(world, run_id, step_id="ask", round=1):
    step = {"run_id": run_id, "step_id": step_id, "round": round}
    return world.operator.call("submit_workflow_step", **step, output={"note": "answered"})


def run_again(world, run_id):
    world.operator.call("submit_workflow_step", run_id=run_id, step_id="write", run_again=True)
    return settled(world.operator, run_id)


def note(world, order):
    return world.operator.call("get_record", record_id=order)["fields"]["note"]


def cause(run):
    assert run["step"]["runs_tool"]["state"] == "failed"
    return run["step"]["runs_tool"]["error"]


def notes(world, run_id, kind):
    history = world.operator.call("get_run_history", run_id=run_id)["history"]
    return [entry["fields"] for entry in history if entry["kind"] == kind]


READS = {
    "a binding": lambda order: ([ask(note=NOTE)], SUBJECT),
    "the whole subject": lambda order: ([ask(order={"from": ["record"]})], SUBJECT),
    "a condition": lambda order: ([ask() | {"if": "record.note == 'first'"}], SUBJECT),
    "get": lambda order: ([get(order), ask()], {}),
    "search": lambda order: ([search(fields=["note"]), ask()], {}),
    "a filter": lambda order: (
        [search(fields=[], filter={"any_of": [where("note", "eq", "first")]}), ask()],
        {},
    ),
    "a sort": lambda order: ([search(fields=[], sort=[{"field": "note"}]), ask()], {}),
}


@pytest.mark.parametrize("how", READS)
def test_a_change_to_a_field_that_the_run_read_is_kept(world, order, how):
    steps, more = READS[how](order)
    run_id = begin(world, order, *steps, write(order.upper()), **more)
    change(world.operator, order, note="a person's")
    error = cause(run := answer(world, run_id))
    assert "changed note after" in error and "run_again" in error
    assert "run_again" not in run["next_call"]["arguments"]
    assert note(world, order) == "a person's"


@pytest.mark.parametrize(("changed", "status"), [("name", "running"), ("note", "completed")])
def test_the_label_in_a_reference_is_read_too(world, order, changed, status):
    define(world, "line", field("order", "reference", entity="order"))
    line = add(world.operator, "line", order=order)
    change(world.operator, order, name="before the run")
    steps = [ask(order={"from": ["record", "order"]}), write(order, name="run", note="run")]
    run_id = begin(world, line, *steps, subject={"entity": "line"})
    change(world.operator, order, **{changed: "a person's"})
    assert answer(world, run_id)["status"] == status


def test_run_again_overwrites_what_a_task_showed_and_the_history_says_so(world, order):
    human = {"assignees": {"roles": ["admin"]}, "show": {"Note": NOTE}, "form": ANSWER}
    run_id = begin(world, order, {"id": "look", "human": human}, write(order), **SUBJECT)
    change(world.operator, order, note="a person's")
    task_id = read(world.operator, run_id)["step"]["task_id"]
    world.person("ann", "admin").call("submit_task", record_id=task_id, payload={})
    assert "CONFLICT" in cause(read(world.operator, run_id))
    assert notes(world, run_id, "overwriting") == []
    world.app.start()
    assert run_again(world, run_id)["status"] == "completed"
    assert (note(world, order), notes(world, run_id, "overwriting")) == ("run", [{"note": 2}])
    key = world.operator.call("get_evidence_key")["public_key"]
    assert verify(world.operator.call("get_evidence", run_id=run_id), key).state.status == "completed"


def test_run_again_overwrites_only_the_change_that_was_reported(world, order):
    run_id = begin(world, order, get(order), ask(), write(order))
    change(world.operator, order, note="second")
    answer(world, run_id)
    change(world.operator, order, note="third")
    world.app.start()
    assert "CONFLICT" in cause(run_again(world, run_id))
    assert note(world, order) == "third"
    assert run_again(world, run_id)["status"] == "completed"


def test_other_fields_unread_fields_and_the_runs_own_writes_are_no_conflict(world, order):
    steps = [get(order), write(order, "early", note="early"), ask(), write(order, note="late", name="desk")]
    run_id = begin(world, order, *steps)
    change(world.operator, order, name="chair", cost="high")
    assert answer(world, run_id)["status"] == "completed"
    assert (note(world, order), notes(world, run_id, "overwriting")) == ("late", [])


def test_a_change_after_the_runs_own_write_is_a_conflict(world, order):
    run_id = begin(world, order, get(order), write(order, "early", note="early"), ask(), write(order))
    change(world.operator, order, note="a person's")
    assert "CONFLICT" in cause(answer(world, run_id))


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ("fixed", "completed"),
        ({"from": ["steps", "again", "fields", "note"]}, "completed"),
        ({"from": ["steps", "get", "fields", "note"]}, "running"),
        ({"from": ["steps", "ask", "note"]}, "running"),
    ],
)
def test_reading_again_helps_unless_the_value_comes_from_the_first_read(world, order, value, status):
    asked = ask(note={"from": ["steps", "get", "fields", "note"]})
    run_id = begin(world, order, get(order), asked, get(order, "again"), write(order, note=value))
    change(world.operator, order, note="a person's")
    assert answer(world, run_id)["status"] == status


@pytest.mark.parametrize(("back_to", "status"), [("ask", "completed"), ("polish", "running")])
def test_a_loop_helps_only_if_the_step_that_read_the_field_is_done_again(world, order, back_to, status):
    actions = [{"id": "ok", "label": "OK"}, {"id": "back", "label": "Back", "back_to": back_to}]
    look = {"id": "look", "human": {"assignees": {"roles": ["admin"]}, "actions": actions}}
    run_id = begin(world, order, ask(note=NOTE), ask("polish"), look, write(order), **SUBJECT)
    change(world.operator, order, note="a person's")
    ann = world.person("ann", "admin")
    for action in ("back", "ok"):
        while (step := read(world.operator, run_id)["step"])["kind"] == "ai":
            answer(world, run_id, step["step_id"], step["round"])
        ann.call("submit_task", record_id=step["task_id"], payload={"_action": action})
    assert read(world.operator, run_id)["status"] == status


def test_of_runs_that_read_the_same_version_one_writes(world, order):
    runs = [begin(world, order, get(order), ask(), write(order)) for _ in range(3)]
    race(3, lambda index: answer(world, runs[index]))
    assert sorted(read(world.operator, each)["status"] for each in runs) == [
        "completed",
        "running",
        "running",
    ]


def test_a_run_learns_nothing_of_a_record_out_of_its_reach_and_its_retry_accepts_nothing(world, order):
    ann = holder(world, "ann", grant("order", "read update", where("name", "eq", "lamp"), ["cost"]))
    steps = [ask(cost={"from": ["record", "cost"]}), write(order, cost="the run's")]
    save_workflow(world.operator, *steps, **SUBJECT, mcp=True, discloses=["order.cost"])
    run_id = ann.call("start_workflow", workflow_id="workflow:w", record_id=order)["run_id"]
    change(world.operator, order, name="desk", cost="a secret")
    assert cause(run := answer(world, run_id)).startswith("NOT_FOUND")
    assert run["next_call"]["arguments"]["run_again"]
    assert notes(world, run_id, "write_conflict") == []
    change(world.operator, order, name="lamp")
    world.app.start()
    assert "changed cost after" in cause(run_again(world, run_id))
    assert "a secret" not in str(ann.call("get_run_history", run_id=run_id))


def test_retrying_a_batch_overwrites_nothing(world, order):
    shown = ask(notes={"all_from": ["records", "*", "note"]})
    save_workflow(world.operator, shown, write(order), subject={"entity": "order", "arity": "multiple"})
    world.app.start()
    batch_id = world.operator.call("batch_run_workflow", workflow_id="workflow:w", record_ids=[order])[
        "batch_id"
    ]
    [run] = eventually(lambda: world.operator.call("find_runs", batch_id=batch_id)["runs"])
    change(world.operator, order, note="a person's")
    answer(world, run["run_id"])
    world.operator.call("retry_batch", batch_id=batch_id)
    eventually(lambda: len(notes(world, run["run_id"], "write_conflict")) == 2)
    assert note(world, order) == "a person's"
