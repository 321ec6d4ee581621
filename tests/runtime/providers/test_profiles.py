"""What each compatible service is sent, chosen by its address or by the user."""

from dataclasses import dataclass, make_dataclass

import pytest

from agentic import Document, Store, act, draft, errors, tool
from agentic.providers import OpenAICompatible, ServerProfile
from tests.runtime.providers.chat import DONE, Service, finish, said, streamed
from tests.runtime.providers.watching import stream_on

MISTRAL, GROQ = "https://api.mistral.ai/v1", "https://api.groq.com/openai/v1"
PDF = Document.from_bytes(b"%PDF-1.4\n")


@pytest.mark.parametrize(
    ("at", "model", "format", "limit", "asks_for_usage"),
    [
        ("https://api.openai.com/v1", "m", "json_schema", "max_completion_tokens", True),
        ("https://API.DeepSeek.com:443", "m", "json_object", "max_tokens", True),
        ("https://api.deepseek.com.example", "m", "json_schema", "max_tokens", True),
        (MISTRAL, "m", "json_schema", "max_tokens", False),
        (GROQ, "llama", "json_object", "max_completion_tokens", False),
        (GROQ, "openai/gpt-oss-20b", "json_schema", "max_completion_tokens", False),
    ],
)
async def test_a_request_has_what_its_service_takes(at, model, format, limit, asks_for_usage):
    service = Service(streamed(DONE), at=at, model=model, max_tokens=9)
    await stream_on(service.model, finish)
    [body] = service.bodies
    assert (body["response_format"]["type"], body[limit]) == (format, 9)
    assert ("stream_options" in body) == asks_for_usage
    assert "JSON" in service.messages[0]["content"]


async def test_json_mode_is_still_checked_here():
    service = Service(said('{"value": 1}'), said(), profile="deepseek")
    assert await service.run() == "done" and "rejected" in service.messages[-1]["content"]


async def test_openrouter_is_told_to_refuse_what_it_would_cut_unless_the_user_says_otherwise():
    service = Service(said(), at="https://openrouter.ai/api/v1")
    await service.run()
    assert service.bodies[0]["plugins"] == [{"id": "context-compression", "enabled": False}]
    service = Service(said(), profile="openrouter", extra_body={"plugins": None})
    await service.run()
    assert "plugins" not in service.bodies[0]


async def test_a_profile_overrides_the_address_and_is_part_of_a_recordings_key(tmp_path):
    profile = ServerProfile(response_format="text", extra_body={"top_k": 3})
    service, path = Service(said(), at=MISTRAL, profile=profile), tmp_path / "calls.jsonl"
    await service.run(store=Store(path, "record"))
    assert service.bodies[0].keys() == {"model", "messages", "top_k"}
    with pytest.raises(errors.ReplayMiss):
        await Service(at=MISTRAL).run(store=Store(path, "replay"))


def test_the_profile_of_an_address_is_no_part_of_a_recordings_key():
    model = OpenAICompatible("m", base_url="https://openrouter.ai/api/v1")
    assert model.identify(()).settings == '{"host": "openrouter.ai"}'


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: OpenAICompatible("m", base_url=MISTRAL, profile="mistrel"), "one of openai, "),
        (lambda: ServerProfile(response_format="json"), "`response_format`.*json_object"),
        (lambda: ServerProfile(media_types="image/png"), "`media_types`"),
        (lambda: ServerProfile(extra_body={"a": object()}), "JSON"),
    ],
)
def test_a_wrong_profile_is_refused(make, words):
    with pytest.raises(errors.ConfigError, match=words):
        make()


async def test_a_document_goes_in_its_services_own_part_or_is_refused():
    service = Service(said(), at=MISTRAL)
    await service.run(value=PDF)
    assert service.messages[0]["content"][1]["document_url"].startswith("data:application/pdf")
    with pytest.raises(errors.BadRequest):
        await Service(at=GROQ).run(value=PDF)


async def sent_tool(takes, **settings):
    service = Service(said(), **settings)
    await service.run(draft(str, "Go", tools=[tool("go", "Go there", takes, act(str))]))
    return service.bodies[0]["tools"][0]["function"]


@dataclass
class Stop:
    name: str
    platform: int


def doubled(levels):
    kind = Stop
    for level in range(levels):
        kind = make_dataclass(f"Level{level}", [("left", kind), ("right", kind)])
    return kind


async def test_a_tools_types_are_written_out_unless_the_service_follows_references():
    trip = doubled(5)
    assert "$ref" in str(await sent_tool(trip, profile="openai"))
    assert str(await sent_tool(trip)).count("'platform':") == 2**5


async def test_types_that_double_at_each_level_are_not_written_out():
    sent = await sent_tool(doubled(13))
    assert len(str(sent)) < 20_000 and "platform" in sent["description"]
