import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.engine.document.linter import lint
from stepwell.schemas.inference import accepts_anything
from stepwell.schemas.partial import without_required
from stepwell.schemas.validation import output_problems, schema_faults

TEXT, NUMBER, ITSELF = {"type": "string"}, {"type": "number"}, {"$ref": "#"}


def keys(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def chain(length, link, end=TEXT):
    """Definitions of which each holds a reference to the next."""
    links = {str(at): link({"$ref": f"#/$defs/{at + 1}"}) for at in range(length)}
    return {"$defs": {**links, str(length): end}, "$ref": "#/$defs/0"}


def nested(levels, value=1, wrap=lambda inner: {"a": inner}):
    return nested(levels - 1, wrap(value), wrap) if levels else value


def said(schema, value):
    assert schema_faults(schema) == []
    return [str(problem) for problem in output_problems(schema, value)]


def saved_with(schema):
    step = {"id": "one", "do": "Do it.", "submit": keys("a", a=schema)}
    return lint({"id": "workflow:w", "job": "Try a schema", "steps": [step]}).problems


# The differences from the suite, as docs/workflows.md states them.
ANNOTATION = "is only an annotation by default"
REFUSED = {
    "leads outside this schema": {
        "refRemote": None,
        "defs": {"validate definition against metaschema"},
        "ref": {"remote ref, containing refs itself"},
        "dynamicRef": {
            "strict-tree schema, guards against misspelled properties",
            "tests for implementation dynamic anchor and reference link",
            "$ref and $dynamicAnchor are independent of order - $defs first",
            "$ref and $dynamicAnchor are independent of order - $ref first",
            "$ref to $dynamicRef finds detached $dynamicAnchor",
        },
    },
    "is not a dialect that is supported": {"vocabulary": None},
}


def refusal_of(file, group):
    """None in place of a file's groups stands for all of them."""
    for cause, files in REFUSED.items():
        if file in files and (files[file] is None or group in files[file]):
            return cause
    return None


def test_the_official_suite_passes_but_for_the_stated_differences(shared_data):
    counts = {"agree": 0, "format asserted": 0, "refused": 0}
    for file in sorted((shared_data / "json-schema-test-suite").rglob("*.json")):
        for group in json.loads(file.read_text(encoding="utf-8")):
            where = file.stem, group["description"]
            faults = schema_faults(group["schema"])
            if cause := refusal_of(*where):
                assert cause in faults[0].message, where
                counts["refused"] += len(group["tests"])
                continue
            assert faults == [], where
            for case in group["tests"]:
                asserted = file.stem == "format" and ANNOTATION in case["description"]
                passes = not output_problems(group["schema"], case["data"])
                assert passes == (case["valid"] and not asserted), (*where, case["description"])
                counts["format asserted" if asserted else "agree"] += 1
    assert counts == {"agree": 1227, "format asserted": 19, "refused": 53}


NAMES = st.sampled_from("abc")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, 2.5, "", "a", "bc"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)
ONE = ["items", "contains", "not", "if", "then", "else", "additionalProperties", "propertyNames"]
LEAVES = [True, False, TEXT, NUMBER, {"enum": [1, "a", [1]]}, {"required": ["a"]}, {"uniqueItems": True}]
LEAVES += [{"minLength": 2}, {"maximum": 1}, {"pattern": "^b"}, {"properties": {"a": ITSELF}}]
SCHEMAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(
        st.tuples(st.sampled_from([*ONE, "unevaluatedItems", "unevaluatedProperties"]), inner)
        | st.tuples(
            st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]),
            st.lists(inner, min_size=1, max_size=3),
        )
        | st.tuples(
            st.sampled_from(["properties", "patternProperties", "dependentSchemas"]),
            st.dictionaries(NAMES, inner, max_size=2),
        ),
        min_size=1,
        max_size=3,
    ).map(dict),
    max_leaves=8,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(SCHEMAS, st.lists(VALUES, min_size=3, max_size=3))
def test_there_are_problems_exactly_when_the_library_refuses(schema, values):
    if faults := schema_faults(schema):
        assert 'too costly to check inside "contains"' in faults[0].message
        return
    library = jsonschema_rs.Draft202012Validator(schema, offline=True)
    assert [not output_problems(schema, each) for each in values] == list(map(library.is_valid, values))


@pytest.mark.parametrize("price", [19.99, 0.07, 4.35, 1.1, 20, 1234567.89])
def test_a_price_is_a_multiple_of_a_cent(price):
    assert said({"multipleOf": 0.01}, price) == []


SHAPES = {"oneOf": [keys("radius", kind={"const": "circle"}, radius=NUMBER), keys(kind={"const": "dot"})]}


@pytest.mark.parametrize(
    ("schema", "value", "messages"),
    [
        (
            keys(lines={"items": keys("sku", sku=TEXT, qty=NUMBER)}),
            {"lines": [{"sku": "a", "qty": "3"}, {}]},
            [
                'lines[0].qty: must be a number, but is a string: "3"',
                'lines[1].sku: is required, but missing. Its schema: {"type":"string"}',
            ],
        ),
        (
            {**keys(total=NUMBER), "additionalProperties": False},
            {"Totl": 1},
            ['Totl: is not a key that the schema allows. Remove or rename it. Did you mean "total"?'],
        ),
        ({"enum": ["lo", "hi"]}, "Hi", ['must be one of ["lo","hi"], but is "Hi". Did you mean "hi"?']),
        ({"format": "date"}, "1/2/30", ['must be in the format date, such as "2030-01-31", but is "1/2/30"']),
        ({"multipleOf": 0.01}, 19.991, ["must be a multiple of 0.01, but is 19.991"]),
        ({"maxLength": 3}, "x" * 5000, ["must have at most 3 characters, but has 5,000"]),
        ({"pattern": "^S-"}, "s-1", ['must match the pattern ^S-, but is "s-1"']),
        ({"uniqueItems": True}, [1, True, 1.0], ["must not repeat an item, but [0] and [2] are both 1"]),
        ({"uniqueItems": True}, ["a", "a"], ['must not repeat an item, but [0] and [1] are both "a"']),
        ({"anyOf": [TEXT, {"type": "null"}]}, 1, ["must be a string or null, but is a number: 1"]),
        (SHAPES, {"kind": "circle"}, ['radius: is required, but missing. Its schema: {"type":"number"}']),
        (SHAPES, {"kind": "box"}, ['kind: must be one of ["circle","dot"], but is "box"']),
        (
            {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
            {},
            [
                "fits none of its alternatives. Mend one of them: "
                "(1) a is required, but missing, or (2) b is required, but missing"
            ],
        ),
        (
            {"if": keys(ok={"const": False}), "then": {"required": ["why"]}},
            {"ok": False},
            ["why: is required, but missing"],
        ),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, ['b: is required when "a" is given, but missing']),
        ({"contains": {"const": 1}}, [2], ['must have at least 1 of its items fit {"const":1}, but has 0']),
        ({"not": {"const": "TBD"}}, "TBD", ['must not fit {"const":"TBD"}, but is "TBD"']),
        (
            {"prefixItems": [TEXT], "unevaluatedItems": False},
            ["a", "b"],
            ["has items beyond those that the fitting parts of its schema declare. Remove them"],
        ),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_problem_says_where_it_is_what_is_wanted_and_what_was_sent(schema, value, messages):
    assert said(schema, value) == messages


@pytest.mark.parametrize(
    ("schema", "place", "words"),
    [
        ({"type": "str"}, ("type",), 'Did you mean "string"?'),
        ({"type": None}, ("type",), 'Write "null" in quotes'),
        ({"required": True}, ("required",), "must be a list of keys"),
        ({"properties": {"b": "string"}}, ("properties", "b"), "must be a JSON Schema"),
        ({"items": [TEXT], "prefixItems": [TEXT]}, ("items",), '"prefixItems"'),
        ({"exclusiveMinimum": True}, ("exclusiveMinimum",), '"exclusiveMinimum": 0'),
        ({"minlength": 1}, ("minlength",), 'Did you mean "minLength"?'),
        ({"min": 1}, ("min",), '"minimum"'),
        ({"format": "datetime"}, ("format",), 'Did you mean "date-time"?'),
        ({"multipleOf": 0}, ("multipleOf",), "must be more than 0"),
        ({"$ref": "#/$defs/nothing"}, ("$ref",), "leads to no subschema"),
        ({"pattern": "("}, ("pattern",), "not a valid regular expression"),
        ({"pattern": "(?=.*a).."}, ("pattern",), 'write "pattern":"^..","allOf":[{"pattern":"^.*a"}]'),
        ({"pattern": "^P(?=T(a|b))T.+"}, ("pattern",), 'Write "^PT.+", which admits more'),
        ({"pattern": "(?<!a)b"}, ("pattern",), 'a lookaround, "(?<!"'),
        ({"patternProperties": {"(?!x)": {}}}, ("patternProperties", "(?!x)"), "a lookaround"),
        ({"pattern": r"(a)\1"}, ("pattern",), "a backreference"),
        ({"pattern": "((a{100}){100}){100}"}, ("pattern",), "limit of 10,000 places"),
    ],
)
def test_a_save_names_the_fault_of_a_schema_and_its_place(schema, place, words):
    (fault,) = saved_with(schema)
    assert fault.path == ("steps", 0, "submit", "properties", "a", *place)
    assert words in fault.message


def test_what_only_looks_like_a_fault_is_allowed():
    assert said({"pattern": r"^[(?=]\(?=", "x-widget": "code", "format": "phone"}, "?=") == []
    assert said({"const": {"$ref": "elsewhere.json"}}, {"$ref": "elsewhere.json"}) == []


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_a_reference_to_an_address_or_file_is_refused_and_not_followed(keyword, tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        schemas = [{keyword: site + "a.json"}, {keyword: file.as_uri()}, {keyword: str(file)}]
        for schema in [*schemas, {"$id": site, keyword: "a.json"}]:
            (fault,) = saved_with(schema)
            assert fault.path[-1] == keyword
            assert "Nothing is fetched" in fault.message or "not a dialect" in fault.message
            assert "cannot be used" in output_problems(schema, 1)[0].message
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (ITSELF, "refers to itself"),
        ({"anyOf": [TEXT, {"not": ITSELF}]}, "refers to itself"),
        (chain(3, lambda link: link, ITSELF), "refers to itself"),
        ({"$dynamicAnchor": "a", "$dynamicRef": "#a"}, "refers to itself"),
        (chain(1000, lambda link: link), "limit of 32 links"),
        (chain(40, lambda link: {"anyOf": [link, link]}), "limit of 2,000 subschemas to one value"),
        ({"properties": {str(at): {} for at in range(5000)}}, "limit of 5,000 subschemas"),
        ({"$defs": {str(at): {"$dynamicAnchor": f"a{at}"} for at in range(17)}}, "limit of 16"),
        ({"anyOf": [{"pattern": "a{900}"}] * 12}, "together past the limit of 10,000"),
        ({"contains": ITSELF, "unevaluatedItems": False}, 'too costly to check inside "contains"'),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_schema_that_would_never_finish_is_refused(schema, words):
    assert words in schema_faults(schema)[0].message


TWICE = [keys(a=ITSELF), keys(a=ITSELF)]


@pytest.mark.parametrize(
    ("schema", "value", "valid"),
    [
        (chain(2400, lambda link: {"properties": {"a": link}}), nested(63), True),
        (chain(30, lambda link: link, keys(a=ITSELF)), nested(63), False),
        ({"allOf": TWICE}, nested(63, {}), True),
        ({"anyOf": TWICE}, nested(63), False),
        ({"anyOf": TWICE, "unevaluatedProperties": False}, nested(63, {}), True),
        (
            nested(28, keys(a={}), lambda inner: {"anyOf": [inner], "unevaluatedProperties": False}),
            {"b": 1},
            False,
        ),
        ({"pattern": "^(a+)+$"}, "a" * 500_000 + "!", False),
        ({"uniqueItems": True}, [10**30 + at for at in range(30_000)], True),
        (
            {"items": keys(p={"multipleOf": 0.01}, s={"pattern": "^S-"})},
            [{"p": 9.99, "s": "S-"}] * 30_000,
            True,
        ),
    ],
    ids=range(9),
)
def test_what_is_deep_or_branches_at_every_level_gets_a_true_verdict_on_a_server_thread(schema, value, valid):
    with ThreadPoolExecutor(1) as pool:
        messages = pool.submit(said, schema, value).result()
    assert (messages == []) == valid
    assert not any("units of work" in message for message in messages)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": "(a|b)*a(a|b){500}c"}, "ab" * 400_000),
        ({"items": {"anyOf": [{"const": at} for at in range(1500)]}}, [1499] * 100_000),
        ({"items": {"minimum": -1.5, "maximum": 5.5}}, [1e-300] * 140_000),
        ({"items": {"minimum": 1e-300}}, [1.5] * 200_000),
    ],
    ids=range(4),
)
def test_a_value_that_would_take_too_long_is_refused_unchecked(schema, value):
    (message,) = said(schema, value)
    assert "limit of 40,000,000 units of work" in message


def test_only_the_first_hundred_problems_are_sought():
    assert len(said({"items": TEXT}, [1] * 50_000)) == 100


def test_a_skipped_form_may_lack_fields_but_not_break_them():
    form = keys("who", "lines", who=keys("name", name=TEXT), lines={"items": keys("sku", sku=TEXT)})
    relaxed = without_required(form)
    assert said(relaxed, {"who": {}}) == []
    problems = output_problems(relaxed, {"who": {"name": 1}, "lines": [{}]})
    assert [each.path for each in problems] == [("who", "name"), ("lines", 0, "sku")]
    assert form["required"] == ["who", "lines"]
    assert said(without_required({"oneOf": [keys("a"), keys("b")]}), {}) == []


def test_a_schema_that_asks_nothing_is_recognised():
    assert accepts_anything(keys(a={}))
    assert not any(map(accepts_anything, [keys("a"), keys(a=TEXT), chain(1, lambda link: link, keys("a"))]))
