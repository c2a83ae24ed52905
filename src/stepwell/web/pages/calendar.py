"""The account's calendar."""

from babel import Locale
from starlette.responses import Response

from stepwell.identity.calendars import WEEKDAYS, calendar_zones
from stepwell.tasks.working_days import countries
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post


def calendar_page(request: PageRequest) -> Response:
    request.caller.require("admin")
    words = Locale.parse(request.locale.language)
    named = ((code, words.territories.get(code, code)) for code in countries())
    return request.render(
        "work/calendar.html",
        **request.call("get_calendar"),
        zones=calendar_zones(),
        countries=sorted(named, key=lambda country: country[1]),
        weekdays=[(key, words.days["stand-alone"]["wide"][index]) for index, key in enumerate(WEEKDAYS)],
    )


def set_calendar(request: PageRequest) -> Response:
    form = request.form
    calendar = {name: form.optional(f"calendar.{name}") for name in ("timezone", "country", "subdivision")}
    workdays = form.texts("calendar.workdays") or None
    request.call("set_calendar", calendar={**calendar, "workdays": workdays}, replaces=form.basis())
    return request.redirect("/admin/calendar", request.t("The calendar is saved."))


ROUTES = [
    get("/admin/calendar", calendar_page),
    post("/admin/calendar", set_calendar, back=calendar_page),
]
