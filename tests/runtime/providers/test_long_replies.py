"""Replies that are slow, endless or far larger than they look."""

import asyncio
import gzip
import json
import os
import subprocess
import sys
import tracemalloc
import zlib

import httpx
import pytest

from agentic import errors
from agentic.providers import Anthropic, OpenAI
from agentic.providers.http import bodies
from tests.runtime.providers.canned import canned, claude, text
from tests.runtime.providers.common import DUNE, Book, name_a_book, on, run_on
from tests.runtime.providers.server import Fault, Raw, Say, as_event
from tests.runtime.providers.watching import stream_on


@pytest.mark.parametrize("kind", [Anthropic, OpenAI])
@pytest.mark.parametrize(
    ("fault", "streams"), [(Raw(b"", 504), True), (Fault("stall"), True), (Raw(b"", 503), None)]
)
async def test_a_call_that_took_too_long_is_tried_again_as_a_stream(server, kind, fault, streams):
    server.script += [fault, Say(DUNE)]
    timeout = 1 if isinstance(fault, Fault) else 60
    assert await run_on(on(server, kind, timeout=timeout)) == Book(**DUNE)
    assert [request.body.get("stream") for request in server.requests] == [None, streams]


async def test_claude_streams_from_the_start_if_its_limit_is_raised(server):
    for settings in {}, {"max_tokens": 32_001}, {"extra_body": {"max_tokens": 64_000}}:
        assert await run_on(on(server, Anthropic, **settings)) == Book("invented")
    assert [request.body.get("stream") for request in server.requests] == [None, True, True]


@pytest.mark.parametrize("ping", [{"type": "ping"}, {"type": "keepalive"}])
async def test_a_stream_of_nothing_but_pings_times_out(llm, ping):
    async def pings():
        while True:
            yield as_event(ping).partition(b"\n")[2]
            await asyncio.sleep(0.005)

    reply = httpx.Response(200, content=pings(), headers={"content-type": "text/event-stream"})
    with pytest.raises(errors.Unavailable, match="no reply came"):
        await stream_on(canned(llm, reply, timeout=0.1, retries=0)[0], name_a_book)


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("deflate, GZIP", lambda data: gzip.compress(zlib.compress(data))),
    ],
)
async def test_a_compressed_reply_is_read(server, encoding, pack):
    body = json.dumps(claude(text(), padding=" " * 2**20)).encode()
    server.script.append(Raw(pack(body), headers={"content-encoding": encoding}))
    assert await run_on(on(server, Anthropic)) == Book(**DUNE)


@pytest.mark.parametrize("own_client", [False, True])
async def test_a_reply_gzipped_twice_is_stopped_near_the_limit(server, monkeypatch, own_client):
    monkeypatch.setattr(bodies, "MAX_REPLY_BYTES", 2**20)
    body = gzip.compress(gzip.compress(b" " * 2**25, 1))
    server.script += [Say(), Raw(body, headers={"content-encoding": "gzip, gzip"})]
    async with httpx.AsyncClient() as client:
        model = on(server, Anthropic, client=client if own_client else None)
        await run_on(model)
        tracemalloc.start()
        try:
            with pytest.raises(errors.BadReply, match="over the limit of 1 MiB"):
                await run_on(model)
            assert tracemalloc.get_traced_memory()[1] < 2**23
        finally:
            tracemalloc.stop()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_can_call_a_provider_whose_slots_were_taken_at_the_fork(server):
    program = """if True:
        import asyncio, os, signal, sys, threading, time, httpx
        from agentic import Runtime, draft
        from agentic.providers import Anthropic
        model = Anthropic(base_url=sys.argv[1], api_key="any", concurrency=1)
        def ask():
            return Runtime(system_two=model).run_sync(draft(str, "Say something"), None)
        threading.Thread(target=ask, daemon=True).start()
        while not httpx.get(sys.argv[1] + "/stats").json().get("in_flight"):
            time.sleep(0.01)
        if not os.fork():
            signal.alarm(30)
            print(ask(), flush=True)
            os._exit(0)
        os.wait()
        os._exit(0)
    """
    server.script.append(Fault("stall"))
    done = subprocess.run([sys.executable, "-c", program, server.url], capture_output=True)
    assert done.stdout == b"invented\n", done.stderr
