"""What one move may work and store, and large values that are stored once."""

import pytest
import sqlalchemy as sa

from stepwell.core import limits, work
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import size
from stepwell.engine.checks.expression import Expr
from stepwell.engine.evidence.verify import verify
from stepwell.runs.tables import history, run_values, runs
from tests.support.effects import HeldEffects

ANY = {"type": "object", "required": ["n"]}
NESTED = "{0}.all(a, {0}.all(b, a + b >= 0))"
TEXT = "All work and no play. " * 45_000


def ai(step_id, **given):
    return {
        "id": step_id,
        "kind": "ask",
        "config": {"name": "ai", "input": {"do": "Do.", "submit": ANY, **given}},
    }


def edge(source, target, **more):
    return {"from": source, "to": target, "kind": "always", **more}


def save(world, **body):
    world.operator.call("save_workflow", workflow={"id": "workflow:w", "job": "Work", **body})


def start(world, **given):
    return world.operator.call("start_workflow", workflow_id="workflow:w", input=given)


def submit(world, run, step_id, round_=1, **output):
    arguments = {"run_id": run["run_id"], "step_id": step_id, "round": round_, "output": output}
    return world.operator.call("submit_workflow_step", **arguments)


def stored(world):
    def total(ctx):
        sums = (
            sa.select(sa.func.sum(sa.func.length(each))) for each in (history.c.entry, run_values.c.value)
        )
        counted = ctx.db.scalar(sa.select(sa.func.sum(runs.c.size)))
        assert sum(ctx.db.scalar(each) or 0 for each in sums) == counted
        return counted

    return world.services.read(total)


def verified(world, run):
    evidence = world.operator.call("get_evidence", run_id=run["run_id"])
    verify(evidence, None)
    return evidence


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(limits, "MOVE_STEPS", 100_000)


@pytest.mark.slow
def test_65_nested_checks_on_900_numbers_are_refused_after_the_second(lite, monkeypatch):
    begun, faults = [], Expr.faults
    monkeypatch.setattr(Expr, "faults", lambda self, context: begun.append(self) or faults(self, context))
    checks = [{"says": f"Rule {n}", "kind": "expr", "expr": NESTED.format("this.n")} for n in range(65)]
    save(lite, steps=[{"id": "a", "title": "A", "do": "Do.", "submit": ANY, "checks": checks}])
    with pytest.raises(Refusal, match="steps of work") as refused:
        submit(lite, run := start(lite), "a", n=list(range(900)))
    assert (refused.value.code, len(begun)) == ("OUTPUT_REFUSED", 2)
    assert submit(lite, run, "a", n=[1, 2])["status"] == "completed"


WORDS = [f"w{n}" for n in range(1500)]
CHECKS = {
    "expr": {"kind": "expr", "each": ["this", "n"], "expr": "each != ''"},
    "mentioned-in": {"kind": "mentioned-in", "path": ["this", "n", 0], "in": ["input", "text"]},
    "excludes-words": {"kind": "excludes-words", "path": ["input", "text"], "words": ["zebra"]},
    "subset-of": {"kind": "subset-of", "path": ["this", "n"], "of": ["this", "n"]},
    "covers": {"kind": "covers", "path": ["this", "n"], "of": ["this", "n"]},
    "distinct-at-least": {"kind": "distinct-at-least", "path": ["this", "n"], "count": 1},
}


@pytest.mark.parametrize("kind", CHECKS)
def test_every_kind_of_check_draws_on_the_one_budget(lite, small_budget, kind):
    def answered(count):
        checks = [{"says": f"Rule {n}", **CHECKS[kind]} for n in range(count)]
        save(lite, steps=[{"id": "a", "title": "A", "do": "Do.", "submit": ANY, "checks": checks}])
        return submit(lite, start(lite, text=" ".join(WORDS)), "a", n=WORDS)

    assert answered(1)["status"] == "completed"
    with pytest.raises(Refusal, match="steps of work"):
        answered(30)


@pytest.mark.parametrize(
    "heavy",
    [{"if": NESTED.format("steps.a.n")}, {"given": {"v": {"$expr": NESTED.format("steps.a.n")}}}],
    ids=["condition", "binding"],
)
def test_work_after_an_output_fails_the_run_which_keeps_that_output(lite, small_budget, monkeypatch, heavy):
    step = {"title": "A", "do": "Do.", "submit": ANY}
    save(lite, steps=[{"id": "a", **step}, {"id": "b", **step, **heavy}])
    run = submit(lite, start(lite), "a", n=list(range(200)))
    assert (run["status"], "steps of work" in run["error"]) == ("failed", True)
    monkeypatch.undo()
    assert verified(lite, run)["format"] == 3
    assert lite.operator.call("retry_run", run_id=run["run_id"])["step"]["step_id"] == "b"


def test_a_history_replays_whatever_the_budget_has_become(lite, monkeypatch):
    checks = [{"says": "All is well", "kind": "expr", "expr": NESTED.format("this.n")}]
    save(lite, steps=[{"id": "a", "title": "A", "do": "Do.", "submit": ANY, "checks": checks}])
    run = submit(lite, start(lite), "a", n=list(range(50)))
    monkeypatch.setattr(limits, "MOVE_STEPS", 10)
    assert verified(lite, run)["format"] == 2


def test_working_out_assurance_has_a_budget_too(lite, monkeypatch):
    check = {"says": "Above", "kind": "expr", "expr": "this.n.all(a, a >= input.least)"}
    save(
        lite,
        steps=[
            {"id": f"s{n}", "title": "A", "do": "Do.", "submit": ANY, "checks": [check]} for n in range(4)
        ],
    )
    run = start(lite, least=0)
    for n in range(4):
        submit(lite, run, f"s{n}", n=list(range(1000)))
    monkeypatch.setattr(limits, "MOVE_STEPS", 20_000)
    rows = lite.operator.call("read_workflow_run", run_id=run["run_id"])["assurance"]
    assert [each["against"] for each in rows] == [["input"], ["input"], [], []]


def test_nothing_is_counted_outside_a_budget():
    with pytest.raises(work.OverWork), work.within(work.Budget(5)):
        work.spend(6)
    work.spend(10**12)


def test_a_move_that_would_store_over_16_mib_fails_the_run_and_stores_little(lite):
    steps = [ai(f"s{n}", text={"$text": str(n) + ": {{ input.text }}"}) for n in range(20)]
    save(lite, definition={"steps": steps, "edges": []})
    run = start(lite, text=TEXT)
    assert (run["status"], "16 MiB" in run["error"]) == ("failed", True)
    assert stored(lite) < 1.1 * len(TEXT)
    verified(lite, run)


@pytest.mark.slow
@pytest.mark.parametrize(
    "value", [TEXT, [{"id": n, "name": "Row"} for n in range(35_000)]], ids=["text", "rows"]
)
def test_a_large_input_given_to_100_steps_three_times_is_stored_and_exported_once(world, value):
    given = {"$kind": "binding", "values": ["input", "big"]}
    steps = [ai("a"), *(ai(f"s{n}", wrapped={"big": given}) for n in range(100)), ai("again")]
    edges = [edge("a", each["id"]) for each in steps[1:]] + [
        edge("again", "a", kind="when", **{"if": "this.n > 0"})
    ]
    save(world, definition={"steps": steps, "edges": edges})
    run = start(world, big=value)
    for round_ in (1, 2, 3):
        view = submit(world, run, "a", round_, n=1)
        assert (view["step"]["round"], view["step"]["given"]) == (round_, {"wrapped": {"big": value}})
        submit(world, run, "again", round_, n=1)
    assert stored(world) < size(value) + 300_000
    evidence = world.operator.call("get_evidence", run_id=run["run_id"])
    assert evidence["input"] == {"big": value} and size(evidence) < 2 * size(value) + 400_000
    told = world.operator.call("get_run_history", run_id=run["run_id"])
    assert list(told["values"].values()) == [value] and size(told) < size(value) + 400_000


def test_shared_values_are_verified(lite):
    save(
        lite,
        steps=[{"id": "a", "title": "A", "do": "Do.", "submit": ANY, "given": {"all": {"from": ["input"]}}}],
    )
    evidence = verified(lite, start(lite, pages=[{"text": TEXT[:9000]}, {"text": "short"}]))
    [digest] = evidence["values"]
    assert evidence["history"][1]["shared"] == [
        {"path": ["given", "all", "pages", 0, "text"], "sha256": digest}
    ]
    for values, cause in [({digest: "Other"}, "does not match its hash"), ({}, "the file lacks")]:
        with pytest.raises(Refusal, match=cause):
            verify({**evidence, "values": values}, None)


@pytest.mark.slow
def test_the_input_of_a_batch_is_stored_once_for_its_runs_and_their_children(world):
    effects, admin = HeldEffects(world), world.operator
    admin.call(
        "save_entity", entity={"key": "row", "name": "Row", "fields": [{"name": "n", "type": "integer"}]}
    )
    for n in range(12):
        admin.call("create_record", entity_id="row", fields={"n": n})
    bound = {"text": {"from": ["input", "text"]}}
    save(
        world,
        id="workflow:child",
        steps=[{"id": "a", "title": "A", "do": "Do.", "submit": ANY, "given": bound}],
    )
    child = {"id": "b", "title": "B", "run_workflow": {"workflow_id": "workflow:child", "input": bound}}
    save(world, subject={"entity": "row", "arity": "single"}, steps=[child])
    admin.call("batch_run_workflow", workflow_id="workflow:w", filter={}, input={"text": TEXT})
    effects.run()
    found = admin.call("find_runs", workflow_id="workflow:w")["runs"]
    assert len(found) == 12 and stored(world) < 1.1 * len(TEXT)
    assert admin.call("read_workflow_run", run_id=found[5]["run_id"])["step"]["given"] == {"text": TEXT}
    verified(world, found[5])
