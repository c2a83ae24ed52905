"""A field, and the interface of its type. Code outside this folder asks the type, and never names one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.db.schema import Text
from stepwell.operations.context import Context

Stored: TypeAlias = Any
"""What a column holds: text, a whole number, a boolean or None."""
Expression: TypeAlias = sa.ColumnElement[Any]
Use = Literal["name", "default_label", "state", "assignee", "time", "sum", "suggestions"]
"""What a field can serve as: an entity's key or label, the label if it names none, the state or assignee of
work, a due date or the axis of periods, an amount, and a dashboard filter that suggests its values."""

ME = "$me"
# As many as are sure to fit an entry of a PostgreSQL index.
_SORTED_CHARACTERS = 400
COMPARISONS = ("lt", "lte", "gt", "gte")
EMPTINESS = ("is_empty", "is_not_empty")
ORDERED = ("eq", "ne", *COMPARISONS, "in", *EMPTINESS)


class Number(NamedTuple):
    """A number that the file stores as one, so that its decimal mark is not in doubt."""

    text: str
    rounded: str | None = None
    """With only the places that its cell shows."""
    code: str | None = None
    """With the zeros and marks that its cell adds, such as `01234`."""


class Readings(dict[str, Any]):
    """A cell's value under each convention that can read it, such as day first and month first."""


@dataclass
class ColumnFormat:
    """What is known so far of how one column is written."""

    conventions: list[str]
    """The conventions that fit every cell so far."""
    zone: tzinfo
    currency: str = ""
    used_convention: bool = False
    used_zone: bool = False
    used_rounding: bool = False
    latest_short_year: int = 0
    """The latest year that two digits were taken for."""


class Target(Protocol):
    """The records of one entity that the caller can read."""

    @property
    def key_field(self) -> "Field | None": ...

    def rows_by(self, column: str, values: Iterable[Stored], lock: bool) -> dict[Stored, int]: ...

    def keys(self, ns: Iterable[int]) -> dict[int, Json]: ...

    def labels(self, ns: Iterable[int]) -> dict[int, str]: ...

    def label_sql(self, n: Expression) -> Expression: ...


class Lookup(Protocol):
    """What a type may ask of the account, with the caller's rights."""

    @property
    def ctx(self) -> Context: ...

    @property
    def me(self) -> str: ...

    @property
    def my_email(self) -> str | None: ...

    @property
    def zone(self) -> ZoneInfo: ...

    def readable(self, entity_key: str) -> Target | None: ...

    def record_id(self, entity_key: str, n: int) -> str: ...

    def row_number(self, entity_key: str, record_id: str) -> int | None: ...

    def may_attach(self, file_id: str) -> bool: ...


@dataclass(frozen=True)
class Field:
    name: str
    type: "FieldType"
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
    """The key of the entity whose row numbers the column holds, if it is a foreign key."""

    @cached_property
    def column(self) -> str:
        return self.name if self.slot is None else f"c{self.slot}"

    @cached_property
    def folded(self) -> str | None:
        """The column with the text folded. It is NULL for ASCII, which both databases can fold."""
        return f"f{self.slot}" if self.type.folded and self.slot is not None else None

    @property
    def defaults_to_me(self) -> bool:
        """Whether a new record starts with its creator's email here. A service has none."""
        return self.type.names_people and self.default == ME

    def sql_columns(self) -> list[sa.Column[Any]]:
        return [sa.Column(name, self.type.sql_type) for name in (self.column, self.folded) if name]

    def folded_sql(self, table: sa.FromClause) -> Expression:
        """Selects the text without case and accents."""
        lowered = sa.func.lower(table.c[self.column], type_=Text)
        return sa.func.coalesce(table.c[self.folded], lowered) if self.folded else lowered

    def order_sql(self, table: sa.FromClause) -> Expression:
        """Selects what the field sorts by. An index is made of the very same SQL, so it has no parameter."""
        if not self.folded:
            return table.c[self.column]
        bounds: list[Expression] = [sa.literal_column("1"), sa.literal_column(str(_SORTED_CHARACTERS))]
        return sa.func.substr(self.folded_sql(table), *bounds, type_=Text)

    def to_stored(self, value: Json) -> Stored:
        """Raises ValueError if the value is not of the field's type."""
        return None if value in self.type.empty else self.type.parse(self, value)

    def to_wire(self, stored: Stored) -> Json:
        return None if stored is None else self.type.to_wire(self, stored)


class FieldType:
    """One type of field. The defaults suit a value that is stored as text just as it is sent.

    A method that reads a value raises `ValueError(Message)` if it cannot.
    """

    name: str
    uses: tuple[Use, ...] = ()
    setting: str | None = None
    """The key of a field's document that this type requires, and that no other type may have."""
    names_people = False
    """Whether a value is the email of a member, which is replaced when they are erased."""
    holds_files = False
    """Whether a value is the id of a file, which its record then keeps and lets its readers read."""

    # Columns

    sql_type: sa.types.TypeEngine[Any] = Text
    folded = False
    """Whether a second column holds the text without case and accents."""
    searched = False
    """Whether its words go into the word index."""
    indexed_for_rules = True

    def index_bytes(self, field: Field) -> int | None:
        """Gives the most that a value adds to an index entry, or None if there is no bound."""
        return 16

    def family(self, field: Field) -> object:
        """Names the family of types within which a field keeps its column, and so its values."""
        return self.name, field.target

    def narrows(self, before: Field, field: Field) -> bool:
        """Tells whether a stored value could be invalid if `before`, of the same family, became `field`."""
        return False

    def count_unfit(
        self, ctx: Context, among: Expression, column: Expression, before: Field, field: Field
    ) -> int:
        """Counts such values in the rows that `among` selects. Only a type that `narrows` needs it."""
        raise NotImplementedError

    # Writing

    empty: tuple[Json, ...] = (None, "")
    no_default: Message | None = None
    """The fault of a field with a default, if the type allows none."""

    def parse(self, field: Field, value: Json) -> Stored:
        """Converts a value that is not empty, without looking anything up. Only a reference lacks it."""
        raise NotImplementedError

    def store(self, lookup: Lookup, field: Field, value: Json, current: Callable[[], Stored]) -> Stored:
        """Converts a value that is being written. `current` gives what the caller can read there now."""
        return field.to_stored(value)

    def dangling(self, ctx: Context, stored: Collection[Stored]) -> dict[Stored, Message]:
        """Gives the values that name something which does not exist, each with its fault."""
        return {}

    # Reading

    json_type: str | None = "string"
    json_format: str | None = None

    def to_wire(self, field: Field, stored: Stored) -> Json:
        return stored

    def show(self, lookup: Lookup, field: Field, stored: Sequence[Stored]) -> list[Json]:
        """Converts a column of values for a result, looking up at once whatever they name."""
        return list(map(field.to_wire, stored))

    def for_run(self, shown: Json) -> Json:
        """Converts a value of `show` into the form that `schema` describes."""
        return shown

    def schema(self, field: Field) -> JsonObject:
        """Gives the JSON Schema of the value in a run, against which workflows are linted."""
        schema = {"type": self.json_type, "format": self.json_format, "enum": list(field.options)}
        return {keyword: value for keyword, value in schema.items() if value}

    def to_history(self, lookup: Lookup, field: Field, stored: Stored) -> Json:
        """Gives a form of the value that still reads right after the field's type or scale has changed."""
        return field.to_wire(stored)

    def show_history(self, lookup: Lookup, field: Field, values: Sequence[Json]) -> list[Json]:
        """Converts values of `to_history` or of `show` for a result."""
        return list(values)

    # Filtering, sorting and grouping

    operators: tuple[str, ...] = ("eq", "ne", "in", *EMPTINESS)
    """A type without any cannot be sorted, indexed or used in a dashboard either."""

    def operands(self, lookup: Lookup, field: Field, values: list[Json], in_rule: bool) -> list[Stored]:
        """Converts a condition's values. One that can match nothing may be left out."""
        return list(map(field.to_stored, values))

    def whole_day(self, lookup: Lookup, value: Json) -> date | None:
        """Gives the day that a condition's value names, if it is one and the type's values are finer."""
        return None

    def parse_key(self, field: Field, value: Json) -> Stored:
        """Converts a value by which a reference names a record."""
        return field.to_stored(value)

    def sort_key(self, lookup: Lookup, field: Field, value: Expression) -> Expression:
        return value

    def group(self, shown: Json) -> tuple[Json, Json]:
        """Gives the label of a group of records, and the operand that finds them, if there is one."""
        return shown, shown

    # Needed only by a type with the use `sum`, or else `time`

    def average(self, field: Field, total: int, count: int) -> Json:
        raise NotImplementedError

    def local_day(self, column: str, zone: str) -> Expression:
        """Gives SQL for the day of a value in a time zone, as a date or an ordinal."""
        raise NotImplementedError

    def between(self, first: date, last: date, zone: str) -> list[tuple[str, Json]]:
        """Gives the operators and operands that select these days."""
        raise NotImplementedError

    def deadline(self, shown: Json) -> datetime:
        """Gives the moment at which work with this due value becomes late."""
        raise NotImplementedError

    # Import

    ambiguity: tuple[str, tuple[str, ...]] = ("", ())
    """The import option that settles how its cells are written, and that option's values."""
    cached_cells = 0
    """How many cells' values to remember, for a type that is slow to read and often repeats."""

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> Json:
        """Converts a cell's text for `parse`, or gives `Readings` if that depends on `ambiguity`."""
        return text

    def read_number_cell(self, field: Field, number: Number, format: ColumnFormat) -> Json:
        """Converts a cell that the file stores as a number, for `parse`."""
        return self.read_cell(field, number.text, format)

    def read_plain_column(self, cells: Sequence[Any]) -> list[Stored] | None:
        """Gives the stored values at once, if every cell is in the plainest form."""
        return None

    def json_cell(self, value: Json, escape: Callable[[str], str]) -> Json:
        """Prepares a value of a JSON Lines file to be read as a cell."""
        return value

    # Export

    zoned = False
    """Whether a file holds its values as the local times of a zone."""

    def in_zone(self, value: Json, zone: tzinfo, exact: bool) -> Json:
        """Converts an exported value of a `zoned` type. If `exact`, an import must read it back as it was."""
        raise NotImplementedError

    def export(self, lookup: Lookup, field: Field, stored: Sequence[Stored]) -> list[Json]:
        """Converts a column of values into those that an import reads back."""
        return list(map(field.to_wire, stored))

    def cell_text(self, value: Json, escape: Callable[[str], str]) -> str:
        return escape(value if isinstance(value, str) else dumps(value))

    def native_cell(self, value: Json) -> float | date | bool | None:
        """Gives the value as a spreadsheet holds it, or None if it must be written as text."""
        return None

    def cell_format(self, field: Field) -> str:
        """Gives the number format of a native cell."""
        return "General"
