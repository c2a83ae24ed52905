"""Evidence that a release exported verifies for ever, and only under the rules that it names."""

import json
import lzma
from typing import get_args

import pytest

from stepwell.core.errors import Refusal
from stepwell.engine.checks.kinds import KINDS
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.evidence.verify import verify
from stepwell.engine.machine.step import EdgeKind
from tests.compatibility.store import STORED
from tests.support.servers import cli
from tests.tasks.test_evidence import forged

FIRST, SECOND, THIRD = (
    json.loads(lzma.decompress((STORED / f"evidence-{n}.json.xz").read_bytes())) for n in (1, 2, 3)
)


@pytest.mark.parametrize("name", FIRST)
def test_format_1_verifies_under_rules_1(name):
    evidence = FIRST[name]
    verified, ended = verify(evidence, evidence["public_key"]), evidence["history"][-1]
    assert (verified.state.status, verified.state.outcome) == (ended["status"], ended["outcome"])
    assert verified.under_rules_1 == len(evidence["history"])


@pytest.mark.parametrize("name", SECOND)
def test_format_2_verifies_under_rules_2(name):
    evidence = SECOND[name]
    verified, ended = verify(evidence, evidence["public_key"]), evidence["history"][-1]
    assert (verified.state.status, verified.state.outcome) == (ended["status"], ended["outcome"])
    assert verified.under_rules_1 == 0


@pytest.mark.parametrize("name", THIRD)
def test_format_3_verifies_and_is_used_only_where_it_is_needed(name):
    evidence = THIRD[name]
    assert verify(evidence, evidence["public_key"]).state.status == evidence["history"][-1]["status"]
    assert evidence["format"] == (3 if name in ("team", "continued") else 2)


def test_it_has_every_kind_of_step_edge_and_check():
    stored = (json.loads(lzma.decompress(each.read_bytes())) for each in STORED.glob("evidence-*.json.xz"))
    parents = [each for scenarios in stored for each in scenarios.values()]
    runs = [*parents, *(child for each in parents for child in each.get("children", ()))]
    graphs = [compile_workflow(each["workflow"]).graph for each in runs]
    steps = [step for graph in graphs for step in graph.steps.values()]
    assert {step.kind for step in steps} == {
        *("ai", "tool", "agent", "human", "workflow", "receive", "wait", "check", "set", "end")
    }
    assert {edge.kind for graph in graphs for edge in graph.edges} == set(get_args(EdgeKind))
    assert {rule.kind for step in steps for rule in step.rules} == set(KINDS)


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        (
            "checks",
            ['"able to deliver" does not', "180 does not", '"simply" must', "can't", "needs 3 different"],
        ),
        ("arithmetic", ["Entry 3 does not hold"]),
        ("graph", ["Entry 3 does not hold"]),
        ("replaced", ["nobody may answer in the place"]),
    ],
)
def test_what_only_rules_1_admit_does_not_hold_under_rules_2(name, causes):
    started, *rest = FIRST[name]["history"]
    with pytest.raises(Refusal) as refusal:
        verify(forged(FIRST[name], [{**started, "rules": 2}, *rest]), None)
    assert all(cause in refusal.value.message for cause in causes)


@pytest.mark.parametrize(("first", "second"), [(2, 1), (2, 3), (2, "2"), (2, [2])])
def test_rules_never_go_back_or_past_what_is_known(first, second):
    started, opened, cancelled, *rest = FIRST["cancelled"]["history"]
    assert verify(forged(FIRST["cancelled"], [started, opened, {**cancelled, "rules": 2}, *rest]), None)
    with pytest.raises(Refusal, match="Entry 2 does not hold"):
        history = [{**started, "rules": first}, opened, {**cancelled, "rules": second}, *rest]
        verify(forged(FIRST["cancelled"], history), None)


@pytest.mark.parametrize("kind", ["woke", "timed_out"])
def test_a_timer_that_rang_before_its_time_does_not_verify(kind):
    history = FIRST["graph"]["history"]
    seq = next(entry["seq"] for entry in history if entry["kind"] == kind)
    early = [{**entry, "at": "2024-01-01T00:00:00.000000Z"} for entry in history[seq : seq + 2]]
    with pytest.raises(Refusal, match=f"Entry {seq} does not hold: .* was not due to end until"):
        verify(forged(FIRST["graph"], [*history[:seq], *early]), None)


def test_a_wait_of_30_days_cannot_end_at_once_nor_time_out_with_no_timeout():
    history = FIRST["graph"]["history"][:5]
    for kind, cause in (("woke", "was not due to end until"), ("timed_out", "has no timeout")):
        event = {"at": history[-1]["at"], "kind": kind, "step_id": "long", "round": 1}
        with pytest.raises(Refusal, match=cause):
            verify(forged(FIRST["graph"], [*history, event]), None)


def test_a_replaced_tool_cannot_be_passed_off_as_the_tool():
    history = [
        {k: v for k, v in entry.items() if k != "replaced_tool"} for entry in FIRST["replaced"]["history"]
    ]
    with pytest.raises(Refusal, match="not the answer of tool:worker"):
        verify(forged(FIRST["replaced"], history), None)


def test_the_command_says_which_rules_held_and_what_is_not_the_tools(tmp_path):
    (file := tmp_path / "evidence.json").write_text(json.dumps(FIRST["replaced"]))
    said = cli(None, "verify", file, fresh=True).stdout
    assert "first 7 entries hold under rules 1" in said
    assert 'step "tests", round 1, is not the tool\'s: starter@example.com gave it' in said
