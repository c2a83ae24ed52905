"""The forms that create and change a record."""

from starlette.responses import Response

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.records.types.values import ME
from stepwell.web.pages.records.reading import opened
from stepwell.web.pages.records.selection import Entity
from stepwell.web.record_fields import Control, holding, typed, values_of
from stepwell.web.routing import get, post
from stepwell.web.visit import Visit


def new_page(visit: Visit) -> Response:
    entity = Entity.of(visit, visit.path["entity"])
    controls = [_typed(visit, each.field) if each.name in visit.form else each for each in _blank(visit)]
    return visit.render("records/new.html", entity=entity, controls=controls)


def create(visit: Visit) -> Response:
    entity, blank = Entity.of(visit, visit.path["entity"]), _blank(visit)
    # A control left as it was is not sent, so that the default applies and no grant is needed for it.
    changed = [mine for each in blank if (mine := _typed(visit, each.field)).digest != each.digest]
    record = visit.call("create_record", entity_id=entity.key, fields=values_of(changed, visit.form_reader))
    if record["version"] is None:
        return visit.redirect(entity.url, visit.t("Saved. Your roles do not let you read it."))
    return visit.redirect(f"/records/{record['record_id']}", visit.t("Saved {name}.", name=record["label"]))


def _blank(visit: Visit) -> list[Control]:
    def default(field: JsonObject) -> Json:
        return visit.caller.email if (field["type"], field["default"]) == ("person", ME) else field["default"]

    fields = visit.call("get_entity_create_form", entity_id=visit.path["entity"])["fields"]
    return [_holding(visit, field, default(field)) for field in fields]


def edit_page(visit: Visit) -> Response:
    """After someone else's change, it shows their values but for those that were typed over."""
    try:
        entity, record = opened(visit)
    except Refusal as refusal:
        if refusal.code != "NOT_FOUND" or "entity" not in visit.form:
            raise
        return _gone_page(visit)
    saved = _saved(visit, entity, record)
    mine = {each.name: each for each in _mine(visit, entity)}
    theirs = _theirs(visit, saved)
    if stale := visit.form.refusal is not None and visit.form.refusal.code == "STALE_VERSION":
        # The page explains it better than the operation can.
        visit.form.refusal = None
    return visit.render(
        "records/edit.html",
        entity=entity,
        record=record,
        saved=saved,
        controls=[mine.get(each.name, each) for each in saved],
        stale=stale,
        theirs=theirs,
        clashes=[each.name for each in theirs if mine.get(each.name, each).digest != each.digest],
    )


def _gone_page(visit: Visit) -> Response:
    entity, visit.form.refusal = Entity.of(visit, visit.form.text("entity")), None
    typed_over = [(each.field["title"], each.text) for each in _mine(visit, entity) if each.text]
    return visit.render("records/gone.html", entity=entity, typed=typed_over)


def save(visit: Visit) -> Response:
    entity, record = opened(visit)
    change = {"record_id": record["record_id"], "fields": values_of(_mine(visit, entity), visit.form_reader)}
    try:
        record = visit.call("update_record", **change, updated_at=visit.form.text("updated_at"))
    except Refusal as refusal:
        if refusal.code != "STALE_VERSION" or _theirs(visit, _saved(visit, entity, record)):
            raise
        # Nothing that this person can see has changed, and to stop them would betray a hidden field.
        record = visit.call("update_record", **change, version=record["version"])
    return visit.redirect(f"/records/{record['record_id']}", visit.t("Saved {name}.", name=record["label"]))


def _saved(visit: Visit, entity: Entity, record: JsonObject) -> list[Control]:
    return [_holding(visit, entity.fields[name], value) for name, value in record["fields"].items()]


def _mine(visit: Visit, entity: Entity) -> list[Control]:
    """What was typed over since the form was drawn."""
    return _differing(visit, [_typed(visit, field) for field in entity.about["fields"]])


def _theirs(visit: Visit, saved: list[Control]) -> list[Control]:
    """What others have saved since the form was drawn."""
    return _differing(visit, saved)


def _differing(visit: Visit, controls: list[Control]) -> list[Control]:
    return [each for each in controls if visit.form.text(f"was.{each.name}") not in ("", each.digest)]


def _holding(visit: Visit, field: JsonObject, value: Json) -> Control:
    return holding(("fields", field["name"]), field, value, visit.form_reader)


def _typed(visit: Visit, field: JsonObject) -> Control:
    return typed(visit, ("fields", field["name"]), field)


ROUTES = [
    get("/entities/{entity}/new", new_page),
    post("/entities/{entity}/new", create, back=new_page),
    get("/records/{id}/edit", edit_page),
    post("/records/{id}/edit", save, back=edit_page),
]
