"""The entities, and the table of one entity's records."""

from starlette.responses import JSONResponse, Response

from stepwell.core.errors import Problem, Refusal, invalid, not_found
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import verbatim
from stepwell.web.pages.records import selection
from stepwell.web.pages.records.files import may_import
from stepwell.web.pages.records.selection import Entity, asked_filter, selected, spell_filter
from stepwell.web.record_fields import typed, values_of
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.widgets import widget_of

_ROWS = 50
_COLUMNS = 7
_SUGGESTIONS = 8


def entities_page(request: PageRequest) -> Response:
    return request.render("records/entities.html", entities=request.call_all("list_entities", "entities"))


def table_page(request: PageRequest) -> Response:
    entity = Entity.of(request, request.path["entity"])
    shared = {"entity": entity, "may_import": may_import(request, entity)}
    if not entity.about["can_read"]:
        return request.render("records/no_table.html", **shared, refusal=None)
    try:
        filter = asked_filter(request)
        columns = _columns(request, entity, filter)
        paging = {"sort": selection.asked_sort(request), "cursor": request.query.get("cursor")}
        found = entity.search(request, selected(request, entity), fields=columns, limit=_ROWS, **paging)
    except Refusal as refusal:
        if refusal.code != "VALIDATION_ERROR":
            raise
        return request.render("records/no_table.html", 400, **shared, refusal=refusal)
    chips = [
        (clause, request.current_url(filter=spell_filter(rest), cursor=None, add=None))
        for clause, rest in selection.clauses(request, entity, filter)
    ]
    adding = entity.fields.get(request.query.get("add", ""))
    return request.render(
        "records/table.html",
        **shared,
        columns=[entity.fields[name] for name in columns],
        found=found,
        chips=chips,
        adding=adding and typed(request, ("value",), adding),
        operators=adding and selection.operators(adding),
    )


def _columns(request: PageRequest, entity: Entity, filter: JsonObject) -> list[str]:
    """Lists the columns beside the label: those chosen, or else short ones and those filtered or sorted."""
    label = entity.about["label_field"]
    if "column" in request.query:
        wanted = request.query.getlist("column")
    else:
        short = [each["name"] for each in entity.about["fields"] if not widget_of(each).is_long]
        filtered = (str(each.get("field")) for each in filter.get("field_filters", ()) if type(each) is dict)
        wanted = [*short[:_COLUMNS], *filtered, request.query.get("sort", "").removeprefix("-")]
    return [name for name in entity.fields if name in wanted and name != label]


def add_condition(request: PageRequest) -> Response:
    entity = Entity.of(request, request.path["entity"])
    if (field := entity.fields.get(request.query.get("add", ""))) is None:
        raise not_found("field")
    condition = {"field": field["name"], "op": request.form.text("op")}
    if not condition["op"].startswith("is_"):
        control = selection.with_pick(request, typed(request, ("value",), field))
        condition["value"] = values_of([control], request.form_locale)[field["name"]]
        if condition["value"] is None:
            problem = Problem.at(("value",), "web.no_value", "Give a value, or choose “is empty”.")
            raise invalid("the filter", [problem])
    filter = selection.narrowed(asked_filter(request), condition)
    try:
        entity.search(request, filter, limit=1)
    except Refusal as refusal:
        causes = (verbatim(each.message).params.get("cause", each.message) for each in refusal.problems)
        problems = (Problem(("value",), cause) for cause in causes)
        raise Refusal(refusal.code, refusal.summary, problems) from None
    return request.redirect(request.current_url(filter=spell_filter(filter), add=None, cursor=None))


def suggestions(request: PageRequest) -> Response:
    """Gives what a reference's control offers for the text typed so far."""
    entity = Entity.of(request, request.path["entity"])
    key = None if entity.about["key_field"] == entity.about["label_field"] else entity.about["key_field"]
    fields = [key] if key else None
    found = entity.search(request, selected(request, entity), fields=fields, limit=_SUGGESTIONS)
    offered = [
        {"id": row["record_id"], "label": " ".join(row["label"].split()), "key": row["fields"].get(key)}
        for row in found["records"]
    ]
    return JSONResponse(offered)


ROUTES = [
    get("/records", entities_page),
    get("/entities/{entity}", table_page),
    post("/entities/{entity}", add_condition, back=table_page, writes=False),
    get("/entities/{entity}/suggestions", suggestions),
]
