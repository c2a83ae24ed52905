from collections import Counter
from datetime import timedelta

import pytest
import sqlalchemy as sa

from stepwell.core import clock
from stepwell.core.jsondata import size
from stepwell.db.schema import metadata
from stepwell.runs.arrivals import catch_up
from stepwell.tasks.submission import sign
from tests.successors.desk import ACTIONS, AMOUNT, STEPS, fates
from tests.support.browser import visitor
from tests.support.sites import new_site
from tests.support.time_travel import later


def human(**keys):
    return {"human": keys}


def counts(desk):
    def count(ctx):
        return {
            each.name: ctx.db.scalar(sa.select(sa.func.count()).select_from(each))
            for each in metadata.sorted_tables
        }

    return desk.world.services.read(count)


@pytest.mark.slow
def test_fifty_runs_take_the_mended_branch_and_keep_approvals_only_where_the_same_was_shown(each_desk):
    desk = each_desk

    def release(limit, rate):
        shown = {"fee": {"$expr": f"steps.draft.amount > 4000 ? steps.draft.amount * {rate} : 0"}}
        audit = {
            "title": "Audit",
            "if": f"steps.draft.amount > {limit}",
            **human(assignees={"roles": ["manager"]}),
        }
        desk.save("draft approve audit file", approve=human(show=shown), audit=audit)

    release(limit=100_000, rate=0.1)
    amounts = {desk.up_to("file", amount): amount for amount in range(100, 5001, 100)}
    release(limit=1000, rate=0.01)

    before = counts(desk)
    preview = desk.admin.call("move_runs", workflow_id="workflow:w", dry_run=True)
    assert counts(desk) == before
    moved = desk.admin.call("move_runs", workflow_id="workflow:w")
    assert preview["runs"] == [
        {k: v for k, v in each.items() if k != "continued_as"} for each in moved["runs"]
    ]

    reached = Counter()
    for each in moved["runs"]:
        amount, successor = amounts.pop(each["run_id"]), each["continued_as"]
        expected = "approve" if amount > 4000 else "audit" if amount > 1000 else "file"
        assert desk.at(successor) == [expected]
        assert fates(each)["approve"] == ("asked_again" if amount > 4000 else "carried")
        assert desk.verified(successor).predecessor.state.status == "cancelled"
        reached[expected] += 1
    assert (amounts, reached) == ({}, {"file": 10, "audit": 30, "approve": 10})
    assert len(desk.max.call("find_work", limit=100)["work"]) == 40
    assert desk.admin.call("move_runs", workflow_id="workflow:w")["runs"] == []


SIGNED = [{**ACTIONS[0], "sign": True}, ACTIONS[1]]
CHANGES = {
    "instruction": (human(description="Mind the budget"), "instruction has changed"),
    "title": ({"title": "Approve for good"}, "title"),
    "label": (human(actions=[{"id": "approve", "label": "Approve and pay twice"}]), "wording"),
    "shown": (human(show={"note": "Urgent"}), "given has changed"),
    "signature": (human(actions=SIGNED), "needs a signature"),
    "in person": (human(in_person=True), "in_person"),
    "audience": (human(assignees={"roles": ["admin"]}), "no longer offered to max"),
    "action's roles": (human(actions=[{**ACTIONS[0], "roles": ["admin"]}]), "may no longer take"),
    "form": (human(form={"type": "object", "required": ["why"]}), "schema"),
    "check": (
        {"checks": [{"says": "It is small", "kind": "expr", "expr": "steps.draft.amount < 5"}]},
        "It is small",
    ),
    "quorum": (human(actions=[{**ACTIONS[0], "quorum": 2}]), "another way"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_approval_is_asked_again_if_it_would_not_be_the_same(desk, change):
    desk.save("draft approve file")
    run_id = desk.up_to("file")
    desk.save("draft approve file", approve=CHANGES[change][0])
    moved = desk.move(run_id)
    assert fates(moved) == {"draft": "carried", "approve": "asked_again"}
    assert CHANGES[change][1] in moved["steps"][1]["reason"]
    assert desk.at(moved["continued_as"]) == ["approve"]


def test_the_approval_of_someone_who_has_left_is_asked_again_and_the_payment_is_kept(desk):
    desk.save()
    run_id = desk.up_to("file")
    desk.admin.call("update_principal", principal=desk.max.email, active=False)
    desk.save(file={"do": "File it well."})
    moved = desk.move(run_id)
    assert fates(moved) == {"draft": "carried", "approve": "asked_again", "pay": "later"}
    desk.decide(moved["continued_as"], by=desk.mia)
    assert (desk.at(moved["continued_as"]), desk.pay()) == (["file"], 0)


def test_a_signature_and_votes_are_carried(each_desk, serve):
    desk, two = each_desk, human(actions=[{**SIGNED[0], "quorum": 2}])

    def vote(run_id, person):
        arguments = {"record_id": desk.task(run_id), "payload": {"_action": "approve"}}
        sign(desk.world.app.invoker, person.via("web").caller, "a long password", arguments, "")

    desk.save(approve=two)
    vote(first := desk.up_to("approve"), desk.max)
    desk.save(approve=two, file={"do": "File it well."})
    second = desk.move(first)["continued_as"]
    assert desk.max.refused("claim_task", record_id=desk.task(second)).code == "FORBIDDEN"
    assert [each["by"] for each in desk.mia.call("get_task", record_id=desk.task(second))["votes"]] == [
        desk.max.email
    ]
    vote(second, desk.mia)
    desk.save(approve=two)
    third = desk.move(second)["continued_as"]
    assert desk.at(third) == ["pay"]
    assert [each["carried"]["run_id"] for each in desk.verified(third).signatures] == [first, second]
    for part, said in (("/report", "max@example.com signed “Approve”"), ("", "Signed by mia@example.com")):
        assert said in visitor(serve(desk.world), desk.ann).get(f"/instances/{third}{part}").text


def test_whoever_was_barred_stays_barred_and_whoever_moves_is_not(desk):
    boss = desk.world.person("boss", "admin", "manager")
    prepare = {"title": "Prepare", **human(assignees={"roles": ["manager"]}, actions=ACTIONS[:1])}
    barring = human(not_by=["starter", "prepare"])
    desk.save("draft prepare approve", prepare=prepare, approve=barring)
    desk.decide(first := desk.up_to("prepare"))
    desk.save("draft prepare approve", prepare={**prepare, "title": "Prepare well"}, approve=barring)
    second = boss.call("move_runs", run_ids=[first])["runs"][0]["continued_as"]
    desk.decide(second, by=desk.mia)
    for person in (desk.max, desk.mia):
        assert person.refused("claim_task", record_id=desk.task(second)).code == "NOT_FOUND"
    desk.decide(second, by=boss)
    assert desk.verified(second).state.status == "completed"


def test_an_open_task_keeps_its_draft_and_its_deadline_and_a_step_its_feedback(desk, monkeypatch):
    form = human(form={"type": "object", "properties": {"why": {"type": "string"}}}, due="P2D")
    desk.save(approve=form)
    drafted, sent_back = desk.up_to("approve"), desk.up_to("approve")
    before = desk.max.call("save_task_draft", record_id=desk.task(drafted), values={"why": "Half read"})
    desk.decide(sent_back, "rework", why="Too dear")
    later(monkeypatch, days=1)
    desk.save(approve=form, file={"do": "File it well."})
    after = desk.max.call("get_task", record_id=desk.task(desk.move(drafted)["continued_as"]))
    assert (after["saved_values"], after["due_at"]) == ({"why": "Half read"}, before["due_at"])
    assert desk.max.call("get_task", record_id=before["record_id"])["status"] == "withdrawn"
    successor = desk.move(sent_back)["continued_as"]
    feedback = desk.read(successor)["step"]["feedback"]
    assert (feedback["output"]["why"], feedback["previous"]) == ("Too dear", {"amount": 70})
    desk.verified(successor)


class TestTimers:
    def release(self, desk, label):
        ask = {"name": "ai", "input": {"do": label, "submit": STEPS["file"]["submit"]}}
        steps = [
            {"id": "rest", "kind": "wait", "config": {"for": "P3D"}},
            {"id": "ask", "kind": "ask", "config": ask, "timeout": "P2D"},
        ]
        graph = {"steps": steps, "edges": [{"from": "rest", "to": "ask", "kind": "always"}]}
        desk.admin.call(
            "save_workflow", workflow={"id": "workflow:w", "job": "Wait", "mcp": True, "definition": graph}
        )

    def after(self, desk, monkeypatch, run_id, days):
        later(monkeypatch, days=days)
        catch_up(desk.world.services, {"run_id": run_id})
        return desk.at(run_id)

    def test_a_wait_and_a_timeout_keep_their_time_and_a_retry_has_time_afresh(self, desk, monkeypatch):
        self.release(desk, "One")
        first, began = desk.start(), later(monkeypatch)
        assert self.after(desk, monkeypatch, first, 2) == ["rest"]
        self.release(desk, "Two")
        second = desk.move(first)["continued_as"]
        assert clock.parse_time(desk.read(second)["step"]["until"]) <= began + timedelta(days=3)
        assert self.after(desk, monkeypatch, second, 1) == ["ask"]
        assert self.after(desk, monkeypatch, second, 1) == ["ask"]
        self.release(desk, "Three")
        moved = desk.move(second)
        assert fates(moved) == {"rest": "carried", "ask": "open"}
        assert self.after(desk, monkeypatch, moved["continued_as"], 1) == []
        fourth = desk.retry(moved["continued_as"])
        assert self.after(desk, monkeypatch, fourth, 1) == ["ask"]
        desk.verified(fourth)


def test_a_run_with_a_tool_in_mid_call_is_not_moved_but_one_whose_job_waits_is(each_desk):
    desk = each_desk
    desk.save()
    taken, waiting = desk.up_to("pay"), desk.up_to("pay")
    job = desk.worker.call("take_job", tool_id="tool:pay")
    desk.save(file={"do": "File it well."})
    moved = {each["run_id"]: each for each in desk.admin.call("move_runs", workflow_id="workflow:w")["runs"]}
    assert (moved[taken]["moved"], "under way" in moved[taken]["reason"]) == (False, True)
    assert desk.worker.call("finish_job", job_id=job["job_id"], output={})["admitted"]
    assert (desk.pay(), desk.at(moved[waiting]["continued_as"])) == (1, ["file"])
    assert fates(desk.move(taken))["pay"] == "carried"


def test_a_preview_sees_past_a_tool_that_only_reads_and_calls_nobody(desk):
    with new_site() as site:
        desk.save_tool("tool:rate")
        look = {"title": "Look", "run_tool": {"tool_id": "tool:rate", "input": {}}}
        desk.save("draft look approve file", look=look)
        run_id = desk.up_to("look")
        job = desk.worker.call("take_job", tool_id="tool:rate")
        desk.worker.call("finish_job", job_id=job["job_id"], output={"rate": 2})
        desk.decide(run_id)
        tool = {"id": "tool:rate", "job": "Rate", "input_schema": {"type": "object"}}
        desk.admin.call("save_tool", tool=tool | {"http": {"method": "GET", "url": f"http://{site.place}/"}})
        desk.save("draft look approve file", look=look, file={"do": "File it well."})
        expected = {"draft": "carried", "look": "read_again", "approve": "carried", "file": "open"}
        assert fates(desk.move(run_id, dry_run=True)) == expected
        assert fates(desk.move(run_id)) == {"draft": "carried", "look": "read_again", "approve": "later"}


def test_a_move_frees_the_runs_of_an_author_who_has_left(desk):
    author = desk.world.person("author", "admin")
    desk.save(by=author)
    run_id = desk.up_to("approve")
    desk.admin.call("update_principal", principal=author.email, active=False)
    desk.decide(run_id)
    assert "deactivated" in desk.read(run_id)["step"]["runs_tool"]["error"]
    desk.save()
    [moved] = desk.admin.call("move_runs", workflow_id="workflow:w")["runs"]
    assert (desk.pay(), desk.at(moved["continued_as"])) == (1, ["file"])


def test_an_event_is_carried_and_one_keyed_by_the_runs_id_still_arrives(desk):
    desk.admin.call(
        "save_event", event={"id": "paid", "description": "Paid", "senders": {"roles": ["admin"]}}
    )
    wait = {"title": "Wait", "receive": {"event": "paid", "key": {"from": ["run", "id"]}}}
    desk.save("first second file", first=wait, second=wait)
    desk.admin.call("send_event", event="paid", key=(run_id := desk.start()), payload={"n": 1})
    assert desk.at(run_id) == ["second"]
    desk.save("first second", first=wait, second=wait)
    successor = desk.move(run_id)["continued_as"]
    assert desk.at(successor) == ["second"]
    desk.admin.call("send_event", event="paid", key=run_id, payload={"n": 2})
    assert desk.read(successor)["result"] == {"first": {"n": 1}, "second": {"n": 2}}
    desk.verified(successor)


def test_what_cannot_be_moved_says_why_and_stays_as_it_was(desk):
    desk.save()
    run_id, ended = desk.start(), desk.paid_and_failed()
    assert "current version already" in desk.move(run_id)["reason"]
    desk.save(top={"input_schema": {"type": "object", "required": ["vendor"]}})
    assert "vendor" in desk.move(run_id)["reason"]
    assert "retry_run" in desk.move(ended)["reason"]
    assert "Preview" in desk.move(run_id, version_id="sha256:0")["reason"]
    assert desk.at(run_id) == ["draft"]
    assert desk.ann.refused("move_runs", run_ids=[run_id]).code == "FORBIDDEN"
    assert desk.world.add_account("other").refused("move_runs", run_ids=[run_id]).code == "NOT_FOUND"
    assert desk.admin.refused("move_runs", workflow_id="workflow:w", redo=["nope"]).code == "VALIDATION_ERROR"
    assert desk.admin.refused("move_runs").code == "VALIDATION_ERROR"


@pytest.mark.slow
def test_more_runs_than_a_call_takes_are_moved_by_several(desk):
    desk.save("draft")
    ids = [desk.start() for _ in range(103)]
    desk.save("draft file")
    one = desk.admin.call("move_runs", workflow_id="workflow:w")
    two = desk.admin.call("move_runs", workflow_id="workflow:w", after=one["next_after"])
    assert ([each["run_id"] for each in one["runs"] + two["runs"]], two["next_after"]) == (ids, None)


def test_over_mcp_no_more_runs_are_moved_than_a_reply_can_report(desk):
    steps = [
        {"id": f"s{n}", "title": "ệ" * 190, "do": "Write.", "submit": {"type": "object"}} for n in range(8)
    ]
    workflow = {"id": "workflow:w", "job": "Work", "input_schema": {"type": "object"}, "steps": steps}
    admin = desk.admin.via("mcp")
    admin.call("save_workflow", workflow=workflow)
    ids = [admin.call("start_workflow", workflow_id="workflow:w")["run_id"] for _ in range(12)]
    for run_id in ids:
        for step in steps[:-1]:
            admin.call("submit_workflow_step", run_id=run_id, step_id=step["id"], output={})
    admin.call("save_workflow", workflow=workflow | {"label": "Mended"})
    one = admin.call("move_runs", run_ids=ids)
    assert size(one) <= 48 * 1024
    assert admin.call("read_workflow_run", run_id=ids[len(one["runs"])])["status"] == "running"
    two = admin.call("move_runs", run_ids=ids, after=one["next_after"])
    assert [each["run_id"] for each in one["runs"] + two["runs"] if each["moved"]] == ids
    assert two["next_after"] is None
    assert admin.refused("move_runs", run_ids=ids[1:], after=ids[0]).code == "VALIDATION_ERROR"


def paying(tool="tool:pay", **more):
    return {"title": "Pay", "run_tool": {"tool_id": tool, "input": {}}, **more}


CHILD = {"title": "Pay", "run_workflow": {"workflow_id": "workflow:child", "input": {}}}
SMALL, BIG = ({"if": f"steps.draft.amount {sign} 100"} for sign in ("<", ">="))
STAND_INS = {
    "into a child": ({"a": paying()}, {"b": CHILD}),
    "out of a child": ({"a": CHILD}, {"b": paying()}),
    "renamed with another tool": ({"a": paying()}, {"b": paying("tool:wire")}),
    "the other branch": (
        {"a": paying(**SMALL), "b": paying("tool:wire", **BIG)},
        {"a": paying(**BIG), "b": paying("tool:wire", **SMALL)},
    ),
    "the other branch, listed first": (
        {"b": paying("tool:wire", **BIG), "a": paying(**SMALL)},
        {"b": paying("tool:wire", **SMALL), "a": paying(**BIG)},
    ),
}


@pytest.mark.parametrize("case", STAND_INS)
def test_a_step_that_may_stand_in_for_one_that_has_acted_is_stuck(desk, case):
    desk.save_tool("tool:wire")
    desk.save(top={"id": "workflow:child", "steps": [{"id": "p", **paying()}]})
    before, after = STAND_INS[case]
    desk.save(f"draft {' '.join(before)} file", **before)
    desk.submit(run_id := desk.start(), output={"amount": 70})
    assert (desk.pay(), desk.at(run_id)) == (1, ["file"])
    desk.save(f"draft {' '.join(after)} file", **after)
    steps = {each["step_id"]: each for each in desk.move(run_id)["steps"]}
    assert (steps["b"]["fate"], steps["a"]["reason"]) == ("stuck", "it has acted")
    assert desk.pay() == 0 and not desk.worker.call("take_job", tool_id="tool:wire")["job_id"]


def test_a_tool_that_is_inserted_or_was_still_to_come_runs(desk):
    desk.save("draft a file b", a=paying(), b=paying())
    desk.submit(run_id := desk.start(), output={"amount": 70})
    desk.pay()
    desk.save("draft new a b", new=paying(), a=paying(), b=paying())
    successor = desk.move(run_id)["continued_as"]
    assert (desk.pay(), desk.read(successor)["status"]) == (2, "completed")


def test_an_approval_is_asked_again_if_what_was_proposed_has_changed(desk):
    approve = {
        "title": "Approve",
        **human(assignees={"roles": ["manager"]}, form=AMOUNT, prefill_from="draft"),
    }
    desk.save("draft confirm file", confirm=approve)
    desk.max.call("submit_task", record_id=desk.task(run_id := desk.up_to("confirm")), payload={"amount": 70})
    for amount, reached in ((70, "file"), (9999, "confirm")):
        desk.submit(run_id := desk.move(run_id, redo=["draft"])["continued_as"], output={"amount": amount})
        assert desk.at(run_id) == [reached]


def test_an_approval_does_not_pass_to_someone_new_with_the_same_email(desk):
    desk.save("draft approve file")
    run_id = desk.up_to("file")
    desk.admin.call("update_principal", principal=desk.max.email, active=False)
    desk.admin.call("erase_person", person=desk.max.email)
    desk.effects.run()
    desk.world.person("max", "manager")
    desk.save("draft approve")
    assert fates(desk.move(run_id))["approve"] == "asked_again"
