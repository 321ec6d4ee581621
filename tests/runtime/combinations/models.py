"""A model whose reply is a function of the request, in process or behind the loopback server."""

import asyncio
import json
from contextlib import contextmanager
from random import Random

from agentic import Usage
from agentic.errors import Refused
from agentic.providers import Anthropic, Cascade, OpenAI, OpenAICompatible
from agentic.runtime import Reading, Verdict
from agentic.testing import call_tool, raw, respond, scripted
from tests.runtime.providers.batches.common import batched
from tests.runtime.providers.common import on
from tests.runtime.providers.server import Call, Fault, Midway, Odds, Say, Stop

WORDS = ["tide", "naïve", '"quoted"', "back\\slash", "two\nlines", "🦀", "{", " "]


def reply_to(text, tools, schema):
    """`schema` is `None` for plain text."""
    chance = Random(text)
    if text.startswith("fickle") and chance.random() < 0.3:
        return Stop("refused")
    if tools and chance.random() < 0.55:
        name, parameters = chance.choice(tools)
        calls = []
        for _ in range(chance.randint(1, 2) if name.startswith("many") else 1):
            value = chance.choice([1, 1, 2, 3, 4, 5, "no number"])
            calls += name, dict.fromkeys(parameters["properties"]) | {"value": value}
        return Call(*calls)
    words = "So " + " ".join(chance.choices(WORDS, k=chance.choice([1, 5, 40]))) + "."
    if schema is None:
        return Say(words)
    is_text = schema["properties"]["value"]["type"] == "string"
    return Say({"value": words if is_text else chance.randrange(1000)})


def odds_of(text):
    yes = Random(text).randrange(1, 16) / 16
    return yes, 1 - yes


class InProcess:
    def __init__(self):
        self.requests = []
        self.on_request = lambda: None

    def settings(self):
        judges = Cascade(_Judge(self, "cheap"), _Judge(self, "careful"), sure=0.75)
        writer = scripted(self._turn)
        return {"system_one": judges, "system_two": writer, "roles": {"other": writer}}

    async def take(self, text):
        self.requests.append(text)
        self.on_request()
        for _ in range(Random().choice([0, 1, 7])):  # Only the timing differs from run to run.
            await asyncio.sleep(0)

    async def _turn(self, conversation):
        brief = conversation.brief
        later = [message for past in conversation.history for message in past.messages]
        messages = [(m.role, m.text, m.calls) for m in [*conversation.opening, *later]]
        await self.take(text := f"{brief.instruction}{messages}")
        tools = [(tool.name, tool.takes.schema) for tool in brief.tools]
        usage = Usage(input_tokens=len(text) // 4, output_tokens=20)
        match reply_to(text, tools, None if brief.output.is_plain_text else brief.output.schema):
            case Say(output):
                output = output if isinstance(output, str) else json.dumps(output)
                return respond(raw(output), usage=usage)
            case Call(calls=[(name, first), *rest]):
                turn = call_tool(name, raw(json.dumps(first)), saying="Let me see.", usage=usage)
                return sum((call_tool(name, raw(json.dumps(it))) for name, it in rest), turn)
        return Refused("no")


class _Judge:
    def __init__(self, models, name):
        self._models, self._name = models, name

    async def answer(self, request):
        await self._models.take(text := f"{self._name}{request.questions}{request.input.text}")
        return Verdict((Reading(odds_of(text)),), Usage(input_tokens=9))


class OverHttp:
    """Two APIs share the steps, so that chats pass between them."""

    def __init__(self, server, seed):
        self._server, server.reply, server.looks = server, self._reply, 0
        self._luck, self._fault_rate = Random(seed), 0
        self._kinds = Random(seed).choices([Anthropic, OpenAI, OpenAICompatible], [2, 2, 1], k=2)
        self.requests = []
        self.on_request = lambda: None

    def settings(self, *, batch=False):
        main, other = (
            on(self._server, kind, retries=20)
            if kind is OpenAICompatible
            else batched(self._server, kind, batch=batch, retries=20)
            for kind in self._kinds
        )
        cheap, careful = (
            batched(self._server, it, batch=batch, retries=20) for it in (OpenAI, Anthropic)
        )
        judges = Cascade(cheap, careful, sure=0.75)
        return {"system_one": judges, "system_two": main, "roles": {"other": other}}

    @contextmanager
    def failing(self):
        self._fault_rate = 0.2
        try:
            yield
        finally:
            self._fault_rate = 0

    def _reply(self, request):
        if self._luck.random() >= self._fault_rate:
            self.requests.append(json.dumps(request.body))
            self.on_request()
            return self._answer(request)
        kind, answer = self._luck.choice(["overloaded", "drop"]), self._answer(request)
        is_long = isinstance(answer, Say) and len(str(answer.output)) > 100
        is_asked_again = request.api == "chat" and request.body.get("tools")
        return Midway(kind, answer) if is_long and not is_asked_again else Fault(kind)

    def _answer(self, request):
        body = request.body
        messages = body.get("messages") or body["input"]
        # It refuses nothing, as that error would quote an id that differs from run to run.
        text = f"{request.api}{request.prompt}{request.results}{len(messages)}"
        if request.schema and "q1" in request.schema["properties"]:
            return Odds([odds_of(text)])
        offered = [tool.get("function", tool) for tool in body.get("tools", ())]
        tools = [(it["name"], it.get("parameters") or it["input_schema"]) for it in offered]
        return reply_to(text, tools, request.schema)
