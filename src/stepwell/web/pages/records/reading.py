"""A record's page and its history."""

from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.web.pages.records.selection import Entity, narrowed, table_url
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post

_RUNS = 5
_REFERRERS = 5


def load_record(request: PageRequest) -> tuple[Entity, JsonObject]:
    record = request.call("get_record", record_id=request.path["id"])
    return Entity.of(request, record["entity_id"]), record


def record_page(request: PageRequest) -> Response:
    entity, record = load_record(request)
    runs = request.call("find_runs", record_id=record["record_id"], limit=_RUNS)
    return request.render(
        "records/record.html",
        entity=entity,
        record=record,
        runs=runs,
        has_previews=True,
        referrers=_referrers(request, entity, record),
    )


def _referrers(request: PageRequest, entity: Entity, record: JsonObject) -> list[JsonObject]:
    """Finds, for each reference that names the record, the first records that have it and their table."""
    referrers = []
    for each in entity.about["referenced_by"]:
        filter = narrowed({}, {"field": each["field"], "op": "eq", "value": record["record_id"]})
        found = request.call("search_records", entity_id=each["entity"], filter=filter, limit=_REFERRERS)
        if found["records"]:
            referrers.append({**found, "title": each["title"], "url": table_url(each["entity"], filter)})
    return referrers


def history_page(request: PageRequest) -> Response:
    entity, record = load_record(request)
    page = request.call(
        "get_record_history", record_id=record["record_id"], cursor=request.query.get("cursor")
    )
    return request.render("records/history.html", entity=entity, record=record, page=page)


def delete(request: PageRequest) -> Response:
    # The form names the entity, since a second click finds no record to ask.
    entity = Entity.of(request, request.form.text("entity"))
    request.call("delete_record", record_id=request.path["id"])
    return request.redirect(entity.url, request.t("The record is deleted."))


ROUTES = [
    get("/records/{id}", record_page),
    get("/records/{id}/history", history_page),
    post("/records/{id}/delete", delete, back=record_page),
]
