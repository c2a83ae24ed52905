"""The forms that create and change a record."""

from starlette.responses import Response

from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.web.pages.records.reading import load_record
from stepwell.web.pages.records.selection import Entity
from stepwell.web.record_fields import Control, filled, typed, values_of
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.widgets import widget_of


def new_page(request: PageRequest) -> Response:
    entity = Entity.of(request, request.path["entity"])
    controls = [
        _typed(request, each.field) if each.name in request.form else each for each in _blank(request)
    ]
    return request.render("records/new.html", entity=entity, controls=controls)


def create(request: PageRequest) -> Response:
    entity, blank = Entity.of(request, request.path["entity"]), _blank(request)
    # A control left as it was is not sent, so that the default applies and no grant is needed for it.
    changed = [mine for each in blank if (mine := _typed(request, each.field)).digest != each.digest]
    record = request.call(
        "create_record", entity_id=entity.key, fields=values_of(changed, request.form_locale)
    )
    if record["version"] is None:
        return request.redirect(entity.url, request.t("Saved. Your roles do not let you read it."))
    return _to_saved_record(request, record)


def _blank(request: PageRequest) -> list[Control]:
    def default(field: JsonObject) -> Json:
        return widget_of(field).default(field["default"], request.caller.email)

    fields = request.call("get_entity_create_form", entity_id=request.path["entity"])["fields"]
    return [_filled(request, field, default(field)) for field in fields]


def edit_page(request: PageRequest) -> Response:
    """Shows a record's form. After someone else's change it has their values, unless they were typed over."""
    try:
        entity, record = load_record(request)
    except Refusal as refusal:
        if refusal.code != "NOT_FOUND" or "entity" not in request.form:
            raise
        return _gone_page(request)
    saved = _saved(request, entity, record)
    mine = {each.name: each for each in _mine(request, entity)}
    theirs = _theirs(request, saved)
    if stale := request.form.refusal is not None and request.form.refusal.code == "STALE_VERSION":
        # The page explains it better than the operation can.
        request.form.refusal = None
    return request.render(
        "records/edit.html",
        entity=entity,
        record=record,
        saved=saved,
        controls=[mine.get(each.name, each) for each in saved],
        stale=stale,
        theirs=theirs,
        clashes=[each.name for each in theirs if mine.get(each.name, each).digest != each.digest],
    )


def _gone_page(request: PageRequest) -> Response:
    entity, request.form.refusal = Entity.of(request, request.form.text("entity")), None
    typed_over = [(each.field["title"], each.text) for each in _mine(request, entity) if each.text]
    return request.render("records/gone.html", entity=entity, typed=typed_over)


def save(request: PageRequest) -> Response:
    entity, record = load_record(request)
    change = {
        "record_id": record["record_id"],
        "fields": values_of(_mine(request, entity), request.form_locale),
    }
    try:
        record = request.call("update_record", **change, updated_at=request.form.text("updated_at"))
    except Refusal as refusal:
        if refusal.code != "STALE_VERSION" or _theirs(request, _saved(request, entity, record)):
            raise
        # Nothing that this person can see has changed, and to stop them would betray a hidden field.
        record = request.call("update_record", **change, version=record["version"])
    return _to_saved_record(request, record)


def _to_saved_record(request: PageRequest, record: JsonObject) -> Response:
    said = request.t("Saved {name}.", name=record["label"])
    return request.redirect(f"/records/{record['record_id']}", said)


def _saved(request: PageRequest, entity: Entity, record: JsonObject) -> list[Control]:
    return [_filled(request, entity.fields[name], value) for name, value in record["fields"].items()]


def _mine(request: PageRequest, entity: Entity) -> list[Control]:
    """Gives what was typed over since the form was drawn."""
    return _differing(request, [_typed(request, field) for field in entity.about["fields"]])


def _theirs(request: PageRequest, saved: list[Control]) -> list[Control]:
    """Gives what others have saved since the form was drawn."""
    return _differing(request, saved)


def _differing(request: PageRequest, controls: list[Control]) -> list[Control]:
    return [each for each in controls if request.form.text(f"was.{each.name}") not in ("", each.digest)]


def _filled(request: PageRequest, field: JsonObject, value: Json) -> Control:
    return filled(("fields", field["name"]), field, value, request.form_locale)


def _typed(request: PageRequest, field: JsonObject) -> Control:
    return typed(request, ("fields", field["name"]), field)


ROUTES = [
    get("/entities/{entity}/new", new_page),
    post("/entities/{entity}/new", create, back=new_page),
    get("/records/{id}/edit", edit_page),
    post("/records/{id}/edit", save, back=edit_page),
]
