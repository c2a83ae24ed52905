import pytest
import sqlalchemy as sa
from argon2 import PasswordHasher

from stepwell.core.errors import Refusal
from stepwell.identity import feature, invitations, sessions, throttle
from stepwell.identity.tables import credentials, links
from tests.support.browser import PASSWORD
from tests.support.time_travel import later
from tests.support.world import World, race

ADMIN = {"name": "Ann", "email": "ann@example.com", "password": PASSWORD}
CHOSEN = {"name": "Bảo", "password": "mật khẩu mới"}


def sign_in(world, password=PASSWORD, email="ann@example.com"):
    return sessions.sign_in(world.services, {"email": email, "password": password}, "")


def refusal(work, *arguments, **more):
    with pytest.raises(Refusal) as caught:
        work(*arguments, **more)
    return caught.value


def code_of(link):
    return link.rpartition("/")[2]


def test_a_session_works_on_the_pages_until_it_ends(world, monkeypatch):
    world.person("ann", password=PASSWORD)
    [first], [second] = sign_in(world, email=" Ann@Example.COM"), sign_in(world)
    assert world.app.authenticate(first, "web").email == "ann@example.com"
    assert refusal(world.app.authenticate, first, "rest").code == "UNAUTHENTICATED"
    sessions.sign_out(world.services, [first])
    assert refusal(world.app.authenticate, first, "web").code == "UNAUTHENTICATED"
    assert world.app.authenticate(second, "web")
    refusal(sign_in, world, "wrong")
    invitations.setup_link(world.services)
    later(monkeypatch, days=15)
    assert refusal(world.app.authenticate, second, "web").code == "UNAUTHENTICATED"
    feature.prune(world.services)
    with world.services.database.read() as db:
        assert not any(db.execute(sa.select(each)).all() for each in (credentials, throttle.failures, links))


def test_an_unknown_email_is_answered_and_slowed_like_a_known_one(lite, monkeypatch):
    later(monkeypatch)
    lite.person("ann", password=PASSWORD)
    lite.person("invited")
    lite.operator.call(
        "update_principal", principal=lite.person("left", password="12345678").id, active=False
    )
    answers = [
        [refusal(sign_in, lite, "12345678", f"{name}@example.com").message for _ in range(6)]
        for name in ("ann", "nobody", "invited", "left")
    ]
    assert all(each == answers[0] for each in answers)
    assert answers[0][-1] == "Too many wrong passwords. Try again in 5 s."


def test_guesses_are_slowed_on_every_server_even_when_they_race(world, monkeypatch):
    later(monkeypatch)
    ann = world.person("ann", password=PASSWORD)
    codes = [each.code for each in race(9, lambda index: sign_in(world, f"guess {index}"))]
    assert sorted(codes) == ["RATE_LIMITED"] * 4 + ["UNAUTHENTICATED"] * 5
    other = World(world.settings)
    assert refusal(sign_in, other).retry_after == 5
    other.app.close()
    sessions.confirm_password(world.services, ann.caller, PASSWORD)
    later(monkeypatch, seconds=5)
    refusal(sign_in, world, "wrong")
    assert refusal(sign_in, world).retry_after == 10
    later(monkeypatch, seconds=10)
    assert sign_in(world) and sign_in(world)


def test_a_password_opens_only_the_accounts_that_have_it(lite, monkeypatch):
    later(monkeypatch)
    for account, password in (("same", PASSWORD), ("apart", "another password")):
        lite.add_account(account)
        lite.person("ann", account=account, password=password)
    lite.person("ann", password=PASSWORD)
    assert {lite.app.authenticate(each, "web").account_key for each in sign_in(lite)} == {"default", "same"}
    for _ in range(5):
        [secret] = sign_in(lite, "another password")
        assert lite.app.authenticate(secret, "web").account_key == "apart"
    # Signing in to one account did not reset the count of the others.
    assert refusal(sign_in, lite).code == "RATE_LIMITED"


def test_confirming_a_password_is_slowed_too(lite, monkeypatch):
    later(monkeypatch)
    confirming = (sessions.confirm_password, lite.services, lite.person("ann", password=PASSWORD).caller)
    for _ in range(5):
        assert refusal(*confirming, "wrong").problems[0].path == ("password",)
    assert refusal(*confirming, PASSWORD).code == "RATE_LIMITED"


def test_changing_a_password_ends_the_other_sessions(world):
    ann = world.person("ann", password=PASSWORD)
    [here], [elsewhere] = sign_in(world), sign_in(world)
    changing = (sessions.change_password, world.services, ann.caller)
    for old, new, field in (("wrong", "long enough", "password"), (PASSWORD, "short", "new_password")):
        assert refusal(*changing, {"password": old, "new_password": new}, here).problems[0].path == (field,)
    sessions.change_password(
        world.services, ann.caller, {"password": PASSWORD, "new_password": "long enough"}, here
    )
    assert world.app.authenticate(here, "web") and sign_in(world, "long enough")
    assert refusal(world.app.authenticate, elsewhere, "web").code == "UNAUTHENTICATED"
    assert refusal(sign_in, world).code == "UNAUTHENTICATED"


def test_set_up_happens_once_whichever_link_is_used(world):
    world.person("ann")
    codes = [code_of(invitations.setup_link(world.services)) for _ in range(3)]
    assert refusal(invitations.accept, world.services, codes[0], CHOSEN).code == "NOT_FOUND"
    assert refusal(invitations.set_up, world.services, "guess", ADMIN).code == "NOT_FOUND"
    outcomes = race(3, lambda index: invitations.set_up(world.services, codes[index], ADMIN))
    [secret] = [each for each in outcomes if isinstance(each, str)]
    assert world.app.authenticate(secret, "web").roles == {"admin", "member"}
    assert invitations.setup_link(world.services) is None


def test_a_set_up_link_stops_working_once_an_administrator_can_sign_in(lite):
    code = code_of(invitations.setup_link(lite.services))
    lite.person("bob", "admin", password=PASSWORD)
    assert refusal(invitations.set_up, lite.services, code, ADMIN).code == "NOT_FOUND"


def test_an_invitation_works_once_and_is_not_kept(world):
    invite = {"email": "bao@example.com", "idempotency_key": "k"}
    code = code_of(world.operator.call("invite_person", **invite)["link"])
    assert world.operator.call("invite_person", **invite)["link"] is None
    assert world.operator.refused("invite_person", email="BAO@example.com").code == "CONFLICT"
    assert refusal(invitations.set_up, world.services, code, ADMIN).code == "NOT_FOUND"
    outcomes = race(3, lambda _: invitations.accept(world.services, code, CHOSEN))
    [secret] = [each for each in outcomes if isinstance(each, str)]
    caller = world.app.authenticate(secret, "web")
    assert (caller.name, caller.roles) == ("Bảo", {"member"})


def test_only_the_newest_reset_link_works_and_only_for_a_week(lite, monkeypatch):
    ann = lite.person("ann", password=PASSWORD)
    old, new = (code_of(lite.operator.call("reset_password", person=ann.email)["link"]) for _ in range(2))
    [session] = sign_in(lite)
    assert refusal(invitations.accept, lite.services, old, CHOSEN).code == "NOT_FOUND"
    invitations.accept(lite.services, new, CHOSEN)
    assert refusal(lite.app.authenticate, session, "web").code == "UNAUTHENTICATED"
    late = code_of(lite.operator.call("reset_password", person=ann.id)["link"])
    later(monkeypatch, days=7, seconds=1)
    assert refusal(invitations.accept, lite.services, late, CHOSEN).code == "NOT_FOUND"


def test_a_link_ends_when_its_person_changes_their_password(world):
    ann, bob = world.person("ann", password=PASSWORD), world.person("bob")
    hers, his = (code_of(world.operator.call("reset_password", person=who.id)["link"]) for who in (ann, bob))
    change = {"password": PASSWORD, "new_password": "her own choice"}
    sessions.change_password(world.services, ann.caller, change, "")
    assert refusal(invitations.accept, world.services, hers, CHOSEN).code == "NOT_FOUND"
    assert sign_in(world, "her own choice")
    assert world.app.authenticate(invitations.accept(world.services, his, CHOSEN), "web").id == bob.id


def test_deactivating_someone_ends_their_link_and_revives_no_set_up_link(world):
    set_up = code_of(invitations.setup_link(world.services))
    ann = world.person("ann", "admin", password=PASSWORD)
    hers = code_of(world.operator.call("reset_password", person=ann.id)["link"])
    world.operator.call("update_principal", principal=ann.id, active=False)
    assert refusal(invitations.set_up, world.services, set_up, ADMIN).code == "NOT_FOUND"
    world.operator.call("update_principal", principal=ann.id, active=True)
    assert refusal(invitations.accept, world.services, hers, CHOSEN).code == "NOT_FOUND"


def test_who_may_make_a_link(lite):
    ann, bob = lite.person("ann", "admin"), lite.person("bob")
    assert ann.refused("reset_password", person=bob.id).code == "NOT_FOUND"
    assert ann.refused("invite_person", email="new@example.com").code == "NOT_FOUND"
    assert ann.via("rest").refused("reset_password", person=ann.id).code == "FORBIDDEN"
    assert bob.via("rest").refused("reset_password", person=ann.id).code == "FORBIDDEN"
    assert lite.add_account("other").refused("reset_password", person=bob.id).code == "NOT_FOUND"
    assert ann.via("rest").refused("reset_password", person="operator").code == "NOT_FOUND"
    assert ann.via("rest").call("reset_password", person=bob.id)["link"]


def test_no_writer_waits_for_a_password_to_be_hashed(lite, monkeypatch):
    writers, plain_hash = [], PasswordHasher.hash

    def watched(hasher, password):
        writers.append(lite.services.database.writer.pool.checkedout())
        return plain_hash(hasher, password)

    monkeypatch.setattr(PasswordHasher, "hash", watched)
    assert refusal(invitations.accept, lite.services, "made-up", CHOSEN).code == "NOT_FOUND"
    invitations.set_up(lite.services, code_of(invitations.setup_link(lite.services)), ADMIN)
    bob = lite.person("bob", password=PASSWORD, idempotency_key="once")
    change = {"password": PASSWORD, "new_password": "another password"}
    sessions.change_password(lite.services, bob.caller, change, "")
    link = lite.operator.call("reset_password", person=bob.id)["link"]
    invitations.accept(lite.services, code_of(link), CHOSEN)
    assert lite.person("bob", password=PASSWORD, idempotency_key="once").id == bob.id
    assert writers == [0] * 5
