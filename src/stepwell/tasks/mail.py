"""Sending mail by SMTP, as background work."""

import logging
import smtplib
import ssl
from datetime import timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from urllib.parse import SplitResult, unquote, urlsplit

from stepwell.core import clock
from stepwell.core.errors import Refusal
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.core.messages import Message
from stepwell.core.settings import Settings
from stepwell.operations.context import Context, Services

SEND = "mail.send"
_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_GIVE_UP_AFTER = timedelta(days=3)
_SECONDS = 30

log = logging.getLogger("stepwell")


def queue_mail(ctx: Context, to: str, subject: str, text: str) -> None:
    ctx.queue(
        SEND, {"id": new_id(), "at": clock.format_time(ctx.now), "to": to, "subject": subject, "text": text}
    )


def check_settings(services: Services) -> None:
    if services.settings.smtp_url is not None:
        _server(services.settings.smtp_url)


def send(services: Services, mail: JsonObject) -> None:
    """A fault that may pass is raised, so that the effect is tried again."""
    settings = services.settings
    if settings.smtp_url is None:
        return
    try:
        with _connect(_server(settings.smtp_url)) as smtp:
            smtp.send_message(_message(settings, mail))
    except OSError as error:
        if not _is_final(error) and clock.now() - clock.parse_time(mail["at"]) < _GIVE_UP_AFTER:
            raise
        log.warning("A mail to %s was given up: %s", mail["to"], error)


def _is_final(error: OSError) -> bool:
    """The server turned down this one mail for good. A refused login or sender can still be mended."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _ in error.recipients.values())
    if isinstance(error, smtplib.SMTPDataError):
        return error.smtp_code >= 500
    return isinstance(error, smtplib.SMTPNotSupportedError)


def _server(url: str) -> SplitResult:
    server = urlsplit(url)
    if server.scheme not in _PORTS or not server.hostname:
        message = Message(
            "tasks.mail_url", "The mail server's URL must start with smtp://, smtp+starttls:// or smtps://."
        )
        raise Refusal("VALIDATION_ERROR", message)
    return server


def _connect(server: SplitResult) -> smtplib.SMTP:
    host, port = str(server.hostname), server.port or _PORTS[server.scheme]
    if server.scheme == "smtps":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(
            host, port, timeout=_SECONDS, context=ssl.create_default_context()
        )
    else:
        smtp = smtplib.SMTP(host, port, timeout=_SECONDS)
    if server.scheme == "smtp+starttls":
        smtp.starttls(context=ssl.create_default_context())
    if server.username:
        smtp.login(unquote(server.username), unquote(server.password or ""))
    return smtp


def _message(settings: Settings, mail: JsonObject) -> EmailMessage:
    host = urlsplit(settings.public_url).hostname
    message = EmailMessage()
    message["From"] = settings.mail_from or f"Stepwell <stepwell@{host}>"
    message["To"] = mail["to"]
    # On one line, and with no `=?`, which would be read as the start of an encoded word.
    message["Subject"] = " ".join(mail["subject"].split()).replace("=?", "= ?")
    message["Date"] = format_datetime(clock.parse_time(mail["at"]))
    # The same on every try, so that a repeat can be recognised.
    message["Message-ID"] = f"<{mail['id']}@stepwell>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail["text"], cte="quoted-printable")
    return message
