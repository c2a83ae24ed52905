"""What runs add to the server."""

from stepwell.files.access import FilesWanted
from stepwell.operations.context import Context
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Effect, Feature
from stepwell.operations.waiting import StampsWanted
from stepwell.records.access.roles import RoleChanged
from stepwell.runs import (
    access,
    arrivals,
    attachments,
    children,
    control,
    dependents,
    evidence,
    finding,
    indexing,
    leftovers,
    reading,
    run,
    stamps,
    starting,
    statistics,
    submitting,
)
from stepwell.runs.handlers import StepHandler


def _on_run_moved(ctx: Context, move: run.RunMoved) -> None:
    indexing.on_run_moved(ctx, move)
    children.on_run_moved(ctx, move)
    leftovers.drop_for_closed(move)


FEATURE = Feature(
    operations=[
        starting.start_workflow,
        submitting.submit_workflow_step,
        reading.read_workflow_run,
        reading.get_instance_status,
        finding.find_runs,
        control.cancel_run,
        reading.get_run_history,
        evidence.get_evidence,
        evidence.export_evidence,
        evidence.get_evidence_key,
        statistics.get_workflow_statistics,
    ],
    listeners={
        FilesWanted: attachments.grant_to_readers,
        DependentsWanted: dependents.add_runs,
        RoleChanged: access.forget_deleted_role,
        run.RunMoved: _on_run_moved,
        StampsWanted: stamps.stamp_runs,
    },
    step_handlers={"wait": StepHandler(), "workflow": children.ChildHandler()},
    effects=[
        Effect(run.TIMER, arrivals.ring_timer, give_up=arrivals.give_up, about=arrivals.about_step),
        Effect(run.CATCH_UP, arrivals.catch_up, give_up=arrivals.give_up),
        Effect(children.START, children.start_later, give_up=children.give_up_start),
        Effect(children.ENDED, children.report_end, give_up=children.give_up_report),
        Effect(children.CANCEL, children.cancel_child),
    ],
)
