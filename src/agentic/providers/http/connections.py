"""The default connections: httpx on aiohttp, with one pool for each event loop and address."""

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from agentic.errors import ConfigError
from agentic.providers.http.bodies import decompressed
from agentic.providers.http.failures import dropped
from agentic.providers.http.replies import CONNECT_TIMEOUT, Response

_TIMEOUTS = {"timeout": {"connect": CONNECT_TIMEOUT}}
_IDLE_SECONDS = 60
_LARGE_BODY = 2**19


class Pooled:
    """Sends to one server, by the transport itself: a client adds only cookies and redirects."""

    def __init__(self, url: str) -> None:
        self._url = httpx.URL(url)
        self._proxy = _proxy_for(self._url)
        self._tls = _tls(self._url, self._proxy)
        self._route = url, self._tls, self._proxy and (str(self._proxy.url), self._proxy.auth)
        self._last_headers: tuple[Mapping[str, str], httpx.Headers] = {}, httpx.Headers()

    @asynccontextmanager
    async def send(
        self, body: bytes | None, headers: Mapping[str, str], url: str = ""
    ) -> AsyncGenerator[Response]:
        request = self._request(body, headers, url or self._url)
        place = self._place()
        pool = _pools.get(place) or await _Pool(place, self._proxy, self._tls).open()
        pool.calls += 1
        try:
            response = await pool.transport.handle_async_request(request)
            try:
                yield Response(response.status_code, response.headers, _chunks(response))
            finally:
                await response.aclose()
        except (httpx.RequestError, aiohttp.ClientError) as error:
            raise dropped(error) from None
        finally:
            pool.calls -= 1
            if not pool.calls and _pools.get(place) is not pool:
                await pool.close()

    async def aclose(self) -> None:
        """Retire this loop's pool. If it has calls in flight, the last of them closes it."""
        pool = _pools.pop(self._place(), None)
        if pool and not pool.calls:
            await pool.close()

    def _request(
        self, body: bytes | None, headers: Mapping[str, str], url: str | httpx.URL
    ) -> httpx.Request:
        if body is None:
            return httpx.Request("GET", url, headers=headers, extensions=_TIMEOUTS)
        # With `stream`, httpx leaves `Host` and `Content-Length` to aiohttp.
        stream = httpx.ByteStream(body)
        request = httpx.Request("POST", url, stream=stream, extensions=_TIMEOUTS)
        if len(body) > _LARGE_BODY:
            # Left unread, it goes to aiohttp as a stream, which doesn't warn of its size.
            request.headers = httpx.Headers({**headers, "content-length": str(len(body))})
            return request
        request.read()
        if (last := self._last_headers)[0] != headers:
            last = self._last_headers = headers, httpx.Headers(headers)
        request.headers = last[1]
        return request

    def _place(self) -> object:
        return asyncio.get_running_loop(), self._route


class _Pool:
    def __init__(self, place: object, proxy: httpx.Proxy | None, tls: ssl.SSLContext) -> None:
        connector = aiohttp.TCPConnector(
            limit=0, ssl=tls, keepalive_timeout=_IDLE_SECONDS, socket_factory=_probing_socket
        )
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        self.transport = AiohttpTransport(verify=tls, proxy=proxy, client=session)
        self.calls = 0
        self._life = self._live(place)

    async def open(self) -> "_Pool":
        await anext(self._life)
        return self

    async def close(self) -> None:
        await self._life.aclose()

    async def _live(self, place: object) -> AsyncGenerator[None]:
        # A loop closes its generators as it ends, so a pool that nobody closed doesn't leak.
        _pools[place] = self
        try:
            yield
        finally:
            if _pools.get(place) is self:
                del _pools[place]
            await self.transport.aclose()


_pools: dict[object, _Pool] = {}
_loading: dict[int, threading.Lock] = {}
"""By process, as a fork may copy a lock that is held."""


def _chunks(response: httpx.Response) -> AsyncIterable[bytes]:
    """The body, spared httpx's layers of decoding."""
    response.headers.encoding = "latin-1"
    stream = response.stream
    raw = stream if isinstance(stream, httpx.AsyncByteStream) else response.aiter_raw()
    if "content-encoding" not in response.headers:  # Quicker than a `get` that misses.
        return raw
    return decompressed(raw, response.headers["content-encoding"])


def _probing_socket(address: tuple[int, int, int, str, object]) -> socket.socket:
    """A socket with keep-alive probes, as a NAT drops one that is silent for a long generation."""
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in "TCP_KEEPIDLE", "TCP_KEEPALIVE":  # The second is macOS's name for the first.
        if option := getattr(socket, name, None):
            sock.setsockopt(socket.IPPROTO_TCP, option, _IDLE_SECONDS)
    return sock


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    address = address if "://" in address else f"http://{address}"
    if address.startswith(("http://", "https://")):
        with suppress(httpx.InvalidURL):
            return httpx.Proxy(address)
    raise ConfigError(  # The address isn't quoted, as it may hold a password.
        "the proxy in the environment is no http:// or https:// address: correct it or, for SOCKS, "
        "install `httpx[socks]` and pass `client=httpx.AsyncClient()`"
    )


def _tls(url: httpx.URL, proxy: httpx.Proxy | None) -> ssl.SSLContext:
    needed = url.scheme == "https" or (proxy is not None and proxy.url.scheme == "https")
    with _loading.setdefault(os.getpid(), threading.Lock()):
        return _context(needed, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))


@cache
def _context(needed: bool, *settings: str | None) -> ssl.SSLContext:
    """Loading the authorities is slow, so it is done once for each setting that httpx reads."""
    try:
        return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    except OSError as error:
        raise ConfigError(
            f"SSL_CERT_FILE or SSL_CERT_DIR {settings} can't be read: {error}"
        ) from None
