"""Leaving a form, Back and reload: nothing typed is lost, and nothing of anyone else's is undone."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect

from tests.support.browser import PASSWORD, review
from tests.support.graphs import list_document
from tests.support.records import add, change, define, field, found
from tests.web.test_form_fields import LINE, TEXT, form_of
from tests.web.test_stale_pages import DOCUMENTS
from tests.web.test_work_pages import NOTE, task_for

TYPED = 'Oak <b>"shelves"'
RESTORED = "What you typed here earlier is back"


@dataclass
class Form:
    url: str
    typed: dict[str, str]
    """The text for each control, by its label."""
    button: str
    theirs: Callable[[], object]
    """Makes someone else's change."""
    stored: Callable[[], object]
    expected: object
    """What is stored after the button is pressed."""
    opener: str | None = None
    clashes: bool = False


def on_firms(**more):
    return list_document("one") | {"input_schema": NOTE, "subject": {"entity": "firm"}} | more


def every_form(world, ann, boss):
    """Yields each form into which a signed-in person types something to be saved."""
    fields = field("name"), field("stage", "choice", options=["open", "won"]), field("urgent", "boolean")
    define(world, "firm", *fields, field("notes", "long_text"), label_field="name")
    firm = add(ann, "firm", name="Old", stage="open", urgent=False, notes="Old notes")
    theirs = {"stage": "won", "urgent": True, "notes": "Their notes"}

    def people():
        return {each["email"]: (each["name"], each["roles"]) for each in ann.call("list_people")["people"]}

    def inputs():
        runs = ann.call("find_runs", workflow_id="workflow:list")["runs"]
        return [ann.call("get_run_history", run_id=each["run_id"])["history"][0]["input"] for each in runs]

    def rename():
        boss.call("update_account", name="Renamed")

    yield Form(
        f"/records/{firm}/edit",
        {"Name": TYPED},
        "Save",
        lambda: change(boss, firm, **theirs),
        lambda: ann.call("get_record", record_id=firm)["fields"],
        {"name": TYPED, **theirs},
    )
    yield Form(
        f"/records/{firm}/edit",
        {"Notes": "My notes"},
        "Save",
        lambda: change(boss, firm, notes="Their newer notes"),
        lambda: found(ann, "firm", "notes"),
        ["Their newer notes"],
        clashes=True,
    )
    yield Form(
        "/entities/firm/new",
        {"Name": "Mine", "Notes": "Two\nlines"},
        "Save",
        lambda: add(boss, "firm", name="Theirs"),
        lambda: found(ann, "firm", "notes")[1:],
        [None, "Two\nlines"],
    )
    ann.call("save_workflow", workflow=on_firms())
    yield Form(
        f"/workflows/workflow:list/start?record_id={firm}",
        {"Note": TYPED},
        "Start",
        lambda: ann.call("save_workflow", workflow=on_firms(job="Reworded")),
        inputs,
        [{"note": TYPED}],
    )
    run = ann.call("find_runs")["runs"][0]["run_id"]
    yield Form(
        f"/instances/{run}",
        {"Reason": TYPED},
        "Cancel run",
        rename,
        lambda: [
            each["reason"]
            for each in ann.call("get_run_history", run_id=run)["history"]
            if each["kind"] == "cancelled"
        ],
        [TYPED],
        opener="Cancel run",
    )
    ann.call("save_workflow", workflow=on_firms(subject={"entity": "firm", "arity": "multiple"}))
    yield Form(
        f"/entities/firm/run?record_id={firm}",
        {"Note": "For the batch"},
        "Start one run on them all",
        lambda: add(boss, "firm", name="Later"),
        lambda: inputs()[0],
        {"note": "For the batch"},
    )
    task = task_for(ann, form=form_of(note=TEXT, more=TEXT))
    yield Form(
        f"/tasks/{task}",
        {"Note": TYPED},
        "Save draft",
        lambda: ann.call("save_task_draft", record_id=task, values={"more": "From an assistant"}),
        lambda: ann.call("get_task", record_id=task)["saved_values"],
        {"more": "From an assistant"},
        clashes=True,
    )
    bob = world.person("bob", "member", "admin")
    yield Form(
        f"/admin/principals/{bob.id}",
        {"Name": "Robert"},
        "Save",
        lambda: boss.call("update_principal", principal=bob.id, roles=["member"]),
        lambda: people()[bob.email],
        ("Robert", ["member"]),
    )
    yield Form(
        "/admin/settings",
        {"Name of the account": TYPED},
        "Save",
        lambda: boss.call("update_account", mcp_enabled=False),
        lambda: [ann.call("get_me")["account"][key] for key in ("name", "mcp_enabled")],
        [TYPED, False],
    )
    yield Form(
        "/admin",
        {"Email": "cy@example.com", "Name": TYPED},
        "Make the invitation",
        rename,
        lambda: people()["cy@example.com"],
        (TYPED, ["member"]),
        opener="Invite a person",
    )
    yield Form(
        "/admin/keys",
        {"Service": "billing"},
        "Create the key",
        rename,
        lambda: "billing" in [each["name"] for each in ann.call("list_keys")["services"]],
        True,
        opener="New key",
    )
    yield Form(
        "/connect",
        {"Name": TYPED},
        "Create the token",
        rename,
        lambda: TYPED in [each["name"] for each in ann.call("list_tokens")["tokens"]],
        True,
        opener="New token",
    )
    yield from editors(ann)


def editors(ann):
    def name_in(listing, key):
        return lambda: next(
            each["name"] for each in ann.call(f"list_{listing}")[listing] if each["key"] == key
        )

    def editor(kind, document, url, button, stored):
        ann.call(f"save_{kind}", **{kind: document("Original")})
        typed = {"Definition, as YAML": json.dumps(document("Mine"))}
        return Form(
            url,
            typed,
            button,
            lambda: ann.call(f"save_{kind}", **{kind: document("Theirs")}),
            stored,
            "Theirs",
            clashes=True,
        )

    yield editor("role", DOCUMENTS["role"], "/admin/roles/edit?id=buyer", "Save", name_in("roles", "buyer"))
    yield editor(
        "dashboard",
        DOCUMENTS["dashboard"],
        "/admin/dashboards/edit?id=board",
        "Save",
        name_in("dashboards", "board"),
    )
    yield editor(
        "entity",
        lambda word: DOCUMENTS["entity"](word) | {"key": "shop"},
        "/admin/entities/edit?id=shop",
        "Save",
        name_in("entities", "shop"),
    )
    yield editor(
        "workflow",
        lambda word: list_document("one") | {"job": word},
        "/workflows/workflow:list/edit",
        "Release",
        lambda: ann.call("describe_workflow", workflow_id="workflow:list")["workflow"]["job"],
    )


def leave(page):
    page.get_by_role("link", name="Dashboards").first.dispatch_event("click")
    expect(page.get_by_role("heading", level=1)).to_have_text("Dashboards")


def press(page, name, within=None):
    """Presses a button, and waits for the page that answers."""
    page.evaluate("window.isOld = true")
    (within or page).get_by_role("button", name=name, exact=True).click()
    page.wait_for_function("() => !window.isOld && document.readyState === 'complete'")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_form_outlives_leaving_back_and_reload(lite, serve, browse):
    ann, boss = (lite.person(name, "admin").via("web") for name in ("ann", "boss"))
    page = browse(serve(lite), ann)

    def opened(form):
        page.wait_for_load_state()
        if form.opener:
            page.get_by_role("button", name=form.opener).first.click()
        return page.locator("dialog[open]") if form.opener else page.get_by_role("main")

    def assert_holds(within, form):
        for label, text in form.typed.items():
            expect(within.get_by_role("textbox", name=label), form.url).to_have_value(text)

    for form in every_form(lite, ann, boss):
        page.goto(form.url)
        within = opened(form)
        for label, text in form.typed.items():
            within.get_by_role("textbox", name=label).fill(text)
        leave(page)
        form.theirs()
        for come_back in (page.go_back, page.reload):
            come_back()
            assert_holds(opened(form), form)
        press(page, form.button, within)
        assert form.stored() == form.expected, form.url
        if form.clashes:
            assert_holds(within, form)
            leave(page)
            page.go_back()
            assert_holds(within, form)
        else:
            page.goto(form.url)
            expect(page.get_by_text(RESTORED), form.url).to_have_count(0)


@pytest.mark.slow
def test_an_answer_with_rows_outlives_the_tasks_other_buttons(lite, serve, browse):
    ann, bob = lite.person("ann"), lite.person("bob")
    form = form_of("lines", note=TEXT, urgent={"type": "boolean"}, lines={"type": "array", "items": LINE})
    task_id = task_for(ann, form=form, assignees={"roles": ["member"]}, show={"Many": list(range(150))})
    page = browse(serve(lite), ann)
    page.goto(f"/tasks/{task_id}")
    page.get_by_label("Note").fill(TYPED)
    page.get_by_label("Urgent").check()
    for item in ("Desk", "Lamp"):
        page.get_by_role("button", name="Add to Lines").click()
        page.get_by_label("Item").last.fill(item)
    page.get_by_role("button", name="Remove from Lines").first.click()

    def assert_holds():
        expect(page.get_by_label("Note")).to_have_value(TYPED)
        expect(page.get_by_label("Urgent")).to_be_checked()
        assert [each.input_value() for each in page.get_by_label("Item").all()] == ["Desk", "Lamp"]

    page.get_by_role("link", name="Show everything").click()
    expect(page.get_by_text(RESTORED)).to_be_visible()
    review(page, "task-restored")
    for button in ("Claim", "Release"):
        assert_holds()
        press(page, button)
    assert_holds()

    bob.call("claim_task", record_id=task_id)
    page.reload()
    expect(page.get_by_role("group", name="Note")).to_have_text(TYPED)
    review(page, "task-lost")
    bob.call("release_task", record_id=task_id)
    page.reload()
    ann.call("save_task_draft", record_id=task_id, values={"note": "From another tab"})
    press(page, "Save draft")
    review(page, "task-draft-overtaken")
    page.reload()
    assert_holds()
    press(page, "Discard")
    expect(page.get_by_label("Note")).to_have_value("From another tab")


@pytest.mark.slow
def test_back_to_a_form_that_was_refused_draws_it_again(lite, serve, browse):
    ann = lite.person("ann")
    ann.call(
        "save_workflow", workflow=list_document("one") | {"input_schema": form_of(cost={"type": "number"})}
    )
    page = browse(serve(lite), ann)
    page.goto("/workflows/workflow:list/start")
    page.get_by_label("Cost").fill("a lot")
    press(page, "Start")
    expect(page.get_by_text("Write a number")).to_be_visible()
    leave(page)
    page.go_back()
    expect(page.get_by_label("Cost")).to_have_value("a lot")
    page.get_by_label("Cost").fill("5")
    press(page, "Start")
    page.go_back()
    expect(page.get_by_label("Cost")).to_have_value("")


@pytest.mark.slow
def test_ticks_stay_on_their_records_and_filters_show_what_is_in_force(lite, serve, browse):
    define(lite, "firm", field("name"), label_field="name")
    ann = lite.person("ann", "admin")
    ann.call("save_workflow", workflow=on_firms())
    for number in range(10, 62):
        add(ann, "firm", name=f"Firm {number}")
    page = browse(serve(lite), ann)
    page.goto("/entities/firm?sort=name")
    page.get_by_label("Select Firm 11").check()
    page.get_by_role("searchbox").fill("Not in force")
    leave(page)
    add(ann, "firm", name="A newcomer")
    page.go_back()
    expect(page.get_by_role("checkbox", checked=True)).to_have_accessible_name("Select Firm 11")
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_role("link", name="Next page").click()
    page.get_by_label("Select Firm 61").check()
    expect(page.get_by_text("2 selected")).to_be_visible()
    review(page, "table-ticked")
    press(page, "Run a workflow on these")
    expect(page.get_by_role("list", name="Selected records").get_by_role("listitem")).to_have_text(
        ["Firm 11", "Firm 61"]
    )
    review(page, "run-on-ticked")
    press(page, "Start 2 runs")
    page.goto("/entities/firm?sort=name")
    expect(page.get_by_role("button", name="Run a workflow on all")).to_be_visible()
    page.get_by_label("Select Firm 12").check()
    press(page, "Clear the selection")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)

    task_for(ann)
    page.goto("/instances")
    page.get_by_label("Status").select_option("failed")
    page.wait_for_url("**/instances?*")
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")


@pytest.mark.slow
def test_the_browser_keeps_no_secret_and_nothing_for_the_next_person(lite, serve, browse):
    ann, bob = lite.person("ann", "admin"), lite.person("bob", "admin", password=PASSWORD)
    task_id = task_for(ann, form=form_of(note=TEXT, pin=TEXT | {"writeOnly": True}))
    ann.call("save_task_draft", record_id=task_id, values={"pin": "hush"})
    page, asked = browse(serve(lite), ann), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))

    def kept():
        return page.evaluate("JSON.stringify([{...sessionStorage}, {...localStorage}])")

    for url, label in [
        ("/admin/tools/new", "Definition, as YAML"),
        ("/admin/agents/new", "Definition, as YAML"),
        ("/account", "New password"),
        (f"/tasks/{task_id}", "Pin"),
        (f"/tasks/{task_id}", "Note"),
    ]:
        page.goto(url)
        page.get_by_label(label).click()
        page.get_by_label(label).fill("secret: hush")
        leave(page)
        assert "hush" not in kept()
    assert asked == ["beforeunload"] * 4

    page.goto("/admin/settings")
    page.get_by_label("Name of the account").fill("Private")
    assert "Private" in kept()
    page.context.clear_cookies()
    page.reload()
    page.get_by_label("Email").fill(bob.email)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_label("Name of the account")).not_to_have_value("Private")
    assert "Private" not in kept()
    page.get_by_label("Name of the account").fill("Private")
    press(page, "Sign out")
    assert "Private" not in kept()
