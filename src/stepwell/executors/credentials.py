"""What a request to a tool or model is sent with, once its `auth` has been applied."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass

from stepwell.outbound.failures import Failure
from stepwell.outbound.secrets import Secrets


@dataclass(frozen=True, repr=False)
class Credentials:
    url: str
    headers: Mapping[str, str]
    secrets: Secrets
    """What must be hidden in whatever comes back."""


class Unauthorized(Failure):
    """The server that got the credentials answered 401."""


def basic(user: str, password: str) -> str:
    """Gives the Authorization header's value for HTTP Basic."""
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()
