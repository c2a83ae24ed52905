"""`stepwell tool import`."""

import sys
from contextlib import closing
from dataclasses import replace
from getpass import getpass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter

from stepwell.catalog.documents import ToolDocument
from stepwell.catalog.endpoints import Http, origin
from stepwell.catalog.importing import drafts, mcp
from stepwell.catalog.importing.drafts import Candidate, Drafted, refusal
from stepwell.catalog.importing.openapi import OpenApi
from stepwell.cli.options import Local, note, show
from stepwell.core import limits, yamldata
from stepwell.core.errors import Refusal
from stepwell.core.jsondata import Json, JsonObject
from stepwell.core.shapes import parse
from stepwell.outbound.addresses import spell

_MOST_TOOLS = 1000
_NAMED = 5


def tool_import(
    source: str,
    /,
    *,
    only: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    list_: Annotated[bool, Parameter(name="--list")] = False,
    prefix: str | None = None,
    server: str | None = None,
    auth: str | None = None,
    secret_stdin: bool = False,
    json: bool = False,
) -> int:
    """Print tool documents to edit and apply, and name what could not be converted.

    Args:
        source: An OpenAPI 3 file, in JSON or YAML, or the http(s) address of an MCP server.
        only: The operations to import, by name or as "GET /orders". * stands for any text.
        list_: Only list the operations.
        prefix: What the ids start with, as in tool:PREFIX.NAME. By default, the name of the API or server.
        server: The API's address, in place of the one in the file.
        auth: How the secret is sent, as in a tool, such as "{header: X-Api-Key}".
        secret_stdin: Read the MCP server's secret from standard input. It is not printed.
        json: Print JSON.
    """
    how = None if auth is None else yamldata.load(auth).value
    parse(Http, {"url": server, "auth": how or "bearer"}, "--server or --auth")
    if source.lower().startswith(("http://", "https://")):
        if server:
            raise refusal("--server is for an OpenAPI file. An MCP server's tools are called at its address.")
        titles, candidates = _of_mcp_server(source, how, _read_secret() if secret_stdin else None)
    else:
        if secret_stdin:
            raise refusal("--secret-stdin is for an MCP server. No secret is needed to read a file.")
        api = OpenApi(Path(source), server, how)
        titles, candidates = api.titles, list(api.candidates())
    if not candidates:
        raise refusal("It has no operations or tools to import.")
    named = drafts.chosen(drafts.with_ids(candidates, titles, prefix), only or ())
    if list_:
        rows = [{"name": each.name, "route": each.route, "id": key} for key, each in named.items()]
        lines = ("\t".join(map(_printable, filter(None, row.values()))) for row in rows)
        show(Local(json=json), rows, "\n".join(lines))
        return 0
    if len(named) > _MOST_TOOLS:
        raise _too_many(len(named))
    drafted = drafts.draft(named)
    if drafted.tools:
        document = {"tools": drafted.tools}
        show(Local(json=json), document, _as_yaml(document).removesuffix("\n"))
    _report(drafted, len(named))
    return 1 if not drafted.tools or (only and drafted.skipped) else 0


def _read_secret() -> str:
    return getpass("Secret: ") if sys.stdin.isatty() else sys.stdin.readline()


def _of_mcp_server(url: str, auth: Json, secret: str | None) -> tuple[list[str], list[Candidate]]:
    """Asks the server just as a saved tool would call it, from an empty Stepwell that is then thrown away."""
    from stepwell.app import App
    from stepwell.catalog.lookup import Tool
    from stepwell.executors.auth import call_with_credentials
    from stepwell.executors.mcp_listing import list_tools
    from stepwell.outbound.failures import Failure
    from stepwell.outbound.guard import Guard

    if urlsplit(url).path.endswith((".json", ".yaml", ".yml")):
        raise refusal("An address is taken for an MCP server's. Download an OpenAPI file, and give its path.")
    if auth not in (None, "bearer") and secret is None:
        raise refusal("--auth says how a secret is sent. Give that with --secret-stdin.")
    endpoint = {"url": url, **({"auth": auth} if auth else {})}
    written = {"id": "tool:a", "job": "List", "input_schema": {}, "mcp": {**endpoint, "tool": "a"}}
    document = parse(ToolDocument, {**written, "secret": secret}, "the address or the secret")
    assert document.mcp is not None
    # Whoever types an address here means it, public or not. Any other that it leads to is still guarded.
    typed = [url, *([document.mcp.oauth.token_url] if document.mcp.oauth else [])]
    allowed = tuple(spell(str(host), port) for _, host, port in map(origin, typed))
    with TemporaryDirectory() as scratch:
        settings = replace(Local().settings(), data=Path(scratch), database_url=None, allow_outbound=allowed)
        with closing(App(settings)) as app, closing(app.services.shared(Guard)) as guard:
            encrypted = document.secret and app.services.vault.encrypt(document.secret)
            tool = Tool(document.id, "own", None, document, encrypted)
            try:
                name, listed = call_with_credentials(app.services, tool, lambda sent: list_tools(guard, sent))
            except Failure as failure:
                advice = "" if secret else " If it needs a secret, give that with --secret-stdin."
                raise refusal(f"The MCP server's tools could not be listed. {failure}{advice}") from None
    return [name, str(urlsplit(url).hostname)], list(mcp.candidates(listed, endpoint, bool(secret)))


def _as_yaml(document: JsonObject) -> str:
    """Raises Refusal if it is more than `apply` would read."""
    if _values(document) <= yamldata.YAML_VALUES:
        text = yamldata.dump(document)
        if len(text.encode()) <= limits.REQUEST_BYTES:
            return text
    raise _too_many(len(document["tools"]))


def _values(data: Json) -> int:
    if isinstance(data, dict):
        return 1 + len(data) + sum(map(_values, data.values()))
    return 1 + sum(map(_values, data)) if isinstance(data, list) else 1


def _too_many(count: int) -> Refusal:
    return refusal(
        f"{count:,} tools are more than one file can apply. Choose some with --only; --list shows them."
    )


def _report(drafted: Drafted, wanted: int) -> None:
    for remark, names in drafted.notes.items():
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        about = "Every tool" if len(names) == len(drafted.tools) > 1 else ", ".join(names[:_NAMED]) + more
        note(_printable(f"{about}: {remark}"))
    for reason, names in drafted.skipped.items():
        about = "every operation" if len(names) == wanted > 1 else ", ".join(names)
        note(_printable(f"Not converted: {about}: {reason}"))
    note(f"Converted {len(drafted.tools):,} of {wanted:,}.")


def _printable(text: str) -> str:
    """Keeps another's text from steering the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
