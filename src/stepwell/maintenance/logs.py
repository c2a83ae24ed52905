"""The log, on standard error. It names who called what, and never holds arguments, paths or results."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from stepwell.core import clock
from stepwell.core.caller import Caller
from stepwell.core.errors import Code
from stepwell.core.settings import Settings
from stepwell.operations.invoke import Invoker

log = logging.getLogger("stepwell")

_HIDDEN = "[hidden]"
# The text of an exception can quote anything, so these are taken out of every entry.
_SECRETS = re.compile(
    r"""
      \b(afk|sw[amrs])_[\w.-]{20,}                       # keys, tokens and sessions
    | (?<![\w-])[\w-]{43}(?![\w-])                       # the codes of links and of OAuth
    | (?<=://)[^\s/@:]*:\S*(?=@)                         # the user and password of a URL
    | ((?<=Bearer\ )|(?<=Basic\ )|(?<=password=)|(?<=token=))[^\s&]+
    """,
    re.VERBOSE | re.ASCII,
)


class Formatter(logging.Formatter):
    """Formats an entry without its secrets. `extra` may hold `request_id` and `details`, a flat mapping."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json = settings.log_format == "json"
        self._key = settings.secret_key

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": clock.format_time(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact(record.getMessage()),
            **getattr(record, "details", {}),
        }
        if request_id := getattr(record, "request_id", None):
            entry["request_id"] = request_id
        if record.exc_info:
            entry["exception"] = self._redact(self.formatException(record.exc_info))
        return json.dumps(entry) if self._as_json else _as_text(**entry)

    def _redact(self, text: str) -> str:
        return _SECRETS.sub(_HIDDEN, text.replace(self._key, _HIDDEN) if self._key else text)


def _as_text(time: str, level: str, logger: str, message: str, exception: str = "", **details: object) -> str:
    """Formats an entry as text in which only its first line begins at the margin, whatever it quotes."""
    head = " ".join([time, level.upper(), f"{logger}:", message, *[f"{k}={v}" for k, v in details.items()]])
    return "\n    ".join(map(_printable, [head, *exception.splitlines()]))


def _printable(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)


def start(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(settings))
    # Libraries stay at warnings: below that they quote requests and statements.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    # No entry says where it was made, and finding that out is much of the cost of one.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    log.setLevel(settings.log_level.upper())


def log_calls(invoker: Invoker) -> None:
    frequent = {"take_job", *(name for name, each in invoker.operations.items() if not each.writes)}

    def observe(caller: Caller, name: str, code: Code | None, seconds: float, request_id: str) -> None:
        # Pages and workers ask for news all day, which would bury the rest.
        quiet = code is None and name in frequent
        if log.isEnabledFor(level := logging.DEBUG if quiet else logging.INFO):
            details = {
                "operation": name,
                "code": code or "OK",
                "ms": round(seconds * 1000, 1),
                "channel": caller.channel,
                "account": caller.account_key,
                "principal_id": caller.id,
            }
            log.log(level, "call", extra={"details": details, "request_id": request_id})

    invoker.observers.append(observe)
