"""Which workflows a caller can start, see and replace."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache

import sqlalchemy as sa

from stepwell.catalog.lookup import Source
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, not_found
from stepwell.core.jsondata import JsonObject
from stepwell.db.prepared import Prepared
from stepwell.db.schema import Row
from stepwell.identity.tables import accounts
from stepwell.operations.context import Context
from stepwell.workflows.tables import workflows
from stepwell.workflows.versions import builtin_documents

ROWS = sa.select(workflows, accounts.c.key.label("account_key")).join(accounts)
IN_USE = workflows.c.version_id.is_not(None) & ~workflows.c.archived
_IDS_A_QUERY = 5000
_ONE = ROWS.where(accounts.c.key == sa.bindparam("account_key"), workflows.c.id == sa.bindparam("id"))


@dataclass(frozen=True, slots=True)
class Released:
    """The version of a workflow that new runs use. A built-in one has no account and no author."""

    id: str
    version_id: str
    label: str
    job: str
    mcp: bool = True
    starters: JsonObject | None = None
    published: bool = False
    account_id: str | None = None
    account_key: str | None = None
    author_id: str | None = None

    @classmethod
    def of(cls, row: Row) -> "Released | None":
        """Reads a row of `ROWS`. Returns None if the workflow is archived or only a draft."""
        if row.version_id is None or row.archived:
            return None
        return cls(*(getattr(row, name) for name in cls.__dataclass_fields__))

    def source(self, caller: Caller) -> Source:
        if self.account_id is None:
            return "builtin"
        return "own" if self.account_id == caller.account_id else "published"

    def id_for(self, caller: Caller) -> str:
        return f"{self.id}@{self.account_key}" if self.source(caller) == "published" else self.id

    def open_to(self, caller: Caller) -> bool:
        """Tells whether the caller may list, find and start the workflow."""
        if caller.channel == "mcp" and not self.mcp:
            return False
        if self.source(caller) == "published":
            return self.published
        if self.starters is None:
            return True
        people = (email.strip().lower() for email in self.starters.get("people", ()))
        return caller.email in people or not caller.roles.isdisjoint(self.starters.get("roles", ()))


_RELEASED = Prepared(_ONE.where(IN_USE).with_only_columns(*ROWS.selected_columns[Released.__match_args__]))


@cache
def builtins() -> dict[str, Released]:
    return {
        document["id"]: Released(document["id"], version_id, document["label"], document["job"])
        for version_id, document in builtin_documents().items()
    }


def unhidden_builtins(ctx: Context) -> list[Released]:
    """Lists the built-in workflows, but for those that the account hides with its own of the same id."""
    own = workflows.c.account_id == ctx.caller.account_id
    hidden = set(ctx.db.scalars(sa.select(workflows.c.id).where(own, IN_USE, workflows.c.id.in_(builtins()))))
    return [each for each in builtins().values() if each.id not in hidden]


def find_row(ctx: Context, workflow_id: str) -> Row | None:
    """Loads a workflow's row in any state, without checking who may see it."""
    return ctx.db.execute(_ONE, _key_of(ctx, workflow_id)).first()


def _key_of(ctx: Context, workflow_id: str) -> dict[str, str]:
    name, at, account_key = workflow_id.partition("@")
    return {"id": name, "account_key": account_key if at else ctx.caller.account_key}


def find_startable(ctx: Context, workflow_id: str) -> Released | None:
    rows = _RELEASED.rows(ctx.db, _key_of(ctx, workflow_id))
    released = Released(**rows[0]) if rows else builtins().get(workflow_id)
    return released if released and released.open_to(ctx.caller) else None


def find_child(ctx: Context, workflow_id: str) -> Released | None:
    """Finds a workflow as a run of the caller's would start it, for which it need not be shared over MCP."""
    return find_startable(ctx.acting_as(replace(ctx.caller, channel="tool")), workflow_id)


def startable(ctx: Context, workflow_id: str) -> Released:
    if (released := find_startable(ctx, workflow_id)) is None:
        raise no_such_workflow()
    return released


def startable_ids(ctx: Context, workflow_ids: Collection[str]) -> set[str]:
    """Returns the ids that the caller can start, in a few queries however many are asked about."""
    names = sorted({workflow_id.partition("@")[0] for workflow_id in workflow_ids})
    in_reach = ROWS.where((workflows.c.account_id == ctx.caller.account_id) | workflows.c.published)
    found = unhidden_builtins(ctx)
    for start in range(0, len(names), _IDS_A_QUERY):
        rows = ctx.db.execute(in_reach.where(workflows.c.id.in_(names[start : start + _IDS_A_QUERY])))
        found += filter(None, map(Released.of, rows))
    return {each.id_for(ctx.caller) for each in found if each.open_to(ctx.caller)}.intersection(workflow_ids)


def pending_draft(row: Row) -> str | None:
    """Returns the id of the draft, unless it is the same as the released version."""
    draft_id: str | None = row.draft_id
    return None if draft_id == row.version_id else draft_id


def may_use_id(caller: Caller, workflow_id: str) -> bool:
    """Tells whether the caller may save under an id. A built-in one's replaces it for the whole account."""
    return workflow_id not in builtins() or caller.can("workflow.admin")


def may_replace(caller: Caller, row: Row) -> bool:
    is_author_or_admin = row.author_id == caller.id or caller.can("workflow.admin")
    return bool(row.account_id == caller.account_id and is_author_or_admin and may_use_id(caller, row.id))


def no_such_workflow() -> Refusal:
    return not_found(
        "workflow",
        'Ids look like "workflow:name". find_workflow and list_workflows show those you can start.',
    )
