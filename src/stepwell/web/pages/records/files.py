"""Import with a preview, and export."""

import re
from functools import partial

from starlette.responses import Response

from stepwell.core import limits
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.operations.arguments import IDEMPOTENCY_KEY
from stepwell.records.transfer.importing import Report, check_import
from stepwell.records.transfer.sheets import Doubt
from stepwell.web.pages.records.selection import Entity, selected
from stepwell.web.routing import PageRoute, get
from stepwell.web.translations import translatable
from stepwell.web.visit import Visit
from stepwell.wire.files import export_reply, import_upload

_OPTIONS = {
    "date_order": translatable("Dates"),
    "decimal": translatable("Numbers"),
    "timezone": translatable("Time zone"),
    "sheet": translatable("Sheet"),
    "separator": translatable("Separator"),
    "encoding": translatable("Encoding"),
}
_FLAG = re.compile("--(" + "|".join(_OPTIONS).replace("_", "-") + ")")


def may_import(visit: Visit, entity: Entity) -> bool:
    try:
        check_import(visit.services, visit.caller, {"entity_id": entity.key})
    except Refusal:
        return False
    return True


def import_page(visit: Visit, report: Report | None = None) -> Response:
    entity = Entity.of(visit, visit.path["entity"])
    check_import(visit.services, visit.caller, {"entity_id": entity.key})
    # The page lays a refusal out in its own way.
    refusal, visit.form.refusal = visit.form.refusal, None
    problems = refusal.problems if refusal else ()
    doubts = {each.option: each for each in reversed(problems) if isinstance(each, Doubt)}
    faults = [each for each in problems if not isinstance(each, Doubt)]
    return visit.render(
        "records/import.html",
        entity=entity,
        limit=limits.IMPORT_BYTES,
        report=report,
        refusal=refusal,
        doubts=doubts.values(),
        faults=faults,
        labels=_OPTIONS,
        options=_options(visit),
        names_an_option=any(each.path and each.path[0] in _OPTIONS for each in faults)
        or bool(refusal and any(_FLAG.search(str(each)) for each in (refusal.summary, *faults))),
        reworded=partial(_FLAG.sub, lambda flag: f"“{visit.t(_OPTIONS[flag[1].replace('-', '_')])}”"),
    )


def take_file(visit: Visit) -> Response:
    entity = Entity.of(visit, visit.path["entity"])
    if (upload := visit.form.file("file")) is None:
        raise Refusal("VALIDATION_ERROR", Message("web.no_file", "Choose a file first."))
    arguments: JsonObject = {
        "entity_id": entity.key,
        "dry_run": "save" not in visit.form,
        "fire_triggers": "fire_triggers" in visit.form,
        **_options(visit),
    }
    if key := visit.form.text("_key"):
        arguments[IDEMPOTENCY_KEY] = key
    report = import_upload(visit.invoker, visit.caller, arguments, upload.file, visit.request_id)
    if report["dry_run"]:
        return import_page(visit, report)
    created, updated, unchanged = map(
        visit.reader.number, (report["created"], report["updated"], report["unchanged"])
    )
    counts = {"created": created, "updated": updated, "unchanged": unchanged}
    told = visit.t("Imported: {created} new, {updated} changed, {unchanged} unchanged.", **counts)
    return visit.redirect(entity.url, told)


def _options(visit: Visit) -> dict[str, str]:
    given = {name: value for name in _OPTIONS if (value := visit.form.optional(name))}
    return {"timezone": visit.reader.zone.key, **given}


def export(visit: Visit) -> Response:
    entity = Entity.of(visit, visit.path["entity"])
    format, filter = visit.query.get("format", "csv"), selected(visit, entity)
    arguments = {"entity_id": entity.key, "format": format, "filter": filter}
    return export_reply(visit.invoker, visit.caller, arguments, visit.request_id)


ROUTES = [
    get("/entities/{entity}/import", import_page),
    PageRoute(
        "POST",
        "/entities/{entity}/import",
        take_file,
        back=import_page,
        body_limit=limits.IMPORT_BYTES + limits.MIB,
        works_on_file=True,
    ),
    PageRoute("GET", "/entities/{entity}/export", export, works_on_file=True),
]
