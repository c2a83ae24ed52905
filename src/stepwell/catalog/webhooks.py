"""A saved event's webhook: its expressions, its secret and its address."""

import base64
from collections.abc import Iterator
from dataclasses import replace

from stepwell.catalog.documents import Webhook
from stepwell.cel.environment import Environment
from stepwell.core.errors import Problem
from stepwell.core.messages import Message
from stepwell.engine.values.expressions import CEL

ROUTE = "/hooks/{account}/{event}"
WEBHOOK_CEL = Environment(replace(CEL.declared, roots=("body", "headers"), by_step=()))
_SHORTEST_TOKEN = 16


def standard_key(secret: str) -> bytes:
    """Decodes a Standard Webhooks secret. Gives no bytes if it is not one."""
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""


def expression_faults(webhook: Webhook) -> Iterator[Problem]:
    if webhook.if_ is not None:
        faults = WEBHOOK_CEL.faults(webhook.if_, {"body": None, "headers": None})
        yield from (Problem(("webhook", "if"), fault) for fault in faults)
        for path in WEBHOOK_CEL.reads(webhook.if_):
            if path[0] == "headers" and path[1:] and (name := str(path[1])) != name.lower():
                fault = Message("catalog.header_case", 'write the header as "{name}"', name=name.lower())
                yield Problem(("webhook", "if"), fault)
    if webhook.key is not None:
        faults = WEBHOOK_CEL.faults(webhook.key, {"body": None}, is_condition=False)
        yield from (Problem(("webhook", "key"), fault) for fault in faults)


def secret_fault(webhook: Webhook, secret: str | None) -> Message | None:
    if secret is None:
        return Message("catalog.webhook_secret", "is required with `webhook`, to verify its deliveries")
    if webhook.verify == "standard" and not standard_key(secret):
        return Message("catalog.standard_secret", 'expected "whsec_" and then base64, as the sender gave it')
    return None


def secret_warning(webhook: Webhook, secret: str | None) -> Message | None:
    if webhook.verify == "token" and secret and len(secret) < _SHORTEST_TOKEN:
        return Message(
            "catalog.short_token",
            "could be guessed. Use at least {count} random characters",
            count=_SHORTEST_TOKEN,
        )
    return None
