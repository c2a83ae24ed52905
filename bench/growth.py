"""What must not grow, and how light the server is: `python -m bench.growth`."""

import argparse
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from statistics import median

import psutil

from bench.chart import Figure, chart
from bench.steps.job import OUTPUT, SCHEMA, workflow
from bench.support import COMMAND, Server, multiply, ratio, scratch_folder, seconds, verdict
from stepwell.app import App
from stepwell.core.settings import Settings
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.document.compiler import compile_workflow
from stepwell.identity.callers import load_caller
from stepwell.runs.tables import history, runs
from stepwell.tasks.tables import inbox, tasks

LONG = workflow([f"step{number}" for number in range(420)])
PATH, OF = ["this", "values"], ["input", "values"]
CHECKS = {
    "subset-of": {"path": PATH, "of": OF},
    "covers": {"path": PATH, "of": OF},
    "mentioned-in": {"path": PATH, "in": OF},
    "excludes-words": {"path": PATH, "words": ["maybe", "might be"]},
    "distinct-at-least": {"path": PATH, "count": 3},
    "exists": {"path": PATH, "catalog": "tool"},
    "expr": {"expr": "this.values.all(value, size(value) > 0)"},
}


def submitter(call, document: dict, skip: int = 0):
    """A function that submits one more step, of runs that were taken to step `skip` beforehand."""
    call("save_workflow", workflow=document)
    waiting = []
    for _ in range(15 if skip else 80):
        view = call("start_workflow", workflow_id=document["id"])
        for _ in range(skip):
            view = call("submit_workflow_step", **view["next_call"]["arguments"], output=OUTPUT)
        waiting.append(view)

    def submit() -> None:
        waiting.append(
            call("submit_workflow_step", **waiting.pop(0)["next_call"]["arguments"], output=OUTPUT)
        )

    return submit


def store_finished_runs(data, count: int) -> None:
    """Copies of one real finished run of one step, with its history."""
    with closing(App(Settings(data))) as app:
        caller, one_step = app.operator(), workflow(["only"])
        app.invoker.invoke(caller, "save_workflow", {"workflow": one_step})
        view = app.invoker.invoke(caller, "start_workflow", {"workflow_id": one_step["id"]})
        app.invoker.invoke(
            caller, "submit_workflow_step", {**view["next_call"]["arguments"], "output": OUTPUT}
        )
        with app.services.database.write() as db:
            multiply(db, runs, count - 1, "id")
            multiply(db, history, count - 1, "run_id")


def submits(folder, stored: int) -> Iterator[Figure]:
    store_finished_runs(folder / "full", stored)
    with Server(folder / "empty") as empty, Server(folder / "full") as full:
        plain = submitter(empty.connect(), workflow())
        crowded = ratio(plain, submitter(full.connect(), workflow()), 150)
        yield Figure(f"A submit with {stored:,} finished runs, against none", crowded, 1.5)
        late = ratio(plain, submitter(empty.connect(), LONG, skip=399), 150)
        yield Figure("A submit at steps 400 to 409, against the first steps", late, 1.5)


def item_answerer(call, doer: str, count: int, skip: int = 0):
    """A function that answers one more item, of runs whose first `skip` items were answered beforehand."""
    child, it = workflow(["only"]), {"it": {"from": ["item"]}}
    step = {
        "an AI": child["steps"][0] | {"given": it},
        "a person": {"id": "ask", "human": {"assignees": {"starter": True}, "show": it, "form": SCHEMA}},
        "a child": {"id": "run", "run_workflow": {"workflow_id": child["id"], "input": it}},
    }[doer] | {"for_each": {"from": ["input", "list"]}}
    call("save_workflow", workflow=child, take_over=True)
    call(
        "save_workflow",
        workflow=workflow() | {"steps": [step], "input_schema": {"type": "object"}},
        take_over=True,
    )
    given = {"list": [f"item {number} " + "i" * 200 for number in range(count)]}
    views = [
        call("start_workflow", workflow_id=workflow()["id"], input=given) for _ in range(1 if skip else 15)
    ]

    def answer() -> None:
        if doer == "a person":
            call("submit_task", record_id=call("find_work", limit=1)["work"][0]["record_id"], payload=OUTPUT)
            return
        view = call("submit_workflow_step", **views.pop()["next_call"]["arguments"], output=OUTPUT)
        views.extend([view] if view["next_call"] else [])

    for _ in range(skip):
        answer()
    return answer


def items(folder) -> Iterator[Figure]:
    with Server(folder / "items") as server:
        for doer in ("an AI", "a person", "a child"):
            few = item_answerer(server.connect(server.new_person()), doer, 10)
            many = item_answerer(server.connect(server.new_person()), doer, 1000, skip=850)
            yield Figure(
                f"An item of 1,000 that {doer} answers, against one of 10", ratio(few, many, 140), 1.5
            )


def checks() -> Iterator[Figure]:
    def applying(rule, count: int):
        data = {"values": [f"value number {number} of many" for number in range(count)]}
        return lambda: rule.problems(CheckContext({"this": data, "input": data}, lambda _, ids: set(ids)))

    for kind, keys in CHECKS.items():
        document = workflow(["only"])
        document["steps"][0]["checks"] = [{"says": kind, "kind": kind, **keys}]
        [rule] = compile_workflow(document).graph.gates["only"][0].rules
        assert applying(rule, 10_000)() == []
        grown = ratio(applying(rule, 1000), applying(rule, 10_000), 21)
        yield Figure(f"{kind} over 10,000 values, against 1,000", grown, 15)


def with_open_tasks(data, count: int):
    """Copies of one real task, all offered to the caller, which is the worst case."""
    app = App(Settings(data, calls_per_minute=0))
    step = {"id": "ask", "title": "Ask", "human": {"assignees": {"roles": ["member"]}, "not_by": ["starter"]}}
    person = app.invoker.invoke(app.operator(), "add_person", {"email": "bench@example.com"})
    app.invoker.invoke(app.operator(), "save_workflow", {"workflow": {**workflow(), "steps": [step]}})
    app.invoker.invoke(app.operator(), "start_workflow", {"workflow_id": workflow()["id"]})
    with app.services.database.write() as db:
        multiply(db, runs, count - 1, "id")
        multiply(db, tasks, count - 1, "id", "run_id")
        multiply(db, inbox, count - 1, "task_id")
        caller = load_caller(db, person["principal_id"], "mcp")
    assert len(app.invoker.invoke(caller, "find_work", {})["work"]) == 20
    return lambda: app.invoker.invoke(caller, "find_work", {})


def work(folder) -> Iterator[Figure]:
    grown = ratio(with_open_tasks(folder / "few", 10_000), with_open_tasks(folder / "many", 100_000), 101)
    yield Figure("find_work at 100,000 open tasks, against 10,000", grown, 2)


def footprint(folder) -> Iterator[Figure]:
    starts = []
    for _ in range(3):
        with Server(folder / "idle") as server:
            time.sleep(2)
            starts.append(
                (server.seconds_to_ready, psutil.Process(server.process.pid).memory_info().rss / 1e6)
            )
    ready, memory = map(median, zip(*starts, strict=True))
    yield Figure("From starting the server to its first answer", ready, 3, " s")
    yield Figure("Memory when idle, without the search model", memory, 200, " MB")
    helps = [seconds(lambda: subprocess.check_output([*COMMAND, "--help"])) for _ in range(7)]
    yield Figure("stepwell --help", median(helps), 0.4, " s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000, help="How many finished runs to store")
    parser.add_argument("--chart", type=Path, help="An SVG file to draw the figures in")
    options, figures = parser.parse_args(), []
    with scratch_folder() as folder:
        for figure in chain(
            footprint(folder), checks(), work(folder), items(folder), submits(folder, options.runs)
        ):
            print(f"{figure.what}: {verdict(figure.unit.strip(), figure.value, at_most=figure.limit)}")
            figures.append(figure)
    if options.chart:
        options.chart.write_text(chart(figures), encoding="utf-8")


main()
