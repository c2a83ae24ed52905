"""Sending a request to whatever answers it: a model, another server's tool, or a slow built-in tool."""

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import JsonObject
from stepwell.engine.steps.tool import FILES_READ, MAIL_SEND, WEB_FETCH
from stepwell.executors import auth, chat, http_tools, mail_tool, web
from stepwell.executors.answers import Answer
from stepwell.executors.credentials import Credentials
from stepwell.executors.requests import Request
from stepwell.files.reading import text_of
from stepwell.outbound.failures import Failure


def send(request: Request) -> Answer:
    """Raises Failure."""
    callee = request.callee

    def send_with(credentials: Credentials) -> Answer:
        if isinstance(callee, Agent):
            assert callee.document.model is not None
            return chat.ask(request, callee.document.model, credentials)
        if callee.document.mcp:
            from stepwell.executors import mcp_tools

            return mcp_tools.call(request, callee.document, credentials)
        return http_tools.call(request, callee.document, credentials)

    try:
        if isinstance(callee, Tool) and callee.source == "builtin":
            return Answer(_BUILT_IN[callee.id](request))
        return auth.call_with_credentials(request.services, callee, send_with)
    except Refusal as refusal:
        raise Failure(refusal.summary) from None


def _read_file(request: Request) -> JsonObject:
    try:
        return text_of(request.services, request.input_files[("file",)], request.given.get("pages"))
    except Refusal as refusal:
        raise Failure(
            f"{refusal.summary} A retry reads the same file. To give another, start a new run."
        ) from None


_BUILT_IN = {WEB_FETCH: web.fetch, FILES_READ: _read_file, MAIL_SEND: mail_tool.send}
