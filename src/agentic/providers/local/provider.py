"""`Local`: its settings, and what it can tell without loading a model."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from agentic.contracts import Json
from agentic.errors import BadRequest, ConfigError, MissingExtra, needs_extra, require_extra
from agentic.flow.briefs import Brief
from agentic.providers.deltas import DeltaBuffer, streamed_of
from agentic.providers.local.chat import DraftSettings, messages, signatures, text_only
from agentic.providers.local.source import Source, source_faults, source_of
from agentic.providers.local.statements import statements
from agentic.providers.local.worker import Caller, work
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.provider import Need, Provider


class Local(Provider):
    """Open models that run in this process, on the CPU. It needs the `local` extra and no key.

    `model` is a chat model, which writes drafts. `judge` is an entailment model, which answers
    questions. Each is a name on the Hugging Face Hub or a folder, and loads when first used.

    ```python
    runtime = Runtime(system_one=Local(), system_two=Local())
    ```
    """

    def __init__(
        self,
        model: str | Path = "ibm-granite/granite-4.0-350m",
        *,
        judge: str | Path = "facebook/bart-large-mnli",
        system: str = "",
        max_tokens: int = 1024,
        temperature: float = 0,
    ) -> None:
        if type(max_tokens) is not int or max_tokens < 1:
            raise ConfigError(f"`max_tokens` is a whole number from 1 up, but got {max_tokens!r}")
        if type(temperature) not in (int, float) or not 0 <= temperature < math.inf:
            raise ConfigError(f"`temperature` is a number from 0 up, but got {temperature!r}")
        self._model = source_of(model, "model")
        self._judge = source_of(judge, "judge")
        self._settings = DraftSettings(system, max_tokens, float(temperature))

    def __repr__(self) -> str:
        return f"Local(model={str(self._model)!r}, judge={str(self._judge)!r})"

    def identify(self, need: Need) -> ModelId:
        """Who would answer `need`. This loads no model."""
        settings = asdict(self._settings) if isinstance(need, Brief) else {}
        return ModelId("local", str(self._source(need)), json.dumps(settings, sort_keys=True))

    def faults(self, need: Need) -> Sequence[str]:
        """A missing extra or a missing folder."""
        faults = source_faults(self._source(need))
        try:
            require_extra("local", "torch", "transformers", "llguidance")
        except MissingExtra as error:
            faults.append(str(error))
        return faults

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Take one turn of a draft or a `converse`."""
        brief = conversation.brief
        said = messages(conversation, self._settings.system)

        def job(caller: Caller) -> Turn:
            _refuse_broken_text([brief.instruction, said, signatures(brief.tools)])
            with needs_extra("local"):
                from agentic.providers.local.drafting import chat_models
            model = chat_models.get(self._model, caller)
            return model.turn(conversation, said, self._settings, caller)

        if conversation.listener is None:
            return await work(job)
        deltas = DeltaBuffer(streamed_of(brief))
        return await deltas.tell(conversation.listener, work(job, deltas.write))

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer the questions of a judgement."""
        if request.input.media:
            raise text_only()

        def job(caller: Caller) -> Verdict:
            _refuse_broken_text([statements(question) for question in request.questions])
            with needs_extra("local"):
                from agentic.providers.local.judging import entailment_models
            return entailment_models.get(self._judge, caller).answer(request, caller)

        return await work(job)

    def _source(self, need: Need) -> Source:
        return self._model if isinstance(need, Brief) else self._judge


def _refuse_broken_text(request: Json) -> None:
    try:
        json.dumps(request, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise BadRequest(
            f"an instruction or a description is not valid text: it holds the surrogate {half!r}",
            provider="local",
        ) from None
