"""The types that hold text: text, long_text, email, url and choice."""

import re
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from stepwell.core.jsondata import Json, brief
from stepwell.core.messages import InvalidValue
from stepwell.core.text import fold, hint
from stepwell.identity.principals import normal_email
from stepwell.operations.context import Context
from stepwell.records.types.base import (
    COMPARISONS,
    EMPTINESS,
    ME,
    ColumnFormat,
    Expression,
    Field,
    FieldType,
    Lookup,
    Number,
    Stored,
    Use,
)

TEXT_MATCHES = ("contains", "starts_with")
# A PostgreSQL index entry cannot be much larger.
_INDEXED_BYTES = 2000
_BATCH = 2000
_URL = re.compile(r"https?://[^\s/?#]+([/?#]\S*)?", re.IGNORECASE)


def require_text(value: Json) -> str:
    if not isinstance(value, str):
        raise InvalidValue("fields.not_text", "expected text, not {value}", value=brief(value, 60))
    return value


class Textual(FieldType):
    """Any of these types converts into any other, if every stored value fits."""

    uses: tuple[Use, ...] = ("name",)
    folded = searched = True
    operators = ("eq", "ne", *COMPARISONS, "in", *TEXT_MATCHES, *EMPTINESS)
    me_in_filters = me_in_rules = False
    """Whether "$me" stands for the caller there."""

    def index_bytes(self, field: Field) -> int | None:
        return _INDEXED_BYTES if field.indexed or field.unique else None

    def family(self, field: Field) -> object:
        return Textual

    def narrows(self, before: Field, field: Field) -> bool:
        newly_bounded = (field.indexed or field.unique) and not (before.indexed or before.unique)
        return before.type is not self or not set(before.options) <= set(field.options) or newly_bounded

    def count_unfit(
        self, ctx: Context, among: Expression, column: Expression, before: Field, field: Field
    ) -> int:
        counts = sa.select(column, sa.func.count()).where(among, column.is_not(None)).group_by(column)
        unfit = 0
        for batch in ctx.db.execute(counts, execution_options={"yield_per": _BATCH}).partitions(_BATCH):
            dangling = self.dangling(ctx, [text for text, _ in batch])
            unfit += sum(count for text, count in batch if text in dangling or not self.holds(field, text))
        return unfit

    def holds(self, field: Field, text: str) -> bool:
        """Tells whether text that is already stored is valid as it stands."""
        try:
            return bool(field.to_stored(text) == text)
        except ValueError:
            return False

    def parse(self, field: Field, value: Json) -> str:
        text = require_text(value)
        if (field.indexed or field.unique) and len(text.encode()) > _INDEXED_BYTES:
            raise InvalidValue(
                "fields.too_long_to_index",
                "is longer than {limit:,} bytes, the limit of an indexed or unique field",
                limit=_INDEXED_BYTES,
            )
        return text

    def operands(self, lookup: Lookup, field: Field, values: list[Json], in_rule: bool) -> list[Stored]:
        knows_me = self.me_in_rules if in_rule else self.me_in_filters
        return [lookup.me if knows_me and value == ME else field.to_stored(value) for value in values]

    def read_number_cell(self, field: Field, number: Number, format: ColumnFormat) -> Json:
        return self.read_cell(field, number.code or number.text, format)

    def json_cell(self, value: Json, escape: Callable[[str], str]) -> Json:
        return escape(value) if isinstance(value, str) else value


class Text(Textual):
    name = "text"
    uses = ("name", "default_label", "state", "suggestions")
    me_in_rules = True


class LongText(Textual):
    name = "long_text"
    indexed_for_rules = False


class Email(Textual):
    name = "email"
    uses = ("name", "assignee", "suggestions")
    me_in_filters = me_in_rules = True

    def index_bytes(self, field: Field) -> int:
        return 4 * 254

    def parse(self, field: Field, value: Json) -> str:
        if isinstance(value, str):
            with suppress(ValueError):
                return normal_email(value)
        raise InvalidValue(
            "fields.not_email",
            "expected an email address, such as name@example.com, not {value}",
            value=brief(value, 60),
        )


class Url(Textual):
    name = "url"

    def parse(self, field: Field, value: Json) -> str:
        if isinstance(value, str) and _URL.fullmatch(value):
            return super().parse(field, value)
        raise InvalidValue(
            "fields.not_url",
            "expected an address that starts with https:// or http://, not {value}",
            value=brief(value, 60),
        )


class Choice(Textual):
    name = "choice"
    uses = ("name", "state")
    setting = "options"

    def index_bytes(self, field: Field) -> int:
        return max(len(option.encode()) for option in field.options)

    def holds(self, field: Field, text: str) -> bool:
        return text in field.options

    def parse(self, field: Field, value: Json) -> str:
        if isinstance(value, str) and value in field.options:
            return value
        raise InvalidValue(
            "fields.not_an_option",
            "{value} is not one of the options. {hint}",
            value=brief(value, 60),
            hint=hint(str(value), field.options),
        )

    def read_cell(self, field: Field, text: str, format: ColumnFormat) -> str:
        if text in field.options:
            return text
        alike = [each for each in field.options if fold(each) == fold(text)]
        return alike[0] if len(alike) == 1 else text

    def json_cell(self, value: Json, escape: Callable[[str], str]) -> Json:
        return value
