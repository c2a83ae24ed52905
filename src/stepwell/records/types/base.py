"""A field of an entity, and the columns that hold it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from stepwell.core.jsondata import Json
from stepwell.db.schema import Text
from stepwell.records.entities.documents import FieldDocument, FieldType

SEARCHED = ("text", "long_text", "email", "url", "choice")
TEXTUAL = (*SEARCHED, "person")
UNBOUNDED = ("text", "long_text", "url")
NUMERIC = ("integer", "decimal")
TIMES = ("date", "datetime")


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType
    title: str
    slot: int | None = None
    """Numbers its columns, so that no user's text is ever part of SQL. None for a system field."""
    description: str | None = None
    required: bool = False
    unique: bool = False
    indexed: bool = False
    sensitive: bool = False
    default: Json = None
    scale: int = 0
    options: tuple[str, ...] = ()
    target: str | None = None

    @staticmethod
    def of(document: FieldDocument, slot: int, is_key: bool) -> "Field":
        return Field(
            name=document.name,
            type=document.type,
            title=document.title or document.name.replace("_", " ").capitalize(),
            slot=slot,
            description=document.description,
            required=document.required,
            unique=document.unique or is_key,
            indexed=document.indexed,
            sensitive=document.sensitive,
            default=document.default,
            scale=document.scale or 0,
            options=tuple(document.options or ()),
            target=document.entity,
        )

    @cached_property
    def column(self) -> str:
        return self.name if self.slot is None else f"c{self.slot}"

    @cached_property
    def folded(self) -> str | None:
        """The column with the text folded. It is NULL for ASCII, which both databases can fold."""
        return f"f{self.slot}" if self.type in TEXTUAL and self.slot is not None else None

    @cached_property
    def searched(self) -> bool:
        return self.type in SEARCHED

    @property
    def sql_type(self) -> sa.types.TypeEngine[Any]:
        if self.type == "boolean":
            return sa.Boolean()
        return sa.BigInteger() if self.type in (*NUMERIC, "datetime", "reference") else Text

    def sql_columns(self) -> list[sa.Column[Any]]:
        return [sa.Column(name, self.sql_type) for name in (self.column, self.folded) if name]


SYSTEM_FIELDS = {
    "created_by": Field("created_by", "person", "Created by"),
    "created_at": Field("created_at", "datetime", "Created at"),
    "updated_at": Field("updated_at", "datetime", "Updated at"),
}
