"""The operation that saves an entity."""

from typing_extensions import TypedDict

from stepwell.core.errors import Problem, Refusal, invalid
from stepwell.core.messages import Message
from stepwell.core.shapes import Shape
from stepwell.operations.context import Context
from stepwell.operations.operation import Idempotency, operation
from stepwell.operations.preconditions import Replaces, require_unchanged
from stepwell.records.access.rights import Rights
from stepwell.records.access.roles import grant_problems
from stepwell.records.entities import storage
from stepwell.records.entities.documents import EntityDocument
from stepwell.records.entities.model import model_to_change
from stepwell.records.entities.validation import entity_problems
from stepwell.records.write.migration import store_entity


class SaveEntity(Shape):
    entity: EntityDocument
    replaces: Replaces = None


class SavedEntity(TypedDict):
    entity_id: str
    key: str
    changed: bool


@operation(
    "POST /entities",
    needs="admin",
    idempotency=Idempotency(("entity_id", "key", "changed")),
    destructive=True,
)
def save_entity(ctx: Context, args: SaveEntity) -> SavedEntity:
    """Define a kind of record, or replace the definition that has this key. Send every field: get_entity
    gives the saved definition. A change that would lose or invalidate stored values is refused. Confirm with
    your user first."""
    document, model = args.entity, model_to_change(ctx)
    if problems := [each.under("entity") for each in entity_problems(document, model.entities)]:
        raise invalid("the entity", problems)
    old = model.entities.get(document.key)
    require_unchanged(args.replaces, old.document.as_json() if old else {})
    if old and old.document.model_dump_json() == document.model_dump_json():
        storage.sync_indexes(ctx.db, model, old)
        return {"entity_id": old.id, "key": old.key, "changed": False}
    model = store_entity(ctx, old, document)
    _require_working_grants(Rights.of(ctx), document.key)
    return {"entity_id": model.entities[document.key].id, "key": document.key, "changed": True}


def _require_working_grants(rights: Rights, key: str) -> None:
    causes = [
        Message("entities.in_role", "in the role {role}, {problem}", role=role, problem=problem.with_path)
        for role, grants in rights.model.grants.items()
        for index, grant in enumerate(grants)
        if grant.entity == key
        for problem in grant_problems(rights, grant, ("grants", index))
    ]
    if causes:
        message = Message(
            "entities.breaks_grants", "Nothing was changed. This would break grants; change them first:"
        )
        raise Refusal("CONFLICT", message, [Problem(("entity",), cause) for cause in causes])
