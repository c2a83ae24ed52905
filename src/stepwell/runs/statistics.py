"""Where a workflow is hard: which checks refuse most, and which steps wait longest."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median
from typing import cast

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.errors import Problem, forbidden
from stepwell.core.jsondata import sha256
from stepwell.core.shapes import Id, Shape
from stepwell.db.database import insert
from stepwell.db.schema import Select
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.operations.context import Context
from stepwell.operations.operation import operation
from stepwell.runs.access import reads_every_run
from stepwell.runs.run import Run
from stepwell.runs.tables import history, refusals, runs
from stepwell.workflows.views import DescribeWorkflow, describe_workflow

_SAMPLED_RUNS = 200


def count_refusal(run: Run, step_id: str, problems: Iterable[Problem]) -> None:
    """Counts a refusal under the run's account, so that a publisher learns nothing of others' runs."""
    key = {"account_id": run.row["account_id"], "workflow_id": run.row["workflow_id"], "step_id": step_id}
    checks = sorted({problem.says for problem in problems}, key=lambda says: says or "")
    rows = [{**key, "check_hash": sha256(says or ""), "says": says, "count": 1} for says in checks]

    def count(ctx: Context) -> None:
        add_one = {"count": refusals.c["count"] + 1}
        statement = insert(ctx.db, refusals).values(rows)
        ctx.db.execute(
            statement.on_conflict_do_update(index_elements=list(refusals.primary_key), set_=add_one)
        )

    run.ctx.after_transaction.append(count)


class GetStatistics(Shape):
    workflow_id: Id


class Refused(TypedDict):
    step_id: str
    says: str | None
    count: int


class Wait(TypedDict):
    step_id: str
    openings: int
    median_seconds: float
    longest_seconds: float


class Statistics(TypedDict):
    refusals: list[Refused]
    failed_checks: list[Refused]
    waits: list[Wait]


@operation("GET /workflows/{workflow_id}/statistics")
def get_workflow_statistics(ctx: Context, args: GetStatistics) -> Statistics:
    """Show how often each check of a workflow has refused an output in this account (`says` is null for a
    step's schema), and in the last 200 runs, how often a check failed after its output was admitted
    (`failed_checks`) and how long steps stayed open."""
    described = describe_workflow(ctx, DescribeWorkflow(workflow_id=args.workflow_id))
    if not (described["can_replace"] or reads_every_run(ctx.caller)):
        raise forbidden(
            "runs.figures_forbidden",
            "These figures are for the workflow's author, and those who read every run.",
        )
    key = {"account_id": ctx.caller.account_id, "workflow_id": described["workflow_id"]}
    counted = sa.select(*refusals.c["step_id", "says", "count"]).filter_by(**key)
    rows = ctx.db.execute(counted.order_by(refusals.c["count"].desc()))
    refused = [cast(Refused, row._asdict()) for row in rows]
    waits: list[Wait] = [
        {
            "step_id": step_id,
            "openings": len(each),
            "median_seconds": median(each),
            "longest_seconds": max(each),
        }
        for step_id, each in _seconds_open(ctx, key).items()
    ]
    waits.sort(key=lambda wait: -wait["median_seconds"])
    return {"refusals": refused, "failed_checks": _failed_checks(ctx, key), "waits": waits}


def _latest(key: dict[str, str]) -> Select:
    return sa.select(runs.c.id).filter_by(**key).order_by(runs.c.id.desc()).limit(_SAMPLED_RUNS)


def _failed_checks(ctx: Context, key: dict[str, str]) -> list[Refused]:
    checked = sa.select(history.c.step_id, history.c.entry).filter_by(kind="checked")
    counts = Counter(
        (row.step_id, says)
        for row in ctx.db.execute(checked.where(history.c.run_id.in_(_latest(key))))
        for says in dict.fromkeys(problem.get("says") for problem in json.loads(row.entry)["problems"])
    )
    return [
        {"step_id": step_id, "says": says, "count": count} for (step_id, says), count in counts.most_common()
    ]


def _seconds_open(ctx: Context, key: dict[str, str]) -> dict[str, list[float]]:
    query = sa.select(*history.c["run_id", "step_id", "round", "item", "kind", "at"])
    opens_or_closes = history.c.kind.in_(["opened", "gathered", "given_up", *CLOSINGS])
    rows = ctx.db.execute(query.where(history.c.run_id.in_(_latest(key)), opens_or_closes)).all()
    closed = {row[:4]: row.at for row in rows if row.kind != "opened"}
    seconds = defaultdict(list)
    for row in rows:
        if row.kind == "opened" and row.item is None:
            seconds[row.step_id].append((closed.get(row[:4], ctx.now) - row.at).total_seconds())
    return seconds
