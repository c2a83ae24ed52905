"""The demo's judge and tests. They are short scripts, so that the demo needs no model and no network."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

from stepwell.app import App
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject

_HEAVIEST_GRAMS = 5000


def serve_scripts(app: App) -> None:
    """Does the scripts' jobs after each call that can make one."""

    def after_call(caller: Caller, operation: str, *_: object) -> None:
        if operation in ("submit_workflow_step", "retry_run"):
            # Someone may have removed the scripts' agent or tool.
            with suppress(Refusal):
                _do_jobs(app)

    app.invoker.observers.append(after_call)


def _do_jobs(app: App) -> None:
    worker = app.operator()
    for target, script in (
        ({"agent_id": "scripted-judge"}, _judge),
        ({"tool_id": "tool:scripted-tests"}, _test),
    ):
        while (job := app.invoker.invoke(worker, "take_job", target))["job_id"]:
            app.invoker.invoke(worker, "finish_job", {"job_id": job["job_id"], "output": script(job)})


def _judge(job: JsonObject) -> JsonObject:
    shown = json.loads(next(line for line in job["prompt"].split("\n") if line.startswith("{")))
    named = set(map(Decimal, re.findall(r"\d+(?:\.\d+)?", str(shown.get("notice")))))
    missing = [str(price) for price in shown.get("prices", ()) if Decimal(str(price)) not in named]
    found = f"The notice leaves out {', '.join(missing)}." if missing else "The notice has every price."
    return {"reason": f"{found} (A script looked for the figures. It is no model.)", "pass": not missing}


def _test(job: JsonObject) -> JsonObject:
    bands = sorted(job["input"]["bands"], key=lambda band: band["up_to_grams"])
    passes = {
        "the heaviest parcel has a price": bands[-1]["up_to_grams"] >= _HEAVIEST_GRAMS,
        "a heavier parcel never costs less": all(a["price"] <= b["price"] for a, b in pairwise(bands)),
    }
    lines = [f"{'PASSED' if passed else 'FAILED'} {name}" for name, passed in passes.items()]
    return {"exit_code": int(not all(passes.values())), "output": "\n".join(lines)}
