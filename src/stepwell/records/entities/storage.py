"""An entity's own tables and their indexes."""

import hashlib

import sqlalchemy as sa
from sqlalchemy.schema import CreateColumn

from stepwell.records.entities import word_index
from stepwell.records.entities.model import Entity, Model
from stepwell.records.types.base import Field
from stepwell.records.types.registry import SYSTEM_FIELDS

_MOST_RULE_FIELDS = 6
_ENTRY_BYTES = 2600
_INDEXES = {
    "sqlite": sa.text("SELECT name FROM sqlite_master WHERE type = 'index' AND tbl_name = :name"),
    "postgresql": sa.text(
        "SELECT indexname FROM pg_indexes WHERE tablename = :name AND schemaname = current_schema()"
    ),
}


def create(db: sa.Connection, entity: Entity) -> None:
    entity.table.create(db)
    word_index.create_index(db, entity)


def drop(db: sa.Connection, entity: Entity) -> None:
    entity.words.drop(db)
    entity.table.drop(db)


def is_empty(db: sa.Connection, entity: Entity) -> bool:
    return db.scalar(sa.select(entity.table.c.n).limit(1)) is None


def add_columns(db: sa.Connection, entity: Entity, field: Field) -> None:
    """Adds a field's columns. None is ever dropped, since a reader on another server may still name it."""
    for column in field.sql_columns():
        definition = CreateColumn(entity.table.c[column.name]).compile(db)
        db.exec_driver_sql(f"ALTER TABLE {entity.table.name} ADD COLUMN {definition}")


def continue_numbering(db: sa.Connection, old: Entity, new: Entity) -> None:
    """Keeps a table's copy from giving out the number of a deleted record."""
    names = {"old": old.table.name, "new": new.table.name}
    if db.dialect.name == "sqlite":
        statements = [
            "DELETE FROM sqlite_sequence WHERE name = :new",
            "INSERT INTO sqlite_sequence SELECT :new, seq FROM sqlite_sequence WHERE name = :old",
        ]
    else:
        statements = [
            "SELECT setval(pg_get_serial_sequence(:new, 'n'), nextval(pg_get_serial_sequence(:old, 'n')))"
        ]
    for statement in statements:
        db.execute(sa.text(statement), names)


def sync_indexes(db: sa.Connection, model: Model, entity: Entity) -> None:
    wanted = wanted_indexes(model, entity, db.dialect.name)
    present = drop_indexes(db, entity, keep=set(wanted))
    for name in wanted.keys() - present:
        wanted[name].create(db)
    if wanted.keys() - present and not is_empty(db, entity):
        analyze(db, entity)


def indexes(db: sa.Connection, entity: Entity) -> set[str]:
    names = db.scalars(_INDEXES[db.dialect.name], {"name": entity.table.name})
    return {name for name in names if name.startswith(f"{entity.table.name}_i")}


def drop_indexes(db: sa.Connection, entity: Entity, keep: set[str]) -> set[str]:
    """Drops the entity's indexes other than `keep`, and returns the names of those that remain."""
    ours = indexes(db, entity)
    for name in ours - keep:
        db.exec_driver_sql(f"DROP INDEX {name}")
    return ours & keep


def analyze(db: sa.Connection, entity: Entity) -> None:
    """Tells the query planner how the values are spread."""
    db.exec_driver_sql(f"ANALYZE {entity.table.name}")
    if db.dialect.name == "postgresql":
        db.exec_driver_sql(f"ANALYZE {entity.words.name}")


def wanted_indexes(model: Model, entity: Entity, dialect: str) -> dict[str, sa.Index]:
    """Plans the indexes. Each also holds the row rules' columns, so a rule is judged without the table."""
    fields = list(entity.fields.values())
    ruled = _rule_fields(model, entity)
    leading = [field for field in fields if field.indexed or field.target]
    plans = [(False, [field, *ruled]) for field in leading + ruled if not field.unique]
    plans += [(True, [field]) for field in fields if field.unique]
    if work := entity.document.work:
        named = (work.assignee_field, work.due_field, work.state_field)
        plans.append((False, [*(entity.fields[name] for name in named if name), *ruled]))
    # An index attaches itself to its table, and the entity's is shared between threads.
    table = entity.table.to_metadata(sa.MetaData())
    indexes = {}
    for unique, plan in plans:
        if columns := list(dict.fromkeys(field.column for field in _fitting(plan, dialect))):
            name = f"{table.name}_i{hashlib.sha256(repr((unique, columns)).encode()).hexdigest()[:12]}"
            indexes[name] = sa.Index(name, *(table.c[column] for column in columns), unique=unique)
    for field in fields:
        if field.indexed and field.folded:
            name = f"{table.name}_io{field.slot}"
            indexes[name] = sa.Index(name, field.order_sql(table))
            table.append_constraint(indexes[name])
    return indexes


def _fitting(plan: list[Field], dialect: str) -> list[Field]:
    """Keeps the fields that are sure to fit an index entry, since PostgreSQL refuses a large one."""
    if dialect == "sqlite":
        return plan
    fitting, room = [], _ENTRY_BYTES
    for field in plan:
        if (size := field.type.index_bytes(field)) is not None and size <= room:
            fitting.append(field)
            room -= size
    return fitting if plan[0] in fitting else []


def _rule_fields(model: Model, entity: Entity) -> list[Field]:
    grants = (grant for role in model.grants.values() for grant in role if grant.entity == entity.key)
    names = {each.field for grant in grants if grant.rows for each in grant.rows.conditions()}
    fields = (*entity.fields.values(), *SYSTEM_FIELDS.values())
    ruled = [field for field in fields if field.name in names and field.type.indexed_for_rules]
    return ruled[:_MOST_RULE_FIELDS]
