"""Asking a model through the chat completions API."""

from functools import partial
from urllib.parse import urlsplit

from stepwell.catalog.endpoints import Model
from stepwell.core import limits
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.core.messages import Message
from stepwell.executors.answers import Answer
from stepwell.executors.credentials import Credentials
from stepwell.executors.http_tools import REDIRECTS, excerpt, failure_of, json_of
from stepwell.executors.replies import as_json
from stepwell.executors.requests import Request
from stepwell.executors.truncation import fewest_tokens, tokens_kept
from stepwell.outbound.failures import Failure
from stepwell.outbound.guard import Guard, Reply
from stepwell.outbound.secrets import Secrets

_SECONDS = 600
# Rate limits are by the minute, so the three retries must span one.
_RATE_LIMIT_PAUSE = 21
_TEXT_PARTS = ("text", "output_text")
_CUT_OFF = Message(
    "executors.reply_cut_off", "The reply was cut off at the model's length limit. Give a shorter answer."
)
_TRUNCATED = (
    "The model read only {kept:,} tokens of a prompt of more than {sent:,}, so its answer was not used. "
    "Give the step less, or raise the server's context length: in Ollama, that is OLLAMA_CONTEXT_LENGTH, "
    "or num_ctx if the model's Modelfile sets it."
)


def ask(request: Request, model: Model, credentials: Credentials) -> Answer:
    prompt, schema = request.given, request.schema
    base, secrets = urlsplit(credentials.url), credentials.secrets
    path = base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    post = partial(
        request.services.shared(Guard).request,
        "POST",
        base._replace(path=path).geturl(),
        headers={"Content-Type": "application/json", "Accept": "application/json", **credentials.headers},
        seconds=request.seconds or _SECONDS,
        most_bytes=limits.REQUEST_BYTES,
        redirects=REDIRECTS,
        secrets=secrets,
    )
    plain = {**model.options, "model": model.name, "messages": [{"role": "user", "content": prompt}]}
    # Not strict, which admits only a subset of JSON Schema. The output is checked here in any case.
    shape = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema, "strict": False}}
    reply = post(body=dumps({**plain, "response_format": shape}).encode())
    if _may_lack_structured_output(reply):
        reply = post(body=dumps(plain).encode())
    if not reply.is_success:
        failure = failure_of(reply, secrets)
        # It shares its status with rate limits, but waiting does not end it.
        failure.passing &= b"insufficient_quota" not in reply.body
        if reply.status == 429 and "retry-after" not in reply.headers:
            failure.retry_after = _RATE_LIMIT_PAUSE
        raise failure
    completion = json_of(reply, secrets)
    if (kept := tokens_kept(prompt, completion)) is not None:
        raise Failure(_TRUNCATED.format(kept=kept, sent=fewest_tokens(prompt)))
    return _answer(completion, secrets)


def _may_lack_structured_output(reply: Reply) -> bool:
    return reply.status in (400, 422, 501) or (reply.status == 500 and b"response_format" in reply.body)


def _answer(completion: Json, secrets: Secrets) -> Answer:
    match completion:
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            raise Failure(f"The model refused: {excerpt(refusal, secrets)}")
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            raise Failure("The model's reply was withheld by its content filter.")
        case {"choices": [{"finish_reason": "length", "message": dict(message)}, *_]}:
            return Answer(text=secrets.hide(_text(message.get("content"))), fault=_CUT_OFF)
        case {"choices": [{"message": dict(message)} as choice, *_]} if not choice.get("error"):
            text = _text(message.get("content")).strip() or _misplaced_answer(message)
            return Answer.written(secrets.hide(text))
    # Gateways report a failure of the model behind them with status 200.
    said = excerpt(dumps(completion), secrets)
    raise Failure(f"The reply is not a chat completion: {said}", passing='"error"' in said)


def _misplaced_answer(message: JsonObject) -> str:
    """Returns the reasoning if it is one JSON value: some servers file a constrained reply as reasoning."""
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
    return reasoning if as_json(reasoning) is not None else ""


def _text(content: Json) -> str:
    """Joins the parts of a message, leaving out those that are reasoning."""
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and not part.get("thought")]
        return "".join(_text(part.get("text")) for part in parts if part.get("type", "text") in _TEXT_PARTS)
    return content if isinstance(content, str) else ""
