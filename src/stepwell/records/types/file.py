"""The type file: the id of a stored file, which whoever can read the field can read."""

from collections.abc import Callable, Collection

from stepwell.core.ids import is_id
from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue, Message
from stepwell.files.access import not_attachable, readable_files
from stepwell.operations.context import Context
from stepwell.records.types.base import Field, FieldType, Lookup, Stored
from stepwell.schemas.attachments import ATTACHMENT


class File(FieldType):
    name = "file"
    holds_files = True
    json_format = ATTACHMENT
    no_default = Message("fields.file_default", "a file cannot have a default")

    def index_bytes(self, field: Field) -> int:
        return 40

    def parse(self, field: Field, value: Json) -> str:
        if not (isinstance(value, str) and is_id(file_id := value.strip().lower())):
            raise InvalidValue(
                "fields.not_file",
                "expected the file_id of an uploaded file, not {value}",
                value=brief(value, 60),
            )
        return file_id

    def store(self, lookup: Lookup, field: Field, value: Json, current: Callable[[], Stored]) -> Stored:
        if (file_id := field.to_stored(value)) and not lookup.may_attach(file_id) and file_id != current():
            raise ValueError(not_attachable(file_id))
        return file_id

    def dangling(self, ctx: Context, stored: Collection[Stored]) -> dict[Stored, Message]:
        return {each: not_attachable(each) for each in set(stored).difference(readable_files(ctx, stored))}
