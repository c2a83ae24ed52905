"""The `set` step, a workflow's `output`, and the roots `previous` and `answered`."""

import pytest

from stepwell.core.errors import format_path
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.engine.evidence.replay import BrokenHistory, replay
from stepwell.engine.evidence.verify import verify
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Case
from tests.support.graphs import GO, check, graph_document, list_document, start, submit
from tests.support.records import add, change, define, field
from tests.support.steps import tool_step


def expr(source):
    return {"$expr": source}


def setting(step_id, **values):
    return {"id": step_id, "kind": "set", "config": values}


def listed(*steps, **more):
    ask = {"id": "ask", "do": "Choose.", "submit": GO}
    return list_document(**more) | {"steps": [ask if step == "ask" else step for step in steps]}


DOUBLE = {"id": "double", "set": {"go": expr("steps.ask.go * 2"), "unit": "kg"}}
OUTPUT = {
    "go": {"from": ["steps", "double", "go"]},
    "none": {"from": ["steps", "skipped", "a"]},
    "by": {"all_from": ["answered", "ask", "*", "by"]},
}
DOCUMENT = listed("ask", DOUBLE, {"id": "skipped", "if": "steps.ask.go < 0", "set": {"a": 1}}, output=OUTPUT)


def test_values_are_computed_and_given_and_the_evidence_holds_them(world):
    ann = world.person("ann", "member")
    run = submit(ann, start(ann, DOCUMENT), "ask", 4)
    assert run["output"] == {"go": 8, "by": ["ann@example.com"]}
    assert run["result"]["double"] == {"go": 8, "unit": "kg"}
    assert ann.call("read_workflow_run", run_id=run["run_id"])["output"] == run["output"]
    assert ann.call("read_workflow_run", run_id=run["run_id"], step_id="double")["output"]["go"] == 8
    evidence = ann.call("get_evidence", run_id=run["run_id"])
    assert verify(evidence, None).state.status == "completed"
    for entry in reversed(evidence["history"][-2:]):
        entry["output"]["go"] = 9
        with pytest.raises(
            BrokenHistory, match=f"Entry {entry['seq']} does not hold: it is not what follows"
        ):
            replay(compile_workflow(evidence["workflow"]).graph, evidence["history"])


def test_it_can_be_published_and_answered_by_nobody(world):
    run = start(world.operator, DOCUMENT)
    assert "output" not in run
    assert world.operator.call("publish_workflow", workflow_id=DOCUMENT["id"])["published_as"]
    made_up = {"run_id": run["run_id"], "step_id": "double", "output": {"go": 1}}
    assert 'no step "double" to answer' in world.operator.refused("submit_workflow_step", **made_up).message


def test_a_rehearsal_expects_the_output():
    def faults(**output):
        answer = {"step": "ask", "output": {"go": 1}, "by": "bo@example.com"}
        case = Case.model_validate({"name": "it", "answers": [answer], "expect": {"output": output}})
        return [each.path for each in rehearse(compile_workflow(lint(DOCUMENT).document), case)]

    assert (faults(go=2.0, by=["bo@example.com"]), faults(go=2)) == ([], [("expect", "output")])


SMALL = {"says": "It is small", "kind": "expr", "expr": "this.go < 5"}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (listed("ask", DOUBLE | {"checks": [SMALL]}), 'fails the check "It is small"'),
        (listed("ask", {"id": "s", "set": {"a": expr("steps.ask.go / 0")}}), 'output of step "s", a'),
        (listed("ask", output={"a": expr("steps.ask.go / 0")}), "output of the workflow, a"),
    ],
)
def test_what_cannot_be_computed_or_is_refused_fails_the_run(lite, document, words):
    run = submit(lite.operator, start(lite.operator, document), "ask", 4)
    assert (run["status"], "output" in run) == ("failed", False)
    assert words in run["error"]
    assert verify(lite.operator.call("get_evidence", run_id=run["run_id"]), None).state.status == "failed"


@pytest.mark.parametrize(
    ("grown", "words"),
    [
        ("previous.s.a + previous.s.a", "limit of 1 MiB"),
        ("[previous.s.a]", "nests deeper"),
        ("size(previous.s.a) > 100000 ? previous.s.a : previous.s.a + previous.s.a", "limit of 16 MiB"),
    ],
)
def test_a_loop_cannot_compute_without_bounds(lite, grown, words):
    step = setting("s", a=expr(f"has(previous.s) ? ({grown}) : 'a'")) | {"max_rounds": 1000}
    assert words in start(lite.operator, graph_document([step], [("s", "s", "when", "true")]))["error"]


def test_previous_outlives_a_loop_and_answered_does_not(world):
    given = {"last": {"$kind": "binding", "values": ["previous", "count", "n"]}, "by": expr("size(answered)")}
    steps = [
        {"id": "ask", "kind": "ask", "config": {"name": "ai", "input": {"do": "Go.", "submit": GO, **given}}},
        check("new", "ask", "!has(previous.ask) || previous.ask.go != this.go"),
        setting("count", n=expr("has(previous.count) ? previous.count.n + 1 : 1")),
        {"id": "done", "kind": "end", "config": {"outcome": "Done"}},
    ]
    edges = [("ask", "new", "always"), ("ask", "done", "when", "this.go == 0"), ("ask", "count", "otherwise")]
    output = {"rounds": expr("[previous.count].map(previous, previous.n + 1)[0]")}
    me = world.operator
    run = start(me, graph_document(steps, [*edges, ("count", "ask", "always")], output=output))
    assert run["step"]["given"] == {"by": 0}
    assert submit(me, run, "ask", 7)["step"]["given"] == {"last": 1, "by": 0}
    again = {"run_id": run["run_id"], "step_id": "ask", "round": 2, "output": {"go": 7}}
    assert me.refused("submit_workflow_step", **again).code == "OUTPUT_REFUSED"
    assert submit(me, run, "ask", 0, round=2)["output"] == {"rounds": 2}
    assert verify(me.call("get_evidence", run_id=run["run_id"]), None).state.outcome == "Done"


@pytest.mark.parametrize(
    ("edges", "is_refused"),
    [
        ([("a", "b", "always")], True),
        ([("a", "b", "otherwise"), ("a", "c", "always")], True),
        ([("a", "b", "always"), ("b", "c", "when", "this.go == 1")], True),
        ([("a", "b", "when", "this.go == 1"), ("a", "b", "otherwise")], True),
        ([("a", "b", "when", "this.go == 1")], False),
        ([("a", "b", "otherwise"), ("a", "c", "when", "this.go == 1")], False),
        ([("a", "b", "always"), ("b", "c", "error")], False),
    ],
)
def test_an_always_loop_needs_a_way_out(edges, is_refused):
    problems = lint(graph_document(["a", "b", "c"], [("b", "a", "always"), *edges])).problems
    assert ["never end" in each.message for each in problems] == [True] * is_refused


JUDGED = {"says": "Fair", "kind": "judged", "show": {"a": {"from": ["answered", "ask", 0, "at"]}}}


@pytest.mark.parametrize(
    ("document", "at", "words"),
    [
        (
            listed("ask", DOUBLE, output={"a": {"from": ["steps", "double", "unti"]}}),
            "output.a.from",
            '"unit"',
        ),
        (listed("ask", output={"from": ["steps", "ask"]}), "output", "needs a name"),
        (listed("ask", output={"a": expr("answered.ask[0].output.og")}), "output.a", "from: go"),
        (listed("ask", output={"a": expr("previous.aks")}), "output.a", '"ask"'),
        (listed("ask", output={"a": {"from": ["answered", "ask", "by"]}}), "output.a.from", "list"),
        (listed({"id": "s", "set": {"a": expr("previous.ask")}}, "ask"), "steps[0].set.a", "finished yet"),
        (listed("ask", DOUBLE | {"do": "Do."}), "steps[1].do", 'does not go with "set"'),
        (listed({"id": "s", "set": {}}), "steps[0].set", ""),
        (list_document({"id": "ask", "checks": [JUDGED]}), "steps[0].checks[0]", "before the output stands"),
        (graph_document([setting("s", a=expr("this"))], []), "definition.steps[0].config.a", "no value here"),
    ],
)
def test_they_are_linted(document, at, words):
    [problem] = lint(document).problems
    assert format_path(problem.path).startswith(at)
    assert words in problem.message


@pytest.mark.parametrize("source", ["previous.quote", "answered.quote[0].output", "steps.quote"])
def test_a_tools_output_that_they_read_cannot_be_replaced(source):
    for document in (
        listed(tool_step(), output={"a": expr(source)}),
        listed(tool_step(), DOUBLE | {"if": source}),
    ):
        assert compile_workflow(lint(document).document).overridable == set()


def test_a_write_of_what_was_computed_from_an_older_read_conflicts(world):
    define(world, "order", field("name"), field("note"))
    order = add(world.operator, "order", name="lamp", note="first")
    steps = [
        {"id": "loud", "set": {"note": expr("record.note.upperAscii()")}},
        "ask",
        tool_step("tool:records.get", {"record_id": order, "fields": ["note"]}, id="again"),
        tool_step("tool:records.update", {"record_id": order, "fields": {"note": expr("steps.loud.note")}}),
    ]
    run = start(world.operator, listed(*steps, subject={"entity": "order"}), record_id=order)
    change(world.operator, order, note="second")
    assert submit(world.operator, run, "ask")["step"]["runs_tool"]["state"] == "failed"
