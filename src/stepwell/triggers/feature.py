"""What triggers add to the server."""

from stepwell.catalog.lookup import EventArrived
from stepwell.operations.feature import Chore, Effect, Feature, in_transaction
from stepwell.records.write.writing import RecordWritten
from stepwell.runs.run import RunMoved
from stepwell.triggers import chains, changes, events, schedules, sync
from stepwell.workflows.changes import WorkflowChanged

FEATURE = Feature(
    listeners={
        WorkflowChanged: sync.sync_triggers,
        RecordWritten: changes.on_change,
        EventArrived: events.on_event,
        RunMoved: chains.count_child,
    },
    effects=[
        Effect(schedules.DUE, in_transaction(schedules.fire), give_up=schedules.give_up),
        Effect(changes.CHANGED, in_transaction(changes.start_once), "bulk", changes.start_once),
        Effect(events.ARRIVED, in_transaction(events.start_once), "bulk", events.start_once),
    ],
    chores=[
        Chore("triggers.rewind", "* * * * *", schedules.rewind),
        Chore("triggers.prune", "47 * * * *", chains.prune),
    ],
)
