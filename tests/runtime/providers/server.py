"""A stand-in for every HTTP provider, on loopback. No model is behind it.

It speaks Messages, Responses, Chat Completions and `/v1/systemone`, streams when asked, and answers
400 to a request that breaks its API's rules. In process, it runs on a thread of its own:

    with Server(Call("find", {"id": 7}), Fault("overloaded"), Say({"title": "Dune"})) as server:
        model = Anthropic(base_url=server.url, api_key="any")

Once the script is spent, `reply` answers: a function from a `Request` to a reply, which by default
invents a value from the schema. As a process, it prints its URL and serves until it is ended:

    python -m tests.runtime.providers.server --fault-rate 0.1 --reply package.module:function
"""

import argparse
import asyncio
import json
import pkgutil
import random
import threading
import time
from collections import Counter, deque

from aiohttp import web

from tests.runtime.providers import dialects
from tests.runtime.providers.prompt_cache import PromptCache, tokens
from tests.runtime.providers.rules import Violation
from tests.runtime.providers.script import (
    Call,
    Fault,
    Midway,
    Odds,
    Raw,
    Request,
    Say,
    Stop,
    invent,
)

__all__ = ["Call", "Fault", "Midway", "Odds", "Raw", "Request", "Say", "Server", "Stop"]

ROUTES = {
    "/v1/messages": ("messages", dialects.Messages),
    "/invoke": ("messages", dialects.Messages),  # Bedrock
    "awPredict": ("messages", dialects.Messages),  # Vertex
    "/invoke-with-response-stream": ("messages", dialects.Messages),
    "/responses": ("responses", dialects.Responses),
    "/chat/completions": ("chat", dialects.Chat),
    "/v1/systemone": ("systemone", dialects.SystemOne),
}
PAGE = b"<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>"


class Server:
    """`url` is a base URL for every provider. `GET /stats` gives `counts` to another process."""

    def __init__(
        self,
        *script,
        reply=lambda request: Say(),
        fault_rate=0.0,
        rate=None,
        latency=0.0,
        keep=True,
        tls=None,
        port=0,
        window=None,
    ):
        self.script = deque(script)
        self.reply = reply
        self.fault_rate = fault_rate
        """The share of requests that meet a 429, an overload or a dropped connection."""
        self.rate = rate
        """The requests allowed in each second. The rest get 429."""
        self.latency = latency
        self.window = window
        """The most tokens of a prompt. With one, tokens are really counted and really cached."""
        self._cache = PromptCache()
        self.requests = []
        """Every request, unless `keep` is off."""
        self.violations = []
        self.counts = Counter()
        """`requests`, `faults`, `limited`, `hangups`, `in_flight` and `most_in_flight`."""
        self._keep, self._tls, self._port = keep, tls, port
        self._random = random.Random(0)
        self._window = (0, 0)

    @property
    def open_connections(self):
        return len(self._runner.server.connections)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        site = web.TCPSite(
            self._runner, "127.0.0.1", self._port, ssl_context=self._tls, backlog=4096
        )
        await site.start()
        self.url = f"http{'s' * bool(self._tls)}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, http):
        if http.path == "/stats":
            return web.json_response({**self.counts, "open_connections": self.open_connections})
        route = next((route for end, route in ROUTES.items() if http.path.endswith(end)), None)
        if route is None or http.method != "POST":
            return web.json_response({"error": {"message": "No such path"}}, status=404)
        counts = self.counts
        counts.update(("requests", "in_flight"))
        counts["most_in_flight"] = max(counts["most_in_flight"], counts["in_flight"])
        try:
            headers = {name.lower(): value for name, value in http.headers.items()}
            peer = http.transport.get_extra_info("peername")[1]
            body = json.loads(await http.content.read())
            request = Request(route[0], http.raw_path, headers, body, peer)
            return await self._answer(http, request, route[1]())
        except (asyncio.CancelledError, ConnectionError):
            counts["hangups"] += 1
            raise
        finally:
            counts["in_flight"] -= 1

    async def _answer(self, http, request, dialect):
        headers = {dialect.request_id: f"req_{self.counts['requests']}"}
        if self._keep:
            self.requests.append(request)
        try:
            dialect.read(request)
            reply = self._next(request)
        except Violation as violation:
            self.violations.append(str(violation))
            reply = Fault("bad_request", message=str(violation))
        prefixes = ()
        if self.window and not isinstance(reply, Fault):
            request.tokens, prefixes = self._cache.look_up(request)
        await asyncio.sleep(self.latency)
        self._cache.keep(prefixes)  # Only now can another request read them.
        match reply:
            case Fault():
                return await _fail(http, dialect, reply, headers)
            case Raw(body=bytes()):
                return web.Response(
                    body=reply.body, status=reply.status, headers=headers | reply.headers
                )
            case Raw():
                return web.json_response(
                    reply.body, status=reply.status, headers=headers | reply.headers
                )
        body = _worded(request, dialect, reply)
        if request.body.get("stream"):
            return await _stream(http, dialect, body, reply, headers)
        return web.json_response(body, headers=headers)

    def _next(self, request):
        if self.window and tokens(request) > self.window:
            return Fault("overflow")
        if self.rate:
            second = int(time.monotonic())
            self._window = second, (self._window[1] if self._window[0] == second else 0) + 1
            if self._window[1] > self.rate:
                self.counts["limited"] += 1
                return Fault("rate_limit")
        if self._random.random() < self.fault_rate:
            self.counts["faults"] += 1
            return Fault(self._random.choice(["rate_limit", "overloaded", "drop"]))
        reply = self.script[0] if self.script else self.reply(request)
        is_unheld = request.api == "chat" and not request.schema
        if is_unheld and isinstance(reply, Say | Midway) and "this schema" in str(request.body):
            return Say("I have what I need.")  # Without a schema, a model answers in prose.
        return self.script.popleft() if self.script else reply


def _worded(request, dialect, reply):
    if request.api == "systemone":
        return dialect.verdict(request, reply.questions if isinstance(reply, Odds) else None)
    if request.body.get("logprobs") and (isinstance(reply, Odds) or reply == Say()):
        return dialect.verdict(request, reply.questions if isinstance(reply, Odds) else None)
    stop = reply.reason if isinstance(reply, Stop) else ""
    match reply.reply if isinstance(reply, Stop | Midway) else reply:
        case Call(calls=calls):
            return dialect.reply(request, "", calls, stop)
        case Odds(questions):
            fields = zip(request.schema["properties"].items(), questions, strict=True)
            output = {q: dict(zip(s["properties"], ps, strict=True)) for (q, s), ps in fields}
        case Say(None) if request.schema is None:
            output = "Some invented words."
        case Say(None) if "q1" in request.schema["properties"]:  # A judgement: even odds.
            options = {q: s["properties"] for q, s in request.schema["properties"].items()}
            output = {q: dict.fromkeys(labels, 1 / len(labels)) for q, labels in options.items()}
        case Say(output):
            output = invent(request.schema) if output is None else output
        case other:
            raise TypeError(f"a reply is a Say, a Call or the like, but got {other!r}")
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return dialect.reply(request, text, [], stop)


async def _fail(http, dialect, fault, headers):
    headers |= fault.headers
    match fault.kind:
        case "html":
            return web.Response(body=PAGE, status=502, content_type="text/html", headers=headers)
        case "empty":
            return web.Response(headers=headers)
        case "stall":
            await asyncio.Event().wait()
        case "drop" | "cut" | "garbage":
            cut = b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"id": '
            http.transport.write(
                {"drop": b"", "cut": cut, "garbage": b"SSH-2.0\r\n\r\n"}[fault.kind]
            )
            http.transport.close()
            return web.Response()
    _, status, code, message = next(error for error in dialect.errors if error[0] == fault.kind)
    body = dialect.error(code, fault.message or message)
    return web.json_response(body, status=status, headers=headers)


async def _stream(http, dialect, body, reply, headers):
    response = web.StreamResponse(headers=headers | {"content-type": "text/event-stream"})
    await response.prepare(http)
    deltas = 0
    for event, is_output in dialect.events(body):
        await response.write(as_event(event))
        deltas += is_output
        if deltas == 2 and isinstance(reply, Midway):
            await asyncio.sleep(0.02)  # So that the deltas are read before the connection goes.
            match reply.kind:
                case "overloaded":
                    await response.write(as_event(dialect.overload_event()))
                case "drop":
                    http.transport.close()
                case "stall":
                    await asyncio.Event().wait()
            break
    return response


def as_event(event):
    """One server-sent event."""
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def main():
    parser = argparse.ArgumentParser(description="Serve every provider's API on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--fault-rate", type=float, default=0, help="from 0 to 1")
    parser.add_argument("--rate", type=int, help="requests allowed in each second")
    parser.add_argument("--latency", type=float, default=0, help="seconds")
    parser.add_argument("--reply", type=pkgutil.resolve_name, help="package.module:function")
    options = {name: value for name, value in vars(parser.parse_args()).items() if value}
    with Server(**options, keep=False) as server:
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
