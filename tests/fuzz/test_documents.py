"""Whatever saves must also work."""

from pathlib import Path
from typing import get_args

import pytest

from stepwell import workflows
from stepwell.dashboards.definitions import Bucket
from stepwell.records.entities.documents import Operator
from stepwell.records.types.registry import TYPES
from tests.compatibility.store import SAMPLE
from tests.fuzz.mutation import ANY_JSON, RANDOM, TIMES, Mutator, copy, odd
from tests.fuzz.scene import DOCUMENTS, ENTITY, EXTREMES, FILTER, OWN, load
from tests.support.records import tile, where
from tests.tasks.office import APPROVE, EXAMPLES, quotes

NAMES = [*SAMPLE, "created_at", "created_by", "updated_at", "record_id"]
MUTATOR = Mutator(
    *DOCUMENTS,
    load(EXAMPLES / "northwind.yaml"),
    *EXTREMES,
    field=NAMES,
    type=tuple(TYPES),
    bucket=["day", "year"],
    default=SAMPLE.values(),
    timezone=["Etc/GMT+12", "America/St_Johns"],
)
SCRIPTS = {
    "workflow:purchase": ({"item": "Tea", "budget": 9000}, {"quotes": quotes(7000), "manager": APPROVE}),
    "workflow:triage": ({}, {"sort": {"category": "bug", "quote": "A bug", "confidence": 0.5}}),
    "workflow:weigh-a-decision": (
        {"question": "Tea?"},
        {"pro": {"reasons": ["a", "b"]}, "con": {"reasons": ["c"]}},
    ),
    "workflow:everything": (
        {"at": "2030-01-01T00:00:00Z", "who": "support@example.com"},
        {"draft": {"total": 2.5, "tags": ["a"]}, "decide": {"_action": "go"}, "call": {"total": 2}},
    ),
}


def scripted_workflows():
    """Each with an input, and an output for some of its steps."""
    examples = [load(EXAMPLES / "debate.json"), load(EXAMPLES / "code-review.yaml")]
    for each in (*examples, *(each for document in DOCUMENTS for each in document["workflows"])):
        weight = 4 if each["id"] in SCRIPTS else 1
        yield from [(each, *SCRIPTS.get(each["id"], ({}, {})))] * weight
    for file in sorted(Path(workflows.__file__).with_name("builtin").glob("*.test.yaml")):
        case = load(file)["tests"][0]
        outputs = {each["step"]: each.get("output", {}) for each in case["answers"]}
        yield load(file.with_name(file.name.replace(".test", ""))), case.get("input", {}), outputs


def take_step(scene, fuzz, run, outputs, change):
    step = run["step"]
    output = change(outputs.get(step["step_id"], {}))
    if step["kind"] == "human":
        fuzz.call(scene.admin, "get_task", record_id=step["task_id"])
        return fuzz.call(scene.admin, "submit_task", record_id=step["task_id"], payload=output)
    if step["kind"] in ("tool", "agent"):
        taker = {"tool_id": "tool:worker"} if step["kind"] == "tool" else {"agent_id": "triager"}
        job_id = (fuzz.call(scene.admin, "take_job", **taker) or {}).get("job_id")
        return job_id and fuzz.call(scene.admin, "finish_job", job_id=job_id, output=output)
    here = {"run_id": run["run_id"], "step_id": step["step_id"]}
    admitted = fuzz.call(scene.admin, "submit_workflow_step", **here, output=output)
    return admitted or fuzz.call(scene.admin, "submit_workflow_step", **here, cannot_do="No")


def try_workflow(scene, fuzz, workflow, given, outputs, change):
    named = {"workflow_id": workflow["id"]}
    for operation in ("describe_workflow", "get_workflow_form"):
        fuzz.call(scene.admin, operation, **named)
    if subject := workflow.get("subject"):
        named["record_id"] = scene.ticket if subject["entity"] == "ticket" else scene.sample
    if not (run := fuzz.call(scene.admin, "start_workflow", **named, input=change(given))):
        return
    for _ in range(6):
        if not (run and run["step"] and take_step(scene, fuzz, run, outputs, change)):
            break
        run = fuzz.call(scene.admin, "read_workflow_run", run_id=run["run_id"])
    for operation in ("get_evidence", "retry_run", "cancel_run") if run else ():
        fuzz.call(scene.admin, operation, run_id=run["run_id"])


@pytest.mark.slow
def test_workflows(scene, fuzz):
    scripted = list(scripted_workflows())
    mutator = Mutator(*scripted)
    try_workflow(scene, fuzz, OWN["workflows"][-1], *SCRIPTS["workflow:everything"], copy)
    assert fuzz.done("submit_task") and fuzz.done("finish_job")

    @fuzz.run(150, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        def sometimes(value):
            return mutator.mutated(random, value, arbitrary) if random.random() < 0.25 else value

        workflow, given, outputs = random.choice(scripted)
        workflow = mutator.mutated(random, workflow | {"id": f"workflow:{scene.name()}"}, arbitrary)
        if fuzz.call(scene.admin, "save_workflow", workflow=workflow):
            try_workflow(scene, fuzz, workflow, given, outputs, sometimes)

    assert fuzz.done("save_workflow") and fuzz.done("submit_workflow_step")


@pytest.mark.slow
def test_entities(scene, fuzz):
    """Each is a change to an entity that has records."""

    @fuzz.run(8, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        key = scene.name()
        entity = ENTITY | {"key": key}
        scene.call("save_entity", entity=entity)
        for more in ({}, EXTREMES[0] | {"name": "Other", "notes": odd(random, "text")}):
            fuzz.call(scene.admin, "create_record", entity_id=key, fields=SAMPLE | more)
        for _ in range(8):
            changed = MUTATOR.mutated(random, entity, arbitrary)
            if changed.get("key") != "ticket" and fuzz.call(scene.admin, "save_entity", entity=changed):
                fields = MUTATOR.mutated(random, SAMPLE | {"name": scene.name()}, arbitrary)
                fuzz.call(scene.admin, "create_record", entity_id=key, fields=fields)
                for operation in ("describe_entity", "get_entity_create_form", "search_records"):
                    fuzz.call(scene.admin, operation, entity_id=key)

    assert fuzz.done("search_records")


def condition(random):
    field, op = random.choice(NAMES), random.choice(get_args(Operator))
    value = SAMPLE.get(field, SAMPLE["seen"])
    value = random.choice([value, odd(random, value), odd(random, value)])
    return {"field": field, "op": op, "value": [value] if op == "in" else None if "empty" in op else value}


@pytest.mark.slow
def test_filters_and_row_rules(scene, fuzz):
    @fuzz.run(200, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        filter = {"field_filters": [condition(random)]}
        if random.random() < 0.3:
            filter = MUTATOR.mutated(random, FILTER, arbitrary)
        if random.random() < 0.2:
            grant = OWN["roles"][0]["grants"][0] | {"rows": filter}
            fuzz.call(scene.admin, "save_role", role={"key": "spare", "grants": [grant]})
        asked = {"filter": filter, "sort": [{"field": random.choice(NAMES)}], "limit": 1}
        fuzz.call(random.choice([scene.admin, scene.support]), "search_records", entity_id="sample", **asked)

    assert fuzz.done("search_records") and fuzz.done("save_role")


@pytest.mark.slow
def test_dashboards(scene, fuzz):
    board = OWN["dashboards"][0]

    @fuzz.run(100, RANDOM, ANY_JSON)
    def attempt(random, arbitrary):
        narrowed = condition(random)
        filters = [{"name": "by", "entity": "sample", "field": narrowed["field"]}]
        small = board | {"tiles": [random.choice(board["tiles"])], "filters": filters}
        saved = fuzz.call(scene.admin, "save_dashboard", dashboard=MUTATOR.mutated(random, small, arbitrary))
        for values in ({}, {"by": narrowed["value"]}) if saved else ():
            viewer = random.choice([scene.admin, scene.support])
            fuzz.call(viewer, "get_dashboard", dashboard_id=saved["dashboard_id"], filter_values=values)

    assert fuzz.done("get_dashboard")


@pytest.mark.slow
def test_every_odd_time_wherever_a_time_goes(scene, fuzz):
    """Chance would seldom put these together."""
    for time in TIMES:
        schedule = {"on": "schedule", "cron": "0 9 * * *", "timezone": "UTC"}
        task = {"assignees": {"starter": True}}
        for step, more in [
            ({"kind": "wait", "config": {"until": time}}, {}),
            ({"kind": "wait", "config": {"until": {"$kind": "binding", "values": ["input", "at"]}}}, {}),
            ({"kind": "wait", "config": {"for": time}}, {}),
            ({"kind": "human", "config": task | {"due": time}, "timeout": time}, {}),
            ({"kind": "human", "config": task}, {"triggers": [schedule | {"cron": time}]}),
            ({"kind": "human", "config": task}, {"triggers": [schedule | {"timezone": time}]}),
        ]:
            graph = {"definition": {"steps": [{"id": "only", **step}]}}
            workflow = OWN["workflows"][0] | {"id": "workflow:timed", "steps": None} | graph | more
            workflow["input_schema"] = {"type": "object", "properties": {"at": {"type": "string"}}}
            if fuzz.call(scene.admin, "save_workflow", workflow=workflow):
                fuzz.call(scene.admin, "start_workflow", workflow_id="workflow:timed", input={"at": time})
        for field in ("due", "seen", "created_at"):
            fuzz.call(scene.admin, "search_records", entity_id="sample", filter=where(field, "lte", time))
        fuzz.call(scene.admin, "update_record", record_id=scene.sample, updated_at=time, fields={})
        for bucket in get_args(Bucket):
            tiles = [tile("sample", by=name, bucket=bucket, id=name) for name in ("due", "seen")]
            board = {"key": "timed", "name": "Timed", "timezone": time, "tiles": tiles}
            if fuzz.call(scene.admin, "save_dashboard", dashboard=board):
                fuzz.call(scene.admin, "get_dashboard", dashboard_id="timed")

    assert fuzz.done("start_workflow") and fuzz.done("get_dashboard")
