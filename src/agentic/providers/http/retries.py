"""When a request may go: the caps of a provider, and the pauses between attempts."""

import asyncio
import os
import random
import threading
import time
from collections import deque
from concurrent.futures import Future
from weakref import WeakSet

from agentic.errors import RateLimited
from agentic.providers.http.failures import Failure

_LONGEST_BACKOFF = 8
_LONGEST_RETRY_AFTER = 120
_LONGEST_QUEUEING = 300


class _Slots:
    """A first-come semaphore that, unlike asyncio's, serves several event loops at once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.reset()
        _all_slots.add(self)

    def reset(self) -> None:
        """Free every slot, and forget who waits."""
        self._free = self._size
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := Future[None]())
        try:
            await asyncio.wrap_future(turn)
        except BaseException:
            if not turn.cancel():
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            while self._waiting:
                turn = self._waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            self._free = min(self._free + 1, self._size)  # It may be from before a fork.


_all_slots: WeakSet[_Slots] = WeakSet()


def _reset_slots() -> None:
    """The calls that held them at a fork go on in the parent only, so none would come back."""
    for slots in _all_slots:
        slots.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_slots)


class Throttle:
    """Holds one provider to its caps, across every run, loop and thread that shares it."""

    def __init__(self, concurrency: int | None, rate: float | None) -> None:
        self.answered: int = 0
        """How many calls have succeeded."""
        self._in_flight = _Slots(concurrency) if concurrency else None
        self._interval = 1 / rate if rate else 0
        self._queue = _Slots(1)
        self._next_start = 0.0

    async def __aenter__(self) -> None:
        if self._in_flight:
            await self._in_flight.acquire()
        if self._interval:
            try:
                await self._space_out()
            except BaseException:
                await self.__aexit__()
                raise

    async def __aexit__(self, *_: object) -> None:
        if self._in_flight:
            self._in_flight.release()

    async def _space_out(self) -> None:
        # Only the head of the queue books a time, so a cancelled batch leaves no gap behind.
        await self._queue.acquire()
        try:
            start = max(self._next_start, now := time.monotonic())
            await asyncio.sleep(start - now)
            self._next_start = start + self._interval
        finally:
            self._queue.release()


class RetryPolicy:
    """The retry policy, as it stands for one call."""

    def __init__(self, retries: int, backoff: float, throttle: Throttle) -> None:
        self.attempts: int = 0
        self._retries = retries
        self._backoff = backoff
        self._throttle = throttle
        self._answered = throttle.answered
        self._spent = 0
        self._waited = 0.0
        self._timed_out = False

    def pause_after(self, failure: Failure) -> float | None:
        """The seconds to wait before the next attempt, or `None` to give up."""
        self.attempts += 1
        others_got_through = self._answered != self._throttle.answered
        self._answered = self._throttle.answered
        # A rate limit that lets other calls through is a queue, and waiting in it is no failure.
        if failure.kind is RateLimited and others_got_through and self._waited < _LONGEST_QUEUEING:
            self._spent = 0
        # A generation that is too slow stays too slow, and each try at it may be billed.
        hopeless = failure.timed_out and self._timed_out
        self._timed_out |= failure.timed_out
        if hopeless or not failure.transient or self._spent >= self._retries:
            return None
        if failure.wait > _LONGEST_RETRY_AFTER:
            return None
        backoff = min(self._backoff * 2.0 ** min(self._spent, 32), _LONGEST_BACKOFF)
        pause = failure.wait + backoff * _jitter.uniform(0.5, 1)
        self._spent += 1
        self._waited += pause
        return pause


_jitter = random.SystemRandom()  # Workers that share a seed must not retry in step.
