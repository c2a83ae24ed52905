"""The account's single sign-on settings."""

from starlette.responses import Response

from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.web.forms import Form
from stepwell.web.pages.admin.access import role_names
from stepwell.web.pages.sso import go_to_provider
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post

_PAGE = "/admin/sso"


def sso_page(request: PageRequest) -> Response:
    sso = request.call("get_sso")
    mapping = (sso["provider"] or {}).get("roles_from") or {"claim": "", "map": {}}
    lines = (
        f"{value} = {roles if isinstance(roles, str) else ', '.join(roles)}"
        for value, roles in mapping["map"].items()
    )
    shown = {"claim": mapping["claim"], "map": "\n".join(lines)}
    return request.render("admin/sso.html", sso=sso, roles=role_names(request), **shown)


def save(request: PageRequest) -> Response:
    form = request.form
    request.call(
        "save_sso",
        **form.pick("issuer", "client_id"),
        secret=form.optional("secret"),
        domains=_words(form.text("domains")),
        default_roles=form.texts("default_roles") if "adds_people" in form else None,
        roles_from=_roles_from(form),
        trust_email="trust_email" in form,
        required="required" in form,
        replaces=form.basis(),
    )
    return request.redirect(_PAGE, request.t("The settings are saved."))


def try_signing_in(request: PageRequest) -> Response:
    """Takes the trip of a sign-in, or that of a signature, which not every provider can serve."""
    request.caller.require("admin")
    caller = request.caller
    return go_to_provider(
        request, caller.account_key, {"next": _PAGE}, caller.id, fresh="signature" in request.form
    )


def remove(request: PageRequest) -> Response:
    request.call("delete_sso")
    return request.redirect(_PAGE, request.t("Single sign-on is removed."))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").replace(";", " ").split()


def _roles_from(form: Form) -> JsonObject | None:
    """Reads lines of `value = role, role`. A value may hold `=` itself, as a directory's names do."""
    mapped: dict[str, list[str]] = {}
    for number, line in enumerate(form.text("roles_from.map").split("\n"), 1):
        value, _, roles = line.rpartition("=")
        if value.strip():
            mapped.setdefault(value.strip(), []).extend(_words(roles))
        elif line.strip():
            message = Message("sso.bad_line", "line {line} is not like “Finance = finance”", line=number)
            raise invalid("the form", [Problem(("roles_from", "map"), message)])
    claim = form.text("roles_from.claim").strip()
    return {"claim": claim, "map": mapped} if claim or mapped else None


ROUTES = [
    get(_PAGE, sso_page),
    post(_PAGE, save, back=sso_page),
    post(f"{_PAGE}/try", try_signing_in, back=sso_page),
    post(f"{_PAGE}/remove", remove, back=sso_page),
]
