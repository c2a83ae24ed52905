from pathlib import Path

import pytest

from stepwell.core import limits
from stepwell.core.jsondata import size
from stepwell.extraction import documents, media_types
from tests.support.sites import FLOOD, new_site, reply
from tests.support.steps import settled, start, tool_step

PAGE = """<!doctype html><title>Wells</title><style>p {color: red}</style><script>hidden("<p>")</script>
<h1>Step&shy;wells</h1><p>Chand <b>Bao</b>ri has
  3,500 steps &amp; 13 storeys.<br>It is old.</p><svg><text>logo</text></svg><table><td>a<td>b</table>End"""


def strings(name):
    return {"type": "object", "required": [name], "properties": {name: {"type": "array"}}}


def test_an_invented_quotation_is_refused(busy, site):
    url = site.on("/wells", reply(PAGE, content_type="text/html; charset=utf-8"))
    on_a_page = {
        "kind": "mentioned-in",
        "path": ["this", "quotes"],
        "in": ["steps", "quote", "pages", "*", "text"],
    }
    run_id = start(
        busy.operator,
        {"id": "name", "title": "Name pages", "do": "Name pages.", "submit": strings("urls")},
        tool_step("tool:web.fetch", {"urls": {"from": ["steps", "name", "urls"]}}),
        {
            "id": "cite",
            "title": "Cite",
            "do": "Quote them.",
            "submit": strings("quotes"),
            "checks": [{"says": "Each quotation is on a page", **on_a_page}],
        },
    )
    busy.operator.call("submit_workflow_step", run_id=run_id, step_id="name", output={"urls": [url]})
    assert settled(busy.operator, run_id)["step"]["step_id"] == "cite"
    cite = {"run_id": run_id, "step_id": "cite"}
    refusal = busy.operator.refused("submit_workflow_step", **cite, output={"quotes": ["has 9,000 steps"]})
    assert (refusal.code, "9,000" in refusal.message) == ("OUTPUT_REFUSED", True)
    run = busy.operator.call("submit_workflow_step", **cite, output={"quotes": ["Baori has 3,500 steps"]})
    assert run["status"] == "completed"


def fetched(world, *urls):
    run_id = start(world.operator, tool_step("tool:web.fetch", {"urls": list(urls)}))
    assert settled(world.operator, run_id)["status"] == "completed"
    return world.operator.call("read_workflow_run", run_id=run_id, step_id="quote")["output"]


def test_a_page_that_cannot_be_had_says_why_and_spoils_no_other(busy, site):
    with new_site() as unlisted:
        causes = {
            site.on("/gone", reply("Words of an error page", 404)): "HTTP 404",
            site.on("/pdf", reply(b"%PDF", content_type="application/pdf")): "damaged",
            site.on("/zip", reply(b"PK", content_type="application/zip")): "application/zip",
            site.on("/huge", FLOOD): "larger than",
            unlisted.on("/", reply("private")): "not a public address",
            "no url": "not an http",
        }
        *bad, good = fetched(busy, *causes, site.on("/shaky", reply("", 503), reply("a\0b")))["pages"]
    assert [(page["url"], page["text"], causes[page["url"]] in page["error"]) for page in bad] == [
        (url, "", True) for url in causes
    ]
    assert (good["status"], good["text"]) == (200, "a\ufffdb")


def test_long_pages_are_cut_to_fit_and_short_ones_are_whole(busy, site):
    long, short = site.on("/long", reply('đ"' * 400_000)), site.on("/short", reply("short"))
    output = fetched(busy, long, short, long)
    assert [page.get("truncated") for page in output["pages"]] == [True, None, True]
    assert 0.99 * limits.DOCUMENT_BYTES < size(output) <= limits.DOCUMENT_BYTES


def test_each_case_reads_as_a_browser_shows_it(busy, site):
    texts = {
        "meta-shift-jis": "納期は月曜日です",
        "meta-gb2312": "交货时间",
        "undeclared-1252": "Café für alle",
        "header-latin1": "It’s 40 € net",
        "sup": "The dose is 10³ units. It costs $19⁹⁹.\nPrice: ~~80~~ 60 EUR",
        "hidden": "Open daily.",
        "soft-hyphen": "Die Lieferzeit ist kurz.",
    }
    urls = {}
    for file in (Path(__file__).parents[1] / "cases/pages").iterdir():
        charset = "; charset=iso-8859-1" if file.stem == "header-latin1" else ""
        urls[file.stem] = site.on(
            f"/{file.name}", reply(file.read_bytes(), content_type=f"text/html{charset}")
        )
    pages = fetched(busy, *urls.values())["pages"]
    assert {name: page["text"] for name, page in zip(urls, pages, strict=True)} == texts


def test_other_text_is_decoded_in_the_same_way(busy, site):
    plain = site.on("/plain", reply(b"<b>40 \x80</b>", content_type="text/plain; charset=ISO-8859-1"))
    data = site.on("/data", reply('\ufeff{"a": "é"}', content_type="application/json"))
    xhtml = site.on("/xhtml", reply('<script src="a.js"/><p>Kept</p>', content_type=media_types.XHTML))
    texts = [page["text"] for page in fetched(busy, plain, data, xhtml)["pages"]]
    assert texts == ["<b>40 €</b>", '{"a": "é"}', "Kept"]


@pytest.mark.slow
def test_markup_that_would_take_minutes_to_parse_fails_only_its_own_page(busy, site, monkeypatch):
    monkeypatch.setattr(documents, "_WEB_PAGE_SECONDS", 2)
    deep = site.on("/deep", reply("<div>" * 500_000, content_type="text/html"))
    bad, good = fetched(busy, deep, site.on("/good", reply("<p>Fine", content_type="text/html")))["pages"]
    assert (bad["text"], "could not be read within" in bad["error"], good["text"]) == ("", True, "Fine")
