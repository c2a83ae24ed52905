"""Finding a route of the API by the first word of its path. Starlette tries every route in turn."""

from collections.abc import Iterable

from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stepwell.wire.http import API, RequestMiddleware


class Shortcuts:
    """Goes past the app and its middleware to the routes that it lists first. None may raise `HTTPException`.

    A request that fits none of them fully goes on to the app, which has the 404s and 405s.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[Route]) -> None:
        self._app = app
        self._routes: dict[str, list[tuple[Route, ASGIApp]]] = {}
        for route in routes:
            word = _first_word(route.path)
            assert word and "{" not in word, route.path
            self._routes.setdefault(word, []).append((route, RequestMiddleware(route.app)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route, app in self._routes.get(_first_word(scope.get("path", "")), ()):
            match, found = route.matches(scope)
            if match is Match.FULL:
                scope.update(found, route=route)
                return await app(scope, receive, send)
        return await self._app(scope, receive, send)


def _first_word(path: str) -> str:
    return path.removeprefix(f"{API}/").partition("/")[0]
