"""Saving roles. Identity keeps their permissions; their grants name entities, so they are kept here."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from typing_extensions import TypedDict

from stepwell.core.caller import ADMIN, MEMBER, PERMISSIONS
from stepwell.core.errors import Path, Problem, forbidden, invalid, not_found
from stepwell.core.messages import Message
from stepwell.core.shapes import Id, Shape
from stepwell.db.database import upsert
from stepwell.db.schema import Row, Select
from stepwell.identity.roles import store_role
from stepwell.identity.tables import roles
from stepwell.operations.context import Context
from stepwell.operations.dependents import require_unused
from stepwell.operations.operation import KEEP_RESULT, operation
from stepwell.operations.paging import Page, PagedByHundreds, page
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.operations.texts import Editable, forget_texts, only_version
from stepwell.records.access.filters import MOST_RULE_TERMS, filter_problems, rule_terms
from stepwell.records.access.rights import Rights
from stepwell.records.entities import tables
from stepwell.records.entities.documents import Grant, RoleDocument
from stepwell.records.entities.model import Entity, model_changed, model_to_change


@dataclass(frozen=True)
class RoleChanged:
    role: str
    entities: list[Entity]
    """Those that its grants name or named, whose indexes may have to follow."""


class RoleView(TypedDict):
    key: str
    name: str
    permissions: list[str]
    grants: list[dict[str, Any]]


class SaveRole(Shape):
    role: RoleDocument
    replaces: Replaces = None


class SavedRole(TypedDict):
    key: str
    changed: bool


def grant_problems(rights: Rights, grant: Grant, at: Path) -> list[Problem]:
    if (view := rights.find(grant.entity)) is None:
        return [rights.unknown(grant.entity, (*at, "entity"))]
    revealed = enumerate(grant.reveal)
    unknown = [view.unknown(name, (*at, "reveal", i)) for i, name in revealed if name not in view.fields]
    return filter_problems(view, grant.rows, (*at, "rows")) + unknown


@operation("POST /roles", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def save_role(ctx: Context, args: SaveRole) -> SavedRole:
    """Define a role, or replace the one that has this key, with all its permissions and grants. It applies to
    its holders from their next call. Confirm with your user first."""
    role, account_id = args.role, ctx.caller.account_id
    if role.key == ADMIN:
        raise forbidden(
            "grants.admin_is_built_in",
            "The admin role is built in and cannot be changed. Choose another key.",
        )
    if sum(rule_terms(grant.rows) for grant in role.grants if grant.rows) > MOST_RULE_TERMS:
        advice = Message(
            "grants.rules_too_large",
            "their rules pass the limit of {limit:,} values; mark the records with a field instead",
            limit=MOST_RULE_TERMS,
        )
        raise invalid("the role", [Problem(("role", "grants"), advice)])
    model_to_change(ctx)
    rights = Rights.of(ctx)
    faults = (grant_problems(rights, grant, ("role", "grants", i)) for i, grant in enumerate(role.grants))
    if problems := [problem for each in faults for problem in each]:
        raise invalid("the role", problems)
    old = _find(ctx, role.key)
    require_unchanged(args.replaces, old or {})
    new: RoleView = {
        "key": role.key,
        "name": role.name or (old["name"] if old else role.key),
        "permissions": list(dict.fromkeys(role.permissions)),
        "grants": [{**each.as_json(), "entity": rights.view(each.entity).entity.key} for each in role.grants],
    }
    if old == new:
        return {"key": role.key, "changed": False}
    store_role(ctx.db, account_id, role.key, new["name"], new["permissions"])
    upsert(ctx.db, tables.grants, account_id=account_id, role=role.key, grants=new["grants"])
    _apply(ctx, role.key, new["grants"] + (old["grants"] if old else []))
    return {"key": role.key, "changed": True}


def _apply(ctx: Context, role: str, changed_grants: list[dict[str, Any]]) -> None:
    model = model_changed(ctx)
    keys = sorted({grant["entity"] for grant in changed_grants})
    ctx.announce(RoleChanged(role, [model.entities[key] for key in keys]))


class DeleteRole(Shape):
    role_id: Id
    """The role's key."""


class DeletedRole(TypedDict):
    key: str


@operation("DELETE /roles/{role_id}", needs="admin", idempotency=KEEP_RESULT, destructive=True)
def delete_role(ctx: Context, args: DeleteRole) -> DeletedRole:
    """Delete a role that nobody has and nothing names. A refusal lists what depends on it. Confirm with your
    user first."""
    key, account_id = args.role_id, ctx.caller.account_id
    if key in (ADMIN, MEMBER):
        raise forbidden(
            "grants.cannot_delete", "The role {name} is built in and cannot be deleted.", name=key
        )
    model_to_change(ctx)
    if (old := _find(ctx, key)) is None:
        raise not_found("role", "list_roles shows them.")
    require_unused(ctx, "role", key)
    ctx.db.execute(roles.delete().filter_by(account_id=account_id, key=key))
    ctx.db.execute(tables.grants.delete().filter_by(account_id=account_id, role=key))
    forget_texts(ctx, "role", key)
    _apply(ctx, key, old["grants"])
    return {"key": key}


def _find(ctx: Context, key: str) -> RoleView | None:
    row = ctx.db.execute(_roles(ctx).where(roles.c.key == key)).first()
    return _view(row) if row else None


EDITABLE = Editable(save_role, "key", lambda ctx, key: only_version(ctx, _find(ctx, key)))


class Roles(Page):
    roles: list[RoleView]


@operation("GET /roles", needs="admin")
def list_roles(ctx: Context, args: PagedByHundreds) -> Roles:
    """List the account's roles, each in the form that save_role takes. The admin role needs no grants. If
    `complete` is false, say that the list is partial."""
    rows, end = page(ctx, _roles(ctx), roles.c.key, args)
    return {"roles": [_view(row) for row in rows], **end}


def _roles(ctx: Context) -> Select:
    theirs = (tables.grants.c.account_id == roles.c.account_id) & (tables.grants.c.role == roles.c.key)
    query = sa.select(roles, tables.grants.c.grants).outerjoin(tables.grants, theirs)
    return query.where(roles.c.account_id == ctx.caller.account_id)


def _view(row: Row) -> RoleView:
    # The admin role also has the permissions that are newer than its row.
    permissions = list(PERMISSIONS) if row.key == ADMIN else row.permissions
    return {"key": row.key, "name": row.name, "permissions": permissions, "grants": row.grants or []}
