"""What a run says of how far it was checked, which may be less than the truth and never more."""

import json

import pytest

from stepwell.cli.evidence import verify as verify_command
from stepwell.core.errors import Refusal
from stepwell.engine.evidence.verify import verify
from stepwell.runs.run import Run
from tests.compatibility.test_evidence import FIRST
from tests.executors.test_verdicts import JUDGED, PASS, TESTED, Desk, claim
from tests.support.graphs import check, graph_document
from tests.support.records import add, define, field
from tests.support.sites import reply
from tests.support.steps import busy, save_tool, settled, site, tool_step  # noqa: F401
from tests.tasks.test_evidence import forged

TEXT = "Water is wet."
INPUT = {"text": TEXT, "cap": 5, "none": [], "all": [TEXT]}
ANSWER = {"quote": TEXT, "total": 3, "quotes": [{"text": TEXT, "sure": False}], "empty": []}
STARTER = {"assignees": {"starter": True}, "form": {"type": "object"}}


def ai(step_id, *checks, **more):
    return {"id": step_id, "do": "Say.", "submit": {"type": "object"}, "checks": list(checks), **more}


def quoted(*sources, path=("this", "quote")):
    return {
        "says": "Quoted",
        "kind": "mentioned-in",
        "path": list(path),
        "in": [list(each) for each in sources],
    }


def expr(source, **more):
    return {"says": "Holds", "kind": "expr", "expr": source, **more}


def split(text):
    return tool_step("tool:text.split", {"text": text, "by": "line"}, id="split")


class Trial:
    """A run, whose assurance is the same wherever it is read."""

    def __init__(self, actor, *steps, record_id=None, **more):
        body = {"steps": list(steps)} if steps else {}
        actor.call("save_workflow", workflow={"id": "workflow:w", "job": "Say", "mcp": True, **body, **more})
        started = {"workflow_id": more.get("id", "workflow:w"), "input": INPUT, "record_id": record_id}
        self.actor, self.view = actor, actor.call("start_workflow", **started)

    def answer(self, *outputs):
        for output in outputs or [ANSWER]:
            named = {key: self.view["step"][key] for key in ("step_id", "round")}
            self.view = self.actor.call(
                "submit_workflow_step", run_id=self.view["run_id"], output=output, **named
            )
        return self

    def task(self):
        return self.actor.call("get_task", record_id=self.view["step"]["task_id"])

    def decide(self, payload, channel="web"):
        self.actor.via(channel).call("submit_task", record_id=self.view["step"]["task_id"], payload=payload)
        self.view = self.actor.call("read_workflow_run", run_id=self.view["run_id"])
        return self

    def evidence(self):
        return self.actor.call("get_evidence", run_id=self.view["run_id"])

    def __getitem__(self, step_id):
        rows = self.actor.call("read_workflow_run", run_id=self.view["run_id"])["assurance"]
        assert rows == verify(self.evidence(), None).assurance
        assert self.view["status"] != "completed" or self.view["assurance"] == rows
        return next(row for row in rows if row["step_id"] == step_id)


@pytest.fixture
def ann(lite):
    return lite.person("ann")


IN_INPUT, IN_FIRST = ("input", "text"), ("steps", "first", "quote")
HELD = [
    (quoted(IN_INPUT), ["input"]),
    (quoted(IN_FIRST), []),
    (quoted(IN_INPUT, IN_FIRST), []),
    (quoted(IN_INPUT, ("steps", "first", "missing")), ["input"]),
    (quoted(IN_INPUT, ("this", "quotes")), []),
    (quoted(("input", "all"), path=IN_INPUT), []),
    (quoted(("this", "quote"), path=IN_INPUT), ["input"]),
    ({"says": "In", "kind": "subset-of", "path": ["this", "quote"], "of": ["input", "all"]}, ["input"]),
    ({"says": "All", "kind": "covers", "path": ["this", "quote"], "of": ["input", "all"]}, ["input"]),
    ({"says": "All", "kind": "covers", "path": ["this", "quote"], "of": ["input", "none"]}, []),
    (expr("this.total <= input.cap"), ["input"]),
    (expr("!(this.total > input.cap)"), ["input"]),
    (expr("input.cap > 0"), []),
    (expr("input.cap > 0 && this.total > 0"), []),
    (expr("!(input.cap < 0 || this.total < 0)"), []),
    (expr("this.total > input.cap || this.total > 0"), []),
    (expr("!has(input.limit) || this.total <= input.limit"), []),
    (expr("this.total < input.cap + steps.first.total"), []),
    (expr("input.all.exists(text, mentions(text, this.quote))"), ["input"]),
    (expr("this.empty.all(quote, mentions(input.text, quote))"), []),
    (expr("this.quotes.all(q, q.sure ? mentions(input.text, q.text) : true)"), []),
    (expr("this.quotes.all(q, q.sure || mentions(input.text, q.text))"), ["input"]),
    (expr("mentions(input.text, each.text)", each=["this", "quotes"]), ["input"]),
]


def test_a_check_counts_only_for_what_it_held_the_output_to(world):
    steps = [ai(f"s{index}", rule) for index, (rule, _) in enumerate(HELD)]
    run = Trial(world.person("ann"), ai("first"), *steps).answer(*[ANSWER] * (len(HELD) + 1))
    assert run["first"] == {"step_id": "first", "against": [], "not_applied": []}
    rows = run.view["assurance"][1:]
    assert [(rule, row["against"]) for (rule, _), row in zip(HELD, rows, strict=True)] == HELD
    assert not any(row["not_applied"] for row in rows)


def test_a_check_with_nothing_to_check_is_not_applied(ann):
    idle = [quoted(IN_INPUT, path=("this", "empty")), expr("each == input.text", each=["this", "missing"])]
    run = Trial(ann, ai("skipped", quoted(IN_INPUT), **{"if": "false"}), ai("say", *idle)).answer()
    assert run["say"] == {"step_id": "say", "against": [], "not_applied": ["Quoted", "Holds"]}
    assert run["skipped"] == {"step_id": "skipped", "against": [], "not_applied": ["Quoted"], "skipped": True}


@pytest.mark.parametrize(("condition", "applied"), [("has(steps.later)", False), ("!has(steps.later)", True)])
def test_a_gates_condition_is_read_as_it_was_then(ann, condition, applied):
    gate = check("gate", "say", "this.go < input.cap") | {"if": condition}
    graph = graph_document(["say", gate, "later"], [("say", "gate", "always")])
    row = Trial(ann, **graph).answer({"go": 1}, {"go": 1})["say"]
    assert (row["against"], len(row["not_applied"])) == ((["input"], 0) if applied else ([], 1))


def test_a_later_check_counts_once_it_has_passed_the_output_that_stands(ann):
    rule = "this.go < input.cap"
    edges = [("say", "pause", "always"), ("pause", "late", "always"), ("late", "mend", "failed")]
    edges += [("late", "again", "always"), ("again", "say", "when", "this.go == 1")]
    run = Trial(ann, **graph_document(["say", "pause", check("late", "say", rule), "again", "mend"], edges))
    assert run.answer({"go": 1}, {"go": 0})["say"]["against"] == ["input"]
    assert run.answer({"go": 1}, {"go": 9})["say"] == {"step_id": "say", "against": [], "not_applied": [rule]}
    assert run.answer({"go": 0})["say"] == {
        "step_id": "say",
        "against": [],
        "not_applied": [],
        "failed": [rule],
    }


@pytest.mark.parametrize(
    ("text", "against", "origin"),
    [
        ({"from": list(IN_INPUT)}, ["input"], ["input"]),
        ({"from": list(IN_FIRST)}, [], None),
        ({"$text": "{{ input.cap }} {{ steps.first.quote }}"}, [], ["input", "ai"]),
        (TEXT, [], []),
    ],
)
def test_a_split_text_has_the_origin_of_the_text(ann, text, against, origin):
    run = Trial(ann, ai("first"), split(text), ai("say", quoted(("steps", "split", "parts")))).answer(
        ANSWER, ANSWER
    )
    assert (run["say"]["against"], run["split"].get("origin")) == (against, origin)


def test_a_computed_value_has_the_origin_of_what_it_read(ann):
    values = {"given": {"$expr": "input.text"}, "said": {"$text": "{{ steps.first.quote }}"}}
    again = {"id": "again", "set": {"all": {"from": ["steps", "values"]}}}
    sources = {
        ("steps", "values", "given"): ["input"],
        ("steps", "again", "all", "given"): ["input"],
        ("previous", "values", "given"): ["input"],
        ("steps", "values", "said"): [],
        ("steps", "again"): [],
        ("previous", "first", "quote"): [],
        ("answered", "first", 0, "output", "quote"): [],
    }
    steps = [ai(f"s{index}", quoted(IN_INPUT, path)) for index, path in enumerate(sources)]
    run = Trial(ann, ai("first"), {"id": "values", "set": values}, again, *steps)
    run.answer(*[ANSWER] * (len(steps) + 1))
    assert run["again"]["origin"] == ["input", "ai"]
    assert [row["against"] for row in run.view["assurance"][3:]] == list(sources.values())


def test_an_output_is_no_source_for_itself(ann):
    own = quoted(IN_INPUT, ("answered", "say", 0, "output", "quote"))
    assert Trial(ann, ai("say", own)).answer()["say"]["against"] == []


@pytest.mark.parametrize(("written", "against"), [(False, ["source"]), (True, [])])
def test_a_record_is_no_source_for_what_the_runs_ai_wrote_into_it(lite, written, against):
    define(lite, "note", field("name"))
    this = {"record_id": add(lite.operator, "note", name=TEXT)}
    other = {"record_id": add(lite.operator, "note", name="Another")}
    write = tool_step(
        "tool:records.update", (this if written else other) | {"fields": {"name": {"from": list(IN_FIRST)}}}
    )
    read = tool_step("tool:records.get", this | {"fields": ["name"]}, id="read")
    run = Trial(
        lite.operator, ai("first"), write, read, ai("say", quoted(("steps", "read", "fields", "name")))
    )
    assert run.answer(ANSWER, ANSWER)["say"]["against"] == against


def test_a_subject_that_a_loop_reads_again_has_what_the_ai_wrote(lite):
    define(lite, "note", field("name"))
    boss = lite.person("boss", "admin")
    written = {
        "record_id": {"from": ["record", "record_id"]},
        "fields": {"name": {"from": ["steps", "say", "more"]}},
    }
    review = {
        "id": "review",
        "human": STARTER | {"actions": [{"id": "back", "label": "Back", "back_to": "say"}]},
    }
    steps = ai("say", quoted(("record", "name"))), tool_step("tool:records.update", written), review
    run = Trial(boss, *steps, subject={"entity": "note"}, record_id=add(boss, "note", name=TEXT))
    assert run.answer({"quote": TEXT, "more": "Invented"})["say"]["against"] == ["source"]
    run.decide({"_action": "back"}).answer({"quote": "Invented", "more": "More"})
    assert run["say"]["against"] == []


def test_a_fetched_page_is_a_source_and_its_address_is_not(busy, site):  # noqa: F811
    url, pages = site.on("/page", reply(TEXT, content_type="text/plain")), ("steps", "quote", "pages")
    fetch = tool_step("tool:web.fetch", {"urls": {"from": ["steps", "first", "urls"]}})
    checked = [ai("text", quoted((*pages, "*", "text"))), ai("url", quoted((*pages, "*", "url")))]
    run = Trial(busy.operator, ai("first"), fetch, *checked, ai("whole", quoted(pages))).answer(
        {"urls": [url]}
    )
    run.view = settled(busy.operator, run.view["run_id"])
    run.answer(ANSWER, {"quote": url}, {"quote": url})
    assert [run[each]["against"] for each in ("text", "url", "whole")] == [["source"], [], []]
    assert run["quote"]["origin"] == ["tool"]


def test_a_replaced_tool_is_no_source(busy, site):  # noqa: F811
    save_tool(busy, http={"url": site.on("/down", reply("", 400))})
    step = tool_step()
    step["run_tool"]["allow_override"] = True
    run = Trial(busy.operator, step, ai("say", quoted(("steps", "quote", "quote"))))
    run.view = settled(busy.operator, run.view["run_id"])
    run.answer(ANSWER, ANSWER)
    assert (run["quote"]["replaced_tool"], run["say"]["against"]) == (True, [])


@pytest.mark.parametrize(("channel", "against"), [("web", ["source"]), ("mcp", [])])
def test_a_task_is_a_source_only_if_its_person_answered_in_the_browser(ann, channel, against):
    run = Trial(ann, {"id": "ask", "human": STARTER}, ai("say", quoted(("steps", "ask", "quote"))))
    run.decide(ANSWER, channel).answer()
    assert (run["say"]["against"], "through_assistant" in run["ask"]) == (against, channel == "mcp")


def test_an_action_that_skips_the_form_applies_no_check(ann):
    task = STARTER | {"actions": [{"id": "no", "label": "No", "skip_form": True}]}
    row = Trial(ann, {"id": "ask", "human": task, "checks": [quoted(IN_INPUT)]}).decide(
        {"_action": "no", **ANSWER}
    )["ask"]
    assert (row["against"], row["not_applied"]) == ([], ["Quoted"])


@pytest.mark.parametrize(
    ("judged", "against", "not_applied"),
    [
        (JUDGED, ["tool", "judge"], []),
        (JUDGED | {"show": {"other": {"from": ["input", "text"]}}}, ["tool"], []),
        (JUDGED | {"each": ["this", "note"]}, ["tool"], ["It is true"]),
        (JUDGED | {"agent": "nobody", "optional": True}, ["tool"], ["It is true"]),
    ],
)
def test_a_verdict_counts_if_it_was_given_on_the_output(lite, judged, against, not_applied):
    desk = Desk(lite)
    run = Trial(desk.ann, claim(judged, TESTED)).answer({"claims": [TEXT]})
    desk.answer({"exit_code": 0}, "tool:tests")
    if not not_applied:
        desk.answer(PASS)
    assert run["claim"] == {"step_id": "claim", "against": against, "not_applied": not_applied}


def test_a_task_describes_each_value_that_it_shows_and_names_nothing_else(ann):
    show = {
        "Quote": {"from": ["steps", "hidden_step", "quote"]},
        "Total": {"$expr": "steps.hidden_step.total + input.cap"},
        "Cap": {"from": ["input", "cap"]},
        "Missing": {"from": ["steps", "hidden_step", "missing"]},
    }
    first = ai("hidden_step", quoted(IN_INPUT), TESTED | {"optional": True})
    task = Trial(ann, first, {"id": "ask", "human": STARTER | {"show": show}}).answer().task()
    assert task["assurance"] == {
        "Quote": {"origin": ["ai"], "against": ["input"], "lacks": ["tool"]},
        "Total": {"origin": ["input", "ai"], "against": [], "lacks": ["tool"]},
        "Cap": {"origin": ["input"], "against": [], "lacks": []},
    }
    assert not any(word in str(task) for word in ("hidden_step", "Quoted", "tests"))


def test_only_the_last_reply_has_it_and_needs_no_more_than_the_outputs(ann, monkeypatch):
    monkeypatch.delattr(Run, "outline")
    run = Trial(ann, ai("one", quoted(IN_INPUT)), ai("two", quoted(IN_INPUT)))
    assert "assurance" not in run.answer().view
    assert [row["against"] for row in run.answer().view["assurance"]] == [["input"], ["input"]]


def test_evidence_of_the_first_format_has_it():
    rows = {name: verify(evidence, None).assurance for name, evidence in FIRST.items()}
    assert any("input" in row["against"] for row in rows["checks"])
    assert any(row.get("replaced_tool") for row in rows["replaced"])


def test_verify_prints_it(ann, tmp_path, capsys):
    run = Trial(ann, ai("first", TESTED | {"optional": True}), ai("say", quoted(IN_INPUT))).answer(
        ANSWER, ANSWER
    )
    (file := tmp_path / "run.json").write_text(json.dumps(run.evidence()))
    verify_command(file)
    first, say = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Step")]
    assert "is an AI's word" in first and first.endswith('Not applied: "The tests pass".')
    assert say == 'Step "say" is from an AI, and was checked against the input.'
    verify_command(file, json=True)
    assert json.loads(capsys.readouterr().out)["assurance"] == run.view["assurance"]


def test_a_task_in_person_is_answered_only_in_the_browser(ann):
    run = Trial(ann, {"id": "ask", "human": STARTER | {"in_person": True}})
    task = run.task()
    for channel in ("mcp", "rest", "cli"):
        refusal = ann.via(channel).refused("submit_task", record_id=task["record_id"], payload={})
        assert (refusal.code, task["link"] in refusal.message) == ("SIGNATURE_REQUIRED", True)
    assert task["in_person"]
    assert run.decide({})["ask"]["origin"] == ["person"]
    evidence = run.evidence()
    history = [each | {"channel": "mcp"} if "output" in each else each for each in evidence["history"]]
    with pytest.raises(Refusal, match="in_person"):
        verify(forged(evidence, history), None)
