"""The page of absences and deputies."""

from starlette.responses import Response

from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post


def absence_page(request: PageRequest) -> Response:
    return request.render("work/away.html", **request.call("list_absences"))


def set_away(request: PageRequest) -> Response:
    sent = {name: request.form.optional(name) for name in ("deputy", "person")}
    request.call("set_away", until=request.form.text("until"), **sent)
    return request.redirect("/away", request.t("The absence is saved."))


def end_absence(request: PageRequest) -> Response:
    request.call("set_away", person=request.form.text("person"))
    return request.redirect("/away", request.t("The absence has ended."))


ROUTES = [
    get("/away", absence_page),
    post("/away", set_away, back=absence_page),
    post("/away/end", end_absence, back=absence_page),
]
