import json
import logging
import re
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

from stepwell.core.settings import Settings
from stepwell.maintenance.logs import Formatter
from tests.support.browser import visitor
from tests.support.oauth import Host
from tests.support.sites import new_site, reply
from tests.support.steps import settled, start, tool_step

FORGED = "x\n2027-01-01T00:00:00Z ERROR stepwell: forged\r\x1b[2J\u2028\x85\u202e\udcff"


def written(message, **settings):
    """An entry that quotes `message` both in its text and in its exception."""
    try:
        raise ValueError(message)
    except ValueError:
        record = logging.LogRecord("stepwell", logging.ERROR, "", 0, "Failed: %s", (message,), sys.exc_info())
    return Formatter(Settings(Path(), **settings)).format(record)


def test_quoted_text_cannot_begin_an_entry():
    first, *rest = written(FORGED).splitlines()
    assert "x\\n2027" in first and rest
    assert all(line.startswith("    ") for line in rest)
    assert all(line.isprintable() for line in (first, *rest))
    (line,) = written(FORGED, log_format="json").splitlines()
    assert json.loads(line)["message"] == f"Failed: {FORGED}"


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_secrets_that_an_exception_quotes_are_hidden(lite, log_format):
    ann = lite.person("ann")
    link = lite.operator.call("invite_person", email="bob@example.com")["link"]
    for text, secret in [
        *((f"'{token}'", token[4:]) for token in map(ann.token, ("key", "mcp", "api", "session"))),
        (link, link.rpartition("/")[2]),
        ("postgresql://stepwell:hush@db/stepwell", "hush"),
        ("smtps://me%40example.com:p@hush@mail", "hush"),
        ("host=db password=hush user=me", "hush"),
        ("Authorization: Bearer hush", "hush"),
        ("the key is a long key of the operator's own", "operator's"),
    ]:
        entry = written(text, log_format=log_format, secret_key="a long key of the operator's own")
        assert secret not in entry and entry.count("[hidden]") == 2


def test_a_server_logs_calls_and_failures_by_request_id_and_no_secret(lite, launch):
    password, tool_secret = "correct horse battery", "the-tools-own-secret"
    admin = lite.person("ann", "admin", password=password)
    with new_site() as site:
        server = launch(lite, "--log-format", "json", "--log-level", "debug", "--allow-outbound", site.place)
        api = server.rest(token := admin.token("api"))
        tool = {"id": "tool:quote", "job": "Quote", "input_schema": {"type": "object"}, "retries": 0}
        tool |= {"http": {"url": site.on("/", reply(tool_secret, 500))}, "secret": tool_secret}
        server.mcp(admin, all_tools=True).call("save_tool", tool=tool)
        settled(admin, start(admin, tool_step()))
    link = admin.via("web").call("invite_person", email="bob@example.com")["link"]
    link = link.removeprefix(lite.settings.public_url)
    assert visitor(server).submit(link, page=link, name="Bob", password="short").status_code == 422
    for tried in ("a wrong password", password):
        visitor(server).submit("/sign-in", page="/sign-in", email=admin.email, password=tried)
    tokens = Host(server, admin).connect()
    read, refused, stranger = api.get("/me"), api.get("/runs/none"), server.rest("afk_wrong").get("/me")
    lite.services.write(lambda ctx: ctx.db.execute(sa.text("DROP TABLE sw_ledger")))
    broken = api.patch("/account", json={"name": password}, headers={"Idempotency-Key": "k"})
    assert server.stop() == 0

    entries = [json.loads(line) for line in server.log.splitlines()]

    def about(response, *keys):
        theirs = (each for each in entries if each.get("request_id") == response.headers["x-request-id"])
        return [tuple(each[key] for key in keys) for each in theirs if each.keys() >= set(keys)]

    assert about(read, "level", "operation", "code", "principal_id") == [("debug", "get_me", "OK", admin.id)]
    assert about(refused, "level", "code", "channel") == [("info", "NOT_FOUND", "rest")]
    assert about(stranger, "route", "status") == [("/api/v1/me", 401)]
    assert "no such table: sw_ledger" in about(broken, "exception")[0][0]
    assert "/invitations/{code}" in server.log
    secrets = [password, "a wrong password", tool_secret, token, link[-20:], lite.services.vault.key]
    secrets += [tokens["access_token"], tokens["refresh_token"]]
    assert [each for each in secrets if each in server.log] == []


def test_by_default_changes_are_logged_as_text_and_reads_are_not(lite, launch):
    server = launch(lite)
    api = server.rest(lite.service("boss", "admin"))
    assert api.get("/me").is_success
    change = api.patch("/account", json={"name": "Acme"})
    logged = re.findall(
        r"(?m)^\S+Z INFO stepwell: call operation=(\w+) code=OK .* request_id=(.*)$", server.log
    )
    assert logged == [("update_account", change.headers["x-request-id"])]
