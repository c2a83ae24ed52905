"""Real processes on one database, with each request sent to another of them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from types import SimpleNamespace

import pytest

from stepwell.core.settings import Settings
from stepwell.identity.credentials import issue
from tests.support.browser import visitor
from tests.support.oauth import Host, query_of
from tests.support.records import define, field, grant
from tests.support.servers import ServerProcess, stdio
from tests.support.sites import HANG, new_site, reply
from tests.support.steps import TOTAL, outcome, save_tool, save_workflow, start, tool_step
from tests.support.world import POOLED, World, eventually, new_database, race

KEY = "one key for all the servers of a database"
PUBLIC_URL = "http://stepwell.example"
ADD_UP = {"id": "add", "title": "Add", "do": "Add up.", "submit": TOTAL}


@contextmanager
def together(folder, count, **variables):
    """Servers with a data folder each, started at the same moment. Some may have refused to."""
    servers = [ServerProcess(None, "--data", folder / str(each), env=variables) for each in range(count)]

    def begin(index):
        with suppress(AssertionError):
            servers[index].start()

    with ExitStack() as stack:
        for server in servers:
            stack.push(server)
        race(count, begin)
        yield servers


@pytest.fixture(scope="module")
def site():
    with new_site() as site:
        yield site


@pytest.fixture(scope="module", params=["direct", "pgbouncer"])
def fleet(request, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    site.seen.clear()
    with new_database(POOLED if request.param == "pgbouncer" else "postgres") as url:
        settings = {"DATABASE_URL": url, "SECRET_KEY": KEY, "PUBLIC_URL": PUBLIC_URL}
        settings |= {"LEASE_SECONDS": 6, "ALLOW_OUTBOUND": site.place, "LOG_LEVEL": "debug"}
        with together(
            folder, 3, **{f"STEPWELL_{name}": value for name, value in settings.items()}
        ) as servers:
            assert [each.log for each in servers if each.process.poll() is not None] == []
            world = World(Settings(folder, url, KEY))
            with closing(world.app):
                yield SimpleNamespace(world=world, servers=servers, boss=world.service("boss", "admin"))
            assert [each.log for each in servers if "Traceback" in each.log] == []


def test_servers_that_start_together_with_keys_of_their_own_leave_one_serving(tmp_path):
    with new_database("postgres") as url, together(tmp_path, 2, STEPWELL_DATABASE_URL=url) as servers:
        (refused,) = (each for each in servers if each.process.poll() is not None)
        assert refused.log.startswith("CONFLICT: This database has a server key already")
        assert len(list(tmp_path.glob("*/server.key"))) == 1


def test_a_form_a_session_and_oauth_move_between_servers(fleet):
    one, two, three = fleet.servers
    ann = fleet.world.person("ann", password="a long password")
    browser = visitor(one)
    form = browser.hidden("/sign-in") | {"email": ann.email, "password": "a long password"}
    assert browser.post(f"{two.url}/sign-in", data=form, follow_redirects=False).status_code == 303
    assert ann.email in browser.get(f"{three.url}/account").text

    host = Host(one, ann)
    host.browser.base_url = two.url
    page = host.authorize(resource=None).headers["location"].removeprefix(PUBLIC_URL)
    host.browser.base_url = three.url
    tokens = host.exchange(query_of(host.browser.submit(page, page=page, decision="allow"))["code"]).json()
    host.http.base_url = two.url
    assert three.mcp(host.refresh(tokens).json()["access_token"]).call("list_workflows")["workflows"]

    browser.post(f"{one.url}/sign-out", data=browser.hidden(f"{two.url}/account"))
    assert browser.get(f"{three.url}/account").url.path == "/sign-in"


def test_a_change_made_on_one_server_holds_on_the_next_call_to_another(fleet):
    world, (one, two, _) = fleet.world, fleet.servers
    admin = one.mcp(fleet.boss, all_tools=True)
    admin.call("save_role", role={"key": "clerk", "name": "Clerk"})
    managing = one.rest(fleet.boss)
    key = managing.post("/keys", json={"name": "clerk", "roles": ["clerk"]}).json()
    clerk = two.mcp(key["secret"])
    define(world, "note", field("title"))
    assert clerk.call("list_entities")["entities"] == []
    admin.call("save_role", role={"key": "clerk", "name": "Clerk", "grants": [grant("note", "read create")]})
    note = {"entity_id": "note", "fields": {"title": "A", "colour": "red"}}
    assert "colour" in clerk.refused("create_record", **note)["message"]
    admin.call(
        "save_entity", entity={"key": "note", "name": "Note", "fields": [field("title"), field("colour")]}
    )
    clerk.call("create_record", **note)

    workflow = {"id": "workflow:zebras", "job": "Count the zebras", "mcp": True, "steps": [ADD_UP]}
    assert workflow["id"] not in str(clerk.call("find_workflow", job="count zebras"))
    for do in ("Count them.", "Count them again."):
        admin.call("save_workflow", workflow=workflow | {"steps": [ADD_UP | {"do": do}]})
        assert clerk.call("start_workflow", workflow_id=workflow["id"])["step"]["do"] == do
    assert workflow["id"] in str(clerk.call("find_workflow", job="count zebras"))

    api = two.rest(key["secret"])
    managing.patch("/principals/clerk", json={"roles": ["member"]}).raise_for_status()
    assert api.get("/me").json()["roles"] == ["member"]
    managing.delete(f"/credentials/{key['credential_id']}").raise_for_status()
    assert api.get("/me").status_code == 401


def test_a_run_moves_between_servers_and_a_long_poll_sees_it(fleet):
    world, servers = fleet.world, fleet.servers
    save_tool(world, workers={"roles": ["admin"]})
    save_workflow(world.operator, tool_step(), ADD_UP, mcp=True)
    assistants = [each.mcp(fleet.boss) for each in servers]
    run_id = start(fleet.boss)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(assistants[0].call, "read_workflow_run", run_id=run_id, wait_seconds=25)
        eventually(lambda: "operation=read_workflow_run" in servers[0].log)
        job = servers[1].rest(fleet.boss).post("/jobs/take", json={"tool_id": "tool:quote"}).json()
        servers[2].rest(fleet.boss).post(f"/jobs/{job['job_id']}/finish", json={"output": {"total": 1}})
        submit = waiting.result()["next_call"]["arguments"] | {"output": {"total": 2}}
    replies = race(3, lambda index: assistants[index].call("submit_workflow_step", **submit))
    assert [each["status"] for each in replies] == ["completed"] * 3
    assert len(fleet.boss.call("read_workflow_run", run_id=run_id)["admitted"]) == 2


def test_the_work_of_a_killed_server_is_taken_over(fleet, site):
    psutil = pytest.importorskip("psutil")
    ports = []

    def hang(handler):
        ports.append(handler.client_address[1])
        HANG(handler)

    def is_calling(server):
        return any(
            each.laddr.port == ports[0] for each in psutil.Process(server.process.pid).net_connections()
        )

    save_tool(
        fleet.world,
        http={"url": site.on("/", hang, reply({"total": 2}))},
        timeout="PT1H",
        retries=0,
        idempotent=True,
    )
    run_id = start(fleet.world.operator, tool_step())
    eventually(lambda: ports)
    (caller,) = filter(is_calling, fleet.servers)
    caller.kill()
    try:
        assert outcome(fleet.world.operator, run_id) == {"total": 2}
        assert len(site.seen) == 2
    finally:
        caller.start()


@pytest.mark.slow
def test_assistants_over_stdio_and_a_server_share_one_new_folder(site, tmp_path):
    site.seen.clear()
    new = SimpleNamespace(settings=Settings(tmp_path / "data", allow_outbound=(site.place,)))
    with ExitStack() as stack:
        starting = [ServerProcess(new), stdio(new, fresh=True), stdio(new, fresh=True)]
        server, *assistants = race(3, lambda index: stack.enter_context(starting[index]))
        world = World(new.settings)
        stack.callback(world.app.close)
        (owner,) = world.operator.call("list_people")["people"]
        token = world.services.write(lambda ctx: issue(ctx, owner["principal_id"], "mcp"))[1]
        assistants.append(server.mcp(token))
        save_tool(world, http={"url": site.on("/", reply({"total": 1}))})
        save_workflow(world.operator, tool_step(), ADD_UP, mcp=True)

        def one_run(index):
            first, second, third = (assistants[(index + each) % 3] for each in range(3))
            run_id = first.call("start_workflow", workflow_id="workflow:w")["run_id"]
            step = eventually(
                lambda: (
                    second.call("read_workflow_run", run_id=run_id, wait_seconds=25)
                    .get("next_call", {})
                    .get("arguments", {})
                    .get("step_id")
                )
            )
            return third.call("submit_workflow_step", run_id=run_id, step_id=step, output={"total": 2})

        assert [each["status"] for each in race(9, one_run)] == ["completed"] * 9
        assert len(site.seen) == 9 and "Traceback" not in server.log
