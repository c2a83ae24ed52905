"""Connecting through the operator's HTTP proxy.

Every connection is a CONNECT tunnel, also for http:// URLs. Only so can the proxy be given the address that
was checked, rather than a name that it would look up again."""

import re
from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

import anyio
import httpcore2

from stepwell.outbound.addresses import spell
from stepwell.outbound.failures import Failure

_LONGEST_HEAD = 65_536
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")


class ProxyError(Failure):
    """The proxy opened no tunnel. The text is a sentence for the user, without the proxy's address."""


class Proxy:
    def __init__(self, url: str, backend: httpcore2.AsyncNetworkBackend) -> None:
        self._url, self._backend = urlsplit(url), backend

    async def connect_tcp(self, host: str, port: int, timeout: float) -> httpcore2.AsyncNetworkStream:
        """Opens a tunnel. Raises ConnectError or ConnectTimeout if the proxy cannot reach the host."""
        stream = await self._open(timeout)
        try:
            with anyio.move_on_after(timeout):
                self._require_success(await self._ask(stream, spell(host, port)), port)
                return stream
            raise httpcore2.ConnectTimeout
        except BaseException:
            with anyio.CancelScope(shield=True):
                await stream.aclose()
            raise

    async def _open(self, timeout: float) -> httpcore2.AsyncNetworkStream:
        host, is_tls = str(self._url.hostname), self._url.scheme == "https"
        try:
            stream = await self._backend.connect_tcp(host, self._url.port or (443 if is_tls else 80), timeout)
            return (
                await stream.start_tls(httpcore2.default_ssl_context(), host, timeout) if is_tls else stream
            )
        except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
            raise ProxyError(
                "Could not connect to the proxy. The operator can check --outbound-proxy.", passing=True
            ) from None

    async def _ask(self, stream: httpcore2.AsyncNetworkStream, place: str) -> int | None:
        """Asks for a tunnel, and gives the status of the reply, if there is one."""
        lines = [f"CONNECT {place} HTTP/1.1", f"Host: {place}"]
        if self._url.username:
            login = b":".join(map(unquote_to_bytes, (self._url.username, self._url.password or "")))
            lines.append(f"Proxy-Authorization: Basic {b64encode(login).decode()}")
        await stream.write("\r\n".join([*lines, "", ""]).encode())
        head = b""
        while b"\r\n\r\n" not in head and len(head) < _LONGEST_HEAD and (more := await stream.read(4096)):
            head += more
        return int(found[1]) if (found := _STATUS.match(head)) else None

    @staticmethod
    def _require_success(status: int | None, port: int) -> None:
        if status is None:
            raise ProxyError(
                "The proxy gave no HTTP reply. The operator can check --outbound-proxy.", passing=True
            )
        if status >= 500 and status != 501:
            raise httpcore2.ConnectError
        if status in (401, 407):
            raise ProxyError(
                "The proxy refused the login. The operator can check the password in --outbound-proxy."
            )
        if status >= 300:
            raise ProxyError(
                f"The proxy answered HTTP {status}. The operator can have it allow CONNECT to this host's "
                f"addresses on port {port}.",
                passing=status in (408, 429),
            )
