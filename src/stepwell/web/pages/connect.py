"""Connecting an assistant, and a person's connections and tokens."""

import json
from dataclasses import dataclass

from starlette.responses import Response

from stepwell.core.jsondata import JsonObject
from stepwell.identity.oauth import consent
from stepwell.web.routing import get, post
from stepwell.web.translations import translatable
from stepwell.web.visit import Visit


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


def connect_page(visit: Visit, issued: JsonObject | None = None) -> Response:
    hosts = _hosts(consent.resource(visit.services.settings))
    return visit.render(
        "connect/connect.html",
        hosts=hosts,
        host=hosts.get(visit.query.get("host", ""), hosts["claude-code"]),
        account=visit.call("get_me")["account"],
        connections=visit.call_all("list_connections", "connections"),
        tokens=visit.call_all("list_tokens", "tokens"),
        issued=issued,
    )


def create_token(visit: Visit) -> Response:
    name, valid_for = visit.form.optional("name"), visit.form.optional("valid_for")
    return connect_page(visit, visit.call("create_token", name=name, valid_for=valid_for))


def revoke_token(visit: Visit) -> Response:
    visit.call("revoke_credential", credential_id=visit.path["id"])
    return visit.redirect("/connect", visit.t("The token is revoked."))


def disconnect(visit: Visit) -> Response:
    visit.call("revoke_connection", connection_id=visit.path["id"])
    return visit.redirect("/connect", visit.t("The assistant is disconnected."))


ROUTES = [
    get("/connect", connect_page),
    post("/connect", create_token, back=connect_page),
    post("/connect/tokens/{id}/revoke", revoke_token, back=connect_page),
    post("/connect/connections/{id}/revoke", disconnect, back=connect_page),
]
