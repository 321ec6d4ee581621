"""A model that needs no script: it makes up valid values."""

import json
from collections import Counter
from hashlib import sha256
from random import Random

from agentic.chat import ToolCall
from agentic.contracts import Shape, Shown
from agentic.errors import DecodeError, ScriptError
from agentic.questions import Question, Reading
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.provider import Need, Provider
from agentic.testing.drafts import stream
from agentic.testing.free_form import ValueSampler

_TRIES = 200


class Invented(Provider):
    """A model for drafts and judgements whose answers are random. Make one with `invented`."""

    is_test_double: bool = True

    def __init__(self, seed: int, *, keeps_requests: bool = True) -> None:
        self.requests: list[Conversation | Judgement] = []
        """Every request so far, in the order in which they came."""
        self._seed, self._keeps_requests = seed, keeps_requests
        self._id = ModelId("invented", settings=json.dumps({"seed": seed}))
        self._asked: Counter[bytes] = Counter()

    def identify(self, need: Need) -> ModelId:
        """This model, as recordings and ledgers name it."""
        return self._id

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Make up a tool call or an output."""
        if self._keeps_requests:
            self.requests.append(conversation)
        brief = conversation.brief
        random = self._random(f"{brief.instruction} {brief.output.name}", conversation.input)
        if brief.tools and not conversation.history:
            calls = (
                ToolCall(f"call_{t.name}", t.name, _valid(t.takes, random)) for t in brief.tools
            )
            return Turn(calls=tuple(calls))
        turn = Turn(_valid(brief.output, random))
        if conversation.listener:
            await stream(turn.text, conversation.listener)
        return turn

    async def answer(self, request: Judgement, /) -> Verdict:
        """Make up probabilities for each question."""
        if self._keeps_requests:
            self.requests.append(request)
        readings = (_reading(q, self._random(q.text, request.input)) for q in request.questions)
        return Verdict(tuple(readings))

    def _random(self, task: str, shown: Shown) -> Random:
        # Seeded by the request, so timing has no say, and by its count, so a loop moves on.
        request = sha256(json.dumps([self._seed, task, shown.text]).encode()).digest()
        self._asked[request] += 1
        return Random(b"%b%d" % (request, self._asked[request]))

    def __repr__(self) -> str:
        return f"invented({self._seed})"


def invented(seed: int = 0) -> Invented:
    """A model that makes up a valid value for any draft, and odds for any question.

    It calls each of a draft's tools once. The same seed gives the same run.

    ```python
    Runtime(system_one=invented(seed), system_two=invented(seed))
    ```
    """
    return Invented(seed)


def _valid(shape: Shape[object], random: Random) -> str:
    schema, reason = shape.explicit_schema, ""
    for _ in range(_TRIES):
        try:
            text = json.dumps(ValueSampler(schema, random).sample(schema))
            text = json.loads(text)["value"] if shape.is_plain_text else text
            shape.decode(text)
        except (DecodeError, RecursionError) as error:
            reason = str(error)
        else:
            return text
    raise ScriptError(
        f"no random {shape.name} passed its checks in {_TRIES} tries. The last failed with: "
        f"{reason}\nScript that one: `scripted({{{shape.name}: [...]}}, otherwise=invented())`"
    )


def _reading(question: Question, random: Random) -> Reading:
    # The power makes one option stand out, so that a strict threshold is passed now and then.
    weights = [(1 - random.random()) ** 4 for _ in question.labels]
    total = sum(weights)
    return Reading(tuple(weight / total for weight in weights))
