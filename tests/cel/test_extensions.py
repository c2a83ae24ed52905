import json
from itertools import product

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from stepwell.cel.evaluation import Frame
from stepwell.cel.syntax import ExpressionError
from stepwell.engine.values.expressions import CEL

LIBRARY = cel.NewEnv(extensions=[ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()])
TEXTS = ['""', '"a"', '"aXa,É,,b"', r'" \u00a0a\u200b \u3000\n"', r'"\u001fa"']
PARTS, COUNTS = ['""', '"a"', '","'], ["-1", "0", "1", "2", "9"]
LISTS = [
    "[]",
    "[2, 1.0, 1u, 2.5, 1]",
    '["b", "a", "b"]',
    "[[1], [[2], 3], [1.0], 4]",
    "[true, 1, null, null]",
]
FORMS = {
    "{}.{}()": [TEXTS, ["trim", "lowerAscii", "upperAscii"]],
    "{}.split({})": [TEXTS[1:], PARTS],
    "{}.split({}, {})": [TEXTS[1:], PARTS, COUNTS],
    "{}.replace({}, {})": [TEXTS, PARTS, PARTS],
    "{}.replace({}, '-', {})": [TEXTS, PARTS, COUNTS],
    "{}.substring({})": [TEXTS, COUNTS],
    "{}.substring({}, {})": [TEXTS[2:4], COUNTS, COUNTS],
    "{}.join({})": [LISTS, ["", '", "']],
    "{}.flatten({})": [LISTS, ["", *COUNTS]],
    "{}.distinct()": [[*LISTS, '[{"a": 1, "b": 2}, {"b": 2, "a": 1.0}, {"a": 2}]']],
    "{}.sortBy(x, {})": [["[]", "[3, 1, 2]", '["b", "a", "B"]', '[1, "a"]', "[[2], [1]]"], ["x"]],
    "math.{}({})": [["greatest", "least"], [*LISTS, "1", "1, 2.5", "3u, -1, 2.0", '1, "a"', ""]],
}


def value(source, **scope):
    return CEL.value(source, Frame(scope))


def outcome(evaluate, source):
    try:
        return evaluate(source)
    except (ExpressionError, RuntimeError):
        return "error"


def by_library(source):
    result = LIBRARY.compile(source, disable_check=True).eval()
    return "error" if result.type() == cel.Type.ERROR else result.plain_value()


@pytest.mark.parametrize("form", FORMS)
def test_results_are_those_of_the_reference_library(form):
    sources = [form.format(*args) for args in product(*FORMS[form])]
    assert {each: outcome(value, each) for each in sources} == {
        each: outcome(by_library, each) for each in sources
    }


LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "price": {"type": "number"}}}
SCHEMAS = {"input": {"type": "object", "properties": {"lines": {"type": "array", "items": LINE}}}}
LINES = [{"sku": "b-1", "price": 2}, {"sku": "a-2", "price": 0.1}, {"sku": "c-3", "price": 2}]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("input.lines.sortBy(l, -l.price).map(l, l.sku).join(' ')", "b-1 c-3 a-2"),
        ("input.lines.map(l, l.sku.split('-')).flatten()[1].upperAscii()", "1"),
        ("input.lines.map(l, l.price).distinct()", [2, 0.1]),
        ("math.least(input.lines.map(l, l.price)) * 3", 0.3),
        ("input.lines[0].sku.substring(input.lines[0].price) + 'abcde'.substring(4)", "1e"),
        ("input.lines.map(input, input.sku)[0] + string(size(input.lines))", "b-13"),
        # Here the library departs from the extension's description, or from CEL's implementation in Go.
        ("['a'.substring(0, 1), ''.split(''), ''.split(',')]", ["a", [], [""]]),
        ("['900.00', '10000.00', '-1'].sortBy(x, x)", ["-1", "900.00", "10000.00"]),
        ("[1].map(math, math.greatest(math, 2))", [2]),
        ("[9007199254740993, 6.0 / 2, 1.0 / 3, {'a': null}]", [9007199254740993, 3, 1 / 3, {"a": None}]),
        ("timestamp('2030-01-31T09:30:00.5+07:00') + duration('24h')", "2030-02-01T02:30:00.5Z"),
        (
            "['36h', '0s', '-90.5s', '48h', '10s'].map(d, duration(d))",
            ["P1DT12H", "PT0S", "-PT1M30.5S", "P2D", "PT10S"],
        ),
    ],
)
def test_values_leave_as_json(source, expected):
    assert CEL.faults(source, SCHEMAS, is_condition=False) == []
    assert json.dumps(value(source, input={"lines": LINES})) == json.dumps(expected)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("input.lines.join()", "join takes a list of strings, but each item is an object"),
        ("math.least(input.lines)", "takes a list of numbers"),
        ("input.lines.sortBy(l, l)", "which has no order"),
        ("input.lines.sortBy(l, l.prise)", 'Did you mean "price"?'),
        ("input.lines.sortBy(l, l.price)[0].skuu", 'Did you mean "sku"?'),
        ("input.lines.sortBy('price')", "list.sortBy(x, ...)"),
        ("'a'.split('b')[0] * 2", "cannot be applied to string and int"),
        ("'a'.replace('b', 1)", "cannot be applied to string, string and int"),
        ("'a'.replace('b')", "x.replace(y, z)"),
    ],
)
def test_what_could_never_work_is_found_without_data(source, words):
    [fault] = CEL.faults(source, SCHEMAS, is_condition=False)
    assert words in fault


def test_sorting_reads_its_key_and_what_is_taken_from_the_result():
    assert set(CEL.reads("records.sortBy(r, r.due)[0].name")) == {
        ("records", "*", "due"),
        ("records", "*", "name"),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "input.text.replace('a', input.text)",
        "input.text.split('').join(input.text)",
        "input.items.map(x, input.items).flatten()",
        "input.items.map(x, input.text)",
        "[input.items.map(x, input.text.split('a', x + 90000))].size()",
    ],
)
def test_a_result_past_the_limit_is_not_built(source):
    with pytest.raises(ExpressionError, match="limit of 5,000,000 steps"):
        value(source, input={"text": "a" * 100_000, "items": list(range(2300))})
