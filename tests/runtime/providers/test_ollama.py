"""A real Ollama, on a port that isn't its own. `.ci/setup/ollama.sh` installs it and its model."""

import socket
import subprocess
import time
from dataclasses import dataclass
from typing import Literal

import httpx
import pytest

from agentic import Chat, Document, Left, act, converse, draft, errors, tool
from agentic.providers import OpenAICompatible
from agentic.runtime import ToolCall, Turn
from tests.runtime.providers.common import run_on
from tests.runtime.providers.watching import shown, stream_on, words

pytestmark = pytest.mark.ollama

WINDOW, ODD_WINDOW = 4096, 1337
TEMPLATE = "{{ range .Tools }}{{ .Function }}\n{{ end }}{{ range .Messages }}{{ .Role }}: "
TEMPLATE += "{{ .Content }}{{ range .ToolCalls }}<call>{{ .Function.Name }}{{ end }}\n{{ end }}>"
TASK = "Find the ferry's timetable"


@pytest.fixture(scope="module")
def url(request, tmp_path_factory):
    home, work = request.config.rootpath / ".cache" / "ollama", tmp_path_factory.mktemp("ollama")
    assert (home / "parrot.gguf").exists(), "run .ci/setup/ollama.sh first"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"http://127.0.0.1:{free.getsockname()[1]}"
    variables = {
        "HOME": str(work),
        "OLLAMA_HOST": address,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(WINDOW),
    }
    recipe = f'FROM {home / "parrot.gguf"}\nPARAMETER num_thread 1\nTEMPLATE """{TEMPLATE}"""'
    (work / "Modelfile").write_text(recipe)
    ollama, log = home / "env/bin/ollama", work / "server.log"
    with (
        log.open("w") as sink,
        subprocess.Popen([ollama, "serve"], env=variables, stdout=sink, stderr=sink) as process,
    ):
        try:
            while subprocess.run([ollama, "list"], env=variables, capture_output=True).returncode:
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            subprocess.run([ollama, "create", "parrot"], env=variables, cwd=work, check=True)
            (work / "Modelfile").write_text(f"{recipe}\nPARAMETER num_ctx {ODD_WINDOW}")
            subprocess.run([ollama, "create", "odd"], env=variables, cwd=work, check=True)
            yield f"{address}/v1"
        finally:
            process.terminate()  # So that it ends its runner.


def parrot(url, name="parrot", **settings):
    return OpenAICompatible(name, base_url=url, retries=0, **settings)


def tokens(prompt):
    return len(prompt.encode())  # The model reads a byte a token.


class Observed:
    """Plays `calls` turns that call `fetch`, then asks Ollama, and keeps what its model saw."""

    def __init__(self, url, calls=0, name="parrot"):
        self._url, self._calls, self._name, self.prompts = url, calls, name, []

    async def turn(self, conversation):
        if (number := len(conversation.history)) < self._calls:
            function = {"name": "fetch", "arguments": '{"value": "page"}'}
            call = {"id": f"c{number}", "type": "function", "function": function}
            raw = [{"role": "assistant", "content": "", "tool_calls": [call]}]
            return Turn(calls=(ToolCall(call["id"], **function),), raw=raw)
        async with httpx.AsyncClient(event_hooks={"request": [self._render]}) as client:
            return await parrot(self._url, self._name, client=client).turn(conversation)

    async def _render(self, request):
        body = request.content[:-1] + b',"_debug_render_only":true}'
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
            reply = await client.post(request.url, content=body)
        self.prompts.append(reply.json()["_debug_info"]["rendered_template"])


async def test_a_draft_gives_its_answer_whole_or_streamed(url):
    assert await run_on(parrot(url), draft(str, TASK)) == "ok"
    assert shown(await stream_on(parrot(url), draft(str, TASK))) == '{"value":"ok"}'


@pytest.mark.parametrize("run", [run_on, stream_on])
@pytest.mark.parametrize("size", [WINDOW, 30 * WINDOW])
async def test_an_input_that_is_cut_is_an_overflow(url, run, size):
    with pytest.raises(errors.ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
        await run(parrot(url), draft(str, TASK), "y" * size)


async def test_a_chat_goes_on_until_its_oldest_message_would_be_dropped(url):
    chat, assistant = Chat(), converse(str, TASK)
    for _ in range(3):
        seen = await stream_on(parrot(url), assistant, chat.say("y" * (WINDOW // 4)))
        chat = Chat.from_json(seen[-1].value.chat.to_json())
        assert words(seen) == chat.messages[-1].text == '{"value":"ok"}'
    with pytest.raises(errors.ContextOverflow):
        await run_on(parrot(url), assistant, chat.say("y" * (WINDOW // 4)))


async def test_a_cut_prompt_is_the_cause_though_the_reply_is_cut_too(url):
    with pytest.raises(errors.ContextOverflow):
        await run_on(parrot(url, max_tokens=1), draft(str, TASK), "y" * WINDOW)


async def test_a_document_that_is_dropped_is_an_overflow(url):
    notes = Document.from_bytes(b"y" * WINDOW, media_type="text/plain")
    with pytest.raises(errors.ContextOverflow):
        await run_on(parrot(url), draft(str, TASK), notes)


async def test_inputs_that_fit_raise_no_alarm_at_round_counts_or_from_the_cache(url):
    for size in range(300, 410):
        assert await run_on(parrot(url), draft(str, TASK), "y" * size) == "ok"


@pytest.mark.parametrize("calls", [1, 3])
async def test_a_conversation_is_read_whole_or_is_an_overflow(url, calls):
    outcomes = set()
    for total in 500, 2000, *range(3300, 4200, 110), 9000:
        fetch = tool("fetch", "Fetch a page", str, act(lambda _, n=total // calls: "x" * n))
        model = Observed(url, calls)
        try:
            is_taken = await run_on(model, draft(str, TASK, tools=[fetch])) == "ok"
        except errors.ContextOverflow:
            is_taken = False
        # Within a few tokens of the window, the check's own marker is too much.
        read = model.prompts[0]
        assert is_taken == (TASK in read) or (not is_taken and tokens(read) > WINDOW - 40), total
        outcomes.add(is_taken)
    assert outcomes == {True, False}


@pytest.mark.parametrize("calls", [0, 12])
async def test_a_slight_cut_is_noticed_in_a_window_of_any_size(url, calls):
    outcomes = set()
    for total in range(300, 1500, 45):
        fetch = tool("fetch", "Fetch a page", str, act(lambda _, n=total // 12: "x" * n))
        model = Observed(url, calls, "odd")
        flow = draft(str, TASK, tools=[fetch] if calls else []).catch(errors.ContextOverflow)
        is_taken = not isinstance(await run_on(model, flow, "y" * (1 if calls else total)), Left)
        read = model.prompts[0]
        if TASK not in read or tokens(read) > ODD_WINDOW:
            assert not is_taken, total
        elif tokens(read) < ODD_WINDOW - 40:
            assert is_taken, total
        outcomes.add(is_taken)
    assert outcomes == {True, False}


@dataclass
class Port:
    harbour: str
    kind: Literal["port"]


@dataclass
class Crossing:
    start: Port
    end: Port
    stops: list[Port]


@dataclass
class Route:
    waypoint: str
    branches: "list[Route]"


@pytest.mark.parametrize(("takes", "key", "times"), [(Crossing, "harbour", 3), (Route, "$ref", 1)])
async def test_the_model_sees_the_types_that_a_tool_uses_twice(url, takes, key, times):
    model, book = Observed(url), tool("book", "Book it", takes, act(str))
    await run_on(model, draft(str, TASK, tools=[book]))
    assert model.prompts[0].count(f'"{key}":') >= times
