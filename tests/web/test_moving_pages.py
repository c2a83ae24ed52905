"""Moving runs with a preview, and a successor's pages."""

from playwright.sync_api import expect

from tests.successors.desk import Desk
from tests.support.browser import review, visitor

URGENT = {"submit": {"properties": {"urgent": {"type": "boolean"}}}}


def test_an_administrator_previews_a_move_and_makes_it(lite, serve, browse):
    desk, boss = Desk(lite), lite.person("boss", "admin")
    desk.save()
    small = desk.up_to("file", name="Invoice 70")
    desk.submit(large := desk.start(name="Invoice 7000"), output={"amount": 7000, "urgent": True})
    desk.decide(large)
    desk.pay()
    busy = desk.up_to("pay", name="Invoice in payment")
    desk.worker.call("take_job", tool_id="tool:pay")
    desk.ann.call("add_comment", run_id=small, text="Is it filed yet?")
    desk.save(pay={"run_tool": {"input": {"urgent": {"from": ["steps", "draft", "urgent"]}}}}, draft=URGENT)

    page = browse(server := serve(lite), boss)
    page.goto("/workflows/workflow:w")
    page.get_by_role("link", name="Move runs").click()
    expect(page.get_by_text("2 runs can move to the current version")).to_be_visible()
    expect(page.get_by_text("1 run will be stuck.")).to_be_visible()
    expect(page.locator(f"#run-{small}")).to_contain_text("Kept Draft, Approve, Pay")
    expect(page.locator(f"#run-{busy}")).to_contain_text("has a call or a child under way")
    review(page, "move-preview")
    page.get_by_text("Do some steps again").click()
    page.get_by_label("Approve").check()
    page.get_by_role("button", name="Preview again").click()
    expect(page.get_by_text("In 2 runs, someone is asked again.")).to_be_visible()
    page.go_back()
    assert desk.read(small)["status"] == "running"
    page.get_by_role("button", name="Move 2 runs").click()
    expect(page.get_by_text("2 runs were moved")).to_be_visible()
    review(page, "move-done")

    page.get_by_role("link", name="Invoice 7000").click()
    expect(page.get_by_text("“Pay” is held back").first).to_be_visible()
    review(page, "successor-stuck")
    page.get_by_role("link", name="in an earlier run").first.click()
    expect(page.get_by_text("Moved to another version by boss@example.com")).to_be_visible()
    review(page, "run-moved")
    page.get_by_role("link", name="Go to the run that continues it").click()
    successor = desk.read(large)["continued_as"]
    assert page.url.endswith(successor)
    for part in ("history", "report"):
        page.goto(f"/instances/{successor}/{part}")
        expect(page.get_by_role("link", name="in an earlier run").first).to_be_visible()
        review(page, f"successor-{part}")
    page.goto(f"/instances/{desk.read(small)['continued_as']}/comments")
    expect(page.get_by_text("Is it filed yet?")).to_be_visible()
    assert visitor(server, desk.ann).get("/workflows/workflow:w/move").status_code == 403


def test_why_a_run_is_not_moved_is_translated(lite, serve):
    desk, boss = Desk(lite), lite.person("boss", "admin")
    desk.save()
    desk.up_to("pay")
    desk.worker.call("take_job", tool_id="tool:pay")
    desk.save(draft=URGENT)
    page = visitor(serve(lite), boss, accept_language="vi").get("/workflows/workflow:w/move").text
    assert '<span class="message">Bước' in page and "under way" not in page
