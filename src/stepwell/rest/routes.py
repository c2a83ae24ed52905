"""A route for each operation that declares one."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route

from stepwell.core.errors import Problem, Refusal, invalid, not_found
from stepwell.core.jsondata import JsonObject, dumps, loads
from stepwell.core.messages import verbatim
from stepwell.operations.invoke import Invoker
from stepwell.operations.operation import Operation
from stepwell.rest import files, openapi
from stepwell.rest.endpoint import Call, Endpoint
from stepwell.wire import http

_CREATING = ("create_", "add_", "start_", "batch_run_")


def endpoints(operations: Iterable[Operation[Any, Any]]) -> list[Endpoint]:
    offered = (each for each in operations if each.offered_by("rest"))
    routed = ((each, route) for each in offered for route in (each.route, each.bare_route) if route)
    return [(files.endpoint if each.file else _endpoint)(each, route) for each, route in routed]


def routes(invoker: Invoker) -> list[Route]:
    offered = endpoints(invoker.operations.values())

    @cache
    def description() -> str:
        return dumps(openapi.document(offered, invoker.services.settings.public_url))

    def describe(request: Request) -> Response:
        return Response(description(), media_type="application/json")

    # A fixed segment is tried before a parameter in the same place.
    ordered = sorted(offered, key=lambda each: [part.startswith("{") for part in each.path.split("/")])
    return [Route(f"{http.API}/openapi.json", describe), *(_route(invoker, each) for each in ordered)]


async def no_route(request: Request, error: Exception) -> Response:
    """Gives the router's own 404 and 405 the shape of every other refusal."""
    assert isinstance(error, HTTPException)
    if error.status_code == 404:
        return http.refusal_reply(not_found("route", f"{http.API}/openapi.json lists them."), request)
    message, headers = error.detail, {}
    if error.status_code == 405:
        here = (each for each in request.app.routes if each.matches(request.scope)[0] is Match.PARTIAL)
        headers["Allow"] = ", ".join(sorted({method for each in here for method in each.methods}))
        message = f"This route does not take {request.method}. It takes {headers['Allow']}."
    body = Refusal("VALIDATION_ERROR", verbatim(message)).as_json(http.request_id(request))
    return http.json_reply(body, error.status_code, headers)


def _route(invoker: Invoker, endpoint: Endpoint) -> Route:
    async def answer(request: Request) -> Response:
        caller = await http.authenticate(invoker.services, request, "rest")
        return await endpoint.answer(Call(request, caller, invoker, http.request_id(request)))

    return Route(http.API + endpoint.path, answer, methods=[endpoint.method])


def _endpoint(operation: Operation[Any, Any], route: str) -> Endpoint:
    method, path = route.split()
    status = 201 if method == "POST" and operation.name.startswith(_CREATING) else 200

    async def answer(call: Call) -> Response:
        arguments = await (_path_and_query if method == "GET" else _path_and_body)(call)
        if operation.writes:
            arguments = _merge_arguments(arguments, call.idempotency(), "the Idempotency-Key header")
        result = await call.invoker.call(call.caller, operation.name, arguments, call.request_id)
        return http.json_reply(result, status)

    return Endpoint(route, answer, partial(openapi.describe, operation, method, path, status))


async def _path_and_query(call: Call) -> JsonObject:
    if await http.read_body(call.request):
        message = verbatim("A GET takes its arguments in the query, not in a body.")
        raise invalid("the request", [Problem((), message)])
    return call.path_and_query()


async def _path_and_body(call: Call) -> JsonObject:
    request = call.request
    if request.query_params:
        advice = f"a {request.method} takes its arguments in a JSON body, not in the query"
        raise invalid("the query", [Problem((name,), verbatim(advice)) for name in request.query_params])
    body = loads(await http.read_body(request) or b"{}", "the request's body")
    if not isinstance(body, dict):
        raise invalid("the request's body", [Problem((), verbatim("It must be a JSON object."))])
    return _merge_arguments(body, request.path_params, "the path")


def _merge_arguments(body: JsonObject, more: JsonObject, source: str) -> JsonObject:
    if differing := [name for name, value in more.items() if body.get(name, value) != value]:
        advice = f"differs from the one in {source}; leave it out"
        raise invalid("the request's body", [Problem((name,), verbatim(advice)) for name in differing])
    return body | more
