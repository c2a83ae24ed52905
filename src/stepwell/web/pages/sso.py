"""Going to an account's provider and coming back: to sign in, or to sign a task."""

import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from starlette.datastructures import FormData
from starlette.responses import Response

from stepwell.core.errors import Refusal, sendable, unauthenticated
from stepwell.core.jsondata import JsonObject
from stepwell.identity import sessions
from stepwell.identity.sso import attempts
from stepwell.identity.tables import DEFAULT_ACCOUNT
from stepwell.web.forms import Form
from stepwell.web.pages import work
from stepwell.web.request import PageRequest, local_url
from stepwell.web.routing import get, post
from stepwell.wire.http import status_of


def offer(request: PageRequest, account_key: str | None = None) -> attempts.Offer:
    """Looks up an account's provider: by default, that of the account which this browser last came to."""
    key = sendable(account_key or request.cookies.get("account") or DEFAULT_ACCOUNT)
    return request.services.read(lambda ctx: attempts.offer(ctx, key))


def start_page(request: PageRequest) -> Response:
    account = request.form.text("account") or request.query.get("account", "")
    return request.render("sso/start.html", account=account, next=request.query.get("next", "/"))


def start(request: PageRequest) -> Response:
    account_key = request.form.text("account").strip().lower()
    return go_to_provider(request, account_key, {"next": local_url(request.query.get("next"))})


def start_signing(request: PageRequest) -> Response:
    """Keeps the signing form as it was sent, so that what is signed is what the person read."""
    task = request.call("get_task", record_id=request.path["id"])
    carried = {"task_id": task["record_id"], "form": dict(request.form.without_secrets())}
    return go_to_provider(request, request.caller.account_key, carried, request.caller.id, fresh=True)


def go_to_provider(
    request: PageRequest,
    account_key: str,
    carried: JsonObject,
    principal_id: str | None = None,
    *,
    fresh: bool = False,
) -> Response:
    browser = request.cookies.get("sso") or secrets.token_urlsafe(24)
    # After a refusal, the provider would otherwise send the same person straight back.
    how = {"fresh": fresh, "ask_again": "again" in request.form}
    url = attempts.begin(
        request.services, account_key, browser, request.address, carried, principal_id, **how
    )
    request.cookies.set("sso", browser)
    # Browsers would hold a redirect, and each of the provider's own, to the form's `form-action`.
    response = request.render("sso/leaving.html", url=url, host=urlsplit(url).netloc)
    response.headers["Refresh"] = f"0; url={url}"
    return response


def callback(request: PageRequest) -> Response:
    account_key, attempt = request.path["account"], None
    try:
        state = request.query.get("state", "")
        attempt = attempts.take(request.services, account_key, request.cookies.get("sso"), state)
        if attempt.principal_id:
            _resume_session(request, attempt.principal_id)
        if not attempt.fresh:
            return _sign_in(request, attempt)
        if "task_id" not in attempt.carried:
            attempts.confirm(request.services, attempt, request.query)
            return request.redirect(attempt.carried["next"], request.t("Signatures work with this provider."))
    except Refusal as refusal:
        onward = attempt.carried.get("next", "/") if attempt else "/"
        shown = {"refusal": refusal, "account": account_key, "next": onward}
        is_trial = attempt is not None and attempt.principal_id is not None
        return request.render("sso/refused.html", status_of(refusal), **shown, is_trial=is_trial)
    return _sign(request, attempt)


def _resume_session(request: PageRequest, principal_id: str) -> None:
    """Makes the session that left the current one, as another tab may have switched accounts."""
    theirs = {secret: each for secret, each in request.sessions.items() if each.id == principal_id}
    if not theirs:
        raise unauthenticated("sso.signed_out", "You were signed out meanwhile, so nothing was changed.")
    request.sessions = theirs | request.sessions
    request.save_sessions(request.sessions)


def _sign_in(request: PageRequest, attempt: attempts.Attempt) -> Response:
    secret = attempts.sign_in(request.services, attempt, request.query)
    replaced = [old for old, each in request.sessions.items() if each.account_key == attempt.account_key]
    if replaced:
        sessions.sign_out(request.services, replaced)
    kept = [old for old in request.sessions if old not in replaced]
    request.save_sessions([secret, *kept])
    request.cookies.set("account", attempt.account_key, timedelta(days=400))
    return request.redirect(attempt.carried["next"])


def _sign(request: PageRequest, attempt: attempts.Attempt) -> Response:
    """Goes on as if the signing form had just been sent."""
    task_id = attempt.carried["task_id"]
    request.path = {"id": task_id}
    request.form = Form(FormData(attempt.carried["form"]), f"/tasks/{task_id}/sign")
    try:
        fresh = attempts.confirm(request.services, attempt, request.query)
        # The sign-in may have changed their roles.
        request.load_sessions()
        return work.sign_task(request, fresh)
    except Refusal as refusal:
        request.form.refusal, request.form.is_unsaved = refusal, True
        response = work.signing_page(request)
        response.status_code = status_of(refusal)
        return response


ROUTES = [
    get("/sso", start_page, public=True),
    post("/sso", start, back=start_page, public=True),
    get("/sso/{account}/callback", callback, public=True, writes=True),
    post("/tasks/{id}/sign/sso", start_signing, back=work.signing_page),
]
