"""Schemas as Zod, Pydantic and OpenAPI write them."""

import json
import re
from pathlib import Path
from typing import Literal

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, RootModel

from stepwell.engine.document.linter import lint
from stepwell.schemas.dialects import upgrade
from stepwell.schemas.forms import form_fields
from stepwell.schemas.validation import output_problems, schema_faults
from stepwell.web.outline import outline
from tests.support.sites import reply
from tests.support.steps import busy, outcome, save_tool, save_workflow, site, start, tool_step

__all__ = ["busy", "site"]

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
CASES = {file.stem: file for file in (Path(__file__).parents[1] / "cases/schemas").iterdir()}
# What each case admits, what it refuses, and the explanation.
VERDICTS = {
    "draft-07": ({"v": "a"}, {"v": 1}, "v: must be a string, but"),
    "root-ref": ({"kids": [{"kids": []}]}, {"kids": [{"kids": 1}]}, "kids[0].kids: must be a list"),
    "nullable": ({"v": None}, {"v": 1}, "v: must be a string or null"),
    "boolean-exclusive": ({"v": 0.5}, {"v": 0}, "v: must be more than 0"),
    "lookahead": ({"v": "a.b@c.de"}, {"v": ".a@c.de"}, r"v: must not match the pattern ^\."),
}


def case(name):
    return json.loads(CASES[name].read_text())


def keys(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_enforced_as_the_submit_of_a_step(busy, name):
    good, bad, words = VERDICTS[name]
    run_id = start(busy.operator, {"id": "one", "do": "Do it.", "submit": case(name)})
    step = {"run_id": run_id, "step_id": "one"}
    assert words in busy.operator.refused("submit_workflow_step", **step, output=bad).message
    assert busy.operator.call("submit_workflow_step", **step, output=good)["status"] == "completed"


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_enforced_as_the_input_schema_of_a_tool(busy, site, name):
    good, bad, words = VERDICTS[name]
    http = {"url": site.on("/echo", reply(good))}
    save_tool(busy, input_schema=case(name), output_schema=case(name), http=http)
    assert outcome(busy.operator, start(busy.operator, tool_step(given=good))) == good
    workflow = {"id": "workflow:w", "job": "Call it", "steps": [tool_step(given=bad)]}
    assert words in busy.operator.refused("save_workflow", workflow=workflow).message
    bound = tool_step(given={key: {"from": ["input", key]} for key in bad})
    save_workflow(busy.operator, bound, input_schema={"type": "object"})
    run_id = busy.operator.call("start_workflow", workflow_id="workflow:w", input=bad)["run_id"]
    assert "does not fit the input_schema" in outcome(busy.operator, run_id)["error"]


@pytest.mark.parametrize(
    ("name", "key", "control", "nullable"),
    [
        ("draft-07", "v", "text", False),
        ("root-ref", "kids", "list", False),
        ("nullable", "v", "text", True),
        ("boolean-exclusive", "v", "number", False),
        ("lookahead", "v", "email", False),
    ],
)
def test_a_case_is_the_form_of_a_task(name, key, control, nullable):
    step = {"id": "one", "human": {"assignees": {"roles": ["member"]}, "form": case(name)}}
    report = lint({"id": "workflow:w", "job": "Ask", "steps": [step]})
    assert report.problems == []
    form = report.document["steps"][0]["human"]["form"]
    assert [field["name"] for field in form_fields(form)] == [key]
    assert (outline(form).members[key].kind, outline(form).members[key].nullable) == (control, nullable)


def test_every_schema_of_a_graph_is_upgraded_and_no_data_is():
    old, new = case("nullable"), upgrade(case("nullable"))

    def graph(schema):
        configs = {
            "ask": {"name": "ai", "input": {"do": "Do it.", "submit": schema}},
            "call": {"name": "tool:quote", "input": {"submit": old}, "submit": schema},
        }
        steps = [{"id": key, "kind": "ask", "config": config} for key, config in configs.items()]
        definition = {"steps": steps, "edges": [{"from": "ask", "to": "call", "kind": "always"}]}
        return {"id": "workflow:w", "job": "Ask", "input_schema": schema, "definition": definition}

    report = lint(graph(old))
    assert (report.problems, report.document) == ([], graph(new))


def test_the_linter_follows_paths_into_a_schema_that_is_a_reference():
    check = {"says": "It has kids", "kind": "expr", "expr": "size(this.kid) > 0"}
    step = {"id": "one", "do": "Do it.", "submit": case("root-ref"), "checks": [check]}
    (problem,) = lint({"id": "workflow:w", "job": "Ask", "steps": [step]}).problems
    assert 'Did you mean "kids"?' in problem.message


def test_a_schema_that_was_stored_with_nullable_keeps_its_meaning():
    assert [each.path for each in output_problems(case("nullable"), {"v": None})] == [("v",)]


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    friend: "Dog | None" = None


class Pet(RootModel):
    root: Cat | Dog = Field(discriminator="kind")


@pytest.mark.parametrize(
    "schema",
    [
        Pet.model_json_schema(),
        Dog.model_json_schema(),
        {"allOf": [{"$ref": "#/$defs/Dog"}], "$defs": Dog.model_json_schema()["$defs"]},
        {
            "$ref": "#/components/schemas/Pet",
            "components": {"schemas": {"Pet": Dog.model_json_schema()["$defs"]["Dog"]}},
            "$defs": Dog.model_json_schema()["$defs"],
        },
        {"$ref": "#pet", "definitions": {"Pet": {"$id": "#pet", **keys(kind={"const": "dog"})}}},
        {**keys(kind={"const": "dog"}), "nullable": True},
    ],
    ids=range(6),
)
def test_a_root_that_can_only_be_an_object_is_one(schema):
    report = lint({"id": "workflow:w", "job": "Ask", "steps": [{"id": "one", "do": "Do.", "submit": schema}]})
    submit = report.document["steps"][0]["submit"]
    assert (report.problems, submit["type"], upgrade(submit)) == ([], "object", submit)
    values = [{"kind": "dog"}, {"kind": "fish"}, None]
    assert [not output_problems(submit, each) for each in values] == [True, False, False]


def test_a_root_that_refers_to_a_list_is_still_refused():
    step = {"id": "one", "do": "Do.", "submit": {"$ref": "#/$defs/L", "$defs": {"L": {"type": "array"}}}}
    (problem,) = lint({"id": "workflow:w", "job": "Ask", "steps": [step]}).problems
    assert 'must be "object"' in problem.message


NULLABLE = {"nullable": True}


@pytest.mark.parametrize(
    ("schema", "admitted", "refused"),
    [
        ({**TEXT, "enum": ["a"], **NULLABLE}, ["a", None], ["b"]),
        ({"const": "a", **NULLABLE}, ["a", None], ["b"]),
        ({**TEXT, "x-nullable": True}, [None], [1]),
        ({**TEXT, "nullable": False}, ["a"], [None]),
        ({"oneOf": [TEXT, NUMBER], **NULLABLE}, ["a", 1, None], [[]]),
        ({"allOf": [{"$ref": "#/definitions/T"}], **NULLABLE}, ["a", None], [1]),
        ({"$ref": "#/definitions/T", "maxLength": 1, **NULLABLE}, ["a", None], [1, "ab"]),
        ({"$ref": "#/components/schemas/N"}, [1, None], ["a"]),
        ({**TEXT, "pattern": "^(?!a|b)(?=.*1).{2}$", **NULLABLE}, ["c1", None], ["b1", "cc", "c11"]),
        (keys(nullable={"const": NULLABLE}), [{"nullable": NULLABLE}], [{"nullable": {}}, None]),
        ({"items": [TEXT, {**NUMBER, **NULLABLE}], "additionalItems": False}, [["a", None]], [["a", 1, 2]]),
        ({"items": [TEXT, {"$ref": "#/properties/v/items/0"}]}, [["a", "b", 1]], [["a", 1]]),
        (
            {"items": [TEXT, {"$ref": "#/properties/v/allOf/0"}], "allOf": [{"minItems": 2}], **NULLABLE},
            [["a", [1, 2]], None],
            [["a", [1]], ["a"]],
        ),
        ({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}, [{"a": 1, "b": 1}], [{"a": 1}, {"c": 1}]),
        ({"maximum": 5, "exclusiveMaximum": True, "minimum": 1, "exclusiveMinimum": False}, [1, 4.9], [5]),
        ({"format": "uuid4"}, ["0b7e2c1a-5d34-4f68-9a10-3c2b1d4e5f60"], ["0b7e"]),
        ({"format": "cuid", "pattern": "^c"}, ["c1"], ["d1"]),
        ({"format": "ulid", "example": "01", "xml": {}, "readOnly": True, **TEXT}, ["01"], [1]),
    ],
    ids=lambda each: str(each)[:40],
)
def test_a_schema_is_enforced_as_its_author_means(schema, admitted, refused):
    named = {"definitions": {"T": TEXT}, "components": {"schemas": {"N": {**NUMBER, **NULLABLE}}}}
    upgraded = upgrade({"$schema": "http://json-schema.org/draft-04/schema#", **keys(v=schema), **named})
    assert (schema_faults(upgraded), upgrade(upgraded)) == ([], upgraded)
    assert [each for each in admitted + refused if output_problems(upgraded, {"v": each})] == refused


DRAFT_7 = st.recursive(
    st.sampled_from([{}, TEXT, NUMBER, {"required": ["a"]}, {"maxItems": 1}]),
    lambda inner: (
        st.fixed_dictionaries(
            {},
            optional={
                "dependencies": st.dictionaries(st.sampled_from("ab"), inner | st.just(["b"])),
                "anyOf": st.lists(inner, min_size=1, max_size=2),
                "not": inner,
            },
        )
        | st.fixed_dictionaries(
            {"items": inner | st.lists(inner, min_size=1, max_size=2)},
            optional={"additionalItems": inner | st.booleans()},
        )
    ),
    max_leaves=6,
)
VALUES = ["a", 1, [], ["a"], [1, "a"], ["a", "a", 1], [["a", 1]], {"a": 1}, {"b": 1}, {"a": 1, "b": 1}]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(DRAFT_7)
def test_an_upgraded_schema_agrees_with_a_validator_of_draft_7(schema):
    upgraded, reference = upgrade(schema), jsonschema_rs.Draft7Validator(schema, validate_formats=False)
    assert [not output_problems(upgraded, each) for each in VALUES] == list(map(reference.is_valid, VALUES))


PIECES = ["^", "(?=a)", "(?!b|aa)", "(?!^b*$)", "(?=.*b$)", "a", "b*", "[(a]", "|", "(a|b)", "$"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=4))
def test_a_lookahead_is_enforced_exactly_or_refused_with_a_replacement(pieces):
    pattern = "^" + "".join(pieces)
    upgraded = upgrade({"pattern": pattern})
    if faults := schema_faults(upgraded):
        assert re.search('[Ww]rite "', faults[0].message)
        return
    for text in ("", "a", "b", "aa", "ab", "ba", "bb", "aab", "("):
        assert (not output_problems(upgraded, text)) == bool(re.search(pattern, text)), text


@pytest.mark.parametrize("junk", [None, 1, "x", [], [1], {"a": 1}, True])
@pytest.mark.parametrize(
    "keyword", ["type", "enum", "items", "allOf", "dependencies", "pattern", "$ref", "$id", "minimum"]
)
def test_a_malformed_schema_is_left_for_the_linter(keyword, junk):
    schema = {"pattern": "^(?=a)", "exclusiveMinimum": True, "minimum": 0, **NULLABLE, keyword: junk}
    upgraded = upgrade(schema)
    assert schema_faults(upgraded) or not output_problems(upgraded, None)
