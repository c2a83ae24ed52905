"""Delivering an event while other runs wait: `python -m bench.events`."""

import hmac
import json
from contextlib import closing
from http.client import HTTPConnection

from bench.support import Server, multiply, ratio, scratch_folder, verdict
from stepwell.app import App
from stepwell.core.settings import Settings
from stepwell.events.tables import waits
from stepwell.runs.tables import history, runs

ROUNDS, SECRET = 101, "a-secret-for-the-benchmark"
DOCUMENTS = {
    "events": [{"id": "paid", "secret": SECRET, "webhook": {"verify": "github", "key": "body.order"}}],
    "workflows": [
        {
            "id": "workflow:order",
            "job": "Wait for a payment",
            "mcp": True,
            "input_schema": {"type": "object"},
            "steps": [{"id": "paid", "receive": {"event": "paid", "key": {"from": ["input", "order"]}}}],
        }
    ],
}


def store_waiting_runs(data, count: int) -> None:
    """Copies of one real waiting run, each on a key of its own."""
    with closing(App(Settings(data))) as app:
        app.invoker.invoke(app.operator(), "apply_documents", {"documents": [DOCUMENTS]})
        start = {"workflow_id": "workflow:order", "input": {"order": "another"}}
        app.invoker.invoke(app.operator(), "start_workflow", start)
        with app.services.database.write() as db:
            multiply(db, runs, count - 1, "id")
            multiply(db, history, count - 1, "run_id")
            multiply(db, waits, count - 1, "run_id")
            db.exec_driver_sql(f"UPDATE {waits.name} SET key_hash = 'sha256:' || lower(hex(randomblob(32)))")


def deliverer(server: Server):
    """A function that posts a signed delivery, and returns once the run that waits for it has completed."""
    call, hook = server.connect(), HTTPConnection("127.0.0.1", server.port)
    waiting = {
        order: call("start_workflow", workflow_id="workflow:order", input={"order": order})["run_id"]
        for order in range(ROUNDS)
    }

    def deliver() -> None:
        order, run_id = waiting.popitem()
        body = json.dumps({"order": order}).encode()
        signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
        hook.request("POST", "/hooks/default/paid", body, {"X-Hub-Signature-256": signature})
        assert json.loads(hook.getresponse().read())["status"] == "accepted"
        assert call("read_workflow_run", run_id=run_id, wait_seconds=20)["status"] == "completed"

    return deliver


def main() -> None:
    with scratch_folder() as folder:
        store_waiting_runs(folder / "few", 1000)
        store_waiting_runs(folder / "many", 100_000)
        with Server(folder / "few") as few, Server(folder / "many") as many:
            grown = ratio(deliverer(few), deliverer(many), ROUNDS)
    print(f"An event with 100,000 runs waiting, against 1,000: {verdict('times', grown, at_most=2)}")


main()
