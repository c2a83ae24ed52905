"""The pages of dashboards."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import zip_longest

from babel import dates, numbers, units
from starlette.responses import Response

from stepwell.core.errors import Path, Refusal
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.moments import as_day
from stepwell.web import charts
from stepwell.web.outline import label_of
from stepwell.web.pages.records.selection import asked_filter, table_url, with_pick
from stepwell.web.record_fields import Control, filled, labelled, typed, values_of
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.widgets import widget_of

_PERIODS = ("day", "week", "month", "year")
_TIME_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(frozen=True)
class Row:
    label: str
    value: str
    url: str | None
    is_unnamed: bool = False
    short: str | None = None
    """A shorter label, for an axis."""


def list_page(request: PageRequest) -> Response:
    dashboards = request.call_all("list_dashboards", "dashboards")
    return request.render("dashboards/list.html", dashboards=dashboards)


def dashboard_page(request: PageRequest) -> Response:
    values, refused = asked_filter(request), False
    try:
        board = request.call("get_dashboard", dashboard_id=request.path["id"], filter_values=values)
    except Refusal as refusal:
        if refusal.code != "VALIDATION_ERROR":
            raise
        board, refused = request.call("get_dashboard", dashboard_id=request.path["id"]), True
        request.form.refusal = request.form.refusal or refusal
        request.form.sent_to = request.http.scope["path"]
    usable = [each for each in board["filters"] if not widget_of(each).names_record or each["references"]]
    return request.render(
        "dashboards/dashboard.html",
        board=board,
        controls=[one for each in usable for one in _controls(request, each, values.get(each["name"]))],
        tiles=[] if refused else [_drawn(request, tile) for tile in board["tiles"]],
    )


def apply_filters(request: PageRequest) -> Response:
    """Redirects to a URL that holds the parsed filter values, so a link means the same in every locale."""
    # The form says what its fields are, since asking would compute every tile.
    keys = ("name", "type", "references", "end")
    fields = [
        dict(zip(keys, row, strict=True)) for row in zip_longest(*map(request.form.texts, keys), fillvalue="")
    ]
    controls = [with_pick(request, typed(request, _path(each), each)) for each in fields]
    values: JsonObject = {}
    ranges: dict[str, JsonObject] = defaultdict(dict)
    for control in controls:
        name, end = control.field["name"], control.field["end"]
        if (value := values_of([control], request.form_locale)[name]) is not None:
            (ranges[name] if end else values)[end or name] = value
    values |= ranges
    return request.redirect(request.current_url(filter=dumps(values) if values else None))


def _path(field: JsonObject) -> Path:
    return ("filter_values", field["name"], *filter(None, [field["end"]]))


def _controls(request: PageRequest, filter: JsonObject, value: Json) -> list[Control]:
    """Makes a filter's control or, for a date or a time, those of the first and the last day of a range."""
    title = label_of(filter["name"])
    if not widget_of(filter).is_time:
        return [_control(request, {**filter, "title": title, "end": ""}, value)]
    titles = {"from": request.t("{name}, from", name=title), "to": request.t("{name}, to", name=title)}
    ends = value if isinstance(value, dict) else dict.fromkeys(titles, value)
    controls = []
    for end, words in titles.items():
        # A link may have what no date picker can hold, such as $today-P7D.
        is_day = not ends.get(end) or as_day(ends[end])
        field = {**filter, "title": words, "end": end, "type": "date" if is_day else ""}
        controls.append(_control(request, field, ends.get(end)))
    return controls


def _control(request: PageRequest, field: JsonObject, value: Json) -> Control:
    path = _path(field)
    if (sent := typed(request, path, field)).name in request.form:
        return sent
    return filled(path, field, None if value is None else labelled(request, field, value), request.locale)


def _drawn(request: PageRequest, tile: JsonObject) -> JsonObject:
    if not tile["available"]:
        return tile
    ignored = list(map(label_of, tile.get("ignores_filters", ())))
    drawn = {**tile, "url": table_url(tile["entity_id"], tile["filter"]), "ignored": ignored}
    if "rows" not in tile:
        return {**drawn, "value": _value(request, tile, tile["value"])}
    drawn["rows"] = [_row(request, tile, row) for row in tile["rows"]]
    drawn["in_time"] = tile["label_type"] in _PERIODS
    # A date has no zero for a bar to start from.
    if tile["kind"] == "table" or tile["value_type"] != "number":
        return drawn
    if (tile["kind"] == "line" or drawn["in_time"]) and (points := _points(tile)):
        unit, seconds = _time_unit(max(value for _, _, value in points)) if "unit" in tile else (None, 1)
        points = [(place, at, value / seconds) for place, at, value in points]
        plot = charts.plot(points, gaps_are_zero=drawn["in_time"] and tile["op"] in ("count", "sum"))
        return {**drawn, "plot": plot, "ticks": [(_tick(request, value, unit), y) for value, y in plot.ticks]}
    return {**drawn, "bars": charts.bars([_number(row["value"]) for row in tile["rows"]])}


def _points(tile: JsonObject) -> list[tuple[int, int, Decimal]]:
    rows = [
        (row["label"], at, value)
        for at, row in enumerate(tile["rows"])
        if row["label"] is not None and (value := _number(row["value"])) is not None
    ]
    if period := _period(tile):
        return sorted((_place(period, label), at, value) for label, at, value in rows)
    rows.sort(key=lambda row: widget_of(tile, "label_type").order(row[0]))
    return [(place, at, value) for place, (_, at, value) in enumerate(rows)]


def _place(kind: str, label: str) -> int:
    """Numbers a period along the axis, so that one without records still takes up its room."""
    day = _first_day(kind, label)
    places = {"year": day.year, "month": day.year * 12 + day.month, "week": day.toordinal() // 7}
    return places.get(kind, day.toordinal())


def _first_day(kind: str, label: str) -> date:
    return date.fromisoformat(label + {"year": "-01-01", "month": "-01", "week": "-1"}.get(kind, ""))


def _row(request: PageRequest, tile: JsonObject, row: JsonObject) -> Row:
    url = None if row["filter"] is None else table_url(tile["entity_id"], row["filter"])
    value = _value(request, tile, row["value"])
    if row["label"] is None:
        return Row(request.t("No value") if url else request.t("Not available to you"), value, url, True)
    period, label = _period(tile), row["label"]
    if period is None:
        return Row(widget_of(tile, "label_type").label(label, request.locale), value, url)
    day, formats = _first_day(period, label), request.locale.formats
    if period == "year":
        return Row(label, value, url)
    if period == "month":
        return Row(str(dates.format_skeleton("yMMM", day, locale=formats)), value, url)
    spelled = request.locale.date(day)
    label = request.t("Week of {day}", day=spelled) if period == "week" else spelled
    return Row(label, value, url, short=str(dates.format_skeleton("yMd", day, locale=formats)))


def _period(tile: JsonObject) -> str | None:
    """Gives the period that one row of the tile covers, if its rows lie on a calendar."""
    return tile["label_type"] if tile["label_type"] in _PERIODS else widget_of(tile, "label_type").period


def _value(request: PageRequest, tile: JsonObject, value: Json) -> str:
    if value is None:
        return "–"
    if "unit" in tile:
        unit, seconds = _time_unit(Decimal(str(value)))
        return _in_unit(request, round(Decimal(str(value)) / seconds, 1), unit)
    if tile["value_type"] != "number":
        return widget_of(tile, "value_type").label(value, request.locale)
    return request.locale.number(round(value, 2) if isinstance(value, float) else value)


def _number(value: Json) -> Decimal | None:
    return None if value is None else Decimal(str(value))


def _time_unit(seconds: Decimal) -> tuple[str, int]:
    """Chooses the unit for a duration, or for an axis that reaches it, and gives it with its length."""
    return next((each for each in _TIME_UNITS if seconds >= 2 * each[1]), _TIME_UNITS[-1])


def _in_unit(request: PageRequest, amount: Decimal, unit: str) -> str:
    return units.format_unit(amount or 0, f"duration-{unit}", "short", locale=request.locale.language)


def _tick(request: PageRequest, value: Decimal, unit: str | None) -> str:
    if unit:
        return _in_unit(request, value, unit)
    if abs(value) < 10_000:
        return request.locale.number(value or 0)
    return numbers.format_compact_decimal(value, locale=request.locale.formats, fraction_digits=1)


ROUTES = [
    get("/dashboards", list_page),
    get("/dashboards/{id}", dashboard_page),
    post("/dashboards/{id}", apply_filters, back=dashboard_page, writes=False),
]
