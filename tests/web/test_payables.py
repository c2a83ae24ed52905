"""The payables example, from an upload in the browser to a call on a ledger that demands its key."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from stepwell.engine.evidence.verify import verify
from tests.support.browser import review
from tests.support.records import add
from tests.support.servers import cli, serving
from tests.support.sites import new_site, reply
from tests.support.world import new_world
from tests.web.test_uploads import attach, expect_drawn

EXAMPLE = Path(__file__).with_name("payables.yaml").read_text(encoding="utf-8")
KEY = "change-this-key"
INVOICE = """<h1>Invoice 2027-014</h1><p>Order PO 7/A</p>
<table width="60%"><tr><td>DESK-1<td>1,200.00<tr><td>LAMP-2<td>85.50<tr><td>Total<td>1,285.50</table>"""


def with_key_only(handler):
    (reply({"entry": 1}) if handler.headers["X-Api-Key"] == KEY else reply("Who are you?", 401))(handler)


def extracted(desk, lamp):
    return {
        "lines": [{"sku": "DESK-1", "amount": desk}, {"sku": "LAMP-2", "amount": lamp}],
        "total": desk + lamp,
    }


def decide(page, task, shown, action):
    page.goto("/")
    page.get_by_role("link", name=task).click()
    expect(page.get_by_role("main")).to_contain_text(shown)
    expect_drawn(page.get_by_role("img", name="Preview of invoice.pdf"))
    return page.get_by_role("button", name=action)


@pytest.mark.slow
def test_an_invoice_from_its_upload_to_the_ledger(backend, tmp_path, browse):
    with (
        new_site() as ledger,
        new_world(backend, tmp_path, allow_outbound=(ledger.place,)) as world,
        serving(world) as server,
    ):
        ledger.on("/orders/PO%207%2FA/invoices", with_key_only)
        text = EXAMPLE.replace("https://erp.example.com", f"http://{ledger.place}")
        (example := tmp_path / "payables.yaml").write_text(text, encoding="utf-8")
        applied = cli(world, "apply", example)
        assert applied.returncode == 0, applied.stderr
        add(world.operator, "order_line", order="PO 7/A", sku="DESK-1")
        clerk, buyer, *managers = (
            world.person(*each)
            for each in [["clerk"], ["bo", "buyer"], ["mai", "manager"], ["max", "manager"]]
        )
        world.app.start()

        printer = browse(server)
        printer.set_content(INVOICE)
        run_page = browse(server, clerk)
        run_page.goto("/workflows/workflow:pay-an-invoice/start")
        run_page.get_by_label("Order number").fill("PO 7/A")
        attach(run_page, "Invoice", "invoice.pdf", printer.pdf())
        run_page.get_by_role("button", name="Start", exact=True).click()
        run_page.wait_for_url("**/instances/*")

        assistant = server.mcp(clerk)
        run = assistant.call("read_workflow_run", run_id=run_page.url.rpartition("/")[2], wait_seconds=25)
        assert "1,285.50" in run["step"]["given"]["pages"][0]["text"]
        tool, arguments = run["next_call"]["tool"], run["next_call"]["arguments"]
        refusal = assistant.refused(tool, **arguments, output=extracted(1190, 95.5))
        assert refusal["code"] == "OUTPUT_REFUSED"
        assert {each["says"] for each in refusal["problems"]} == {"Every figure is on the invoice"}
        assistant.call(tool, **arguments, output=extracted(1200, 85.5))

        page = browse(server, buyer)
        accept = decide(page, "LAMP-2 was not ordered", "LAMP-2", "Accept")
        review(page, "payables-buyer")
        accept.click()
        expect(page.get_by_text("chose “Accept”")).to_be_visible()
        assert buyer.call("find_runs")["runs"][0]["name"] == "Invoice for PO 7/A"
        for manager in managers:
            approve = decide(page := browse(server, manager), "Approve the invoice", "1,285.5", "Approve")
            assert ledger.seen == []
            with page.expect_navigation():
                approve.click()

        expect(run_page.locator(".page-header")).to_contain_text("Completed")
        review(run_page, "payables-run")
        [posted] = ledger.seen
        assert posted.headers["X-Api-Key"] == KEY
        assert posted.json == {"total": 1285.5, "approved_by": [each.email for each in managers]}
        assert clerk.call("read_workflow_run", run_id=run["run_id"])["output"] == {"posted": True}
        run_page.get_by_role("link", name="Report").click()
        expect(run_page.locator("#files")).to_contain_text("invoice.pdf")
        review(run_page, "payables-report")
        assert KEY not in run_page.content()
        assert verify(buyer.call("get_evidence", run_id=run["run_id"]), None).state.status == "completed"
