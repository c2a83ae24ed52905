"""Signing in and out, first-run set-up, and invitations."""

from urllib.parse import urlencode

from starlette.responses import Response

from stepwell.identity import invitations, links, sessions
from stepwell.web.pages import sso
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post


def sign_in_page(request: PageRequest) -> Response:
    if request.sessions:
        return request.redirect(request.query.get("next"))
    needs_setup = request.services.read(links.needs_setup)
    return request.render("sign_in/sign_in.html", needs_setup=needs_setup, offer=sso.offer(request))


def sign_in(request: PageRequest) -> Response:
    secrets = sessions.sign_in(request.services, request.form.pick("email", "password"), request.address)
    request.save_sessions(secrets)
    if len(secrets) > 1:
        return request.redirect(f"/accounts?{urlencode({'next': request.query.get('next', '/')})}")
    return request.redirect(request.query.get("next"))


def sign_out(request: PageRequest) -> Response:
    sessions.sign_out(request.services, list(request.sessions))
    request.cookies.clear("session")
    return request.redirect("/sign-in", request.t("You are signed out."))


def accounts_page(request: PageRequest) -> Response:
    return request.render("sign_in/accounts.html")


def choose_account(request: PageRequest) -> Response:
    chosen = request.form.text("account")
    secrets = sorted(request.sessions, key=lambda secret: request.sessions[secret].account_key != chosen)
    request.save_sessions(secrets)
    return request.redirect(request.query.get("next"))


def setup_page(request: PageRequest) -> Response:
    is_open = request.services.read(lambda ctx: invitations.is_setup_link(ctx, request.path["code"]))
    return request.render("sign_in/setup.html") if is_open else _link_used_page(request)


def set_up(request: PageRequest) -> Response:
    sent = request.form.pick("name", "email", "password")
    request.save_sessions([invitations.set_up(request.services, request.path["code"], sent)])
    return request.redirect("/connect", request.t("Stepwell is ready, and you are its administrator."))


def invitation_page(request: PageRequest) -> Response:
    person = request.services.read(lambda ctx: invitations.find_invitee(ctx, request.path["code"]))
    return request.render("sign_in/invitation.html", person=person) if person else _link_used_page(request)


def accept_invitation(request: PageRequest) -> Response:
    sent = request.form.pick("name", "password")
    request.save_sessions([invitations.accept(request.services, request.path["code"], sent)])
    return request.redirect("/", request.t("Your password is set, and you are signed in."))


def _link_used_page(request: PageRequest) -> Response:
    return request.render("sign_in/spent.html", 404)


ROUTES = [
    *sso.ROUTES,
    get("/sign-in", sign_in_page, public=True),
    post("/sign-in", sign_in, back=sign_in_page, public=True),
    post("/sign-out", sign_out),
    get("/accounts", accounts_page),
    post("/accounts", choose_account, writes=False),
    get("/setup/{code}", setup_page, public=True),
    post("/setup/{code}", set_up, back=setup_page, public=True),
    get("/invitations/{code}", invitation_page, public=True),
    post("/invitations/{code}", accept_invitation, back=invitation_page, public=True),
]
