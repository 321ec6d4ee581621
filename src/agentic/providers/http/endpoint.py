"""One call to a provider: its key, its attempts, and the error that it ends in."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar, cast

from agentic.errors import BadKey, ConfigError, ProviderError, Unavailable
from agentic.providers.deltas import DeltaBuffer
from agentic.providers.http import replies
from agentic.providers.http.failures import Failure
from agentic.providers.http.replies import Response, Sender, StreamReader
from agentic.providers.http.retries import RetryPolicy, Throttle
from agentic.providers.http.settings import FEATURE_HEADERS, HttpSettings
from agentic.providers.http.target import Service, Target
from agentic.providers.http.wire import MISREAD, Wire, encode
from agentic.runtime.messages import ModelId, Turn, Verdict
from agentic.runtime.prices import sold_at
from agentic.usage import Usage

if TYPE_CHECKING:
    import httpx

Reply = TypeVar("Reply", Turn, Verdict)

log: logging.Logger = logging.getLogger("agentic.providers")

_COMMON_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": "typed-agentic",
}
_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "x-typesafe-request-id", "x-amzn-requestid")


@dataclass(frozen=True, slots=True)
class Stream:
    """How to read a streamed reply, and who hears it."""

    reader: Callable[[], StreamReader]
    deltas: DeltaBuffer | None = None


class Endpoint:
    """Sends one provider's requests: its connections, its caps and its retries."""

    def __init__(
        self,
        service: Service,
        settings: HttpSettings,
        shaping: Mapping[str, object],
        own_headers: Callable[[], Mapping[str, str]] = dict[str, str],
    ) -> None:
        """`shaping` has the provider's own settings that can change an answer."""
        self._target, self._settings = Target(service, settings), settings
        self._own_headers = own_headers
        self._senders: dict[str, Sender] = {}
        self._throttle = Throttle(settings.concurrency, settings.rate)
        features = {k: v for k, v in settings.headers.items() if k.startswith(FEATURE_HEADERS)}
        shaping = {**shaping, "headers": features, "extra_body": settings.extra_body}
        chosen = json.dumps({name: it for name, it in shaping.items() if it}, sort_keys=True)
        self.identity: ModelId = ModelId(service.name, settings.model, chosen)
        """The model, and every setting that can change its answers."""
        self.retry_stream: Stream | None = None
        """If set, a request that took too long is tried again with `stream`, and read by this."""

    def faults(self, over_limits: Iterable[str]) -> list[str]:
        """What is `over_limits`, each a sentence with no subject, and a missing key."""
        found = [f"{self._settings} {problem}" for problem in over_limits]
        try:
            if not self._target.is_official:
                self._target.key()
                self._target.url()
        except ConfigError as error:
            found.append(str(error))
        return found

    def other_host(self) -> str:
        """The host that stands in for the service's own, if one does. It may set the price."""
        return self._target.other_host()

    def as_sold(self) -> ModelId:
        """The model, with whatever else is known to set its price."""
        return sold_at(self.identity, self.other_host())

    async def aclose(self) -> None:
        """Close this event loop's connections, once the calls on them have ended."""
        for sender in list(self._senders.values()):
            await sender.aclose()

    async def call(
        self,
        request: Wire,
        read: Callable[[Wire], Reply],
        stream: Stream | None = None,
        headers: Mapping[str, str] = {},
    ) -> Reply:
        """Send `request` until `read` accepts a reply, or the retry policy gives up."""
        body = encode(request)
        sender = self._senders.get(self._target.base_url()) or await self._connect()
        policy = RetryPolicy(self._settings.retries, self._settings.backoff, self._throttle)
        billed: Usage | None = None
        while True:
            async with self._throttle:
                outcome = await self._attempt(sender, body, read, stream, headers)
            if not isinstance(outcome, Failure):
                self._throttle.answered += 1
                return replace(outcome, usage=outcome.usage + billed) if billed else outcome
            if stream and stream.deltas:
                stream.deltas.void()
            if not stream and self.retry_stream and outcome.took_too_long:
                # A gateway gives up on a connection that is silent for a whole generation.
                stream, body = self.retry_stream, encode({**request, "stream": True})
            if outcome.usage:
                billed = (billed or Usage()) + outcome.usage
            outcome.usage = billed
            pause = policy.pause_after(outcome)
            # The error is made afresh, so that nothing that has seen the key is chained to it.
            error = self._error(outcome, policy.attempts)
            del outcome
            if pause is None:
                raise error
            log.info("retrying in %.2f s: %s", pause, error)
            await asyncio.sleep(pause)

    async def _attempt(
        self,
        sender: Sender,
        body: bytes,
        read: Callable[[Wire], Reply],
        stream: Stream | None,
        headers: Mapping[str, str],
    ) -> Reply | Failure:
        response: Response | None = None
        deadline = asyncio.timeout(timeout := self._settings.timeout)
        try:
            async with deadline, sender.send(body, self._all_headers(headers)) as response:
                if stream and replies.is_stream(response):
                    reply = await replies.streamed(
                        response, stream.reader(), stream.deltas, deadline, timeout
                    )
                else:
                    reply = await replies.whole(response)
            try:
                return read(reply)
            except MISREAD as error:
                failure = replies.misread(error)
        except TimeoutError:
            if not deadline.expired():
                raise
            problem = f"no reply came in {timeout:g} s; raise `timeout` if it needs longer"
            failure = Failure(Unavailable, problem, transient=True, timed_out=True)
        except Failure as caught:
            failure = caught
        if response is not None:
            ids = (response.headers.get(name) for name in _REQUEST_ID_HEADERS)
            failure.status, failure.request_id = response.status, next(filter(None, ids), None)
        return failure

    def _all_headers(self, more: Mapping[str, str]) -> dict[str, str]:
        if self._target.is_official:
            return {"accept-encoding": "gzip", **more, **self._settings.headers}
        headers = {**_COMMON_HEADERS, **self._own_headers(), **more, **self._settings.headers}
        if key := self._target.key():
            headers["authorization"] = f"Bearer {key}"
        return headers

    async def _connect(self) -> Sender:
        self._target.key()
        # The first use imports the HTTP libraries and loads certificates, which would stall a loop.
        return self._senders.setdefault(
            self._target.base_url(), await asyncio.to_thread(self._sender)
        )

    def _sender(self) -> Sender:
        if self._settings.client is None:
            from agentic.providers.http.connections import Pooled

            return Pooled(self._target.url())
        from agentic.providers.http.clients import OfficialClient, OwnClient

        if self._target.is_official:
            return OfficialClient(
                self._settings.client, self._target.service.sdk, self._target.service.path
            )
        # Construction checked that any other client is httpx's.
        return OwnClient(cast("httpx.AsyncClient", self._settings.client), self._target.url())

    def _error(self, failure: Failure, attempts: int) -> ProviderError:
        message = self._target.redacted(failure.message)
        if failure.kind is BadKey and not self._target.is_official:
            variables = self._target.service.key_variables
            given = self._settings.api_key is not None or not variables
            message += f"; check {'`api_key`' if given else ' or '.join(variables)}"
        if failure.wait:
            message += f"; the server asks for a wait of {failure.wait:g} s"
        if attempts > 1:
            message += f"; tried {attempts} times"
        error = failure.kind(
            message,
            provider=str(self.identity),
            status=failure.status,
            request_id=failure.request_id and self._target.redacted(failure.request_id),
            usage=failure.usage,
        )
        error.shares = failure.shares
        return error
