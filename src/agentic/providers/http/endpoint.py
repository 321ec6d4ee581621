"""One call to a provider: its key, its attempts, and the error that it ends in."""

from __future__ import annotations

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from agentic.errors import BadKey, ConfigError, ProviderError, Unavailable
from agentic.providers.http import replies
from agentic.providers.http.failures import Failure
from agentic.providers.http.replies import DeltaBuffer, Response, Sender, StreamReader
from agentic.providers.http.retries import RetryPolicy, Throttle
from agentic.providers.http.settings import FEATURE_HEADERS, Settings
from agentic.providers.http.wire import MISREAD, Wire
from agentic.runtime.messages import Judgement, ModelId, Turn, Verdict
from agentic.runtime.provider import Need, Provider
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
_SDK_SECRETS = ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token")
_OPEN_HEADERS = (*FEATURE_HEADERS, "accept", "connection", "content-", "user-agent", "x-stainless")
_LONGEST_MESSAGE = 1000
_SHORTEST_SECRET = 8  # Below this it is a stand-in, such as "none", that real words contain.


@dataclass(frozen=True, slots=True)
class Stream:
    """How to read a streamed reply, and who hears it."""

    reader: Callable[[], StreamReader]
    deltas: DeltaBuffer


class HttpProvider(Settings, Provider, ABC):
    """A provider behind an HTTP API."""

    @abstractmethod
    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question of the request."""

    def identify(self, need: Need) -> ModelId:
        """The model, and every setting that can change its answers."""
        return self._identity

    def faults(self, need: Need) -> Sequence[str]:
        """A missing key, and whatever in `need` is past the provider's limits."""
        found = [f"{self} {problem}" for problem in self._limits(need)]
        try:
            if not self._official:
                self._key()
                self._url()
        except ConfigError as error:
            found.append(str(error))
        return found

    async def aclose(self) -> None:
        """Close this event loop's connections, once the calls on them have ended."""
        for sender in list(self._senders.values()):
            await sender.aclose()

    @abstractmethod
    def _limits(self, need: Need) -> Iterator[str]:
        """Each way in which `need` asks too much, as a sentence without its subject."""

    def _shaping(self) -> dict[str, object]:
        """The provider's own settings that can change an answer."""
        return {}

    def _own_headers(self) -> Mapping[str, str]:
        """What the API wants with every request, besides the key."""
        return {}

    async def _call(
        self,
        body: bytes,
        read: Callable[[Wire], Reply],
        stream: Stream | None = None,
        headers: Mapping[str, str] = {},
    ) -> Reply:
        """Send `body` until `read` accepts a reply, or the retry policy gives up."""
        sender = self._senders.get(self._base_url()) or await self._connect()
        policy = RetryPolicy(self.retries, self.backoff, self._throttle)
        billed: Usage | None = None
        while True:
            async with self._throttle:
                outcome = await self._attempt(sender, body, read, stream, headers)
            if not isinstance(outcome, Failure):
                self._throttle.answered += 1
                return replace(outcome, usage=outcome.usage + billed) if billed else outcome
            if stream:
                stream.deltas.void()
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
        deadline = asyncio.timeout(self.timeout)
        try:
            async with deadline, sender.post(body, self._all_headers(headers)) as response:
                if stream and replies.is_stream(response):
                    reply = await replies.streamed(
                        response, stream.reader(), stream.deltas, deadline, self.timeout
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
            problem = f"no reply came in {self.timeout:g} s; raise `timeout` if it needs longer"
            failure = Failure(Unavailable, problem, transient=True, timed_out=True)
        except Failure as caught:
            failure = caught
        if response is not None:
            ids = (response.headers.get(name) for name in _REQUEST_ID_HEADERS)
            failure.status, failure.request_id = response.status, next(filter(None, ids), None)
        return failure

    def _all_headers(self, more: Mapping[str, str]) -> dict[str, str]:
        if self._official:
            return {**more, **self.headers}
        headers = {**_COMMON_HEADERS, **self._own_headers(), **more, **self.headers}
        if key := self._key():
            headers["authorization"] = f"Bearer {key}"
        return headers

    async def _connect(self) -> Sender:
        self._key()
        # The first use imports the HTTP libraries and loads certificates, which would stall a loop.
        return self._senders.setdefault(self._base_url(), await asyncio.to_thread(self._sender))

    def _sender(self) -> Sender:
        if self.client is None:
            from agentic.providers.http.connections import Pooled

            return Pooled(self._url())
        from agentic.providers.http.clients import OfficialClient, OwnClient

        if self._official:
            return OfficialClient(self.client, self.service.sdk, self.service.path)
        # Construction checked that any other client is httpx's.
        return OwnClient(cast("httpx.AsyncClient", self.client), self._url())

    def _error(self, failure: Failure, attempts: int) -> ProviderError:
        message = self._harmless(failure.message)
        if failure.kind is BadKey and not self._official:
            given = self.api_key is not None or not self._key_variables
            message += f"; check {'`api_key`' if given else ' or '.join(self._key_variables)}"
        if failure.wait:
            message += f"; the server asks for a wait of {failure.wait:g} s"
        if attempts > 1:
            message += f"; tried {attempts} times"
        return failure.kind(
            message,
            provider=str(self._identity),
            status=failure.status,
            request_id=failure.request_id and self._harmless(failure.request_id),
            usage=failure.usage,
        )

    def _harmless(self, quoted: str) -> str:
        """A server's words as one short printable line, without any credential that they echo."""
        for secret in self._credentials():
            if isinstance(secret, str) and len(secret) >= _SHORTEST_SECRET:
                quoted = quoted.replace(secret, "[secret]")
        line = " ".join(quoted[:_LONGEST_MESSAGE].split())
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)

    def _credentials(self) -> Iterator[object]:
        """All that may be one: the key, and what is in the query and the headers."""
        query = urlsplit(self._base_url()).query
        yield from (self._key(), query, *(value for _, value in parse_qsl(query)))
        yield from (getattr(self.client, name, "") for name in _SDK_SECRETS)
        own = getattr(self.client, "default_headers" if self._official else "headers", {})
        for name, value in *self.headers.items(), *own.items():
            if isinstance(value, str) and not name.lower().startswith(_OPEN_HEADERS):
                yield from (value, value.rpartition(" ")[2])

    @cached_property
    def _identity(self) -> ModelId:
        features = {k: v for k, v in self.headers.items() if k.startswith(FEATURE_HEADERS)}
        settings = {**self._shaping(), "headers": features, "extra_body": self.extra_body}
        chosen = {name: value for name, value in settings.items() if value}
        return ModelId(self.service.name, self.model, json.dumps(chosen, sort_keys=True))

    @cached_property
    def _senders(self) -> dict[str, Sender]:
        return {}

    @cached_property
    def _throttle(self) -> Throttle:
        return Throttle(self.concurrency, self.rate)
