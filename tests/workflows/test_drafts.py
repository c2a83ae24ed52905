"""A draft goes only when it is released, replaced or discarded on purpose."""

import html
import re

import pytest

from stepwell.core import yamldata
from stepwell.workflows.tables import workflows
from tests.support.browser import visitor
from tests.support.graphs import list_document
from tests.web.test_stale_pages import carried
from tests.web.test_what_pages_say import words

ID, URL = {"workflow_id": "workflow:list"}, "/workflows/workflow:list"


@pytest.fixture
def ann(lite):
    return lite.person("ann", "admin")


def save(actor, step, **options):
    return actor.call("save_workflow", workflow=list_document(step), **options)["version_id"]


def draft_of(actor):
    return actor.call("describe_workflow", **ID)["draft_version_id"]


def send(client, page, step, **more):
    action = html.unescape(re.search(r'action="([^"]*/edit[^"]*)"', page.text)[1])
    return client.post(action, data=carried(page) | {"source": yamldata.dump(list_document(step))} | more)


def test_a_release_keeps_a_draft_that_it_does_not_name(ann):
    first, draft = save(ann, "first"), save(ann, "draft", draft=True)
    unseen = ann.refused("save_workflow", workflow=list_document("second"), replaces=first)
    assert unseen.code == "STALE_VERSION"
    save(ann, "second", released=first)
    stale = ann.refused("save_workflow", workflow=list_document("third"), released=first)
    assert stale.code == "STALE_VERSION"
    save(ann, "third")
    assert draft_of(ann) == draft
    save(ann, "third", replaces=draft)
    assert draft_of(ann) is None
    save(ann, "draft", draft=True)
    save(ann, "draft")
    assert draft_of(ann) is None


def test_a_first_release_can_say_that_it_read_none(ann):
    draft = save(ann, "draft", draft=True)
    save(ann, "first", replaces=draft, released="")
    assert ann.refused("save_workflow", workflow=list_document("second"), released="").code == "STALE_VERSION"
    assert "keep_draft" in ann.refused("save_workflow", workflow=list_document("x"), keep_draft=True).message


def test_the_editor_of_the_live_version_leaves_the_draft_alone(lite, ann, serve):
    live, draft, client = save(ann, "live"), save(ann, "draft", draft=True), visitor(serve(lite), ann)
    page, older = (client.get(f"{URL}/edit?version={live}") for _ in range(2))
    assert "There is also a draft" in page.text
    refused = send(client, page, "not an id")
    assert refused.status_code == 422
    assert "The draft is kept" in send(client, refused, "mended").text and draft_of(ann) == draft

    assert send(client, older, "older").status_code == 409

    asked = send(client, client.get(f"{URL}/edit?version={live}"), "other", draft="true")
    assert asked.status_code == 409 and draft_of(ann) == draft
    send(client, asked, "other", draft="true")
    assert draft_of(ann) not in (None, draft)
    send(client, client.get(f"{URL}/edit"), "finished")
    assert draft_of(ann) is None


def test_an_unchanged_draft_is_no_draft(lite, ann, serve):
    live, client = save(ann, "live"), visitor(serve(lite), ann)
    assert "there is no draft" in send(client, client.get(f"{URL}/edit"), "live", draft="true").text
    assert draft_of(ann) is None
    # An earlier release stored it so.
    lite.services.write(lambda ctx: ctx.db.execute(workflows.update().values(draft_id=live)))
    assert draft_of(ann) is None
    assert [each["has_draft"] for each in ann.call("list_editable_workflows")["workflows"]] == [False]


def test_only_the_draft_that_was_seen_is_discarded(lite, ann, serve):
    older, client = save(ann, "older", draft=True), visitor(serve(lite), ann)
    assert "never been released" in ann.refused("discard_workflow_draft", **ID).message
    save(ann, "live")
    newer = save(ann, "newer", draft=True)
    assert lite.person("bob").refused("discard_workflow_draft", **ID).code == "FORBIDDEN"
    assert client.submit(f"{URL}/discard", version_id=older).status_code == 409 and draft_of(ann) == newer
    client.post(f"{URL}/discard", data=carried(client.get(f"{URL}?version={newer}")))
    assert draft_of(ann) is None


def test_only_the_version_that_is_shown_is_published(lite, ann, serve):
    earlier, client = save(ann, "earlier"), visitor(serve(lite), ann)
    stale = carried(client.get(URL))
    save(ann, "live")
    for other in (earlier, save(ann, "draft", draft=True)):
        assert f"{URL}/publish" not in client.get(f"{URL}?version={other}").text
    assert client.post(f"{URL}/publish", data=stale).status_code == 409
    assert ann.call("describe_workflow", **ID)["published"] is False


def test_a_run_links_its_own_version_for_those_who_can_see_it(lite, ann, serve):
    bob, version = lite.person("bob"), save(ann, "first")
    run, client = bob.call("start_workflow", **ID), visitor(serve(lite), bob)
    save(ann, "second")
    assert f'href="{URL}?version={version}"' in client.get(f"/instances/{run['run_id']}").text
    ann.call("archive_workflow", **ID)
    page = client.get(f"/instances/{run['run_id']}").text
    assert f'title="{version}"' in page and "?version=" not in page


def test_a_release_does_not_undo_a_later_one_unseen(lite, ann, serve):
    client = visitor(serve(lite), ann)

    def released():
        return ann.call("describe_workflow", **ID)["workflow"]["steps"][0]["id"]

    first, _ = save(ann, "first"), save(ann, "draft", draft=True)
    opened_before = client.get(f"{URL}/edit")
    save(ann, "hotfix")
    for url in (f"{URL}/edit", f"{URL}/edit?version={first}"):
        assert "id: hotfix" in re.search(r'id="changes".*?</details>', client.get(url).text, re.S)[0]
    asked = send(client, opened_before, "finished")
    assert asked.status_code == 409 and released() == "hotfix"
    assert "Someone changed this" in asked.text and "id: hotfix" in asked.text
    send(client, asked, "finished")
    assert (released(), draft_of(ann)) == ("finished", None)
    assert 'id="changes"' not in client.get(f"{URL}/edit").text


def test_a_version_s_page_says_what_is_in_use(lite, ann, serve):
    client = visitor(serve(lite), ann)
    save(ann, "unreleased", draft=True)
    assert "Who can start it Nobody" in words(client, URL)
    earlier, _, _ = save(ann, "earlier"), save(ann, "live"), save(ann, "draft", draft=True)
    assert "Who can start it Everyone" in words(client, URL)
    assert re.search(r"not released yet\.\s+<a", client.get(URL).text)
    assert "earlier version. Open the version in use" in words(client, f"{URL}?version={earlier}")
    ann.call("archive_workflow", **ID)
    assert "Who can start it Nobody Assistants Cannot" in words(client, URL)
