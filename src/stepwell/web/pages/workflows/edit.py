"""Writing, publishing and archiving a workflow."""

from dataclasses import replace
from functools import partial
from typing import Any

from starlette.responses import Response

from stepwell.core import yamldata, yamltext
from stepwell.core.errors import Problem, forbidden
from stepwell.core.jsondata import JsonObject
from stepwell.web import editor
from stepwell.web.pages.workflows.view import describe, version_text, workflow_page
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post

_EXAMPLE = """\
id: workflow:name-options
label: Name some options
job: List three options, and have a person accept them
mcp: true
input_schema:
  type: object
  required: [question]
  properties:
    question: {type: string, title: Question}
steps:
  - id: list
    title: List the options
    do: Name three ways to answer the question.
    given:
      question: {from: [input, question]}
    submit:
      type: object
      required: [options]
      properties:
        options: {type: array, items: {type: string}}
    checks:
      - says: There are three different options
        kind: distinct-at-least
        path: [this, options, "*"]
        count: 3
  - id: review
    title: Review the options
    human:
      assignees: {starter: true}
      show:
        Options: {from: [steps, list, options]}
      actions:
        - {id: accept, label: Accept}
        - {id: again, label: Ask for others, back_to: list}
"""


def new_page(request: PageRequest) -> Response:
    request.caller.require("workflow.write")
    text = _EXAMPLE
    if original := request.query.get("copy"):
        version_id = request.query.get("version")
        about = request.call("describe_workflow", workflow_id=original, version_id=version_id)
        copy_id = f"{about['workflow']['id'][:100]}-copy"
        kept = version_text(request, about)
        if kept.is_kept:
            text = yamltext.with_value(kept.shown, "id", copy_id)
        else:
            text = yamldata.dump(about["workflow"] | {"id": copy_id})
    return _editor(request, None, editor.Text(text))


def edit_page(request: PageRequest) -> Response:
    current = describe(request)
    if not current["can_replace"]:
        raise forbidden("web.not_the_author", "Only its author can edit this workflow. Make a copy instead.")
    version_id = request.query.get("version") or current["draft_version_id"]
    about = describe(request, version_id) if version_id else current
    return _editor(request, about, version_text(request, about))


def _editor(request: PageRequest, about: JsonObject | None, text: editor.Text, **saved: Any) -> Response:
    stored = _stored(request, about, text) if about else {"basis": None, "changes": []}
    return request.render("workflows/edit.html", about=about, text=text, saved=saved, **stored)


def save(request: PageRequest) -> Response:
    draft = "draft" in request.form
    with editor.edited(request, "workflow") as document:
        options: JsonObject = {"draft": draft, "take_over": "take_over" in request.form}
        options["released"] = request.form.optional("released")
        # The form names its version only if it was drawn beside a draft, which a release then passes by.
        if "version" in request.query and not draft:
            options |= {"released": request.form.basis(), "replaces": None}
        saved = editor.save(request, "workflow", document, "id", request.path.get("id"), **options)
    about = request.call(
        "describe_workflow", workflow_id=saved["workflow_id"], version_id=saved["version_id"]
    )
    said = _outcome(request, draft, about["draft_version_id"])
    if not (saved["warnings"] or saved["similar_workflows"]):
        version = f"?version={saved['version_id']}" if draft and about["draft_version_id"] else ""
        return request.redirect(f"/workflows/{saved['workflow_id']}{version}", said)
    text = request.form.text(editor.FIELD)
    warnings = map(Problem.from_json, saved["warnings"])
    placed = editor.by_line(yamldata.load(text), warnings, "workflow")
    return _editor(
        request,
        about,
        editor.Text(text, is_kept=True),
        said=said,
        warnings=placed,
        similar=saved["similar_workflows"],
    )


def _outcome(request: PageRequest, as_draft: bool, draft_id: str | None) -> str:
    if as_draft and draft_id:
        return request.t("Saved as a draft.")
    if as_draft:
        return request.t("This is the same as the released version, so there is no draft.")
    if draft_id:
        return request.t("Released. New runs use this version. The draft is kept, without this change.")
    return request.t("Released. New runs use this version.")


def _stored(request: PageRequest, about: JsonObject, text: editor.Text) -> dict[str, Any]:
    """Loads what an edit of a version replaces, and the `changes` that it has against the released one.

    It replaces the released version, unless it is of the draft or was sent to be saved as one."""
    version = partial(request.call, "describe_workflow", workflow_id=about["workflow_id"])
    draft_id, released = about["draft_version_id"], version()
    over_draft = about["version_id"] == draft_id or "draft" in request.form
    latest = version(version_id=draft_id) if over_draft else released
    basis = editor.basis_of(request, latest["version_id"], version_text(request, latest))
    in_use = version_text(request, released)
    overtaken = request.form.optional("released") not in (None, released["version_id"])
    if request.form.refusal and overtaken and not basis.overwritten:
        basis = replace(basis, overwritten=editor.differences(in_use.shown, request.form.text(editor.FIELD)))
    if text.is_kept == in_use.is_kept:
        changes = editor.differences(in_use.shown, text.shown)
    else:  # Layout would drown what has changed.
        changes = editor.differences(*(yamldata.dump(each["workflow"]) for each in (released, about)))
    return {"basis": basis, "released_id": released["version_id"], "changes": changes}


def publish(request: PageRequest) -> Response:
    published = request.call("publish_workflow", **_shown(request))
    return _back_to(request, published, request.t("Published as {name}.", name=published["published_as"]))


def withdraw(request: PageRequest) -> Response:
    withdrawn = request.call("unpublish_workflow", workflow_id=request.path["id"])
    return _back_to(request, withdrawn, request.t("Withdrawn from other accounts."))


def archive(request: PageRequest) -> Response:
    archived = request.call("archive_workflow", workflow_id=request.path["id"])
    return _back_to(request, archived, request.t("Archived. Runs in flight will finish."))


def discard(request: PageRequest) -> Response:
    discarded = request.call("discard_workflow_draft", **_shown(request))
    return _back_to(request, discarded, request.t("The draft is discarded."))


def _shown(request: PageRequest) -> JsonObject:
    return {"workflow_id": request.path["id"], "version_id": request.form.optional("version_id")}


def _back_to(request: PageRequest, result: JsonObject, flash: str) -> Response:
    return request.redirect(f"/workflows/{result['workflow_id']}", flash)


ROUTES = [
    get("/workflows/new", new_page),
    post("/workflows/new", save, back=new_page),
    get("/workflows/{id}/edit", edit_page),
    post("/workflows/{id}/edit", save, back=edit_page),
    post("/workflows/{id}/publish", publish, back=workflow_page),
    post("/workflows/{id}/withdraw", withdraw, back=workflow_page),
    post("/workflows/{id}/discard", discard, back=workflow_page),
    post("/workflows/{id}/archive", archive, back=workflow_page),
]
