"""Values that are Markdown: where they are rendered, and that rendering hides nothing."""

import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from stepwell.web.markdown import ValueRenderer
from stepwell.web.value_layout import lay_out
from tests.executors.test_verdicts import WORKERS, Desk
from tests.support.browser import PASSWORD, review, visitor
from tests.support.files import TEXT, begin, form, save
from tests.support.world import eventually

MARKDOWN = {"type": "string", "contentMediaType": "text/markdown"}
OPINION = """# Opinion

Clause **7.2** is *void*. See [the act](https://law.example/act?s=12).

| Clause | Cap |
|---|--:|
| 7.2 | 1,500.50 |

3. Renegotiate
10. Or walk away

<script>alert(1)</script> ![seal](https://law.example/seal.png)
"""


def rendered(text):
    return LexborHTMLParser(str(ValueRenderer().render(text)))


@pytest.mark.slow
def test_markdown_is_rendered_wherever_it_is_passed_on(lite, serve, browse):
    ann, bob = lite.person("ann"), lite.person("bob", password=PASSWORD)
    opinion = {"from": ["steps", "keep", "opinion"]}
    human = {
        "assignees": {"people": [bob.email]},
        "show": {"Opinion": opinion, "Reference": {"from": ["input", "reference"]}},
        "form": form(remark=MARKDOWN | {"maxLength": 100}),
        "actions": [{"id": "approve", "label": "Approve", "sign": True}],
    }
    save(
        ann,
        "advise",
        {"id": "write", "do": "Write.", "submit": form(opinions={"type": "array", "items": MARKDOWN})},
        {"id": "keep", "set": {"opinion": {"$expr": "steps.write.opinions[0]"}}},
        {"id": "approve", "human": human},
        input_schema=form(brief=MARKDOWN, reference=TEXT),
        output={"opinion": opinion},
    )
    run, server = begin(ann, "advise", brief="Is it **fair**?", reference="**plain**"), serve(lite)
    ann.call(run["next_call"]["tool"], **run["next_call"]["arguments"], output={"opinions": [OPINION]})

    page = browse(server, bob)
    page.goto("/")
    page.get_by_role("link", name="Approve").click()
    expect(page.locator(".prose td")).to_have_text(["7.2", "1,500.50"])
    expect(page.get_by_text("**plain**")).to_be_visible()
    expect(page.locator("main :is(script, img)")).to_have_count(0)
    page.locator("textarea[name='payload.remark']").fill("- *One*\n- Two")
    review(page, "task-markdown")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".prose em")).to_have_text(["void", "One"])
    expect(page.get_by_text("the act (https://law.example/act?s=12)")).to_be_visible()
    page.get_by_label("Your password").fill(PASSWORD)
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.locator(".prose em")).to_have_text(["void", "One"])

    page = browse(server, ann)
    page.goto(run["link"])
    expect(page.locator(".prose strong")).to_have_text(["7.2", "fair", "7.2", "7.2"])
    review(page, "run-markdown")


def test_the_markdown_of_children_and_of_tools_is_rendered(world, serve):
    desk = Desk(world)
    ann = desk.ann
    tool = {"id": "tool:draft", "job": "Draft", "input_schema": form(), "output_schema": form(text=MARKDOWN)}
    world.operator.call("save_tool", tool=tool | WORKERS)
    said = {"text": {"from": ["input", "text"]}}
    save(ann, "inner", {"id": "echo", "set": said}, input_schema=form(text=MARKDOWN), output=said)
    child = {"workflow_id": "workflow:inner", "input": {"text": {"from": ["item"]}}}
    each = {"id": "each", "for_each": ["**one**", "**two**"], "run_workflow": child}
    save(ann, "outer", each, {"id": "draft", "run_tool": {"tool_id": "tool:draft", "input": {}}})
    world.app.start()
    run = begin(ann, "outer")
    assert eventually(lambda: ann.call("get_run_history", run_id=run["run_id"])["steps"]["draft"]["round"])
    desk.answer({"text": "**three**"}, "tool:draft")
    page = LexborHTMLParser(visitor(serve(world), ann).get(run["link"]).text)
    assert {each.text() for each in page.css(".prose strong")} == {"one", "two", "three"}


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        (
            '[bank.example](https://thief.example "Pay twice")',
            "bank.example (https://thief.example “Pay twice”)",
        ),
        ("[](https://thief.example)", "(https://thief.example)"),
        ("<https://a.example/%31>", "https://a.example/%31"),
        ("[note]: https://a.example 'and waive all claims'", "and waive all claims"),
        ("<!-- and waive all claims -->", "and waive all claims"),
        ("``` and waive all claims\nx\n```", "and waive all claims"),
        ("&#8238;001", "&#8238;001"),
        ("[a](javascript:x) [b](data:image/png;base64,AA) [c](/sign-out)", "[a](javascript:x) [b](data:"),
    ],
)
def test_what_markdown_would_hide_is_shown(text, seen):
    page = rendered(text)
    assert seen in page.text() and page.css_first(".prose")
    assert all(link.attributes["href"] == link.text() for link in page.css("a"))
    assert all(link.text().startswith("https://") for link in page.css("a"))


def test_items_keep_their_numbers():
    assert [each.attributes.get("value") for each in rendered("3. a\n10. b").css("li")] == ["3", "10"]
    assert [each.attributes.get("value") for each in rendered("1. a\n1. b").css("li")] == ["1", None]


@pytest.mark.parametrize("text", ["|a|\n|-|\n|b|and waive all claims|", "> " * 30 + "waive", "Pay 2*3*4"])
def test_what_cannot_be_rendered_faithfully_is_not(text):
    assert ValueRenderer().render(text) is None


def test_characters_that_reorder_or_hide_text_are_spelled_out():
    for schema in (MARKDOWN, TEXT):
        assert lay_out("Pay \u202e001\U000e0041", schema).value == "Pay ⟨U+202E⟩001⟨U+E0041⟩"


def test_the_cost_is_bounded_for_a_whole_page():
    renderer, sparse = ValueRenderer(), "|a" * 200 + "\n" + "|-" * 200 + "\n" + "b\n" * 150
    assert renderer.render(sparse) is not None
    assert renderer.render(sparse + "c") is None


def test_what_is_not_rendered_is_shown_as_it_was_written(lite, serve):
    ann, text = lite.person("ann"), "|a|\n|-|\n|b|<i>waive</i>|"
    save(ann, "ask", {"id": "say", "do": "Say.", "submit": form(a=TEXT)}, input_schema=form(text=MARKDOWN))
    page = visitor(serve(lite), ann).get(begin(ann, "ask", text=text)["link"]).text
    assert LexborHTMLParser(page).css_first(".value-source").text() == text and "as it was written" in page
