"""Holds the catalogues to the source. `python -m tests.translations` updates them."""

import ast
import re
from collections import defaultdict

import pytest

from tests.translations import (
    BEHIND_NO_PAGE,
    declarations,
    entries,
    forms,
    modules,
    name_of,
    page_texts,
    places,
    wanted,
)

# Which argument of each is shown to a person.
MESSAGE_AT = {"Refusal": 1, "Problem": 1, "Ambiguity": 1, "ValueError": 0, "InvalidInput": 0, "verbatim": 0}
MESSAGE_AT |= {"Doubt": 1, "ExpressionError": 0, "Mismatch": 0}


def test_texts_are_found_in_templates_and_in_python():
    assert {(None, "Sign in to Stepwell"), (None, "You are signed out.")} <= page_texts()
    assert wanted()["shape.required", "is required"] == "shape"


def test_everything_that_a_page_can_show_has_its_vietnamese():
    done = {key for key, entry in entries("vi").items() if all(forms(entry.string)) and not entry.fuzzy}
    assert wanted().keys() - done == set()


def test_no_entry_is_unused():
    assert entries("vi").keys() - wanted().keys() == set()
    assert {code for _, code in entries("en")} - {each.code for each in declarations()} == set()


def test_a_translation_has_the_parameters_of_its_english():
    assert [key for key, entry in entries("vi").items() if places(entry.string) != places(entry.id)] == []


def test_a_message_is_given_every_parameter_that_its_wordings_name():
    reworded = {code: places(entry.string) for (_, code), entry in entries("en").items()}
    for each in declarations():
        counted = set() if isinstance(each.english, str) else {"count"}
        assert places(each.english) | reworded.get(each.code, set()) | counted <= each.params, each


def test_a_code_names_its_area_and_has_one_english():
    english = defaultdict(set)
    for each in declarations():
        assert re.fullmatch(r"[a-z]+(\.[a-z0-9_]+)+", each.code), each
        english[each.code].add(each.english)
    assert {code: texts for code, texts in english.items() if len(texts) > 1} == {}


def is_bare(node, assigned):
    match node:
        case ast.JoinedStr() | ast.Constant(value=str()):
            return True
        case ast.Name(id=name):
            return any(is_bare(value, {}) for value in assigned.get(name, ()))
        case ast.IfExp(body=one, orelse=other) | ast.BinOp(left=one, right=other):
            return is_bare(one, assigned) or is_bare(other, assigned)
        case ast.Call(func=ast.Attribute(value=text)):
            return is_bare(text, assigned)
    return False


def bare_strings(tree):
    """The lines that give a string, or a variable that is set to one, where a Message belongs."""
    assigned, given = defaultdict(list), []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                assigned[name].append(value)
            case ast.Call() if (at := MESSAGE_AT.get(name_of(node))) is not None:
                given += node.args[at : at + 1]
    return [node.lineno for node in given if is_bare(node, assigned)]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ('Refusal("CONFLICT", f"No {name}.".strip())', [1]),
        ('advice = "No." if a else b\nProblem((), advice)', [2]),
        ('Problem((), verbatim("No."))', [1]),
        ('advice = Message("a.b", "No.")\nProblem((), advice)', []),
    ],
)
def test_bare_strings_are_recognised(source, lines):
    assert bare_strings(ast.parse(source)) == lines


def test_nothing_that_a_page_can_show_is_made_from_a_bare_string():
    files = [file for file in modules() if not file.startswith(BEHIND_NO_PAGE)]
    assert [f"{file}:{line}" for file in files for line in bare_strings(modules()[file])] == []
