"""A real server and a real model: llama.cpp with granite. `.ci/setup/llama.sh` installs both."""

import json
import socket
import subprocess
import time
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import httpx
import pytest
from pydantic import Field

from agentic import Chat, act, ask, choice, converse, draft, errors, events, judge, tool, yes_no
from agentic.providers import Anthropic, OpenAI, OpenAICompatible
from tests.runtime.providers.common import run_on
from tests.runtime.providers.watching import shown, stream_on, words

pytestmark = pytest.mark.llama

Short = Annotated[str, Field(max_length=30)]


@dataclass
class Person:
    name: Short
    age: int
    pet: Literal["cat", "dog", "none"]


@dataclass
class Receipt:
    day: date
    total: Decimal
    till: Annotated[str, Field(pattern=r"\d+", max_length=8)]
    items: Annotated[dict[Short, int], Field(max_length=3)]


@dataclass
class City:
    city: str


@dataclass
class Weather:
    degrees_celsius: int


@pytest.fixture(scope="module")
def url(request, tmp_path_factory):
    home = request.config.rootpath / ".cache" / "llama"
    assert (home / "granite.gguf").exists(), "run .ci/setup/llama.sh first"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [home / "env/bin/llama-server", "-m", home / "granite.gguf", "--jinja"]
    command += f"--host 127.0.0.1 --port {port} -c 2048 --parallel 1 -t 1 --temp 0".split()
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("w") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as process:
        try:
            while not is_ready(address := f"http://127.0.0.1:{port}/v1"):
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield address
        finally:
            process.kill()


def is_ready(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


def granite(url, kind=OpenAICompatible, max_tokens=150):
    return kind("granite", base_url=url, api_key="none", max_tokens=max_tokens)


def forecaster(asked):
    async def look_up(place):
        asked.append(place.city)
        return "It is 37 degrees Celsius."

    weather = tool("get_weather", "Get the current weather in a city", City, act(look_up))
    return draft(Weather, "What is the weather in Oslo now?", tools=[weather])


async def test_a_structured_draft_streams_and_gives_the_same_result(url):
    flow, text = draft(Person, "Extract the person"), "Ada is 36 and has a cat."
    assert await run_on(granite(url), flow, text) == Person("Ada", 36, "cat")
    seen = await stream_on(granite(url), flow, text)
    assert json.loads(shown(seen)) == {"name": "Ada", "age": 36, "pet": "cat"}
    assert sum(isinstance(event, events.PartialOutput) for event in seen) > 3


async def test_formats_patterns_and_dicts_make_a_grammar(url):
    text = "Receipt of 2027-01-02, till 4: 2 apples. Total 3.50"
    receipt = await run_on(granite(url), draft(Receipt, "Extract the receipt"), text)
    assert receipt.day == date(2027, 1, 2) and receipt.items


async def test_a_tool_is_really_called_and_the_answer_is_still_constrained(url):
    asked = []
    assert await run_on(granite(url), forecaster(asked), None) == Weather(37)
    assert asked == ["Oslo"]


@pytest.mark.parametrize("run", [run_on, stream_on])
@pytest.mark.parametrize("kind", [Anthropic, OpenAI])
async def test_a_tool_makes_a_round_trip_on_the_other_two_apis(url, kind, run):
    """llama.cpp ignores the schema on these APIs, so the draft is stopped at its answer."""

    class Answered(Exception):
        pass

    class UpToTheAnswer:
        async def turn(self, conversation):
            turn = await granite(url, kind).turn(conversation)
            if not turn.calls:
                raise Answered(turn.text)
            return turn

    asked = []
    with pytest.raises(Answered, match="37"):
        await run(UpToTheAnswer(), forecaster(asked), None)
    assert asked == ["Oslo"]


async def test_a_chat_with_a_tool_goes_from_one_api_to_the_next(url):
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        return "It is 37 degrees Celsius."

    assistant = converse(str, "Be brief.", tools=[tool(get_weather)])
    chat = Chat().say("What is the weather in Oslo now?")
    for kind in OpenAICompatible, Anthropic, OpenAI:
        seen = await stream_on(granite(url, kind), assistant, Chat.from_json(chat.to_json()))
        said = seen[-1].value
        assert "37" in said.value and words(seen).endswith(said.value)
        chat = said.chat.say("How many degrees was that?")
    assert "37" in (await run_on(granite(url), converse(str, "Be brief."), chat)).value


async def test_a_judgement_is_read_from_log_probabilities(url):
    flow = judge(ask(choice(Literal["fruit", "tool", "city"], "What is it?"), yes_no("Edible?")))
    kind, edible = await run_on(granite(url), flow, "An apple")
    assert kind.chosen == "fruit" and all(0 < p < 1 for p in kind.probabilities.values())
    assert edible.yes != round(edible.yes, 4)  # No model writes so many digits.


@pytest.mark.parametrize("kind", [Anthropic, OpenAI, OpenAICompatible])
async def test_the_servers_own_limits_are_the_right_errors(url, kind):
    flow = draft(Person, "Describe the person at length")
    with pytest.raises(errors.Truncated):
        await run_on(granite(url, kind, max_tokens=3), flow, "Ada")
    with pytest.raises(errors.ContextOverflow):
        await run_on(granite(url, kind), flow, "Ada " * 5000)
