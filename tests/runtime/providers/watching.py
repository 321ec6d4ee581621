"""Reading a run's events, and waiting for the server's thread."""

import asyncio

from agentic import Runtime, events


async def stream_on(model, flow, value="sand"):
    async with Runtime(system_two=model) as runtime, runtime.stream(flow, value) as stream:
        return [event async for event in stream]


def shown(seen, kind=events.PartialOutput, field="delta"):
    """The text that a reader is left with, if it obeys every void."""
    text = ""
    for event in seen:
        if isinstance(event, kind):
            text += getattr(event, field)
        elif isinstance(event, events.PartialVoided):
            text = ""
    return text


def words(seen):
    return shown(seen, events.TextDelta, "text")


def turns(seen):
    return [event.turn for event in seen if isinstance(event, events.TurnFinished)]


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.002)
