"""One request from a browser, and what a page can do with it."""

import base64
import hmac
import re
import secrets
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from stepwell.core.caller import Caller
from stepwell.core.errors import Refusal, bad_input, sendable, unauthenticated
from stepwell.core.jsondata import Json, JsonObject
from stepwell.identity.callers import authenticate
from stepwell.identity.sessions import LIFETIME, MOST_ACCOUNTS
from stepwell.operations.arguments import IDEMPOTENCY_KEY
from stepwell.operations.invoke import Invoker
from stepwell.web.cookies import Cookies
from stepwell.web.forms import Form
from stepwell.web.locale import Locale
from stepwell.web.markdown import ValueRenderer
from stepwell.web.templating import ENVIRONMENT
from stepwell.web.translations import translate
from stepwell.wire.files import download
from stepwell.wire.http import request_id

_LOCAL_URL = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


def local_url(url: str | None) -> str:
    """Returns `url` if it is a path of this site, and the home page otherwise."""
    return url if url and _LOCAL_URL.fullmatch(url) else "/"


def _fill(text: str, values: dict[str, object]) -> str:
    if any(isinstance(value, Markup) for value in values.values()):
        return escape(text).format(**values)
    return text.format(**values) if values else text


class PageRequest:
    files_url = "/files"
    """Where its pages upload and fetch files."""

    def __init__(self, http: Request, invoker: Invoker) -> None:
        self.http = http
        self.invoker = invoker
        self.services = invoker.services
        self.request_id = request_id(http)
        self.path = http.path_params
        self.query = http.query_params
        self.form = Form()
        self.cookies = Cookies(http, self.services.settings.public_url)
        accepted = http.headers.get("accept-language", "")
        self.locale = Locale.negotiate(accepted, self.cookies.get("language"), self.cookies.zone)
        self.sessions: dict[str, Caller] = {}
        """By secret: one for each account that the person signed in to, the current one first."""
        self.renderer = ValueRenderer()
        self.later_calls: list[tuple[str, JsonObject]] = []
        self._files: dict[str, JsonObject | None] = {}
        self._writes = Counter[str]()

    def load_sessions(self) -> None:
        for secret in filter(None, self.cookies.get("session").split(".")[:MOST_ACCOUNTS]):
            with suppress(Refusal), self.services.database.read() as db:
                self.sessions[secret] = authenticate(db, secret, "web")

    def save_sessions(self, session_secrets: Iterable[str]) -> None:
        """Sets the cookie that `load_sessions` reads. The first session becomes the current one."""
        self.cookies.set("session", ".".join(session_secrets), LIFETIME)

    @property
    def caller(self) -> Caller:
        for caller in self.sessions.values():
            return caller
        raise unauthenticated("web.signed_out", "Sign in first.")

    @property
    def address(self) -> str:
        return self.http.client.host if self.http.client else ""

    @property
    def form_locale(self) -> Locale:
        """Returns the locale in which the form was drawn, so its numbers and times keep their meaning."""
        if not (tag := self.form.text("_locale")):
            return self.locale
        then = Locale.negotiate(tag, None, self.form.text("_zone"))
        return replace(self.locale, formats=then.formats, zone=then.zone)

    def call(self, operation: str, /, **arguments: Json) -> JsonObject:
        """Calls an operation, leaving out None arguments. A write takes the form's idempotency key."""
        known = self.invoker.operations.get(operation)
        if known and known.writes and (key := self.form.text("_key")):
            self._writes[operation] += 1
            arguments.setdefault(IDEMPOTENCY_KEY, f"{key}:{operation}:{self._writes[operation]}")
        given = {name: value for name, value in arguments.items() if value is not None}
        reply: JsonObject = self.invoker.invoke(self.caller, operation, given, self.request_id)
        self.note_files(reply)
        return reply

    def call_if_visible(self, operation: str, /, **arguments: Json) -> JsonObject | None:
        """Calls an operation, or returns None if the person may not see what it asks for."""
        try:
            return self.call(operation, **arguments)
        except Refusal as refusal:
            if refusal.code in ("NOT_FOUND", "FORBIDDEN"):
                return None
            raise

    def upload(self, operation: str, /, **arguments: Json) -> JsonObject:
        """Calls an operation with the file that the form sent."""
        if (sent := self.form.file("file")) is None:
            raise bad_input("web.no_file", "Choose a file first.")
        return self.invoker.invoke(self.caller, operation, arguments, self.request_id, file=sent.file)

    def download(self, operation: str, /, **arguments: Json) -> Response:
        return download(self.invoker, self.caller, operation, arguments, self.request_id)

    def note_files(self, reply: JsonObject) -> None:
        self._files |= {each["file_id"]: each for each in reply.get("files", ())}

    def call_later(self, operation: str, /, **arguments: Json) -> None:
        """Makes a write that the page does not depend on, such as a mark of reading, once it is drawn."""
        self.later_calls.append((operation, arguments))

    def file(self, file_id: str) -> JsonObject | None:
        """Describes a file, if the person can read it. A reply that has listed it spares the call."""
        if file_id not in self._files:
            self._files[file_id] = None
            with suppress(Refusal):
                self._files[file_id] = self.call("get_file", file_id=file_id)
        return self._files[file_id]

    def call_all(self, operation: str, items: str, /, **arguments: Json) -> list[Json]:
        """Calls a listing operation for each page of a short list, and returns all the `items`."""
        page = self.call(operation, limit=100, **arguments)
        found = list(page[items])
        while cursor := page.get("next_cursor"):
            page = self.call(operation, limit=100, cursor=cursor, **arguments)
            found += page[items]
        return found

    def t(self, text: str, /, context: str | None = None, **values: object) -> str:
        """Translates `text`, and fills in its `{name}` places. `context` tells two senses of a word apart."""
        return _fill(translate(self.locale.language, text, context), values)

    def tn(self, one: str, many: str, count: int, /, **values: object) -> str:
        """Translates the form that suits `count`, and fills in `{count}` too."""
        text = translate(self.locale.language, (one, many), count=count)
        return _fill(text, {"count": self.locale.number(count), **values})

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """Renders a template. Its folder is its area, whose style sheet and script come with it."""
        area = template.partition("/")[0]
        shared = {"request": self, "form": self.form, "area": area, "_": self.t, "_n": self.tn}
        ui = ENVIRONMENT.get_template("ui.html").make_module(shared)
        page = ENVIRONMENT.get_template(template).render(shared, ui=ui, **values)
        return HTMLResponse(sendable(page), status)

    def redirect(self, url: str | None, flash: str | None = None) -> Response:
        """Redirects within the site. The next page shows `flash` once."""
        if flash:
            text = base64.urlsafe_b64encode(sendable(flash[:500]).encode()).decode()
            self.cookies.set("flash", f"{self._signature('flash', text)}.{text}", timedelta(minutes=1))
        return RedirectResponse(local_url(url), 303)

    def take_flash(self) -> str | None:
        seal, _, text = self.cookies.get("flash").partition(".")
        if not text or "x-live" in self.http.headers:
            return None
        self.cookies.clear("flash")
        genuine = hmac.compare_digest(seal.encode(), self._signature("flash", text).encode())
        return base64.urlsafe_b64decode(text).decode() if genuine else None

    def current_url(self, **changes: object) -> str:
        """Returns this page's URL, with some of its query changed. None removes a parameter."""
        kept = [(name, value) for name, value in self.query.multi_items() if name not in changes]
        query = urlencode([*kept, *((name, value) for name, value in changes.items() if value is not None)])
        path = self.http.scope["raw_path"].decode("latin-1")
        return local_url(f"{path}?{query}" if query else path)

    def csrf_token(self) -> str:
        """Returns the CSRF token, tied to the session or, before there is one, to a cookie of its own."""
        if not self.sessions and not self.cookies.get("visitor"):
            self.cookies.set("visitor", secrets.token_urlsafe(24))
        return self._signature("csrf", next(iter(self.sessions), None) or self.cookies.get("visitor"))

    def new_key(self) -> str:
        return secrets.token_urlsafe(16)

    def _signature(self, purpose: str, text: str) -> str:
        return self.services.vault.fingerprint(purpose, text)
