"""`Learned`: what it has been taught, and how it is asked."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from agentic.contracts import Contract
from agentic.errors import BadRequest, ConfigError, require_extra
from agentic.flow.briefs import Brief
from agentic.flow.example import Example
from agentic.providers.learned.examples import ONLY_TEXT, digest_of, labelled, text_of
from agentic.providers.learned.files import model_files
from agentic.providers.local.source import Source, source_of
from agentic.questions import Choice, Question, Questions, Score, YesNo
from agentic.questions.answers import Option
from agentic.questions.asking import check_questions
from agentic.runtime.messages import Judgement, ModelId, Verdict
from agentic.runtime.provider import Need, Provider

if TYPE_CHECKING:
    from agentic.providers.learned.classifier import Classifier

_METHOD = 1
"""Raise this when the same examples come to give other answers, so that recordings miss."""


class Learned(Provider):
    """A judge that learns its questions from examples. It needs the `learned` extra and no key.

    `model` is an embedding model in ONNX format: a name on the Hugging Face Hub, or a folder.

    ```python
    runtime = Runtime(system_one=Learned().learn(topic, examples))
    ```
    """

    def __init__(self, model: str | Path = "Xenova/all-MiniLM-L6-v2") -> None:
        source = source_of(model, "model")
        self._model: Source = source.expanduser().resolve() if isinstance(source, Path) else source
        self._model_digest: str | None = None
        self._classifiers: Mapping[Question, Classifier] = {}

    def __repr__(self) -> str:
        return f"<Learned {[question.text for question in self._classifiers]} on {self._model}>"

    @overload
    def learn(
        self, question: Questions[YesNo], examples: Iterable[Example[Contract, bool | YesNo]]
    ) -> Learned: ...
    @overload
    def learn(
        self,
        question: Questions[Choice[Option]] | Questions[Score[Option]],
        examples: Iterable[Example[Contract, Option | Choice[Option] | Score[Option]]],
    ) -> Learned: ...
    def learn(self, question: Questions[Any], examples: Iterable[object]) -> Learned:
        """A new judge that answers `question` too. This one stays as it is.

        An example expects an option, or is another judge's answer. The call blocks for seconds,
        so in a service use `asyncio.to_thread`.
        """
        check_questions(question, "`learn`")
        counts, asked = labelled(question, examples), question.asked[0]
        _require_extra()
        from agentic.providers.learned.embedding import embedder_of
        from agentic.providers.learned.training import train

        embedder = embedder_of(self._model, self._model_digest)
        classifier = train(
            [*map(embedder.embed, [embedder.tokenize(text) for text in counts])],
            list(counts.values()),
            [embedder.embed(embedder.tokenize(hint)) for hint in _hints(asked)],
            digest_of(_METHOD, embedder.digest, astuple(asked), counts),
        )
        taught = copy(self)
        taught._model_digest = embedder.digest
        taught._classifiers = {**self._classifiers, asked: classifier}
        return taught

    def save(self, path: str | Path) -> None:
        """Write what was learned to one file, which only names the embedding model."""
        _require_extra()
        from agentic.providers.learned.saving import SavedJudge, write

        saved = SavedJudge(self._model, self._model_digest, self._classifiers)
        write(Path(path).expanduser(), saved)

    @staticmethod
    def load(path: str | Path, *, model: str | Path | None = None) -> Learned:
        """The judge that `save` wrote. `model` says where its embedding model is, if that moved."""
        _require_extra()
        from agentic.providers.learned.embedding import embedder_of
        from agentic.providers.learned.saving import read

        saved = read(Path(path).expanduser())
        judge = Learned(saved.model if model is None else model)
        judge._model_digest, judge._classifiers = saved.model_digest, saved.classifiers
        if model is not None:
            embedder_of(judge._model, saved.model_digest)
        return judge

    def identify(self, need: Need) -> ModelId:
        """Who would answer `need`. It changes with the examples of those questions alone."""
        known = () if isinstance(need, Brief) else map(self._classifiers.get, need)
        digests = [classifier and classifier.digest[:16] for classifier in known]
        # The digests cover the embedding model, so a recording holds wherever that is kept.
        return ModelId("learned", settings=json.dumps({"from": digests}))

    def faults(self, need: Need) -> Sequence[str]:
        """Each question that it wasn't taught, or else a folder that has no model."""
        if isinstance(need, Brief):
            return ["`Learned` answers judgements, and writes no drafts"]
        untaught = [self._untaught(asked) for asked in need if asked not in self._classifiers]
        if not untaught and isinstance(self._model, Path):
            try:
                model_files(self._model)
            except ConfigError as error:
                return [str(error)]
        return untaught

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer the questions of a judgement, from one reading of its input."""
        if request.input.media:
            raise BadRequest(
                f"the input {ONLY_TEXT}: leave it out, or use a hosted model for this step",
                provider="learned",
            )
        try:
            classifiers = [self._classifiers[question] for question in request.questions]
        except KeyError as error:
            raise ConfigError(self._untaught(error.args[0])) from None
        from agentic.providers.learned.answering import verdict_on
        from agentic.providers.learned.embedding import embedder_of, is_loaded

        if not is_loaded(self._model):
            await asyncio.to_thread(embedder_of, self._model, self._model_digest)
        embedder = embedder_of(self._model, self._model_digest)
        return await verdict_on(text_of(request.input), embedder, classifiers)

    def _untaught(self, question: Question) -> str:
        known = [taught.text for taught in self._classifiers]
        if question.text in known:
            problem = f"was taught {question.text!r} with other options or descriptions"
        else:
            problem = f"wasn't taught {question.text!r}, and knows {known or 'no question'}"
        makers = "`.learn(question, examples)` or `Learned.load(path)`"
        return f"`Learned` {problem}: use the judge that {makers} returns"


def _hints(question: Question) -> list[str]:
    """Each option's name and description, which serve as one more example of it."""
    if question.kind == "yes_no":
        return []
    words = zip(question.labels, question.descriptions, strict=True)
    return [f"{label.replace('_', ' ')} {description}" for label, description in words]


@cache
def _require_extra() -> None:
    require_extra(
        "learned", "huggingface_hub", "numpy", "onnxruntime", "scipy", "threadpoolctl", "tokenizers"
    )
