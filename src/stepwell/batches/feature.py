"""What batches add to the server."""

from stepwell.batches import operations, worker
from stepwell.operations.feature import Effect, Feature

FEATURE = Feature(
    operations=[
        operations.batch_run_workflow,
        operations.get_batch,
        operations.cancel_batch,
        operations.retry_batch,
    ],
    effects=[Effect(worker.WORK, worker.work, "bulk", worker.give_up)],
)
