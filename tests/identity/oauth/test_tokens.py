import pytest
import sqlalchemy as sa

from stepwell.core.ids import new_id
from stepwell.identity import feature, invitations, sessions
from stepwell.identity.oauth.tables import clients, connections
from tests.support.browser import PASSWORD
from tests.support.oauth import CALLBACK, Host, query_of
from tests.support.servers import serving
from tests.support.time_travel import later
from tests.support.world import new_world, race


@pytest.fixture(scope="module")
def world(backend, tmp_path_factory):
    with new_world(backend, tmp_path_factory.mktemp("data")) as world:
        yield world


@pytest.fixture(scope="module")
def server(world):
    with serving(world) as server:
        yield server


@pytest.fixture
def ann(world):
    return world.person(f"ann-{new_id()}")


@pytest.fixture
def host(server, ann):
    return Host(server, ann)


def error(response):
    assert response.status_code in (400, 401), response.text
    return response.json()["error"]


def test_a_code_needs_its_verifier_its_redirect_and_its_client(host, ann, world):
    answer = query_of(host.consent())
    assert (answer["state"], answer["iss"]) == ("a b&c", host.server.url)
    code, other = answer["code"], host.register().json()["client_id"]
    assert error(host.exchange(code, code_verifier="w" * 50)) == "invalid_grant"
    assert error(host.exchange(code, code_verifier=None)) == "invalid_request"
    assert error(host.exchange(code, redirect_uri=f"{CALLBACK}2")) == "invalid_request"
    assert error(host.exchange(code, client_id=other)) == "invalid_grant"
    assert error(host.exchange(code, client_id="\x00")) == "invalid_client"
    caller = world.app.authenticate(host.exchange(code).json()["access_token"], "mcp")
    assert (caller.email, caller.client) == (ann.email, "Desk")


def test_a_reused_code_revokes_what_it_gave(host):
    code = host.code()
    tokens = host.exchange(code).json()
    assert host.works(tokens)
    assert error(host.exchange(code)) == "invalid_grant"
    assert not host.works(tokens)
    assert error(host.refresh(tokens)) == "invalid_grant"


def test_a_reused_refresh_token_revokes_its_family_alone(host):
    first, unrelated = host.connect(), host.connect()
    second = host.refresh(first, scope="offline_access").json()
    third = host.refresh(second).json()
    assert len({each["refresh_token"] for each in (first, second, third)}) == 3
    assert error(host.refresh(first, client_id=host.register().json()["client_id"])) == "invalid_grant"
    assert host.works(third)
    assert error(host.refresh(first)) == "invalid_grant"
    assert not any(map(host.works, (first, second, third)))
    assert error(host.refresh(third)) == "invalid_grant"
    assert host.works(unrelated)


def test_of_racing_exchanges_of_a_code_one_gets_tokens(host):
    code = host.code()
    assert sorted(each.status_code for each in race(4, lambda _: host.exchange(code))) == [200, 400, 400, 400]


def test_racing_refreshes_all_work_whichever_answer_the_host_keeps(host, monkeypatch):
    first = host.connect()
    answers = [each.json() for each in race(4, lambda _: host.refresh(first))]
    assert all(map(host.works, answers))
    assert len({each["refresh_token"] for each in answers}) == 1
    later(monkeypatch, hours=1)
    assert host.works(host.refresh(answers[0]).json())


def test_the_previous_refresh_token_works_for_five_minutes_from_its_first_use(host, monkeypatch):
    first = host.connect()
    later(monkeypatch, hours=1)
    second = host.refresh(first).json()
    later(monkeypatch, minutes=5)
    assert host.works(host.refresh(first).json())
    later(monkeypatch, seconds=1)
    assert error(host.refresh(first)) == "invalid_grant"
    assert not host.works(second)
    assert error(host.refresh(second)) == "invalid_grant"


def test_tokens_are_for_the_mcp_endpoint_alone(host):
    url, next_door = host.server.url, f"http://localhost:{host.server.port + 1}/api/v1/mcp"
    for foreign in (
        "https://elsewhere.example/api/v1/mcp",
        f"{url}/api/v1",
        f"{url}/api/v1/mcp2",
        "mcp",
        next_door,
    ):
        assert query_of(host.authorize(resource=foreign))["error"] == "invalid_target"
        assert error(host.exchange(host.code(), resource=foreign)) == "invalid_target"
    for ours in (None, f"{url}/api/v1/mcp/", f"{url.upper()}/api/v1/mcp?tools=all"):
        tokens = host.exchange(host.code(resource=ours), resource=ours).json()
        assert host.works(tokens)
    assert error(host.refresh(tokens, resource=f"{url}/api/v1")) == "invalid_target"
    assert host.server.rest(tokens["access_token"]).get("/me").status_code == 401
    assert not host.works({"access_token": tokens["refresh_token"]})
    as_cookie = host.http.get("/account", headers={"Cookie": f"stepwell_session={tokens['access_token']}"})
    assert as_cookie.headers["location"].startswith("/sign-in")


def test_a_person_lists_and_revokes_their_own_connections(host, ann, world):
    tokens, _unused_code = host.connect(), host.code()
    [connection] = ann.call("list_connections")["connections"]
    assert connection["name"] == "Desk"
    assert ann.call("list_tokens")["tokens"] == []
    named, bob = {"connection_id": connection["connection_id"]}, world.person("bob", "admin")
    assert bob.call("list_connections")["connections"] == []
    assert bob.refused("revoke_connection", **named).code == "NOT_FOUND"
    ann.call("revoke_connection", **named)
    assert not host.works(tokens)
    assert error(host.refresh(tokens)) == "invalid_grant"


def test_a_client_revokes_with_either_token(host):
    for kind in ("access_token", "refresh_token"):
        tokens = host.connect()
        assert host.http.post(
            "/oauth/revoke", data={"client_id": host.client_id, "token": tokens[kind]}
        ).is_success
        assert not host.works(tokens)
        assert error(host.refresh(tokens)) == "invalid_grant"


def test_a_deactivated_person_gets_no_tokens(host, ann, world):
    tokens = host.connect()
    world.operator.call("update_principal", principal=ann.email, active=False)
    assert not host.works(tokens)
    assert error(host.refresh(tokens)) == "invalid_grant"


def test_everything_expires_and_is_pruned(host, world, monkeypatch):
    tokens, code, page = host.connect(), host.code(), host.authorize().headers["location"]
    never_allowed = host.register().json()["client_id"]
    later(monkeypatch, minutes=61)
    assert error(host.exchange(code)) == "invalid_grant"
    assert "expired" in host.browser.get(page).text
    assert not host.works(tokens)
    tokens = host.refresh(tokens).json()
    assert host.works(tokens)
    later(monkeypatch, days=91)
    assert error(host.refresh(tokens)) == "invalid_grant"
    feature.prune(world.services)
    with world.services.database.read() as db:
        assert not db.execute(sa.select(connections)).all()
        assert {host.client_id, never_allowed} & set(db.scalars(sa.select(clients.c.id))) == {host.client_id}


def test_a_password_link_ends_what_the_old_password_could_have_made(world, server, ann):
    def use_a_link():
        code = world.operator.call("reset_password", person=ann.id)["link"].rpartition("/")[2]
        return invitations.accept(world.services, code, {"name": "Ann", "password": PASSWORD})

    host, script = Host(server, ann), server.rest(ann)
    tokens = host.connect()
    # Neither a first password nor a change of one's own does.
    session = use_a_link()
    change = {"password": PASSWORD, "new_password": PASSWORD[::-1]}
    sessions.change_password(world.services, ann.caller, change, session)
    assert host.works(tokens) and script.get("/me").status_code == 200

    assert world.app.authenticate(use_a_link(), "web").id == ann.id
    assert not host.works(tokens) and script.get("/me").status_code == 401
    assert host.refresh(tokens).json()["error"] == "invalid_grant"
