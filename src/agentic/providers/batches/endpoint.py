"""An endpoint whose calls wait for a batch."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from hashlib import sha256
from typing import cast

from agentic.errors import BatchError, ConfigError, Truncated
from agentic.providers.batches.apis import BatchApi, ItemCancelled, MessageBatches, ResponseBatches
from agentic.providers.batches.client import BatchClient
from agentic.providers.batches.estimates import LONG_REPLY, StepEstimate, priced
from agentic.providers.batches.lifecycle import Lifecycle
from agentic.providers.batches.queue import BatchResult, QueuedRequest, RequestQueue
from agentic.providers.batches.state import BatchState, RequestKey, folder_in
from agentic.providers.http.endpoint import Endpoint, Reply, Stream
from agentic.providers.http.failures import Failure
from agentic.providers.http.replies import Response, misread
from agentic.providers.http.retries import RetryPolicy
from agentic.providers.http.settings import HttpSettings, require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import MISREAD, Wire, count, encode, parse, record
from agentic.runtime.batching import BatchJob, batch_call
from agentic.runtime.messages import ModelId
from agentic.runtime.prices import at_batch_rate, batch_shares
from agentic.usage import Usage

_APIS: Mapping[str, type[BatchApi]] = {"anthropic": MessageBatches, "openai": ResponseBatches}
_GROWTH = 8  # Each try takes a batch, so a long reply should need few.


class BatchEndpoint(Endpoint):
    """Its identity is that of a plain one, so each replays the other's recordings."""

    def __init__(
        self,
        service: Service,
        settings: HttpSettings,
        shaping: Mapping[str, object],
        own_headers: Callable[[], Mapping[str, str]],
    ) -> None:
        super().__init__(service, settings, shaping, own_headers)
        wanted = "`api_key` and `base_url` for `batch=True`, and not an SDK's client"
        require(settings, not self._target.is_official, wanted)
        self._api = _APIS[service.name](BatchClient(self._send, settings))

    def as_sold(self) -> ModelId:
        return at_batch_rate(super().as_sold())

    def faults(self, over_limits: Iterable[str]) -> list[str]:
        found = super().faults(over_limits)
        try:
            folder_in(self._settings.environment)
        except BatchError as error:
            found.append(str(error))
        return found

    async def call(
        self,
        request: Wire,
        read: Callable[[Wire], Reply],
        stream: Stream | None = None,
        headers: Mapping[str, str] = {},
    ) -> Reply:
        """Put `request` into batches until `read` accepts a result, or the retries are spent."""
        if (call := batch_call.get()) is None:
            raise ConfigError(
                f"{self._settings} has `batch=True`, which the runtime must know of: call it "
                "through a `Runtime`, and have any provider around it pass on its `candidates`"
            )
        queue = self._queue_of(call.job)
        body = encode({name: value for name, value in request.items() if name != "stream"})
        key = RequestKey(sha256(self.identity.settings.encode() + body).digest(), call.place)
        if (estimate := queue.estimates.get(call.at.site)) is None:
            most = count(request.get(self._api.output_limit))
            estimate = StepEstimate(self.as_sold(), most or LONG_REPLY)
            queue.estimates[call.at.site] = estimate
        policy, billed = RetryPolicy(self._settings.retries, 1, self._throttle), Usage()
        # Claude refuses a limit below a budget for thinking.
        least = count(record(request.get("thinking")).get("budget_tokens")) + 1
        while True:
            queued = QueuedRequest(call, body, key, estimate, least=least)
            if call.budgets and call.used.tokens:
                queued.unbooked = priced(estimate.model, call.used)
            outcome, replayed = await self._outcome(queue, queued, read)
            if outcome.usage:
                estimate.learn(len(body), outcome.usage)
                if not replayed:
                    billed += outcome.usage
                    call.used += outcome.usage
            if not isinstance(outcome, Failure):
                usage = outcome.usage if replayed else billed
                shares = batch_shares(self.identity, usage, outcome.shares)
                return replace(outcome, usage=usage, shares=shares, replayed=replayed)
            if outcome.kind is Truncated and outcome.usage and not queued.is_sent_whole:
                reached = max(least, outcome.usage.output_tokens)
                if estimate.is_lowered(reached):  # By a reservation, of this job or an earlier one.
                    least = _GROWTH * reached
                    continue
            # It needs no pause: the next batch goes when the job has nothing else to do.
            if policy.pause_after(outcome) is None:
                outcome.usage = billed if billed.tokens else None
                shares = () if replayed else outcome.shares
                outcome.shares = (
                    batch_shares(self.identity, billed, shares) if billed.tokens else ()
                )
                raise self._error(outcome, policy.attempts)

    async def _outcome(
        self, queue: RequestQueue, request: QueuedRequest, read: Callable[[Wire], Reply]
    ) -> tuple[Reply | Failure, bool]:
        """What one attempt gave, and whether an earlier job paid for it."""
        try:
            result = await queue.ask(request)
        except Failure as failure:
            return failure, False
        outcome = self._read(result, read)
        if outcome is None or isinstance(outcome, Failure) or request.call.is_last_try:
            queue.unusable.append((result.token, result.number))
        if outcome is None:
            raise BatchError(
                "the batch was cancelled at the provider. Its answers are kept: run the job again "
                "to ask for the rest"
            )
        return outcome, result.replayed

    def _read(self, result: BatchResult, read: Callable[[Wire], Reply]) -> Reply | Failure | None:
        try:
            return read(self._api.reply(parse(result.line) or {}))
        except ItemCancelled:
            return None
        except Failure as failure:
            return failure
        except MISREAD as error:
            return misread(error)

    def _queue_of(self, job: BatchJob) -> RequestQueue:
        if self not in job.queues:
            # The key is left out, so that a batch is still found after it has been replaced.
            name = sha256(f"{self._target.url()} {self._settings.model}".encode()).hexdigest()[:16]
            path = folder_in(self._settings.environment) / f"{self.identity.provider}-{name}.db"
            lifecycle = Lifecycle(self._api, BatchState(path), self._explain)
            job.queues[self] = RequestQueue(job, self._api, lifecycle)
        return cast(RequestQueue, job.queues[self])  # Only this method fills that entry.

    def _explain(self, failure: Failure) -> str:
        return str(self._error(failure, 1))

    @asynccontextmanager
    async def _send(
        self, path: str, body: bytes | None, headers: Mapping[str, str]
    ) -> AsyncGenerator[Response]:
        sender = self._senders.get(self._target.base_url()) or await self._connect()
        url, headers = self._target.url(path), {**self._all_headers({}), **headers}
        async with self._throttle, sender.send(body, headers, url) as response:
            yield response
