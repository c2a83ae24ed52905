"""Finding the open tasks that too few people can do, without looking at all the others.

Nobody keeps track of them, since one change of a role could decide it for thousands. Instead, tasks that make
the same `Offer` share an inbox. One of them shows whether that offer surely reaches enough people, and only
if it does not are the others read.
"""

from collections.abc import Iterator
from functools import cache
from heapq import merge
from itertools import chain

import sqlalchemy as sa

from stepwell.db.schema import Row
from stepwell.operations.context import Context
from stepwell.tasks.offers import UNHELD, Offer
from stepwell.tasks.tables import inbox, tasks
from stepwell.tasks.task import people_in
from stepwell.tasks.walking import PLACE, Place, place_of, walk_inbox

_IDS_AT_ONCE = 500
_FACTS = tasks.c["audience", "barred", "votes_needed"]


def unoffered_tasks(ctx: Context) -> Iterator[Place]:
    """Yields the tasks that too few can do, soonest due first. Deputies add no vote, and do not count."""
    account_id = ctx.caller.account_id
    firsts = [(row, Offer.of(row._asdict())) for row in _first_of_each_offer(ctx)]
    all_named = [name for _, offer in firsts for name in offer.people]
    active = {f"person:{each.handle}" for each in people_in(ctx.db, account_id, all_named)}

    @cache
    def members(roles: tuple[str, ...], most: int) -> set[str]:
        return {f"person:{each.handle}" for each in people_in(ctx.db, account_id, roles, most)}

    def short_ones(first: Row, offer: Offer) -> Iterator[Place]:
        named = active.intersection(offer.people)
        if (missing := offer.needed - len(named)) <= 0:
            return
        by_role = members(offer.roles, offer.needed + offer.bars) - named
        if len(by_role) - offer.bars >= missing:
            return
        rest = walk_inbox(ctx, offer.inbox, _FACTS, after=place_of(first))
        for row in chain([first], rest):
            if len(by_role.difference(f"person:{email}" for email in row.barred)) < missing:
                yield place_of(row)

    return merge(*(short_ones(first, offer) for first, offer in firsts))


def _first_of_each_offer(ctx: Context) -> Iterator[Row]:
    """Skips through the index from one inbox to the next."""
    own = inbox.c.account_id == ctx.caller.account_id

    def following(who: sa.ColumnElement[str] | str) -> sa.ScalarSelect[str]:
        later = sa.select(inbox.c.who).where(own, inbox.c.who > who, inbox.c.who < f"{UNHELD}~")
        return later.order_by(inbox.c.who).limit(1).correlate_except(inbox).scalar_subquery()

    offers = sa.select(following(UNHELD).label("who")).cte(recursive=True)
    offers = offers.union_all(sa.select(following(offers.c.who)).where(offers.c.who.is_not(None)))
    its = sa.select(inbox.c.task_id).where(own, inbox.c.who == offers.c.who)
    first = its.order_by(*inbox.c["due_at", "opened_at", "task_id"]).limit(1).scalar_subquery()
    ids = ctx.db.scalars(sa.select(first).select_from(offers).where(offers.c.who.is_not(None))).all()
    for at in range(0, len(ids), _IDS_AT_ONCE):
        yield from ctx.db.execute(
            sa.select(*PLACE, *_FACTS).where(tasks.c.id.in_(ids[at : at + _IDS_AT_ONCE]))
        )
