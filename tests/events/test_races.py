"""Between events and timers, a race goes to what happened first, whenever the server gets to them."""

import pytest

from stepwell.engine.evidence.verify import verify
from stepwell.runs.arrivals import ring_timer
from tests.events.support import PAID, history, receive, send
from tests.support import graphs
from tests.support.steps import read, start
from tests.support.time_travel import later

TIMER = {"id": "timer", "kind": "wait", "config": {"for": "PT1M"}}


def waits_for(event):
    return {"id": event, "kind": "receive", "config": {"event": event, "key": "A-1"}}


def race(world, *steps):
    join = {"id": "won", "kind": "end", "join": "first", "config": {"outcome": "Won"}}
    document = graphs.graph_document([*steps, join], [(each["id"], "won", "always") for each in steps])
    return graphs.start(world.operator, document)["run_id"]


def ring(world, run_id, step_id, event="woke"):
    ring_timer(world.services, {"run_id": run_id, "step_id": step_id, "round": 1, "event": event})


def losers(world, run_id):
    assert verify(world.operator.call("get_evidence", run_id=run_id), None).state.status == "completed"
    return [each["step_id"] for each in history(world, run_id, "withdrawn")]


@pytest.mark.parametrize("woken_by", ["timer", "event"])
@pytest.mark.parametrize(("seconds", "loser"), [(30, "timer"), (90, "paid")])
def test_an_event_and_a_timer_after_an_outage(world, effects, monkeypatch, woken_by, seconds, loser):
    run_id = race(world, waits_for("paid"), TIMER)
    later(monkeypatch, seconds=seconds)
    send(world.operator)
    later(monkeypatch, hours=1)
    if woken_by == "timer":
        ring(world, run_id, "timer")
    effects.run()
    assert losers(world, run_id) == [loser]


@pytest.mark.parametrize(("seconds", "status"), [(30, "completed"), (90, "failed")])
@pytest.mark.parametrize("woken_by", ["timer", "event"])
def test_a_timeout_takes_an_event_that_was_in_time_and_no_other(
    world, effects, monkeypatch, woken_by, seconds, status
):
    run_id = start(world.operator, receive(timeout="PT1M"))
    later(monkeypatch, seconds=seconds)
    send(world.operator)
    later(monkeypatch, hours=1)
    if woken_by == "timer":
        ring(world, run_id, "paid", "timed_out")
    effects.run()
    assert read(world.operator, run_id)["status"] == status


@pytest.mark.parametrize("order", [("paid", "dropped"), ("dropped", "paid")])
def test_the_earlier_of_two_events_wins_also_if_both_came_before_the_run(world, effects, monkeypatch, order):
    world.operator.call("save_event", event=PAID | {"id": "dropped"})
    steps = waits_for("paid"), waits_for("dropped")
    waiting = race(world, *steps)
    for event in order:
        later(monkeypatch, seconds=1)
        send(world.operator, event=event)
    effects.waiting.reverse()
    effects.run()
    assert losers(world, waiting) == losers(world, race(world, *steps)) == [order[1]]


def test_the_earlier_of_two_timers_wins_whichever_is_rung(world, effects, monkeypatch):
    run_id = race(world, {"id": "long", "kind": "wait", "config": {"for": "PT1H"}}, TIMER)
    later(monkeypatch, days=1)
    ring(world, run_id, "long")
    assert losers(world, run_id) == ["long"]


def test_an_event_in_time_wins_from_behind_many_that_are_passed_over(world, effects, monkeypatch):
    paid = waits_for("paid")
    paid["config"]["submit"] = {"type": "object", "required": ["sum"]}
    run_id = race(world, paid, TIMER)
    for payload in [{}] * 25 + [{"sum": 1}]:
        send(world.operator, **payload)
    effects.waiting.clear()
    later(monkeypatch, hours=1)
    ring(world, run_id, "timer")
    effects.run()
    assert losers(world, run_id) == ["timer"]
