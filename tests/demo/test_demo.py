import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from stepwell.app import App
from stepwell.core.settings import Settings
from stepwell.demo.startup import demo_settings, prepare_demo
from stepwell.identity.passwords import hash_password
from stepwell.identity.sessions import replace_password, sign_in
from tests.support.browser import review
from tests.support.servers import cli
from tests.support.world import World, eventually


def printed(text):
    return {name: re.findall(rf"{name}: +(\S+)", text)[-1] for name in ("Email", "Password", "Token")}


def signed_in(browse, server):
    page, details = browse(server), printed(server.log)
    page.goto("/")
    page.get_by_label("Email").fill(details["Email"])
    page.get_by_label("Password").fill(details["Password"])
    page.get_by_role("button", name="Sign in").click()
    return page


@pytest.mark.slow
def test_a_newcomer_approves_and_after_a_restart_signs(tmp_path, launch, browse):
    elsewhere = {"XDG_DATA_HOME": tmp_path, "STEPWELL_DATABASE_URL": f"sqlite:///{tmp_path}/real.db"}
    server = launch(None, "--demo", env=elsewhere)
    first = printed(server.log)
    assert "fictional" in server.log and "/setup/" not in server.log
    page = signed_in(browse, server)
    expect(page.get_by_role("link", name="stuck at customs")).to_be_visible()
    review(page, "demo-work")
    page.get_by_role("link", name="Approve the purchase").click()
    expect(page.get_by_role("cell", name="Pellam Computers")).to_be_visible()
    expect(page.locator("#comments")).to_contain_text("spring rush")
    review(page, "demo-task")
    page.get_by_label("Cost centre").select_option("Office")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("chose “Approve”")).to_be_visible()

    assert server.stop() == 0
    server.start()
    assert printed(server.log) == first
    page = signed_in(browse, server)
    page.get_by_role("link", name="Sign for the spend").click()
    page.get_by_role("button", name="Approve the spend").click()
    page.get_by_label("Your password").fill(first["Password"])
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_text("signed “Approve the spend”")).to_be_visible()

    assistant = server.mcp(first["Token"], all_tools=True)
    titles = [item["title"] for item in assistant.call("find_work")["work"]]
    assert titles == ["Wholesale order is stuck at customs", "Approve the prices", "Confirm the category"]
    eventually(lambda: len(assistant.call("search_records", entity_id="purchase_order")["records"]) == 4)
    tiles = assistant.call("get_dashboard", dashboard_id="company")["tiles"]
    assert len(tiles) == 5 and all(tile["available"] for tile in tiles)
    page.goto("/dashboards/cycle-times")
    review(page, "demo-cycle-times")
    assert [path.name for path in tmp_path.iterdir()] == ["stepwell-demo"]


def test_a_folder_with_other_data_is_left_alone(lite):
    before = sorted(lite.settings.data.iterdir())
    done = cli(lite, "serve", "--demo", "--port", 0)
    assert done.returncode == 1 and "new or empty folder" in done.stderr
    assert sorted(lite.settings.data.iterdir()) == before
    assert lite.operator.call("list_people")["people"] == []


@pytest.fixture
def demo(tmp_path):
    world = World(demo_settings(Settings(data=tmp_path / "demo"), chosen_folder=True))
    with closing(world.app):
        yield world


@pytest.mark.slow
def test_a_first_start_that_is_cut_short_is_finished_by_the_next(demo):
    def interrupt(caller, operation, *_):
        if operation == "submit_task":
            raise KeyboardInterrupt

    demo.app.invoker.observers.append(interrupt)
    with pytest.raises(KeyboardInterrupt):
        prepare_demo(demo.app)
    demo.app.invoker.observers.remove(interrupt)
    prepare_demo(demo.app)
    runs = demo.operator.call("find_runs")["runs"]
    assert len(runs) == 8
    assert {run["name"]: run["status"] for run in runs}["Why do pouches arrive open?"] == "completed"
    assert len(demo.operator.call("search_records", entity_id="ticket", limit=100)["records"]) == 20


def test_it_has_a_vote_to_cast_and_cycle_times(demo):
    mai = demo.app.authenticate(printed("\n".join(prepare_demo(demo.app)))["Token"], "mcp")
    work = {each["title"]: each["step"] for each in demo.app.invoker.invoke(mai, "find_work", {})["work"]}
    assert work["Approve the prices"]["votes_cast"] == 1
    *_, runs, tasks = demo.operator.call("get_dashboard", dashboard_id="cycle-times")["tiles"]
    hours = {row["label"]: round(float(row["value"]) / 3600) for row in runs["rows"] + tasks["rows"]}
    since = {"started": {"from": "$today"}}
    tiles = demo.operator.call("get_dashboard", dashboard_id="cycle-times", filter_values=since)["tiles"]
    assert [each.get("ignores_filters") for each in tiles] == [None, ["started"], None, ["started"]]
    assert (hours["workflow:purchase"], hours["Approve the prices"]) == (17, 48)


def test_the_scripts_judge_and_test_the_seeded_run_and_new_ones(demo):
    prepare_demo(demo.app)
    [seeded] = demo.operator.call("find_runs", query="new delivery prices")["runs"]
    run = demo.operator.call("get_run_history", run_id=seeded["run_id"])
    assert run["status"] == "completed"
    assert [row["against"] for row in run["assurance"]] == [["tool"], ["judge"], [], []]
    assert [each["pass"] for each in run["history"] if "pass" in each] == [False, True, False, True]

    ann = demo.person("ann")
    run_id = ann.call("start_workflow", workflow_id=seeded["workflow_id"], input={"reason": "Fuel"})["run_id"]
    bands = [{"up_to_grams": 1, "price": 9}, {"up_to_grams": 5000, "price": 1}]
    ann.call("submit_workflow_step", run_id=run_id, step_id="prices", output={"bands": bands})
    [problem] = ann.call("read_workflow_run", run_id=run_id)["step"]["problems"]
    assert "FAILED a heavier parcel never costs less" in problem["message"]


@pytest.mark.slow
def test_the_details_are_random_and_work_whatever_was_done_to_them(demo, tmp_path):
    first = printed("\n".join(prepare_demo(demo.app)))
    mai = demo.app.authenticate(first["Token"], "mcp")
    [token] = demo.app.invoker.invoke(mai, "list_tokens", {})["tokens"]
    demo.operator.call("revoke_credential", credential_id=token["credential_id"])
    demo.services.write(lambda ctx: replace_password(ctx, mai.id, hash_password("something forgotten")))
    demo.operator.call("update_principal", principal=mai.id, active=False)

    again = printed("\n".join(prepare_demo(demo.app)))
    assert sign_in(demo.services, {"email": again["Email"], "password": again["Password"]}, "")
    assert demo.app.authenticate(again["Token"], "mcp").id == mai.id
    with closing(App(demo_settings(Settings(data=tmp_path / "other"), chosen_folder=True))) as other:
        assert printed("\n".join(prepare_demo(other)))["Password"] != again["Password"]
