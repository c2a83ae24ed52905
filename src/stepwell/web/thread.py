"""A run's comments, as pages show them. templates/comments/parts.html has the macros."""

from stepwell.core.jsondata import JsonObject
from stepwell.web.request import PageRequest


def open_thread(request: PageRequest, **which: str) -> JsonObject | None:
    """Loads all of a thread, oldest first, and marks it as read. Gives None to one who has no part in it."""
    thread = request.call_if_visible("list_comments", **which, limit=100)
    if thread is None:
        return None
    run_id = thread["run_id"]
    if thread["has_unread"]:
        request.call_later("mark_comments_read", run_id=run_id, through=thread["comments"][0]["number"])
    listed = thread["comments"] if thread["complete"] else all_comments(request, run_id)
    return thread | {"comments": listed[::-1]}


def all_comments(request: PageRequest, run_id: str) -> list[JsonObject]:
    return request.call_all("list_comments", "comments", run_id=run_id)
