"""My Work, tasks and signing."""

from starlette.responses import Response

from stepwell.core.errors import Refusal, invalid
from stepwell.core.jsondata import Json, JsonObject, dumps, loads
from stepwell.core.messages import Message
from stepwell.engine.steps.human import ACTION
from stepwell.identity.sessions import FreshSignIn
from stepwell.operations.arguments import IDEMPOTENCY_KEY
from stepwell.schemas.validation import output_problems
from stepwell.tasks.presentation import Presentation, presentation_of
from stepwell.tasks.submission import sign
from stepwell.web.forms import UNREADABLE_FORM
from stepwell.web.request import PageRequest
from stepwell.web.routing import get, post
from stepwell.web.schema_form import draw_form, read_form
from stepwell.web.thread import open_thread
from stepwell.wire.http import json_reply

_VIEWS = {
    "active": {},
    "mine": {"holding": "mine"},
    "offered": {"holding": "offered"},
    "done": {"state": "done"},
}
_PAGE = 50
_IN_A_SECTION = 10
# The operations word these for assistants, and the page itself shows what has become of the task.
_STALE_CODES = ("CONFLICT", "TASK_HELD_BY_OTHER", "TASK_NOT_HELD")
_MOVED_ON = Message(
    "web.task_changed", "This task has changed since you opened it, so what you sent was not saved."
)


def my_work(request: PageRequest) -> Response:
    view, cursor = request.query.get("view", ""), request.query.get("cursor")
    sees_all = request.caller.can("instance.admin")
    unoffered = request.call("find_unoffered_tasks", limit=1)["work"] if sees_all else []
    if view == "unoffered":
        found = request.call("find_unoffered_tasks", limit=_PAGE, cursor=cursor)
    else:
        view = view if view in _VIEWS else "active"
        found = request.call("find_work", limit=_PAGE, cursor=cursor, **_VIEWS[view])
    is_front = view == "active" and not cursor
    return request.render(
        "work/work.html",
        view=view,
        found=found,
        any_unoffered=bool(unoffered),
        unread=request.call("find_unread_comments", limit=_IN_A_SECTION) if is_front else None,
        waiting=request.call("find_waiting_runs", limit=_IN_A_SECTION) if is_front else None,
    )


def dismiss(request: PageRequest) -> Response:
    chosen = {name: request.form.optional(name) for name in ("run_id", "batch_id")}
    request.call("dismiss_failure", **chosen)
    return request.redirect("/work", request.t("Dismissed. You can still find it under Runs."))


def _task(request: PageRequest) -> JsonObject:
    return request.call("get_task", record_id=request.path["id"])


def _presented(request: PageRequest) -> Presentation:
    how = request.services.read(lambda ctx: presentation_of(ctx, request.path["id"]), request.caller)
    request.note_files(how.task)
    return how


def _render(request: PageRequest, template: str, how: Presentation, **values: object) -> Response:
    """Draws a page that shows a task."""
    labels = {action["id"]: action["label"] for action in how.task["actions"]}
    shared = {"task": how.task, "labels": labels, "markdown_texts": how.markdown_texts, "has_previews": True}
    return request.render(template, **shared, **values)


def _without_action(output: Json) -> Json:
    if not isinstance(output, dict):
        return output
    return {key: value for key, value in output.items() if key != ACTION}


def task_page(request: PageRequest) -> Response:
    # As a call, this comes first, so that someone who is over their rate costs nothing more.
    thread = open_thread(request, record_id=request.path["id"])
    how = _presented(request)
    task, refusal = how.task, request.form.refusal
    if refusal and refusal.code in _STALE_CODES:
        request.form.refusal = Refusal(refusal.code, _MOVED_ON)
    feedback = task["feedback"] or {}
    has_draft = task["drafted_by"] or task["saved_values"]
    earlier = _without_action(feedback.get("previous")) or task["prefill"] or None
    held = task["saved_values"] if has_draft else earlier
    return _render(
        request,
        "work/task.html",
        how,
        said=_without_action(feedback.get("output")),
        said_by_voters=[(each["by"], _without_action(each["output"])) for each in feedback.get("votes", ())],
        fields=draw_form(request, "payload", task["form"], held, proposal=task["prefill"], format=how.format),
        assignees=how.assignees,
        thread=thread,
    )


def submit(request: PageRequest) -> Response:
    """Handles the task's form, whose buttons claim it, save a draft, take an action, or lead to signing."""
    if "claim" in request.form:
        request.call("claim_task", record_id=request.path["id"])
        # Drawn from what was sent, so that claiming loses nothing that was typed, and saves nothing.
        request.form.is_unsaved = True
        return task_page(request)
    task, action = _task(request), request.form.optional("action")
    waived = action in task["formless_action_ids"]
    values = read_form(request, "payload", task["form"], waived=waived)
    if "draft" in request.form:
        _save_draft(request, values)
        return request.redirect(task["link"], request.t("The draft is saved."))
    if action and action == task["signed_action_id"]:
        # Nobody should give their password only to hear that a field is wrong.
        if not waived and (problems := output_problems(task["form"], values)):
            raise invalid("the form", (problem.under("payload") for problem in problems))
        _save_draft(request, values)
        return request.redirect(f"{task['link']}/sign")
    payload = values | ({ACTION: action} if action else {})
    task = request.call("submit_task", record_id=task["record_id"], payload=payload)
    said = request.t("Your vote is recorded.") if "votes" in task else request.t("The task is finished.")
    return request.redirect(task["link"], None if task["failed_the_run"] else said)


def _save_draft(request: PageRequest, values: JsonObject) -> None:
    request.call(
        "save_task_draft", record_id=request.path["id"], values=values, replaces=request.form.basis()
    )


def signing_page(request: PageRequest) -> Response:
    how = _presented(request)
    task, refusal = how.task, request.form.refusal
    if task["status"] != "open" or not task["signed_action_id"] or not task["held_by_you"]:
        return task_page(request) if refusal else request.redirect(task["link"])
    if refusal and any(problem.path[:1] == ("payload",) for problem in refusal.problems):
        # A check refused the answer, which only the task's own form can correct.
        request.form.sent_to = task["link"]
        return task_page(request)
    answer = _without_action(_reviewed_values(request) if "values" in request.form else task["saved_values"])
    return _render(request, "work/sign.html", how, answer=answer, answer_json=dumps(answer))


def _reviewed_values(request: PageRequest) -> JsonObject:
    """Reads the values that the signing page showed, since an assistant can change the draft meanwhile."""
    values = loads(request.form.text("values"), "the form")
    if not isinstance(values, dict):
        raise Refusal("VALIDATION_ERROR", UNREADABLE_FORM)
    return values


def sign_task(request: PageRequest, fresh: FreshSignIn | None = None) -> Response:
    payload = _reviewed_values(request) | {ACTION: request.form.text("action")}
    arguments = {"record_id": request.path["id"], "payload": payload}
    if key := request.form.text("_key"):
        arguments[IDEMPOTENCY_KEY] = f"{key}:sign"
    proof = fresh or request.form.text("password")
    task = sign(request.invoker, request.caller, proof, arguments, request.request_id)
    return request.redirect(task["link"], request.t("Your signature is recorded."))


def release(request: PageRequest) -> Response:
    task = request.call("release_task", record_id=request.path["id"])
    # Someone who was handed a task that is not offered to them can no longer open it.
    still_seen = task["can_claim"] or task["can_assign"]
    return request.redirect(task["link"] if still_seen else "/work", request.t("The task is released."))


def suggest_assignees(request: PageRequest) -> Response:
    """Answers picker.js."""
    wanted = {"search": request.query.get("search", "")[:254], "limit": _IN_A_SECTION}
    people = request.call("list_task_assignees", record_id=request.path["id"], **wanted)["people"]
    return json_reply([{"id": each["email"], "label": each["email"], "key": each["name"]} for each in people])


def assign(request: PageRequest) -> Response:
    task = request.call("assign_task", record_id=request.path["id"], person=request.form.text("person"))
    said = request.t("{person} holds the task now.", person=task["claimed_by"])
    # Someone who has handed on a task that is not offered to them can no longer open it.
    return request.redirect(task["link"] if task["can_assign"] else "/work", said)


ROUTES = [
    get("/", my_work),
    get("/work", my_work),
    post("/work/dismiss", dismiss, back=my_work),
    get("/tasks/{id}", task_page),
    post("/tasks/{id}", submit, back=task_page),
    get("/tasks/{id}/sign", signing_page),
    post("/tasks/{id}/sign", sign_task, back=signing_page),
    post("/tasks/{id}/release", release, back=task_page),
    get("/tasks/{id}/assignees", suggest_assignees),
    post("/tasks/{id}/assign", assign, back=task_page),
]
