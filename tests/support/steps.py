"""Workflows of one tool's or agent's step, and what becomes of it."""

import pytest

from tests.support.sites import new_site
from tests.support.world import eventually, new_world

TOTAL = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
POSITIVE = {"says": "The total is positive", "kind": "expr", "expr": "this.total > 0"}


@pytest.fixture(scope="module")
def site():
    with new_site() as site:
        yield site


@pytest.fixture(scope="module")
def busy(site, tmp_path_factory):
    """A world that does its background work, and may reach the site. One at a time can be in use."""
    allowed = {"allow_outbound": (site.place,), "allow_fetch": (site.place,)}
    with new_world("sqlite", tmp_path_factory.mktemp("data"), **allowed) as world:
        world.app.start()
        yield world


def save_tool(world, **more):
    tool = {"id": "tool:quote", "job": "Quote a price", "input_schema": {"type": "object"}, **more}
    world.operator.call("save_tool", tool=tool)


def save_agent(world, **more):
    world.operator.call("save_agent", agent={"id": "clerk", "description": "Adds up", **more})


def tool_step(tool_id="tool:quote", given=None, **more):
    return {"id": "quote", "title": "Quote", "run_tool": {"tool_id": tool_id, "input": given or {}}, **more}


def agent_step():
    asked = {"do": "Add up the order.", "given": {"order": "2 and 3"}, "submit": TOTAL, "checks": [POSITIVE]}
    return {"id": "quote", "title": "Quote", "agent": "clerk", **asked}


def save_workflow(author, *steps, **more):
    body = {"steps": list(steps)} if steps else {}
    author.call("save_workflow", workflow={"id": "workflow:w", "job": "Get a quote", **body, **more})


def start(actor, *steps, **more):
    """Saves the workflow if it is given, and gives the id of a new run."""
    if steps or more:
        save_workflow(actor, *steps, **more)
    return actor.call("start_workflow", workflow_id=more.get("id", "workflow:w"))["run_id"]


def read(actor, run_id):
    return actor.call("read_workflow_run", run_id=run_id)


def settled(actor, run_id):
    """The run, once no tool or agent is working on it."""

    def look():
        run = read(actor, run_id)
        return run if ((run["step"] or {}).get("runs_tool") or {}).get("state") != "working" else None

    return eventually(look)


def outcome(actor, run_id):
    """The step's output or, if it has none, its `runs_tool`."""
    run = settled(actor, run_id)
    return run["step"]["runs_tool"] if run["step"] else run["result"]["quote"]
