"""A refusal shows a person or an agent only their own answer, and what their step showed them."""

import pytest

from tests.support.graphs import graph_document, start
from tests.support.steps import save_agent

SECRET = "the ceiling is 7351 euros"
INPUT = {"open": "We ship on Monday at noon.", "secret": SECRET, "list": [SECRET], "map": {"k": SECRET}}
FORM = {"type": "object", "properties": {"text": {"type": "string"}}}
TEXT = ["this", "text"]
RULES = [
    {"kind": "subset-of", "path": TEXT, "of": ["input", "list"]},
    {"kind": "subset-of", "path": ["input", "list"], "of": TEXT},
    {"kind": "covers", "path": TEXT, "of": ["input", "list", "*"]},
    {"kind": "mentioned-in", "path": TEXT, "in": [["input", "open"], ["input", "secret"]]},
    {"kind": "mentioned-in", "path": ["input", "secret"], "in": TEXT},
    {"kind": "excludes-words", "path": ["input", "secret"], "words": ["7351"]},
    {"kind": "distinct-at-least", "path": ["input", "twice"], "count": 2},
    {"kind": "exists", "path": ["input", "secret"], "catalog": "tool"},
    {"kind": "expr", "expr": "this.text == input.secret"},
    {"kind": "expr", "expr": "int(input.map[size(this.text) > 0 ? 'k' : '']) > 0"},
]
ANSWER = {"text": "the ceiling is 9999 euros"}


def bound(*keys):
    return {key: {"$kind": "binding", "values": ["input", key]} for key in keys}


def doer(kind, *shown):
    if kind == "human":
        config = {"assignees": {"starter": True}, "form": FORM, "show": bound(*shown)}
        return {"id": "do", "kind": "human", "config": config}
    name = "ai" if kind == "ai" else "agent:clerk"
    return {
        "id": "do",
        "kind": "ask",
        "config": {"name": name, "input": {"do": "Go.", "submit": FORM, **bound(*shown)}},
    }


def told(world, kind, shown, rules, *, later=False, answer=ANSWER, **gate):
    """What the doer hears of a failed check: in a refusal, or in the feedback of the next round."""
    save_agent(world, workers={"roles": ["admin"]})
    ann = world.person("ann", "admin")
    rules = [{"says": f"Rule {index}", **rule} for index, rule in enumerate(rules)]
    steps = [
        doer(kind, *shown),
        {"id": "check", "kind": "check", "config": {"subject": "do", "rules": rules}, **gate},
    ]
    edges = [("do", "check", "always"), *[("check", "do", "failed")] * later]
    document = graph_document(steps, edges, input_schema={"type": "object"})
    run = start(ann, document, input=INPUT | {"twice": [SECRET, SECRET]})
    if kind == "agent":
        worker = world.service("worker", "admin")
        job = worker.call("take_job", agent_id="clerk")
        finished = worker.call("finish_job", job_id=job["job_id"], output=answer)
        return str([finished, worker.call("take_job", agent_id="clerk")])
    operation, arguments = {
        "ai": ("submit_workflow_step", {"run_id": run["run_id"], "step_id": "do", "output": answer}),
        "human": ("submit_task", {"record_id": run["step"]["task_id"], "payload": answer}),
    }[kind]
    if not later:
        return ann.refused(operation, **arguments).message
    ann.call(operation, **arguments)
    step = ann.call("read_workflow_run", run_id=run["run_id"])["step"]
    return str((ann.call("get_task", record_id=step["task_id"]) if step["task_id"] else step)["feedback"])


@pytest.mark.parametrize("later", [False, True], ids=["gate", "sent back"])
@pytest.mark.parametrize("kind", ["human", "agent"])
def test_of_other_values_they_hear_only_what_the_check_says(lite, kind, later):
    said = told(lite, kind, ["open"], RULES, later=later)
    assert all(f'fails the check "Rule {index}"' in said.replace("\\", "") for index in range(len(RULES)))
    assert SECRET not in said and "7351 euros" not in said and '"7351" (at' not in said


@pytest.mark.parametrize("later", [False, True], ids=["gate", "sent back"])
def test_the_starter_hears_all(lite, later):
    assert told(lite, "ai", [], RULES, later=later).count("7351") >= len(RULES)


def test_a_person_hears_of_what_the_step_showed(lite):
    assert told(lite, "human", [*INPUT, "twice"], RULES).count("7351") >= len(RULES)


def test_the_nearest_passage_comes_from_the_text_that_was_shown(lite):
    said = told(lite, "human", ["open"], [RULES[3]], answer={"text": "We ship on Friday"})
    assert 'in input.open, is "We ship on Monday"' in said


def test_a_gates_condition_that_fails_shows_no_hidden_value(lite):
    said = told(lite, "human", [], [RULES[0]], **{"if": "int(input.secret) > 0"})
    assert "cannot be evaluated" in said and "7351" not in said
