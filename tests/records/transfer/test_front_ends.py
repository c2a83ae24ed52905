"""Import and export from the command line and over REST."""

import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from threading import Event

import pytest

from stepwell.core import limits
from stepwell.operations.files import FILES_AT_ONCE, uploaders
from tests.records.transfer.support import counts, load, stored
from tests.support.browser import visitor
from tests.support.commands import COMMAND
from tests.support.servers import cli, environment
from tests.support.world import eventually

CONTENT = "Stock\nID;Name;Colour;Day\n1;=1+1;red;03/04/2026\n"


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "items.csv").write_text(CONTENT)
    return path


def test_the_commands_reach_a_server_with_the_tokens_grants(lite, admin, serve, file, tmp_path):
    url = serve(lite).url

    def remote(token, *words):
        return cli(None, *words, "--url", url, env={"STEPWELL_TOKEN": token})

    key = lite.service("loader", "admin").token()
    doubtful = remote(key, "import", "item", file)
    assert (
        doubtful.returncode == 1 and "line 3.Day" in doubtful.stderr and "--date-order dmy" in doubtful.stderr
    )
    assert remote(key, "import", "item", file, "--date-order", "dmy").stdout.splitlines() == [
        "1 created, 0 updated, 0 unchanged.",
        "The header is on line 2.",
        '  "Day" fills day (day first)',
        'Left out, as they match no field: "Colour"',
    ]
    out = tmp_path / "out.csv"
    assert remote(key, "export", "item", out).stdout == f"Exported 1 record to {out}.\n"
    assert remote(lite.service("outsider").token(), "export", "item", out).returncode == 1
    assert '"1","\'=1+1"' in out.read_text() and not list(tmp_path.glob(".*.part"))


@pytest.mark.slow
def test_a_terminal_shows_a_progress_bar(lite, admin, file):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "import", "item", file, "--date-order", "mdy"]
    variables = environment(lite, {"TERM": "xterm"})
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while block := os.read(screen, 4096):
                shown += block
        os.close(screen)
    assert process.returncode == 0 and all(each in shown for each in (b"Reading", b"100%", b"Saving"))
    assert cli(lite, "export", "item", book := file.with_suffix(".xlsx")).stderr == ""
    assert counts(load(admin, book.read_bytes())) == (0, 0, 1) and stored(admin, "day") == ["2026-03-04"]


def test_rest_takes_and_gives_files(lite, admin, serve):
    rest = serve(lite).rest(lite.service("loader", "admin"))

    def post(content, headers=None, **query):
        return rest.post("/entities/item/import", content=content, params=query, headers=headers)

    refused = post(CONTENT)
    assert refused.is_client_error and "line 3" in refused.json()["error"]["message"]
    assert post(CONTENT, date_order="dmy", dry_run=True).json()["preview"][0]["fields"]["day"] == "2026-04-03"
    first, again = (post(CONTENT, {"Idempotency-Key": "k"}, date_order="mdy").json() for _ in range(2))
    assert counts(first) == counts(again) == (1, 0, 0) and again["repeated"]
    book = rest.get("/entities/item/export", params={"format": "xlsx"})
    assert book.headers["Content-Disposition"] == 'attachment; filename="item.xlsx"'
    assert counts(post(book.content).json()) == (0, 0, 1)


def test_rest_and_the_pages_share_the_turns_and_the_observers(lite, admin, serve):
    server, seen, release = serve(lite), [], Event()
    rest, pages = server.rest(lite.service("loader", "admin")), visitor(server, lite.person("pam", "admin"))
    form = pages.hidden()

    def observe(caller, name, code, seconds, request_id):
        if name in ("import_records", "export_records"):
            seen.append((caller.channel, name, code))
            assert release.wait(60)

    lite.app.invoker.observers.append(observe)
    requests = [
        lambda: rest.get("/entities/item/export"),
        lambda: rest.post("/entities/item/import", content="id\nx\n"),
        lambda: pages.get("/entities/item/export"),
        lambda: pages.post("/entities/item/import", data=form, files={"file": ("a.csv", "id\nx\n")}),
    ] * 2
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = [pool.submit(each) for each in requests]
        try:
            # All the exports, and the half of the imports that one account may have at once.
            eventually(
                lambda: len(seen) >= FILES_AT_ONCE + 2 and lite.services.shared(uploaders).waiting == 2
            )
            assert len(seen) == FILES_AT_ONCE + 2 and rest.get("/entities").is_success
        finally:
            release.set()
    assert [reply.result().status_code for reply in replies] == [200, 422] * 4
    outcomes = [("export_records", None), ("import_records", "VALIDATION_ERROR")]
    assert set(seen) == {(channel, *outcome) for channel in ("rest", "web") for outcome in outcomes}


def test_a_file_past_the_limit_is_refused_before_it_is_sent(lite, admin, serve):
    headers = {
        "Authorization": f"Bearer {lite.service('loader', 'admin').token()}",
        "Content-Length": limits.IMPORT_BYTES + 1,
    }
    with closing(HTTPConnection("127.0.0.1", serve(lite).port, timeout=60)) as connection:
        connection.request("POST", "/api/v1/entities/item/import", headers=headers)
        reply = connection.getresponse()
        assert reply.status == 413 and b"200 MiB" in reply.read()


@pytest.mark.slow
def test_an_endless_pipe_is_refused_at_the_limit(lite, admin):
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as endless:
        command = [*COMMAND, "import", "item", "/dev/stdin"]
        done = subprocess.run(command, stdin=endless.stdout, env=environment(lite), capture_output=True)
    assert done.returncode == 1 and b"200 MiB" in done.stderr


def test_a_call_without_the_file_is_sent_to_the_route_and_mcp_does_not_offer_it(lite, admin):
    refusal = admin.refused("import_records", entity_id="item")
    assert refusal.code == "VALIDATION_ERROR" and "POST /entities/{entity_id}/import" in refusal.message
    assert admin.via("mcp").refused("export_records", entity_id="item").code == "NOT_FOUND"
