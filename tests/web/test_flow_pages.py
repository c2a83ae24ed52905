"""The pages of steps with items, of child runs, and of races."""

import re
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

from stepwell.core import yamldata
from stepwell.engine.machine.entries import Origin
from stepwell.web.templating import ENVIRONMENT
from tests.executors.test_verdicts import FAIL, JUDGED, PASS, Desk, claim
from tests.support.browser import review, visitor
from tests.support.graphs import graph_document, list_document, start, submit
from tests.support.world import eventually

ONBOARDING = yamldata.load((Path(__file__).parents[2] / "examples" / "onboarding.yaml").read_text()).value
MARKUP = "<b>x</b> {0} {{ 1 }}"
EACH = {"for_each": {"from": ["input", "list"]}}
TAKES_LIST = {"input_schema": {"type": "object", "properties": {"list": {"type": "array"}}}}
MINE = {"assignees": {"starter": True}}


def item_states(page):
    return page.locator(".item").evaluate_all("(all) => all.map((each) => each.dataset.itemState)")


def progress(actor, run):
    return actor.call("get_run_history", run_id=run["run_id"])["steps"]


def children(actor, run, count):
    def found():
        runs = actor.call("find_runs", parent_run_id=run["run_id"])["runs"]
        return len(runs) == count and sorted(runs, key=lambda each: each["name"])

    return eventually(found)


def test_items_are_followed_through_verdicts_to_the_end(lite, serve, browse):
    desk, topics = Desk(lite), ["Water", MARKUP, "The moon", "Mars", "Venus"]
    ann = desk.ann
    step = claim(JUDGED, **EACH, at_once=2, keep_going=True, title="Make a claim")
    run = start(
        ann, {"id": "workflow:w", "job": "Claim", "steps": [step], **TAKES_LIST}, input={"list": topics}
    )
    desk.run_id = run["run_id"]
    for said, verdict in (("It is dry", FAIL), ("It is wet", PASS)):
        desk.send(index=0, output={"claims": [said]})
        desk.answer(verdict)
    desk.send(index=1, cannot_do="No idea")
    desk.send(index=2, output={"claims": ["It is cheese"]})
    desk.answer("I cannot say.")

    page = browse(serve(lite), ann)
    page.goto(run["link"])
    assert item_states(page) == ["done", "failed", "stuck", "open", "pending"]
    expect(page.locator(".tally").first).to_have_text("Make a claim: 1 of 5 done · 1 given up · 1 stuck")
    expect(page.locator(".node .more")).to_have_text(["1 of 5 done", "1 given up · 1 stuck"])
    expect(page.locator("#now-0 .notice strong")).to_have_text(
        ["“Make a claim (3/5)” is stuck: judge failed", "“Make a claim (4/5)” is waiting for an assistant"]
    )
    items = page.locator(".item")
    for index in range(3):
        items.nth(index).locator("summary").first.click()
    for words in ("Water", "It is wet", "ann@example.com through an assistant", PASS["reason"], "Try 1"):
        expect(items.first).to_contain_text(words)
    expect(items.nth(1).locator("summary").first).to_contain_text(f"{MARKUP} Given up")
    expect(items.nth(1).get_by_text("No idea")).to_be_visible()
    expect(items.nth(4)).to_contain_text("Queued")
    assert page.locator("b").count() == 0
    review(page, "run-items")

    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#step-claim")).to_have_attribute("data-state", "open")
    desk.answer(PASS)
    for index in (3, 4):
        desk.send(index=index, output={"claims": [topics[index]]})
        desk.answer(PASS)
    page.reload()
    expect(page.locator("#step-claim .assurance")).to_have_text(
        "From an AI. Checked, at least in part, against a judge’s verdict. "
        "Of its items, the least checked counts."
    )
    expect(page.get_by_text("“Make a claim” went on without 1 item")).to_be_visible()
    review(page, "run-items-done")
    page.get_by_role("link", name="See why").click()
    expect(page.locator(".item")).to_have_count(1)
    page.get_by_role("link", name="History").click()
    expect(page.locator(".timeline > li", has_text="Every item")).to_contain_text("4 of 5 done · 1 given up")
    review(page, "history-items")
    page.locator(".timeline > li", has_text="No idea").get_by_role("link", name="item 2").click()
    expect(page.locator("#item-2").get_by_text("No idea")).to_be_visible()


@pytest.mark.slow
def test_a_long_list_is_paged_and_its_history_folded(lite, serve, browse):
    ann, server = lite.person("ann"), serve(lite)
    document = list_document({"id": "one", **EACH, "at_once": 100}, **TAKES_LIST)
    run = start(ann, document, input={"list": [{"name": f"Part {n}", "size": n} for n in range(1, 1001)]})
    submit(ann, run, "one", index=0)
    ann.call("submit_workflow_step", run_id=run["run_id"], step_id="one", index=60, cannot_do="Torn")
    page = browse(server, ann)
    page.goto(run["link"])
    expect(page.locator(".item")).to_have_count(10)
    expect(page.locator("[data-item-state=failed]")).to_contain_text("Part 61 · 61")
    expect(page.get_by_text("Given up, since one of its items was")).to_be_visible()
    expect(page.get_by_role("link", name="“One (61/1000)” was given up")).to_be_visible()
    expect(page.locator("#input table")).to_be_hidden()
    review(page, "run-many-items")
    page.get_by_role("link", name="Show all 1,000 items").click()
    expect(page.get_by_label("Which items").locator("a")).to_have_text(
        ["All items 1,000", "Given up 1", "Done 1", "Withdrawn 99", "Not reached 899"]
    )
    page.get_by_role("link", name="Last page").click()
    expect(page.locator(".item-number")).to_have_text([f"{n:,}" for n in range(976, 1001)])
    review(page, "items")
    page.go_back()
    expect(page.get_by_text("Page 1 of 40")).to_be_visible()

    page.get_by_role("link", name="History").click()
    expect(page.locator(".timeline strong")).to_have_text(
        [
            "The run started",
            "Opened",
            "103 entries about items",
            "Given up, since one of its items was",
            "99 entries about items",
            "The run ended",
        ]
    )
    review(page, "history-folded")
    page.get_by_role("link", name="99 entries").click()
    expect(page.locator(".timeline > :target")).to_contain_text("Withdrawn")
    expect(page.locator(".timeline > li")).to_have_count(200)
    page.get_by_role("link", name="Next page").click()
    expect(page.locator(".timeline > li")).to_have_count(6)

    client = visitor(server, ann)
    for query, status in {
        "step=one&page=999&item=-1": 200,
        f"step=one&page={'9' * 5000}&state=odd&item=²": 200,
        "step=one&round=2": 404,
        "step=other": 404,
        "": 404,
    }.items():
        assert client.get(f"{run['link']}/items?{query}").status_code == status
    assert visitor(server, lite.person("bob")).get(f"{run['link']}/items?step=one").status_code == 404


@pytest.mark.slow
def test_each_item_has_its_own_task_and_earlier_rounds_keep_theirs(lite, serve, browse):
    ann = lite.person("ann")
    actions = [{"id": "again", "label": "Again", "back_to": "look"}, {"id": "ok", "label": "OK"}]
    look = MINE | {"show": {"Part": {"from": ["item"]}}, "actions": [{"id": "fine", "label": "Fine"}]}
    steps = [
        {"id": "look", "title": "Look", **EACH, "human": look},
        {"id": "decide", "human": MINE | {"actions": actions}},
    ]
    run = start(
        ann, {"id": "workflow:w", "job": "Look", "steps": steps, **TAKES_LIST}, input={"list": ["a", "b"]}
    )
    for action in ("fine", "fine", "again"):
        task = ann.call("find_work")["work"][0]
        ann.call("submit_task", record_id=task["record_id"], payload={"_action": action})
    page = browse(serve(lite), ann)
    page.goto("/work")
    assert sorted(each.split(":")[0] for each in page.locator(".row-link").all_text_contents()) == [
        "Look (1/2)",
        "Look (2/2)",
    ]
    page.goto(run["link"])
    expect(page.locator(".tally").first).to_contain_text("0 of 2 done · 2 wait for a person")
    expect(page.get_by_text("Sent back by")).to_have_count(1)
    expect(page.locator(".graph .label text")).to_have_text(["Again"])
    page.locator(".item summary").nth(1).click()
    review(page, "run-item-tasks")
    page.locator(".item").nth(1).get_by_role("link", name="Open the task").click()
    expect(page.locator("h1")).to_have_text("Look (2/2)")
    review(page, "task-of-item")
    page.go_back()
    page.locator("#step-look").get_by_text("Round 1, which no longer stands").click()
    page.get_by_role("link", name="Show all 2 items").click()
    expect(page.locator(".item summary .small")).to_have_text(["Fine", "Fine"])
    expect(page.get_by_text("Round 1, which no longer stands")).to_be_visible()


def test_a_child_opens_from_its_parent_and_leads_back(lite, serve, browse):
    lite.operator.call("save_role", role=ONBOARDING["roles"][0])
    ann, server = lite.person("ann", "member", "it"), serve(lite)
    ann.call("save_workflow", workflow=ONBOARDING["workflows"][0])
    lite.app.start()
    run = start(ann, ONBOARDING["workflows"][1], input={"needs": ["Laptop", "Phone"]}, name="Welcome Mai")
    laptop, phone = children(ann, run, 2)
    ann.call("submit_workflow_step", run_id=phone["run_id"], step_id="choose", output={"model": "P1"})
    page = browse(server, ann)
    page.goto(run["link"])
    expect(page.locator("#now-0 .notice strong")).to_have_text(
        [
            "“Provide each thing (2/2)” is waiting for a person at “Hand it over”",
            "“Provide each thing (1/2)” is waiting for an assistant",
        ]
    )
    expect(page.locator("#now-0").get_by_label("What to tell")).to_contain_text(run["run_id"])
    review(page, "run-parent")
    page.locator(".item summary").first.click()
    page.get_by_role("link", name="Open the child run").click()
    expect(page.locator("h1")).to_have_text(laptop["name"])
    expect(page.locator("#parent a")).to_have_text(["Welcome Mai", "Provide each thing, item 1"])
    review(page, "run-child")
    page.locator("#parent a").last.click()
    expect(page.locator("#item-1").get_by_role("link", name="Open the child run")).to_be_visible()

    ann.call("submit_workflow_step", run_id=laptop["run_id"], step_id="choose", output={"model": "L1"})
    page.goto("/work")
    for child in (laptop, phone):
        expect(page.locator(".work-list .hint", has_text=child["name"])).to_have_count(1)
    review(page, "work-children")
    for number, task in enumerate(ann.call("find_work")["work"]):
        ann.via("web").call("submit_task", record_id=task["record_id"], payload={"serial": f"S{number}"})
    eventually(lambda: progress(ann, run)["provide"]["state"] == "done")
    page.goto(run["link"])
    expect(page.locator("#step-provide .assurance")).to_have_text(
        "Some or all of a child run’s work is from an AI. No check of this run confirms it. "
        "A child run’s own page shows its checks."
    )
    expect(page.locator("#unchecked")).to_contain_text("in the child runs of: Provide each thing")
    expect(page.locator(".card .assurance")).to_have_text("From a person.")
    page.locator(".item summary").first.click()
    review(page, "run-parent-done")

    page.get_by_role("link", name="2 child runs").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.goto("/instances")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Include child runs").check()
    expect(page.locator("tbody tr", has_text="A child run")).to_have_count(2)
    review(page, "runs-children")
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Include child runs")).not_to_be_checked()

    page.goto("/workflows/workflow:onboard")
    expect(page.locator(".node .more")).to_have_text(["For each: input.needs", "10 at once"])
    expect(page.locator("#step-provide dd")).to_contain_text(["input.needs", "10", "The step is given up"])
    review(page, "workflow-items")
    page.get_by_role("link", name="workflow:provide-item").click()
    page.get_by_role("main").get_by_role("link", name="Runs").click()
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_parent_shows_what_is_stuck_in_a_grandchild(lite, serve, browse):
    lite.operator.call(
        "save_entity", entity={"key": "note", "name": "Note", "fields": [{"name": "text", "type": "text"}]}
    )
    ann, given = lite.person("ann", "admin"), {"record_id": "missing", "fields": {"text": "x"}}
    step = {"id": "file", "title": "File it", "run_tool": {"tool_id": "tool:records.update", "input": given}}
    for name in ("low", "middle", "top"):
        ann.call(
            "save_workflow", workflow={"id": f"workflow:{name}", "job": "File", "mcp": True, "steps": [step]}
        )
        step = {"id": "ask", "title": f"Ask {name}", "run_workflow": {"workflow_id": f"workflow:{name}"}}
    lite.app.start()
    run = ann.call("start_workflow", workflow_id="workflow:top")
    eventually(lambda: progress(ann, run)["ask"]["state"] == "stuck")
    [low] = children(ann, children(ann, run, 1)[0], 1)
    cause = ann.call("read_workflow_run", run_id=low["run_id"])["step"]["runs_tool"]["error"]
    page = browse(serve(lite), ann, locale="vi-VN")
    page.goto(run["link"])
    expect(page.locator(".notice.warning")).to_contain_text("“Ask middle” bị kẹt ở “File it”")
    expect(page.locator(".notice.warning")).to_contain_text(cause)
    review(page, "run-parent-stuck-vi")
    ann.call("cancel_run", run_id=run["run_id"])
    eventually(lambda: ann.call("get_instance_status", instance_id=low["run_id"])["status"] == "cancelled")
    page.goto(f"/instances/{low['run_id']}")
    expect(page.locator(".notice")).to_have_text("Đã hủy, vì lượt chạy cha không còn chờ nữa")
    page.locator("#parent a").last.click()
    expect(page.locator("#step-ask:target")).to_contain_text("Ask low")


def test_a_child_that_fails_and_one_that_gives_nothing(lite, serve):
    ann = lite.person("ann")
    ann.call("save_workflow", workflow=list_document("one"))
    ann.call(
        "save_workflow", workflow={"id": "workflow:ask", "job": "Ask", "steps": [{"id": "ok", "human": MINE}]}
    )
    steps = [{"id": name, "run_workflow": {"workflow_id": f"workflow:{name}"}} for name in ("ask", "list")]
    lite.app.start()
    run = start(ann, {"id": "workflow:w", "job": "Both", "mcp": True, "steps": steps})
    ann.via("web").call("submit_task", record_id=ann.call("find_work")["work"][0]["record_id"], payload={})
    child = children(ann, run, 2)[1]["run_id"]
    ann.call("submit_workflow_step", run_id=child, step_id="one", cannot_do="No access")
    eventually(lambda: progress(ann, run)["list"]["state"] == "failed")
    client = visitor(serve(lite), ann)
    parent, history = (client.get(run["link"] + tail).text for tail in ("", "/history"))
    assert parent.count("Open the child run") == history.count("Open the child run") == 2
    assert "No access" in parent and 'class="assurance' not in parent
    failed = client.get(f"/instances/{child}").text
    assert "retried only through its parent" in failed and f"{child}/retry" not in failed


def race(**second):
    steps = ["begin", "quick", {"id": "slow", **second}, "slower", {"id": "go_on", "join": "first"}]
    ways = [
        ("begin", "quick"),
        ("begin", "slow"),
        ("slow", "slower"),
        ("slower", "go_on"),
        ("quick", "go_on"),
    ]
    edges = [(*way, "always") for way in ways]
    return graph_document(steps, [*edges, ("go_on", "begin", "when", "this.go == 1")])


def test_a_race_says_what_lost_it(lite, serve, browse):
    ann = lite.person("ann")
    run = start(ann, race())
    submit(ann, run, "begin")
    submit(ann, run, "quick")
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    for step, word in (("slow", "Withdrawn"), ("slower", "Skipped")):
        expect(page.locator(f"#step-{step} .step-head")).to_contain_text(
            re.compile(f"without it.*{word}", re.S)
        )
    expect(page.get_by_text("no longer stands")).to_have_count(0)
    review(page, "run-race")
    page.goto("/workflows/workflow:graph")
    expect(page.locator(".node .more")).to_have_text(["On the first to arrive"])
    expect(page.locator("#step-go_on dd").first.locator("a")).to_have_count(4)
    review(page, "workflow-race")


@pytest.mark.parametrize(
    ("answers", "slow", "slower"),
    [
        ("begin:0", ("open", None), ("pending", None)),
        ("begin:0 slow:0 quick:0", ("done", None), ("withdrawn", "go_on")),
        ("begin:0 quick:0 go_on:0", ("withdrawn", "go_on"), ("skipped", "go_on")),
        ("begin:0 quick:0 go_on:1", ("pending", None), ("pending", None)),
        ("begin:0 slow:0 quick:0 go_on:1 begin:0 quick:0", ("withdrawn", "go_on"), ("skipped", "go_on")),
        ("begin:0 quick:0 go_on:1 begin:5 quick:0", ("skipped", None), ("withdrawn", "go_on")),
    ],
)
def test_only_the_last_race_counts(lite, answers, slow, slower):
    ann = lite.person("ann")
    view = run = start(ann, race(**{"if": "steps.begin.go == 0"}))
    for step_id, go in (each.split(":") for each in answers.split()):
        round_ = next(each["round"] for each in view["open_steps"] if each["step_id"] == step_id)
        view = submit(ann, run, step_id, int(go), round=round_)
    steps = progress(ann, run)
    assert [(steps[each]["state"], steps[each].get("lost_to")) for each in ("slow", "slower")] == [
        slow,
        slower,
    ]


@pytest.mark.slow
def test_an_end_can_win_a_race_against_items_and_an_expression_stays_text(lite, serve, browse):
    ann, source = lite.person("ann"), '["<b>", "\\" x=\\""]'
    steps = [
        "quick",
        {"id": "slow", "for_each": {"$expr": source}, "at_once": 1, "keep_going": True},
        {"id": "over", "kind": "end", "join": "first", "config": {"outcome": "Over"}},
    ]
    run = start(ann, graph_document(steps, [(each, "over", "always") for each in ("quick", "slow")]))
    submit(ann, run, "quick")
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    expect(page.locator("#step-slow")).to_contain_text("went ahead without it")
    assert item_states(page) == ["withdrawn", "pending"]
    review(page, "run-race-end")
    page.goto("/workflows/workflow:graph")
    label = page.locator(".node[href='#step-slow']").get_attribute("aria-label")
    assert label.endswith(f"For each: {source}, 1 at once · keeps going")
    expect(page.locator("#step-slow dd")).to_contain_text([source, "1", "The others go on"])
    expect(page.locator(".node[href='#step-slow'] .more").first).to_have_text(f"For each: {source}")


def test_an_empty_list_claims_no_origin(lite, serve):
    ann = lite.person("ann")
    run = start(ann, list_document({"id": "one", **EACH}, **TAKES_LIST), input={"list": []})
    text = visitor(serve(lite), ann).get(run["link"]).text
    assert "The list was empty" in text and 'class="assurance' not in text


def test_every_origin_has_its_words():
    context = {"_": lambda text, **params: text.format(**params), "ui": {"icon": str}}
    note = ENVIRONMENT.get_template("assurance.html").make_module(context).note
    said = {origin: str(note({"origin": [origin], "against": []})) for origin in get_args(Origin)}
    assert "From an event." in said["event"] and "Nothing confirms" not in said["event"]
