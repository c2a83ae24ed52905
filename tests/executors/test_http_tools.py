import json
import threading
import time
from datetime import UTC, datetime

import pytest

from stepwell.outbound.waits import retry_after
from tests.support.sites import DRIP_BODY, DRIP_HEADERS, FLOOD, HANG, new_site, reply
from tests.support.steps import POSITIVE, TOTAL, outcome, read, save_tool, settled, start, tool_step
from tests.support.world import eventually

OK = reply({"total": 5})


@pytest.fixture
def call(busy, site):
    def call(*answers, step=None, http=None, **tool):
        site.seen.clear()
        save_tool(busy, **{"http": {"url": site.on("/", *answers), **(http or {})}, "secret": None, **tool})
        return start(busy.operator, step or tool_step(given={"item": "đèn"}))

    return call


def test_the_input_goes_as_json_with_the_secret(busy, site, call):
    run_id = call(OK, secret="hunter2", http={"headers": {"X-Team": "a"}})
    assert outcome(busy.operator, run_id) == {"total": 5}
    (seen,) = site.seen
    assert (seen.method, seen.json) == ("POST", {"item": "đèn"})
    assert (seen.headers["Authorization"], seen.headers["X-Team"]) == ("Bearer hunter2", "a")
    (admitted,) = read(busy.operator, run_id)["admitted"]
    assert (admitted["by"], admitted["channel"]) == ("tool:quote", "tool")


def test_a_query_that_is_too_long_says_so(busy, call):
    run_id = call(OK, step=tool_step(given={"q": "x" * 70_000}), http={"method": "GET"})
    assert "with its query, is longer than" in outcome(busy.operator, run_id)["error"]


def test_get_sends_a_query_that_cannot_change_the_tools_own(busy, site, call):
    given = {"q": "a&b=đ", "tag": ["x", 2], "on": True, "team": "theirs"}
    http = {"method": "GET", "url": f"http://{site.place}/?team=ours"}
    assert outcome(busy.operator, call(reply("", 204), step=tool_step(given=given), http=http)) == {}
    assert site.seen[0].path == "/?team=ours&q=a%26b%3D%C4%91&tag=x&tag=2&on=true"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (HANG, "no whole reply within 0.3 s"),
        (DRIP_BODY, "no whole reply within 0.3 s"),
        (DRIP_HEADERS, "no whole reply within 0.3 s"),
        (reply('{"total"', content_length=99, connection="close"), "connection"),
        (FLOOD, "larger than the limit"),
        (reply("", 307, location="/"), "redirects more than 5 times"),
        (reply('<html>Sign in {"total": 1}</html>', content_type="text/html"), "not valid JSON (text/html)"),
        (reply({"message": "bad key hunter2"}, 401), 'HTTP 401: {"message": "bad key [secret]"}'),
        (reply(b"\x00\xff", 500), "HTTP 500"),
        (reply("[" * 100_000, content_type="application/json"), "not valid JSON"),
        (reply('{"total": NaN}'), "NaN"),
        (reply('{"total": "\\u0000"}'), "NUL"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_reply_shows_its_cause_and_the_run_can_go_on(busy, site, call, answer, cause):
    run_id = call(answer, retries=0, secret="hunter2", timeout="PT0.3S" if "0.3" in cause else "PT60S")
    stuck = outcome(busy.operator, run_id)
    assert cause in stuck["error"] + str(stuck["problems"])
    assert "hunter2" not in str(busy.operator.call("get_run_history", run_id=run_id))
    save_tool(busy, http={"url": site.on("/", OK)})
    busy.operator.call("submit_workflow_step", run_id=run_id, step_id="quote", run_again=True)
    assert outcome(busy.operator, run_id) == {"total": 5}
    assert site.seen[0].headers["Idempotency-Key"] != site.seen[-1].headers["Idempotency-Key"]


@pytest.mark.parametrize("output", [[1, 2], "done", 0, None])
def test_any_json_is_an_output(busy, call, output):
    assert outcome(busy.operator, call(reply(json.dumps(output)))) == output


@pytest.mark.parametrize("kind", ["text/plain", "text/html; charset=utf-8", "application/json"])
def test_a_reply_in_plain_text_is_given_as_text(busy, call, kind):
    assert outcome(busy.operator, call(reply("đã xong", content_type=kind))) == {"text": "đã xong"}


def test_a_post_answered_with_302_does_not_get_another_pages_reply(busy, site, call):
    stuck = outcome(busy.operator, call(reply("", 302, location=site.on("/home", OK) + "?key=k")))
    assert f"HTTP 302, to http://{site.place}/home, " in stuck["error"]
    assert [seen.method for seen in site.seen] == ["POST"]


@pytest.mark.parametrize(("method", "status"), [("GET", 302), ("POST", 303)])
def test_a_redirect_that_names_the_result_is_followed(busy, site, call, method, status):
    run_id = call(reply("", status, location=site.on("/result", OK)), http={"method": method})
    assert outcome(busy.operator, run_id) == {"total": 5}
    assert [seen.method for seen in site.seen] == [method, "GET"]


@pytest.mark.slow
def test_retries_share_a_key_and_heed_retry_after(busy, site, call):
    times = []

    def limited(handler):
        times.append(time.monotonic())
        (OK if len(times) > 1 else reply("slow down", 429, retry_after=3))(handler)

    run_id = call(reply("", 408), limited, idempotent=True)
    waiting = eventually(lambda: "HTTP 429" in str(step := read(busy.operator, run_id)["step"]) and step)
    assert waiting["runs_tool"]["state"] == "working"
    assert outcome(busy.operator, run_id) == {"total": 5}
    assert times[1] - times[0] >= 3
    assert len(site.seen) == 3
    assert len({seen.headers["Idempotency-Key"] for seen in site.seen}) == 1


def test_a_redirect_is_followed_with_the_request_after_its_retry_after(busy, site, call):
    times = []

    def noting(answer):
        return lambda handler: times.append(time.monotonic()) or answer(handler)

    moved = reply("", 307, location=site.on("/new", noting(OK)), retry_after=1)
    assert outcome(busy.operator, call(noting(moved))) == {"total": 5}
    assert times[1] - times[0] >= 1
    assert [(seen.path, seen.json) for seen in site.seen] == [
        (path, {"item": "đèn"}) for path in ("/", "/new")
    ]


@pytest.mark.parametrize(
    ("answer", "tries"), [(reply("", 503), 2), (reply("", 400), 1), (reply("", 503, retry_after=10**9), 1)]
)
def test_only_what_may_pass_is_tried_again(busy, site, call, answer, tries):
    assert outcome(busy.operator, call(answer, retries=1, idempotent=True))["state"] == "failed"
    assert len(site.seen) == tries


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "120"}, 120),
        ({"retry-after": "Fri, 25 Dec 2026 09:02:00 GMT"}, 120),
        ({"retry-after": "Friday, 25-Dec-26 09:02:00 GMT"}, 120),
        ({"retry-after": "Fri Dec 25 09:02:00 2026"}, 120),
        ({"retry-after": "Fri, 25 Dec 2026 09:02:00 GMT", "date": "Fri, 25 Dec 2026 09:01:50 GMT"}, 10),
        ({"retry-after": "Fri, 25 Dec 2026 08:00:00 GMT"}, 0),
        *(({"retry-after": each}, 0) for each in ("-5", "soon", "nan", "²", "")),
    ],
)
def test_retry_after_is_seconds_or_a_date(headers, seconds):
    assert retry_after(headers, datetime(2026, 12, 25, 9, tzinfo=UTC)) == seconds


@pytest.mark.parametrize(
    ("tool", "step", "total"), [({"output_schema": TOTAL}, {}, "five"), ({}, {"checks": [POSITIVE]}, -1)]
)
def test_an_output_is_checked_and_the_starter_may_replace_it(busy, call, tool, step, total):
    step = tool_step(**step)
    if "checks" in step:
        step["run_tool"]["allow_override"] = True
    run_id = call(reply({"total": total}), step=step, **tool)
    stuck = outcome(busy.operator, run_id)
    assert (stuck["state"], len(stuck["problems"])) == ("refused", 1)
    busy.operator.call("submit_workflow_step", run_id=run_id, step_id="quote", output={"total": 1})
    assert read(busy.operator, run_id)["admitted"][0]["replaced_tool"] is True


def test_an_input_that_does_not_fit_is_never_sent(busy, site, call):
    step = tool_step(given={"total": {"from": ["run", "id"]}})
    stuck = outcome(busy.operator, call(OK, step=step, input_schema=TOTAL))
    assert (stuck["state"], stuck["problems"][0]["path"], site.seen) == ("failed", ["total"], [])


def test_authors_are_checked_at_each_call(busy, site):
    ann = busy.person("ann")
    save_tool(busy, http={"url": site.on("/", OK)}, authors=["member"])
    assert outcome(ann, start(ann, tool_step(), id="workflow:anns")) == {"total": 5}
    save_tool(busy, http={"url": site.on("/", OK)})
    site.seen.clear()
    run_id = busy.operator.call("start_workflow", workflow_id="workflow:anns")["run_id"]
    assert "`authors`" in outcome(busy.operator, run_id)["error"]
    assert site.seen == []


def test_a_server_that_is_not_allowed_is_not_called(busy):
    with new_site() as other:
        save_tool(busy, http={"url": other.on("/", OK)})
        stuck = outcome(busy.operator, start(busy.operator, tool_step()))
        assert f"--allow-outbound {other.place}" in stuck["error"]
        assert other.seen == []


def test_an_answer_for_a_withdrawn_step_is_dropped(busy, site, call):
    release = threading.Event()
    run_id = call(lambda handler: release.wait() and OK(handler))
    eventually(lambda: site.seen)
    busy.operator.call("cancel_run", run_id=run_id)
    release.set()
    assert outcome(busy.operator, call(OK)) == {"total": 5}
    run = read(busy.operator, run_id)
    assert (run["status"], run["admitted"]) == ("cancelled", [])


def test_a_failure_takes_the_error_edge(busy, site):
    save_tool(busy, http={"url": site.on("/", reply("no", 404))})
    steps = [
        {"id": "quote", "kind": "ask", "config": {"name": "tool:quote", "input": {}}},
        {"id": "sorry", "kind": "end", "config": {"outcome": "No quote"}},
    ]
    edges = [{"from": "quote", "to": "sorry", "kind": "error"}]
    run_id = start(busy.operator, definition={"steps": steps, "edges": edges})
    assert settled(busy.operator, run_id)["outcome_label"] == "No quote"


def test_an_error_that_echoes_the_request_shows_neither_its_headers_nor_its_query(busy, site):
    url = site.on("/echo", reply("Bad keys header-key-1 and query-key-2", 401))
    save_tool(busy, http={"url": f"{url}?api_key=query-key-2", "headers": {"X-Api-Key": "header-key-1"}})
    error = outcome(busy.operator, start(busy.operator, tool_step()))["error"]
    assert "Bad keys [hidden] and [hidden]" in error and "key-" not in error


def test_a_tool_that_times_out_says_that_its_call_may_have_happened(busy, site):
    save_tool(busy, http={"url": site.on("/pay", reply("Oops", 500))})
    run_id = start(busy.operator, tool_step(timeout="PT1S"))
    assert "may have happened" in eventually(
        lambda: busy.operator.call("read_workflow_run", run_id=run_id)["error"]
    )
