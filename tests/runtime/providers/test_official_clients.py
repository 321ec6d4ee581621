"""The official packages as oracles for the wire, and as clients that a user hands in."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Literal

import httpx
import pytest
from pydantic import TypeAdapter

from agentic import Document, Image, ask, choice, errors, judge, score, yes_no
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible
from tests.runtime.providers import dialects
from tests.runtime.providers.common import DUNE, KEY, Book, Urgency, agent, name_a_book, on, run_on
from tests.runtime.providers.server import Call, Fault, Midway, Raw, Say, Stop
from tests.runtime.providers.watching import shown, stream_on

pytestmark = pytest.mark.slow  # The packages take seconds to import and to build their types.

MEDIA = [
    Image.from_bytes(b"\x89PNG\r\n\x1a\npixels"),
    Image.from_url("http://127.0.0.1/cover.png"),
    Document.from_bytes(b"%PDF-1.7 pages"),
    Document.from_bytes(b"a,b", name="stock.csv"),
]
TYPES = {
    Anthropic: (
        "anthropic.types.message_create_params:MessageCreateParams",
        "anthropic.types:Message",
        "anthropic.types:RawMessageStreamEvent",
    ),
    OpenAI: (
        "openai.types.responses.response_create_params:ResponseCreateParams",
        "openai.types.responses:Response",
        "openai.types.responses:ResponseStreamEvent",
    ),
    OpenAICompatible: (
        "openai.types.chat.completion_create_params:CompletionCreateParams",
        "openai.types.chat:ChatCompletion",
        "openai.types.chat:ChatCompletionChunk",
    ),
    Jev: (
        "typesafe_sdk._schemas.models:SystemOneRequest",
        "typesafe_sdk._schemas.models:SystemOneResponse",
    ),
}


@pytest.fixture(autouse=True)
def no_search_for_cloud_credentials(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def anthropic():
    return import_module("anthropic")


@pytest.fixture
def openai():
    return import_module("openai")


@cache
def adapter(name):
    module, _, attribute = name.partition(":")
    return TypeAdapter(getattr(import_module(module), attribute))


def settled(value):
    """Pydantic checks an `Iterable` only as it is read, so this reads them all."""
    if isinstance(value, dict):
        return {key: settled(inner) for key, inner in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [settled(inner) for inner in value]
    return value


def assert_is_request(kind, body):
    # Validation drops a field that the type doesn't have, so the two differ if we made one up.
    assert settled(adapter(TYPES[kind][0]).validate_python(body)) == body


def assert_same_call(ours, theirs, *headers):
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in "authorization", "content-type", *headers:
        assert ours.headers[name] == theirs.headers[name]


class Tap(httpx.AsyncHTTPTransport):
    """Keeps every reply that the server gives."""

    def __init__(self):
        super().__init__(verify=False)
        self.replies = []

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        self.replies.append((await response.aread()).decode())
        return response


@pytest.mark.parametrize("run", [run_on, stream_on])
async def test_requests_and_the_servers_replies_fit_the_sdks_types(server, llm, run):
    server.script += [Call("find", {"order_id": 1}, "burn", {}), Say({"name": 1}), Stop("refused")]
    async with httpx.AsyncClient(transport=(tap := Tap())) as client:
        model = on(server, llm, client=client, system="Hi. " * 600, effort="low", max_tokens=99)
        with pytest.raises(errors.Refused):
            await run(model, agent([], result=MEDIA), MEDIA)
    for request in server.requests:
        for message in request.body.get("messages", ()):
            message.pop("reasoning_content", None)  # The compatible servers' own addition.
        assert_is_request(llm, request.body)
    _, whole, event = map(adapter, TYPES[llm])
    for reply in tap.replies:
        if reply.startswith("{"):
            whole.validate_json(reply)
        for line in reply.splitlines():
            if line.startswith("data: {") and '"ping"' not in line:
                event.validate_json(line.removeprefix("data: "))


@pytest.mark.parametrize("change", [{"invented": 1}, {"messages": [{"role": "robot"}]}])
async def test_the_oracle_rejects_a_wrong_body(server, change):
    await run_on(on(server, Anthropic))
    with pytest.raises((AssertionError, ValueError)):
        assert_is_request(Anthropic, server.requests[0].body | change)


SCHEMA = {
    "type": "object",
    "properties": {"title": {"type": "string"}},
    "required": ["title"],
    "additionalProperties": False,
}
ASKED = [{"role": "user", "content": "Name a book"}]


async def test_a_call_to_claude_is_the_call_that_its_sdk_makes(server, anthropic):
    await run_on(on(server, Anthropic, effort="low", max_tokens=99), value=None)
    async with anthropic.AsyncAnthropic(base_url=server.url, api_key=KEY) as client:
        output = {"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "low"}
        await client.messages.create(
            model="some-model", max_tokens=99, messages=ASKED, output_config=output
        )
    assert_same_call(*server.requests, "anthropic-version")


async def test_a_call_to_gpt_is_the_call_that_its_sdk_makes(server, openai, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    await run_on(on(server, OpenAI, effort="low"), value=None)
    async with openai.AsyncOpenAI(base_url=server.url, api_key=KEY) as client:
        output = {"type": "json_schema", "name": "Book", "schema": SCHEMA, "strict": True}
        await client.responses.create(
            model="some-model",
            input=ASKED,
            store=False,
            text={"format": output},
            reasoning={"effort": "low"},
        )
    assert_same_call(*server.requests, "openai-organization", "openai-project")


async def test_a_chat_completion_is_the_call_that_the_sdk_makes(server, openai):
    await run_on(on(server, OpenAICompatible), value=None)
    async with openai.AsyncOpenAI(base_url=server.url, api_key=KEY) as client:
        output = {"name": "Book", "schema": SCHEMA, "strict": True}
        await client.chat.completions.create(
            model="some-model",
            messages=[{"role": "user", "content": server.requests[0].prompt}],
            response_format={"type": "json_schema", "json_schema": output},
        )
    assert_same_call(*server.requests)


async def test_a_call_to_jev_is_the_call_that_its_sdk_makes(server):
    sdk, options = import_module("typesafe_sdk"), Literal["b", "a"]
    asked = ask(yes_no("Spam?", yes="An ad"), choice(options, "Which?"), score(options, "How?"))
    await run_on(on(server, Jev), judge(asked), {"text": "Hi"})
    client = sdk.AsyncTypeSafeClient(base_url=server.url, api_key=KEY, compression=False)
    questions = {
        "q0": sdk.Noul(instructions="Spam?", criteria={"true": "An ad"}),
        "q1": sdk.Choice(instructions="Which?", criteria={"b": None, "a": None}),
        "q2": sdk.Score(instructions="How?", criteria=["b", "a"]),
    }
    async with client:
        await client.system_one(model="some-model", state={"text": "Hi"}, questions=questions)
    assert_same_call(*server.requests)


async def test_jevs_requests_and_replies_fit_its_sdks_types(server):
    asked = ask(yes_no("Spam?"), choice(Urgency, "Which?"), score(Urgency, "How?"))
    async with httpx.AsyncClient(transport=(tap := Tap())) as client:
        await run_on(on(server, Jev, client=client), judge(asked), MEDIA[0])
    request, response = map(adapter, TYPES[Jev])
    body = server.requests[0].body
    assert request.validate_python(body).model_dump(mode="json", exclude_unset=True) == body
    assert len(response.validate_json(tap.replies[0]).answers) == 3


async def test_the_default_addresses_are_the_sdks(anthropic, openai):
    bases = {
        Anthropic: anthropic.AsyncAnthropic(api_key=KEY).base_url,
        OpenAI: openai.AsyncOpenAI(api_key=KEY).base_url,
        Jev: import_module("typesafe_sdk.constants").DEFAULT_BASE_URL,
    }
    for kind, base in bases.items():
        assert kind.service.base_url == str(base).rstrip("/")


CLIENTS = {
    "anthropic": (Anthropic, "AsyncAnthropic", {"api_key": KEY}, "/v1/messages"),
    "bedrock": (
        Anthropic,
        "AsyncAnthropicBedrock",
        {"aws_access_key": "made-up", "aws_secret_key": KEY, "aws_region": "us-east-1"},
        "/model/some-model/invoke",
    ),
    "vertex": (
        Anthropic,
        "AsyncAnthropicVertex",
        {"access_token": KEY, "project_id": "p", "region": "r"},
        "/projects/p/locations/r/publishers/anthropic/models/some-model:rawPredict",
    ),
    "openai": (OpenAI, "AsyncOpenAI", {"api_key": KEY}, "/responses"),
    "chat": (OpenAICompatible, "AsyncOpenAI", {"api_key": KEY}, "/chat/completions"),
    "azure": (
        OpenAI,
        "AsyncAzureOpenAI",
        {"api_key": KEY, "api_version": "7"},
        "/responses?api-version=7",
    ),
}


def through(server, name, **settings):
    kind, client, credentials, _ = CLIENTS[name]
    client = getattr(import_module(kind.service.sdk), client)(base_url=server.url, **credentials)
    return kind("some-model", client=client, backoff=0.001, **settings)


@pytest.mark.parametrize("name", CLIENTS)
async def test_an_official_client_signs_and_routes_a_tool_loop_and_stays_open(server, name):
    ran, model = [], through(server, name)
    server.script += [Fault("drop"), Call("find", {"order_id": 7}), Fault("cut"), Say(DUNE)]
    async with model.client:
        assert await run_on(model, agent(ran)) == Book(**DUNE)
        assert not model.client.is_closed()
    assert ran == [7] and server.requests[0].path == CLIENTS[name][3]
    assert {"authorization", "api-key"} & set(server.requests[0].headers)


@pytest.mark.parametrize("name", CLIENTS)
async def test_an_official_clients_retries_are_not_stacked_on_ours(server, name):
    server.reply = lambda request: Fault("overloaded", message=f"Busy, {KEY}")
    model = through(server, name, retries=1)
    async with model.client:
        with pytest.raises(errors.Unavailable, match=r"Busy.*req_2") as caught:
            await run_on(model)
    assert len(server.requests) == 2
    assert KEY not in str(caught.value) and caught.value.__context__ is None


@pytest.mark.parametrize("name", [name for name in CLIENTS if name != "bedrock"])
async def test_an_official_client_streams(server, name):
    server.script += [Midway("drop"), Say(DUNE)]
    model = through(server, name)
    async with model.client:
        assert shown(await stream_on(model, name_a_book)) == json.dumps(DUNE)


def frame(payload, headers):
    """One message of AWS's event stream."""
    named = b"".join(
        struct.pack(">B", len(name)) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(named) + len(body), len(named))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + named + body
    return message + struct.pack(">I", zlib.crc32(message))


async def test_bedrocks_binary_stream_is_read_and_its_faults_are_retried(server):
    def reply(request):
        (dialect := dialects.Messages()).read(request)
        frames = [
            frame(
                {"bytes": base64.b64encode(json.dumps(event).encode()).decode()},
                {b":event-type": b"chunk", b":message-type": b"event"},
            )
            for event, _ in dialect.events(dialect.reply(request, json.dumps(DUNE), [], ""))
        ]
        if len(server.requests) == 1:
            kind = {b":exception-type": b"throttlingException", b":message-type": b"exception"}
            frames[8:] = [frame({"message": "Slow down"}, kind)]
        return Raw(b"".join(frames), headers={"content-type": "application/vnd.amazon.eventstream"})

    server.reply, model = reply, through(server, "bedrock")
    async with model.client:
        seen = await stream_on(model, name_a_book)
    assert (shown(seen), len(server.requests)) == (json.dumps(DUNE), 2)


def test_a_client_of_the_wrong_kind_is_refused(anthropic, openai):
    for client in anthropic.Anthropic(api_key=KEY), openai.AsyncOpenAI(api_key=KEY):
        with pytest.raises(errors.ConfigError, match="an async client of `anthropic`"):
            Anthropic(client=client)
    with pytest.raises(errors.ConfigError, match="on the SDK's client"):
        OpenAI(client=client, api_key=KEY)
