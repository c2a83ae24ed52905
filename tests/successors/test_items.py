"""Which item of a successor's list takes over from which of its predecessors'."""

import pytest
import sqlalchemy as sa

from stepwell.tasks.tables import tasks
from tests.successors.desk import ACTIONS

FILE = {"id": "file", "title": "File", "do": "File it.", "submit": {"type": "object"}}
MAX, MIA, ANN = (f"{name}@example.com" for name in ("max", "mia", "ann"))
REVIEWER = {"people": [{"from": ["item"]}]}
GONE = "this one may stand in for an item that is gone from the list"


class Lines:
    """A run whose first step has a list, which each new version may change."""

    def __init__(self, desk, items, **step):
        self.desk, self.step, self.versions = desk, {"id": "each", "title": "Each", **step}, 0
        self.before, self.after = [], []
        self.save(items)
        self.run_id = desk.start()

    def save(self, items):
        self.versions += 1
        steps = [*self.before, {**self.step, "for_each": items}, *self.after, FILE]
        workflow = {"id": "workflow:w", "job": f"Pay {self.versions}", "mcp": True, "steps": steps}
        self.desk.admin.call("save_workflow", workflow=workflow)

    def move(self, items):
        """How many items have each fate and reason, which the preview must have told."""
        self.save(items)
        preview, moved = self.desk.move(self.run_id, dry_run=True), self.desk.move(self.run_id)
        assert preview["steps"] == moved["steps"]
        self.run_id = moved["continued_as"]
        rows = (each for each in moved["steps"] if each["step_id"] == "each")
        return {": ".join(filter(None, (each["fate"], each.get("reason")))): each["items"] for each in rows}

    def retry(self):
        self.desk.ann.call("cancel_run", run_id=self.run_id)
        self.run_id = self.desk.retry(self.run_id)

    def task(self, index):
        its = sa.select(tasks.c.id).filter_by(run_id=self.run_id, step_id=f"each[{index}]")
        return self.desk.world.services.read(lambda ctx: ctx.db.scalar(its))

    def approve(self, index, *people):
        for person in people:
            person.call("submit_task", record_id=self.task(index), payload={"_action": "approve"})

    def carried(self):
        """Whose answers each item has taken over, by evidence that holds."""
        history = self.desk.verified(self.run_id).pasts[0].history
        return [(each["index"], each["by"]) for each in history if "carried" in each and "index" in each]


def reviews(desk, items, at_once=10, **human):
    task = {"assignees": {"roles": ["manager"]}, "actions": ACTIONS[:1], **human}
    return Lines(desk, items, human=task, at_once=at_once)


def payments(desk, items, path=(), **step):
    tool = {"tool_id": "tool:pay", "input": {"line": {"from": ["item", *path]}}}
    return Lines(desk, items, run_tool=tool, **step)


def leave(desk, person):
    desk.admin.call("update_principal", principal=person.email, active=False)


@pytest.mark.parametrize("items", [["a", "b"], ["a", "a"]])
class TestItemsThatAreShownTheSame:
    def test_a_vote_counts_once_when_the_vote_before_it_is_not_carried(self, each_desk, items):
        lines = reviews(each_desk, items, actions=[{**ACTIONS[0], "quorum": 2}])
        lines.approve(0, each_desk.max, each_desk.mia)
        leave(each_desk, each_desk.max)
        for _ in range(2):
            lines.retry()
            assert lines.carried() == [(0, MIA)]

    def test_one_that_had_no_answer_does_not_take_that_of_another(self, desk, items):
        (lines := reviews(desk, items)).approve(1, desk.max)
        assert lines.move(items) == {"open": 1, "carried": 1}
        assert lines.carried() == [(1, MAX)]

    def test_an_answer_that_is_not_carried_holds_back_no_other(self, desk, items):
        (lines := reviews(desk, items)).approve(0, desk.max)
        lines.approve(1, desk.mia)
        leave(desk, desk.max)
        assert lines.move([*items, "c"]) == {
            f"asked_again: {MAX} has been deactivated": 1,
            "carried": 1,
            "open": 1,
        }
        assert lines.carried() == [(1, MIA)]


@pytest.mark.parametrize("more", [{}, REVIEWER])
def test_a_new_item_does_not_take_the_approval_of_one_that_is_gone(desk, more):
    lines = reviews(desk, [MAX, MIA], assignees={"roles": ["manager"], **more})
    lines.approve(0, desk.max)
    lines.approve(1, desk.mia)
    assert lines.move([MIA, ANN]) == {"carried": 1, "open": 1, "left_out": 1}
    assert lines.carried() == [(0, MIA)]


def test_an_answer_on_an_assigned_task_stays_with_its_item(desk):
    lines = reviews(desk, [MAX, MIA], assignees=REVIEWER)
    desk.admin.call("assign_task", record_id=lines.task(0), person=MIA)
    lines.approve(0, desk.mia)
    lines.move([ANN, MIA, MAX])
    assert lines.carried() == [(2, MIA)]
    lines.move([ANN, MIA])
    assert lines.carried() == []


def test_a_draft_stays_with_its_item(desk):
    lines = reviews(
        desk, ["a", "b", "c"], form={"type": "object", "properties": {"note": {"type": "string"}}}
    )
    for index, note in ((0, "Of a"), (2, "Of c")):
        desk.max.call("claim_task", record_id=lines.task(index))
        desk.max.call("save_task_draft", record_id=lines.task(index), values={"note": note})
    lines.move(["c", "a", "d"])
    drafts = [desk.max.call("get_task", record_id=lines.task(at))["saved_values"] for at in range(3)]
    assert drafts == [{"note": "Of c"}, {"note": "Of a"}, {}]


def test_an_item_that_changed_only_in_what_the_step_does_not_read_is_the_same(desk):
    lines = payments(desk, [{"id": 1, "paid": False}, {"id": 2, "paid": False}], ["id"], at_once=1)
    desk.pay(most=1)
    assert lines.move([{"id": 1, "paid": True}, {"id": 2, "paid": False}]) == {"carried": 1, "open": 1}
    desk.pay()
    assert desk.paid == [{"line": 1}, {"line": 2}]


@pytest.mark.parametrize("other", ["fee", "rent"])
def test_an_item_that_may_stand_in_for_a_paid_one_stays_stuck_in_later_successors(each_desk, other):
    lines = payments(each_desk, [other, "rent"])
    each_desk.pay()
    for _ in range(2):
        assert lines.move([other, "Rent"]) == {"carried": 1, f"stuck: {GONE}": 1, "left_out: it has acted": 1}
    lines.retry()
    assert each_desk.pay() == 0
    each_desk.submit(lines.run_id, run_again=True)
    assert each_desk.pay() == 1


def test_an_item_that_was_listed_beside_a_paid_one_is_paid_when_that_is_gone(desk):
    lines = payments(desk, ["rent", "fee"], at_once=1)
    desk.pay(most=1)
    for _ in range(2):
        assert lines.move(["fee"]) == {"open": 1, "left_out: it has acted": 1}
    desk.pay()
    assert desk.paid == [{"line": "rent"}, {"line": "fee"}]


def test_a_move_reports_done_items_that_have_not_opened_yet(desk):
    (lines := reviews(desk, ["a", "b"], at_once=1)).approve(0, desk.max)
    for _ in range(2):
        assert lines.move(["b", "a"]) == {"open": 1, "later": 1}
    lines.approve(0, desk.mia)
    assert lines.carried() == [(1, MAX)]


def test_an_item_says_why_it_is_asked_again(desk):
    (lines := reviews(desk, ["a", "b"], show={"place": {"from": ["index"]}})).approve(0, desk.max)
    assert lines.move(["b", "a"]) == {"open": 1, "asked_again: what it is given has changed": 1}


def test_a_step_that_is_given_a_list_keeps_the_one_payment_that_it_made(desk):
    desk.save("pay file", pay={"run_tool": {"input": {"amount": 2}}})
    run_id = desk.start()
    desk.pay()
    desk.save("pay file", pay={"for_each": [2, 3], "run_tool": {"input": {"amount": {"from": ["item"]}}}})
    desk.move(run_id)
    desk.pay()
    assert desk.paid == [{"amount": 2}, {"amount": 3}]


def record(record_id, **fields):
    return {"record_id": record_id, **fields}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([record("a", amount=10)], [record("z", amount=10)]),
        ([{"amount": 10, "to": each} for each in "xy"], [{"amount": 10, "to": each} for each in "YX"]),
    ],
)
def test_what_a_task_shows_of_an_item_does_not_make_another_the_same(desk, before, after):
    (lines := reviews(desk, before, show={"amount": {"from": ["item", "amount"]}})).approve(0, desk.max)
    assert lines.move(after) == {"open": len(after), "left_out": 1}


def test_a_record_that_was_paid_is_stuck_when_its_amount_changes_and_holds_up_no_other(desk):
    lines = payments(desk, [record("a", amount=1), record("b", amount=2)], ["amount"])
    desk.pay()
    after = [record("new", amount=3), record("a", amount=1, paid=True), record("b", amount=4)]
    for _ in range(2):
        assert lines.move(after) == {"open": 1, "carried": 1, "stuck: what it is given has changed": 1}
    desk.pay()
    assert [each["line"] for each in desk.paid] == [1, 2, 3]


def test_an_edited_item_that_was_listed_beside_a_paid_one_is_paid_when_that_is_gone(desk):
    lines = payments(desk, [{"id": 1}, {"id": 2}], ["id"], at_once=1)
    desk.pay(most=1)
    assert lines.move([{"id": 2, "note": "Soon"}]) == {"open": 1, "left_out: it has acted": 1}


def urgent(given, **step):
    return {"id": "urgent", "title": "Urgent", "run_tool": {"tool_id": "tool:pay", "input": given}, **step}


@pytest.mark.parametrize(
    "other",
    [
        urgent({"line": "b"}),
        urgent({"line": {"from": ["item"]}}, for_each=["b"]),
        urgent({"at_once": {"from": ["item"]}}, for_each=[record("b", urgent=True)]),
    ],
)
@pytest.mark.parametrize("place", ["before", "after"])
def test_a_paid_item_that_passes_to_another_step_of_the_same_tool_is_stuck_there(desk, other, place):
    lines = payments(desk, [record("a"), record("b")], ["record_id"])
    desk.pay()
    getattr(lines, place).append(other)
    for _ in range(2):
        lines.save([record("a")])
        lines.run_id = desk.move(lines.run_id)["continued_as"]
        assert (desk.pay(), desk.at(lines.run_id)) == (0, ["urgent"])


def test_a_later_step_of_the_same_tool_acts_on_items_that_the_first_still_has(desk):
    lines = payments(desk, ["a", "b"], at_once=1)
    desk.pay(most=1)
    desk.pay(most=1, error="Timed out")
    lines.after = [urgent({"line": {"from": ["item"]}}, for_each=["a", "b"])]
    lines.save(["a", "b"])
    lines.retry()
    desk.submit(lines.run_id, run_again=True)
    assert desk.pay() == 3
