"""The default connections: aiohttp, with one pool for each event loop and address."""

import asyncio
import os
import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from io import BytesIO
from string import punctuation
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from yarl import URL

from agentic.errors import ConfigError
from agentic.providers.http.bodies import decompressed
from agentic.providers.http.failures import dropped
from agentic.providers.http.replies import CONNECT_TIMEOUT, Response

_IDLE_SECONDS = 60
_LARGE_BODY = 2**19


class Pooled:
    """Sends to one server, with no cookies and no redirects."""

    def __init__(self, url: str) -> None:
        self._url = _parsed(url)
        proxy = _proxy_for(self._url)
        self._tls = _tls(self._url, proxy)
        self._proxy = proxy and proxy.with_user(None)  # An error may quote it.
        self._login = _login(proxy)
        self._route = url, self._tls, proxy

    @asynccontextmanager
    async def send(
        self, body: bytes | None, headers: Mapping[str, str], url: str = ""
    ) -> AsyncGenerator[Response]:
        if self._login and self._url.scheme == "http":  # `proxy_headers` go only with a tunnel.
            headers = {**headers, **self._login}
        place = self._place()
        pool = _pools.get(place) or await _Pool(place, self._tls).open()
        pool.calls += 1
        try:
            async with pool.session.request(
                "GET" if body is None else "POST",
                _parsed(url) if url else self._url,
                # As a file, it is sent in pieces, and aiohttp doesn't warn of its size.
                data=BytesIO(body) if body and len(body) > _LARGE_BODY else body,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxy,
                proxy_headers=self._login,
            ) as reply:
                encoding = reply.headers.get("content-encoding")
                chunks = decompressed(reply.content.iter_any(), encoding)
                yield Response(reply.status, reply.headers, chunks)
        except aiohttp.ClientError as error:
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

    def _place(self) -> object:
        return asyncio.get_running_loop(), self._route


class _Pool:
    def __init__(self, place: object, tls: ssl.SSLContext) -> None:
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=tls, keepalive_timeout=_IDLE_SECONDS, socket_factory=_probing_socket
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT),
            auto_decompress=False,
        )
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
            await self.session.close()


_pools: dict[object, _Pool] = {}
_loading: dict[int, threading.Lock] = {}
"""By process, as a fork may copy a lock that is held."""


def _parsed(url: str) -> URL:
    """With its query as it was written, which may be signed."""
    address, _, query = url.partition("?")
    return URL(f"{URL(address)}?{quote(query, punctuation)}", encoded=True)


def _probing_socket(address: tuple[int, int, int, str, object]) -> socket.socket:
    """A socket with keep-alive probes, as a NAT drops one that is silent for a long generation."""
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in "TCP_KEEPIDLE", "TCP_KEEPALIVE":  # The second is macOS's name for the first.
        if option := getattr(socket, name, None):
            sock.setsockopt(socket.IPPROTO_TCP, option, _IDLE_SECONDS)
    return sock


def _proxy_for(url: URL) -> URL | None:
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    hosts = url.host_port_subcomponent, url.raw_host
    if not address or any(proxy_bypass(host or "") for host in hosts):
        return None
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise ConfigError(  # The address isn't quoted, as it may hold a password.
        "the proxy in the environment is no http:// or https:// address: correct it or, for SOCKS, "
        "install `httpx[socks]` and pass `client=httpx.AsyncClient()`"
    )


def _login(proxy: URL | None) -> dict[str, str] | None:
    if not (proxy and (proxy.user or proxy.password)):
        return None
    credentials = f"{proxy.user or ''}:{proxy.password or ''}".encode()
    return {"proxy-authorization": f"Basic {b64encode(credentials).decode()}"}


def _tls(url: URL, proxy: URL | None) -> ssl.SSLContext:
    needed = url.scheme == "https" or (proxy is not None and proxy.scheme == "https")
    with _loading.setdefault(os.getpid(), threading.Lock()):
        return _context(needed, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))


@cache
def _context(needed: bool, file: str | None, folder: str | None) -> ssl.SSLContext:
    """Loading the authorities is slow, so it is done once for each setting."""
    if not needed:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if folder and not file:
            return ssl.create_default_context(capath=folder)
        return ssl.create_default_context(cafile=file or certifi.where())
    except OSError as error:
        raise ConfigError(
            f"SSL_CERT_FILE or SSL_CERT_DIR {file, folder} can't be read: {error}"
        ) from None
