"""The type person: the email of someone in the account."""

from collections.abc import Callable, Collection

import sqlalchemy as sa

from stepwell.core.jsondata import Json
from stepwell.core.messages import InvalidValue, Message
from stepwell.identity.tables import principals
from stepwell.operations.context import Context
from stepwell.records.types.base import ME, Field, Lookup, Stored
from stepwell.records.types.text import Email

_MOST_LISTED = 5000


class Person(Email):
    name = "person"
    searched = False
    names_people = True

    def store(self, lookup: Lookup, field: Field, value: Json, current: Callable[[], Stored]) -> Stored:
        if value == ME and lookup.my_email is None:
            raise InvalidValue(
                "fields.me_is_a_service", "$me stands for a person, and this is a service key; give an email"
            )
        email = lookup.my_email if value == ME else field.to_stored(value)
        if email and self.dangling(lookup.ctx, [email]):
            raise InvalidValue(
                "fields.not_a_member",
                "{email} is not a person of this account; an administrator can add them",
                email=email,
            )
        return email

    def dangling(self, ctx: Context, stored: Collection[Stored]) -> dict[Stored, Message]:
        people = sa.select(principals.c.handle).filter_by(account_id=ctx.caller.account_id, is_person=True)
        if len(stored) <= _MOST_LISTED:
            people = people.where(principals.c.handle.in_(stored))
        return {
            email: Message(
                "fields.add_person_first",
                "{email} is not a person of this account. Add them first",
                email=email,
            )
            for email in set(stored).difference(ctx.db.scalars(people))
        }


class Author(Person):
    """The type of `created_by`, which also holds the names of services."""

    def parse(self, field: Field, value: Json) -> str:
        return value.strip().lower() if isinstance(value, str) else super().parse(field, value)
