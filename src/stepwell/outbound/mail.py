"""Handing a mail to the operator's mail server by SMTP: for all of its recipients, or for none."""

import base64
import ipaddress
import re
import smtplib
import socket
import ssl
from contextlib import closing, suppress
from typing import Literal
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from stepwell.core.errors import bad_input
from stepwell.core.interruption import interruption
from stepwell.core.settings import Settings
from stepwell.outbound.failures import Failure
from stepwell.outbound.mime import Envelope, Mail, envelope_of

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_TIMEOUT_SECONDS = 30
# A server may scan a mail before it answers, and giving up then leaves the mail in doubt.
_LAST_REPLY_SECONDS = 180
_CHUNK_BYTES = 64 * 1024
_NEEDS_LOGIN = 530
_LONGEST_REPLY = 300

Outcome = Literal["passing", "rejected", "misconfigured", "in_doubt"]


class MailError(Failure):
    """A mail was not sent, unless it is `in_doubt`. The text holds no secret."""

    def __init__(self, outcome: Outcome, cause: str) -> None:
        super().__init__(cause, passing=outcome == "passing", in_doubt=outcome == "in_doubt")
        self.outcome = outcome
        """`passing` may end by itself, `rejected` is about this mail, and `misconfigured` stops every one."""


def send_mail(settings: Settings, mail: Mail) -> None:
    """Raises MailError."""
    if settings.smtp_url is None:
        raise MailError("misconfigured", "This server has no mail settings. Its operator can set --smtp-url.")
    server = parse_url(settings.smtp_url)
    sender = settings.mail_from or f"Stepwell <stepwell@{urlsplit(settings.public_url).hostname}>"
    try:
        envelope = envelope_of(mail, sender)
    except ValueError as error:
        raise MailError("misconfigured", "This server's --mail-from is not one address.") from error
    try:
        with closing(_connect(server)) as smtp, interruption.get().stopping(lambda: _hang_up(smtp)):
            _greet(smtp, server)
            _address(smtp, envelope)
            _transfer(smtp, envelope, mail.message_id)
            # The mail has been taken, so a fault from here on must not send it again.
            with suppress(OSError):
                smtp.quit()
    except smtplib.SMTPAuthenticationError as error:
        # Its reply is left out, as it may repeat what it was sent.
        raise _refusal("the login", error.smtp_code, b"", "misconfigured") from error
    except smtplib.SMTPResponseException as error:
        raise _refusal("the connection", error.smtp_code, error.smtp_error, "misconfigured") from error
    except ssl.SSLCertVerificationError as error:
        raise MailError("misconfigured", "The mail server's certificate is not trusted.") from error
    except OSError as error:
        raise MailError("passing", f"The connection to the mail server failed: {error}") from error


def parse_url(url: str) -> SplitResult:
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


def _connect(server: SplitResult) -> smtplib.SMTP:
    host, port = str(server.hostname), server.port or _PORTS[server.scheme]
    if server.scheme == "smtps":
        return smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT_SECONDS, context=ssl.create_default_context())
    return smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)


def _hang_up(smtp: smtplib.SMTP) -> None:
    """Ends another thread's wait for the mail server, beneath any TLS, which that thread is using."""
    if connection := smtp.sock:
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _greet(smtp: smtplib.SMTP, server: SplitResult) -> None:
    smtp.ehlo_or_helo_if_needed()
    if server.scheme == "smtp+starttls":
        if not smtp.has_extn("starttls"):
            raise MailError("misconfigured", "The mail server offers no STARTTLS. Check it, and --smtp-url.")
        smtp.starttls(context=ssl.create_default_context())
        smtp.ehlo_or_helo_if_needed()
    if server.username:
        _log_in(smtp, unquote_to_bytes(server.username), unquote_to_bytes(server.password or ""))


def _log_in(smtp: smtplib.SMTP, user: bytes, password: bytes) -> None:
    offered = smtp.esmtp_features.get("auth", "").upper().split()
    if {"PLAIN", "LOGIN", "CRAM-MD5"}.isdisjoint(offered):
        raise MailError(
            "misconfigured", "The mail server offers no login by password. Check it, and --smtp-url."
        )
    if (user + password).isascii():
        smtp.login(user.decode(), password.decode())
        return
    # smtplib can log in only with ASCII, although both of these mechanisms carry UTF-8.
    plain = "PLAIN" in offered
    code, reply = smtp.docmd("AUTH", "PLAIN" if plain else "LOGIN")
    for answer in [b"\0%b\0%b" % (user, password)] if plain else [user, password]:
        if code == 334:
            code, reply = smtp.docmd(base64.b64encode(answer).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _address(smtp: smtplib.SMTP, envelope: Envelope) -> None:
    """Names the sender and the recipients. Unlike `sendmail`, it goes no further if any is refused."""
    size, most = len(envelope.content), smtp.esmtp_features.get("size", "")
    if most.isdecimal() and 0 < int(most) < size:
        raise MailError(
            "rejected", f"The mail has {size:,} bytes, and the mail server takes at most {int(most):,}."
        )
    options = [f"SIZE={size}"] if smtp.has_extn("size") else []
    if not envelope.is_ascii:
        if not smtp.has_extn("smtputf8"):
            outcome: Outcome = "rejected" if envelope.sender.isascii() else "misconfigured"
            raise MailError(outcome, "The mail server takes only addresses with ASCII before the @.")
        options += ["SMTPUTF8", "BODY=8BITMIME"]
    code, reply = smtp.mail(envelope.sender, options)
    if code != 250:
        raise _refusal("the sender", code, reply, "misconfigured")
    refusals = []
    for recipient in envelope.recipients:
        code, reply = smtp.docmd("RCPT", f"TO:<{recipient}>")
        if code not in (250, 251):
            refusals.append(_refusal(recipient, code, reply, "rejected"))
    if refusals:
        lasting = next((each for each in refusals if each.outcome != "passing"), refusals[0])
        raise MailError(lasting.outcome, " ".join(["The mail was sent to nobody.", *map(str, refusals)]))


def _transfer(smtp: smtplib.SMTP, envelope: Envelope, message_id: str) -> None:
    """Sends the content. A server takes a mail only at the final dot, so no fault before it leaves doubt."""
    code, reply = smtp.docmd("DATA")
    if code != 354:
        raise _refusal("the mail", code, reply, "rejected")
    content = re.sub(rb"(?m)^\.", b"..", envelope.content)
    for start in range(0, len(content), _CHUNK_BYTES):
        smtp.send(content[start : start + _CHUNK_BYTES])
    doubt = MailError("in_doubt", f"The mail server did not say whether it took the mail {message_id}.")
    assert smtp.sock is not None
    smtp.sock.settimeout(_LAST_REPLY_SECONDS)
    try:
        code, reply = smtp.docmd(".")
    except OSError as error:
        raise doubt from error
    smtp.sock.settimeout(_TIMEOUT_SECONDS)
    if code // 100 != 2:
        raise _refusal("the mail", code, reply, "rejected") if code // 100 in (4, 5) else doubt


def _refusal(what: str, code: int, reply: bytes | str, if_lasting: Outcome) -> MailError:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    said = " ".join([str(code), *text.split()])[:_LONGEST_REPLY].rstrip(".")
    outcome: Outcome = "passing" if code < 500 else "misconfigured" if code == _NEEDS_LOGIN else if_lasting
    return MailError(outcome, f"The mail server refused {what}: {said}.")
