"""What the catalog adds to the server."""

from stepwell.catalog import dependents, saving
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Feature

FEATURE = Feature(
    operations=[
        saving.save_tool,
        saving.list_tools,
        saving.delete_tool,
        saving.save_agent,
        saving.list_agents,
        saving.delete_agent,
        saving.save_event,
        saving.list_events,
        saving.delete_event,
    ],
    editables=saving.EDITABLES,
    listeners={DependentsWanted: dependents.add_entries},
)
