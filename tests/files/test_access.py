"""Who can read and attach a file: each place that holds one, against each caller, by every way in."""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from stepwell.core.errors import Refusal
from stepwell.files.tables import holds
from stepwell.runs.run import Run
from tests.records.transfer.support import load
from tests.support.files import FILE, MISSING, TEXT, begin, form, save, upload
from tests.support.records import add, change, define, field, grant, where
from tests.support.servers import serving
from tests.support.world import new_world

RUN = {"starter", "auditor", "admin"}
TASK = {"reviewer", "assigner", "admin"}
ROW = {"clerk", "payroll", "admin"}
# Each file was uploaded by somebody who is not among the callers, unless it says otherwise.
READERS = {
    "uploaded by stranger": {"stranger"},
    "uploaded in another account": {"foreigner"},
    "that does not exist": set(),
    "in a run's input": RUN,
    "in an AI's output": RUN,
    "shown by an open task": RUN | TASK,
    "shown by a closed task": RUN | TASK,
    "shown by a withdrawn task": RUN | TASK,
    "in a task's draft": TASK,
    "dropped from a task's draft": set(),
    "in a task's answer": RUN | TASK,
    "whose id a task shows as text": set(),
    "of the run, whose id a task shows as text": RUN,
    "in a refused output": {"starter"},
    "of a run whose job a worker has": RUN | {"worker"},
    "of a run whose job a worker had": RUN,
    "in a field": ROW,
    "once in a field": ROW,
    "imported into a field": ROW,
    "in a sensitive field": {"payroll", "admin"},
    "in a hidden row": {"admin"},
    "in a deleted record": set(),
    "whose id is in a text field": set(),
    "in a field that a run has read": RUN,
    "in a field that the run did not read": {"admin"},
}
CALLERS = [*sorted(set().union(*READERS.values())), "barred", "idle_worker"]


def people(world):
    operator = world.operator
    define(
        world,
        "doc",
        field("open", "boolean"),
        field("scan", "file"),
        field("note"),
        field("slip", "file", sensitive=True),
    )
    define(world, "box", field("scan", "file"))
    open_rows, own_rows = where("open", "eq", True), where("created_by", "eq", "$me")
    roles = {
        "reviewer": {},
        "auditor": {"permissions": ["instance.read.any"]},
        "assigner": {"grants": [grant("workflow_task", "assign")]},
        "clerk": {"grants": [grant("doc", rows=open_rows)]},
        "payroll": {"grants": [grant("doc", rows=open_rows, reveal=["slip"])]},
        "worker": {"permissions": ["job.take"]},
        "everyone": {"grants": [grant("box", "read create update", own_rows)]},
    }
    for key, role in roles.items():
        operator.call("save_role", role={"key": key, **role})
    world.add_account("other")
    named = {"barred": "reviewer", "idle_worker": "worker", "starter": "member", "stranger": "member"}
    cast = {
        name: world.person(name, named.get(name, name), "everyone") for name in CALLERS if name != "foreigner"
    }
    return cast | {"foreigner": world.person("foreigner", "admin", account="other")}


def in_runs(world, cast):
    starter, operator = cast["starter"], world.operator
    giver = world.person("giver", "reviewer")
    reviewers = {"roles": ["reviewer"]}
    review = {
        "assignees": reviewers,
        "not_by": ["first"],
        "show": {"File": {"from": ["input", "shown"]}, "Text": {"from": ["input", "text"]}},
        "form": form(proof=FILE),
    }
    first = {"id": "first", "human": {"assignees": {"people": [cast["barred"].email]}}}
    takes = form(file=FILE, shown=FILE, text=TEXT)
    save(operator, "review", first, {"id": "review", "human": review}, input_schema=takes)
    save(operator, "write", {"id": "write", "do": "Write.", "submit": form(file=FILE, n={"type": "integer"})})
    tool = {
        "id": "tool:work",
        "job": "Work",
        "input_schema": {"type": "object"},
        "workers": {"roles": ["worker"]},
    }
    operator.call("save_tool", tool=tool)
    save(operator, "work", {"id": "work", "run_tool": {"tool_id": "tool:work"}}, input_schema=takes)
    files = {}

    def given(name, by=starter):
        files[name] = upload(by)
        return files[name]

    def task(**more):
        run = begin(starter, "review", **more)
        cast["barred"].call("submit_task", record_id=run["step"]["task_id"], payload={})
        return starter.call("read_workflow_run", run_id=run["run_id"])

    def answer(**output):
        return {"run_id": begin(starter, "write")["run_id"], "step_id": "write", "output": output}

    task(file=given("in a run's input"), shown=given("shown by an open task"))
    closed = task(shown=given("shown by a closed task"))["step"]["task_id"]
    giver.call("submit_task", record_id=closed, payload={"proof": given("in a task's answer", giver)})
    starter.call("cancel_run", run_id=task(shown=given("shown by a withdrawn task"))["run_id"])
    drafted = task(text=given("whose id a task shows as text", giver))["step"]["task_id"]
    for name in ("dropped from a task's draft", "in a task's draft"):
        giver.call("save_task_draft", record_id=drafted, values={"proof": given(name, giver)})
    task(file=(both := given("of the run, whose id a task shows as text")), text=both)
    starter.call("submit_workflow_step", **answer(file=given("in an AI's output")))
    starter.refused("submit_workflow_step", **answer(file=given("in a refused output"), n="one"))
    begin(starter, "work", file=given("of a run whose job a worker had"))
    cast["worker"].call(
        "finish_job", job_id=cast["worker"].call("take_job", tool_id="tool:work")["job_id"], output={}
    )
    begin(starter, "work", file=given("of a run whose job a worker has"))
    cast["worker"].call("take_job", tool_id="tool:work")
    return files


def in_records(world, cast):
    keeper, files = world.person("keeper", "admin"), {}

    def given(name):
        files[name] = upload(keeper)
        return files[name]

    record = add(keeper, "doc", open=True, scan=given("once in a field"), slip=given("in a sensitive field"))
    change(keeper, record, scan=given("in a field"), note=given("whose id is in a text field"))
    load(keeper, f"open,scan\ntrue,{given('imported into a field')}\n".encode(), "doc")
    add(keeper, "doc", open=False, scan=given("in a hidden row"))
    keeper.call("delete_record", record_id=add(keeper, "doc", open=True, scan=given("in a deleted record")))
    unread = given("in a field that the run did not read")
    hidden = add(keeper, "doc", open=False, scan=given("in a field that a run has read"), slip=unread)
    get = {"tool_id": "tool:records.get", "input": {"record_id": hidden, "fields": ["scan"]}}
    save(keeper, "get", {"id": "get", "run_tool": get}, run_as="author")
    assert begin(cast["starter"], "get")["status"] == "completed"
    return files


def ways_to_attach(world):
    """Saves, in both accounts, the things to which any caller can attach a file."""
    for operator in (world.operator, world.operator_of("other")):
        if operator.account == "other":
            operator.call(
                "save_entity", entity={"key": "box", "name": "Box", "fields": [field("scan", "file")]}
            )
        mine = {"id": "mine", "human": {"assignees": {"starter": True}, "form": form(file=FILE)}}
        save(operator, "input", {"id": "end", "set": {"done": True}}, input_schema=form(file=FILE))
        save(operator, "output", {"id": "give", "do": "Give.", "submit": form(file=FILE)})
        save(operator, "task", mine)
        save(
            operator,
            "batch",
            {"id": "end", "set": {"done": True}},
            input_schema=form(file=FILE),
            subject={"entity": "box"},
        )
        everyone = {"roles": ["everyone" if operator.account == "default" else "admin"]}
        operator.call("save_event", event={"id": "sent", "senders": everyone})
        receive = {"event": "sent", "key": {"from": ["run", "id"]}}
        save(operator, "event", {"id": "wait", "receive": receive, "submit": form(file=FILE)})


@pytest.fixture(scope="module")
def scene(backend, tmp_path_factory):
    with (
        new_world(backend, tmp_path_factory.mktemp("data"), lease_seconds=3600) as world,
        serving(world) as server,
    ):
        cast = people(world)
        files = in_runs(world, cast) | in_records(world, cast)
        files["uploaded by stranger"] = upload(cast["stranger"])
        files["uploaded in another account"] = upload(cast["foreigner"])
        files["that does not exist"] = MISSING
        ways_to_attach(world)
        yield SimpleNamespace(world=world, server=server, cast=cast, files=files)


def works(attempt, refusals):
    """Tells whether an attempt went through, and notes how it was refused."""
    try:
        attempt()
    except Refusal as refusal:
        refusals.add((refusal.code, *(each.code for each in refusal.problems)))
        return False
    return True


@pytest.mark.slow
def test_who_can_read(scene):
    assert scene.files.keys() == READERS.keys()
    found, refusals = {name: set() for name in READERS}, set()
    for caller, actor in scene.cast.items():
        rest, assistant = scene.server.rest(actor), scene.server.mcp(actor)
        for name, file_id in scene.files.items():
            replies = [rest.get(f"/files/{file_id}{more}") for more in ("", "/about")]
            web = actor.via("web")
            # What is no PDF has no pages, but only its readers are told so.
            knows = web.refused("count_file_pages", file_id=file_id).code != "NOT_FOUND"
            assert {each.status_code for each in replies} == {200 if knows else 404}, (caller, name)
            if knows:
                found[name].add(caller)
                assert replies[0].text == "The total is 12."
            else:
                refusals |= {each.json()["error"]["message"] for each in replies}
                refusals.add(assistant.refused("read_file", file_id=file_id)["message"])
    assert found == READERS
    assert len(refusals) == 1


def by_input(actor, file_id):
    begin(actor, "input", file=file_id)


def by_output(actor, file_id):
    run_id = begin(actor, "output")["run_id"]
    actor.call("submit_workflow_step", run_id=run_id, step_id="give", output={"file": file_id})


def by_draft(actor, file_id):
    actor.call("save_task_draft", record_id=begin(actor, "task")["step"]["task_id"], values={"file": file_id})


def by_answer(actor, file_id):
    actor.call("submit_task", record_id=begin(actor, "task")["step"]["task_id"], payload={"file": file_id})


def by_new_record(actor, file_id):
    add(actor, "box", scan=file_id)


def by_changed_record(actor, file_id):
    change(actor, add(actor, "box"), scan=file_id)


def by_import(actor, file_id):
    load(actor, f"scan\n{file_id}\n".encode(), "box")


def by_batch(actor, file_id):
    arguments = {"record_ids": [add(actor, "box")], "input": {"file": file_id}}
    actor.call("batch_run_workflow", workflow_id="workflow:batch", **arguments)


def by_event(actor, file_id):
    run_id = begin(actor, "event")["run_id"]
    actor.call("send_event", event="sent", key=run_id, payload={"file": file_id})
    services = actor.world.services
    services.write(lambda ctx: Run.load(ctx, run_id, lock=True).catch_up())
    if actor.call("read_workflow_run", run_id=run_id)["status"] != "completed":
        raise Refusal("OUTPUT_REFUSED", "It was passed over.")


WAYS = [
    by_input,
    by_output,
    by_draft,
    by_answer,
    by_new_record,
    by_changed_record,
    by_import,
    by_batch,
    by_event,
]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "callers", [["reviewer"], pytest.param(CALLERS, marks=pytest.mark.slow)], ids=["one", "all"]
)
def test_who_can_attach(scene, way, callers):
    for caller in callers:
        actor, refusals = scene.cast[caller], set()
        with holds_restored(scene.world):
            attachable = {
                name for name, file_id in scene.files.items() if works(partial(way, actor, file_id), refusals)
            }
        assert attachable == {name for name, readers in READERS.items() if caller in readers}, caller
        assert len(refusals) == 1, refusals


@contextmanager
def holds_restored(world):
    """Takes back what was attached meanwhile, since that gives further people the files."""
    before = world.services.read(lambda ctx: [row._asdict() for row in ctx.db.execute(holds.select())])
    try:
        yield
    finally:
        world.services.write(
            lambda ctx: (ctx.db.execute(holds.delete()), ctx.db.execute(holds.insert(), before))
        )
