"""An entity, and the search and filter that a page's address holds for it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from stepwell.core.errors import Problem, Refusal, invalid
from stepwell.core.jsondata import Json, JsonObject, dumps, loads
from stepwell.core.text import fold
from stepwell.records.types.registry import SYSTEM_FIELDS
from stepwell.web.forms import UNREADABLE_FILTER
from stepwell.web.record_fields import Control, labelled
from stepwell.web.request import PageRequest
from stepwell.web.translations import translatable
from stepwell.web.widgets import widget_of

_SYSTEM_TITLES = {
    "created_by": translatable("Created by"),
    "created_at": translatable("Created"),
    "updated_at": translatable("Last changed"),
}
_OPERATORS = {
    "contains": translatable("contains"),
    "eq": translatable("is"),
    "ne": translatable("is not"),
    "starts_with": translatable("starts with"),
    "in": translatable("is one of"),
    "gte": translatable("is at least"),
    "lte": translatable("is at most"),
    "gt": translatable("is more than"),
    "lt": translatable("is less than"),
    "is_empty": translatable("is empty"),
    "is_not_empty": translatable("is not empty"),
}
_TIME_OPERATORS = {
    "gte": translatable("is on or after"),
    "lte": translatable("is on or before"),
    "gt": translatable("is after"),
    "lt": translatable("is before"),
}


@dataclass(frozen=True)
class Entity:
    key: str
    name: str
    about: JsonObject
    """What describe_entity says."""
    fields: dict[str, JsonObject]
    """Its fields by name, with the three that every record has."""

    @staticmethod
    def of(request: PageRequest, entity_id: str) -> "Entity":
        about = request.call("describe_entity", entity_id=entity_id)
        usable = {"filterable": True, "sortable": True}
        system: list[JsonObject] = [
            {"name": name, "title": request.t(title), "type": SYSTEM_FIELDS[name].type.name, **usable}
            for name, title in _SYSTEM_TITLES.items()
        ]
        fields = {field["name"]: field for field in [*about["fields"], *system]}
        return Entity(about["key"], about["name"], about, fields)

    @property
    def url(self) -> str:
        return f"/entities/{self.key}"

    def search(self, request: PageRequest, filter: JsonObject, **options: Json) -> JsonObject:
        return request.call("search_records", entity_id=self.key, filter=filter, **options)

    def matching(self, search: str, filter: JsonObject) -> JsonObject:
        """Adds a search to a filter. It also tries the key, since word search skips an order's number."""
        if not search:
            return filter
        key = self.fields.get(self.about["key_field"])
        searched = {**filter, "search": search, "search_references": True}
        if key is None or (value := widget_of(key).searched_key(search)) is None:
            return searched
        numbered = narrowed(filter, {"field": key["name"], "op": "eq", "value": value})
        return {"any_of": [searched, numbered]}


@dataclass(frozen=True)
class Clause:
    """A condition in words, or else alternatives that each have their own."""

    field: JsonObject | None
    words: str
    values: list[Json]
    alternatives: list[list["Clause"]]


def asked_filter(request: PageRequest) -> JsonObject:
    filter = loads(request.query.get("filter") or "{}", "the filter")
    if not (isinstance(filter, dict) and isinstance(filter.get("field_filters", []), list)):
        raise Refusal("VALIDATION_ERROR", UNREADABLE_FILTER)
    return filter


def asked_search(request: PageRequest) -> str:
    return request.query.get("search", "").strip()


def asked_sort(request: PageRequest, otherwise: str = "") -> list[JsonObject] | None:
    sort = request.query.get("sort") or otherwise
    direction = "desc" if sort.startswith("-") else "asc"
    return [{"field": sort.removeprefix("-"), "direction": direction}] if sort else None


def selected(request: PageRequest, entity: Entity) -> JsonObject:
    return entity.matching(asked_search(request), asked_filter(request))


def with_pick(request: PageRequest, control: Control) -> Control:
    """Picks the record whose label or key was typed in full, and refuses any other text."""
    if control.picked or not (text := control.text.strip()) or not control.field.get("references"):
        return control
    target = Entity.of(request, control.field["references"])
    with suppress(Refusal):
        return replace(control, picked=request.call("get_record", record_id=text)["record_id"])
    key = target.about["key_field"]
    page = target.search(request, target.matching(text, {}), fields=[key] if key else None, limit=100)
    found = page["records"]
    named = [each for each in found if str(each["fields"].get(key, "")) == text]
    named = named or [each for each in found if fold(each["label"]).split() == fold(text).split()]
    if len(named) != 1:
        problem = Problem.at(control.path, "web.not_picked", "Choose one of the suggestions.")
        raise invalid("the filter", [problem])
    return replace(control, picked=named[0]["record_id"])


def narrowed(filter: JsonObject, condition: JsonObject) -> JsonObject:
    return {**filter, "field_filters": [*filter.get("field_filters", ()), condition]}


def spell_filter(filter: JsonObject) -> str | None:
    parts = {name: part for name, part in filter.items() if part is not None and (part or name == "any_of")}
    return dumps(parts) if parts else None


def table_url(entity_id: str, filter: JsonObject) -> str:
    query = {"search": filter.get("search"), "filter": spell_filter({**filter, "search": None})}
    return f"/entities/{entity_id}?{urlencode({name: v for name, v in query.items() if v})}".rstrip("?")


def operators(field: JsonObject) -> list[tuple[str, str]]:
    offered = (*widget_of(field).operators, "is_empty", "is_not_empty")
    return [(op, _words(field, op)) for op in offered]


def clauses(request: PageRequest, entity: Entity, filter: JsonObject) -> list[tuple[Clause, JsonObject]]:
    """Yields each part of an accepted filter, with the filter that is left without it."""
    found, conditions = [], filter.get("field_filters") or []
    for at, condition in enumerate(conditions):
        field, value = entity.fields[condition["field"]], condition.get("value")
        given = [] if condition["op"].startswith("is_") else value if isinstance(value, list) else [value]
        values = [labelled(request, field, each) for each in given[:5]] + ["…"] * (len(given) > 5)
        rest = {**filter, "field_filters": conditions[:at] + conditions[at + 1 :]}
        found.append((Clause(field, _words(field, condition["op"]), values, []), rest))
    if search := filter.get("search"):
        found.append((Clause(None, translatable("has the words"), [search], []), {**filter, "search": None}))
    if (any_of := filter.get("any_of")) is not None:
        alternatives = [[clause for clause, _ in clauses(request, entity, each)] for each in any_of]
        found.append((Clause(None, "", [], alternatives), {**filter, "any_of": None}))
    return found


def _words(field: JsonObject, op: str) -> str:
    return (_OPERATORS | _TIME_OPERATORS if widget_of(field).is_time else _OPERATORS)[op]
