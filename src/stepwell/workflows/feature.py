"""What workflows add to the server."""

from stepwell.operations.feature import Feature
from stepwell.workflows import publishing, saving, search, views

FEATURE = Feature(
    operations=[
        views.list_workflows,
        views.get_workflow_form,
        search.find_workflow,
        search.find_tool_for_job,
        views.describe_workflow,
        saving.save_workflow,
        publishing.publish_workflow,
        publishing.unpublish_workflow,
        saving.archive_workflow,
        views.list_workflow_versions,
        views.list_editable_workflows,
    ],
    on_serve=search.on_serve,
)
