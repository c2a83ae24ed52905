"""What executors add to the server."""

from stepwell.catalog.saving import CatalogChanged
from stepwell.executors import calling, dispatch, jobs
from stepwell.operations.feature import Chore, Effect, Feature
from stepwell.runs.run import AttemptWanted, StepClosed

FEATURE = Feature(
    operations=[jobs.take_job, jobs.extend_job, jobs.finish_job],
    listeners={
        AttemptWanted: dispatch.on_attempt_wanted,
        StepClosed: dispatch.on_step_closed,
        CatalogChanged: dispatch.on_catalog_changed,
    },
    effects=[
        Effect(dispatch.CALL, calling.call_out, "outbound", calling.give_up),
        Effect(dispatch.CALL_FOR_BATCH, calling.call_out, "bulk_outbound", calling.give_up),
        Effect(dispatch.DISPATCH_AGAIN, dispatch.dispatch_again, "bulk"),
    ],
    chores=[Chore("executors.note_lapsed", "* * * * *", jobs.note_lapsed)],
    on_serve=jobs.renew_leases,
)
