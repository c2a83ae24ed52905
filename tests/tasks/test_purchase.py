"""The examples, end to end, over MCP with the official client."""

import json
import os
import sys
from contextlib import contextmanager

from tests.support import commands
from tests.support.servers import cli
from tests.support.world import eventually
from tests.tasks.office import APPROVE, Office, apply_example, quotes, work


def only_task(assistant):
    [item] = assistant.call("find_work")["work"]
    return item["record_id"]


def test_a_purchase_is_sent_back_redone_approved_and_recorded(world, office, serve):
    server = serve(world)
    world.app.start()
    requester, manager = server.mcp(office.requester), server.mcp(office.manager)
    run = office.request(by=requester)
    assert (run["step"]["kind"], run["step"]["given"], run["step"]["submit"]) == ("human", {}, None)
    task = manager.call("get_task", record_id=only_task(manager))
    assert task["record_id"] == run["step"]["task_id"]
    assert (task["shown"]["Requested by"], task["shown"]["Chosen"]) == (office.requester.email, "A")
    manager.call(
        "submit_task", record_id=task["record_id"], payload={"_action": "rework", "comment": "Too dear"}
    )

    again = requester.call("read_workflow_run", run_id=run["run_id"], wait_seconds=25)
    assert again["step"]["feedback"]["output"]["comment"] == "Too dear"
    requester.call(again["next_call"]["tool"], **again["next_call"]["arguments"], output=quotes(799.99))
    assert only_task(manager) != task["record_id"]
    assert manager.call("submit_task", record_id=only_task(manager), payload=APPROVE)["status"] == "completed"

    done = requester.call("read_workflow_run", run_id=run["run_id"], wait_seconds=25)
    assert (done["status"], list(done["result"])) == ("completed", ["quotes", "manager", "order"])
    order = server.mcp(office.finance).call("get_record", record_id=done["result"]["order"]["record_id"])
    assert order["fields"] == {
        "item": "Laptops",
        "supplier": "A",
        "total": "799.99",
        "requested_by": office.requester.email,
    }


def test_a_purchase_is_rejected_or_stops_for_a_signature(world, office, serve):
    server = serve(world)
    requester, manager, finance = (
        server.mcp(each) for each in (office.requester, office.manager, office.finance)
    )
    run = office.request(by=requester)
    manager.call("submit_task", record_id=only_task(manager), payload={"_action": "reject"})
    assert requester.call("get_instance_status", instance_id=run["run_id"])["outcome_label"] == "Rejected"

    office.request(6000, by=requester)
    manager.call("submit_task", record_id=only_task(manager), payload=APPROVE)
    task_id = only_task(finance)
    assert finance.call("get_task", record_id=task_id)["signed_action_id"] == "approve"
    error = finance.refused("submit_task", record_id=task_id, payload={"_action": "approve"})
    assert error["code"] == "SIGNATURE_REQUIRED"
    assert f"{server.url}/tasks/{task_id}" in error["message"]
    for channel in ("mcp", "rest", "cli"):
        signing = {"record_id": task_id, "payload": {"_action": "approve"}}
        assert office.finance.via(channel).refused("sign_task", **signing).code == "NOT_FOUND"
    assert office.finance.via("web").refused("submit_task", **signing).code == "SIGNATURE_REQUIRED"


def test_an_overdue_purchase_is_offered_to_the_director_as_well(world, serve):
    office, server = Office(world, due="PT0.1S"), serve(world)
    director = server.mcp(world.person("director", "director"))
    task_id = office.task()
    assert director.refused("get_task", record_id=task_id)["code"] == "NOT_FOUND"
    world.app.start()
    assert eventually(lambda: work(director)) == work(office.manager) == [task_id]
    assert director.call("submit_task", record_id=task_id, payload=APPROVE)["status"] == "completed"


def test_triage_runs_whole_with_the_agents_answer_as_prefill(world, serve):
    apply_example(world, "triage.yaml")
    server = serve(world)
    world.app.start()
    support, worker = server.mcp(world.person("support", "support")), world.service("worker", "triage_worker")
    ticket = support.call(
        "create_record", entity_id="ticket", fields={"number": 1, "subject": "Odd invoice", "body": "Why?"}
    )
    run = support.call("start_workflow", workflow_id="workflow:triage", record_id=ticket["record_id"])
    answer = """print('{"category": "billing", "quote": "odd invoice", "confidence": 0.4}')"""
    with running_worker(server, worker, "--agent", "triager", "--", sys.executable, "-c", answer):
        waited = support.call("read_workflow_run", run_id=run["run_id"], wait_seconds=25)
    task = support.call(waited["next_call"]["tool"], **waited["next_call"]["arguments"])
    assert (task["prefill"], task["saved_values"], task["shown"]) == (
        {"category": "billing"},
        {},
        {"Ticket": "Why?"},
    )
    support.call(
        "submit_task", record_id=task["record_id"], payload={"_action": "confirm", "category": "question"}
    )
    assert support.call("read_workflow_run", run_id=run["run_id"], wait_seconds=25)["status"] == "completed"
    assert support.call("get_record", record_id=ticket["record_id"])["fields"]["category"] == "question"


def test_the_requester_who_is_also_a_manager_is_refused_by_every_route(world, office, serve):
    server, task_id = serve(world), office.task()
    token = {"STEPWELL_TOKEN": office.requester.token("api")}
    arguments = {"record_id": task_id, "payload": APPROVE}
    for roles, code in [(["manager"], "NOT_FOUND"), (["manager", "admin"], "FORBIDDEN")]:
        world.operator.call("update_principal", principal=office.requester.id, roles=roles)
        assert work(office.requester) == []
        assert server.mcp(office.requester).refused("submit_task", **arguments)["code"] == code
        reply = server.rest(office.requester).post(f"/tasks/{task_id}/submit", json={"payload": APPROVE})
        assert reply.json()["error"]["code"] == code
        assert office.requester.via("web").refused("submit_task", **arguments).code == code
    done = cli(None, "call", "submit_task", json.dumps(arguments), "--url", server.url, env=token)
    assert done.returncode == 1 and "not_by" in done.stderr
    assert (
        "not_by"
        in world.operator.refused("assign_task", record_id=task_id, person=office.requester.email).message
    )
    run_id = office.manager.call("get_task", record_id=task_id)["run_id"]
    refusal = office.requester.refused(
        "submit_workflow_step", run_id=run_id, step_id="manager", output=APPROVE
    )
    assert refusal.code == "FORBIDDEN"


@contextmanager
def running_worker(server, actor, *arguments):
    words = ["worker", "--url", server.url, *arguments]
    with commands.start(*words, env={**os.environ, "STEPWELL_TOKEN": actor.token()}) as process:
        try:
            yield
        finally:
            process.kill()
