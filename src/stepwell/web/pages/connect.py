"""Connecting an assistant, and a person's connections and tokens."""

import json
from dataclasses import dataclass

from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.identity.oauth import consent
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.translations import translatable


@dataclass(frozen=True)
class Host:
    name: str
    where: str
    paste: str
    then: str


def _hosts(url: str) -> dict[str, Host]:
    terminal = translatable("Run this in a terminal.")
    asked = translatable("When it asks to sign in, allow it in the browser.")
    return {
        "claude-code": Host(
            "Claude Code",
            terminal,
            f"claude mcp add --transport http stepwell {url}",
            translatable("In Claude Code, type /mcp, choose stepwell, and allow it in the browser."),
        ),
        "claude": Host(
            "Claude",
            translatable("In Claude, open Connectors and add a custom connector with this address."),
            url,
            translatable(
                "Choose Connect, and allow it. Claude must be able to reach this server from the internet."
            ),
        ),
        "codex": Host(
            "Codex",
            terminal,
            f"codex mcp add stepwell --url {url}",
            translatable("Allow it in the browser. If none opens, run: codex mcp login stepwell"),
        ),
        "cursor": Host(
            "Cursor",
            translatable("Add this to ~/.cursor/mcp.json."),
            json.dumps({"mcpServers": {"stepwell": {"url": url}}}, indent=2),
            asked,
        ),
        "vscode": Host(
            "VS Code",
            translatable("Add this to .vscode/mcp.json in your workspace."),
            json.dumps({"servers": {"stepwell": {"type": "http", "url": url}}}, indent=2),
            asked,
        ),
        "gemini": Host("Gemini CLI", terminal, f"gemini mcp add --transport http stepwell {url}", asked),
        "other": Host(
            translatable("Other"),
            translatable("Add a remote MCP server (Streamable HTTP) with this address."),
            url,
            translatable("Allow it in the browser. If it cannot sign in, make it a token below."),
        ),
    }


def connect_page(request: PageRequest, issued: JsonObject | None = None) -> Response:
    hosts = _hosts(consent.resource(request.services.settings.public_url))
    return request.render(
        "connect/connect.html",
        hosts=hosts,
        host=hosts.get(request.query.get("host", ""), hosts["claude-code"]),
        account=request.call("get_me")["account"],
        connections=request.call_all("list_connections", "connections"),
        tokens=request.call_all("list_tokens", "tokens"),
        issued=issued,
    )


def create_token(request: PageRequest) -> Response:
    name, valid_for = request.form.optional("name"), request.form.optional("valid_for")
    return connect_page(request, request.call("create_token", name=name, valid_for=valid_for))


def revoke_token(request: PageRequest) -> Response:
    request.call("revoke_credential", credential_id=request.path["id"])
    return request.redirect("/connect", request.t("The token is revoked."))


def disconnect(request: PageRequest) -> Response:
    request.call("revoke_connection", connection_id=request.path["id"])
    return request.redirect("/connect", request.t("The assistant is disconnected."))


ROUTES = [
    get("/connect", connect_page),
    post("/connect", create_token, back=connect_page),
    post("/connect/tokens/{id}/revoke", revoke_token, back=connect_page),
    post("/connect/connections/{id}/revoke", disconnect, back=connect_page),
]
