"""What triggers add to the server."""

from stepwell.operations.feature import Effect, Feature
from stepwell.records.write.writing import RecordCreated, RecordUpdated
from stepwell.triggers import changes, keeping, schedules
from stepwell.workflows.changes import WorkflowChanged

FEATURE = Feature(
    listeners={
        WorkflowChanged: keeping.follow_workflow,
        RecordCreated: changes.on_change,
        RecordUpdated: changes.on_change,
    },
    effects=[Effect(schedules.DUE, schedules.ring), Effect(changes.CHANGED, changes.start, "bulk")],
)
