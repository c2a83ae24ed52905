from datetime import timedelta
from pathlib import Path

import pytest

from stepwell.core.yamldata import load
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.values.bindings import PathBinding

EXAMPLES = Path(__file__).parents[2] / "examples"
OBJECT = {"type": "object"}


def example(name):
    data = load((EXAMPLES / name).read_text(encoding="utf-8")).value
    return compile_workflow(data["workflows"][0] if "workflows" in data else data)


def listed(*steps, **keys):
    return compile_workflow({"id": "workflow:w", "job": "Test", "steps": list(steps), **keys})


def test_actions_become_edges_and_ends():
    workflow = example("purchase.yaml")
    graph = workflow.graph
    assert list(graph.steps) == [
        *("quotes", "quotes:checks", "manager", "manager:end:reject"),
        *("finance", "finance:end:reject", "order"),
    ]
    assert [(edge.target, edge.kind, edge.action) for edge in graph.edges if edge.source == "manager"] == [
        ("quotes", "action", "rework"),
        ("manager:end:reject", "action", "reject"),
        ("finance", "otherwise", None),
    ]
    assert [graph.edges[index].target for index in graph.loops] == ["quotes"]
    assert graph.steps["manager"].due == timedelta(days=2)
    assert graph.steps["manager"].given["Item"] == PathBinding(("input", "item"))
    assert workflow.tool_ids == {"tool:records.create"}


def test_a_task_with_checks_and_actions_has_a_gate_that_leads_nowhere():
    task = {"assignees": {"starter": True}, "actions": [{"id": "no", "label": "No", "end": "Rejected"}]}
    check = {"says": "Yes", "kind": "expr", "expr": "true"}
    graph = listed(
        {"id": "a", "human": task, "checks": [check], "max_rounds": 30},
        {"id": "b", "do": "Go", "submit": OBJECT},
    ).graph
    [gate] = graph.gates["a"]
    assert (gate.id, gate.max_rounds, graph.outgoing[gate.id]) == ("a:checks", 30, [])
    assert [graph.edges[index].kind for index in graph.forward_in["b"]] == ["otherwise"]


def test_the_graph_form():
    graph = example("debate.json").graph
    assert graph.gate_ids == {"enough", "fair"}
    assert graph.steps["judge"].title == "judge"
    assert graph.steps["judge"].given == {
        "against": PathBinding(("steps", "con", "reasons", "*"), take_all=True)
    }


@pytest.mark.parametrize(
    ("tool", "written", "effective"),
    [
        ("tool:mine", None, True),
        ("tool:mine", False, False),
        ("tool:web.fetch", None, False),
        ("tool:web.fetch", True, True),
        ("tool:records.get", True, False),
    ],
)
def test_allow_override(tool, written, effective):
    workflow = listed({"id": "a", "run_tool": {"tool_id": tool, "allow_override": written}})
    assert ("a" in workflow.overridable) is effective


def test_only_named_fields_of_the_subject_are_read():
    workflow = example("triage.yaml")
    assert workflow.record_fields == {"subject", "body"}
    assert [step.target for step in workflow.graph.steps.values() if step.kind == "agent"] == ["triager"]


@pytest.mark.parametrize(
    ("keys", "fields"),
    [
        ({"given": {"x": {"from": ["record"]}}}, None),
        ({"given": {"x": {"all_from": ["records", "*"]}}}, None),
        ({"given": {"x": {"all_from": ["records", "*", "total"]}}}, {"total"}),
        ({"given": {"x": {"$literal": {"from": ["record"]}}}}, set()),
    ],
)
def test_record_fields(keys, fields):
    workflow = listed({"id": "a", "do": "Go", "submit": OBJECT, **keys}, subject={"entity": "order"})
    assert workflow.record_fields == fields
