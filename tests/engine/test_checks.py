import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from stepwell.engine.checks.base import CheckContext
from stepwell.engine.checks.kinds import Check
from stepwell.engine.matcher.search import occurring

CASES = json.loads((Path(__file__).parents[1] / "cases" / "checks.json").read_text(encoding="utf-8"))
CHECK = TypeAdapter(Check)
A, B = ["this", "a", "*"], ["input", "a", "*"]


def run(check, this, given=(), exists=lambda catalog, ids: ids):
    scope = {"this": {"a": this}, "input": {"a": list(given)}}
    return CHECK.validate_python({"says": "The rule", **check}).problems(CheckContext(scope, exists))


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    check = CHECK.validate_python({"says": "The rule", **case["check"]})
    problems = check.problems(CheckContext({"this": case["this"], "input": case["input"]}, lambda *_: ()))
    assert (not problems) == case["passes"]
    assert all(each.says == "The rule" and '"The rule"' in each.message for each in problems)
    assert check.as_json() == {"says": "The rule", **case["check"]}


def test_a_stranger_is_named_at_its_place_with_the_choices():
    [problem] = run({"kind": "subset-of", "path": A, "of": B}, ["x", "z"], ["x", "y"])
    assert str(problem) == 'a[1]: fails the check "The rule": "z" is not in input.a[*], which has "x", "y"'


def test_missing_values_are_named_with_their_source():
    [problem] = run({"kind": "covers", "path": A, "of": B}, ["x"], ["x", "y"])
    assert problem.path == ("a",)
    assert problem.message.endswith('a[*] is missing "y" (at input.a[1])')


def test_repeats_are_named():
    [problem] = run({"kind": "distinct-at-least", "path": A, "count": 2}, ["Acme", "ACME"])
    assert 'needs 2 different values and has 1. Repeated: "ACME" (at a[1])' in problem.message


def test_typography_makes_no_different_value():
    assert run({"kind": "distinct-at-least", "path": A, "count": 2}, ["it's", "It’s", "it\u200b's"])


def test_a_word_is_located_at_any_depth():
    [problem] = run({"kind": "excludes-words", "path": A, "words": ["ToDo"]}, [{"n": ["ok", "TODO: x"]}])
    assert problem.path == ("a", 0, "n", 1)
    assert '"ToDo"' in problem.message


def test_a_fault_outside_the_output_says_where_it_is():
    [problem] = run({"kind": "subset-of", "path": B, "of": A}, [], ["y"])
    assert problem.path == ()
    assert '"y" (at input.a[0])' in problem.message


def test_thousands_of_offenders_leave_room_for_other_checks():
    problems = run({"kind": "subset-of", "path": A, "of": B}, list(range(5000)))
    assert len(problems) == 11
    assert "59 (at a[59]) and 4,940 more" in problems[-1].message


@pytest.mark.parametrize("value", [True, {}, [[]], {"a": None}])
def test_what_is_not_text_is_no_quotation(value):
    assert run({"kind": "mentioned-in", "path": ["this"], "in": B}, value, ["true {} [] null"])


@pytest.mark.parametrize(("quote", "text"), [(42.0, "42 units"), (1.5, "is 1.5"), ("42", 42), (42, 42.0)])
def test_numbers_read_as_json_writes_them(quote, text):
    assert not run({"kind": "mentioned-in", "path": A, "in": B}, [quote], [text])


@pytest.mark.parametrize(
    ("word", "text", "found"),
    [
        ("c++", "c++11", False),
        (".net", "asp.net", False),
        (".net", "on .NET.", True),
        ("todo", "todo_list", False),
        ("strasse", "Straße", True),
        ("也许", "这也许是对的", True),
        ("कम", "कमी", False),
        ("might be", "might, be", False),
        ("can't", "We can’t.", True),
        ("simply", "It sim\u00adply works", True),
        ("simply", "It sim-\nply works", True),
        ("simply", "It _simply_ works", True),
        ("human error", "**human** error", True),
        ("follow-up", "a follow-\nup", True),
        ("refundable", "non-refundable", True),
        ("final", "ﬁnal", True),
        ("\u200b", "a b", False),
    ],
)
def test_whole_words(word, text, found):
    assert bool(run({"kind": "excludes-words", "path": A, "words": [word]}, [text])) == found


def test_exists_asks_once_and_refuses_what_is_not_text():
    asked = []

    def exists(catalog, ids):
        asked.append((catalog, ids))
        return {"tool:a"}

    values = ["tool:a", "tool:b", "tool:a", {"id": 1}]
    problems = run({"kind": "exists", "path": A, "catalog": "tool"}, values, exists=exists)
    assert [each.path for each in problems] == [("a", 1), ("a", 3)]
    assert asked == [("tool", ["tool:a", "tool:b"])]


@pytest.mark.parametrize(
    ("expr", "fault"),
    [("this.a[0] > 1", None), ("this.a[0] > 9", "is false"), ("this.a[0]", "could not be evaluated")],
)
def test_expressions(expr, fault):
    problems = run({"kind": "expr", "expr": expr}, [5])
    assert [fault in each.message for each in problems] == ([True] if fault else [])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sets(st.text("aé", min_size=1, max_size=7), min_size=9, max_size=60),
    st.lists(st.text("aé", max_size=12), max_size=3),
)
def test_many_quotes_are_found_as_one_by_one(quotes, texts):
    assert occurring(quotes, texts) == {quote for quote in quotes if any(quote in text for text in texts)}
