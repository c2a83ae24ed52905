import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest

from stepwell.cli import commands
from stepwell.cli.connection import Remote
from stepwell.cli.options import Serving, Store
from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from tests.support.graphs import list_document
from tests.support.servers import cli


def test_help_imports_nothing_heavy():
    script = (
        "import sys, stepwell.cli as c; c.commands().help_print([]); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "serve" in done.stdout
    assert not {"sqlalchemy", "pydantic", "mcp", "starlette"} & set(done.stderr.split())


def test_every_setting_is_a_flag():
    assert {each.name for each in fields(Settings)} <= {
        each.name for each in (*fields(Serving), *fields(Store))
    }


def test_a_flag_beats_its_variable_and_that_the_default(monkeypatch):
    for name, value in {
        "CALLS_PER_MINUTE": "5",
        "LEASE_SECONDS": "2.5",
        "ALLOW_OUTBOUND": "a:1, b:2",
        "ALLOW_FETCH": "c:3,d:4",
    }.items():
        monkeypatch.setenv(f"STEPWELL_{name}", value)
    serving = Serving(calls_per_minute=0, search_model="none", public_url="https://a.example/")
    settings = serving.settings(Store(data=Path("here")), public_url="http://127.0.0.1:1")
    assert (settings.calls_per_minute, settings.lease_seconds, settings.allow_outbound) == (
        0,
        2.5,
        ("a:1", "b:2"),
    )
    assert settings.allow_fetch == ("c:3", "d:4")
    assert (settings.search_model, settings.public_url) == (None, "https://a.example")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CALLS_PER_MINUTE", "many"),
        ("CALLS_PER_MINUTE", "-1"),
        ("LEASE_SECONDS", "nan"),
        ("PUBLIC_URL", "a.example"),
        ("PUBLIC_URL", "https://a.example/under"),
        ("ALLOW_OUTBOUND", "http://a:1"),
        ("ALLOW_FETCH", "a"),
        ("LOG_FORMAT", "xml"),
        ("DATABASE_URL", "postgresql://me:p@ss@db/stepwell"),
        ("SMTP_URL", "smtps://me@example.com:pa/ss@mail"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"STEPWELL_{name}", value)
    with pytest.raises(Refusal, match=f"STEPWELL_{name}"):
        Store().settings()


def test_letting_people_and_programs_in(lite, run):
    assert run("account", "add", "acme").code == 0
    acme = ("--account", "acme")
    added = run("person", "add", "Ann@example.com", "--role", "admin", "--role", "member", "--json", *acme)
    assert json.loads(added.out)["roles"] == ["admin", "member"]
    token = run("token", "create", "ann@example.com", "--for", "api", *acme).out
    assert lite.app.authenticate(token.removesuffix("\n"), "rest").account_key == "acme"
    first, second = (lite.app.authenticate(run("key", "create", "ci").out.strip(), "mcp") for _ in range(2))
    assert first.id == second.id and first.client != second.client and first.roles == {"member"}
    assert json.loads(run("call", "list_people", '{"limit": 1}').out)["people"] == []


def test_the_first_command_makes_the_data_and_a_password_comes_from_stdin(tmp_path):
    words = ("person", "add", "ann@example.com", "--data", tmp_path / "new", "--password-stdin")
    assert "password" in cli(None, *words, input="short\n").stderr
    assert cli(None, *words, input="long enough\n", fresh=True).stdout == "Added ann@example.com as member.\n"
    with closing(sqlite3.connect(tmp_path / "new" / "stepwell.db")) as db:
        [(stored,)] = db.execute("SELECT password_hash FROM sw_principals WHERE is_person")
    assert stored.startswith("$argon2id$v=19$m=65536,t=3,p=4$")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["call", "list_peple"], 'Did you mean "list_people"'),
        (["call", "list_people", "{limit: 1}"], "not valid JSON"),
        (["call", "get_me", "--account", "defualt"], 'Did you mean "default"'),
        (["call", "get_me", "--account", "\udcff"], "surrogate"),
        (["account", "add", "Not A Key"], "VALIDATION_ERROR"),
        (["account", "add", "\udcff"], "VALIDATION_ERROR"),
        (["token", "create", "nobody@example.com"], "person add"),
        (["call", "get_me", "--url", "http://127.0.0.1:1"], "STEPWELL_TOKEN"),
        (["call", "get_me", "--data", __file__], "Cannot use"),
        (["call", "get_me", "--database-url", "mysql://x"], "postgresql://"),
        (["call", "get_me", "--database-url", "postgresql://127.0.0.1:port/x"], "database URL"),
    ],
)
def test_a_refusal_goes_to_stderr_and_fails(run, words, says):
    done = run(*words)
    assert (done.code, done.out) == (1, "") and says in done.err


def test_what_does_not_answer_gets_a_sentence(run, monkeypatch):
    monkeypatch.setenv("STEPWELL_TOKEN", "afk_x")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "Cannot reach" in run("call", "get_me", "--url", f"http://{place}").err
        assert "Cannot reach" in run("call", "get_me", "--url", place).err
        pytest.importorskip("psycopg")
        failed = run("call", "get_me", "--database-url", f"postgresql://u:hush@{place}/x").err
        assert "Cannot use the database" in failed and "hush" not in failed


def test_commands_go_to_a_server_with_the_tokens_rights(lite, serve, run, monkeypatch):
    url = serve(lite).url
    monkeypatch.setenv("STEPWELL_TOKEN", lite.service("boss", "admin").token())
    assert run("person", "add", "ann@example.com", "--url", url).code == 0
    remote = Remote(f"{url}/api/v1/")
    assert remote.call("update_principal", {"principal": "ann@example.com", "name": "Ann"})["name"] == "Ann"
    assert remote.call("list_people", {"limit": 1, "cursor": None})["people"][0]["name"] == "Ann"
    with pytest.raises(Refusal, match="principal: is required"):
        remote.call("update_principal", {})
    remote.call("save_workflow", {"workflow": list_document("one")})
    started = remote.call("start_workflow", {"workflow_id": "workflow:list"})
    assert remote.call("read_workflow_run", {}) == {"runs": [started], "complete": True}
    assert remote.call("read_workflow_run", {"run_id": started["run_id"]})["admitted"] == []
    remote.close()
    monkeypatch.setenv("STEPWELL_TOKEN", run("key", "create", "plain", "--url", url).out)
    assert run("call", "list_people", "--url", url).err.startswith("FORBIDDEN: ")


def test_serve_says_how_to_connect_refuses_a_taken_port_and_stops_cleanly(lite, launch):
    server = launch(lite, fresh=True)
    assert f"{server.url}/api/v1/mcp" in server.log and f"{server.url}/setup" in server.log
    second = cli(lite, "serve", "--port", server.port)
    assert second.returncode == 1 and f"Port {server.port} of 127.0.0.1 is taken" in second.stderr
    assert server.stop() == 0 and "Traceback" not in server.log


def test_mcp_asks_who_you_are_when_it_could_be_several(lite):
    lite.person("ann"), lite.person("bob")
    done = cli(lite, "mcp")
    assert (done.returncode, done.stdout) == (1, "") and "--as EMAIL" in done.stderr


def test_the_manual_lists_every_command_and_setting():
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text()
    assert [name for name in commands() if name[0] != "-" and f"| `{name}" not in manual] == []
    assert [each.name for each in fields(Settings) if f"`--{each.name.replace('_', '-')}" not in manual] == []
