"""The options that commands share, the settings they come to, and what commands print."""

import json
import os
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import platformdirs
from cyclopts import Group, Parameter, validators
from pydantic import TypeAdapter, ValidationError

from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import Json, require_storable
from stepwell.core.settings import LogFormat, LogLevel, Settings
from stepwell.search import DEFAULT_MODEL

if TYPE_CHECKING:
    from stepwell.operations.invoke import Invoker

_PORT = validators.Number(gte=1, lte=65535)
_SHARED = Group("Shared options", sort_key=2)
_PUBLIC_URL = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.IGNORECASE)
_BARE_PASSWORD = re.compile(r"[\w+]+://[^:/]*:(?!\d*[/?])[^@]*[@/?#].*@")
_HOST_AND_PORT = re.compile(r"[^/\s]+:\d{1,5}")
_ALLOW_LISTS = ("allow_outbound", "allow_fetch")


@Parameter(name="*", group=_SHARED)
@dataclass(frozen=True, kw_only=True)
class Store:
    data: Annotated[Path | None, Parameter(env_var="STEPWELL_DATA")] = None
    """The data folder. By default it is in your user data folder."""
    database_url: Annotated[str | None, Parameter(env_var="STEPWELL_DATABASE_URL")] = None
    """A postgresql:// URL, in place of the SQLite file in the data folder."""

    def settings(self, defaults: dict[str, Any] | None = None, **flags: Any) -> Settings:
        """Builds the settings. A flag comes before its STEPWELL_* variable, and that before the default."""
        chosen = {"data": platformdirs.user_data_path("stepwell", appauthor=False), **(defaults or {})}
        chosen |= _from_environment()
        flags |= {"data": self.data, "database_url": self.database_url or None}
        chosen |= {name: value for name, value in flags.items() if value is not None}
        if chosen.get("search_model") == "none":
            chosen["search_model"] = None
        chosen["data"] = Path(chosen["data"]).expanduser().absolute()
        chosen["public_url"] = chosen.get("public_url", Settings.public_url).rstrip("/")
        require_storable(list(map(str, vars(self).values())), "the options")
        return _validate(chosen)


@Parameter(name="*", group=_SHARED)
@dataclass(frozen=True, kw_only=True)
class Local(Store):
    account: Annotated[str, Parameter(env_var="STEPWELL_ACCOUNT")] = "default"
    """The account to act on, as its operator."""
    json: bool = False
    """Print the result as JSON."""


@Parameter(name="*", group=_SHARED)
@dataclass(frozen=True, kw_only=True)
class Target(Local):
    url: Annotated[str | None, Parameter(env_var="STEPWELL_URL")] = None
    """Go to this running server instead, with the key or token in STEPWELL_TOKEN."""


@Parameter(name="*", group=Group("Settings (each is also a variable: STEPWELL_PUBLIC_URL)", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Serving:
    public_url: str | None = None
    """The address by which people and assistants reach the server."""
    allow_outbound: list[str] | None = None
    """A HOST:PORT that saved tools and agents may reach although it is not public. Repeat it for more."""
    allow_fetch: list[str] | None = None
    """A HOST:PORT that anyone may read with web.fetch although it is not public. Repeat it for more."""
    outbound_proxy: str | None = None
    """The URL of an HTTP proxy for all calls to other servers. Mail does not go through it."""
    smtp_url: str | None = None
    """The mail server that sends notices."""
    mail_from: str | None = None
    """The sender of notices."""
    search_model: str | None = None
    """A Hugging Face model or a folder for search by meaning, or none for keywords alone."""
    secret_key: str | None = None
    """The server key, in place of the file in the data folder. Prefer the variable: ps shows flags."""
    calls_per_minute: int | None = None
    """The limit for each caller. 0 is no limit."""
    sign_ins_per_minute: int | None = None
    """The limit on attempts to sign in, for each address."""
    registrations_per_minute: int | None = None
    """The limit on assistants that register for OAuth, for each address."""
    account_quota: str | None = None
    """How much each account may store in runs and files, such as 10GB. By default there is no limit."""
    lease_seconds: float | None = None
    """How long a silent worker keeps its job, and a silent server its background work."""
    log_format: LogFormat | None = None
    """How the log on standard error is written."""
    log_level: LogLevel | None = None
    """By default, info: changes and refusals. debug adds the calls that only read."""

    def settings(self, store: Store, **defaults: Any) -> Settings:
        if find_spec("onnxruntime") and find_spec("tokenizers"):
            defaults["search_model"] = DEFAULT_MODEL
        return store.settings(defaults, **vars(self))


@Parameter(name="*", group=Group("Metrics", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Metrics:
    metrics_port: Annotated[int | None, Parameter(env_var="STEPWELL_METRICS_PORT", validator=_PORT)] = None
    """Serve Prometheus metrics on this port, to anyone who can reach it."""
    metrics_host: Annotated[str, Parameter(env_var="STEPWELL_METRICS_HOST")] = "127.0.0.1"
    """The address to serve them on."""

    def served(self, invoker: "Invoker") -> AbstractContextManager[None]:
        if self.metrics_port is None:
            return nullcontext()
        from stepwell.maintenance.metrics import serve_metrics

        return serve_metrics(invoker, self.metrics_host, self.metrics_port)


STORE, LOCAL, TARGET, SERVING, METRICS = Store(), Local(), Target(), Serving(), Metrics()


def show(options: Local, result: Json, text: str | None = None) -> None:
    """Prints a command's result: `text` for people, unless JSON was asked for or there is no text."""
    print(json.dumps(result, ensure_ascii=False, indent=2) if options.json or text is None else text)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _from_environment() -> dict[str, Any]:
    names = (field.name for field in fields(Settings))
    given: dict[str, Any] = {name: text for name in names if (text := os.getenv(f"STEPWELL_{name.upper()}"))}
    return given | {name: given[name].replace(",", " ").split() for name in _ALLOW_LISTS if name in given}


def _validate(chosen: dict[str, Any]) -> Settings:
    try:
        settings = TypeAdapter(Settings).validate_python(chosen)
    except ValidationError as error:
        faults = {
            str(each["loc"][0]): each["msg"].replace("Input should", "should") for each in error.errors()
        }
        if "account_quota" in faults:
            faults["account_quota"] = "should be a size, such as 500MB or 10GiB"
    else:
        if not (faults := _find_faults(settings)):
            return settings
    names = {name: f"--{name.replace('_', '-')} (STEPWELL_{name.upper()})" for name in faults}
    raise invalid("the settings", [Problem((names[name],), fault) for name, fault in faults.items()])


def _find_faults(settings: Settings) -> dict[str, str]:
    numbers = {name: value for name, value in vars(settings).items() if isinstance(value, int | float)}
    faults = {name: "cannot be negative" for name, value in numbers.items() if value < 0}
    if not 0 < settings.lease_seconds <= 86_400:
        faults["lease_seconds"] = "should be more than 0 and at most 86400"
    if not _PUBLIC_URL.fullmatch(settings.public_url):
        faults["public_url"] = "should be an address with no path, such as https://stepwell.example.com"
    for name in _ALLOW_LISTS:
        if not all(map(_HOST_AND_PORT.fullmatch, getattr(settings, name))):
            faults[name] = "should be HOST:PORT, such as 127.0.0.1:11434"
    if settings.database_url is not None and not _is_database_url(settings.database_url):
        faults["database_url"] = "is not a database URL, such as postgresql://user:password@host:5432/name"
    if settings.outbound_proxy is not None and not _is_proxy_url(settings.outbound_proxy):
        faults["outbound_proxy"] = (
            "should be an http:// or https:// URL, such as http://user:password@proxy:3128"
        )
    # Read as it stands, the end of the password would be taken for the host, and quoted in errors.
    for name in ("database_url", "smtp_url", "outbound_proxy"):
        if _BARE_PASSWORD.match(getattr(settings, name) or ""):
            faults[name] = "has a password with @ / ? or # in it. Write those as %40 %2F %3F and %23"
    return faults


def _is_proxy_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return bool(
            url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.path in ("", "/")
        )
    except ValueError:
        return False


def _is_database_url(text: str) -> bool:
    import sqlalchemy as sa

    try:
        return bool(sa.make_url(text))
    except (ValueError, sa.exc.ArgumentError):
        return False
