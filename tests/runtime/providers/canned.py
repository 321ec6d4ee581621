"""A provider that is given its replies byte for byte, for those that `Server` doesn't write."""

import json

import httpx

from agentic import Ledger
from tests.runtime.providers.common import DUNE, KEY, name_a_book, runtime_of
from tests.runtime.providers.server import as_event

ANSWER = json.dumps(DUNE)


def canned(kind, *replies, model="some-model", **settings):
    """The provider, and a list of the bodies that it sends. The last reply is repeated."""
    sent = []

    def answer(request):
        sent.append(json.loads(request.content))
        reply = replies[min(len(sent), len(replies)) - 1]
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    client = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    defaults = {"base_url": "http://127.0.0.1:9", "api_key": KEY, "backoff": 0.001}
    return kind(model, client=client, **defaults | settings), sent


async def ledger_of(model, flow=None, **settings):
    ledger = Ledger()
    await runtime_of(model, **settings).run(flow or name_a_book, "sand", ledger=ledger)
    return ledger


def stream(*events):
    """An event stream. Bytes go in as they are."""
    body = b"".join(event if isinstance(event, bytes) else as_event(event) for event in events)
    return httpx.Response(200, content=body, headers={"content-type": "text/event-stream"})


def text(words=ANSWER):
    return {"type": "text", "text": words}


def claude(*blocks, stop="end_turn", **more):
    return {"content": list(blocks), "stop_reason": stop, **more}


def claude_stream(*blocks, stop="end_turn", **ending):
    """Each block is its start and then its deltas."""
    events = [{"type": "message_start", "message": {"content": []}}]
    for index, (start, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    last = {"type": "message_delta", "delta": {"stop_reason": stop, **ending}}
    return stream(*events, last, {"type": "message_stop"})


def message(words=ANSWER):
    return {"type": "message", "content": [{"type": "output_text", "text": words}]}


def gpt(*items, **more):
    return {"status": "completed", "output": list(items), **more}


def chat(**more):
    return {"choices": [{"finish_reason": "stop", "message": {"content": ANSWER}}], **more}
