"""Every task operation against every kind of caller, over MCP and REST."""

import pytest

from stepwell.core.errors import Refusal
from tests.support.graphs import GO
from tests.tasks.guests import CUSTOMER
from tests.tasks.office import human_workflow

OK, GONE, NO, KEY = "ok", "NOT_FOUND", "FORBIDDEN", "USER_IDENTITY_REQUIRED"
HELD, NOT_HELD = "TASK_HELD_BY_OTHER", "TASK_NOT_HELD"
VOTE = {"go": 1, "_action": "approve"}
DEPUTIES = {
    "voted_for": "deputy_who_voted",
    "holder": "holders_deputy",
    "named": "deputy_of_named",
    "offered": "deputy_of_role",
    "excluded": "deputy_of_excluded",
    "deputy_of_named": "deputy_of_deputy",
}
OPERATIONS = {
    "get_task": ("GET", "", {}),
    "claim_task": ("POST", "/claim", {}),
    "release_task": ("POST", "/release", {}),
    "save_task_draft": ("PUT", "/draft", {"values": {"go": 1}}),
    "submit_task": ("POST", "/submit", {"payload": VOTE}),
    "assign_task": ("POST", "/assign", {"person": "offered@example.com"}),
    "assign_task to another": ("POST", "/assign", {"person": "reader@example.com"}),
    "list_task_assignees": ("GET", "/assignees", {}),
}
# For a task that has two of its three votes, and that `holder` holds.
# The last column is whether find_work lists it.
EXPECTED = {
    "holder": (OK, OK, OK, OK, OK, OK, NO, OK, True),
    "offered": (OK, HELD, NOT_HELD, HELD, HELD, NO, NO, NO, False),
    "voter": (OK, NO, NOT_HELD, NO, NO, NO, NO, NO, False),
    "deputy_who_voted": (OK, NO, NOT_HELD, NO, NO, NO, NO, NO, False),
    "voted_for": (OK, NO, NOT_HELD, NO, NO, NO, NO, NO, False),
    "holders_deputy": (OK, OK, NOT_HELD, OK, OK, NO, NO, NO, True),
    "deputy_of_named": (OK, HELD, NOT_HELD, HELD, HELD, NO, NO, NO, False),
    "deputy_of_role": (*[GONE] * 8, False),
    "deputy_of_excluded": (*[GONE] * 8, False),
    "deputy_of_deputy": (*[GONE] * 8, False),
    "excluded": (*[GONE] * 8, False),
    "starter": (*[GONE] * 8, False),
    "reader": (*[GONE] * 8, False),
    "run_reader": (*[GONE] * 8, False),
    "assigner": (OK, NO, OK, NO, NO, OK, NO, OK, False),
    "assigner_elsewhere": (*[GONE] * 8, False),
    "instance_admin": (OK, NO, OK, NO, NO, OK, OK, OK, False),
    "plain_key": (GONE, KEY, KEY, KEY, KEY, GONE, GONE, GONE, KEY),
    "assigner_key": (OK, KEY, KEY, KEY, KEY, OK, NO, OK, KEY),
    "instance_admin_key": (OK, KEY, KEY, KEY, KEY, OK, OK, OK, KEY),
    "other_account": (*[GONE] * 8, False),
}
# For a task that is offered to guests and to `offered`, and that nobody holds. A `guest` calls by their link.
# The last column is `submit_as_guest`.
WITH_GUESTS = {
    "guest": (*[GONE] * 8, OK),
    "guest_with_an_admins_address": (*[GONE] * 8, OK),
    "member_with_a_guests_address": (*[GONE] * 9,),
    "run_reader": (*[GONE] * 9,),
    "offered": (OK, OK, NOT_HELD, OK, OK, NO, NO, NO, GONE),
    "instance_admin": (OK, NO, NOT_HELD, NO, NO, OK, OK, OK, GONE),
}


def grant(actions, step):
    rows = {"field_filters": [{"field": "step", "op": "eq", "value": step}]}
    return {"grants": [{"entity": "workflow_task", "actions": actions, "rows": rows}]}


@pytest.fixture
def cast(world):
    roles = {
        "reviewer": {},
        "reader": grant(["read"], "review"),
        "assigner": grant(["assign"], "review"),
        "assigner_elsewhere": grant(["read", "assign"], "prepare"),
        "run_reader": {},
        "instance_admin": {"permissions": ["instance.admin"]},
    }
    for key, role in roles.items():
        world.operator.call("save_role", role={"key": key, **role})
    reviewers = {"roles": ["reviewer"]}
    named = {"people": [f"{name}@example.com" for name in ("voted_for", "holder", "named", "excluded")]}
    actions = [{"id": "approve", "label": "Approve", "quorum": 3}]
    steps = [
        ("prepare", {"assignees": reviewers}),
        ("review", {"assignees": reviewers | named, "not_by": ["prepare"], "form": GO, "actions": actions}),
    ]
    world.operator.call("save_workflow", workflow=human_workflow(*steps, readers={"roles": ["run_reader"]}))
    world.add_account("other")
    people = {
        **{name: world.person(name, "reviewer") for name in ("holder", "offered", "excluded", "voter")},
        **{name: world.person(name) for name in ("voted_for", "named", *DEPUTIES.values())},
        **{name: world.person(name, name) for name in list(roles)[1:]},
        **{f"{name}_key": world.service(name, name) for name in ("assigner", "instance_admin")},
        "starter": world.person("starter"),
        "plain_key": world.service("plain", "reviewer"),
        "other_account": world.person("holder", "admin", account="other"),
    }
    for name, deputy in DEPUTIES.items():
        people[name].via("web").call("set_away", until="2999-01-01", deputy=people[deputy].email)
    return people


def held_task(cast):
    run = cast["starter"].call("start_workflow", workflow_id="workflow:ask")
    cast["excluded"].call("submit_task", record_id=run["step"]["task_id"], payload={})
    task_id = cast["starter"].call("read_workflow_run", run_id=run["run_id"])["step"]["task_id"]
    for name in ("voter", "deputy_who_voted"):
        cast[name].call("submit_task", record_id=task_id, payload=VOTE)
    cast["holder"].call("claim_task", record_id=task_id)
    assert cast["run_reader"].call("read_workflow_run", run_id=run["run_id"])["step"]["task_id"] == task_id
    return task_id


@pytest.mark.slow
@pytest.mark.parametrize("channel", ["mcp", "rest"])
def test_every_operation_against_every_caller(world, cast, serve, channel):
    server = serve(world)

    def asker(actor):
        client = server.mcp(actor, all_tools=True) if channel == "mcp" else server.rest(actor)

        def ask(name, task_id=None):
            if channel == "mcp":
                arguments = {"record_id": task_id, **OPERATIONS[name][2]} if task_id else {}
                return client.result(name.split()[0], arguments).structured_content
            method, path, body = OPERATIONS[name] if task_id else ("GET", None, {})
            return client.request(
                method, f"/tasks/{task_id}{path}" if task_id else "/work", json=body or None
            ).json()

        return ask

    actual, task_id = {}, held_task(cast)
    for who in EXPECTED:
        ask, row = asker(cast[who]), []
        for name in OPERATIONS:
            error = ask(name, task_id).get("error")
            row.append(error["code"] if error else OK)
            if error is None and OPERATIONS[name][0] != "GET":
                task_id = held_task(cast)
            elif row[-1] == GONE:
                assert error["message"] == ask(name, "none")["error"]["message"]
        listed = ask("find_work")
        row.append(listed["error"]["code"] if "error" in listed else task_id in str(listed["work"]))
        actual[who] = tuple(row)
    assert actual == EXPECTED


def test_every_operation_on_a_task_for_guests(world, cast, post):
    guests = [CUSTOMER, cast["instance_admin"].email, cast["named"].email]
    task = {
        "assignees": {"guests": guests, "people": [cast["offered"].email]},
        "form": GO,
        "actions": [{"id": "approve", "label": "Approve"}],
    }
    world.operator.call(
        "save_workflow", workflow=human_workflow(("ask", task), readers={"roles": ["run_reader"]})
    )

    def open_task():
        run = cast["starter"].call("start_workflow", workflow_id="workflow:ask")
        names = "guest", "guest_with_an_admins_address", "third_guest"
        cast.update(zip(names, post.guests(), strict=True), member_with_a_guests_address=cast["named"])
        return {"record_id": run["step"]["task_id"]}

    actual, which = {}, open_task()
    for who in WITH_GUESTS:
        for name, (method, _, body) in [
            *OPERATIONS.items(),
            ("submit_as_guest", (None, "", {"payload": VOTE})),
        ]:
            try:
                cast[who].call(name.split()[0], **(which if method else {}), **body)
                outcome, which = OK, which if method == "GET" else open_task()
            except Refusal as refusal:
                outcome = refusal.code
            actual[who] = (*actual.get(who, ()), outcome)
    assert actual == WITH_GUESTS
    assert {each.name for each in world.app.invoker.offered("guest")} == {
        *("submit_as_guest", "upload_as_guest"),
        *("get_file", "download_file", "count_file_pages", "preview_file"),
    }
