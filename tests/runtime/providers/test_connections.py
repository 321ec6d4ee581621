import asyncio
import gzip
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
import trustme

from agentic import errors
from agentic.providers import Anthropic, Jev
from tests.runtime.providers.common import Book, name_a_book, on, run_on, runtime_of, simplest
from tests.runtime.providers.server import Fault, Raw, Server
from tests.runtime.providers.watching import shown, stream_on, until


async def test_connections_are_reused_and_closed_with_the_runtime(server):
    await run_on(on(server, Anthropic), name_a_book >> name_a_book >> name_a_book)
    assert len({request.connection for request in server.requests}) == 1
    await until(lambda: server.open_connections == 0)


def test_two_calls_of_run_sync_share_a_provider(server, kind):
    runtime = runtime_of(on(server, kind, concurrency=1, rate=1000))
    assert runtime.run_sync(simplest(kind), "a") == runtime.run_sync(simplest(kind), "b")


async def test_closing_one_runtime_does_not_break_anothers_call(server):
    server.latency = 0.2
    model = on(server, Anthropic, retries=0)
    call = asyncio.create_task(runtime_of(model).run(name_a_book, "sand"))
    await until(lambda: server.requests)
    await runtime_of(model).aclose()
    assert await call == Book("invented")
    await until(lambda: server.open_connections == 0)


def test_a_runtime_that_is_never_closed_leaks_nothing_and_loads_no_sdk(server):
    script = f"""
import asyncio, sys
from agentic import Runtime, draft
from agentic.providers import Anthropic
model = Anthropic(base_url={server.url!r}, api_key="any")
assert not {{"httpx", "aiohttp"}} & set(sys.modules)
print(asyncio.run(Runtime(system_two=model).run(draft(str, "Go"), None)))
assert not {{"anthropic", "openai", "httpx2"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-Wd", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("invented\n", "")


async def test_a_reply_over_the_limit_is_refused(server):
    server.script.append(Raw(b" " * (64 * 2**20 + 1)))
    with pytest.raises(errors.BadReply, match="limit of 64 MiB"):
        await run_on(on(server, Jev))


@pytest.mark.filterwarnings("error:Sending a large body")
async def test_a_large_request_goes_whole_with_its_length(server):
    await run_on(on(server, Jev), value=(text := "sand " * 500_000))
    (request,) = server.requests
    assert request.body["state"] == text and "transfer-encoding" not in request.headers


async def test_a_reply_that_is_compressed_unasked_is_read(server):
    body = gzip.compress(b'{"answers": {"q0": {"noul": 0.25}}}')
    server.script.append(Raw(body, headers={"content-encoding": "gzip"}))
    assert (await run_on(on(server, Jev))).yes == 0.25


async def test_the_users_httpx_client_is_used_and_left_open(server, kind):
    server.script += [Fault("drop"), Fault("cut"), Fault("overloaded")]
    async with httpx.AsyncClient(headers={"x-mine": "yes"}, timeout=1e-9, verify=False) as client:
        await run_on(on(server, kind, client=client))
        assert not client.is_closed
    assert [request.headers["x-mine"] for request in server.requests] == ["yes"] * 4


async def test_the_users_httpx_client_streams(server, llm):
    async with httpx.AsyncClient(verify=False) as client:
        seen = await stream_on(on(server, llm, client=client), name_a_book)
    assert shown(seen) == '{"title": "invented"}'


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A server with TLS. `secure.trust()` names its authority in the environment."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Server(tls=context) as server:
        server.trust = lambda: monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        yield server


async def test_certificates_are_checked_against_the_environments_authority(secure):
    with pytest.raises(errors.Unavailable, match="SSL_CERT_FILE") as caught:
        await run_on(on(secure, Anthropic))
    assert "tried" not in str(caught.value)
    secure.trust()
    assert await run_on(on(secure, Anthropic)) == Book("invented")


@asynccontextmanager
async def proxy_to(server):
    """A proxy that leads only to `server`. It yields its address and the heads that it saw."""
    heads, relays = [], []

    async def pipe(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def relay(reader, writer):
        relays.append(asyncio.current_task())
        heads.append(head := await reader.readuntil(b"\r\n\r\n"))
        port = httpx.URL(server.url).port
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(
            pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True
        )

    async with await asyncio.start_server(relay, "127.0.0.1") as proxy:
        yield f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}", heads
        await asyncio.gather(*relays)


async def test_https_goes_through_the_environments_proxy_which_sees_no_key(secure, monkeypatch):
    secure.trust()
    async with proxy_to(secure) as (address, heads):
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:word@{address}")
        assert await run_on(on(secure, Anthropic)) == Book("invented")
    (head,) = heads
    assert head.startswith(b"CONNECT") and b"Basic bWU6d29yZA==" in head and b"Bearer" not in head
    assert "proxy-authorization" not in secure.requests[0].headers


@pytest.mark.parametrize(("exempt", "proxied"), [("", 1), ("localhost, 127.0.0.1", 0), ("*", 0)])
async def test_no_proxy_is_obeyed(server, monkeypatch, exempt, proxied):
    async with proxy_to(server) as (address, heads):
        monkeypatch.setenv("ALL_PROXY", address)
        monkeypatch.setenv("NO_PROXY", exempt)
        assert await run_on(on(server, Anthropic)) == Book("invented")
    assert len(heads) == proxied


@pytest.mark.parametrize(
    "proxy", ["socks5://me:hidden@127.0.0.1:1", "http://me:hidden@127.0.0.1:x"]
)
async def test_a_proxy_that_cannot_be_used_is_an_error_and_is_not_bypassed(
    server, monkeypatch, proxy
):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with pytest.raises(errors.ConfigError, match="proxy") as caught:
        await run_on(on(server, Anthropic))
    assert server.requests == [] and "hidden" not in str(caught.value)
