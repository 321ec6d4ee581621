"""OpenAI's decision model, behind `/v1/decisions`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from agentic.contracts import Image, Media, Shown
from agentic.errors import BadKey, BadRequest
from agentic.providers.attachments import link, parts, quoted_text
from agentic.providers.decision_models import (
    DecisionProvider,
    check_answered,
    instructions,
    options_reading,
    yes_reading,
)
from agentic.providers.http.endpoint import Endpoint
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, merged
from agentic.providers.openai import OpenAI, account_headers
from agentic.providers.openai_replies import token_usage
from agentic.questions import Question, Reading
from agentic.runtime.messages import Judgement, Verdict
from agentic.runtime.provider import Need

_MOST_QUESTIONS = 400


@dataclass(frozen=True, eq=False, repr=False)
class OpenAIDecisions(DecisionProvider):
    """OpenAI's Decisions API, for judgements. It reads `OPENAI_API_KEY`.

    ```python
    Runtime(system_one=OpenAIDecisions(), system_two=OpenAI())
    ```
    """

    service: ClassVar[Service] = replace(OpenAI.service, name="openai-decisions", path="/decisions")

    model: str = "gpt-6-luna"

    def __post_init__(self) -> None:
        super().__post_init__()
        endpoint = Endpoint(self.service, self, {}, partial(account_headers, self))
        object.__setattr__(self, "_endpoint", endpoint)

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question of the request, in one call."""
        body = {
            "model": self.model,
            "input": self._input(request.input),
            "questions": [_asked(f"q{n}", it) for n, it in enumerate(request.questions)],
        }
        read = partial(_verdict, request.questions)
        try:
            return await self._endpoint.call(merged(body, self.extra_body), read)
        except BadKey as error:
            if error.status == 403:
                error.add_note("If the account has no access to this API, judge with `OpenAI()`.")
            raise

    def _limits(self, need: Need) -> Iterator[str]:
        yield from super()._limits(need)
        if isinstance(need, tuple) and len(need) > _MOST_QUESTIONS:
            yield (
                f"takes {_MOST_QUESTIONS} questions at once, but this step asks {len(need)}: "
                "share them among several `judge` steps"
            )

    def _input(self, shown: Shown) -> object:
        if not shown.media:
            return shown.text
        content = parts(shown.text, shown.media, "input_text", self._part)
        return [{"role": "user", "content": content}]

    def _part(self, medium: Media) -> Wire:
        if isinstance(medium, Image):
            return {"type": "input_image", "image_url": link(medium)}
        if (content := quoted_text(medium)) is None:
            problem = "the Decisions API takes no PDF: pass its text or images, or ask an LLM"
            raise BadRequest(problem, provider=str(self._endpoint.identity))
        return {"type": "input_text", "text": content}


def _asked(name: str, question: Question) -> Wire:
    asked: Wire = {"name": name, "instructions": instructions(question)}
    described = list(zip(question.labels, question.descriptions, strict=True))

    def options(key: str) -> list[Wire]:
        return [{key: label, "description": it} if it else {key: label} for label, it in described]

    match question.kind:
        case "yes_no":  # A predicate has no field for what its answers mean.
            meanings = (f"{label.title()}: {means}" for label, means in described if means)
            worded = "\n".join([asked["instructions"], *meanings])
            return {**asked, "type": "predicate", "instructions": worded}
        case "choice":
            return {**asked, "type": "choice", "choices": options("value")}
        case "score":
            return {**asked, "type": "score", "levels": options("label")}


def _verdict(questions: tuple[Question, ...], reply: Wire) -> Verdict:
    usage, answers = token_usage(reply), reply["answers"]
    if len(answers) != len(questions):
        raise ValueError(f"expected {len(questions)} answers, but got {len(answers)}")
    readings: list[Reading] = []
    for number, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        if answer.get("name") not in (None, f"q{number}"):
            raise ValueError("the answers are not in the order of the questions")
        check_answered(question, answer, usage)
        readings.append(_reading(question, answer))
    return Verdict(tuple(readings), usage)


def _reading(question: Question, answer: Wire) -> Reading:
    if question.kind == "yes_no":
        return yes_reading(answer["probability"])
    stated = {each["value"]: each["probability"] for each in answer["probabilities"]}
    values = question.labels if question.kind == "choice" else range(len(question.labels))
    return options_reading(question, answer, (stated[value] for value in values))
