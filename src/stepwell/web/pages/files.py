"""Uploading, downloading and previewing a file. files.js asks for all but the download."""

from starlette.responses import Response

from stepwell.core import limits
from stepwell.core.errors import Refusal
from stepwell.web.attachments import preview_kind
from stepwell.web.request import PageRequest
from stepwell.web.routing import PageRoute, get, post_file


def upload(request: PageRequest, operation: str = "create_file") -> Response:
    # A browser escapes the quotation marks in a part's own name.
    stored = request.upload(operation, name=request.form.text("name"))
    return request.render("files/link.html", file_id=stored["file_id"])


def link(request: PageRequest) -> Response:
    return request.render("files/link.html", file_id=request.path["id"])


def refused(request: PageRequest) -> Response:
    return request.render("files/refused.html")


def preview(request: PageRequest) -> Response:
    try:
        file = request.call("get_file", file_id=request.path["id"])
        is_image = preview_kind(file) == "image"
        pages = None if is_image else request.call("count_file_pages", file_id=file["file_id"])["pages"]
    except Refusal as refusal:
        request.form.refusal = refusal
        return refused(request)
    return request.render("files/preview.html", file=file, pages=pages)


def content(request: PageRequest) -> Response:
    return request.download("download_file", file_id=request.path["id"])


def page_image(request: PageRequest) -> Response:
    page = request.path["page"]
    number = int(page) if page.isdecimal() and len(page) < 10 else 0
    return request.download("preview_file", file_id=request.path["id"], page=number)


ROUTES = [
    post_file("/files", upload, back=refused, limit=limits.FILE_BYTES),
    get("/files/{id}/link", link),
    PageRoute("GET", "/files/{id}", content, works_on_file=True),
    PageRoute("GET", "/files/{id}/preview", preview, works_on_file=True),
    PageRoute("GET", "/files/{id}/pages/{page}", page_image, works_on_file=True),
]
