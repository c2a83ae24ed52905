"""The route that takes the one PUT of an `upload_url`."""

from functools import partial

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stepwell.core import limits
from stepwell.files.uploads import ROUTE, receive_upload, require_upload_url
from stepwell.operations.context import Services
from stepwell.operations.files import store_in_turn
from stepwell.wire import http
from stepwell.wire.files import spooled_body


def route(services: Services) -> Route:
    async def answer(request: Request) -> Response:
        file_id, code = request.path_params["file_id"], request.path_params["code"]
        account_id = await to_thread.run_sync(
            services.read, lambda ctx: require_upload_url(ctx, file_id, code)
        )
        async with spooled_body(request, limits.FILE_BYTES) as body:
            stored = await store_in_turn(
                services, account_id, partial(receive_upload, services, file_id, code, body)
            )
        return http.json_reply(stored, 201)

    return Route(ROUTE, answer, methods=["PUT"])
