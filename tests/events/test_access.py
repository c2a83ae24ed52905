import json

import sqlalchemy as sa

from stepwell.catalog.tables import entries
from stepwell.core.errors import Refusal
from tests.events.support import PAID, SECRET, deliver, deliveries, receive, send
from tests.support.effects import HeldEffects
from tests.support.steps import read, start

HOOKED = {"id": "paid", "secret": SECRET, "webhook": {"verify": "github", "key": "body.order"}}


def test_an_event_reveals_and_allows_nothing_more(world, serve):
    effects, operator, abroad = HeldEffects(world), world.operator, world.add_account("other")
    for each in (operator, abroad):
        each.call("save_role", role={"key": "shop", "name": "Shop"})
        each.call("save_role", role={"key": "finance", "name": "Finance", "permissions": ["workflow.write"]})
    operator.call("save_role", role={"key": "runs", "name": "Runs", "permissions": ["instance.admin"]})
    event = HOOKED | {"senders": {"roles": ["shop"]}, "authors": ["finance"]}
    operator.call("save_event", event=event)
    callers = {
        "admin": world.person("ann", "admin"),
        "sender": world.service("sam", "shop"),
        "author": world.person("fay", "finance"),
        "member": world.person("bob"),
        "run admin": world.person("rob", "runs"),
        "foreign admin": world.person("zed", "admin", "shop", "finance", account="other"),
    }
    send(callers["sender"], "other key", private="MARKER")
    run_id = start(callers["author"], receive(), id="workflow:waits", mcp=True)

    def workflow(name, **more):
        return {
            "workflow": {
                "id": f"workflow:{name}",
                "job": "Wait",
                "steps": [{"id": "a", "set": {"a": 1}}],
                **more,
            }
        }

    ok, no, hidden, bad = "OK", "FORBIDDEN", "NOT_FOUND", "VALIDATION_ERROR"
    answering = {"run_id": run_id, "step_id": "paid"}
    trigger = {"on": "event", "event": "paid", "if": "false"}
    table = [
        # admin, sender, author, member, run admin, foreign admin
        ("send_event", lambda _: {"event": "paid", "payload": {}}, (no, ok, hidden, hidden, hidden, hidden)),
        ("list_events", lambda _: {}, (ok, no, no, no, no, ok)),
        ("list_deliveries", lambda _: {"event_id": "paid"}, (ok, no, no, no, no, hidden)),
        ("list_dependents", lambda _: {"kind": "event", "id": "paid"}, (ok, no, no, no, no, ok)),
        ("save_event", lambda _: {"event": {"id": "another"}}, (ok, no, no, no, no, ok)),
        (
            "apply_documents",
            lambda _: {"documents": [{"events": [{"id": "more"}]}]},
            (ok, no, no, no, no, ok),
        ),
        ("save_workflow", lambda at: workflow(at, steps=[receive()]), (ok, no, ok, bad, no, bad)),
        ("save_workflow", lambda at: workflow(at, triggers=[trigger]), (ok, no, ok, bad, no, bad)),
        (
            "save_workflow",
            lambda at: workflow(at, steps=[receive(event="paid@default")]),
            (bad, no, bad, bad, no, bad),
        ),
        ("submit_workflow_step", lambda _: answering | {"output": {}}, (no, hidden, no, hidden, no, hidden)),
        (
            "submit_workflow_step",
            lambda _: answering | {"cannot_do": "No"},
            (no, hidden, no, hidden, no, hidden),
        ),
        (
            "submit_workflow_step",
            lambda _: answering | {"run_again": True},
            (no, hidden, no, hidden, no, hidden),
        ),
        ("read_workflow_run", lambda _: {"run_id": run_id}, (ok, hidden, ok, hidden, ok, hidden)),
    ]

    def attempt(caller, operation, arguments):
        try:
            return ok, json.dumps(caller.call(operation, **arguments))
        except Refusal as refusal:
            return refusal.code, refusal.message

    for operation, arguments, expected in table:
        answers = [attempt(caller, operation, arguments(at)) for at, caller in enumerate(callers.values())]
        assert tuple(code for code, _ in answers) == expected, (operation, answers)
        assert not [text for _, text in answers if SECRET in text or "MARKER" in text]
        assert "/hooks/default" not in answers[-1][1] and "workflow:waits" not in answers[-1][1]
    for caller in list(callers.values())[2:]:
        for operation, name in (("send_event", "event"), ("delete_event", "event_id")):
            more = {"payload": {}} if operation == "send_event" else {}
            real, unreal = (attempt(caller, operation, {name: each, **more}) for each in ("paid", "paie"))
            assert real == unreal and real[0] != ok
    assert "paid" in operator.refused("publish_workflow", workflow_id="workflow:waits").message

    abroad.call("save_event", event=event | {"secret": "their own secret"})
    theirs, server = start(abroad, receive()), serve(world)
    send(callers["foreign admin"], whose="theirs")
    assert deliver(server, "paid", {"order": "A-1"}, secret="their own secret").status_code == 401
    effects.run()
    assert read(operator, run_id)["status"] == "running"
    assert deliver(server, "paid", {"order": "A-1"}).status_code == 200
    effects.run()
    assert read(operator, run_id)["result"] == {"paid": {"order": "A-1"}}
    assert read(abroad, theirs)["result"] == {"paid": {"whose": "theirs"}}
    assert len(abroad.call("list_deliveries", event_id="paid")["deliveries"]) == 1


def test_saving(lite):
    operator, hook = lite.operator, {"verify": "token"}
    for event, path in (
        ({"id": "a/b"}, ("id",)),
        ({"senders": {"roles": ["nobody"]}}, ("senders", "roles", 0)),
        ({"authors": ["nobody"]}, ("authors", 0)),
        ({"webhook": hook}, ("secret",)),
        ({"webhook": hook, "secret": " "}, ("secret",)),
        ({"webhook": {"verify": "standard"}, "secret": "not base64!"}, ("secret",)),
        ({"webhook": {}, "secret": SECRET}, ("webhook", "verify")),
        ({"webhook": hook | {"if": "input.a"}, "secret": SECRET}, ("webhook", "if")),
        ({"webhook": hook | {"if": 'headers["X-A"] == "a"'}, "secret": SECRET}, ("webhook", "if")),
        ({"webhook": hook | {"key": "headers.a"}, "secret": SECRET}, ("webhook", "key")),
    ):
        refusal = operator.refused("save_event", event={"id": "paid"} | event)
        assert [each.path for each in refusal.problems] == [("event", *path)]
    assert operator.call("list_events")["events"] == []
    assert operator.call("save_event", event={"id": "paid", "webhook": hook, "secret": "short"})["warnings"]
    saved = operator.call("save_event", event=HOOKED)
    assert saved["address"] == "http://127.0.0.1:8400/hooks/default/paid" and "secret" not in saved["event"]
    assert operator.call("save_event", event=saved["event"] | {"description": "Paid"})["has_secret"]
    assert operator.refused("save_event", event=HOOKED, replaces=saved["event"]).code == "STALE_VERSION"
    assert operator.refused("save_event", event=HOOKED | {"secret": None}).code == "VALIDATION_ERROR"
    assert SECRET not in str(lite.services.read(lambda ctx: ctx.db.execute(sa.select(entries)).all()))
    operator.call("save_role", role={"key": "shop", "name": "Shop"})
    operator.call("save_event", event={"id": "paid", "senders": {"roles": ["shop"]}})
    assert "the event paid" in operator.refused("delete_role", role_id="shop").message


def test_sending_by_rest_and_mcp_is_done_once_for_a_key(lite, serve):
    lite.operator.call("save_event", event=PAID)
    server, shop = serve(lite), lite.service("shop", "admin")
    rest, assistant = server.rest(shop), server.mcp(shop, all_tools=True)
    for _ in range(2):
        rest.post("/events/paid/send", json={"payload": {}, "key": 7}, headers={"Idempotency-Key": "k"})
        assistant.call("send_event", event="paid", payload={"a": 1}, key="007", idempotency_key="k")
    assert assistant.refused("send_event", event="paid", payload=[1])["code"] == "VALIDATION_ERROR"
    assert assistant.refused("send_event", event="paid", payload={"a": "a" * 2**20})["code"] == "TOO_LARGE"
    assert [(each["sender"], each["key"]) for each in deliveries(lite)] == [("shop", "007"), ("shop", "7")]
