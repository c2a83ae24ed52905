"""HTTP transports that check each address as they connect, and bound each reply."""

import socket
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing
from ipaddress import ip_address

import anyio
import httpcore2
import httpx2

from stepwell.core import limits
from stepwell.outbound.addresses import is_listed, permitted, read_allowed, spell
from stepwell.outbound.failures import Failure
from stepwell.outbound.proxy import Proxy, ProxyError

# So that one silent address of a host leaves time for its others.
_CONNECT_SECONDS = 10
# Under the five seconds after which many servers close an idle connection.
_KEEP_ALIVE_SECONDS = 3
# These are inflated a piece at a time, so a small reply cannot become a huge one in memory.
_ENCODINGS = ("identity", "gzip", "deflate")


class OutboundError(Failure):
    """A request got no usable reply. Its server is `unavailable` if there was no connection, or it broke."""


def too_large(most_bytes: int) -> OutboundError:
    return OutboundError(f"The reply is larger than the limit of {most_bytes // limits.KIB:,} KiB.")


class CheckedTransport(httpx2.AsyncHTTPTransport):
    """Looks a name up once and connects to that answer, so a second look-up cannot swap the address."""

    def __init__(self, allowed: Iterable[str], flag: str, proxy: str | None) -> None:
        """`allowed` holds the private `HOST:PORT` pairs that the operator listed with `flag`."""
        self._pool = httpcore2.AsyncConnectionPool(
            max_connections=None,
            max_keepalive_connections=20,
            keepalive_expiry=_KEEP_ALIVE_SECONDS,
            network_backend=_CheckedBackend(allowed, flag, proxy),
        )


class BoundedTransport(httpx2.AsyncBaseTransport):
    """Gives replies inflated, and stops reading one at `most_bytes`. Closing it leaves `inner` open."""

    def __init__(
        self, inner: httpx2.AsyncBaseTransport, most_bytes: int, has_effect: Callable[[httpx2.Request], bool]
    ) -> None:
        self.in_doubt = False
        """A request with an effect has begun to leave, and its server has not turned it away."""
        self._has_effect = has_effect
        self._inner = inner
        self.most_bytes = most_bytes
        """It can be changed until a reply's body is read."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        request.headers["Accept-Encoding"] = "gzip"
        send = self._watch if self._has_effect(request) else self._inner.handle_async_request
        response = await send(request)
        response.request = request
        headers = response.headers.copy()
        headers.pop("Content-Length", None)
        if (encoding := headers.pop("Content-Encoding", "").strip().lower()) and encoding not in _ENCODINGS:
            await response.aclose()
            raise OutboundError(f"The reply is compressed as {encoding[:40]}, which was not asked for.")
        body = _BoundedBody(response, lambda: self.most_bytes)
        return httpx2.Response(response.status_code, headers=headers, stream=body)

    async def _watch(self, request: httpx2.Request) -> httpx2.Response:
        async def trace(event: str, _details: object) -> None:
            self.in_doubt |= event.endswith("send_request_headers.started")

        before, request.extensions["trace"] = self.in_doubt, trace
        response = await self._inner.handle_async_request(request)
        if _turns_away(response):
            self.in_doubt = before
        return response


def _turns_away(response: httpx2.Response) -> bool:
    """Says whether a reply shows that its request was not acted on. A proxy's 408 or bare 503 does not."""
    status = response.status_code
    if status == 503:
        return "retry-after" in response.headers
    return status in (301, 307, 308) or (response.is_client_error and status != 408)


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, most_bytes: Callable[[], int]) -> None:
        self._response = response
        self._most_bytes = most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, most_bytes = 0, self._most_bytes()
        async with aclosing(self._response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                if (size := size + len(chunk)) > most_bytes:
                    raise too_large(most_bytes)
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


class _CheckedBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, allowed: Iterable[str], flag: str, proxy: str | None) -> None:
        self._allowed = read_allowed(allowed, flag)
        self._flag = flag
        direct = httpcore2.AnyIOBackend()
        self._inner = Proxy(proxy, direct) if proxy else direct

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        place = spell(host, port)
        if isinstance(self._inner, Proxy) and is_listed(host, port, self._allowed):
            # Any address of it is allowed, and only the proxy may be able to look it up.
            addresses = [host]
        elif not (addresses := permitted(host, port, await resolve(host), self._allowed)):
            raise OutboundError(
                f"{place} is not a public address. The operator can allow it with {self._flag} {place}."
            )
        for address in addresses:
            try:
                return await self._inner.connect_tcp(address, port, _CONNECT_SECONDS)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                continue
            except ProxyError as error:
                raise OutboundError(
                    f"Could not reach {place}. {error}", passing=error.passing, unavailable=error.passing
                ) from None
        raise OutboundError(f"Could not connect to {place}.", passing=True, unavailable=True)


async def resolve(host: str) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        pass
    try:
        found = await anyio.to_thread.run_sync(
            socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM, abandon_on_cancel=True
        )
    except (OSError, UnicodeError):
        raise OutboundError(f"The name {host[:255]} was not found.", passing=True, unavailable=True) from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
