import copy
import pickle
from typing import Annotated, Literal

import pytest
from pydantic import Field, ValidationError, create_model

from stepwell.core.errors import Problem, conflict
from stepwell.core.messages import Message, joined, message_of, verbatim, wording
from stepwell.core.shapes import Duration, Shape, try_parse


def test_a_message_is_its_english_and_keeps_its_parts_when_copied():
    message = Message("a.b", ("{count} {name}", "{count:,} {name}s"), count=1200, name="{count}")
    for each in (message, copy.deepcopy(message), pickle.loads(pickle.dumps(message))):
        assert (each, each.code, each.params) == ("1,200 {count}s", "a.b", {"count": 1200, "name": "{count}"})
    assert Message("a.b", message.template, count=1, name="row") == "1 row"


def test_an_empty_part_leaves_no_gap():
    assert Message("a.b", "No. {hint}", hint="") == "No."
    assert joined(", ", ["a", "", "{b}"]) == "a, {b}"


def test_a_message_survives_an_exception_and_other_text_has_no_code():
    message = Message("a.b", "No.")
    assert message_of(ValueError(message)) is verbatim(message) is message
    assert (message_of(ValueError("{no}")), verbatim("{no}").code) == ("{no}", "")


def shape_of(annotation):
    return create_model("Sample", __base__=Shape, a=annotation)


@pytest.mark.parametrize(
    ("kind", "rule", "value", "code"),
    [
        (str, Field(min_length=1), "", "empty"),
        (str, Field(min_length=2), "", "short"),
        (str, Field(max_length=2000), "a" * 2001, "long"),
        (str, Field(pattern="^a{2}$"), "b", "pattern"),
        (list, Field(min_length=1), [], "few_items"),
        (list, Field(min_length=2), [], "few_items"),
        (list, Field(max_length=2), [1, 2, 3], "many_items"),
        (float, Field(gt=0), 0, "above"),
        (float, Field(ge=0.5), 0, "at_least"),
        (int, Field(le=1000), 1001, "at_most"),
        (int, Field(multiple_of=2), 1, "other"),
    ],
)
def test_pydantics_errors_gain_a_code_and_keep_their_english(kind, rule, value, code):
    shape = shape_of(Annotated[kind, rule])
    with pytest.raises(ValidationError) as original:
        shape(a=value)
    [problem] = try_parse(shape, {"a": value})[1]
    assert (problem.code, problem.message) == (f"shape.{code}", original.value.errors()[0]["msg"].lower())


def test_a_validators_message_keeps_its_code():
    assert try_parse(shape_of(Duration), {"a": "soon"})[1][0].code == "core.not_a_duration"


def test_the_choices_of_a_literal_are_listed():
    [problem] = try_parse(shape_of(Literal["a", "b", "c"]), {"a": 1})[1]
    assert problem.message == "expected 'a', 'b' or 'c', not 1"


def test_a_message_that_is_declared_in_place_keeps_its_code_and_parameters():
    refusal = conflict("a.b", "{code} is taken.", code="x")
    problem = Problem.at(("name",), "a.b", "{path} is taken.", path="x")
    chosen = wording("a.b", "{name} is taken.")(name="x")
    assert (refusal.code, problem.path) == ("CONFLICT", ("name",))
    assert {(each.code, each) for each in (refusal.summary, problem.message, chosen)} == {
        ("a.b", "x is taken.")
    }
