import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.executors.replies import json_in


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff {"a": 1}\r\n',
        'Sure! Here it is: {"a": 1}. Use {} for none.',
        'For {name}, like {"a": 0}:\n```json\n{"a": 1}\n```\nNot {"a": 2}.',
        '```\r\n{"a": 1}\r\n```',
        '```json\n{"a": 1}',
        '```json {"a": 1} ```',
        '<think>Perhaps\n```\n{"a": 0}\n```\n</think>{"a": 1}',
        'Perhaps ```json\n{"a": 0}\n``` or {"a": </think>{"a": 1}',
        'Sure. <thinking>\n```\n{"a": 0}\n```\n</thinking> Hm. <think>\n```\n{"a": 2}\n```\n</think>{"a": 1}',
        '{"a": 1}\n<reasoning>I first had {"a": 0}</reasoning>',
        '<think>I end with </think>, so\n```\n{"a": 0}\n```\n</think>{"a": 1}',
        '<|channel|>analysis<|message|>\n```\n{"a": 0}\n```\n<|end|><|channel|>final<|message|>{"a": 1}',
        'Thinking...\n```\n{"a": 0}\n```\n...done thinking.\n\n{"a": 1}',
        '{"level": "info"}\n{"a": 1}\n',
        'The shape is {"a": <number>}, so {"a": 1}',
    ],
)
def test_the_answer_is_found(text):
    assert json_in(text) == {"a": 1}


@pytest.mark.parametrize(
    "text",
    [
        '<think>{"a": 0}</think>',
        '<think>{"a": 0}</think>I cannot tell.',
        'Perhaps {"a": 0}</think>',
        '<think>Perhaps {"a": 0}',
        '{"a": 0} <think>No, wait',
        '<think>Hm.</think><think>{"a": 0}',
        '<think><reflection>Hm.</reflection>{"a": 0}',
        '[THINK]{"a": 0}',
        '◁think▷{"a": 0}◁/think▷',
        '<seed:think>{"a": 0}</seed:think>',
        '<|channel|>analysis<|message|>{"a": 0}<|end|>',
    ],
)
def test_a_draft_inside_reasoning_is_never_the_answer(text):
    assert json_in(text) is None


@pytest.mark.parametrize("around", ["%s", "[info] Found 2\n%s\n", "```json\n%s\n```"])
def test_a_list_is_taken_whole(around):
    assert json_in(around % '[\n {"a": 1}, {"a": 2}]') == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    "text",
    ["", "No.", '{"items": [{"a": 1}, {"a"', '{"x": oops, "y": {"a": 1}}', '[{"a": 1}, {"a": 2}, {"a"'],
)
def test_a_part_of_a_broken_answer_is_not_taken_for_it(text):
    assert json_in(text) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ['{"a":', '{"a"}', '{"', "```\n", "[", "[ ", '[{"', "<think>", "<think></think>", "</think>"]
)
def test_a_huge_reply_with_no_answer_has_none(piece):
    assert json_in(piece * 200_000) is None


@given(
    st.dictionaries(st.text(), st.text() | st.sampled_from(["```", "}", "</think>", "<think>"]), min_size=1)
)
def test_any_object_survives_a_fence(value):
    assert json_in(f"Here:\n```json\n{json.dumps(value, indent=2)}\n```\nDone.") == value
