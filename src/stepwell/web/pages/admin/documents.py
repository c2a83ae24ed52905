"""Listing and editing roles, tools, agents, events, entities and dashboards."""

from functools import partial

from starlette.responses import Response

from stepwell.core.errors import not_found
from stepwell.web import editor
from stepwell.web.pages.admin.kinds import KINDS, Entry, Kind
from stepwell.web.request import PageRequest
from stepwell.web.routing import PageRoute, get, post


def list_page(kind: Kind, request: PageRequest) -> Response:
    return request.render("admin/documents.html", kind=kind, entries=_entries(kind, request).values())


def new_page(kind: Kind, request: PageRequest) -> Response:
    request.caller.require("admin")
    return request.render(
        "admin/edit.html",
        kind=kind,
        entry=None,
        text=editor.Text(kind.example),
        basis=None,
        dependents=(),
        more=None,
    )


def edit_page(kind: Kind, request: PageRequest) -> Response:
    if (entry := _entries(kind, request).get(request.query.get("id", ""))) is None:
        if editor.FIELD in request.form:
            # It was deleted meanwhile, and what was typed can still be saved.
            return new_page(kind, request)
        raise not_found(kind.one)
    stored = (
        request.call(kind.read, **{f"{kind.one}_id": entry.id})[kind.one] if kind.read else entry.document
    )
    text = editor.text_of(request, kind.one, entry.id, stored)
    basis = editor.basis_of(request, stored, text)
    used = request.call("list_dependents", kind=kind.one, id=entry.id) if kind.has_dependents else {}
    asked = {f"{kind.one}_id": entry.id, "cursor": request.query.get("cursor")}
    return request.render(
        "admin/edit.html",
        kind=kind,
        entry=entry,
        text=text,
        basis=basis,
        dependents=used.get("dependents", ()),
        more=request.call(f"list_{kind.more}", **asked) if kind.more else None,
    )


def save(kind: Kind, request: PageRequest) -> Response:
    options = {"strict": "anyway" not in request.form} if kind.warns else {}
    with editor.edited(request, kind.one) as document:
        editor.save(request, kind.one, document, kind.id_key, request.query.get("id"), **options)
    return request.redirect(f"/admin/{kind.plural}", request.t("Saved {name}.", name=document[kind.id_key]))


def delete(kind: Kind, request: PageRequest) -> Response:
    name = request.query.get("id")
    request.call(f"delete_{kind.one}", **{f"{kind.one}_id": name})
    return request.redirect(f"/admin/{kind.plural}", request.t("Deleted {name}.", name=name))


def _entries(kind: Kind, request: PageRequest) -> dict[str, Entry]:
    request.caller.require("admin")
    listed = request.call_all(f"list_{kind.plural}", kind.plural)
    return {entry.id: entry for entry in map(kind.entry, listed)}


def _routes(kind: Kind) -> list[PageRoute]:
    path, new, edit = f"/admin/{kind.plural}", partial(new_page, kind), partial(edit_page, kind)
    return [
        get(path, partial(list_page, kind)),
        get(f"{path}/new", new),
        post(f"{path}/new", partial(save, kind), back=new),
        get(f"{path}/edit", edit),
        post(f"{path}/edit", partial(save, kind), back=edit),
        post(f"{path}/delete", partial(delete, kind), back=edit),
    ]


ROUTES = [route for kind in KINDS for route in _routes(kind)]
