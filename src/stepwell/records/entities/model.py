"""An account's entities and grants, cached under a revision that every call reads."""

import secrets
import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar, cast

import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from stepwell.core.ids import new_id
from stepwell.db import schema
from stepwell.db.database import lock
from stepwell.db.prepared import Prepared
from stepwell.db.words import Words
from stepwell.operations.context import Context, Services
from stepwell.records.entities import tables
from stepwell.records.entities.documents import EntityDocument, FieldDocument, Grant
from stepwell.records.types.base import Field
from stepwell.records.types.registry import TYPES

T = TypeVar("T")
TASK_ENTITY = "workflow_task"
RUN_ENTITY = "workflow_run"
DURATION = "duration_seconds"
"""A field of both."""

_STATEMENTS_KEPT = 16
_REVISION = Prepared(sa.select(tables.models.c.revision).filter_by(account_id=sa.bindparam("account_id")))


def build_field(document: FieldDocument, slot: int, is_key: bool) -> Field:
    return Field(
        name=document.name,
        type=TYPES[document.type],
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


def first_table_name(entity_id: str) -> str:
    return f"sw_r_{uuid.UUID(entity_id).hex}"


@dataclass(eq=False)
class Entity:
    id: str
    document: EntityDocument
    slots: Mapping[str, int]
    next_slot: int
    built_in: str | None = None
    table_name: str | None = None
    """Its `first_table_name`, unless given."""

    def __post_init__(self) -> None:
        self.key, self.name = self.document.key, self.document.name
        self.fields = {
            each.name: build_field(each, self.slots[each.name], each.name == self.document.key_field)
            for each in self.document.fields
        }
        self.key_field = self.fields.get(self.document.key_field or "")
        self.tag = uuid.UUID(self.id).bytes[8:]
        self._statements: dict[Hashable, Any] = {}

    def statement(self, key: Hashable, build: Callable[[], T]) -> T:
        """Keeps a statement on its table, as building one costs more than running it. It must be the same
        for every caller, and `key` must name all that it depends on."""
        if (found := self._statements.get(key)) is None:
            if len(self._statements) >= _STATEMENTS_KEPT:
                self._statements.clear()
            found = self._statements[key] = build()
        return cast(T, found)

    @cached_property
    def table(self) -> sa.Table:
        return sa.Table(
            self.table_name or first_table_name(self.id),
            sa.MetaData(),
            sa.Column("n", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
            schema.column("version", sa.Integer),
            schema.column("created_by"),
            schema.column("created_at", sa.BigInteger),
            schema.column("updated_at", sa.BigInteger),
            *(column for field in self.fields.values() for column in field.sql_columns()),
            # Without it, the id of a deleted record could come to name a new one.
            sqlite_autoincrement=True,
        )

    @cached_property
    def words(self) -> sa.Table:
        return sa.Table(
            f"{self.table.name}_w",
            sa.MetaData(),
            sa.Column("rowid", sa.BigInteger, primary_key=True, autoincrement=False),
            schema.column("words", Words),
        )


class Model:
    def __init__(
        self, revision: str, secret: str, entities: Iterable[Entity], grants: Mapping[str, list[Grant]]
    ) -> None:
        self.revision = revision
        self.entities = {entity.key: entity for entity in entities}
        self.built_in = {each.built_in: each for each in self.entities.values() if each.built_in}
        self.grants = grants
        self._by_id = {entity.id: entity for entity in self.entities.values()}
        self._by_tag = {entity.tag: entity for entity in self.entities.values()}
        # A record id is one enciphered block: a plain row number would tell how many records are hidden.
        cipher = Cipher(algorithms.AES(bytes.fromhex(secret)), modes.ECB())
        self._encipher, self._decipher, self._lock = cipher.encryptor(), cipher.decryptor(), Lock()

    def entity(self, id_or_key: str) -> Entity | None:
        return self.entities.get(id_or_key) or self._by_id.get(id_or_key)

    def references_to(self, target: Entity) -> list[tuple[Entity, Field]]:
        fields = ((entity, field) for entity in self.entities.values() for field in entity.fields.values())
        return [(entity, field) for entity, field in fields if field.target == target.key]

    def record_id(self, entity: Entity, n: int) -> str:
        with self._lock:
            text = self._encipher.update(entity.tag + n.to_bytes(8)).hex()
        return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"

    def canonical_id(self, record_id: str) -> str:
        """Returns the one spelling of an id, which may be given in capitals or without dashes."""
        place = self.locate(record_id)
        return self.record_id(*place) if place else record_id

    def locate(self, record_id: str) -> tuple[Entity, int] | None:
        """Finds the entity and row that an id names, whether or not that record exists."""
        try:
            block = uuid.UUID(record_id).bytes
        except ValueError:
            return None
        with self._lock:
            plain = self._decipher.update(block)
        entity = self._by_tag.get(plain[:8])
        return None if entity is None else (entity, int.from_bytes(plain[8:], signed=True))


def current_model(ctx: Context, account_id: str) -> Model:
    """Loads the model, which stays valid for the transaction: a reader has a snapshot, a writer a lock."""
    if "isolation_level" not in ctx.db.get_execution_options():
        lock(ctx.db, "records", account_id, shared=True)
    [row] = _REVISION.rows(ctx.db, {"account_id": account_id})
    cache = ctx.services.shared(_cache)
    model = cache.get(account_id)
    if model is None or model.revision != row["revision"]:
        stored = ctx.db.execute(sa.select(tables.models).filter_by(account_id=account_id)).one()
        model = cache[account_id] = load_model(ctx.db, stored)
    return model


def model_to_change(ctx: Context) -> Model:
    """Loads the model for a change: waits for the account's record writes to end, and holds back new ones."""
    lock(ctx.db, "records", ctx.caller.account_id)
    return current_model(ctx, ctx.caller.account_id)


def model_changed(ctx: Context) -> Model:
    mine = tables.models.c.account_id == ctx.caller.account_id
    ctx.db.execute(tables.models.update().where(mine).values(revision=new_id()))
    return current_model(ctx, ctx.caller.account_id)


def create_model(ctx: Context) -> None:
    row = {"account_id": ctx.caller.account_id, "revision": new_id(), "secret": secrets.token_hex(16)}
    ctx.db.execute(tables.models.insert().values(row))


def _cache(services: Services) -> dict[str, Model]:
    return {}


def load_model(db: sa.Connection, row: schema.Row) -> Model:
    saved = sa.select(tables.entities).where(tables.entities.c.account_id == row.account_id)
    entities = [
        Entity(
            each.id,
            EntityDocument.model_validate(each.document),
            each.slots,
            each.next_slot,
            each.built_in,
            each.table_name,
        )
        for each in db.execute(saved.order_by(tables.entities.c.key))
    ]
    roles = db.execute(sa.select(tables.grants).where(tables.grants.c.account_id == row.account_id))
    grants = {each.role: [Grant.model_validate(grant) for grant in each.grants] for each in roles}
    return Model(row.revision, row.secret, entities, grants)
