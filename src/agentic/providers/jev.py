"""Jev, or any decision model behind `/v1/systemone`."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import ClassVar

from agentic.contracts import Media, Shown
from agentic.errors import BadRequest
from agentic.providers.attachments import encoded, renamed, text_of
from agentic.providers.decision_models import (
    DecisionProvider,
    check_answered,
    instructions,
    options_reading,
    yes_reading,
)
from agentic.providers.http.endpoint import Endpoint
from agentic.providers.http.target import Service, host_of
from agentic.providers.http.wire import Wire, count, encode, merged, record
from agentic.questions import Question, Reading
from agentic.runtime.messages import Judgement, Verdict
from agentic.usage import Usage

_IMAGE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg"}
_ALLOW_IMAGES = {"typesafe-danger-zone-images": "true"}


@dataclass(frozen=True, eq=False, repr=False)
class Jev(DecisionProvider):
    """TypeSafe's decision model, for judgements. It reads `TYPESAFE_API_KEY` or `JEV_TOKEN`.

    ```python
    Runtime(system_one=Jev("jev-1.14.0"))
    ```

    With the `base_url` of another service, it sends no key but `api_key`.
    """

    service: ClassVar[Service] = Service(
        name="typesafe",
        path="/v1/systemone",
        base_url="https://api.typesafe.ai",
        base_url_variable="TYPESAFE_BASE_URL",
        key_variables=("TYPESAFE_API_KEY", "JEV_TOKEN"),
        model_variable="TYPESAFE_DEFAULT_MODEL",
    )

    model: str = "jev-latest"

    def __post_init__(self) -> None:
        super().__post_init__()
        other = _other_host(self.base_url)
        service = replace(self.service, key_variables=()) if other else self.service
        object.__setattr__(self, "_endpoint", Endpoint(service, self, {"host": other}))

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question of the request, in one call."""
        questions, shown = request.questions, request.input
        body: Wire = {
            "model": self.model,
            "state": _state(shown),
            "questions": {f"q{n}": _asked(question) for n, question in enumerate(questions)},
        }
        if assets := self._assets(shown):
            body["assets"] = assets
        return await self._endpoint.call(
            merged(body, self.extra_body),
            lambda reply: _verdict(questions, reply),
            headers=_ALLOW_IMAGES if assets else {},
        )

    def _assets(self, shown: Shown) -> Wire:
        assets: Wire = {}
        for medium in shown.media:
            if text_of(medium) is not None:
                continue  # It stands in the state.
            kind = _IMAGE_FORMATS.get(medium.media_type)
            if not (kind and medium.data):
                raise BadRequest(
                    "a decision model takes only the bytes of text, PNG and JPEG, but got "
                    f"{'a URL' if medium.url else medium.media_type}: convert it, or ask an LLM",
                    provider=str(self._endpoint.identity),
                )
            asset = {"type": "image", "format": kind, "data_base64": encoded(medium)}
            assets[_placeholder(medium)] = asset
        return assets


def _other_host(base_url: object) -> str | None:
    """The host in `base_url`, if that is not TypeSafe's. `Endpoint` refuses what is no URL."""
    host = host_of(base_url)
    return None if host == "api.typesafe.ai" else host


def _placeholder(image: Media) -> str:
    """Jev puts the image wherever this appears, so it must be nothing that the input says."""
    return f"image-{sha256(image.data or b'').hexdigest()[:32]}"


def _state(shown: Shown) -> object:
    data = renamed(shown, lambda medium: text_of(medium) or _placeholder(medium))
    # Data with such a key of its own would pass for the glossary.
    if shown.glossary or "glossary" in record(data):
        return {"input": data, "glossary": dict(shown.glossary)}
    # A bare number, boolean or null is rejected.
    return data if isinstance(data, str | dict | list) else encode(data).decode()


def _asked(question: Question) -> Wire:
    described = list(zip(question.labels, question.descriptions, strict=True))
    criteria: object
    match question.kind:
        case "yes_no":
            yes, no = question.descriptions
            criteria = {answer: means for answer, means in (("true", yes), ("false", no)) if means}
        case "choice":
            criteria = {label: means or None for label, means in described}
        case "score":
            criteria = [f"{label}: {means}" if means else label for label, means in described]
    kind = "noul" if question.kind == "yes_no" else question.kind
    asked: Wire = {"type": kind, "instructions": instructions(question)}
    return {**asked, "criteria": criteria} if criteria else asked


def _verdict(questions: tuple[Question, ...], reply: Wire) -> Verdict:
    tokens = record(reply.get("usage"))
    usage = Usage(count(tokens.get("input_tokens")), count(tokens.get("output_tokens")))
    readings: list[Reading] = []
    for number, question in enumerate(questions):
        answer = reply["answers"][f"q{number}"]
        check_answered(question, answer, usage)
        readings.append(_reading(question, answer))
    return Verdict(tuple(readings), usage)


def _reading(question: Question, answer: Wire) -> Reading:
    if question.kind == "yes_no":
        return yes_reading(answer["noul"])
    labels = question.labels
    keys = labels if question.kind == "choice" else map(str, range(len(labels)))
    return options_reading(question, answer, (answer["probabilities"][key] for key in keys))
