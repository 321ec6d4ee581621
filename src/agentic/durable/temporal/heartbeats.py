"""Heartbeats tell the server that a worker lives, and bring back a cancellation.

Temporal Cloud bills each one, so they thin out as a step goes on. They quicken again when a
timeout is due, so that it isn't late.
"""

import asyncio
from collections.abc import Iterator
from math import inf

from temporalio import activity

FIRST_PAUSE = 1.0
SHORTEST_PAUSE = 0.25
_BEATS_IN_A_TAKEOVER = 3


async def beat(left: float) -> None:
    """Send heartbeats until cancelled. A timeout is due in `left` seconds."""
    info = activity.info()
    assert info.heartbeat_timeout
    longest = info.heartbeat_timeout.total_seconds() / _BEATS_IN_A_TAKEOVER
    for pause in heartbeat_pauses(longest, left):
        await asyncio.sleep(pause)
        activity.heartbeat()


def heartbeat_pauses(longest: float, left: float) -> Iterator[float]:
    """The seconds between the heartbeats of a step that is cancelled after `left` seconds."""
    pause = min(FIRST_PAUSE, longest)
    while True:
        if pause >= left:
            yield min(max(left, 0) + SHORTEST_PAUSE, longest)
            pause, left = SHORTEST_PAUSE, inf
        else:
            yield pause
            left -= pause
        pause = min(2 * pause, longest)
