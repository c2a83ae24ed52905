"""Starting the demo: its folder, its first data, and the instructions for signing in."""

import json
import secrets
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path

import platformdirs

from stepwell.app import App
from stepwell.core import clock
from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.demo.scripted import serve_scripts
from stepwell.demo.seed import Seeder, document, email_of
from stepwell.identity import throttle
from stepwell.identity.credentials import issue_for_person
from stepwell.identity.passwords import hash_password, set_password
from stepwell.mcp.http import PATH
from stepwell.operations.context import Context

_STATE_FILE = "demo.json"


@dataclass
class DemoState:
    """The details that every start prints. Their file also marks the folder as a demo's."""

    password: str
    founded: str
    token: str = ""
    """The assistant's token, which is empty until seeding has finished."""

    def save(self, folder: Path) -> None:
        draft = folder / f"{_STATE_FILE}.new"
        draft.touch(0o600)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(folder / _STATE_FILE)


def demo_settings(settings: Settings, chosen_folder: bool) -> Settings:
    """Keeps the demo from any real folder, database or mail server that the settings name."""
    folder = settings.data if chosen_folder else platformdirs.user_data_path("stepwell-demo", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / _STATE_FILE).exists():
        if any(folder.iterdir()):
            raise Refusal(
                "CONFLICT",
                f"{folder} holds other data, which the demo leaves alone. Name a new or empty folder with "
                "--data, or leave out --demo to serve what is there.",
            )
        password = "-".join(secrets.token_hex(2) for _ in range(4))
        DemoState(password, clock.now().date().isoformat()).save(folder)
    return replace(settings, data=folder, database_url=None, smtp_url=None)


def prepare_demo(app: App) -> list[str]:
    """Seeds the demo at its first start, and makes its password and token work. Returns lines to print."""
    folder = app.services.settings.data
    state = DemoState(**json.loads((folder / _STATE_FILE).read_text()))
    serve_scripts(app)
    if not state.token:
        Seeder(app, date.fromisoformat(state.founded)).seed()
    people = [email_of(person) for person in document("seed")["people"]]
    for email in people:
        _restore_sign_in(app, email, state.password)
    try:
        app.authenticate(state.token, "mcp")
    except Refusal:
        state.token = app.services.write(lambda ctx: issue_for_person(ctx, people[0], "mcp"), app.operator())
        state.save(folder)
    return _instructions(app.services.settings.public_url, people, state)


def _instructions(url: str, people: list[str], state: DemoState) -> list[str]:
    first, *others = people
    return [
        "This is a demo. Its company, Quillfern Tea, is fictional, and so are its people.",
        "",
        f"Open {url} and sign in. A purchase is waiting for your approval.",
        f"  Email:    {first}",
        f"  Password: {state.password}",
        f"With the same password: {' and '.join(others)}.",
        "Nobody approves their own request, so use one of them for a purchase that you start.",
        "",
        f"To connect an assistant as {first}:",
        f"  MCP address: {url}{PATH}",
        f"  Token:       {state.token}",
        "With Claude Code:",
        f'  claude mcp add --transport http stepwell {url}{PATH} -H "Authorization: Bearer {state.token}"',
        "",
        "The demo keeps what you do in it. To begin again, stop it and delete its folder.",
        "",
    ]


def _restore_sign_in(app: App, email: str, password: str) -> None:
    person = app.invoker.invoke(app.operator(), "update_principal", {"principal": email, "active": True})
    hashed = hash_password(password)

    def reset(ctx: Context) -> None:
        set_password(ctx.db, person["principal_id"], hashed)
        throttle.reset(ctx, person["principal_id"])

    app.services.write(reset)
