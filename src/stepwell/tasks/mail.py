"""Mailing notices, as background work. A notice had better come twice than not at all."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Literal

from stepwell.core import clock
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.operations.context import Context, Services
from stepwell.outbound.mail import MailError, parse_url, send_mail
from stepwell.outbound.mime import Mail, NotAnAddress, parse_recipient

Delivery = Literal["sent", "delayed", "undeliverable"]

SEND = "mail.send"
_SHORTEST_PAUSE = timedelta(seconds=1)
_LONGEST_PAUSE = timedelta(minutes=5)
_GIVE_UP_AFTER = timedelta(days=3)

log = logging.getLogger("stepwell")


def writes_mail(work: Callable[[Context, JsonObject], None]) -> Callable[[Services, JsonObject], None]:
    """Makes the handler of an effect that queues mails in one transaction, if there is a mail server."""

    def handle(services: Services, notice: JsonObject) -> None:
        if services.settings.smtp_url is not None:
            services.write(lambda ctx: work(ctx, notice))

    return handle


def queue_mail(ctx: Context, to: str, subject: str, text: str) -> None:
    mail = {"id": new_id(), "at": clock.format_time(ctx.now), "to": to, "subject": subject, "text": text}
    ctx.queue(SEND, mail)


def check_settings(services: Services) -> None:
    if services.settings.smtp_url is not None:
        parse_url(services.settings.smtp_url)


def send(services: Services, mail: JsonObject) -> None:
    if services.settings.smtp_url is not None:
        deliver(services, mail, SEND, mail)


def deliver(services: Services, mail: JsonObject, effect: str, payload: JsonObject) -> Delivery:
    """Sends a mail, or queues its effect again. Whatever the fault, the tries end after three days."""
    at = clock.parse_time(mail["at"])
    try:
        to = parse_recipient(mail["to"])
    except NotAnAddress as error:
        log.warning("A mail was given up. %s", error)
        return "undeliverable"
    try:
        # Its id is the same on every try, so that a repeat can be recognised.
        send_mail(services.settings, Mail(mail["id"], at, [to], mail["subject"], mail["text"]))
    except Exception as error:
        first = error.__cause__ or error
        age, cause = clock.now() - at, f"{type(first).__name__}: {first}"
        if (isinstance(error, MailError) and error.outcome == "rejected") or age >= _GIVE_UP_AFTER:
            log.warning("A mail to %s was given up. %s", mail["to"], cause)
            return "undeliverable"
        pause = min(max(age, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        log.warning("A mail to %s is tried again in %d s. %s", mail["to"], pause.seconds, cause)
        services.write(lambda ctx: ctx.queue(effect, payload, ctx.now + pause))
        return "delayed"
    return "sent"
