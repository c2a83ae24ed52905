"""What records add to the server."""

from stepwell.files.access import FilesWanted
from stepwell.identity.accounts import AccountCreated
from stepwell.operations.dependents import DependentsWanted
from stepwell.operations.feature import Effect, Feature, in_transaction
from stepwell.records.access import roles
from stepwell.records.entities import file_holds, spare_tables
from stepwell.records.query import attachments, entities, history
from stepwell.records.query.operations import get_record, search_records
from stepwell.records.transfer.exporting import export_records
from stepwell.records.transfer.importing import import_records
from stepwell.records.write import migration, task_records
from stepwell.records.write.entities import (
    DELETE_HISTORY,
    EDITABLE,
    add_dependents,
    delete_entity,
    delete_history,
    save_entity,
)
from stepwell.records.write.operations import create_record, delete_record, update_record

FEATURE = Feature(
    operations=[
        entities.list_entities,
        entities.describe_entity,
        search_records,
        get_record,
        entities.get_entity_create_form,
        create_record,
        update_record,
        delete_record,
        history.get_record_history,
        save_entity,
        delete_entity,
        entities.get_entity,
        roles.save_role,
        roles.list_roles,
        roles.delete_role,
        import_records,
        export_records,
    ],
    editables=[EDITABLE, roles.EDITABLE],
    listeners={
        FilesWanted: attachments.grant_to_readers,
        AccountCreated: task_records.set_up,
        DependentsWanted: add_dependents,
        roles.RoleChanged: migration.on_role_changed,
    },
    effects=[
        Effect(spare_tables.DROP, spare_tables.drop),
        Effect(file_holds.RELEASE, in_transaction(file_holds.release_some)),
        Effect(DELETE_HISTORY, in_transaction(delete_history)),
    ],
)
