"""One job's requests to one provider: which are answered from disk, and which go out together."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from agentic.errors import ContextOverflow, FatalError
from agentic.providers.batches.apis import BatchApi
from agentic.providers.batches.estimates import StepEstimate
from agentic.providers.batches.lifecycle import Lifecycle, log
from agentic.providers.batches.state import RequestKey
from agentic.providers.http.failures import Failure
from agentic.providers.http.wire import encode, parse
from agentic.runtime.address import Site
from agentic.runtime.batching import BatchCall, BatchJob, Ending
from agentic.runtime.cancellation import checkpoint, defer_cancel
from agentic.usage import Spend

_WRAPPING_BYTES = 128  # More than either API puts around a request.
_GRACE_SECONDS = 10
_LEAN_PER_REPLY = 8  # Under a small cap, batches grow that fast and few replies are cut off.


class BatchResult(NamedTuple):
    """One line of a batch's results."""

    line: bytes
    token: str
    number: int
    replayed: bool = False


@dataclass(eq=False, slots=True)
class QueuedRequest:
    """A request that waits for its result."""

    call: BatchCall
    body: bytes
    key: RequestKey
    estimate: StepEstimate
    unbooked: Spend = Spend()  # noqa: RUF009  (It is frozen.)
    """What the call's earlier requests used, which its budgets hear of when it ends."""
    least: int = 0
    """The output to reserve at least."""
    limit: int = 0
    """The output that has been reserved, if any has."""
    is_sent_whole: bool = False
    """Whether this job sent it, and with the provider's own limit on its output."""
    outcome: asyncio.Future[BatchResult | Exception] = field(
        default_factory=lambda: asyncio.get_running_loop().create_future()
    )

    @property
    def size(self) -> int:
        return len(self.body) + _WRAPPING_BYTES

    def spend(self, *, lean: bool = False, whole: bool = False) -> Spend:
        least = self.estimate.max_tokens if whole else self.least
        return self.estimate.of(len(self.body), least, lean=lean) + self.unbooked

    def reserve(self, spend: Spend | None) -> None:
        self.limit = spend.usage.output_tokens - self.unbooked.usage.output_tokens if spend else 0
        for budget in self.call.budgets:
            budget.reserve(self, spend)

    def try_to_reserve(self, spend: Spend) -> bool:
        if has_room := not any(budget.passed_by(spend) for budget in self.call.budgets):
            self.reserve(spend)
        return has_room

    def as_sent(self, output_limit: str) -> bytes:
        """Its body, whose field `output_limit` allows no more than has been reserved."""
        self.call.is_unsent = False
        self.is_sent_whole = not (self.limit and self.estimate.is_lowered(self.limit))
        if self.is_sent_whole:
            return self.body
        return encode({**(parse(self.body) or {}), output_limit: self.limit})


class RequestQueue:
    """The `BatchQueue` of a provider over HTTP."""

    def __init__(self, job: BatchJob, api: BatchApi, lifecycle: Lifecycle) -> None:
        self.estimates: dict[Site, StepEstimate] = {}
        self.unusable: list[tuple[str, int]] = []
        """The results that would make a job fail in the same way again."""
        self.most_requests: int = api.most_requests
        self._job, self._api, self._lifecycle = job, api, lifecycle
        self._queued: list[QueuedRequest] = []
        self._sent: dict[str, dict[int, QueuedRequest]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._sender: asyncio.Task[None] | None = None
        self._is_due = self._is_closed = False
        self._unanswered = self._unanswered_bytes = 0
        self._quota: int | None = None
        """The most requests in flight, once the account's quota has turned a batch down."""

    @property
    def is_full(self) -> bool:
        api = self._api
        return self._unanswered >= api.most_requests or self._unanswered_bytes >= api.most_bytes

    async def ask(self, request: QueuedRequest) -> BatchResult:
        """Wait for the result of `request`. Raises `Failure` if no batch took it."""
        checkpoint()
        if request.size > self._api.most_bytes:
            raise Failure(ContextOverflow, "the request is larger than a whole batch may be")
        self._queued.append(request)
        request.call.is_unsent = True
        self._unanswered += 1
        self._unanswered_bytes += request.size
        try:
            async with request.call.idle():
                try:
                    await request.outcome
                except asyncio.CancelledError as cancellation:
                    if request.outcome.cancelled():
                        raise
                    defer_cancel(cancellation)  # It is paid for, so it belongs in the ledger.
        finally:
            self._unanswered -= 1
            self._unanswered_bytes -= request.size
            if not request.outcome.cancelled():
                request.reserve(None)  # Only now, as the meter is about to count what it cost.
                self._job.release()
        if isinstance(outcome := request.outcome.result(), Exception):
            raise outcome
        return outcome

    def send(self) -> None:
        if self._sender:
            self._is_due = True
        elif not self._is_closed and (requests := _unanswered(self._queued)):
            self._queued, self._is_due = [], False
            self._sender = self._start(self._send_or_fail(requests))

    async def close(self, ending: Ending) -> None:
        lifecycle, self._is_closed = self._lifecycle, True
        try:
            if self._sender and lifecycle.is_creating:  # Or a restart must search for its id.
                await asyncio.wait([self._sender], timeout=_GRACE_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            ended = lifecycle.in_thread(lifecycle.state.end, ending, self.unusable)
            lifecycle.close()
            for id in lifecycle.open:
                log.warning("the batch %s goes on, and is billed: run again to collect it", id)
        await asyncio.gather(ended, *self._tasks, return_exceptions=True)

    def _start(self, work: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _send_or_fail(self, requests: list[QueuedRequest]) -> None:
        try:
            async with self._lifecycle.state.submitting():
                await self._send(requests)
        except Exception as error:
            sent = {request for batch in self._sent.values() for request in batch.values()}
            self._fail((request for request in requests if request not in sent), error)
        self._sender = None
        if self._is_due:
            self._job.send_when_idle()

    async def _send(self, requests: list[QueuedRequest]) -> None:
        lifecycle, new, has_answered = self._lifecycle, list[QueuedRequest](), False
        found = await lifecycle.in_thread(lifecycle.state.take, [each.key for each in requests])
        for position, request in enumerate(requests):
            if (known := found.get(position)) is None:
                new.append(request)
            elif known.result is None:
                if request.call.budgets:
                    request.reserve(request.spend())
                self._follow(known.token)[known.number] = request
            else:
                result = BatchResult(known.result, known.token, known.number, bool(known.counted))
                has_answered |= self._answer(request, result)
        if has_answered or (self._quota and self._sent):
            self._queued[:0] = new  # There will be more to send with them.
            return
        # Where not all can go, earlier rows go first, so that some of them finish.
        new = sorted(_unanswered(new), key=lambda request: request.call.row)
        self._queued[:0] = new[self._quota :] if self._quota else ()
        for batch in self._batches(self._affordable(new[: self._quota])):
            if self._is_closed:
                return
            bodies = [each.as_sent(self._api.output_limit) for each in batch]
            try:
                token, submit_error = await lifecycle.submit([each.key for each in batch], bodies)
            except Failure as failure:
                failure.transient = False  # It has had its retries.
                self._fail(batch, failure)
            else:
                self._follow(token, submit_error).update(enumerate(batch))

    def _affordable(self, requests: Sequence[QueuedRequest]) -> list[QueuedRequest]:
        """Reserve for as many as the budgets allow. The rest wait for what those give back."""
        capped = [request for request in requests if request.call.budgets]
        if all(request.try_to_reserve(request.spend(whole=True)) for request in capped):
            return list(requests)
        for request in capped:
            request.reserve(None)
        taken, rest = list[QueuedRequest](), list[QueuedRequest]()
        counts = Counter[StepEstimate]()
        for request in requests:
            if request.call.budgets:
                counts[step := request.estimate] += 1
                spend = request.spend(lean=counts[step] <= _LEAN_PER_REPLY * step.replies)
                is_first = counts[step] <= _LEAN_PER_REPLY  # Or later rows would starve a new step.
                if not (
                    request.try_to_reserve(spend)
                    or (is_first and request.try_to_reserve(request.spend(lean=True)))
                ):
                    rest.append(request)
                    continue
            taken.append(request)
        for request in rest:
            budgets, spend = request.call.budgets, request.spend()
            tight = [budget for budget in budgets if budget.passed_by(spend)]
            spend = request.spend(lean=True)
            if any(budget.has_reservations for budget in tight):
                self._queued.append(request)
            elif full := next((each for each in tight if each.passed_by(spend)), None):
                self._answer(request, full.no_room_for(spend))
            else:
                request.reserve(spend)
                taken.append(request)
        return taken

    def _batches(self, requests: Sequence[QueuedRequest]) -> Iterator[list[QueuedRequest]]:
        batch, size = list[QueuedRequest](), 0
        for request in requests:
            size += request.size
            if len(batch) == self._api.most_requests or size > self._api.most_bytes:
                yield batch
                batch, size = [], request.size
            batch.append(request)
        if batch:
            yield batch

    def _follow(self, token: str, submit_error: Failure | None = None) -> dict[int, QueuedRequest]:
        """The requests that wait for a batch, by their numbers in it."""
        if token not in self._sent:
            self._sent[token] = waiting = dict[int, QueuedRequest]()
            self._start(self._deliver(token, waiting, submit_error))
        return self._sent[token]

    async def _deliver(
        self, token: str, waiting: dict[int, QueuedRequest], submit_error: Failure | None
    ) -> None:
        try:
            results, is_over_quota = await self._lifecycle.collect(token, waiting.__contains__)
        except Exception as error:
            self._fail(waiting.values(), error)
        else:
            if is_over_quota:
                self._quota = max(len(waiting) // 2, 1)
            for number, request in waiting.items():
                if results:
                    self._answer(request, BatchResult(results[number], token, number))
                elif submit_error and not is_over_quota:
                    self._answer(request, copy(submit_error))
                else:
                    request.reserve(None)
                    self._queued.append(request)
        del self._sent[token]
        self._job.send_when_idle()  # Even if nobody wakes, what waited for this may now go.

    def _fail(self, requests: Iterable[QueuedRequest], error: Exception) -> None:
        for request in requests:  # Each gets a copy, since a run writes its step into its error.
            self._answer(request, copy(error) if isinstance(error, Failure | FatalError) else error)

    def _answer(self, request: QueuedRequest, outcome: BatchResult | Exception) -> bool:
        if request.outcome.done():
            request.reserve(None)
            return False
        request.call.is_unsent = False
        self._job.force_acquire()  # So that no batch is sent before this call's next request.
        request.outcome.set_result(outcome)
        return True


def _unanswered(requests: Iterable[QueuedRequest]) -> list[QueuedRequest]:
    return [request for request in requests if not request.outcome.done()]
