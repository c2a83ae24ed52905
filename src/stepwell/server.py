"""One HTTP server for MCP, REST and the pages."""

import socket
from threading import Thread

import sqlalchemy as sa
import uvicorn
from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from stepwell.app import App
from stepwell.mcp.http import McpEndpoint
from stepwell.operations.signals import Signals
from stepwell.rest import hooks, uploads
from stepwell.rest import routes as rest
from stepwell.web import site
from stepwell.wire.http import RequestMiddleware, json_reply
from stepwell.wire.protocol import limited_config
from stepwell.wire.shortcuts import Shortcuts


def application(app: App) -> ASGIApp:
    mcp = McpEndpoint(app.invoker)
    # Threads of its own, so that it does not queue behind slow reads either.
    checkers = CapacityLimiter(2)

    async def health(request: Request) -> Response:
        try:
            await to_thread.run_sync(
                app.services.read, lambda ctx: ctx.db.scalar(sa.select(1)), limiter=checkers
            )
        except sa.exc.SQLAlchemyError:
            return json_reply({"status": "the database does not answer"}, 503)
        return json_reply({"status": "ok"})

    operations = [*mcp.routes(), *rest.routes(app.invoker)]
    routes = [
        *operations,
        hooks.route(app.services),
        uploads.route(app.services),
        Route("/healthz", health),
        *site.routes(app.invoker),
    ]
    served = Starlette(
        routes=routes,
        middleware=[Middleware(RequestMiddleware)],
        exception_handlers={HTTPException: rest.no_route},
        lifespan=lambda _: mcp.running(),
    )
    # A redirect would be built from the Host header, and behind a proxy would leave HTTPS.
    served.router.redirect_slashes = False
    return Shortcuts(served, operations)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, signals: Signals) -> None:
        super().__init__(config)
        self._signals = signals

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._signals.end()
        await super().shutdown(sockets)


def http_server(app: App) -> uvicorn.Server:
    """Builds the server, which is then run on a socket that is already bound."""
    return _server(application(app), app.services.signals)


def serve_uploads(app: App) -> str:
    """Takes the PUTs of upload URLs on a loopback port, for a process that serves nothing else over HTTP.

    Gives its URL. It runs on a thread of its own, until the process ends.
    """
    listening = socket.create_server(("127.0.0.1", 0))
    served = Starlette(routes=[uploads.route(app.services)], middleware=[Middleware(RequestMiddleware)])
    Thread(target=_server(served, app.services.signals).run, args=([listening],), daemon=True).start()
    return f"http://127.0.0.1:{listening.getsockname()[1]}"


def _server(served: ASGIApp, signals: Signals) -> uvicorn.Server:
    return _Server(limited_config(served), signals)
