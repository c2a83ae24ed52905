"""Import with a preview, and export."""

import re
from functools import partial

from starlette.responses import Response

from stepwell.core import limits
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import verbatim
from stepwell.operations.arguments import IDEMPOTENCY_KEY
from stepwell.records.transfer.sheets import Ambiguity
from stepwell.web.pages.records.selection import Entity, asked_sort, selected
from stepwell.web.request import PageRequest
from stepwell.web.routing import PageRoute, get, post_file
from stepwell.web.translations import translatable

_OPTIONS = {
    "date_order": translatable("Dates"),
    "decimal": translatable("Numbers"),
    "timezone": translatable("Time zone"),
    "sheet": translatable("Sheet"),
    "separator": translatable("Separator"),
    "encoding": translatable("Encoding"),
}
_FLAG = re.compile("--(" + "|".join(_OPTIONS).replace("_", "-") + ")")


def may_import(request: PageRequest, entity: Entity) -> bool:
    try:
        request.invoker.precheck(request.caller, "import_records", {"entity_id": entity.key})
    except Refusal:
        return False
    return True


def import_page(request: PageRequest, report: JsonObject | None = None, outdated: bool = False) -> Response:
    entity = Entity.of(request, request.path["entity"])
    request.invoker.precheck(request.caller, "import_records", {"entity_id": entity.key})
    # The page lays a refusal out in its own way.
    refusal, request.form.refusal = request.form.refusal, None
    problems = refusal.problems if refusal else ()
    doubts = {each.option: each for each in reversed(problems) if isinstance(each, Ambiguity)}
    faults = [each for each in problems if not isinstance(each, Ambiguity)]
    return request.render(
        "records/import.html",
        entity=entity,
        limit=limits.IMPORT_BYTES,
        report=report,
        outdated=outdated,
        refusal=refusal,
        doubts=doubts.values(),
        faults=faults,
        labels=_OPTIONS,
        options=_options(request),
        names_an_option=any(each.path and each.path[0] in _OPTIONS for each in faults)
        or bool(refusal and any(_FLAG.search(str(each)) for each in (refusal.summary, *faults))),
        reworded=partial(_reworded, request),
    )


def _reworded(request: PageRequest, text: str) -> str:
    """Translates a message of the importer, and names the page's options in place of the command's flags."""
    message = verbatim(text)
    if message.code == "import.nothing":
        message = message.params["cause"]
    said = request.locale.message(message, exact=True)
    return _FLAG.sub(lambda flag: f"“{request.t(_OPTIONS[flag[1].replace('-', '_')])}”", said)


def take_file(request: PageRequest) -> Response:
    entity = Entity.of(request, request.path["entity"])
    arguments: JsonObject = {
        "entity_id": entity.key,
        "dry_run": "save" not in request.form,
        "fire_triggers": "fire_triggers" in request.form,
        **_options(request),
    }
    if key := request.form.text("_key"):
        arguments[IDEMPOTENCY_KEY] = key
    if not arguments["dry_run"]:
        arguments["digest"] = request.form.optional("digest")
    try:
        report = request.upload("import_records", **arguments)
    except Refusal as refusal:
        if refusal.code != "STALE_VERSION":
            raise
        arguments |= {"dry_run": True, "digest": None}
        return import_page(request, request.upload("import_records", **arguments), outdated=True)
    if report["dry_run"]:
        return import_page(request, report)
    counts = {name: request.locale.number(report[name]) for name in ("created", "updated", "unchanged")}
    told = request.t("Imported: {created} new, {updated} changed, {unchanged} unchanged.", **counts)
    return request.redirect(entity.url, told)


def _options(request: PageRequest) -> dict[str, str]:
    given = {name: value for name in _OPTIONS if (value := request.form.optional(name))}
    return {"timezone": request.locale.zone.key, **given}


def export(request: PageRequest) -> Response:
    entity = Entity.of(request, request.path["entity"])
    arguments: JsonObject = {
        "entity_id": entity.key,
        "format": request.query.get("format", "csv"),
        "filter": selected(request, entity),
        "sort": asked_sort(request, "-created_at"),
        "timezone": request.locale.zone.key,
    }
    if "column" in request.query:
        own = [field["name"] for field in entity.about["fields"]] if "all" in request.query else []
        shown = [entity.about["label_field"], *request.query.getlist("column")]
        arguments["fields"] = [name for name in dict.fromkeys([*own, *shown]) if name in entity.fields]
    return request.download("export_records", **arguments)


ROUTES = [
    get("/entities/{entity}/import", import_page),
    post_file("/entities/{entity}/import", take_file, back=import_page, limit=limits.IMPORT_BYTES),
    PageRoute("GET", "/entities/{entity}/export", export, works_on_file=True),
]
