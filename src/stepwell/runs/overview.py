"""How a run stands, as its pages and get_run_history both tell it."""

from typing_extensions import TypedDict

from stepwell.engine.evidence.assurance import Outcome, OutputAssurance, ValueAssurance
from stepwell.engine.machine.entries import Entry, Status
from stepwell.runs.access import may_act
from stepwell.runs.control import may_continue, stuck_steps
from stepwell.runs.progress import StepProgress, setbacks, step_progress
from stepwell.runs.run import Run


class Overview(TypedDict):
    run_id: str
    name: str
    status: Status
    stuck: bool
    readers: list[str]
    """The roles that may read it."""
    can_cancel: bool
    can_retry: bool
    batch_id: str | None
    continues: str | None
    continued_as: str | None
    retried_as: str | None
    """Its successor, if the run had failed."""
    parent_run_id: str | None


def overview(run: Run) -> Overview:
    acts, status = may_act(run.ctx.caller, run), run.state.status
    return {
        "run_id": run.id,
        "name": run.row["name"],
        "status": status,
        "stuck": (stuck := any(stuck_steps(run))),
        "readers": sorted(run.readers),
        "can_cancel": acts and status == "running",
        "can_retry": acts and (stuck or may_continue(run)),
        "batch_id": run.row["batch_id"],
        "continues": run.row["continues"],
        "continued_as": run.row["continued_as"],
        "retried_as": run.row["continued_as"] if status == "failed" else None,
        "parent_run_id": run.row["parent_run_id"],
    }


class StepsOverview(TypedDict):
    steps: dict[str, StepProgress]
    setbacks: dict[str, str]
    """For an open step whose tool or agent is still being tried: what went wrong, and when it is next."""
    assurance: list[OutputAssurance]
    checks: dict[str, list[Outcome]]
    """What became of each rule of each check step, on the output that stands."""
    computed: dict[str, dict[str, ValueAssurance]]
    """The assurance of each computed value that stands, by its step's id; under "" for the run's output."""


def steps_overview(run: Run, entries: list[Entry]) -> StepsOverview:
    """Sums up the state and assurance of a run's steps. `entries` are as for `step_progress`."""
    # Assurance reads every output that stands, which this loads a step at a time and not an item at a time.
    for seq in run.standing():
        run.output(seq)
    assurance = run.assurance()
    return {
        "steps": step_progress(run, entries, outcomes := assurance.outcomes()),
        "setbacks": setbacks(run),
        "assurance": assurance.rows(),
        "checks": outcomes,
        "computed": assurance.of_computed(),
    }
