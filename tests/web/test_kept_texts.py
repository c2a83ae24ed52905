"""What was typed into an editor comes back as it was typed, without secrets, to those who may edit it."""

import html
import re

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from stepwell.core import yamldata
from stepwell.db.schema import metadata
from tests.support.browser import review, visitor
from tests.support.graphs import list_document
from tests.web.test_stale_pages import DOCUMENTS, carried

KINDS = DOCUMENTS | {
    "event": lambda word: {"id": "paid", "description": word},
    "workflow": lambda word: list_document("one") | {"job": word},
}
ID, URL = {"workflow_id": "workflow:list"}, "/workflows/workflow:list"
TOOL = "id: tool:send\njob: Send\ninput_schema: {type: object}\nhttp: {url: 'https://tool.example/send'}\n"
FLOW = "id: tool:send, job: Send, input_schema: {type: object}, http: {url: 'https://tool.example/'}"
JSON = '"id": "tool:send", "job": "Send", "input_schema": {}, "http": {"url": "https://tool.example/"}'


def commented(document, remark="Why"):
    return f"\n# {remark} </textarea> & Tết\n\n" + yamldata.dump(document).replace("\n", "   # Beside\n\n", 1)


def shown(page):
    return html.unescape(re.search(r'name="source".*?>\n(.*?)</textarea>', page.text, re.S)[1])


def send(client, page, text, **more):
    action = html.unescape(re.search(r'action="([^"]*/(edit|new)[^"]*)"', page.text)[1])
    return client.post(action, data=carried(page) | {"source": text.replace("\n", "\r\n")} | more)


def is_stored(world, text):
    def rows(ctx):
        return [ctx.db.execute(sa.select(table)).all() for table in metadata.tables.values()]

    return any(text in str(value) for table in world.services.read(rows) for row in table for value in row)


def test_every_editor_gives_back_what_was_typed(world, serve):
    ann = world.person("ann", "admin")
    client = visitor(serve(world), ann)
    for kind, document in KINDS.items():
        name, plural = next(iter(document("").values())), "entities" if kind == "entity" else f"{kind}s"
        folder = "/workflows" if kind == "workflow" else f"/admin/{plural}"
        url = f"{URL}/edit" if kind == "workflow" else f"{folder}/edit?id={name}"
        text = commented(document("First"))
        send(client, client.get(f"{folder}/new"), text)
        page, older = client.get(url), client.get(url)
        assert shown(page) == text and "outdated" not in page.text, kind

        # A change of the comments alone is saved, and an older tab does not undo it unseen.
        text = commented(document("First"), "Second thoughts")
        send(client, page, text)
        refused = send(client, older, commented(document("First"), "Older"))
        assert refused.status_code == 409 and "<del># Second thoughts" in refused.text, kind
        ann.call(f"save_{kind}", **{kind: document("First")})
        assert shown(client.get(url)) == text, kind
        text = commented(document("First"), f"About the {kind}")
        assert send(client, refused, text).status_code == 200, kind

        ann.call("apply_documents", documents=[{plural: [document("Applied")]}])
        page = client.get(url)
        assert "Applied" in shown(page) and "#" not in shown(page), kind
        assert "outdated" in page.text and html.escape(text.strip()) in page.text, kind
        if kind != "workflow":
            assert is_stored(world, f"About the {kind}")
            ann.call(f"delete_{kind}", **{f"{kind}_id": name})
            assert not is_stored(world, f"About the {kind}")


def test_each_version_keeps_its_own_text(lite, serve):
    ann = lite.person("ann", "admin")
    client, texts = visitor(serve(lite), ann), {}
    for step in ("first", "second"):
        text = commented(list_document(step), step)
        send(client, client.get(f"{URL}/edit" if texts else "/workflows/new"), text)
        texts[ann.call("describe_workflow", **ID)["version_id"]] = text
    for step in ("replaced", "discarded"):
        text = commented(list_document(step), f"To be {step}")
        send(client, client.get(f"{URL}/edit"), text, draft="true")
        assert shown(client.get(f"{URL}/edit")) == text
    assert not is_stored(lite, "To be replaced")
    ann.call("discard_workflow_draft", **ID)
    assert not is_stored(lite, "To be discarded")
    for version, text in texts.items():
        assert shown(client.get(f"{URL}/edit?version={version}")) == text
        assert html.escape(text.strip()) in client.get(f"{URL}/source?version={version}").text
    copy = shown(client.get("/workflows/new?copy=workflow:list"))
    assert copy == text.replace("workflow:list", "workflow:list-copy")
    plain = ann.call("save_workflow", workflow=list_document("plain"))["version_id"]
    send(client, client.get(f"{URL}/edit"), commented(list_document("later")))
    assert "outdated" not in client.get(f"{URL}/edit?version={plain}").text


def test_a_text_is_only_for_those_who_may_edit_it(lite):
    ann, other = lite.person("ann", "admin"), lite.add_account("other")
    ann.call("save_role", role={"key": "writer", "permissions": ["workflow.write", "workflow.publish"]})
    author, colleague = lite.person("bob", "writer"), lite.person("cyd", "writer")

    def text_for(actor, kind, name):
        return actor.via("web").call("get_document_text", kind=kind, id=name)["text"]

    for kind, document in KINDS.items():
        text, name = commented(document("First")), next(iter(document("").values()))
        (author if kind == "workflow" else ann).via("web").call("save_document_text", kind=kind, text=text)
        assert [text_for(each, kind, name) for each in (ann, colleague, other)] == [text, None, None], kind
        assert colleague.via("web").refused("save_document_text", kind=kind, text=text).code == "FORBIDDEN"
    published = author.call("publish_workflow", **ID)["published_as"]
    assert text_for(other, "workflow", published) is None
    assert text_for(author, "workflow", name) == text
    ann.call("save_role", role={"key": "writer"})
    assert text_for(lite.person("dan", "writer"), "workflow", name) is None
    assert text_for(author, "workflow", name) is None


def test_a_secret_is_never_kept_in_the_text(lite):
    ann = lite.person("ann", "admin").via("web")
    schema = TOOL.replace("{type: object}", "\n  properties:\n    secret: {title: '# secret: kept'}")
    for typed, kept in (
        (f"# A\nsecret: hush-hush\n# B\n{TOOL}", f"# A\n# B\n{TOOL}"),
        (f"{TOOL}secret: hush-hush  # From the safe", f"{TOOL}# From the safe"),
        (f'"secr\\x65t": "hush\\x2dhush"\n{TOOL}', TOOL),
        (f"secret: >-\n  hush\n  hush\n\n# B\n{TOOL}", f"\n# B\n{TOOL}"),
        (f"secret:\n  hush-hush\n{TOOL}", TOOL),
        (f"secret: #hush-hush\n{TOOL}", TOOL),
        (f"secret: null\n# B\n{TOOL}", f"# B\n{TOOL}"),
        (f"secret:\n# B\n{TOOL}", f"# B\n{TOOL}"),
        (f"# A\n{{secret: hush-hush, {FLOW}}}", f"# A\n{{{FLOW}}}"),
        (f"# A\n{{{FLOW}, secret: hush-hush}}", f"# A\n{{{FLOW}}}"),
        (f'{{\n\t{JSON},\n\t"secret": "hush-hush"\n}}', f"{{\n\t{JSON}\n}}"),
        (f"# secret: hush-hush\n#   hush\n# B\n{TOOL}", f"# secret:\n# B\n{TOOL}"),
        (f"# Try Bearer hush-hush\nsecret: hush-hush\n{TOOL}", f"# Try Bearer …\n{TOOL}"),
        (f"# It was hush-hush\nsecret: a\n{TOOL}", f"# It was …\n{TOOL}"),
        (f"secret: hush-hush\n{schema}", schema),
        (f"{TOOL}# It is hush-hush\n", f"{TOOL}# It is …\n"),
    ):
        ann.call("save_document_text", kind="tool", text=typed)
        assert ann.call("get_document_text", kind="tool", id="tool:send")["text"] == kept, typed
        assert not is_stored(lite, "hush"), typed
    assert ann.call("list_tools")["tools"][0]["has_secret"]
    for kind in ("agent", "event"):
        text = commented(KINDS[kind]("First"))
        saved = ann.call("save_document_text", kind=kind, text=f"{text}secret: hush-hush\n")
        assert saved["has_secret"] and not is_stored(lite, "hush")
        assert ann.call("get_document_text", kind=kind, id=saved[f"{kind}_id"])["text"] == text


@pytest.mark.parametrize("plural", ["tools", "agents", "events"])
def test_an_example_comes_back_whole(lite, serve, plural):
    client = visitor(serve(lite), lite.person("ann", "admin"))
    page = client.get(f"/admin/{plural}/new")
    send(client, page, text := shown(page))
    assert shown(client.get(f"/admin/{plural}/edit?id={yamldata.load(text).value['id']}")) == text


@pytest.mark.slow
def test_the_editor_offers_an_outdated_text(lite, serve, browse):
    ann = lite.person("ann", "admin")
    page, text = browse(serve(lite), ann), f"# Billing owns this. Ask them before you change the URL.\n{TOOL}"
    page.goto("/admin/tools/new")
    page.get_by_label("Definition").fill(f"{text}secret: hush-hush\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="tool:send").click()
    expect(page.get_by_label("Definition")).to_have_value(text)
    review(page, "editor-kept")
    ann.call("save_tool", tool=KINDS["tool"]("Send an invoice"))
    page.reload()
    page.get_by_text("Show the outdated text").click()
    expect(page.get_by_role("group", name="Outdated text")).to_contain_text("Billing owns this")
    review(page, "editor-outdated")
