"""Sending through a client that the user handed in, which is never closed here."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import httpx
from pydantic_core import from_json, to_json

from agentic.errors import BadKey, ConfigError
from agentic.providers.http.bodies import decompressed
from agentic.providers.http.failures import Failure, dropped
from agentic.providers.http.replies import CONNECT_TIMEOUT, Response


class OwnClient:
    """Sends through an `httpx.AsyncClient`, with its transport, hooks and default headers."""

    def __init__(self, client: httpx.AsyncClient, url: str) -> None:
        self._client = client
        self._url = httpx.URL(url)

    @asynccontextmanager
    async def send(
        self, body: bytes | None, headers: Mapping[str, str], url: str = ""
    ) -> AsyncGenerator[Response]:
        try:
            async with self._client.stream(
                "GET" if body is None else "POST",
                url or self._url,
                content=body,
                headers=headers,
                # The provider's timeout holds, and not httpx's default of five seconds.
                timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
                follow_redirects=False,
            ) as response:
                yield Response(response.status_code, response.headers, _body(response))
        except httpx.RequestError as error:
            raise dropped(error) from None

    async def aclose(self) -> None:
        """Leave the client open."""


class OfficialClient:
    """Sends through an SDK's `post`, which signs and routes the request but doesn't retry it."""

    def __init__(self, client: Any, package: str, path: str) -> None:
        # The two SDKs are optional and share their layout but no types, so they are `Any` here.
        self._client = client
        self._sdk: Any = import_module(package)
        self._http: Any = import_module("httpx2")
        self._path = path
        self._options: dict[str, object] = {
            "max_retries": 0,
            "follow_redirects": False,
            "timeout": self._http.Timeout(None, connect=CONNECT_TIMEOUT),
        }
        if package == "openai":
            self._options["security"] = {"bearer_auth": True}  # Never the admin key.

    @asynccontextmanager
    async def send(
        self, body: bytes | None, headers: Mapping[str, str], url: str = ""
    ) -> AsyncGenerator[Response]:
        assert body is not None and not url  # Only batches need those, and take no such client.
        response = await self._send(body, headers)
        try:
            if "amazon.eventstream" in response.headers.get("content-type", ""):
                as_events = {**response.headers, "content-type": "text/event-stream"}
                yield Response(200, as_events, self._unframed(response))
            else:
                yield Response(response.status_code, response.headers, _body(response))
        except (httpx.RequestError, self._http.RequestError, self._sdk.APIConnectionError) as error:
            raise dropped(error.__cause__ or error) from None
        finally:
            await response.aclose()

    async def aclose(self) -> None:
        """Leave the client open."""

    async def _send(self, body: bytes, headers: Mapping[str, str]) -> Any:
        try:
            return await self._client.post(
                self._path,
                cast_to=self._http.Response,
                # The clients for clouds move the model into the path.
                body=from_json(body, cache_strings="keys"),
                options={**self._options, "headers": headers},
                stream=True,
            )
        except self._sdk.APIStatusError as error:
            return error.response
        except self._sdk.APIConnectionError as error:
            raise dropped(error.__cause__ or error) from None
        except ImportError as error:
            raise ConfigError(f"the SDK's client needs {error.name}: install it") from None
        except Exception as error:
            # Each cloud's library has errors of its own for credentials that it can't find.
            problem = f"the client could not sign the request: {type(error).__name__}: {error}"
            raise Failure(BadKey, problem) from None

    async def _unframed(self, response: Any) -> AsyncIterator[bytes]:
        """Bedrock's binary frames, decoded by the SDK, as server-sent events."""
        events = self._sdk.AsyncStream(cast_to=object, response=response, client=self._client)
        try:
            async for event in events:
                yield b"data: %b\n\n" % to_json(event)
        except self._sdk.APIStatusError as error:
            yield b"data: %b\n\n" % to_json(error.body)


def _body(response: Any) -> AsyncIterable[bytes]:
    """The body of a response of `httpx` or `httpx2`, which a hook or the SDK may have read."""
    if response.is_stream_consumed:
        chunks: AsyncIterable[bytes] = response.aiter_bytes()
        return chunks
    return decompressed(response.aiter_raw(), response.headers.get("content-encoding"))
