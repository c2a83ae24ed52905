import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.core.errors import Refusal
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.evidence.replay import BrokenHistory, replay
from stepwell.engine.machine.entries import address_of
from stepwell.engine.machine.state import State
from stepwell.engine.machine.step import RunFailure
from stepwell.engine.machine.transitions import CLOSINGS
from tests.support.graphs import check, graph_document
from tests.support.walks import Walk


def test_a_passed_over_step_takes_always_and_otherwise_but_no_when():
    steps = [{"id": "a", "if": "false"}, "b", "c", "d"]
    edges = [("a", "b", "always"), ("a", "c", "otherwise"), ("a", "d", "when", "true")]
    assert Walk(steps, edges).open == {"b": 1, "c": 1}


def test_a_loop_of_passed_over_steps_is_bounded():
    walk = Walk([{"id": "a", "if": "false"}], [("a", "a", "otherwise")])
    assert walk.state.status == "failed"
    assert "max_rounds of 10" in walk.state.error


def test_an_end_goes_before_the_steps_that_become_ready_with_it():
    end = {"id": "z", "kind": "end", "config": {"outcome": "Done"}}
    edges = [("a", "b", "always"), ("a", "c", "when", "false"), ("a", "z", "always"), ("c", "z", "always")]
    walk = Walk(["a", "b", "c", end], edges)
    walk.submit("a")
    assert [entry["kind"] for entry in walk.history[-2:]] == ["admitted", "ended"]
    assert walk.state.outcome == "Done"


def test_of_two_loop_edges_the_earliest_target_wins():
    edges = [
        ("a", "b", "always"),
        ("b", "c", "always"),
        ("c", "b", "when", "true"),
        ("c", "a", "when", "true"),
    ]
    walk = Walk(["a", "b", "c"], edges)
    walk.submit("a", 7), walk.submit("b")
    assert walk.submit("c", 9) == {"a": 2}
    assert walk.feedback("a") == {"from": "c", "output": {"go": 9}, "problems": [], "previous": {"go": 7}}


def test_a_gate_refuses_and_leaves_the_state_as_it_was():
    walk = Walk(["a", check("c", "a", "this.go == 1")], [("a", "c", "always")])
    before = walk.state.as_json()
    with pytest.raises(Refusal, match=r"this\.go == 1"):
        walk.submit("a", 0)
    assert walk.state.as_json() == before


def test_a_later_check_sends_its_subject_back_with_the_problems():
    walk = Walk(
        ["a", "b", check("c", "a", "this.go == steps.b.go")], [("a", "b", "always"), ("b", "c", "always")]
    )
    walk.submit("a", 1)
    assert walk.submit("b", 2) == {"a": 2}
    assert [problem["says"] for problem in walk.feedback("a")["problems"]] == ["this.go == steps.b.go"]
    walk.submit("a", 2), walk.submit("b", 2)
    assert walk.state.status == "completed"


def test_a_check_on_another_branch_is_applied_again_after_the_rework():
    walk = Walk(
        ["a", "b", check("c", "a", "this.go == 1"), "z"], [("b", "c", "always"), ("c", "z", "always")]
    )
    walk.submit("a", 0)
    assert walk.submit("b") == {"a": 2}
    assert walk.submit("a", 0) == {"a": 3}
    assert walk.submit("a", 1) == {"z": 1}


def test_a_failed_edge_makes_a_check_a_branch():
    edges = [("a", "c", "always"), ("c", "good", "always"), ("c", "bad", "failed")]
    assert Walk(["a", check("c", "a", "this.go == 1"), "good", "bad"], edges).submit("a", 0) == {"bad": 1}


def test_a_check_passes_if_its_subject_has_no_output():
    steps = [{"id": "a", "if": "false"}, "b", check("c", "a", "false"), "z"]
    assert Walk(steps, [("a", "b", "always"), ("b", "c", "always"), ("c", "z", "always")]).submit("b") == {
        "z": 1
    }


@pytest.mark.parametrize(("event", "edge"), [("failed", "error"), ("timed_out", "timeout")])
def test_giving_up_takes_its_edge_or_fails_the_run(event, edge):
    details = {"step_id": "a", "round": 1, "reason": "no access", "at": "2026-01-01T01:00:00.000000Z"}
    slow = {"id": "a", "timeout": "PT1H"}
    handled = Walk([slow, "b", "c"], [("a", "b", "always"), ("a", "c", edge)])
    assert handled.take(event, **details) == {"c": 1}
    unhandled = Walk([slow, "b"], [])
    assert unhandled.take(event, **details) == {}
    assert unhandled.state.status == "failed"
    assert ("no access" if event == "failed" else "timeout") in unhandled.state.error


def test_an_expression_that_is_not_true_or_false_fails_the_run_with_the_cause():
    walk = Walk(["a", "b"], [("a", "b", "when", "this.missing == 1")])
    walk.submit("a")
    assert walk.state.status == "failed"
    assert "missing" in walk.state.error


def test_a_check_that_loops_past_its_subject_passes_on_what_the_subject_said():
    edges = [("draft", "critic", "always"), ("critic", "c", "always"), ("c", "draft", "when", "this.go < 7")]
    walk = Walk(["draft", "critic", check("c", "critic", "this.go > 0")], edges)
    walk.submit("draft", 1), walk.submit("critic", 3)
    assert walk.feedback("draft") == {"from": "c", "output": {"go": 3}, "problems": [], "previous": {"go": 1}}


def test_a_history_replays_in_a_release_that_words_its_problems_differently(monkeypatch):
    steps = [{"id": "a", "max_rounds": 2}, check("c", "a", "this.go == 1")]
    walk = Walk(steps, [("a", "c", "always"), ("c", "a", "failed")])
    walk.submit("a"), walk.submit("a")
    monkeypatch.setattr("stepwell.engine.checks.expression.Expr._is_false", lambda *_: "alas")
    monkeypatch.setattr(RunFailure, "__str__", lambda _: "In other words.", raising=False)
    assert replay(walk.graph, walk.history).status == "failed"
    steps[1] = check("c", "a", "this.go == 0")
    lenient = compile_workflow(graph_document(steps, [("a", "c", "always"), ("c", "a", "failed")]))
    with pytest.raises(BrokenHistory, match="Entry 3 does not hold"):
        replay(lenient.graph, walk.history)


def test_a_history_with_an_output_that_fails_its_gate_does_not_replay():
    walk = Walk(["a"], [])
    walk.submit("a", 0)
    strict = compile_workflow(graph_document(["a", check("c", "a", "this.go == 1")], [("a", "c", "always")]))
    with pytest.raises(BrokenHistory, match="Entry 2 does not hold"):
        replay(strict.graph, walk.history)


OTHER_KINDS = {"workflow": {"workflow_id": "workflow:child"}, "receive": {"event": "e"}, "set": {"go": 1}}


@st.composite
def graphs(draw):
    ids = [f"s{index}" for index in range(draw(st.integers(1, 8)))]
    steps = []
    for index, step_id in enumerate(ids):
        asked = [step["id"] for step in steps if "kind" not in step]
        kinds = ["ai"] * 5 + ["check", "check", "end", *OTHER_KINDS]
        kind, step = draw(st.sampled_from(kinds)) if index else "ai", {"id": step_id}
        if kind in OTHER_KINDS:
            step |= {"kind": kind, "config": OTHER_KINDS[kind]}
        if kind in ("ai", "workflow") and draw(st.booleans()):
            step |= {
                "for_each": [0] * draw(st.integers(0, 3)),
                "at_once": 2,
                "keep_going": draw(st.booleans()),
            }
        if kind in ("ai", "workflow", "receive"):
            step["timeout"] = "PT1H"
        if kind == "check":
            step = check(step_id, draw(st.sampled_from(asked)), "!has(this.go) || this.go > 0")
        elif kind == "end":
            step = {"id": step_id, "kind": "end", "config": {"outcome": step_id}}
        if draw(st.integers(0, 5)) == 5:
            step["if"] = f"has(steps.{draw(st.sampled_from(ids))})"
        steps.append({**step, "join": draw(st.sampled_from(["all", "all", "any", "first"])), "max_rounds": 3})
    kinds = st.sampled_from(
        [
            ("always",),
            ("when", "has(this.go) && this.go == 1"),
            ("otherwise",),
            ("failed",),
            ("error",),
            ("timeout",),
        ]
    )
    pairs = st.tuples(st.sampled_from(ids), st.sampled_from(ids))
    return steps, [(*pair, *draw(kinds)) for pair in draw(st.lists(pairs, max_size=14, unique=True))]


@settings(max_examples=400)
@given(graphs(), st.randoms(use_true_random=False))
def test_any_graph_ends_opens_each_round_once_and_replays(graph, random):
    walk = Walk(*graph)
    for _ in range(len(graph[0]) * 9 + 1):
        assert (walk.state.status == "running") == bool(walk.open)
        if not walk.open:
            break
        step_id = random.choice(list(walk.open))
        if (dice := random.random()) < 0.1 and "failed" in walk.graph.at(step_id).events:
            walk.close(step_id, "failed", reason="no")
            continue
        if dice > 0.95:
            walk.close(
                step_id.partition("[")[0],
                "timed_out",
                at=f"{2027 + len(walk.history)}-01-01T00:00:00.000000Z",
            )
            continue
        try:
            walk.submit(step_id, random.choice([0, 1, 2]))
        except Refusal:
            walk.submit(step_id, 1)
    assert walk.state.status != "running"
    of_kinds = lambda *kinds: [(address_of(e), e["round"]) for e in walk.history if e["kind"] in kinds]  # noqa: E731
    opened, closed = of_kinds("opened"), of_kinds(*CLOSINGS, "gathered", "given_up")
    assert not walk.state.items and not walk.state.open
    assert len(set(opened)) == len(opened)
    assert sorted(closed) == sorted(opened)
    assert replay(walk.graph, walk.history) == State.from_json(json.loads(json.dumps(walk.state.as_json())))
