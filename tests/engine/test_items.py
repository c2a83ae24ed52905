"""`for_each` and `join: first`, as the machine moves them."""

import pytest

from stepwell.core.errors import Refusal
from stepwell.engine.evidence.replay import replay
from stepwell.engine.machine.transitions import InvalidTransition
from tests.support.graphs import GO, check
from tests.support.walks import Walk


def at(*path):
    return {"$kind": "binding", "values": list(path)}


def each(**more):
    config = {"name": "ai", "input": {"do": "Choose.", "submit": GO, "it": at("item"), "at": at("index")}}
    return {"id": "e", "kind": "ask", "config": config, "for_each": at("input", "list"), "at_once": 2, **more}


def test_items_open_a_few_at_a_time_and_are_gathered_in_the_lists_order():
    walk = Walk([each(), "next"], [("e", "next", "always")], list=["a", "b", "c"])
    assert list(walk.open) == ["e[0]", "e[1]"]
    assert list(walk.submit("e[1]", 11)) == ["e[0]", "e[2]"]
    assert walk.history[-1]["given"] == {"it": "c", "at": 2}
    walk.submit("e[2]", 12)
    assert "e" not in walk.scope["steps"]
    assert walk.submit("e[0]", 10) == {"next": 1}
    assert walk.scope["steps"]["e"] == {"items": [{"go": 10}, {"go": 11}, {"go": 12}], "failed": []}
    assert replay(walk.graph, walk.history) == walk.state


def test_an_empty_list_gives_no_items():
    walk = Walk([each(), "next"], [("e", "next", "always")], list=[])
    assert (walk.open, walk.scope["steps"]["e"]) == ({"next": 1}, {"items": [], "failed": []})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "must give a list, but gave nothing"),
        ({"list": "abc"}, 'but gave "abc"'),
        ({"list": {"a": 1}}, "must give a list"),
        ({"list": [0] * 1001}, "1,001 items, and the limit is 1,000"),
    ],
)
def test_anything_but_a_list_within_the_limit_fails_the_run(given, cause):
    state = Walk([each()], [], **given).state
    assert state.status == "failed" and 'for_each of step "e"' in state.error and cause in state.error


@pytest.mark.parametrize(
    ("given", "error"),
    [({}, None), ({"list": "abc"}, 'The for_each of step "e" needs a list at input.list, but found "abc".')],
)
def test_an_optional_list_may_be_absent_but_nothing_else(given, error):
    optional = at("input", "list", "*") | {"take": "all"}
    assert Walk([each(for_each=optional)], [], **given).state.error == error


def test_an_expression_that_fails_names_its_place_and_its_item():
    assert 'for_each of step "e", $expr' in Walk([each(for_each={"$expr": "input.no"})], []).state.error
    step = each(at_once=1)
    step["config"]["input"]["it"] = {"$expr": "1 / item"}
    walk = Walk([step], [], list=[1, 0])
    walk.submit("e[0]")
    assert 'step "e[1]", it.$expr' in walk.state.error


def test_gates_and_their_conditions_judge_each_item():
    gate = check("gate", "e", "this.go == item") | {"if": "index > 0"}
    walk = Walk([each(), gate], [("e", "gate", "always")], list=[5, 6])
    walk.submit("e[0]", 99)
    with pytest.raises(Refusal, match=r"e\[1\]"):
        walk.submit("e[1]", 5)
    walk.submit("e[1]", 6)
    assert walk.state.status == "completed"


@pytest.mark.parametrize("address", ["e", "e[2]", "e[3]"])
def test_only_an_open_item_takes_an_answer(address):
    with pytest.raises(InvalidTransition):
        Walk([each()], [], list=[1, 2, 3]).submit(address)


def test_an_item_that_is_given_up_gives_up_the_step_unless_it_keeps_going():
    walk = Walk([each(), "mend"], [("e", "mend", "error")], list=[1, 2, 3])
    assert walk.close("e[1]", "failed", reason="no") == {"mend": 1}
    assert [entry.get("index") for entry in walk.history if entry["kind"] == "withdrawn"] == [0]
    walk = Walk([each(keep_going=True)], [], list=[1, 2])
    walk.close("e[0]", "failed", reason="no")
    walk.submit("e[1]", 7)
    assert walk.scope["steps"]["e"] == {"items": [None, {"go": 7}], "failed": [{"index": 0, "reason": "no"}]}


def test_an_item_that_is_sent_back_gets_its_own_earlier_answer_and_no_other_items():
    step = each(for_each={"$expr": "[1, steps.first.go]"})
    edges = [("first", "e", "always"), ("e", "last", "always"), ("last", "e", "when", "this.go == 1")]
    walk = Walk(["first", step, "last"], [*edges, ("last", "first", "when", "this.go == 2")])
    for address, go in [("first", 5), ("e[0]", 10), ("e[1]", 11), ("last", 1)]:
        walk.submit(address, go)
    assert [walk.feedback(f"e[{index}]")["previous"] for index in (0, 1)] == [{"go": 10}, {"go": 11}]
    assert walk.scope["previous"]["e"]["items"] == [{"go": 10}, {"go": 11}]


def test_an_answer_reads_as_few_entries_among_a_thousand_items_as_among_ten():
    def reads(count):
        walk = Walk(
            [each(), check("gate", "e", "this.go == item")], [("e", "gate", "always")], list=[0] * count
        )
        for index in range(count - 5):
            before = walk.reads
            walk.submit(f"e[{index}]")
        return walk.reads - before

    assert reads(1000) == reads(10)


def race(*edges, more=()):
    return Walk(["a", "b", *more, {"id": "j", "join": "first"}], [("a", "j", "always"), *edges])


def test_the_first_edge_withdraws_and_skips_what_leads_only_to_the_join():
    gate = check("gate", "b", "true")
    walk = race(
        ("b", "gate", "always"),
        ("b", "c", "always"),
        ("c", "j", "always"),
        ("c", "b", "error"),
        more=["c", gate],
    )
    assert walk.submit("a") == {"j": 1}
    assert walk.submit("j") == {} and walk.state.status == "completed"
    assert "c" not in [entry.get("step_id") for entry in walk.history]


def test_a_branch_that_leads_elsewhere_too_goes_on():
    walk = race(("b", "j", "always"), ("b", "c", "always"), more=["c"])
    assert walk.submit("a") == {"b": 1, "j": 1}
    walk.submit("j")
    assert walk.submit("b") == {"c": 1}


def test_an_edge_that_is_not_followed_wins_no_race():
    walk = race(("b", "j", "when", "this.go == 1"))
    assert walk.submit("b", 0) == {"a": 1}
