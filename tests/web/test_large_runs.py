"""A run's pages stay small, and load few entries, however large the run is, and still lead to all of it."""

import html
import re

import pytest
from playwright.sync_api import expect

from stepwell.core.jsondata import size
from stepwell.runs.run import Run
from stepwell.runs.submitting import submit_workflow_step
from tests.support.browser import review, visitor
from tests.support.graphs import graph_document, list_document, start, submit
from tests.support.world import eventually
from tests.tasks.crowd import add_people
from tests.tasks.office import human_workflow, work

TAKES_ANY = {"input_schema": {"type": "object"}}
MINE = {"assignees": {"starter": True}}
MB = 1_000_000


@pytest.fixture
def opened(monkeypatch):
    """`opened(client, url)` gives a page's text, and the entries that were loaded for it."""
    loaded, one, some = {}, Run.entry, Run.entries

    def noted(run, entries):
        loaded.update({(run, each["seq"]): {**each, "of": run.id} for each in entries})
        return entries

    monkeypatch.setattr(Run, "entry", lambda run, seq: noted(run, [one(run, seq)])[0])
    monkeypatch.setattr(Run, "entries", lambda run, *where: noted(run, some(run, *where)))

    def open_page(client, url):
        loaded.clear()
        response = client.get(url)
        assert response.status_code == 200
        return response.text, list(loaded.values())

    return open_page


def link(text, words):
    return html.unescape(re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>(?:(?!</a>).)*{words}', text)[1])


def answer_all(actor, run, answers):
    """Submits each (step, round, index, output) in one transaction, which is quicker than calls."""

    def send(ctx):
        for step_id, round_, index, output in answers:
            given = {"run_id": run["run_id"], "step_id": step_id, "round": round_, "index": index}
            submit_workflow_step.handler(ctx, submit_workflow_step.arguments(**given, output=output))

    actor.world.services.write(send, actor.caller)


def looping(actor, rounds, said=lambda number: f"Draft-{number}-end"):
    steps = [{"id": "write", "max_rounds": 1000}]
    run = start(actor, graph_document(steps, [("write", "write", "when", "this.go == 1")]))
    answer_all(actor, run, (("write", n, None, {"go": 1, "said": said(n)}) for n in range(1, rounds)))
    return run


def test_many_rounds_cost_a_page_no_more_than_a_few(world, serve, opened):
    ann = world.person("ann")
    few, many, client = looping(ann, 110), looping(ann, 330), visitor(serve(world), ann)
    for tail, most in {
        "": 20,
        "/history": 210,
        "/comments": 5,
        "/report": 60,
        "/round?step=write": 10,
    }.items():
        (small, _), (large, loaded) = (opened(client, run["link"] + tail) for run in (few, many))
        assert len(large) < 1.02 * len(small) and len(loaded) < most, tail

    page = client.get(many["link"]).text
    assert 'class="edge taken loop"' in page and "Draft-326-end" in page
    assert "Draft-325-end" in client.get(link(page, "325 more rounds")).text
    assert "Draft-1-end" in client.get(f"{many['link']}/round?step=write&round=1").text
    assert "too large for one report" in client.get(f"{many['link']}/report").text
    pages = (client.get(f"{many['link']}/history?page={number}").text for number in range(1, 5))
    assert [int(seq) for each in pages for seq in re.findall(r'id="entry-(\d+)', each)] == [*range(660)]
    for query in ("step=write&round=331", "step=write&item=1", "step=other", ""):
        assert client.get(f"{many['link']}/round?{query}").status_code == 404
    assert visitor(serve(world), world.person("bob")).get(link(page, "more rounds")).status_code == 404


def test_a_large_input_is_not_loaded_for_each_step_that_is_given_it(world, serve, opened):
    ann, text = world.person("ann"), "word " * 199_000 + "The-very-end"
    config = {
        "name": "ai",
        "input": {
            "do": "Read.",
            "submit": {"type": "object"},
            "text": {"$kind": "binding", "values": ["input", "text"]},
        },
    }
    steps = [{"id": f"read{number}", "kind": "ask", "config": config} for number in range(14)]
    run, client = (
        start(ann, graph_document(steps, [], **TAKES_ANY), input={"text": text}),
        visitor(serve(world), ann),
    )
    for tail, drawn, most in (("", 0.25, 12), ("/history", 0.1, 12), ("/report", 1.1, 17)):
        page, loaded = opened(client, run["link"] + tail)
        assert len(page) < drawn * MB and sum(map(size, loaded)) < most * MB, tail

    page = client.get(run["link"]).text
    assert "The-very-end" not in page and "The-very-end" in client.get(link(page, "Show everything")).text
    last = client.get(link(page, "page of its own")).text
    assert "The-very-end" not in last and "The-very-end" in client.get(link(last, "Show everything")).text
    details = link(client.get(f"{run['link']}/history").text, "Details")
    assert details not in html.unescape(client.get(details).text)


@pytest.mark.slow
def test_large_outputs_of_many_steps_share_one_page(lite, serve):
    ann, steps = lite.person("ann"), [f"step{number}" for number in range(30)]
    run = start(ann, list_document(*steps))
    outputs = {each: {"go": 0, "rows": [[each, *range(50)]] * 50, "last": f"End-of-{each}"} for each in steps}
    answer_all(ann, run, ((each, 1, None, outputs[each]) for each in steps[:-1]))
    submit(ann, run, steps[-1], go=7654321)
    page = visitor(serve(lite), ann).get(run["link"]).text
    assert len(page) < 0.7 * MB and "7,654,321" in page and "End-of-step0" in page


def test_only_the_items_that_are_shown_are_loaded(world, serve, opened):
    ann, items = world.person("ann"), [f"Part-{number}-end" for number in range(1000)]
    step = {"id": "one", "for_each": {"from": ["input", "list"]}, "at_once": 100}
    run, client = (
        start(ann, list_document(step, **TAKES_ANY), input={"list": items}),
        visitor(serve(world), ann),
    )
    answer_all(ann, run, (("one", 1, index, {"go": 0}) for index in range(50)))
    for tail, most in {"": 30, "/items?step=one": 85, "/history": 10, "/history?unfold=9": 210}.items():
        assert len(opened(client, run["link"] + tail)[1]) < most, tail
    assert "Part-999-end" in client.get(f"{run['link']}/round?step=one&item=1000").text
    report = client.get(f"{run['link']}/report").text
    assert len(set(re.findall(r"Part-\d+-end", report[report.index('id="steps"') :]))) == 1000
    assert 'id="abridged"' not in report


def test_a_child_s_page_loads_nothing_of_its_parent(lite, serve, opened):
    ann = lite.person("ann")
    ann.call("save_workflow", workflow=list_document("one"))
    lite.app.start()
    steps = [{"id": "ask", "title": "Ask another", "run_workflow": {"workflow_id": "workflow:list"}}]
    parent = start(ann, {"id": "workflow:w", "job": "Ask", "mcp": True, "steps": steps})
    [child] = eventually(lambda: ann.call("find_runs", parent_run_id=parent["run_id"])["runs"])
    page, loaded = opened(visitor(serve(lite), ann), f"/instances/{child['run_id']}")
    assert "Ask another" in page and {entry["of"] for entry in loaded} == {child["run_id"]}


def test_a_task_is_loaded_once_and_without_its_earlier_rounds(lite, serve, opened):
    ann = lite.person("ann")
    actions = [{"id": "again", "label": "Again", "back_to": "write"}, {"id": "ok", "label": "OK"}]
    document = human_workflow(("write", MINE), ("judge", MINE | {"actions": actions}))
    document["steps"] = [each | {"max_rounds": 20} for each in document["steps"]]
    start(ann, document)
    for payload in ({}, {"_action": "again"}) * 12:
        ann.call("submit_task", record_id=work(ann)[0], payload=payload)
    client = visitor(serve(lite), ann)
    page, loaded = opened(client, f"/tasks/{work(ann)[0]}")
    assert "By ann@example.com" in page and "Hand on" not in page
    assert sorted(each["kind"] for each in loaded if "step_id" in each) == ["admitted", "opened"]
    page, loaded = opened(client, "/work")
    assert "Sent back by ann@example.com" in page and len(loaded) == 2


@pytest.mark.slow
def test_earlier_rounds_are_walked_in_the_browser(lite, serve, browse):
    ann = lite.person("ann")
    run = looping(
        ann, 30, lambda number: "A long draft. " * (5000 if number == 3 else 1) + f"Draft-{number}-end"
    )
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    page.get_by_text("Round 29, which").click()
    review(page, "run-many-rounds")
    submit(ann, run, "write", 1, round=30)
    expect(page.locator(".earlier > summary").first).to_have_text("Round 30, which no longer stands")
    page.get_by_role("link", name="26 more rounds").click()
    page.get_by_role("link", name="Previous round").click()
    expect(page.locator("#round")).to_contain_text("Draft-25-end")
    review(page, "round")
    page.get_by_label("Round", exact=True).fill("3")
    page.get_by_role("button", name="Go to the round").click()
    expect(page.locator(".value-cut")).to_be_visible()
    page.get_by_role("link", name="Show everything").click()
    expect(page.locator("#round")).to_contain_text("Draft-3-end")
    page.go_back()
    page.go_back()
    expect(page.locator("#round")).to_contain_text("Draft-25-end")
    page.get_by_role("link", name="Report").click()
    expect(page.locator("#abridged")).to_be_visible()
    review(page, "report-abridged")


def test_among_many_people_an_assignee_is_searched_for(lite, serve, browse):
    ann, server = lite.person("ann", "admin"), serve(lite)
    lite.services.write(lambda ctx: add_people(ctx, 500, "member"), ann.caller)
    lite.operator.call("add_person", email="zz@example.com", name="Đặng Mai", roles=["member"])
    task_id = start(ann, human_workflow(("ask", MINE)))["step"]["task_id"]
    page = browse(server, ann)
    page.goto(f"/tasks/{task_id}")
    assert "person499" not in page.content()
    page.get_by_role("button", name="Assign…").click()
    page.get_by_label("Person").click()
    expect(page.get_by_role("option")).to_have_count(10)
    expect(page.get_by_role("option").first).to_contain_text("ann@example.com")
    review(page, "task-assign-search")
    page.get_by_label("Person").fill("ĐẶNG")
    page.get_by_role("option", name="Đặng Mai").click()
    page.get_by_role("button", name="Assign", exact=True).click()
    expect(page.get_by_text("zz@example.com holds this task.")).to_be_visible()
    assert visitor(server, lite.person("bob")).get(f"/tasks/{task_id}/assignees").status_code == 404


def test_a_loop_that_was_taken_before_the_rounds_that_are_shown_is_still_marked(lite, serve):
    ann = lite.person("ann")
    edges = [("write", "write", "when", "this.go == 1"), ("write", "judge", "otherwise")]
    steps = [{"id": "write", "max_rounds": 20}, "judge"]
    run = start(ann, graph_document(steps, [*edges, ("judge", "write", "when", "this.go == 1")]))
    submit(ann, run, "write")
    client = visitor(serve(lite), ann)
    assert "edge taken loop" not in client.get(run["link"]).text
    submit(ann, run, "judge", 1)
    answer_all(ann, run, (("write", number, None, {"go": 1}) for number in range(2, 12)))
    assert client.get(run["link"]).text.count("edge taken loop") == 2
