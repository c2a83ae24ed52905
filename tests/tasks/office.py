"""The purchase example, with its people."""

from dataclasses import replace
from pathlib import Path

from stepwell.core import clock, yamldata
from stepwell.engine.evidence.verify import verify
from stepwell.registry import FEATURES
from stepwell.tasks.mail import SEND
from stepwell.tasks.submission import sign
from tests.support.time_travel import later

EXAMPLES = Path(__file__).parents[2] / "examples"
PASSWORD = "a long password"
APPROVE = {"_action": "approve", "cost_centre": "IT"}


def apply_example(world, name, change=lambda text: text):
    document = yamldata.load(change((EXAMPLES / name).read_text(encoding="utf-8"))).value
    for section, argument in [
        ("entities", "entity"),
        ("roles", "role"),
        ("agents", "agent"),
        ("workflows", "workflow"),
    ]:
        for each in document.get(section, ()):
            world.operator.call(f"save_{argument}", **{argument: each})


def quotes(total):
    listed = [{"supplier": name, "total": total + more} for more, name in enumerate("ABC")]
    return {"quotes": listed, "supplier": "A", "total": total}


def human_workflow(*steps, **more):
    listed = [{"id": step_id, "title": step_id.title(), "human": human} for step_id, human in steps]
    return {"id": "workflow:ask", "job": "Ask people", "mcp": True, "steps": listed, **more}


def work(actor, **arguments):
    return [item["record_id"] for item in actor.call("find_work", **arguments)["work"]]


def evidence_of(world, run_id):
    """A run's evidence, once it has verified."""
    verify(evidence := world.operator.call("get_evidence", run_id=run_id), None)
    return evidence


class Mails:
    """Takes the place of a world's queue, runs it by a clock that the test moves, and keeps the mails."""

    def __init__(self, world, monkeypatch):
        self.services, self.monkeypatch, self.queued = world.services, monkeypatch, []
        self.services.queue = self
        self.services.settings = replace(self.services.settings, smtp_url="smtp://127.0.0.1")

    def put(self, db, name, payload, at):
        self.queued.append((at or clock.now(), name, payload))

    def after(self, **time):
        """The recipient and subject of each mail that is to be sent by then."""
        handlers = {effect.name: effect.handler for feature in FEATURES for effect in feature.effects}
        now, mails = later(self.monkeypatch, **time), []
        while due := next((each for each in self.queued if each[0] <= now), None):
            self.queued.remove(due)
            _, name, payload = due
            if name == SEND:
                mails.append((payload["to"], payload["subject"]))
            else:
                handlers[name](self.services, payload)
        return mails


class Office:
    def __init__(self, world, due="P2D"):
        self.world = world
        apply_example(world, "purchase.yaml", lambda text: text.replace("P2D", due))
        self.requester = world.person("requester", "member", "manager")
        self.manager = world.person("manager", "manager")
        self.finance = world.person("finance", "finance", password=PASSWORD)

    def request(self, total=900, by=None, name="Laptops"):
        """Gives the run view at the manager's task."""
        by = by or self.requester
        run = by.call(
            "start_workflow",
            workflow_id="workflow:purchase",
            input={"item": "Laptops", "budget": 9000},
            name=name,
        )
        return by.call("submit_workflow_step", run_id=run["run_id"], step_id="quotes", output=quotes(total))

    def task(self, **request):
        return self.request(**request)["step"]["task_id"]

    def read(self, run):
        return self.requester.call("read_workflow_run", run_id=run["run_id"])

    def sign(self, task_id, password=PASSWORD, action="approve"):
        arguments = {"record_id": task_id, "payload": {"_action": action}}
        return sign(self.world.app.invoker, self.finance.via("web").caller, password, arguments, "")
