"""Model agents, against a server that answers in the shapes of the chat completions API."""

import json
from pathlib import Path

import pytest

from stepwell.executors import chat
from tests.support.sites import FLOOD, HANG, reply
from tests.support.steps import TOTAL, agent_step, outcome, read, save_agent, start
from tests.support.world import eventually


def completion(content, finish_reason="stop", refusal=None, reasoning=None, **more):
    message = {"role": "assistant", "content": content, "refusal": refusal, "reasoning": reasoning}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return reply({"id": "c", "object": "chat.completion", "choices": [choice], **more})


def error(status, code, **headers):
    return reply({"error": {"message": f"{code} for sk-123", "type": code, "code": code}}, status, **headers)


GOOD = completion('{"total": 5}')


@pytest.fixture
def ask(busy, site):
    def ask(*answers, step=None, **agent):
        site.seen.clear()
        site.on("/v1/chat/completions", *answers)
        model = {"base_url": f"http://{site.place}/v1/", "name": "small"}
        save_agent(busy, model=model, secret="sk-123", **agent)
        return start(busy.operator, agent_step() | (step or {}))

    return ask


def test_the_request_carries_the_step(busy, site, ask):
    run_id = ask(completion('It is five.\n```json\n{"total": 5}\n```'))
    assert outcome(busy.operator, run_id) == {"total": 5}
    assert read(busy.operator, run_id)["admitted"][0]["channel"] == "agent"
    (seen,) = site.seen
    assert (seen.headers["Authorization"], seen.json["model"]) == ("Bearer sk-123", "small")
    assert seen.json["response_format"]["json_schema"]["schema"] == TOTAL
    prompt = seen.json["messages"][0]["content"]
    assert all(part in prompt for part in ("Add up the order.", "2 and 3", '"required"', "total is positive"))


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (completion('{"total": -1}'), "The total is positive"),
        (completion("About five."), "no valid JSON"),
        (completion(None), "It is empty"),
        (completion("", reasoning='Perhaps {"total": 1}'), "It is empty"),
        (completion("", "length", reasoning='{"total": 1}'), "cut off"),
        (completion("No idea.", reasoning='{"total": 1}'), "no valid JSON"),
        (completion([{"type": "reasoning", "text": '{"total": 1}'}]), "It is empty"),
        (completion('{"total": 5', "length"), "cut off"),
    ],
)
def test_a_refused_output_goes_back_with_its_problems(busy, site, ask, first, told):
    assert outcome(busy.operator, ask(first, GOOD)) == {"total": 5}
    assert told in site.seen[1].json["messages"][0]["content"].partition("# Correct these problems")[2]


def test_after_max_attempts_it_can_only_be_run_again(busy, site, ask):
    bad = completion('{"total": -1}')
    run_id = ask(bad, bad, bad, GOOD, max_attempts=2)
    stuck = outcome(busy.operator, run_id)
    assert (stuck["state"], stuck["problems"][0]["says"]) == ("failed", "The total is positive")
    assert len(site.seen) == 2
    step = {"run_id": run_id, "step_id": "quote"}
    assert busy.operator.refused("submit_workflow_step", **step, output={"total": 1}).code == "FORBIDDEN"
    busy.operator.call("submit_workflow_step", **step, run_again=True)
    assert outcome(busy.operator, run_id) == {"total": 5}


@pytest.mark.parametrize(
    "refusal",
    [error(400, "unsupported_parameter"), error(422, "extra_forbidden"), error(500, "response_format")],
)
def test_a_server_without_structured_output_is_asked_without_it(busy, site, ask, refusal):
    parts = completion([{"type": "text", "text": '{"total": 5}'}])
    assert outcome(busy.operator, ask(refusal, parts)) == {"total": 5}
    assert ["response_format" in seen.json for seen in site.seen] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    "first",
    [
        error(429, "rate_limit_exceeded", retry_after=1),
        error(500, "server_error"),
        error(503, "slow_down"),
        error(200, "overloaded"),
    ],
)
def test_a_passing_error_costs_no_attempt(busy, ask, first):
    assert outcome(busy.operator, ask(first, GOOD, max_attempts=1)) == {"total": 5}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, "invalid_api_key"), "invalid_api_key for [secret]"),
        (error(429, "insufficient_quota"), "insufficient_quota"),
        (error(402, "insufficient_credits"), "insufficient_credits"),
        (error(404, "model_not_found"), "model_not_found"),
        (FLOOD, "larger than the limit"),
        (completion(None, refusal="I cannot help."), "The model refused: I cannot help."),
        (completion(None, "content_filter"), "content filter"),
        (reply({"choices": []}), "not a chat completion"),
        (reply("<html>", content_type="text/html"), "not valid JSON"),
    ],
)
def test_a_lasting_error_fails_the_step_at_once(busy, site, ask, answer, cause):
    assert cause in outcome(busy.operator, ask(answer))["error"]
    assert len(site.seen) == 1


def test_a_prompt_that_is_too_long_fails_with_the_servers_words(busy, ask):
    stuck = outcome(busy.operator, ask(error(400, "context_length_exceeded")))
    assert (stuck["state"], "context_length_exceeded" in stuck["error"]) == ("failed", True)


@pytest.mark.parametrize(("headers", "pause"), [({}, 21), ({"retry_after": 40}, 40)])
def test_a_rate_limit_is_waited_out_and_shown_meanwhile(busy, ask, headers, pause):
    run_id = ask(error(429, "rate_limit_exceeded", **headers))
    setback = eventually(lambda: read(busy.operator, run_id)["step"]["runs_tool"]["error"])
    busy.operator.call("cancel_run", run_id=run_id)
    assert f"the next is in about {pause} s" in setback


@pytest.mark.slow
def test_a_model_that_hangs_is_asked_again(busy, ask, monkeypatch):
    monkeypatch.setattr(chat, "_SECONDS", 2)
    assert outcome(busy.operator, ask(HANG, GOOD, max_attempts=1)) == {"total": 5}


@pytest.mark.parametrize(
    ("name", "category", "requests"),
    [("bracket-think", "bug", 1), ("unclosed-think", "other", 2), ("reasoning-only", "bug", 1)],
)
def test_each_case_of_reasoning_gives_the_answer_or_is_asked_again(busy, site, ask, name, category, requests):
    first = reply(json.loads((Path(__file__).parents[1] / f"cases/replies/{name}.json").read_text()))
    step = {"submit": {"type": "object", "required": ["category"]}, "checks": []}
    run_id = ask(first, completion('{"category": "other"}'), step=step)
    assert (outcome(busy.operator, run_id), len(site.seen)) == ({"category": category}, requests)


# About 6,000 tokens.
LONG = {"given": {"order": "Please send two more of the blue chairs by Monday, with cushions. " * 430}}


@pytest.mark.parametrize(
    ("step", "usage"),
    [
        (LONG, {"prompt_tokens": 2050}),
        (LONG, {"prompt_tokens": 4096}),
        (LONG, {"prompt_tokens": 2050, "prompt_tokens_details": {"cached_tokens": 2049}}),
        ({"given": {"order": "请在星期一之前再送两把蓝色的椅子" * 500}}, {"prompt_tokens": 2050}),
    ],
    ids=range(4),
)
def test_an_answer_to_part_of_the_prompt_fails_the_step_and_names_the_setting(busy, site, ask, step, usage):
    error = outcome(busy.operator, ask(completion('{"total": 5}', usage=usage), step=step))["error"]
    assert f"only {usage['prompt_tokens']:,} tokens" in error
    assert ("OLLAMA_CONTEXT_LENGTH" in error, len(site.seen)) == (True, 1)


@pytest.mark.parametrize(
    ("step", "usage"),
    [
        (LONG, {"prompt_tokens": 5600}),
        (LONG, None),
        (LONG, {"prompt_tokens": 0}),
        (LONG, {"prompt_tokens": None}),
        (LONG, {"prompt_tokens": 12}),
        (LONG, {"prompt_tokens": 500, "prompt_tokens_details": {"cached_tokens": 5500}}),
        (LONG, {"prompt_tokens": 3500, "cache_read_input_tokens": 2500}),
        ({"given": {"order": ("-" * 80 + " " * 120) * 200}}, {"prompt_tokens": 520}),
        ({"given": {"order": "internationalization responsibilities " * 500}}, {"prompt_tokens": 1100}),
    ],
    ids=range(9),
)
def test_a_cached_uncounted_or_compact_prompt_raises_no_alarm(busy, ask, step, usage):
    assert outcome(busy.operator, ask(completion('{"total": 5}', usage=usage), step=step)) == {"total": 5}


def test_options_are_added_to_each_request(busy, site):
    site.seen.clear()
    url = site.on("/v1/chat/completions", error(400, "no_format"), GOOD)
    save_agent(busy, model={"base_url": url, "name": "small", "options": {"temperature": 0}})
    assert outcome(busy.operator, start(busy.operator, agent_step())) == {"total": 5}
    assert [seen.json["temperature"] for seen in site.seen] == [0, 0]
