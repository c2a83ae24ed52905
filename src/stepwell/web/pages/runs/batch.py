"""One batch: its progress and failures; cancelling and retrying it."""

from starlette.responses import Response

from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post


def batch_page(request: PageRequest) -> Response:
    return request.render("runs/batch.html", batch=request.call("get_batch", batch_id=request.path["id"]))


def cancel(request: PageRequest) -> Response:
    batch = request.call("cancel_batch", batch_id=request.path["id"])
    return request.redirect(batch["link"], request.t("The batch is cancelled."))


def retry(request: PageRequest) -> Response:
    batch = request.call("retry_batch", batch_id=request.path["id"])
    return request.redirect(batch["link"], request.t("Trying again."))


ROUTES = [
    get("/batches/{id}", batch_page),
    post("/batches/{id}/cancel", cancel, back=batch_page),
    post("/batches/{id}/retry", retry, back=batch_page),
]
