"""The page that a guest's link opens. The link stands in for a session and for a form's token."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from anyio import to_thread
from starlette.responses import RedirectResponse, Response

from stepwell.core import limits
from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal
from stepwell.core.messages import Message
from stepwell.engine.steps.human import ACTION
from stepwell.tasks.guest_answers import GuestTask, require_upload, shown_to_guest
from stepwell.tasks.guest_links import ANSWERED, PATH, authenticate_guest
from stepwell.web.locale import LANGUAGES, Locale
from stepwell.web.pages import files
from stepwell.web.request import PageRequest
from stepwell.web.routing import PageRoute, receive_form
from stepwell.web.schema_form import draw_form, read_form

_ANSWERED_BEFORE = Message(
    "web.guest_answered_before",
    "This link has been used already, and that answer stands. What you sent just now was not recorded.",
)


class GuestRequest(PageRequest):
    """It has no sessions, so someone who is signed in is a guest here like any other."""

    _guest: Caller

    def follow_link(self) -> None:
        if (language := self.query.get("language")) in LANGUAGES:
            accepted = self.http.headers.get("accept-language", "")
            self.locale = Locale.negotiate(accepted, language, self.cookies.zone)
        link = {name: self.path.get(name, "") for name in ("guest_id", "code")}
        self.files_url = f"{PATH.format(**link)}/files"
        self._guest = self.services.read(partial(authenticate_guest, **link))

    @property
    def caller(self) -> Caller:
        return self._guest


class GuestRoute(PageRoute):
    request_type = GuestRequest
    referrer_policy = "no-referrer"

    async def admit(self, request: PageRequest) -> Response | None:
        assert isinstance(request, GuestRequest)
        try:
            await to_thread.run_sync(request.follow_link)
            if self.method == "POST" and self.works_on_file:
                await to_thread.run_sync(request.services.read, require_upload, request.caller)
        except Refusal as refusal:
            if self.method == "POST" and refusal.code == "CONFLICT" and not self.works_on_file:
                with suppress(Refusal):
                    await receive_form(request, limits.ANONYMOUS_REQUEST_BYTES)
            raise
        if self.method == "POST":
            await receive_form(request, self.body_limit)
        return None

    def require_own_form(self, request: PageRequest) -> None:
        """Checks nothing: another site that can send this form has the link, and needs nobody's browser."""

    def error_page(self, request: PageRequest, refusal: Refusal) -> Response:
        if self.back is files.refused:
            request.form.refusal = refusal
            return files.refused(request)
        if refusal.summary == ANSWERED and self.method == "POST":
            refusal = Refusal(refusal.code, _ANSWERED_BEFORE)
        is_answered = refusal.summary == ANSWERED
        typed = [] if is_answered else request.form.labelled()
        return request.render("guest/refused.html", refusal=refusal, is_answered=is_answered, typed=typed)


def _task(request: PageRequest) -> GuestTask:
    return request.services.read(shown_to_guest, request.caller)


def task_page(request: PageRequest) -> Response:
    task = _task(request)
    return request.render(
        "guest/task.html",
        task=task,
        fields=draw_form(
            request, "payload", task.form, task.prefill or None, task.prefill, format=task.format
        ),
        markdown_texts=task.markdown_texts,
        has_previews=True,
    )


def submit(request: PageRequest) -> Response:
    task, action = _task(request), request.form.optional("action")
    waived = any(each.id == action and each.skip_form for each in task.actions)
    values = read_form(request, "payload", task.form, waived=waived)
    request.call("submit_as_guest", payload=values | ({ACTION: action} if action else {}))
    return RedirectResponse(request.current_url(), 303)


def _for_guests(route: PageRoute) -> GuestRoute:
    uploads = route.handler is files.upload
    handler = partial(files.upload, operation="upload_as_guest") if uploads else route.handler
    return replace(GuestRoute(**vars(route)), path=PATH + route.path, handler=handler, public=True)


ROUTES = [
    GuestRoute("GET", PATH, task_page, public=True),
    GuestRoute("POST", PATH, submit, public=True, back=task_page),
    *map(_for_guests, files.ROUTES),
    # A link that is cut short, or has more at its end, is refused as any altered one is.
    GuestRoute("GET", "/guest/{rest:path}", task_page, public=True),
]
