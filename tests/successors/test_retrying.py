import pytest

from stepwell.core import limits
from tests.successors.desk import OF_DRAFT
from tests.support.files import upload
from tests.support.world import race

MORE = {"run_tool": {"input": {"currency": "EUR"}}}


def stuck(desk, run_id):
    tool = desk.read(run_id)["step"]["runs_tool"]
    return tool["state"] == "failed" and tool["in_doubt"] and "already acted" in tool["error"]


def test_a_run_that_paid_and_then_failed_is_retried_and_pays_once(each_desk):
    desk = each_desk
    desk.save()
    first = desk.paid_and_failed(request_key="invoice 7")
    second = desk.retry(first)
    assert desk.at(second) == ["file"]
    done = desk.submit(second, output={"filed": True})
    assert (done["status"], done["result"]["pay"], desk.pay(), len(desk.paid)) == (
        "completed",
        {"n": 1},
        0,
        1,
    )
    old = desk.read(first)
    assert (old["status"], old["continued_as"], done["continues"]) == ("failed", second, first)
    assert old["next_call"]["arguments"] == {"run_id": second}
    assert desk.start(request_key="invoice 7") == second
    assert second in desk.ann.refused("submit_workflow_step", run_id=first, step_id="file", output={}).message
    carried = [(each["by"], each["carried"]["run_id"]) for each in desk.read(second)["admitted"][:3]]
    assert carried == [("ann@example.com", first), ("max@example.com", first), ("tool:pay", first)]
    assert desk.max.call("find_work")["work"] == []
    assert [each.id for each in desk.verified(second).pasts] == [second, first]


def test_a_run_has_one_successor(each_desk):
    each_desk.save()
    failed = each_desk.paid_and_failed()
    results = race(6, lambda _: each_desk.retry(failed))
    assert sorted(getattr(each, "code", "ok") for each in results) == ["CONFLICT"] * 5 + ["ok"]


@pytest.mark.parametrize(
    ("ids", "changes"),
    [
        ("draft approve pay file", {"pay": MORE}),
        ("draft approve pay file", {"pay": {"submit": {"type": "object", "required": ["receipt"]}}}),
        ("draft approve pay file", {"pay": {"run_tool": {"tool_id": "tool:wire"}}}),
        (
            "draft approve renamed file",
            {"renamed": {"title": "Pay", "run_tool": {"tool_id": "tool:pay", "input": OF_DRAFT}}},
        ),
    ],
    ids=["input", "schema", "tool", "id"],
)
def test_a_tool_that_has_acted_is_stuck_when_its_output_cannot_be_carried(desk, ids, changes):
    desk.save_tool("tool:wire")
    desk.save()
    failed = desk.paid_and_failed()
    desk.save(ids, **changes)
    second = desk.retry(failed)
    assert stuck(desk, second) and desk.pay() == 0
    assert "run_again" not in desk.ann.call("read_workflow_run", run_id=second)["next_call"]["arguments"]
    assert [each["run_id"] for each in desk.admin.call("find_runs", stuck=True)["runs"]] == [second]
    desk.submit(second, run_again=True)
    assert desk.read(second)["step"]["runs_tool"]["state"] == "working"
    desk.verified(second)


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_call_that_was_sent_counts_whatever_came_back_and_in_any_predecessor(desk, idempotent):
    desk.save_tool("tool:pay", idempotent=idempotent)
    desk.save()
    run_id = desk.up_to("pay")
    desk.pay(error="The bank said nothing useful")
    for _ in range(3):
        desk.submit(run_id, cannot_do="Unclear")
        run_id = desk.retry(run_id)
        assert stuck(desk, run_id) and desk.pay() == 0
    assert len(desk.verified(run_id).pasts) == 4


def test_a_call_that_never_left_is_made_by_the_successor(desk):
    desk.save()
    desk.ann.call("cancel_run", run_id=(first := desk.up_to("pay")))
    second = desk.retry(first)
    assert (desk.pay(), desk.at(second)) == (1, ["file"])


def test_redo_does_steps_again_and_only_in_that_successor(desk):
    desk.save()
    first = desk.paid_and_failed()
    assert "redo[0]" in desk.ann.refused("retry_run", run_id=first, redo=["pey"]).message
    second = desk.retry(first, redo=["approve", "pay"])
    assert desk.at(second) == ["approve"]
    assert desk.ann.refused("retry_run", run_id=second, redo=["pay"]).code == "VALIDATION_ERROR"
    desk.ann.call("cancel_run", run_id=second)
    third = desk.retry(second)
    desk.decide(third)
    assert stuck(desk, third)
    desk.ann.call("cancel_run", run_id=third)
    fourth = desk.retry(third, redo=["pay"])
    assert (desk.pay(), desk.at(fourth)) == (1, ["file"])
    desk.verified(fourth)


def test_an_output_is_carried_past_a_successor_that_never_reached_its_step(desk):
    desk.save()
    first = desk.paid_and_failed()
    desk.save(draft={"do": "Say how much, in euros."})
    desk.ann.call("cancel_run", run_id=(second := desk.retry(first)))
    desk.submit(third := desk.retry(second), output={"amount": 70})
    assert (desk.at(third), desk.pay()) == (["file"], 0)
    desk.verified(third)


def test_continuing_what_someone_else_cancelled_takes_an_administrator(desk):
    desk.save()
    desk.admin.call("cancel_run", run_id=(run_id := desk.up_to("approve")))
    assert desk.ann.refused("retry_run", run_id=run_id).code == "FORBIDDEN"
    assert desk.max.refused("retry_run", run_id=run_id).code == "NOT_FOUND"
    assert desk.at(desk.retry(run_id, by=desk.admin)) == ["approve"]


def test_the_runs_id_and_the_times_of_answers_stay_so_that_what_reads_them_is_carried(desk):
    reads = {"run": {"from": ["run"]}, "approved": {"from": ["answered", "approve"]}}
    desk.save(pay={"run_tool": {"input": reads}})
    assert desk.at(desk.retry(desk.paid_and_failed())) == ["file"]


def test_a_record_is_created_once_and_read_afresh(desk):
    desk.admin.call(
        "save_entity",
        entity={"key": "bill", "name": "Bill", "fields": [{"name": "amount", "type": "integer"}]},
    )
    count = {"tool_id": "tool:records.search", "input": {"entity": "bill", "fields": ["amount"]}}
    create = {"tool_id": "tool:records.create", "input": {"entity": "bill", "fields": OF_DRAFT}}
    steps = {"count": {"title": "Count", "run_tool": count}, "book": {"title": "Book", "run_tool": create}}
    desk.save("draft count book file", top={"run_as": "author"}, **steps)
    done = desk.submit(desk.retry(desk.paid_and_failed()), output={"filed": 1})
    assert (
        done["result"]["count"]["total"]
        == len(desk.admin.call("search_records", entity_id="bill")["records"])
        == 1
    )


def test_attachments_are_carried(desk):
    file = {"type": "string", "format": "attachment"}
    shown = {"human": {"show": {"scan": {"from": ["steps", "draft", "scan"]}}}}
    desk.save(draft={"submit": {"properties": {"scan": file}}}, approve=shown)
    desk.submit(
        first := desk.start(), output={"amount": 1, "scan": (scan := upload(desk.ann, "Due: 1", "a.txt"))}
    )
    desk.decide(first, "rework")
    desk.ann.call("cancel_run", run_id=first)
    second = desk.retry(first)
    view = desk.ann.call("read_workflow_run", run_id=second)
    assert (view["step"]["feedback"]["previous"]["scan"], view["files"][0]["file_id"]) == (scan, scan)
    desk.submit(second, output={"amount": 1, "scan": scan})
    desk.ann.call("cancel_run", run_id=second)
    task = desk.max.call("get_task", record_id=desk.task(third := desk.retry(second)))
    assert [each["file_id"] for each in task["files"]] == [scan]
    desk.verified(third)


LISTS = {"submit": {"required": ["bills"], "properties": {"bills": {"type": "array"}}}}
EACH = {"for_each": {"from": ["steps", "draft", "bills"]}, "at_once": 1}


class TestItems:
    def half_paid(self, desk, bills=(1, 2, 2, 3, 4)):
        pay = {**EACH, "run_tool": {"input": {"amount": {"from": ["item"]}}}}
        desk.save("draft pay file", draft=LISTS, pay=pay)
        desk.submit(run_id := desk.start(), output={"bills": list(bills)})
        desk.pay(most=2)
        return run_id

    def test_they_are_carried_one_by_one(self, each_desk):
        each_desk.ann.call("cancel_run", run_id=(first := self.half_paid(each_desk)))
        second = each_desk.retry(first)
        each_desk.pay()
        assert [each["amount"] for each in each_desk.paid] == [1, 2, 2, 3, 4]
        assert each_desk.at(second) == ["file"]
        each_desk.verified(second)

    def test_only_the_one_in_doubt_is_stuck_wherever_it_now_is_in_the_list(self, desk):
        first = self.half_paid(desk, (1, 2, 3, 4))
        desk.pay(most=1, error="Timed out")
        desk.ann.call("cancel_run", run_id=first)
        desk.submit(second := desk.retry(first, redo=["draft"]), output={"bills": [9, 4, 2, 1, 3]})
        desk.pay()
        assert [each["amount"] for each in desk.paid] == [1, 2, 3, 9, 4]
        assert stuck(desk, second) and desk.read(second)["step"]["index"] == 4

    def test_a_new_one_is_stuck_if_one_that_was_paid_is_gone(self, desk):
        desk.ann.call("cancel_run", run_id=(first := self.half_paid(desk, (1, 2, 3))))
        desk.submit(second := desk.retry(first, redo=["draft"]), output={"bills": [1, 3, 2.5]})
        assert (desk.pay(), desk.paid[-1], stuck(desk, second)) == (1, {"amount": 3}, True)

    @pytest.mark.slow
    def test_many_are_carried_over_several_transactions(self, desk):
        first = self.half_paid(desk, range(260))
        desk.pay()
        desk.submit(first, cannot_do="Shut")
        view = desk.ann.call("retry_run", run_id=first)
        assert (view["step"]["step_id"], view["step"]["index"]) == ("pay", 198)
        where = {"run_id": view["run_id"], "step_id": "pay", "index": 198}
        assert desk.ann.refused("submit_workflow_step", **where, run_again=True).code == "CONFLICT"
        assert (desk.at(view["run_id"]), desk.pay()) == (["file"], 0)


class TestChildren:
    def parent(self, desk):
        child = {"title": "Settle", "run_workflow": {"workflow_id": "workflow:child", "input": {}}}
        desk.save(top={"id": "workflow:child"})
        desk.save("settle file", settle=child)
        run_id = desk.start()
        return run_id, desk.read(run_id)["open_steps"][0]["child_run_id"]

    def until_paid(self, desk, child):
        desk.submit(child, output={"amount": 5})
        desk.decide(child)
        desk.pay()

    def test_one_that_completed_is_carried(self, desk):
        first, child = self.parent(desk)
        self.until_paid(desk, child)
        desk.submit(child, output={"filed": 1})
        desk.submit(first, cannot_do="Shut")
        second = desk.retry(first)
        assert desk.at(second) == ["file"]
        assert list(desk.verified(second).predecessor.children) == [child]

    def test_one_that_paid_and_failed_is_stuck_until_someone_runs_it_again(self, each_desk):
        desk = each_desk
        first, child = self.parent(desk)
        self.until_paid(desk, child)
        desk.submit(child, cannot_do="Shut")
        desk.effects.run()
        second = desk.retry(first)
        assert stuck(desk, second)
        assert (
            desk.ann.refused("submit_workflow_step", run_id=second, step_id="settle", output={}).code
            == "FORBIDDEN"
        )
        assert desk.retry(second) == second
        assert desk.read(second)["step"]["step_id"] == "draft"
        desk.verified(second)

    def test_one_that_has_not_acted_starts_afresh_once_it_has_ended(self, desk):
        first, child = self.parent(desk)
        desk.save(
            "settle", settle={"title": "S", "run_workflow": {"workflow_id": "workflow:child", "input": {}}}
        )
        assert "under way" in desk.move(first)["reason"]
        desk.ann.call("cancel_run", run_id=first)
        assert child in desk.ann.refused("retry_run", run_id=first).message
        desk.effects.run()
        assert desk.read(desk.retry(first))["step"]["step_id"] == "draft"


class TestVerdicts:
    def judged(self, says):
        return {
            "checks": [{"kind": "judged", "says": each, "show": {"it": {"from": ["this"]}}} for each in says]
        }

    def judge(self, desk, *verdicts):
        for each in verdicts:
            job = desk.worker.call("take_job", agent_id="judge")
            desk.worker.call("finish_job", job_id=job["job_id"], output={"reason": "So it is", "pass": each})
        assert desk.worker.call("take_job", agent_id="judge")["job_id"] is None

    @pytest.fixture(autouse=True)
    def agents(self, desk):
        for name in ("judge", "clerk"):
            agent = {"id": name, "description": "Works", "workers": {"roles": ["payer"]}, "max_attempts": 1}
            desk.admin.call("save_agent", agent=agent)

    def test_a_judge_is_not_asked_twice(self, desk):
        desk.save(draft=self.judged(["It is fair"]))
        desk.submit(first := desk.start(), output={"amount": 9})
        self.judge(desk, False)
        desk.ann.call("cancel_run", run_id=first)
        desk.submit(second := desk.retry(first), output={"amount": 9})
        self.judge(desk)
        assert desk.at(second) == ["draft"]
        desk.submit(second, output={"amount": 5})
        self.judge(desk, True)
        desk.ann.call("cancel_run", run_id=second)
        third = desk.retry(second)
        assert desk.at(third) == ["approve"]
        desk.verified(third)

    @pytest.mark.parametrize("passes", [True, False])
    def test_a_carried_output_faces_a_new_judge_and_costs_its_agent_no_try(self, desk, passes):
        clerk = desk.world.service("clerk", "payer")
        desk.save(draft={"agent": "clerk"})
        first = desk.start()
        clerk.call(
            "finish_job", job_id=clerk.call("take_job", agent_id="clerk")["job_id"], output={"amount": 3}
        )
        desk.save(draft={"agent": "clerk", "max_tries": 1, **self.judged(["It is round"])})
        moved = desk.move(first)
        assert moved["steps"][0]["fate"] == "checked_again"
        self.judge(desk, passes)
        assert desk.at(moved["continued_as"]) == ["approve" if passes else "draft"]
        assert bool(clerk.call("take_job", agent_id="clerk")["job_id"]) != passes
        desk.verified(moved["continued_as"])


def test_a_run_is_continued_only_so_often(desk, monkeypatch):
    monkeypatch.setattr(limits, "SUCCESSORS", 2)
    desk.save()
    run_id = desk.start()
    for _ in range(2):
        desk.submit(run_id, cannot_do="No")
        run_id = desk.retry(run_id)
    desk.submit(run_id, cannot_do="No")
    assert "Start a new one" in desk.ann.refused("retry_run", run_id=run_id).message
    desk.verified(run_id)
