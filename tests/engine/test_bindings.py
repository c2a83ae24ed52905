from collections.abc import Mapping

import pytest

from stepwell.engine.values.bindings import compile_template, resolve

SCOPE = {"input": {"n": 0, "off": False, "none": None, "rows": [{"id": "a"}, {}, {"id": "b"}], "7": "key"}}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"from": ["input", "rows", "*", "id"]}, "a"),
        ({"all_from": ["input", "rows", "*", "id"]}, ["a", "b"]),
        ({"from": ["input", "rows"]}, SCOPE["input"]["rows"]),
        ({"from": ["input", "rows", 2, "id"]}, "b"),
        ({"from": ["input", "rows", -1, "id"]}, "b"),
        ({"from": ["input", "rows", 3]}, None),
        ({"from": ["input", 7]}, None),
        ({"from": ["input", "*"]}, None),
        ({"all_from": ["steps", "absent"]}, []),
        ({"a": {"from": ["input", "none"]}, "b": None}, {"b": None}),
        ([{"from": ["input", "n"]}, {"from": ["input", "x"]}, {"from": ["input", "off"]}], [0, False]),
        ({"$literal": {"from": ["input", "n"]}}, {"from": ["input", "n"]}),
        ({"from": "Hanoi"}, {"from": "Hanoi"}),
        ({"from": ["input"], "to": [{"from": ["input", "n"]}]}, {"from": ["input"], "to": [0]}),
    ],
)
def test_list_form(written, expected):
    assert resolve(compile_template(written, "list"), SCOPE) == expected


def test_graph_form():
    ids = {"$kind": "binding", "values": ["input", "rows", "*", "id"]}
    written = {
        "first": ids,
        "all": {**ids, "take": "all"},
        "data": {"from": ["input"]},
        "more": {**ids, "x": 1},
    }
    assert resolve(compile_template(written, "graph"), SCOPE) == {**written, "first": "a", "all": ["a", "b"]}


def test_only_what_a_path_names_is_read():
    read = []

    class Lazy(Mapping):
        __iter__ = __len__ = None

        def __getitem__(self, key):
            read.append(key)
            return self if key == "steps" else {"x": 1}

    assert resolve(compile_template({"from": ["steps", "a", "x"]}, "list"), Lazy()) == 1
    assert read == ["steps", "a"]
