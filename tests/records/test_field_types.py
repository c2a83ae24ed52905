"""Only `records/types/` and the widgets know one field type from another."""

import ast

import pytest
from jinja2 import Environment, nodes

from stepwell.records.types import registry
from stepwell.records.types.base import FieldType
from stepwell.records.types.registry import TYPES
from stepwell.web.templating import ENVIRONMENT
from stepwell.web.widgets import WIDGETS
from tests.translations import SOURCE, modules

HOMES = ("records/types/", "web/widgets.py", "web/templates/widgets.html")
# Other code has kinds of the same names, such as JSON Schema's `integer`, so it is held only to these.
UNMISTAKABLE = {"long_text", "reference", "datetime"}
NEAR_RECORDS = (
    *(
        "records/",
        "dashboards/",
        "triggers/",
        "workflows/",
        "batches/",
        "cli/records.py",
        "executors/record_",
    ),
    *("web/pages/records/", "web/pages/dashboards.py", "web/record_fields.py", "web/charts.py"),
    *("web/templates/records/", "web/templates/dashboards/"),
)
# The option `--decimal` of an import.
NAMESAKES = {"web/templates/records/import.html": {"decimal"}, "web/markdown.py": {"reference"}}
CLASSES = {each.__name__ for kind in TYPES.values() for each in type(kind).__mro__[:-2]}


def python_tests(tree):
    """The strings that a module compares with, matches, lists or looks up in a table of its own."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left=left, comparators=others):
                parts = [left, *others]
            case ast.MatchValue(value=value):
                parts = [value]
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
                pass
            case ast.Dict(keys=keys) if sum(getattr(key, "value", None) in TYPES for key in keys) > 1:
                parts = keys
            case ast.Subscript(value=ast.Name(id="TYPES" | "WIDGETS"), slice=key):
                parts = [key]
            case _:
                continue
        yield from (each.value for each in parts if isinstance(each, ast.Constant))


def template_tests(source):
    for node in Environment().parse(source).find_all((nodes.Compare, nodes.Dict, nodes.Filter)):
        if isinstance(node, nodes.Compare):
            operands = [node.expr, *(each.expr for each in node.ops)]
            parts = [item for each in operands for item in getattr(each, "items", [each])]
        else:
            parts = [pair.key for pair in node.items] if isinstance(node, nodes.Dict) else node.args
        yield from (each.value for each in parts if isinstance(each, nodes.Const))


@pytest.mark.parametrize(
    "source",
    [
        'field.type.name == "date"',
        'TIMES = ("date", "datetime")',
        'match kind:\n case "date": pass',
        '{"date": 1, "url": 2}[kind]',
        'field.type is TYPES["date"]',
        '{% if field.type in ("json", "date") %}{% endif %}',
        '{{ {"date": 1}.get(field.type) }}',
        '{{ fields | selectattr("type", "eq", "date") }}',
    ],
)
def test_the_scan_sees_a_branch(source):
    assert "date" in (
        template_tests(source) if source[:2] in ("{%", "{{") else python_tests(ast.parse(source))
    )


@pytest.mark.slow
def test_nothing_else_branches_on_the_name_of_a_type():
    tested = {file: python_tests(tree) for file, tree in modules().items()} | {
        path.relative_to(SOURCE).as_posix(): template_tests(path.read_text("utf-8"))
        for path in SOURCE.rglob("*.html")
    }
    found = {
        file: set(strings) & (TYPES.keys() if file.startswith(NEAR_RECORDS) else UNMISTAKABLE)
        for file, strings in tested.items()
        if not file.startswith(HOMES)
    }
    assert {file: names for file, names in found.items() if names} == NAMESAKES


@pytest.mark.slow
def test_nothing_else_imports_the_class_of_a_type_or_a_widget():
    classes = CLASSES | {type(each).__name__ for each in WIDGETS.values()}
    assert [
        (file, alias.name)
        for file, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and not file.startswith(HOMES)
        if node.module.startswith(("stepwell.records.types", "stepwell.web.widgets"))
        for alias in node.names
        if alias.name in classes
    ] == []


def test_no_type_takes_anothers_name():
    assert list(TYPES) == [each.name for each in registry._CLASSES]


def test_every_type_has_a_widget_with_its_macros_and_operators_that_the_type_has():
    assert WIDGETS.keys() == TYPES.keys()
    source, _, _ = ENVIRONMENT.loader.get_source(ENVIRONMENT, "widgets.html")
    macros = {each.name for each in ENVIRONMENT.parse(source).find_all(nodes.Macro)}
    for name, widget in WIDGETS.items():
        assert {widget.display, widget.control} <= macros
        assert set(widget.operators) <= set(TYPES[name].operators), name


@pytest.mark.parametrize("name", TYPES)
def test_a_type_has_the_optional_methods_of_what_it_claims_and_no_others(name):
    kind = TYPES[name]
    claims = dict.fromkeys(("local_day", "between", "deadline"), "time" in kind.uses)
    claims |= {"average": "sum" in kind.uses, "in_zone": kind.zoned, "parse": name != "reference"}
    assert {each: getattr(type(kind), each) is not getattr(FieldType, each) for each in claims} == claims
