import operator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import pytest
from cel_expr_python import cel
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.cel.evaluation import Frame, build
from stepwell.cel.syntax import ExpressionError, parse
from stepwell.cel.values import MOST_STEPS
from stepwell.engine.document.linter import lint
from stepwell.engine.evidence.rules1 import RULES_1
from stepwell.engine.values.expressions import CEL

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def keys(**properties):
    return {"type": "object", "properties": properties}


ORDER = keys(
    qty={"type": "integer"},
    total=NUMBER,
    name=TEXT,
    note={"type": ["string", "null"]},
    due=TEXT,
    paid={"type": "boolean"},
    lines={"type": "array", "items": keys(sku=TEXT, price=NUMBER)},
)
SCHEMAS = {"this": ORDER, "steps": {"review": keys(ok={}), "second-look": keys(ok={})}}
LINES = [{"sku": "a", "price": 0.1}, {"sku": "b", "price": 0.2}]
SCOPE = {
    "this": {"qty": 3, "total": 6000, "name": "Đề xuất", "note": None, "due": "2030-01-31", "lines": LINES},
    "steps": {"second-look": {"ok": True}},
}


@pytest.mark.parametrize(
    "source",
    [
        "this.total > 5000 && this.qty == 3 && this.qty in [1, 3]",
        "type(this.qty) == double && this.qty / 2.0 == 1.5 && 3 / 2 == 1",
        "int(this.qty) % 2 == 1 && size(this.lines) < this.qty",
        "sum(this.lines.map(l, l.price)) == 0.3 && sum([]) == 0 && sum([1, 2.5]) == 3.5",
        "round(2.675, 2) == 2.68 && round(-0.5, 0) == -1 && round(1250, -2) == 1300",
        '!has(steps.review) && "second-look" in steps && steps["second-look"].ok',
        "has(this.note) && this.note == null && !has(this.paid)",
        "this.paid || true",
        'this.lines.filter(l, l.price > 0.1).map(l, l.sku) == ["b"] && this.lines[0].sku == "a"',
        "this.lines.exists_one(l, this.lines.all(m, m.price <= l.price))",
        "[[1], [2]].map(x, x.map(x, x + 1)) == [[2], [3]]",
        "[1, 2].map(x, [5].map(y, x * 2)) == [[2], [4]]",
        "3.0 * 1.1 == 3.3 && this.qty * 1.1 == 3.3 && 0.1 + 0.2 <= 0.3 && 1.1 - 1 == 0.1",
        "this.qty * 2 == 6 && this.qty / 2 == 1.5 && this.qty % 2 == 1 && -this.qty % 2 == -1",
        "this.qty * size(this.lines) == 6 && size(this.name) / size(this.lines) == 3",
        'string(1 / this.qty) == "0." + "3333333333333333333333333333333333"',
        'string(this.total * 1000) == "6000000" && string(this.lines[0].price * 10) == "1"',
        'string(1e21) == "1000000000000000000000" && string(-0.0) == "0" && string(1e-7) == "0.0000001"',
        'double("1234567890123456789") != double("1234567890123456788") && double("0.1") * 3 == 0.3',
        "1e300 + 1e-300 > 1e300 && int(-2.9) == -2 && !(double('nan') < 1)",
        '"900.00" < "10000.00" && "-5" < "-4.5" && "10a" < "9a" && "2030-01-31" < "2030-10-01"',
        'double("1234567890123456.78") != double("1234567890123456.79")',
        'mentions("Pay 6,000.00 now", this.total) && !mentions("16000", this.total) && mentions("a 2", 2)',
        'mentions("ĐỀ  XUẤT mua", this.name) && !mentions("unable", "able") && !mentions("a", " ")',
        'size(this.name) == 7 && this.name.startsWith("Đề") && this.due.matches("^\\\\d{4}-")',
        'timestamp(this.due + "T00:00:00Z") + duration("24h") == timestamp("2030-02-01T07:00:00+07:00")',
        'timestamp("2030-01-31T20:00:00Z").getDate("Asia/Ho_Chi_Minh") == 1',
    ],
)
def test_what_holds(source):
    assert CEL.faults(source, SCHEMAS) == []
    assert CEL.holds(source, SCOPE) is True
    assert CEL.holds(f"!({source})", SCOPE) is False


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("this.qty", "must be true or false, but gave double"),
        ("this.note", "must be true or false, but gave null"),
        ("this.paid", "Test for it first with has(this.paid)"),
        ("steps.review.ok", "Test for it first with has(steps.review)"),
        ("this.note.x == 1", "this.note is null"),
        ("this.lines[2].price > 0", "this.lines has no item [2]: its size is 2"),
        ("this.name && true", "&& needs true or false"),
        ("sum(this.lines) > 0", "sum takes a list of numbers"),
        ("1 / (size(this.lines) - 2) > 0", "divided by zero"),
        ("1 / (this.qty - 3) > 0.2", "divided by zero"),
        ("this.qty % 0 == 0", "divided by zero"),
        ("9223372036854775807 + 1 > 0", "overflowed"),
        ("timestamp(this.due) > timestamp(0)", 'add + "T00:00:00Z"'),
        ("record.a", "record has no value here"),
    ],
)
def test_anything_but_true_or_false_is_an_error_with_its_cause(source, words):
    with pytest.raises(ExpressionError) as raised:
        CEL.holds(source, SCOPE)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("this.name * 2 > 4", "* cannot be applied to string and int"),
        ("has(this.paid) && this.name * 2 > 4", "* cannot be applied to string and int"),
        ("mentions(this.lines, 2)", "mentions cannot be applied to list and int"),
        ("this.qyt > 1", 'Did you mean "qty"?'),
        ("has(this.qyt)", 'Did you mean "qty"?'),
        ("this.lines.filter(l, l.price > 0).all(m, m.skuu != '')", 'Did you mean "sku"?'),
        ("steps.first-look.ok", 'is written ["first-look"]'),
        ("thsi.paid", 'Did you mean "this"?'),
        ("this.name == open", "Text goes in quotes"),
        ("this.qty", "must be true or false"),
        ('this.qty == "3"', "never equal"),
        ("this.lines.length > 0", "Use size(list)"),
        ("len(this.lines) > 0", "Use size(x)"),
        ("sum(this.lines) > 0", "list.map(x, x.key)"),
        ("round(this.total) > 0", "round(number, places)"),
        ('"a" in this.name', "text.contains(part)"),
        ("this.paid and true", "line 1, column 11"),
        ('this.name.matches("(?=a)")', "a lookaround"),
        ('this.name.matches("(a{999}){999}")', "limit of 10,000 places"),
        ("(" * 1900 + "true" + ")" * 1900, "limit of 32 levels"),
        ("1" + "+1" * 1900 + " > 0", "limit of 32 levels"),
        ("this" + ".a" * 1900, "limit of 32 levels"),
        ("true" + " || true" * 500, "limit of 4,000 characters"),
    ],
    ids=lambda each: each[:30],
)
def test_a_save_refuses_what_could_never_work_and_says_how_to_mend_it(source, words):
    check = {"says": "It adds up", "kind": "expr", "expr": source}
    step = {"id": "one", "do": "Do it.", "submit": ORDER, "checks": [check]}
    (fault,) = lint({"id": "workflow:w", "job": "Try an expression", "steps": [step]}).problems
    assert fault.path == ("steps", 0, "checks", 0, "expr")
    assert words in fault.message


def test_ids_of_19_digits_stay_apart():
    ids = [1234567890123456789, 1234567890123456788]
    scope = {"this": {"ids": ids, "many": [ids[0], *range(20)], "other": [ids[1]]}}
    assert CEL.holds("this.ids[0] != this.ids[1] && this.ids[0] - this.ids[1] == 1", scope)
    assert CEL.holds("this.ids[0] == 1234567890123456789 && int(this.ids[1]) == 1234567890123456788", scope)
    assert CEL.holds('string(this.ids[0]) == "1234567890123456789" && this.ids[0] in this.many', scope)
    assert not CEL.holds(
        "this.ids[1] in this.many || this.ids[0] in this.other || [this.ids[0]] == this.other", scope
    )


@settings(max_examples=300, derandomize=True, deadline=None)
@given(*[st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**30), 10**30)] * 2)
def test_arithmetic_is_that_of_the_decimals_as_written(left, right):
    for sign, apply in {"+": operator.add, "-": operator.sub, "*": operator.mul}.items():
        result = build(parse(f"this[0] {sign} this[1]"), CEL.declared)(Frame({"this": [left, right]}))
        assert Fraction(result) == apply(Fraction(repr(left)), Fraction(repr(right)))


def test_rules_1_ordered_numbers_in_text_by_the_alphabet():
    assert RULES_1.cel.holds('"10000.00" < "900.00" && 1.0 / 0.0 > 1.0', {})


def test_a_long_list_holds_what_a_short_one_would():
    scope = {"this": [None, True, ["a"], "b", *range(2, 30)]}
    assert CEL.holds('2 in this && 3.0 in this && "b" in this && null in this && ["a"] in this', scope)
    assert not CEL.holds('1 in this || "a" in this || "2" in this', scope)


def test_any_key_may_be_read_where_none_is_declared():
    assert CEL.faults("this.a.b[0].c > 1", {"this": {"type": "object"}}) == []


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("record.a > 1 && has(steps.x)", {("record", "a"), ("steps", "x")}),
        ('record["a"] == "record.b"', {("record", "a")}),
        ("records.all(r, r.a > 0)", {("records", "*", "a")}),
        ("records.filter(r, r.a).exists(s, s.b)", {("records", "*", "a"), ("records", "*", "b")}),
        ("record[input.key] == 1", {("record", "*"), ("input", "key")}),
        ("[record].all(r, r.a)", {("record",), ("record", "a")}),
        ("[1].all(record, record > 0)", set()),
    ],
)
def test_the_paths_that_it_reads(source, paths):
    assert set(CEL.reads(source)) == paths


@pytest.mark.parametrize(
    "source",
    [
        "this.all(l, l.price > 0)",
        "round(sum(this.map(l, l.price * l.price)), 2) > 0",
        "size(this.filter(l, l.sku.matches('^S-[0-9]+$'))) == size(this)",
        "this.all(l, l.sku in this.map(m, m.sku))",
        "this.all(l, l.price <= sum(this.map(m, m.price)))",
    ],
)
def test_ten_times_the_values_take_ten_times_the_steps_and_stay_well_inside_the_limit(source):
    def steps(count):
        frame = Frame({"this": [{"sku": f"S-{at}", "price": at + 0.5} for at in range(count)]})
        assert build(parse(source), CEL.declared)(frame) is True
        return MOST_STEPS - frame.left

    assert steps(10_000) <= min(10.1 * steps(1000), MOST_STEPS / 10)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("this.all(a, this.all(b, a + b >= 0.0)) || true", marks=pytest.mark.slow),
        "this.exists(a, this.exists(b, b.x))",
        'size(["aaaaaaaa"]' + ".map(x, x + x + x + x)" * 20 + ") > 0",
        "size([this]" + ".map(x, x + x + x + x)" * 20 + ") > 0",
        pytest.param(" == ".join(["[1]" + ".map(x, [x, x, x, x])" * 20] * 2), marks=pytest.mark.slow),
        pytest.param(
            "this.all(a, !mentions('" + "word " * 700 + "' + string(a), 'x'))", marks=pytest.mark.slow
        ),
        "this.all(a, !'x'.matches('a{900}' + string(a)))",
    ],
    ids=range(7),
)
def test_a_costly_expression_is_stopped(source):
    with pytest.raises(ExpressionError, match="limit of 5,000,000 steps"):
        CEL.holds(source, {"this": list(range(10_000))})


ATOMS = ["0", "2", "-7", "2.5", "0.0", "3u", '"ab"', '""', "true", "false", "null", "[]", "x", "this.n"]
ATOMS += ["this.list", "this.absent", "this", 'duration("90m")', 'timestamp("2030-01-31T09:30:00Z")']
FORMS = [f"(A {sign} B)" for sign in ("+", "-", "*", "/", "%", "==", "!=", "<", ">=", "&&", "||", "in")]
FORMS += [f"{name}(A)" for name in ("size", "int", "uint", "double", "string", "!", "-")]
FORMS += [f"[A, 2].{macro}(x, B)" for macro in ("all", "exists", "exists_one", "map", "filter")]
FORMS += ["(A ? B : 2)", "[A, B]", "[A][B]", "(A).contains(B)", "(A).getHours()", 'has({"k": A}.k)']
SOURCES = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(
        lambda form, a, b: form.translate({ord("A"): a, ord("B"): b}), st.sampled_from(FORMS), inner, inner
    ),
    max_leaves=5,
)
LIBRARY = cel.NewEnv(variables={"this": cel.Type.DYN})


def plain(value):
    if isinstance(value, list | dict):
        return list(map(plain, value)) if isinstance(value, list) else {k: plain(v) for k, v in value.items()}
    return float(value) if isinstance(value, Decimal) else value


@settings(max_examples=500, derandomize=True, deadline=None)
@given(SOURCES)
def test_the_evaluator_agrees_with_the_reference_one_when_doubles_are_binary(inner):
    source, data = f"[1].map(x, {inner})", {"this": {"n": 2.0, "list": [1.0, "ab"]}}
    result = LIBRARY.compile(source, disable_check=True).eval(data=data)
    expected = "error" if result.type() == cel.Type.ERROR else result.plain_value()
    declared = RULES_1.cel.declared
    try:
        actual = plain(build(parse(source), declared)(Frame(data, declared.read)))
    except ExpressionError:
        actual = "error"
    assert actual == expected or repr(actual) == repr(expected)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(SOURCES)
def test_no_value_makes_the_evaluator_crash(inner):
    for odd in ("double('nan')", "double('inf')", "1e308 * 1e308"):
        with suppress(ExpressionError):
            assert CEL.holds(f"size([{odd}].map(x, {inner})) == 1", {"this": {"n": 2, "list": [1.5, "ab"]}})
