import json
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa

from stepwell.core import clock, limits
from stepwell.events import store
from stepwell.events.reasons import REASONS
from stepwell.events.schemes import SCHEMES
from stepwell.events.tables import deliveries as table
from tests.events.support import SECRET, deliver, deliveries, post, signed
from tests.support.time_travel import later
from tests.support.world import eventually, new_world, race

FORM = {"content-type": "application/x-www-form-urlencoded"}
SLACK_BODY = (
    "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
    "&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
    "&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
    "&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
)
# The senders' published examples. Stripe publishes none, so its header is from its library, stripe 17.2.0.
PUBLISHED = [
    (
        "standard",
        SECRET,
        1614265330,
        '{"test": 2432232314}',
        {
            "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "webhook-timestamp": "1614265330",
            "webhook-signature": "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        },
        200,
    ),
    (
        "github",
        "It's a Secret to Everybody",
        1700000000,
        "Hello, World!",
        {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
        422,  # It is verified, and then found not to be JSON.
    ),
    (
        "stripe",
        "whsec_test_secret",
        1700000000,
        '{"id": "evt_test_webhook", "object": "event"}',
        {
            "Stripe-Signature": "t=1700000000,"
            "v1=aafb6f8becb4b5db5da0da34d6fb419de5f0866d738651a835f821a8a96cf1f3"
        },
        200,
    ),
    (
        "slack",
        "8f742231b10e8888abcd99yyyzzz85a5",
        1531420618,
        SLACK_BODY,
        {
            "X-Slack-Request-Timestamp": "1531420618",
            "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
            **FORM,
        },
        200,
    ),
]


def save(world, verify, name=None, secret=SECRET, **webhook):
    event = {"id": name or verify, "secret": secret, "webhook": {"verify": verify, **webhook}}
    return world.operator.call("save_event", event=event)


def payloads(world, event):
    query = sa.select(table.c.payload).filter_by(event=event, status="accepted").order_by(table.c.received_at)
    return world.services.read(lambda ctx: ctx.db.scalars(query).all())


def is_listed(world, event, reason):
    return eventually(
        lambda: [each for each in deliveries(world, event) if each["reason"] == REASONS[reason]]
    )


def test_each_scheme_passes_its_senders_example_within_its_window(lite, serve, monkeypatch):
    server = serve(lite)
    for verify, secret, time, body, headers, status in PUBLISHED:
        save(lite, verify, secret=secret)
        for late, expected in ((0, status), (300, status), (301, 401), (-301, 401)):
            monkeypatch.setattr(clock, "now", lambda at=time + late: datetime.fromtimestamp(at, UTC))
            assert post(server, verify, body, headers).status_code == (
                status if verify == "github" else expected
            )
            assert post(server, verify, body + " ", headers).status_code == 401
    assert payloads(lite, "standard") == [{"test": 2432232314}]
    assert payloads(lite, "stripe") == [{"id": "evt_test_webhook", "object": "event"}]
    assert [(each["command"], each["text"]) for each in payloads(lite, "slack")] == [("/webhook-collect", "")]
    assert is_listed(lite, "slack", "stale")


def test_handshakes_are_answered_and_are_not_events(lite, serve):
    server = serve(lite)
    for verify in SCHEMES:
        save(lite, verify)
    challenge = {"webhook-challenge": "0njH7N3kV5eXPB+/eh+eoA2Ahvz2JgNp0iC/BLOl6yM="}
    answer = post(server, "standard", b"x", signed("standard", b"x") | challenge)
    assert answer.headers["webhook-challenge-response"] == "v1,2WoO4Z1kjgoudcvk4PX/8LDD6FNJDEUHMtYqZpNx/FA="
    assert post(server, "standard", b"x", challenge).status_code == 401
    hello = {"type": "url_verification", "challenge": "3eZ"}
    assert deliver(server, "slack", hello, "slack").json() == {"challenge": "3eZ"}
    assert deliver(server, "slack", hello, "slack", secret="another").status_code == 401
    assert post(server, "slack", b"ssl_check=1", signed("slack", b"ssl_check=1") | FORM).status_code == 200
    assert deliver(server, "github", {"zen": "Keep it simple.", "hook_id": 1}).status_code == 200
    for verify in ("standard", "slack", "github"):
        assert is_listed(lite, verify, "handshake")[0]["status"] == "ignored"
        assert payloads(lite, verify) == []


def test_whatever_is_not_verified_gets_one_answer_and_is_no_event(world, serve):
    server, body, answers = serve(world), b'{"a": 1}', []
    world.add_account("other")
    world.operator.call("save_event", event={"id": "no-hook", "secret": SECRET})
    for verify in SCHEMES:
        save(world, verify)
        good = signed(verify, body)
        wrong = [{}, signed(verify, body, secret="whsec_b3RoZXI="), dict.fromkeys(good, b"t=\xff,v1=\xff")]
        wrong += [signed(other, body) for other in SCHEMES if other != verify]
        answers += [post(server, verify, body, headers) for headers in wrong]
        answers += [post(server, verify, body, good, account) for account in ("other", "nobody", "%00")]
        assert is_listed(world, verify, "unsigned") and is_listed(world, verify, "bad_signature")
        assert payloads(world, verify) == []
    answers += [
        post(server, name, body, signed("token", body)) for name in ("none", "no-hook", "%00", "x" * 9000)
    ]
    seen = {(each.status_code, each.json()["error"]["message"], *sorted(each.headers)) for each in answers}
    assert [each[0] for each in seen] == [401]
    assert deliveries(world, "no-hook") == []


def test_a_delivery_counts_once_within_7_days(world, serve, monkeypatch):
    server = serve(world)
    again = {
        "standard": {"n": 2},
        "github": {"id": "e", "event_id": "e", "n": 1},
        "stripe": {"id": "e", "n": 2},
        "slack": {"event_id": "e", "n": 2},
        "token": {"n": 2},
    }
    for verify in SCHEMES:
        save(world, verify)
        sent = race(4, lambda _, verify=verify: deliver(server, verify, again["github"], verify))
        assert [each.status_code for each in sent] == [200] * 4
    later(monkeypatch, days=6, hours=23)
    store.prune(world.services)
    for verify, payload in again.items():
        assert deliver(server, verify, payload, verify).status_code == 200
        assert len(payloads(world, verify)) == 1 and is_listed(world, verify, "repeated")
        deliver(server, verify, {"n": 3}, verify, name="msg_2")
    later(monkeypatch, hours=2)
    store.prune(world.services)
    for verify, payload in again.items():
        deliver(server, verify, payload, verify)
        assert payloads(world, verify) == [{"n": 3}, payload]
    for _ in range(2):
        assert post(server, "token", b"", {}, params={"token": SECRET}).json()["status"] == "accepted"


def test_bodies(lite, serve):
    server, nested = serve(lite), b'{"a":' * 70 + b"1" + b"}" * 70
    save(lite, "github")
    multipart = {"content-type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="a"%s\r\n\r\n\xc4\x91\r\n--b--\r\n'
    for body, headers, expected in (
        (b"a=1&b=%C4%91+x&a=2", FORM, {"a": ["1", "2"], "b": "đ x"}),
        (b'{"curl": true}', FORM, {"curl": True}),
        (urlencode({"payload": '{"a": 1}'}).encode(), FORM, {"a": 1}),
        (part % b"", multipart, {"a": "đ"}),
        (part % b'; filename="a.txt"', multipart, 422),
        ((part % b"")[:-9], multipart, 422),
        (b"x", {"content-type": "multipart/form-data"}, 422),
        (b"a=%FF", FORM, 422),
        (b"a=%00", FORM, 422),
        (b"a=1&" * 1001, FORM, 422),
        (b"payload=[1]", FORM, 422),
        (b"a=" + b'"' * 600_000, FORM, 413),
        *((bad, {}, 422) for bad in (b"[1]", b'"a"', b"null", b"{", b"\xff", b'{"a": NaN}', b"[" * 99_999)),
        *((bad, {}, 422) for bad in (b'{"a": "\\ud800"}', b'{"\\u0000": 1}', b'{"a": 1e999}', nested)),
        (b" " * limits.DOCUMENT_BYTES + b"{}", {}, 413),
    ):
        before = payloads(lite, "github")
        answer = post(server, "github", body, signed("github", body) | headers)
        taken = [expected] if isinstance(expected, dict) else []
        assert answer.status_code == (200 if taken else expected), body[:40]
        assert payloads(lite, "github") == before + taken
    assert is_listed(lite, "github", "malformed") and is_listed(lite, "github", "too_large")


def test_if_and_key_drop_a_delivery_until_the_event_is_mended(lite, serve):
    server = serve(lite)
    save(lite, "github", "paid", key="body.order", **{"if": 'headers["x-kind"] == "paid" && body.total > 0'})

    def listed(kind, **payload):
        body = json.dumps(payload).encode()
        status = post(server, "paid", body, signed("github", body) | {"X-Kind": kind}).json()["status"]
        last = deliveries(lite)[0]
        return status if status == "repeated" else (status, last["reason"] or last["key"])

    assert listed("paid", total=1, order=7.0) == ("accepted", "7")
    assert listed("other", total=2, order=8) == ("dropped", REASONS["if_false"])
    assert listed("paid", total=2, order=8) == "repeated", "a header is not signed"
    assert is_listed(lite, "paid", "repeated")
    assert listed("paid", order=9) == ("dropped", REASONS["if_failed"])
    assert listed("paid", total=1, order=None) == ("dropped", REASONS["key_failed"])
    assert listed("paid", total=1) == ("dropped", REASONS["key_failed"])
    assert "order" in deliveries(lite)[0]["detail"]
    save(lite, "github", "paid")
    assert listed("paid", total=1) == ("accepted", None)
    assert listed("paid", total=1, order=7.0) == "repeated"
    save(lite, "token", **{"if": "int(headers.authorization) > 0"})
    assert deliver(server, "token", {}, "token").json()["status"] == "dropped"
    assert SECRET not in json.dumps(deliveries(lite, "token"))


def test_a_flood_writes_little_and_does_not_use_up_the_senders_rate(tmp_path, serve, monkeypatch):
    with new_world("sqlite", tmp_path, calls_per_minute=3) as world:
        monkeypatch.setattr(store, "REFUSALS_KEPT", 5)
        save(world, "github")
        server, writes, write = serve(world), [], world.services.write
        monkeypatch.setattr(world.services, "write", lambda *given: writes.append(1) or write(*given))
        for _ in range(25):
            assert post(server, "github", b"{}", {}).status_code == 401
            assert deliver(server, "github", {"n": 0}).status_code == 200
        assert [deliver(server, "github", {"n": n}).status_code for n in (1, 2, 3)] == [200, 200, 429]
        assert len(writes) < 30
        assert [each["status"] for each in deliveries(world, "github")].count("accepted") == 3
        assert len(deliveries(world, "github")) == 3 + 5


@pytest.mark.slow
def test_no_log_has_the_token(lite, launch):
    save(lite, "token", secret="a-plain-token-value")
    server = launch(lite, "--log-level", "debug")
    for event, body in (("token", b"{}"), ("token", b"["), ("none", b"{}"), ("token/more", b"{}")):
        post(server, event, body, {}, params={"token": "a-plain-token-value"})
    server.stop()
    assert "/hooks/{account}/{event}" in server.log and "plain-token" not in server.log
