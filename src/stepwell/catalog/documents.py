"""The formats of a tool, an agent and an event."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stepwell.catalog.endpoints import Endpoint, Http, Mcp, Model, header_value
from stepwell.core import clock
from stepwell.core.caller import ADMIN
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import InvalidValue, Message
from stepwell.core.shapes import Key, Shape
from stepwell.schemas.dialects import upgrade

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_NAME_RULE = Message("catalog.name_rule", "up to 100 letters, digits, dots, dashes and underscores")
_LONGEST_TIMEOUT = timedelta(days=1)


def _tool_id(text: str) -> str:
    if not (text.startswith("tool:") and is_name(text.removeprefix("tool:"))):
        raise InvalidValue(
            "catalog.tool_id", 'expected "tool:" and then {rule}, such as tool:send-invoice', rule=_NAME_RULE
        )
    if text.startswith(("tool:records.", "tool:web.")):
        raise InvalidValue(
            "catalog.reserved_id",
            "ids that start with tool:records. or tool:web. are kept for built-in tools",
        )
    return text


def _agent_id(text: str) -> str:
    if not is_name(text):
        raise InvalidValue("catalog.agent_id", "expected {rule}, such as triager", rule=_NAME_RULE)
    return text


def _event_id(text: str) -> str:
    if not is_name(text):
        raise InvalidValue("catalog.event_id", "expected {rule}, such as order-paid", rule=_NAME_RULE)
    return text


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InvalidValue(
            "catalog.empty_secret",
            "is empty. Leave it out to keep the stored secret, or send null to remove it",
        )
    return text.strip()


def _secret(text: str) -> str:
    return header_value(_not_blank(text))


def _timeout(text: str) -> str:
    if not timedelta(0) < clock.parse_duration(text) <= _LONGEST_TIMEOUT:
        raise InvalidValue("catalog.timeout", "expected more than nothing and at most P1D")
    return text


Verify = Literal["standard", "github", "stripe", "slack", "token"]
Prose = Annotated[str, Field(min_length=1, max_length=2000)]


class Workers(Shape):
    roles: Annotated[list[Key], Field(min_length=1, max_length=100)]
    """A key with one of these roles, and the permission job.take, can take its jobs."""


class Document(Shape):
    authors: Annotated[list[Key], Field(max_length=100)] = Field(default=[ADMIN])
    """The roles whose workflows may call it."""
    secret: Annotated[str, Field(max_length=8000), AfterValidator(_secret)] | None = Field(None, repr=False)
    """Sent as `auth` says, stored encrypted, never returned. Left out, the stored one is kept
    unless a URL names another server; null removes it."""
    workers: Workers | None = None
    """It runs through `stepwell worker`."""
    timeout: Annotated[str, AfterValidator(_timeout)] | None = None
    """For one try, as an ISO 8601 duration. By default PT30S for a tool's server, PT10M for a model and
    for a verdict, and otherwise no limit on a worker."""


class ToolDocument(Document):
    """Has exactly one of http, mcp and workers."""

    id: Annotated[str, AfterValidator(_tool_id)]
    """Such as tool:send-invoice."""
    job: Prose
    """What it does, in the words that someone looking for it would use."""
    input_schema: JsonObject
    output_schema: JsonObject | None = None
    retries: Annotated[int, Field(ge=0, le=20)] = 3
    idempotent: bool = False
    """A second call with the same Idempotency-Key does no harm, so one that may have had its effect is
    repeated. A GET always is."""
    for_checks: bool = False
    """Calling it again and again does no harm, so `tested` checks may call it."""
    public: bool = False
    """Lets every other account use it, as tool:name@account."""
    http: Http | None = None
    mcp: Mcp | None = None

    def with_upgraded_schemas(self) -> "ToolDocument":
        schemas = {"input_schema": self.input_schema, "output_schema": self.output_schema}
        return self.model_copy(update={name: upgrade(each) for name, each in schemas.items() if each})

    @property
    def endpoint(self) -> Endpoint | None:
        return self.http or self.mcp


class AgentDocument(Document):
    """Has exactly one of model and workers."""

    id: Annotated[str, AfterValidator(_agent_id)]
    description: Prose
    max_attempts: Annotated[int, Field(ge=1, le=20)] = 3
    """How many outputs it may offer for one step before the step fails."""
    model: Model | None = None
    """An OpenAI-compatible chat completions endpoint."""

    @property
    def endpoint(self) -> Endpoint | None:
        return self.model


class Senders(Shape):
    roles: Annotated[list[Key], Field(min_length=1, max_length=100)]


class Webhook(Shape):
    verify: Verify
    """How the sender signs with `secret`. standard: Standard Webhooks. token: it sends the secret itself, as
    a bearer token or as ?token=."""
    if_: Prose | None = Field(default=None, alias="if")
    """CEL over `body` and `headers` (names in lower case). A delivery for which it is false is dropped."""
    key: Prose | None = None
    """CEL over `body`, which gives the event's key."""


class EventDocument(Shape):
    """Something that happens elsewhere, which steps can wait for and which can trigger workflows."""

    id: Annotated[str, AfterValidator(_event_id)]
    """Such as order-paid."""
    description: Prose | None = None
    senders: Senders | None = None
    """Who may call send_event. Left out, nobody may."""
    authors: Annotated[list[Key], Field(max_length=100)] = Field(default=[ADMIN])
    """The roles whose workflows may receive it."""
    secret: Annotated[str, Field(max_length=8000), AfterValidator(_not_blank)] | None = Field(
        None, repr=False
    )
    """Verifies the webhook's deliveries. Stored encrypted, never returned. Left out, the stored one is kept;
    null removes it."""
    webhook: Webhook | None = None
    """Lets another system post it to /hooks/ACCOUNT/ID."""
