"""Sending mail by SMTP, as background work."""

import base64
import ipaddress
import logging
import smtplib
import ssl
from contextlib import closing, suppress
from datetime import timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from stepwell.core import clock
from stepwell.core.errors import bad_input
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject
from stepwell.core.settings import Settings
from stepwell.operations.context import Context, Services

SEND = "mail.send"
_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_SHORTEST_PAUSE = timedelta(seconds=1)
_LONGEST_PAUSE = timedelta(minutes=5)
_GIVE_UP_AFTER = timedelta(days=3)
_TIMEOUT_SECONDS = 30

log = logging.getLogger("stepwell")


def queue_mail(ctx: Context, to: str, subject: str, text: str) -> None:
    mail = {"id": new_id(), "at": clock.format_time(ctx.now), "to": to, "subject": subject, "text": text}
    ctx.queue(SEND, mail)


def check_settings(services: Services) -> None:
    if services.settings.smtp_url is not None:
        _parse_url(services.settings.smtp_url)


def send(services: Services, mail: JsonObject) -> None:
    """Sends a mail, or queues it again. Whatever the fault, the tries end after three days."""
    settings = services.settings
    if settings.smtp_url is None:
        return
    try:
        _deliver(_parse_url(settings.smtp_url), _message(settings, mail))
    except Exception as error:
        age, cause = clock.now() - clock.parse_time(mail["at"]), f"{type(error).__name__}: {error}"
        if _is_final(error, mail["to"]) or age >= _GIVE_UP_AFTER:
            log.warning("A mail to %s was given up. %s", mail["to"], cause)
            return
        pause = min(max(age, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        log.warning("A mail to %s is tried again in %d s. %s", mail["to"], pause.seconds, cause)
        services.write(lambda ctx: ctx.queue(SEND, mail, ctx.now + pause))


def _is_final(error: Exception, recipient: str) -> bool:
    """Whether the server turned down this one mail for good. What stops every mail can still be mended."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        # 530 asks for encryption or a login.
        return all(code >= 500 and code != 530 for code, _ in error.recipients.values())
    if isinstance(error, smtplib.SMTPDataError):
        return error.smtp_code >= 500
    return isinstance(error, smtplib.SMTPNotSupportedError) and not recipient.isascii()


def _parse_url(url: str) -> SplitResult:
    try:
        server = urlsplit(url)
        usable = server.scheme in _PORTS and server.hostname and server.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise bad_input(
            "tasks.mail_url",
            "--smtp-url must be smtp://, smtp+starttls:// or smtps://, and then a host or HOST:PORT.",
        )
    if server.scheme == "smtp" and (server.username or server.password) and not _is_loopback(server):
        raise bad_input(
            "tasks.mail_unencrypted",
            "--smtp-url would send its password unencrypted. Begin it with smtp+starttls:// or smtps://.",
        )
    return server


def _is_loopback(server: SplitResult) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(str(server.hostname)).is_loopback
    return server.hostname == "localhost"


def _deliver(server: SplitResult, message: EmailMessage) -> None:
    with closing(_connect(server)) as smtp:
        smtp.ehlo_or_helo_if_needed()
        if server.scheme == "smtp+starttls":
            if not smtp.has_extn("starttls"):
                raise smtplib.SMTPException("The mail server offers no STARTTLS. Check it, and --smtp-url.")
            smtp.starttls(context=ssl.create_default_context())
            smtp.ehlo_or_helo_if_needed()
        if server.username:
            _log_in(smtp, unquote_to_bytes(server.username), unquote_to_bytes(server.password or ""))
        smtp.send_message(message)
        # The mail has been taken, so a fault from here on must not send it again.
        with suppress(OSError):
            smtp.quit()


def _connect(server: SplitResult) -> smtplib.SMTP:
    host, port = str(server.hostname), server.port or _PORTS[server.scheme]
    if server.scheme == "smtps":
        return smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT_SECONDS, context=ssl.create_default_context())
    return smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)


def _log_in(smtp: smtplib.SMTP, user: bytes, password: bytes) -> None:
    if not smtp.has_extn("auth"):
        raise smtplib.SMTPException("The mail server offers no login. Check it, and --smtp-url.")
    if (user + password).isascii():
        smtp.login(user.decode(), password.decode())
        return
    # smtplib can log in only with ASCII, although both of these mechanisms carry UTF-8.
    plain = "PLAIN" in smtp.esmtp_features["auth"].upper().split()
    code, reply = smtp.docmd("AUTH", "PLAIN" if plain else "LOGIN")
    for answer in [b"\0%b\0%b" % (user, password)] if plain else [user, password]:
        if code == 334:
            code, reply = smtp.docmd(base64.b64encode(answer).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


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
