"""What a call has loaded of a run is freed as the call ends. The collector may be hundreds of calls away."""

import gc
from weakref import WeakSet

import pytest

from stepwell.runs.run import Run

ASK = {"title": "Ask", "do": "Do it.", "submit": {"type": "object"}}
CHECK = {"says": "It has a text", "kind": "distinct-at-least", "path": ["this", "text"], "count": 1}


@pytest.fixture
def loaded(monkeypatch):
    """The runs that are still in memory, with the collector off."""
    alive, begin = WeakSet(), Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, *given: alive.add(run) or begin(run, *given))
    gc.disable()
    yield alive
    gc.enable()


def test_no_call_leaves_its_run_to_the_collector(lite, loaded):
    ann = lite.person("ann", "admin")
    steps = [{"id": each, **ASK, "checks": [CHECK]} for each in "ab"]
    ann.call("save_workflow", workflow={"id": "workflow:two", "job": "Do", "mcp": True, "steps": steps})
    view = ann.call("start_workflow", workflow_id="workflow:two")
    assert not loaded
    for _ in steps:
        view = ann.call("submit_workflow_step", **view["next_call"]["arguments"], output={"text": "a" * 5000})
        assert not loaded
    assert ann.call("read_workflow_run", run_id=view["run_id"])["status"] == "completed"
    assert not loaded
