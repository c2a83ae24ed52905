"""What triggers add to the server."""

from collections.abc import Callable

from stepwell.catalog.lookup import EventArrived
from stepwell.core.jsondata import JsonObject
from stepwell.operations.context import Context, Services
from stepwell.operations.feature import Effect, Feature
from stepwell.records.write.writing import RecordCreated, RecordUpdated
from stepwell.triggers import changes, events, schedules, sync
from stepwell.workflows.changes import WorkflowChanged


def _in_transaction(fire: Callable[[Context, JsonObject], None]) -> Callable[[Services, JsonObject], None]:
    return lambda services, payload: services.write(lambda ctx: fire(ctx, payload))


FEATURE = Feature(
    listeners={
        WorkflowChanged: sync.sync_triggers,
        RecordCreated: changes.on_change,
        RecordUpdated: changes.on_change,
        EventArrived: events.on_event,
    },
    effects=[
        Effect(schedules.DUE, _in_transaction(schedules.fire), give_up=schedules.fire),
        Effect(changes.CHANGED, _in_transaction(changes.start_once), "bulk", changes.start_once),
        Effect(events.ARRIVED, _in_transaction(events.start_once), "bulk", events.start_once),
    ],
)
