"""What events add to the server."""

from stepwell.catalog.saving import EventDeleted
from stepwell.events import sending, store, waiting
from stepwell.operations.feature import Chore, Effect, Feature

FEATURE = Feature(
    operations=[sending.send_event, sending.list_deliveries],
    listeners={EventDeleted: waiting.on_event_deleted},
    step_handlers={"receive": waiting.ReceiveHandler()},
    effects=[Effect(waiting.FAN_OUT, waiting.fan_out)],
    chores=[Chore("events.prune", "17 * * * *", store.prune)],
)
