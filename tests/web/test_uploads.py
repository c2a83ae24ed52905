"""Choosing files in forms, and the links and previews that pages show of them."""

from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from stepwell.core import limits
from stepwell.web.outline import outline
from tests.support.browser import PASSWORD, review, visitor
from tests.support.files import FILE, TEXT, begin, download, form, save, upload
from tests.support.records import add, define, field

ODD_NAME = '../<b>"a"</b> {cause} $&.txt'
ANY_STEP = {"id": "say", "do": "Say.", "submit": form(said=TEXT)}


def choose(control, name, content=b"Some text"):
    control.set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def attach(page, label, name, content=b"Some text"):
    choose(page.get_by_label(label, exact=True).last, name, content)
    expect(page.get_by_role("link", name=name)).to_be_visible()


def picture():
    Image.new("RGB", (300, 200), "teal").save(saved := BytesIO(), "PNG")
    return saved.getvalue()


def pdf(pages):
    first, *rest = (Image.new("RGB", (200, 280), (255, 255, 60 * n)) for n in range(pages))
    first.save(saved := BytesIO(), "PDF", save_all=True, append_images=rest)
    return saved.getvalue()


def expect_drawn(image):
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)


def held(page):
    return page.locator(".upload").get_by_role("link")


def started_with(ann, page):
    page.get_by_role("button", name="Start", exact=True).click()
    page.wait_for_url("**/instances/*")
    return ann.call("read_workflow_run", run_id=page.url.rpartition("/")[2])["input"]


@pytest.fixture
def start_form(lite, serve, browse):
    ann = lite.person("ann")
    schema = form(
        code=TEXT | {"pattern": "^[0-9]+$"},
        contract=FILE | {"description": "As signed."},
        annexes={"type": "array", "items": FILE},
        witness=form(passport=FILE),
    )
    save(ann, "file", ANY_STEP, input_schema=schema | {"required": ["contract"]})
    page = browse(serve(lite), ann)
    page.goto("/workflows/workflow:file/start")
    return ann, page


@pytest.mark.slow
def test_files_outlive_leaving_and_a_refusal_and_can_be_replaced_or_removed(start_form):
    ann, page = start_form
    attach(page, "Contract", "first.txt")
    attach(page, "Contract", ODD_NAME, b"The contract")
    for name in ("a.txt", "b.txt"):
        page.get_by_role("button", name="Add to Annexes").click()
        attach(page, "Annexes", name, name.encode())
    attach(page, "Passport", "passport.png", picture())
    names = [ODD_NAME, "a.txt", "b.txt", "passport.png"]
    page.get_by_role("link", name="My Work").click()
    page.go_back()
    expect(held(page)).to_have_text(names)

    page.get_by_label("Code").fill("x")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("[data-refusal]")).to_be_visible()
    expect(held(page)).to_have_text(names)
    review(page, "start-with-files")
    page.get_by_label("Code").fill("1")
    page.get_by_role("button", name="Remove", exact=True).nth(1).click()
    given = started_with(ann, page)
    files = [given["contract"], *given["annexes"], given["witness"]["passport"]]
    assert [download(ann, each) for each in files] == [b"The contract", b"b.txt", picture()]

    with page.expect_download() as saved:
        page.get_by_role("link", name=ODD_NAME).click()
    assert saved.value.path().read_bytes() == b"The contract" and "/" not in saved.value.suggested_filename
    page.get_by_role("button", name="Preview passport.png").click()
    expect_drawn(page.get_by_role("dialog").get_by_role("img"))
    review(page, "run-preview")
    page.get_by_role("button", name="Close").click()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download with files").click()
    assert b"The contract" in saved.value.path().read_bytes()
    page.get_by_role("link", name="History").click()
    expect(page.locator(".timeline")).to_contain_text(ann.call("get_file", file_id=files[0])["sha256"])
    review(page, "history-files")


def test_a_form_waits_for_its_upload_and_a_failed_one_loses_nothing(start_form, tmp_path):
    ann, page = start_form
    contract, faults = page.get_by_label("Contract", exact=True), page.locator("[data-fault]:visible")
    start = page.get_by_role("button", name="Start", exact=True)
    page.get_by_label("Code").fill("7")
    assert not contract.evaluate("control => control.checkValidity()")
    attach(page, "Contract", "kept.txt", b"Kept")

    with (large := tmp_path / "large.pdf").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    contract.set_input_files(large)
    expect(faults).to_have_text("“large.pdf” is larger than the limit of 50 MiB. Split or compress it.")
    choose(contract, "empty.txt", b"")
    expect(faults).to_contain_text("“empty.txt” was not uploaded. The file is empty.")

    waiting = []
    page.route("**/files", lambda route: waiting.append(route))
    with page.expect_request("**/files"):
        choose(contract, "slow.txt")
    start.click()
    expect(faults).to_contain_text("“slow.txt” is still being uploaded.")
    expect(page.get_by_role("progressbar")).to_be_visible()
    review(page, "start-uploading")
    waiting[0].fulfill(status=408, body="The proxy gave up.")
    expect(faults).to_have_text("The upload of “slow.txt” broke off. Choose it again.")
    choose(contract, "unwanted.txt")
    page.get_by_role("button", name="Cancel").click()
    page.unroute("**/files")

    cookies = page.context.cookies()
    page.context.clear_cookies()
    choose(contract, "late.txt")
    expect(faults).to_contain_text("your session has ended")
    page.context.add_cookies(cookies)
    given = started_with(ann, page)
    assert (given["code"], download(ann, given["contract"])) == ("7", b"Kept")


@pytest.mark.slow
def test_a_tasks_file_outlives_a_draft_signing_and_going_back(world, serve, browse):
    ann, bob = world.person("ann"), world.person("bob", password=PASSWORD)
    human = {
        "assignees": {"people": [bob.email]},
        "show": {name.title(): {"from": ["input", name]} for name in ("contract", "quoted")},
        "form": form(receipt=FILE),
        "actions": [{"id": "approve", "label": "Approve", "sign": True}],
    }
    save(ann, "ask", {"id": "check", "human": human}, input_schema=form(contract=FILE, quoted=TEXT))
    contract = upload(ann, pdf(2), "contract.pdf")
    run, page = begin(ann, "ask", contract=contract, quoted=contract), browse(serve(world), bob)
    page.goto(f"/tasks/{run['step']['task_id']}")
    expect(page.get_by_text(contract)).to_be_visible()
    expect_drawn(preview := page.get_by_role("img", name="Preview of contract.pdf"))
    page.get_by_role("button", name="Next page").click()
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    expect(preview).to_have_attribute("src", f"/files/{contract}/pages/2")
    expect_drawn(preview)

    attach(page, "Receipt", "receipt.txt", b"Paid")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("The draft is saved.")).to_be_visible()
    expect(held(page)).to_have_text(["receipt.txt"])
    expect_drawn(preview)
    review(page, "task-with-files")
    page.get_by_role("button", name="Approve").click()
    page.wait_for_url("**/sign")
    page.go_back()
    expect(held(page)).to_have_text(["receipt.txt"])
    page.get_by_role("button", name="Approve").click()
    page.get_by_label("Your password").fill(PASSWORD)
    expect(page.locator(".file a")).to_have_text(["contract.pdf", "receipt.txt"])
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_text("signed “Approve”")).to_be_visible()
    output = ann.call("read_workflow_run", run_id=run["run_id"], step_id="check")["output"]
    assert download(ann, output["receipt"]) == b"Paid"


def test_a_records_file_in_its_form_page_table_and_history(lite, serve, browse):
    define(lite, "asset", field("name", required=True, unique=True), field("photo", "file"))
    ann = lite.person("ann", "admin")
    add(ann, "asset", name="Taken")
    page = browse(serve(lite), ann, locale="vi-VN")
    page.goto("/entities/asset/new")
    attach(page, "Photo", "old.png", picture())
    page.reload()
    page.get_by_label("Name").fill("Taken")
    page.get_by_role("button", name="Lưu").click()
    expect(page.locator("[data-refusal]")).to_be_visible()
    expect(held(page)).to_have_text(["old.png"])
    review(page, "record-form-file")
    page.get_by_label("Name").fill("Crane")
    page.get_by_role("button", name="Lưu").click()
    expect_drawn(page.get_by_role("main").get_by_role("img"))
    review(page, "record-file")

    url = page.url
    page.goto(f"{url}/edit")
    attach(page, "Photo", "new.png", picture())
    page.get_by_role("button", name="Lưu").click()
    page.wait_for_url(url)
    page.goto("/entities/asset")
    page.get_by_role("row", name="Crane").get_by_role("button", name="new.png").click()
    expect_drawn(page.get_by_role("dialog").get_by_role("img"))
    page.keyboard.press("Escape")
    review(page, "table-files")

    page.goto(f"{url}/edit")
    page.locator("[data-removes-file]").click()
    page.get_by_role("button", name="Lưu").click()
    page.wait_for_url(url)
    expect(page.locator(".file")).to_have_count(0)
    page.goto(f"{url}/history")
    expect(page.locator(".file a")).to_have_text(["new.png", "old.png", "new.png", "old.png"])
    review(page, "record-history-files")


@pytest.mark.slow
def test_a_preview_that_cannot_be_made_says_why(lite, serve, browse):
    ann = lite.person("ann")
    broken = {
        "cut.pdf": (pdf(1)[:200], "damaged"),
        "text.pdf": (b"Only text", "PDF"),
        "page.png": (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not the image that its name says"),
        "cut.png": (picture()[:20], "damaged"),
    }
    save(ann, "file", ANY_STEP, input_schema=form(files={"type": "array", "items": FILE}))
    run = begin(ann, "file", files=[upload(ann, content, name) for name, (content, _) in broken.items()])
    page = browse(serve(lite), ann)
    page.goto(run["link"])
    for name, (_, cause) in broken.items():
        page.get_by_role("button", name=f"Preview {name}").click()
        expect(page.locator("#preview .notice:visible")).to_contain_text(cause)
        page.keyboard.press("Escape")


def test_a_file_never_runs_as_a_page_and_its_id_grants_nothing(lite, serve):
    ann, server = lite.person("ann"), serve(lite)
    mine, others = visitor(server, ann), visitor(server, lite.person("bob"))
    for name in ("page.html", "drawing.svg"):
        file_id = upload(ann, "<svg xmlns='http://www.w3.org/2000/svg'><script>x()</script></svg>", name)
        headers = mine.get(f"/files/{file_id}").headers
        assert headers["content-type"] == "application/octet-stream"
        assert headers["content-disposition"].startswith("attachment")
        assert headers["content-security-policy"].startswith("sandbox")
    file_id = upload(ann, pdf(1), "secret.pdf")
    assert [others.get(f"/files/{file_id}{end}").status_code for end in ("", "/pages/1")] == [404, 404]
    for end in ("link", "preview"):
        assert "secret" in mine.get(f"/files/{file_id}/{end}").text
        assert "secret" not in others.get(f"/files/{file_id}/{end}").text


def test_an_attachment_of_an_older_format_stays_text():
    schema = form(files={"type": "array", "items": FILE})
    assert [outline(schema, each).members["files"].item.kind for each in (2, 3)] == ["text", "file"]
