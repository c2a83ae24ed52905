import pytest
import sqlalchemy as sa

from stepwell.core.errors import Refusal
from stepwell.identity import passwords
from stepwell.identity.tables import credentials, principals
from tests.support.world import race


def refusal_code(world, secret, channel):
    with pytest.raises(Refusal) as caught:
        world.app.authenticate(secret, channel)
    return caught.value.code


def test_a_key_works_on_both_apis_until_it_is_revoked(world):
    first = world.operator.call("create_key", name="ci")
    second = world.operator.call("create_key", name="CI")
    assert first["secret"].startswith("afk_")
    assert (
        world.app.authenticate(first["secret"], "mcp").id
        == world.app.authenticate(second["secret"], "rest").id
    )
    assert refusal_code(world, first["secret"], "web") == "UNAUTHENTICATED"
    world.operator.call("revoke_credential", credential_id=first["credential_id"])
    assert refusal_code(world, first["secret"], "mcp") == "UNAUTHENTICATED"
    [service] = world.operator.call("list_keys")["services"]
    assert [key["credential_id"] for key in service["keys"]] == [second["credential_id"]]
    stored = world.services.read(lambda ctx: ctx.db.execute(sa.select(credentials)).all())
    assert second["secret"] not in repr(stored)


def test_a_second_key_cannot_quietly_change_the_first_ones_roles(world):
    world.operator.call("create_key", name="ci")
    assert world.operator.refused("create_key", name="ci", roles=["admin"]).code == "CONFLICT"
    assert world.operator.refused("create_key", name="operator").code == "CONFLICT"


def test_a_token_is_valid_only_where_it_was_issued_for(world):
    ann = world.person("ann")
    assert refusal_code(world, ann.token("mcp"), "rest") == "UNAUTHENTICATED"
    assert refusal_code(world, ann.token("api"), "mcp") == "UNAUTHENTICATED"
    assert refusal_code(world, "\ud800", "mcp") == "UNAUTHENTICATED"


def test_a_token_has_its_persons_rights_as_they_are_now(world):
    token = world.person("ann").token()
    assert world.app.authenticate(token, "mcp").permissions == {"workflow.write", "workflow.publish"}
    world.operator.call("update_principal", principal="Ann@example.com", roles=["admin"])
    assert world.app.authenticate(token, "mcp").is_admin
    world.operator.call("update_principal", principal="ann@example.com", active=False)
    assert refusal_code(world, token, "mcp") == "UNAUTHENTICATED"


def test_mcp_can_be_turned_off_for_one_account(world):
    world.add_account("other")
    mine, theirs = world.service("bot").token(), world.service("bot", account="other").token()
    world.operator.call("update_account", mcp_enabled=False)
    assert refusal_code(world, mine, "mcp") == "FORBIDDEN"
    assert world.app.authenticate(mine, "rest").name == "bot"
    assert world.app.authenticate(theirs, "mcp").account_key == "other"


def test_only_administrators_manage_people_and_only_their_own(world):
    ann, other = world.person("ann"), world.add_account("other")
    key = world.operator.call("create_key", name="ci")
    assert ann.refused("add_person", email="b@example.com").code == "FORBIDDEN"
    assert ann.refused("revoke_credential", credential_id=key["credential_id"]).code == "NOT_FOUND"
    assert other.refused("revoke_credential", credential_id=key["credential_id"]).code == "NOT_FOUND"
    assert other.refused("update_principal", principal=ann.id, active=False).code == "NOT_FOUND"
    assert other.call("list_people")["people"] == []


def test_an_administrator_cannot_lock_themselves_out(world):
    boss = world.person("boss", "admin")
    assert boss.refused("update_principal", principal=boss.id, roles=[]).code == "CONFLICT"
    assert boss.refused("update_principal", principal=boss.id, active=False).code == "CONFLICT"
    assert boss.refused("update_principal", principal="operator", active=False).code == "FORBIDDEN"


def test_no_secret_is_issued_over_mcp(lite):
    boss = lite.person("boss", "admin")
    assert boss.refused("create_key", name="ci").code == "NOT_FOUND"
    assert boss.via("rest").refused("create_token", name="more").code == "NOT_FOUND"
    assert "MCP" in boss.refused("add_person", email="a@example.com", password="long enough").message


def test_a_password_matches_however_its_accents_are_composed(lite):
    ann = lite.person("ann", password="m\u1eadt kh\u1ea9u d\u00e0i")
    query = sa.select(principals.c.password_hash).where(principals.c.id == ann.id)
    stored = lite.services.read(lambda ctx: ctx.db.scalar(query))
    assert passwords.matches(stored, "ma\u0323\u0302t kha\u0302\u0309u da\u0300i")
    assert not passwords.matches(stored, "another")
    assert not passwords.matches(None, "")


def test_racing_adds_of_one_person_make_one(world):
    results = race(8, lambda _: world.operator.call("add_person", email="ann@example.com"))
    assert sorted(getattr(result, "code", "added") for result in results) == ["CONFLICT"] * 7 + ["added"]


def test_lists_page_by_cursor(world):
    emails = [world.person(name).email for name in "abc"]
    first = world.operator.call("list_people", limit=2)
    rest = world.operator.call("list_people", cursor=first["next_cursor"])
    assert [person["email"] for person in first["people"] + rest["people"]] == emails
    assert (first["complete"], rest["complete"]) == (False, True)
    assert world.operator.refused("list_people", cursor="nonsense").code == "VALIDATION_ERROR"


def test_a_service_cannot_be_named_like_a_person(lite):
    lite.service("bot")
    for operation, more in [("create_key", {}), ("update_principal", {"principal": "bot"})]:
        for name in ("ann@example.com", "two\nlines"):
            assert 'without "@"' in lite.operator.refused(operation, name=name, **more).message
        assert lite.operator.refused(operation, name=" ", **more).code == "VALIDATION_ERROR"


def test_a_role_in_the_wrong_case_leads_to_the_right_one(lite):
    assert (
        'Did you mean "admin"' in lite.operator.refused("add_person", email="a@b.c", roles=["Admin"]).message
    )
