"""What dashboards add to the server."""

from stepwell.dashboards import dependents, operations
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Feature

FEATURE = Feature(
    operations=[
        operations.list_dashboards,
        operations.get_dashboard,
        operations.save_dashboard,
        operations.get_dashboard_definition,
        operations.delete_dashboard,
    ],
    editables=[operations.EDITABLE],
    listeners={DependentsWanted: dependents.add_dashboards},
)
