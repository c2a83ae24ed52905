"""What executors add to the server."""

from stepwell.catalog.saving import CatalogChanged
from stepwell.executors import calling, dispatch, jobs
from stepwell.executors.calls import note_provided_run
from stepwell.executors.handlers import AgentHandler, AiHandler, ToolHandler
from stepwell.files.access import FilesWanted
from stepwell.operations.feature import Chore, Effect, Feature, Lane, in_transaction
from stepwell.operations.waiting import StampsWanted
from stepwell.runs.arrivals import about_step
from stepwell.runs.run import RunMoved

_CALL_LANES: dict[str, Lane] = {dispatch.CALL: "outbound", dispatch.CALL_FOR_BATCH: "bulk_outbound"}

FEATURE = Feature(
    operations=[jobs.take_job, jobs.extend_job, jobs.finish_job],
    listeners={
        FilesWanted: jobs.grant_to_workers,
        CatalogChanged: dispatch.on_catalog_changed,
        RunMoved: note_provided_run,
        StampsWanted: jobs.stamp_queues,
    },
    step_handlers={"ai": AiHandler(), "tool": ToolHandler(), "agent": AgentHandler()},
    effects=[
        *(
            Effect(name, calling.call_out, lane, calling.give_up, calling.about_call, pauses=True)
            for name, lane in _CALL_LANES.items()
        ),
        Effect(dispatch.EXPIRE_JOB, jobs.expire_job, "quick", dispatch.give_up_expiry, about_step),
        Effect(dispatch.DISPATCH_AGAIN, in_transaction(dispatch.send_on), "bulk", dispatch.send_on),
    ],
    chores=[
        Chore("executors.note_lapsed", "* * * * *", jobs.note_lapsed),
        Chore("executors.future_jobs", "*/5 * * * *", jobs.bring_back_future_jobs),
    ],
    on_serve=jobs.renew_leases,
)
