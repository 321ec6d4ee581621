"""What the tests of batches share."""

import asyncio
import json
from contextlib import suppress

from agentic import draft
from agentic.providers import Anthropic, OpenAI
from tests.runtime.providers.common import KEY, Book, runtime_of
from tests.runtime.providers.server import Say

MODELS = {Anthropic: "claude-sonnet-5-6", OpenAI: "gpt-6.2-sol"}
first, second, third = (draft(Book, word) for word in ("a", "b", "c"))
three_drafts = first >> second >> third


def batched(server, kind=Anthropic, **settings):
    defaults = {"base_url": server.url, "api_key": KEY, "backoff": 0.001, "batch": True}
    return kind(MODELS[kind], **defaults | settings)


def echo(request):
    """A book named after the input and then the instruction, so that a mix-up shows."""
    if "title" not in request.schema["properties"]:
        return Say()
    instruction, _, given = request.prompt.partition("\n\nInput:\n")
    with suppress(ValueError, TypeError):
        given = json.loads(given)
        given = given["title"]
    return Say({"title": f"{given}{instruction}"})


async def rows_of(model, flow, inputs, rows=None, ledger=None, **settings):
    """Each row's result or error."""
    rows = [] if rows is None else rows
    runtime = runtime_of(model, **settings)
    async with runtime, runtime.map(flow, inputs, ledger=ledger) as job:
        async for row in job:
            rows.append(getattr(row.result.value, "title", row.result.value))
    return rows


async def interrupt(server, work, *, batches=1):
    """Cancel `work` while it waits for that many-th batch."""
    waiting, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_step(step, _):
        if step == "look" and len(server.batches) >= batches:
            server.held = True
            loop.call_soon_threadsafe(waiting.set)

    server.on_step, task = on_step, asyncio.ensure_future(work)
    await waiting.wait()
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    server.on_step, server.held = lambda *_: None, False
