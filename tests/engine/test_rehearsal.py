import pytest

from stepwell.core.errors import format_path
from stepwell.core.shapes import try_parse
from stepwell.engine.document.compiler import compile_workflow
from stepwell.engine.rehearsal.runner import rehearse
from stepwell.engine.rehearsal.script import Case
from tests.support.graphs import list_document

NAME = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
RULE = {"says": "It is named", "kind": "mentioned-in", "path": ["this", "name"], "in": ["record", "title"]}
TASK = {
    "assignees": {"starter": True},
    "actions": [{"id": "yes", "label": "Y"}, {"id": "redo", "label": "R"}],
}
STEPS = [
    {"id": "draft", "kind": "ask", "config": {"name": "ai", "input": {"do": "Name it.", "submit": NAME}}},
    {"id": "gate", "kind": "check", "config": {"subject": "draft", "rules": [RULE]}},
    {"id": "approve", "kind": "human", "config": TASK, "timeout": "P1D"},
    {"id": "pause", "kind": "wait", "config": {"for": "PT1H"}},
    {"id": "send", "kind": "ask", "config": {"name": "tool:mail", "input": {}}},
    {
        "id": "file",
        "kind": "ask",
        "config": {"name": "agent:clerk", "input": {"do": "File.", "submit": NAME}},
    },
    {"id": "late", "kind": "end", "config": {"outcome": "Late"}},
    {"id": "unsent", "kind": "end", "config": {"outcome": "Unsent"}},
]
EDGES = [
    {"from": "draft", "to": "gate", "kind": "always"},
    {"from": "gate", "to": "approve", "kind": "always"},
    {"from": "approve", "to": "draft", "kind": "action", "action": "redo"},
    {"from": "approve", "to": "pause", "kind": "action", "action": "yes"},
    {"from": "approve", "to": "late", "kind": "timeout"},
    {"from": "pause", "to": "send", "kind": "always"},
    {"from": "send", "to": "file", "kind": "always"},
    {"from": "send", "to": "unsent", "kind": "error"},
]
DOCUMENT = {
    "id": "workflow:all-kinds",
    "job": "Use every kind of step",
    "input_schema": {"type": "object", "properties": {"size": {"type": "number"}}},
    "subject": {"entity": "note"},
    "definition": {"steps": STEPS, "edges": EDGES},
}
DRAFT = {"step": "draft", "output": {"name": "bees"}}
INVENTED = {"step": "draft", "output": {"name": "wasps"}}
TO_SEND = [DRAFT, {"step": "approve", "output": {"_action": "yes"}}, {"step": "pause", "time_passes": True}]
TO_FILE = [*TO_SEND, {"step": "send", "output": {}}]


def faults(answers, **more):
    case, problems = try_parse(
        Case, {"name": "it", "record": {"title": "On bees"}, "answers": answers, **more}
    )
    problems = problems or rehearse(compile_workflow(DOCUMENT), case)
    return [(format_path(problem.path), problem.message) for problem in problems]


@pytest.mark.parametrize(
    ("answers", "expect"),
    [
        ([*TO_FILE, {"step": "file", "output": {"name": "x"}}], {"outcome": None}),
        ([*TO_FILE, {"step": "file", "cannot_do": "down"}], {"open": ["file"]}),
        ([*TO_SEND, {"step": "send", "cannot_do": "down"}], {"outcome": "Unsent"}),
        ([DRAFT, {"step": "approve", "time_passes": True}], {"outcome": "Late"}),
        ([DRAFT, {"step": "approve", "output": {"_action": "redo"}}, DRAFT], {"open": ["approve"]}),
        ([{"step": "draft", "cannot_do": "no idea"}], {"status": "failed"}),
        ([INVENTED | {"refused_by": "It is named"}], {"open": ["draft"]}),
        ([{"step": "draft", "output": {}, "refused_by": ["schema"]}], {"status": "running"}),
    ],
)
def test_every_kind_of_step_can_be_scripted(answers, expect):
    assert faults(answers, expect=expect) == []


@pytest.mark.parametrize(
    ("answers", "more", "where", "what"),
    [
        ([INVENTED], {}, "answers[0].output.name", '"wasps" does not occur'),
        ([DRAFT | {"refused_by": "It is named"}], {}, "answers[0].refused_by", "was admitted"),
        ([INVENTED | {"refused_by": "schema"}], {}, "answers[0].refused_by", 'only by "It is named"'),
        ([INVENTED | {"refused_by": "It is nmaed"}], {}, "answers[0].refused_by", 'mean "It is named"'),
        ([DRAFT | {"step": "darft"}], {}, "answers[0].step", 'mean "draft"'),
        ([DRAFT, DRAFT], {}, "answers[1].step", "waiting for approve"),
        ([{"step": "draft"}], {}, "answers[0]", "exactly one"),
        ([{"step": "draft", "time_passes": True}], {}, "answers[0].time_passes", "no timeout"),
        ([DRAFT, {"step": "approve", "cannot_do": "no"}], {}, "answers[1].cannot_do", "_action"),
        ([*TO_SEND[:2], {"step": "pause", "output": {}}], {}, "answers[2]", "time_passes"),
        ([DRAFT], {}, "expect.status", "expected completed"),
        ([DRAFT], {"expect": {"open": ["draft"]}}, "expect.open", "waiting for approve"),
        (
            [DRAFT, {"step": "approve", "time_passes": True}],
            {"expect": {"outcome": "x"}},
            "expect.outcome",
            "Late",
        ),
        ([], {"input": {"size": "big"}}, "input.size", "number"),
        ([], {"record": None}, "record", "is required"),
        ([], {"expcet": {}}, "expcet", 'mean "expect"'),
    ],
)
def test_a_departure_from_the_script_is_placed_and_explained(answers, more, where, what):
    [(path, message)] = faults(answers, **more)
    assert path == where
    assert what in message


@pytest.mark.parametrize(
    ("answers", "fault"),
    [
        ([{"verdicts": {"Tested": {"exit_code": 0}}}], None),
        (
            [
                {"verdicts": {"Tested": {"exit_code": 1}}, "refused_by": "Tested"},
                {"verdicts": {"Tested": True}},
            ],
            None,
        ),
        ([{"verdicts": {"Tested": True, "Judged": False}}], "the judge says"),
        ([{"verdicts": {"Tested": True, "Judged": {}}}], "true or false"),
        ([{"verdicts": {"Testd": True}}], 'Did you mean "Tested"'),
        ([{}], 'needs a verdict on "Tested"'),
        ([{"verdicts": {"Tested": False}, "refused_by": "Tested"}] * 2, "its checks refused 2 tries"),
    ],
)
def test_a_script_gives_the_verdicts(answers, fault):
    checks = [
        {"says": "Tested", "kind": "tested", "tool_id": "tool:tests", "expr": "result.exit_code == 0"},
        {"says": "Judged", "kind": "judged", "show": {"go": {"from": ["this", "go"]}}, "optional": True},
    ]
    workflow = compile_workflow(list_document({"id": "a", "checks": checks, "max_tries": 2}))
    case = {"name": "n", "answers": [{"step": "a", "output": {"go": 1}, **each} for each in answers]}
    found = rehearse(workflow, Case.model_validate(case))
    assert [fault in each.message for each in found] == ([True] if fault else [])
