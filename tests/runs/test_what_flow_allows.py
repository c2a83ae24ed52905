"""A child, `item`, `previous`, `answered` and `$expr` reveal and allow no more than a plain step would."""

import pytest

from stepwell.core.errors import Refusal
from tests.runs.test_children import children, runs, workflow
from tests.support.effects import HeldEffects
from tests.support.graphs import list_document, start, submit
from tests.support.records import add, define, field, grant
from tests.support.steps import read, tool_step
from tests.tasks.office import work

SECRET = "Quite secret"


class Company:
    """`strong` may read staff and their salaries, and `weak` may not. Both may write workflows."""

    def __init__(self, world):
        self.world, self.effects = world, HeldEffects(world)
        define(world, "staff", field("name"), field("salary", sensitive=True))
        world.operator.call("save_role", role={"key": "hr", "grants": [grant("staff", reveal=["salary"])]})
        self.record_id = add(world.operator, "staff", name=SECRET, salary="777 a day")
        self.people = {
            f"{strength}{number}": world.person(f"{strength}{number}", "member", *roles)
            for strength, roles in [("strong", ["hr"]), ("weak", [])]
            for number in range(3)
        }

    def seen_by(self, starter, workflow_id):
        """All that a starter can read of a run and its children."""
        run = starter.call("start_workflow", workflow_id=workflow_id)
        self.effects.run()
        return str(starter.call("get_evidence", run_id=run["run_id"]))


@pytest.fixture
def company(world):
    return Company(world)


def test_a_child_reads_only_what_its_author_and_its_parent_run_both_can(company):
    get = tool_step("tool:records.get", {"record_id": company.record_id, "fields": ["name"]})
    table = [
        # The starter; the parent's author and run_as; the child's author and run_as; whether it can read.
        ("strong", "strong", "starter", "strong", "starter", True),
        ("weak", "strong", "starter", "strong", "starter", False),
        ("strong", "weak", "starter", "strong", "starter", False),
        ("strong", "strong", "starter", "weak", "starter", False),
        ("weak", "strong", "author", "strong", "starter", True),
        ("weak", "strong", "author", "weak", "starter", False),
        ("strong", "weak", "author", "strong", "starter", False),
        ("weak", "weak", "starter", "strong", "author", True),
        ("strong", "strong", "author", "weak", "author", False),
    ]
    found = []
    for number, (starter, above, above_as, below, below_as, _) in enumerate(table):
        company.people[f"{below}0"].call(
            "save_workflow", workflow=workflow(f"child{number}", get, run_as=below_as)
        )
        parent = workflow(f"parent{number}", runs(f"child{number}"), run_as=above_as)
        company.people[f"{above}1"].call("save_workflow", workflow=parent)
        found.append(SECRET in company.seen_by(company.people[f"{starter}2"], parent["id"]))
    assert found == [row[-1] for row in table]


def test_each_start_of_a_child_is_checked_anew(company):
    strong, weak, other = (company.people[name] for name in ("strong0", "weak0", "strong1"))
    on_staff = {"subject": {"entity": "staff"}, "run_as": "author"}
    shows = lambda name: {"id": "one", "given": {"it": {"from": ["record", name]}}}  # noqa: E731
    table = [
        # The parent's author, its starter, and what the child has become since the parent was saved.
        (strong, weak, {"starters": {"roles": ["hr"]}}, "may not both start it"),
        (weak, strong, {"starters": {"roles": ["hr"]}}, "may not both start it"),
        (
            strong,
            strong,
            {"discloses": ["staff.salary"], "steps": list_document(shows("salary"))["steps"]},
            "discloses staff.salary",
        ),
        (strong, weak, {}, "no staff record that this run can read"),
        (weak, strong, {}, "no staff record that this run can read"),
    ]
    for number, (author, starter, change, cause) in enumerate(table):
        child = list_document(shows("name"), **on_staff)
        other.call("save_workflow", workflow=child)
        step = {"id": "c", "run_workflow": {"workflow_id": child["id"], "record_id": company.record_id}}
        author.call("save_workflow", workflow=workflow(f"parent{number}", step))
        other.call("save_workflow", workflow=child | change)
        seen = company.seen_by(starter, f"workflow:parent{number}")
        assert cause in seen and SECRET not in seen and "777 a day" not in seen


def test_a_workflow_out_of_reach_looks_absent_and_a_child_is_read_by_its_parents_readers_alone(company):
    world, strong, weak = company.world, company.people["strong0"], company.people["weak0"]
    world.add_account("acme")
    outsider = world.person("outsider", "admin", account="acme")

    def refusals():
        names = ("theirs", "theirs@acme", "closed")
        return [weak.refused("save_workflow", workflow=workflow("top", runs(name))).message for name in names]

    absent = refusals()
    outsider.call("save_workflow", workflow=workflow("theirs", *list_document("one")["steps"]))
    strong.call(
        "save_workflow",
        workflow=workflow("closed", *list_document("one")["steps"], starters={"roles": ["hr"]}),
    )
    assert refusals() == absent
    run = start(strong, workflow("top", runs("closed"), starters={"roles": ["hr"]}))
    [child] = children(strong, run)
    for caller in (weak, outsider):
        assert caller.call("find_runs", parent_run_id=run["run_id"])["runs"] == []
        for operation in ("read_workflow_run", "get_run_history", "get_evidence", "cancel_run", "retry_run"):
            assert caller.refused(operation, run_id=child["run_id"]).code == "NOT_FOUND"
        answer = {"run_id": child["run_id"], "step_id": "one", "output": {"go": 1}}
        assert caller.refused("submit_workflow_step", **answer).code == "NOT_FOUND"
    world.operator.call("save_workflow", workflow=workflow("plain", *list_document("one")["steps"]))
    world.operator.call("save_workflow", workflow=workflow("open", runs("plain")))
    assert (
        'kind "workflow"' in world.operator.refused("publish_workflow", workflow_id="workflow:open").message
    )


def test_not_by_reaches_into_children_and_out_of_them(company):
    author, starter, first, second = (company.people[name] for name in ("strong0", "weak0", "weak1", "weak2"))

    def task(*barred):
        return {"id": "ask", "human": {"assignees": {"roles": ["member"]}, "not_by": list(barred)}}

    author.call("save_workflow", workflow=workflow("inner", task("starter")))
    author.call("save_workflow", workflow=workflow("middle", runs("inner")))
    author.call(
        "save_workflow", workflow=workflow("top", runs("middle", for_each=[1], keep_going=True), task("c"))
    )
    run = starter.call("start_workflow", workflow_id="workflow:top")
    company.effects.run()
    assert work(starter) == []
    first.call("submit_task", record_id=work(first)[0], payload={})
    company.effects.run()
    assert (work(first), len(work(second))) == ([], 1)
    assert read(starter, run["run_id"])["step"]["step_id"] == "ask"


def test_whoever_retried_a_run_is_barred_in_its_children_too(company):
    starter, admin = company.people["weak0"], company.world.person("admin", "admin", "member")
    task = {"id": "ask", "human": {"assignees": {"roles": ["member"]}, "not_by": ["starter"]}}
    starter.call("save_workflow", workflow=workflow("inner", task))
    run = start(starter, workflow("top", *list_document("one")["steps"], runs("inner")))
    starter.call("submit_workflow_step", run_id=run["run_id"], step_id="one", cannot_do="No")
    submit(starter, admin.call("retry_run", run_id=run["run_id"]), "one")
    assert (work(admin), work(starter), len(work(company.people["weak1"]))) == ([], [], 1)


def test_a_refusal_shows_a_person_nothing_that_their_task_did_not(company):
    starter, person = company.people["strong0"], company.people["weak0"]
    note = {"type": "object", "properties": {"note": {"type": "string"}}}
    roots = [
        ["previous", "one", "note"],
        ["answered", "one", "*", "output", "note"],
        ["item"],
        ["steps", "made", "copy"],
    ]
    for number, path in enumerate(roots):
        rule = {"says": "It agrees", "kind": "covers", "path": ["this", "note"], "of": path}
        human = {
            "assignees": {"people": [person.email]},
            "form": note,
            "show": {"Size": {"$expr": "size(item)"}},
        }
        steps = [
            {"id": "one", "do": "Write.", "submit": note},
            {"id": "made", "set": {"copy": {"$expr": "steps.one.note"}}},
            {"id": "ask", "for_each": [{"from": ["steps", "one", "note"]}], "human": human, "checks": [rule]},
        ]
        run = start(starter, workflow(f"w{number}", *steps))
        run = starter.call(
            "submit_workflow_step", run_id=run["run_id"], step_id="one", output={"note": SECRET}
        )
        task = {"record_id": run["step"]["task_id"]}
        refused = person.refused("submit_task", **task, payload={"note": "A guess"}).message
        assert "It agrees" in refused and SECRET not in refused + str(person.call("get_task", **task))
        assert person.refused("read_workflow_run", run_id=run["run_id"]).code == "NOT_FOUND"


@pytest.mark.parametrize(
    "expression", ["record", "record['sal' + 'ary']", "record.map(key, record[key])", "[record][0].salary"]
)
def test_no_expression_reaches_a_sensitive_field_that_is_not_disclosed(lite, expression):
    company = Company(lite)
    strong = company.people["strong0"]
    document = workflow(
        "w", {"id": "made", "set": {"it": {"$expr": expression}}}, subject={"entity": "staff"}
    )
    try:
        run = start(strong, document, record_id=company.record_id)
    except Refusal as refusal:
        assert "sensitive" in refusal.message
    else:
        assert "777 a day" not in str(strong.call("get_evidence", run_id=run["run_id"]))
