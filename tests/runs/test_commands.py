"""The host keeps tasks, jobs and inboxes in step with a run's state, whatever moves the run."""

from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stepwell.core import clock
from stepwell.engine.evidence.verify import verify
from stepwell.engine.machine.entries import address_of
from stepwell.executors.tables import jobs
from stepwell.runs.arrivals import ring_timer
from stepwell.runs.run import Run
from stepwell.runs.tables import open_steps, runs
from stepwell.tasks.offers import Offer
from stepwell.tasks.tables import inbox, tasks, voters
from tests.support.effects import HeldEffects
from tests.support.graphs import graph_document, list_document, start, submit
from tests.support.steps import save_tool
from tests.tasks.office import work

CREATE = {"name": "tool:records.create", "input": {"entity": "thing", "fields": {"name": "Made"}}}
CONFIGS = {
    "task": ("human", {"assignees": {"roles": ["admin"]}}),
    "worker": ("ask", {"name": "tool:quote"}),
    "record": ("ask", CREATE),
    "child": ("workflow", {"workflow_id": "workflow:list"}),
    "wait": ("wait", {"for": "PT1H"}),
    "end": ("end", {"outcome": "Done"}),
}


def step(step_id, kind, **config):
    return {"id": step_id, "kind": CONFIGS[kind][0], "config": CONFIGS[kind][1] | config}


@pytest.fixture
def people(world):
    entity = {"key": "thing", "name": "Thing", "fields": [{"name": "name", "type": "text"}]}
    world.operator.call("save_entity", entity=entity)
    save_tool(world, workers={"roles": ["admin"]})
    world.operator.call("save_workflow", workflow=list_document("one"))
    return world.person("ann", "admin"), world.person("bob", "admin"), world.service("worker", "admin")


@pytest.mark.parametrize("held", [1, 2])
def test_a_task_that_the_end_withdraws_does_not_come_back_when_its_holder_is_barred(people, held):
    ann, bob, _ = people
    reviews = [step(f"review{number}", "task", not_by=["prepare"]) for number in range(held)]
    steps = ["prepare", *reviews, step("record", "record"), step("done", "end")]
    run = start(ann, graph_document(steps, [("prepare", "record", "always"), ("record", "done", "always")]))
    for task_id in work(ann):
        ann.call("claim_task", record_id=task_id)
    assert submit(ann, run, "prepare")["status"] == "completed"
    assert work(ann) == work(bob) == []
    assert verify(ann.call("get_evidence", run_id=run["run_id"]), None).state.outcome == "Done"


@st.composite
def graphs(draw):
    kinds = draw(st.lists(st.sampled_from(["task", "task", "task", *CONFIGS]), min_size=3, max_size=7))
    ids = [f"s{index}" for index in range(len(kinds))]
    steps, edges = [], []
    for index, kind in enumerate(kinds):
        earlier = [each for each, other in zip(ids[:index], kinds, strict=False) if other != "end"]
        barring = [each for each in earlier if kinds[ids.index(each)] == "task"]
        config = (
            {"not_by": draw(st.lists(st.sampled_from(barring), max_size=2))}
            if kind == "task" and barring
            else {}
        )
        if kind == "task":
            config["actions"] = [
                {"id": each, "label": each, "quorum": draw(st.integers(1, 2))} for each in "ab"
            ]
        steps.append(
            step(ids[index], kind, **config)
            | {"join": draw(st.sampled_from(["all", "any", "first"])), "max_rounds": 2}
        )
        if kind in ("task", "worker", "record", "child") and draw(st.booleans()):
            steps[-1] |= {"for_each": [0, 1, 2], "at_once": 2}
        sources = (
            draw(st.sets(st.sampled_from(earlier), min_size=kind == "end", max_size=2)) if earlier else ()
        )
        edges += [(source, ids[index], "always") for source in sorted(sources)]
        if kind != "end" and sources and draw(st.booleans()):
            loop = draw(st.sampled_from([("timeout",), ("when", "size(input.again) > 0")]))
            steps[-1]["timeout"] = "PT30M"
            edges.append((ids[index], min(sources), *loop))
    return steps, edges


def stored_and_expected(ctx, run_id):
    """What the tables hold of a run, and what its state says that they should."""
    run = Run.load(ctx, run_id)
    rounds = {(step.address, run.round_of(step.id)): step.kind for step in run.open_steps()}
    of_kind = lambda *kinds: {key for key, kind in rounds.items() if kind in kinds}  # noqa: E731
    keys = lambda table, **where: {  # noqa: E731
        tuple(row)
        for row in ctx.db.execute(sa.select(table.c.step_id, table.c.round).filter_by(run_id=run_id, **where))
    }
    open_tasks = ctx.db.execute(sa.select(tasks).filter_by(run_id=run_id, status="open")).all()
    filed = ctx.db.execute(
        sa.select(inbox.c.task_id, inbox.c.who).join(tasks).where(tasks.c.run_id == run_id)
    )
    names = {
        (task.id, who)
        for task in open_tasks
        for who in (
            [f"holder:{task.holder}"]
            if task.holder
            else [Offer.of(task._asdict()).inbox, "role:admin", *(f"barred:{each}" for each in task.barred)]
        )
    }
    assert not any(task.holder in task.barred for task in open_tasks)
    assert run.state.votes.keys() <= {task.step_id for task in open_tasks}
    for task in open_tasks:
        votes = [run.entry(seq) for seq in run.state.votes.get(task.step_id, ())]
        voted = set(ctx.db.scalars(sa.select(voters.c.email).filter_by(task_id=task.id)))
        assert sorted(voted) == sorted(vote["by"] for vote in votes) and voted <= set(task.barred)
        quorums = {action.id: action.quorum for action in run.graph.at(task.step_id).actions}
        chosen = [vote["output"]["_action"] for vote in votes]
        assert (task.votes_needed or 1) == min(quorum - chosen.count(key) for key, quorum in quorums.items())
    running = ctx.db.scalars(sa.select(runs.c.id).filter_by(parent_run_id=run_id, status="running"))
    parents = (Run.load(ctx, each).started["parent"] for each in running.all())
    children = {(address_of(each), each["round"]) for each in parents}
    stored = keys(open_steps), keys(tasks, status="open"), keys(jobs), set(map(tuple, filed)), children
    held = of_kind("human", "tool", "workflow")
    stuck = keys(open_steps, state="failed")
    return stored, (held, of_kind("human"), of_kind("tool") - stuck, names, of_kind("workflow") - stuck)


def shuffled_work(person, random):
    """Tasks that opened together are listed by their ids, which differ each time the test runs."""
    its = sa.select(tasks.c.step_id, tasks.c.id).where(tasks.c.id.in_(work(person)))
    ids = [
        task_id for _, task_id in sorted(person.world.services.read(lambda ctx: ctx.db.execute(its).all()))
    ]
    return random.sample(ids, len(ids))


def act(world, people, run_id, random, monkeypatch):
    """Does one thing that could happen to the run next."""
    *persons, worker = people
    opened = random.choice(persons[0].call("read_workflow_run", run_id=run_id)["open_steps"])
    person, dice = random.choice(persons), random.random()
    timers = world.services.read(
        lambda ctx: (step := (run := Run.load(ctx, run_id)).graph.steps[opened["step_id"]]).timers(
            run.opening(step)
        )
    )
    is_stuck = person.call("get_run_history", run_id=run_id)["stuck"]
    if dice < 0.03:
        person.call("cancel_run", run_id=run_id)
    elif timers and (opened["kind"] == "wait" or dice < 0.3):
        event = min(timers, key=timers.get)
        # A stopped clock would leave the order of jobs to the database.
        ahead = max(clock.now(), timers[event]) + timedelta(seconds=1) - datetime.now(UTC)
        monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + ahead)
        ring_timer(world.services, {"run_id": run_id, "event": event, **opened})
    elif is_stuck:
        person.call("retry_run", run_id=run_id)
    elif opened["kind"] == "workflow":
        submit(person, {"run_id": opened["child_run_id"]}, "one")
    elif opened["kind"] == "tool":
        worker.call("finish_job", job_id=worker.call("take_job", tool_id="tool:quote")["job_id"], output={})
    elif offered := shuffled_work(person, random):
        for task_id in offered[: random.randint(1, len(offered))]:
            person.call("claim_task", record_id=task_id)
        person.call("submit_task", record_id=offered[0], payload={"_action": random.choice("ab")})


def continued(world, person, run_id, document, random):
    """Moves the run to a version with another label, or retries it. Gives the run that goes on."""
    if person.call("get_instance_status", instance_id=run_id)["status"] in ("failed", "cancelled"):
        return person.call("retry_run", run_id=run_id)["run_id"]
    person.call("save_workflow", workflow=document | {"label": str(random.random())})
    [moved] = person.call("move_runs", run_ids=[run_id])["runs"]
    if moved["moved"]:
        assert world.services.read(lambda ctx: stored_and_expected(ctx, run_id))[0] == (set(),) * 5
        assert "asked_again" not in [
            each["fate"] for each in moved["steps"] if "not_by" not in each.get("reason", "")
        ]
    return moved.get("continued_as", run_id)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(graph=graphs(), again=st.booleans(), random=st.integers().map(Random))
def test_open_tasks_jobs_children_and_inbox_rows_always_equal_what_the_state_says(
    world, people, monkeypatch, graph, again, random
):
    effects = HeldEffects(world)
    document = graph_document(*graph, input_schema={"type": "object"})
    run_id = start(people[0], document, input={"again": [1] * again})["run_id"]
    for _ in range(14):
        effects.run()
        if random.random() < 0.25:
            run_id = continued(world, people[0], run_id, document, random)
            effects.run()
        stored, expected = world.services.read(partial(stored_and_expected, run_id=run_id))
        assert stored == expected
        if people[0].call("get_instance_status", instance_id=run_id)["status"] != "running":
            break
        act(world, people, run_id, random, monkeypatch)
    if people[0].call("get_instance_status", instance_id=run_id)["status"] == "running":
        people[0].call("cancel_run", run_id=run_id)
    effects.run()
    assert world.services.read(lambda ctx: stored_and_expected(ctx, run_id))[0] == (set(),) * 5
    assert verify(people[0].call("get_evidence", run_id=run_id), None).state.status != "running"
