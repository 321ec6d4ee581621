"""One batch, from submitting it to having its results on disk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import NamedTuple, ParamSpec, TypeVar

from agentic._text import counted
from agentic.errors import BadReply, BatchError
from agentic.providers.batches.apis import BatchApi, BatchIntent
from agentic.providers.batches.state import BatchState, RequestKey
from agentic.providers.http.failures import Failure
from agentic.providers.http.wire import Wire, encode, parse, text

A = TypeVar("A")
P = ParamSpec("P")

log: logging.Logger = logging.getLogger("agentic.providers.batches")

SETTLING_SECONDS = 30.0
"""How long a batch must be missing from the listing before it counts as never submitted."""


class Collected(NamedTuple):
    """A batch that has ended."""

    results: Sequence[bytes] = ()
    """In the order of its requests. There are none if it never ran."""
    is_over_quota: bool = False


class Lifecycle:
    """Submits and collects one job's batches for one provider."""

    def __init__(self, api: BatchApi, state: BatchState, explain: Callable[[Failure], str]) -> None:
        self.state: BatchState = state
        self.open: set[str] = set()
        """The ids of the batches that are being waited for."""
        self.is_creating: bool = False
        self._api, self._client, self._explain = api, api.client, explain
        # One thread keeps the writes in order, even those that a cancelled task has left behind.
        self._thread = ThreadPoolExecutor(1, "agentic-batches")

    def in_thread(self, method: Callable[P, A], *args: P.args, **kwargs: P.kwargs) -> Awaitable[A]:
        """Call a method of `state`, to its end even if the caller is cancelled."""
        return asyncio.shield(asyncio.wrap_future(self._thread.submit(method, *args, **kwargs)))

    def close(self) -> None:
        """End the thread once it has done its work."""
        self._thread.shutdown(wait=False)

    async def submit(
        self, keys: Sequence[RequestKey], bodies: Sequence[bytes]
    ) -> tuple[str, Failure | None]:
        """The batch's token, and what went wrong if it may or may not exist.

        Raises `Failure` if it surely doesn't.
        """
        api, token = self._api, token_hex(12)
        requests = [(f"{token}-{number}", body) for number, body in enumerate(bodies)]
        body = await self._client.retrying(partial(api.prepare, token, requests))

        async def create() -> str:
            return text((await self._client.json(api.path, body))["id"])

        async def attempt() -> Failure | None:
            intent = BatchIntent(token, len(keys), *await api.newest())
            self.is_creating = True
            try:
                await self.in_thread(self.state.save_intent, intent, keys)
                id = await self._client.once(create)
                await self.in_thread(self.state.save_id, token, id)
            except Failure as failure:
                if not _was_turned_down(failure):
                    return failure
                await self.in_thread(self.state.forget, token)
                raise
            finally:
                self.is_creating = False
            return None

        return token, await self._client.retrying(attempt)

    async def collect(self, token: str, is_awaited: Callable[[int], bool]) -> Collected:
        """Wait for a batch to end. Raises `BatchError` if its fate can't be learnt."""
        if not (known := await self.in_thread(self.state.batch, token)):
            return Collected()
        intent, id = known
        try:
            collected = await (self._results(id, intent) if id else self._search(intent))
        except Failure as failure:
            problem = self._explain(failure)
        else:
            if collected.results:
                await self.in_thread(self.state.save_results, token, collected.results, is_awaited)
            else:
                await self.in_thread(self.state.forget, token)
            return collected
        size = counted(intent.size, "request")
        fate = (
            f"the batch {id} can't be collected"
            if id
            else f"a batch of {size} may or may not have been submitted, and looking for it failed"
        )
        raise BatchError(
            f"{fate}: {problem}. Nothing was sent again. Run the job again to go on with it or, "
            f"to give it up and pay anew, delete {self.state.path}"
        )

    async def _search(self, intent: BatchIntent) -> Collected:
        size = counted(intent.size, "request")
        log.warning("looking for a batch of %s whose id never came", size)
        clock, others = asyncio.get_running_loop().time, set[str]()
        start = clock()
        while True:
            is_settled = clock() - start >= SETTLING_SECONDS
            for id in await self._client.through_outage(partial(self._api.find, intent)):
                if self._api.has_labels:
                    await self.in_thread(self.state.save_id, intent.token, id)
                if id not in others:
                    with suppress(_NotOurs):
                        return await self._results(id, intent, is_sure=self._api.has_labels)
                    others.add(id)
            if is_settled:
                return Collected()
            await self._client.pause(start)

    async def _results(self, id: str, intent: BatchIntent, *, is_sure: bool = True) -> Collected:
        api, start = self._api, asyncio.get_running_loop().time()

        async def look() -> Collected | None:
            batch = await api.status(id)
            if (files := api.result_files(batch)) is None:
                return None
            if api.is_over_quota(batch) and intent.size > 1:
                return Collected(is_over_quota=True)
            return Collected(
                await self._download(files, intent, api.default_result(batch), is_sure)
            )

        self.open.add(id)
        log.info("waiting for the batch %s, of %s", id, counted(intent.size, "request"))
        try:
            while (collected := await self._client.through_outage(look)) is None:
                await self._client.pause(start)
        except _NotOurs:
            self.open.discard(id)
            raise
        self.open.discard(id)
        return collected

    async def _download(
        self, files: Sequence[str], intent: BatchIntent, default_result: Wire, is_sure: bool
    ) -> list[bytes]:
        numbers = {f"{intent.token}-{number}": number for number in range(intent.size)}
        results = [encode(default_result) if default_result else b""] * intent.size
        is_foreign = False

        def take(line: bytes) -> None:
            nonlocal is_foreign
            if (result := parse(line)) is None:
                raise Failure(BadReply, "a line of the results is not JSON", transient=True)
            if (number := numbers.get(result["custom_id"])) is None:
                is_foreign = True
            else:
                results[number] = line

        for file in files:
            await self._client.read_lines(file, take)
        if is_foreign and not is_sure:
            raise _NotOurs
        # To ask again for one that is missing might be to pay for it twice.
        if missing := results.count(b""):
            raise Failure(BadReply, f"{missing:,} of its {intent.size:,} results are missing")
        return results


class _NotOurs(Exception):
    """A batch of the same size as ours, which somebody else submitted."""


def _was_turned_down(failure: Failure) -> bool:
    """Whether no batch was made. Any other error may be a gateway's, after the batch was made."""
    status = failure.status or 0
    return (300 <= status < 500 and status != 408) or status == 529
