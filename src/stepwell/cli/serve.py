"""`stepwell serve`."""

import errno
import gc
import json
import signal
import socket
import sys
from contextlib import closing
from typing import Annotated

from cyclopts import Parameter, validators

from stepwell.app import App
from stepwell.cli.options import METRICS, SERVING, STORE, Metrics, Serving, Store, note
from stepwell.cli.provided import COMMANDS, Commands
from stepwell.core.errors import Refusal
from stepwell.core.settings import Settings
from stepwell.demo.startup import demo_settings, prepare_demo
from stepwell.identity.invitations import setup_link
from stepwell.maintenance import logs
from stepwell.mcp.http import PATH
from stepwell.server import http_server

_PORTS = validators.Number(gte=0, lte=65535)


def serve(
    *,
    host: Annotated[str, Parameter(env_var="STEPWELL_HOST")] = "127.0.0.1",
    port: Annotated[int, Parameter(env_var="STEPWELL_PORT", validator=_PORTS)] = 8400,
    demo: bool = False,
    commands: Commands = COMMANDS,
    serving: Serving = SERVING,
    metrics: Metrics = METRICS,
    store: Store = STORE,
) -> None:
    """Serve MCP, REST and the pages, and do the background work.

    Args:
        host: The address to listen on. 0.0.0.0 is every address of this machine.
        port: The port to listen on. 0 takes any free one.
        demo: Serve a small fictional company from a data folder of its own, and print how to sign in.
    """
    # Uvicorn sends itself the signal again once it has stopped, which would skip closing the app.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listen(host, port) as listener:
        settings = serving.settings(store, public_url=_address(host, listener.getsockname()[1]))
        if demo:
            settings = demo_settings(settings, chosen_folder=store.data is not None)
        logs.start(settings)
        with (
            closing(App(settings)) as app,
            metrics.served(app.invoker),
            commands.provided(app, app.operator(), own_runs_only=False),
        ):
            server = http_server(app)
            instructions = prepare_demo(app) if demo else _instructions(app, store)
            app.start()
            # What is loaded by now stays to the end, so calls need not wait for the collector to search it.
            gc.freeze()
            _print_banner(settings, instructions)
            server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            advice = "Stop the program that has it, or choose another with --port."
            raise Refusal("CONFLICT", f"Port {port} of {host} is taken. {advice}") from None
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(host: str, port: int) -> str:
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _print_banner(settings: Settings, instructions: list[str]) -> None:
    """Prints at every log level and with nothing hidden, in a form that a log's reader can parse."""
    data = f"Its data is in {settings.data}{' and its database' if settings.database_url else ''}."
    text = "\n".join([f"Stepwell is serving at {settings.public_url}", data, "", *instructions])
    note(json.dumps({"message": text}) if settings.log_format == "json" else text)


def _instructions(app: App, store: Store) -> list[str]:
    url, data = app.services.settings.public_url, "" if store.data is None else f" --data {store.data}"
    data += " --database-url URL" if store.database_url else ""
    lines = [
        f"To connect an assistant, give it this MCP address: {url}{PATH}",
        "It signs in through your browser, or sends `Authorization: Bearer KEY`. To make a key:",
        f"  stepwell key create assistant{data}",
        "With Claude Code:",
        f"  claude mcp add --transport http stepwell {url}{PATH}",
        "",
    ]
    if link := setup_link(app.services):
        lines += ["To become its first administrator, open this link. It works once:", f"  {link}", ""]
    return lines
