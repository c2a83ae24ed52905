import pytest

from stepwell.engine.checks.base import CheckContext
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.document.linter import lint
from stepwell.engine.evidence.verify import verify
from stepwell.engine.values.bindings import compile_template, resolve
from tests.support.records import add, define, field
from tests.support.steps import TOTAL, read, start, tool_step

INPUT = {"type": "object", "properties": {"name": {"type": "string"}, "qty": {"type": "number"}}}


def ask(step_id="ask", **given):
    return {"id": step_id, "do": "Add up.", "given": given, "submit": TOTAL}


def document(*steps, **more):
    return {"id": "workflow:w", "job": "Compute", "input_schema": INPUT, "steps": list(steps), **more}


def begin(actor, workflow, **more):
    actor.call("save_workflow", workflow=workflow)
    return actor.call("start_workflow", workflow_id="workflow:w", **more)


def verified(actor, run):
    return verify(actor.call("get_evidence", run_id=run["run_id"]), None).state.status


@pytest.mark.parametrize("form", ["list", "graph"])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"$text": "Hi {{ input.name }}, {{input.qty * 3}} }}"}, "Hi {{ input.qty }}, 0.3 }}"),
        ({"$text": "{{ '{{' }}{{ {'a': {'b': '}}'}}.a.b }}{{ r'\\d' }}{{ '\\'' }}"}, "{{}}\\d'"),
        ({"$text": "{{ null }}|{{ [1, 'é'] }}|{{ 1e-7 }}|{{ true }}|{{ 0 }}"}, '|[1,"é"]|0.0000001|true|0'),
        ([{"$expr": "null"}, {"$expr": "{'$expr': 'input'}"}], [None, {"$expr": "input"}]),
        ({"$literal": {"$expr": "1"}}, {"$expr": "1"}),
        ([{"$expr": 1}, {"$expr": "1", "b": 2}], [{"$expr": 1}, {"$expr": "1", "b": 2}]),
    ],
)
def test_what_is_filled_in(written, expected, form):
    assert (
        resolve(compile_template(written, form), {"input": {"name": "{{ input.qty }}", "qty": 0.1}})
        == expected
    )


def test_a_save_adds_the_format_and_the_evidence_verifies(world):
    run = begin(world.operator, document(ask(twice={"$expr": "input.qty * 2"})), input={"qty": 1.5})
    assert run["step"]["given"] == {"twice": 3}
    assert verified(world.operator, run) == "running"
    assert "format" not in lint(document(ask(qty={"from": ["input", "qty"]}))).document


def test_format_1_reads_them_as_data():
    task = {"id": "sign", "human": {"assignees": {"starter": True}, "show": {"A": [{"$text": "{{ no"}]}}}
    steps = compile_workflow(document(ask(a={"$expr": "1 + 1"}), task)).graph.steps
    assert [resolve(step.given, {}) for step in steps.values()] == [
        {"a": {"$expr": "1 + 1"}},
        task["human"]["show"],
    ]
    report = lint(document(task, format=1))
    assert (report.problems, report.document["format"]) == ([], 1)
    assert "format: 2" in report.warnings[0].message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("input.name", "Test for it first"),
        ("double('inf')", "Infinity"),
        ("double('nan')", "NaN"),
        ("1e308 * 10.0", "JSON can hold"),
        ("b'a'", "type bytes"),
        ("{1: 2}", "string(key)"),
        (r"'\u0000'", "NUL"),
    ],
)
def test_a_value_that_cannot_be_had_fails_the_run_with_its_place(world, source, words):
    run = begin(world.operator, document(ask(a=[1, {"$expr": source}])), input={"qty": 1})
    assert run["error"].startswith('In step "ask", a[1]')
    assert words in run["error"]
    assert verified(world.operator, run) == "failed"


def test_people_and_the_end_of_a_wait_can_be_computed(world):
    people = [{"$text": "{{ input.name }}@example.com"}]
    until = {"$expr": "timestamp('2999-01-01T00:00:00Z') + duration('1h')"}
    steps = [
        {"id": "pause", "kind": "wait", "config": {"until": until}},
        {"id": "sign", "kind": "human", "config": {"assignees": {"people": people}}},
    ]
    workflow = {"id": "workflow:w", "job": "Wait", "input_schema": INPUT, "definition": {"steps": steps}}
    ann = world.person("ann", "member")
    assert begin(world.operator, workflow, input={"name": "ann"})["step"]["until"].startswith(
        "2999-01-01T01:00"
    )
    assert len(ann.call("find_work")["work"]) == 1
    assert 'In step "sign"' in read(world.operator, start(world.operator))["error"]


@pytest.mark.parametrize(
    ("binding", "words"),
    [
        ({"$expr": "input.nmae"}, 'Did you mean "name"?'),
        ({"$expr": "steps.later.total"}, "cannot have finished yet"),
        ({"$expr": "this.total"}, "this has no value here"),
        ({"$text": "a {{ 1 }} b {{ input.name * 2 }}"}, "cannot be applied"),
        ({"$text": "a {{ input.name }"}, "nothing closes"),
        ({"$text": "a {{ }}"}, "does not compile"),
    ],
)
def test_they_are_linted(binding, words):
    [problem] = lint(document(ask(a=binding), ask("later"))).problems
    assert problem.path == ("steps", 0, "given", "a", *binding)
    assert words in problem.message


def test_a_subjects_fields_are_read_and_sensitive_ones_refused(world):
    define(world, "order", field("name"), field("note"), field("cost", sensitive=True))
    record_id, subject = add(world.operator, "order", name="lamp", note="x"), {"entity": "order"}
    secret = document(ask(a={"$text": "{{ record.cost }}"}), subject=subject)
    assert "sensitive" in world.operator.refused("save_workflow", workflow=secret).message
    workflow = document(ask(a={"$expr": "record.name.upperAscii()"}), subject=subject)
    assert begin(world.operator, workflow, record_id=record_id)["step"]["given"] == {"a": "LAMP"}
    assert compile_workflow(lint(workflow).document).record_fields == {"name"}


@pytest.mark.parametrize(
    ("source", "overridable"), [("steps.quote.total + 1", False), ("size(steps)", False), ("1", True)]
)
def test_an_output_that_an_expression_relies_on_cannot_be_replaced(source, overridable):
    steps = tool_step(), tool_step(given={"a": {"$expr": source}}, id="next")
    assert ("quote" in compile_workflow(document(*steps, format=2)).overridable) is overridable


def test_what_an_expression_reads_is_not_shown():
    given = {"big": {"$expr": "input.qty > 9"}, "name": {"from": ["input", "name"]}}
    step = compile_workflow(document(ask(**given) | {"agent": "clerk"}, format=2)).graph.steps["ask"]
    assert (step.may_quote(("input", "qty")), step.may_quote(("input", "name"))) == (False, True)


def test_a_judge_is_shown_what_is_computed_for_each_item():
    show = {"source": {"$expr": "input.name.split(',')[each]"}}
    judged = {"says": "It fits", "kind": "judged", "each": ["this", "picks"], "show": show}
    workflow = document(ask() | {"submit": {"type": "object"}, "checks": [judged]})
    assert lint(workflow).problems == []
    [rule] = compile_workflow(workflow).graph.gates["ask"][0].rules
    good, bad = (CheckContext({"input": {"name": "a,b"}, "this": {"picks": [n]}}, set) for n in (1, 2))
    assert [each.given for each in rule.questions(good)] == [{"source": "b"}]
    assert "has no item [2]" in rule.problems(bad)[0].message
