import re
from pathlib import Path

from playwright.sync_api import expect

from stepwell.core import yamldata
from stepwell.engine.evidence.verify import verify
from tests.events.support import deliver, history, post, receive, send
from tests.support.browser import review
from tests.support.effects import HeldEffects
from tests.support.steps import read, start
from tests.support.world import eventually

ROOT = Path(__file__).parents[2]
COMMIT = "a" * 40


def apply(world, text):
    assert not world.operator.call("apply_documents", documents=[yamldata.load(text).value])["warnings"]


def build(server, conclusion, commit=COMMIT, action="completed"):
    payload = {"action": action, "check_suite": {"head_sha": commit, "conclusion": conclusion}}
    return deliver(server, "build-finished", payload, secret="change-this-signing-secret").json()["status"]


def test_the_release_gate(world, serve):
    apply(world, (ROOT / "examples" / "release-gate.yaml").read_text())
    world.app.start()
    server, runner = serve(world), world.service("runner", "runner")
    ann, max_ = world.person("ann"), world.person("max", "maintainer")
    run_id = ann.call("start_workflow", workflow_id="workflow:fix-and-release", input={"bug": "Off by one"})[
        "run_id"
    ]

    def at(step_id):
        return eventually(lambda: (step := read(ann, run_id)["step"])["step_id"] == step_id and step)

    def fix(diff):
        ann.call(
            "submit_workflow_step",
            **read(ann, run_id)["next_call"]["arguments"],
            output={"commit": COMMIT, "diff": diff},
        )
        for target, output in (
            ({"tool_id": "tool:tests"}, {"exit_code": 0}),
            ({"agent_id": "judge"}, {"pass": True, "reason": "It does."}),
        ):
            job_id = eventually(lambda target=target: runner.call("take_job", **target).get("job_id"))
            runner.call("finish_job", job_id=job_id, output=output)

    assert [build(server, None, action="requested"), build(server, "success", "b" * 40)] == [
        "dropped",
        "accepted",
    ]
    assert build(server, "failure") == "accepted"
    fix("-1")
    task_id = at("release")["task_id"]
    assert max_.call("get_task", record_id=task_id)["shown"]["Build"] == "failure"
    max_.call("submit_task", record_id=task_id, payload={"_action": "again"})
    assert at("fix")["given"]["last_build"]["conclusion"] == "failure"
    fix("+1")
    assert at("build")["given"] == {"event": "build-finished", "key": COMMIT}
    assert [build(server, "failure"), build(server, "success")] == ["repeated", "accepted"]
    assert max_.call("get_task", record_id=at("release")["task_id"])["shown"]["Build"] == "success"
    builds = [each for each in history(world, run_id, "admitted") if each["step_id"] == "build"]
    assert [(each["by"], each["channel"]) for each in builds] == [("event:build-finished", "event")] * 2
    assert verify(ann.call("get_evidence", run_id=run_id), None)


def test_the_manuals_callback(lite, serve):
    manual, effects = (ROOT / "docs" / "events.md").read_text(), HeldEffects(lite)
    recipe, trigger = re.findall(r"(?s)```yaml\n(.*?)```", manual)
    lite.operator.call("save_event", event={"id": "order-paid"})
    apply(lite, recipe)
    apply(lite, "id: workflow:t\njob: T\nmcp: true\nsteps: [{id: a, set: {a: 1}}]\n" + trigger)
    lite.operator.call(
        "save_tool",
        tool={
            "id": "tool:render",
            "job": "Render",
            "input_schema": {"type": "object"},
            "workers": {"roles": ["admin"]},
        },
    )
    run_id = lite.operator.call("start_workflow", workflow_id="workflow:render")["run_id"]
    job = lite.operator.call("take_job", tool_id="tool:render")
    lite.operator.call("finish_job", job_id=job["job_id"], output={})
    bearer, body = re.search(r"""(?s)"Authorization: (.*?)".*?-d '(.*?)'""", manual).groups()
    body = body.replace("RUN_ID", job["input"]["reference"])
    assert post(serve(lite), "video-rendered", body, {"Authorization": bearer}).is_success
    effects.run()
    assert read(lite.operator, run_id)["result"]["rendered"]["url"].endswith("1.mp4")


def test_the_pages_show_what_is_awaited_and_what_came(lite, serve, browse):
    webhook = {"verify": "github", "if": "body.total > 0", "key": "body.order"}
    event = {"id": "paid", "senders": {"roles": ["admin"]}, "secret": "hush-hush", "webhook": webhook}
    lite.operator.call("save_event", event=event)
    server, ann, key = serve(lite), lite.person("ann", "admin"), "<b>A-1</b>"
    send(ann, key)
    for payload in ({"total": 0}, {"total": 1}, {"total": 1, "order": "x" * 300}):
        deliver(server, "paid", payload, secret="hush-hush")
    deliver(server, "paid", {})
    run_id = start(ann, receive(key=key, title="Payment", submit={"type": "object", "required": ["total"]}))
    for locale, waiting, passed, refused in (
        ("en-US", "is waiting for the event paid", "An event was passed over", "does not match the secret"),
        ("vi-VN", "đang chờ sự kiện paid", "Một sự kiện đã bị bỏ qua", "không khớp với khóa bí mật"),
    ):
        page = browse(server, ann, locale=locale)
        page.goto(f"/instances/{run_id}")
        expect(page.locator(".notice", has_text=waiting).first).to_contain_text(key)
        review(page, f"event-awaited-{locale}")
        page.goto(f"/instances/{run_id}/history")
        expect(page.get_by_text(passed)).to_be_visible()
        page.goto("/admin/events")
        review(page, f"events-{locale}")
        page.get_by_role("link", name="paid").click()
        expect(page.get_by_text(f"{server.url}/hooks/default/paid")).to_be_visible()
        expect(page.locator(".deliveries li")).to_have_count(5)
        expect(page.locator(".deliveries")).to_contain_text(refused)
        assert "hush" not in page.content()
        review(page, f"deliveries-{locale}")
    send(ann, key, total=1234)
    page.goto(f"/instances/{start(ann)}")
    expect(page.locator("#step-paid")).to_contain_text("234")
    review(page, "event-received")
    assert page.goto("/workflows/workflow:w").ok
