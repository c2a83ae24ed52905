"""The pages say how far each value was checked, and draw a tick only for a check that was applied."""

import re

import pytest
from playwright.sync_api import expect

from tests.executors.test_verdicts import FAIL, JUDGED, PASS, TESTED, Desk, claim
from tests.runs.test_assurance import ANSWER, IN_INPUT, STARTER, Trial, ai, quoted
from tests.support.browser import review, visitor
from tests.support.graphs import check, graph_document


@pytest.mark.slow
def test_a_step_is_followed_through_its_verdicts(lite, serve, browse):
    desk = Desk(lite)
    desk.start(claim(JUDGED, TESTED))
    desk.submit("The moon is cheese")
    page = browse(serve(lite), desk.ann)
    page.goto(f"/instances/{desk.run_id}")
    expect(page.get_by_text("“claim” is being checked")).to_be_visible()

    desk.answer({"exit_code": 1, "output": "1 failed\n<b>test_moon</b>"}, "tool:tests")
    desk.answer("I cannot say.")
    page.reload()
    expect(page.get_by_text("“claim” is stuck: judge failed")).to_be_visible()
    review(page, "run-stuck-on-judge")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_text("“claim” is being checked")).to_be_visible()

    desk.answer(FAIL)
    desk.submit("Water is wet")
    desk.answer({"exit_code": 0, "output": "2 passed"}, "tool:tests")
    desk.answer(PASS)
    page.reload()
    step = page.locator("#step-claim")
    expect(step.locator(".assurance")).to_contain_text("against tests, a judge’s verdict.")
    expect(page.locator("#unchecked")).to_have_count(0)
    expect(step.get_by_text(PASS["reason"])).to_be_visible()
    step.get_by_text("Try 1, which was refused").click()
    expect(step.get_by_text(FAIL["reason"])).to_be_visible()
    expect(step.locator(".verdicts .danger").first).to_contain_text("<b>test_moon</b>")
    review(page, "run-verdicts")

    page.get_by_role("link", name="History").click()
    for words, count in {"sent to be checked": 2, "did not pass": 2, "check passed": 2, "refused": 1}.items():
        expect(page.locator(".timeline strong", has_text=words)).to_have_count(count)
    review(page, "history-verdicts")


def test_each_value_says_where_it_is_from(lite, serve, browse):
    ann, server = lite.person("ann"), serve(lite)
    show = {
        "Cap": {"from": ["input", "cap"]},
        "Quote": {"from": ["steps", "say", "quote"]},
        "Double": {"from": ["steps", "sums", "double"]},
    }
    run = Trial(
        ann,
        ai("say", quoted(IN_INPUT), TESTED | {"optional": True}),
        {"id": "sums", "set": {"double": {"$expr": "steps.say.total * 2"}}},
        {
            "id": "ask",
            "human": STARTER | {"show": show, "actions": [{"id": "ok", "label": "OK", "sign": True}]},
        },
        output=show,
    ).answer()
    notes = [
        "From the run’s input.",
        "From an AI. Checked, at least in part, against the run’s input. No tests were set up to check it.",
        "From an AI. Nothing confirms it. No tests were set up to check it.",
    ]
    page = browse(server, ann)
    page.goto(run.task()["link"])
    expect(page.locator("dd .assurance")).to_have_text(notes)
    review(page, "task-assurance")
    page.get_by_role("button", name="OK").click()
    expect(page.get_by_role("heading", name="Review and sign")).to_be_visible()
    expect(page.locator("dd .assurance")).to_have_text(notes)
    review(page, "sign-assurance")

    ann.via("web").call("sign_task", record_id=run.task()["record_id"], payload={"_action": "ok"})
    page.goto(run.view["link"])
    expect(page.locator("#unchecked")).to_contain_text("Checks that were not applied: 1")
    expect(page.locator("dd .assurance")).to_have_text([*notes, notes[2]])
    expect(page.locator("#step-say .rules .success")).to_have_text(["Quoted Passed"])
    expect(page.locator("#step-say .rules .warning")).to_contain_text("tool:tests was not set up")
    review(page, "run-assurance")
    page.goto("/workflows/workflow:w")
    expect(page.get_by_text("Optional: applied only if tool:tests is set up")).to_be_visible()
    review(page, "workflow-optional")


def test_a_check_whose_subject_was_skipped_has_no_tick(lite, serve):
    ann = lite.person("ann")
    steps = [{"id": "say", "if": "false"}, "next", check("late", "say", "this.go > 0")]
    run = Trial(ann, **graph_document(steps, [("say", "next", "always"), ("next", "late", "always")]))
    text = visitor(serve(lite), ann).get(run.answer({"go": 1} | ANSWER).view["link"]).text
    assert 'id="step-late" data-state="skipped"' in text
    assert "· Not applied<" in text and ">Passed<" not in text
    assert "Nothing confirms the output of: next" in text


def test_a_person_s_answer_is_not_called_the_server_s_after_a_send_back(lite, serve):
    ann = lite.person("ann")
    form = {"type": "object", "properties": {"offer": {"type": "string"}}}
    show = {"Offer": {"from": ["steps", "write", "offer"]}}
    actions = [{"id": "ok", "label": "OK"}, {"id": "redo", "label": "Again", "back_to": "write"}]
    run = Trial(
        ann,
        {"id": "write", "human": STARTER | {"form": form}},
        {"id": "review", "human": STARTER | {"show": show, "actions": actions}},
    )
    run.decide({"offer": "Ten crates"})
    task, client = run.task(), visitor(serve(lite), ann)
    assert "From a person." in client.get(task["link"]).text
    run.decide({"_action": "redo"})
    said = re.search(r"Ten crates(.*?)</dd>", client.get(task["link"]).text, re.S)[1]
    assert re.sub(r"<[^>]*>", "", said).strip() in ("", "From a person.")
