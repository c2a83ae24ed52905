"""What records add to the server."""

from stepwell.identity.accounts import AccountCreated
from stepwell.operations.feature import Feature
from stepwell.records.access import roles
from stepwell.records.query import entities, history, operations
from stepwell.records.write import task_records

FEATURE = Feature(
    operations=[
        entities.list_entities,
        entities.describe_entity,
        operations.search_records,
        operations.get_record,
        entities.get_entity_create_form,
        operations.create_record,
        operations.update_record,
        operations.delete_record,
        history.get_record_history,
        entities.save_entity,
        entities.get_entity,
        roles.save_role,
        roles.list_roles,
    ],
    listeners={AccountCreated: task_records.set_up},
)
