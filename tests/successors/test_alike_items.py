"""Items that are all given the same, as when each of several reviewers is shown one draft."""

import pytest
import sqlalchemy as sa

from stepwell.tasks.tables import tasks
from tests.successors.desk import ACTIONS

LIST = {"from": ["steps", "draft", "list"]}
DRAFT = {"submit": {"properties": {"list": {"type": "array"}}}}
REVIEWERS = ["max@example.com", "mia@example.com"]


def started(desk, items, **human):
    approve = {"for_each": LIST, "human": {"actions": ACTIONS[:1], **human}}
    desk.save("draft approve file", draft=DRAFT, approve=approve)
    desk.submit(run_id := desk.start(), output={"amount": 5, "list": items})
    return run_id


def approve(desk, run_id, index, *people):
    its = sa.select(tasks.c.id).filter_by(run_id=run_id, step_id=f"approve[{index}]")
    task_id = desk.world.services.read(lambda ctx: ctx.db.scalar(its))
    for person in people:
        person.call("submit_task", record_id=task_id, payload={"_action": "approve"})


def retried(desk, run_id, items=None):
    desk.ann.call("cancel_run", run_id=run_id)
    if items is None:
        return desk.retry(run_id)
    desk.submit(successor := desk.retry(run_id, redo=["draft"]), output={"amount": 5, "list": items})
    return successor


def carried(desk, run_id):
    """Whose answers each item has taken over, by evidence that holds."""
    history = desk.verified(run_id).pasts[0].history
    return [(each["index"], each["by"][:3]) for each in history if "carried" in each and "index" in each]


@pytest.mark.parametrize("items", [["a", "b"], ["a", "a"]])
def test_a_vote_counts_for_one_item_when_the_vote_before_it_is_not_carried(each_desk, items):
    desk, two = each_desk, [{**ACTIONS[0], "quorum": 2}]
    approve(desk, first := started(desk, items, actions=two), 0, desk.max, desk.mia)
    desk.admin.call("update_principal", principal=desk.max.email, active=False)
    assert carried(desk, second := retried(desk, first)) == [(0, "mia")]
    assert carried(desk, retried(desk, second)) == [(0, "mia")]


def test_an_item_that_had_no_answer_does_not_take_that_of_another(desk):
    approve(desk, first := started(desk, ["a", "b"]), 1, desk.max)
    assert carried(desk, retried(desk, first)) == [(1, "max")]


def test_an_answer_that_is_not_carried_does_not_hold_back_those_of_other_items(desk):
    first = started(desk, ["a", "b"])
    approve(desk, first, 0, desk.max)
    approve(desk, first, 1, desk.mia)
    desk.admin.call("update_principal", principal=desk.max.email, active=False)
    assert carried(desk, retried(desk, first)) == [(1, "mia")]


def test_reviewers_keep_their_answers_when_they_change_places(desk):
    first = started(desk, REVIEWERS, assignees={"roles": [], "people": [{"from": ["item"]}]})
    approve(desk, first, 0, desk.max)
    approve(desk, first, 1, desk.mia)
    assert carried(desk, retried(desk, first, REVIEWERS[::-1])) == [(0, "mia"), (1, "max")]


def test_an_item_that_changed_in_what_nobody_was_shown_keeps_its_answer(desk):
    first = started(desk, ["a", "b"])
    approve(desk, first, 0, desk.max)
    approve(desk, first, 1, desk.mia)
    assert carried(desk, retried(desk, first, ["B", "a", "c"])) == [(0, "mia"), (1, "max")]
