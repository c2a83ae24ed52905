"""What runs add to the server."""

from stepwell.operations.feature import Effect, Feature
from stepwell.runs import answering, control, evidence, reading, run, starting, statistics, submitting

FEATURE = Feature(
    operations=[
        starting.start_workflow,
        submitting.submit_workflow_step,
        reading.read_workflow_run,
        reading.get_instance_status,
        reading.find_runs,
        control.cancel_run,
        control.retry_run,
        reading.get_run_history,
        evidence.get_evidence,
        evidence.get_evidence_key,
        statistics.get_workflow_statistics,
    ],
    effects=[Effect(run.TIMER, answering.ring_timer, give_up=answering.give_up_timer)],
)
