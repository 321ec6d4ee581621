"""The loopback batch APIs, as the official SDKs see them."""

import json

import pytest

from agentic.providers import OpenAI
from tests.runtime.providers.batches.common import batched, first, rows_of
from tests.runtime.providers.batches.server import Unrun
from tests.runtime.providers.server import Fault


@pytest.fixture
def settings(server):
    server.script += [Fault("overflow"), Unrun("expired")]
    return {"base_url": server.url, "api_key": "any", "max_retries": 0}


async def test_anthropics_sdk_submits_and_reads_what_the_library_does(server, settings):
    anthropic = pytest.importorskip("anthropic")
    await rows_of(batched(server, retries=0), first, range(3))
    requests = [{"custom_id": id, "params": x} for id, x in server.batches[0].bodies.items()]
    async with anthropic.AsyncAnthropic(**settings, _strict_response_validation=True) as client:
        batches = client.messages.batches
        assert (await batches.create(requests=requests)).request_counts.processing == 3
        assert [batch.id async for batch in batches.list(limit=1)] == ["batch_1", "batch_0"]
        results = [each.result.type async for each in await batches.results("batch_0")]
    assert sorted(results) == ["errored", "expired", "succeeded"]


async def test_openais_sdk_submits_and_reads_what_the_library_does(server, settings):
    openai = pytest.importorskip("openai")
    await rows_of(batched(server, OpenAI, retries=0), first, range(3))
    way = {"method": "POST", "url": "/v1/responses"}
    lines = [{"custom_id": id, "body": x, **way} for id, x in server.batches[0].bodies.items()]
    content = "\n".join(map(json.dumps, lines)).encode()
    async with openai.AsyncOpenAI(**settings, _strict_response_validation=True) as client:
        file = await client.files.create(file=("mine.jsonl", content), purpose="batch")
        await client.batches.create(
            input_file_id=file.id, endpoint="/v1/responses", completion_window="24h"
        )
        theirs, ours = [batch async for batch in client.batches.list(limit=1)]
        files = [await client.files.content(id) for id in (ours.output_file_id, ours.error_file_id)]
    assert (theirs.status, ours.status) == ("in_progress", "expired")
    assert [len(file.text.splitlines()) for file in files] == [1, 2]
