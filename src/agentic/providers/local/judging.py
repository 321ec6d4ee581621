"""A judgement, as a model's opinion of which statements follow from the input."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from agentic.providers.local.loading import ModelCache
from agentic.providers.local.statements import premise, statements
from agentic.providers.local.window import Window
from agentic.providers.local.worker import Caller
from agentic.questions import Question, Reading
from agentic.runtime.messages import Judgement, Verdict
from agentic.usage import Usage

# Statements are weighed together up to about this many tokens, so that a cancelled call stops soon.
_BATCH_TOKENS = 256


class EntailmentModel:
    """A loaded entailment model."""

    def __init__(self, folder: Path) -> None:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        labels = {label.lower(): column for column, label in config.id2label.items()}
        follows = labels.get("entailment")
        contradicts = labels.get("contradiction", labels.get("not_entailment"))
        if follows is None or contradicts is None:
            raise ValueError(
                f"`judge` takes an entailment (NLI) model, and this one's labels are {list(labels)}"
            )
        self._columns = [follows, contradicts]
        self._columns += (
            column for column in labels.values() if column not in (follows, contradicts)
        )
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._model = AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        self._window = Window(min(self._tokenizer.model_max_length, config.max_position_embeddings))

    def answer(self, request: Judgement, caller: Caller) -> Verdict:
        """Answer each question from the statements that stand for its options."""
        given = premise(request.input.data)
        self._window.check_text(given)
        claims = [statements(question) for question in request.questions]
        lengths = [[self._length(given, claim) for claim in group] for group in claims]
        with torch.inference_mode():
            readings = tuple(
                _reading(question, self._weigh(given, group, max(sizes), caller))
                for question, group, sizes in zip(request.questions, claims, lengths, strict=True)
            )
        return Verdict(readings, Usage(input_tokens=sum(map(sum, lengths))))

    def _length(self, given: str, claim: str) -> int:
        length = len(self._encode(given, [claim])["input_ids"][0])
        self._window.check_tokens(length)
        return length

    def _weigh(self, given: str, claims: list[str], length: int, caller: Caller) -> torch.Tensor:
        """For each claim, the logits that it follows from `given`, contradicts it, or neither."""
        size = max(1, _BATCH_TOKENS // length)
        rows: list[torch.Tensor] = []
        for start in range(0, len(claims), size):
            caller.check()
            batch = self._encode(given, claims[start : start + size])
            inputs = {name: torch.tensor(values) for name, values in batch.items()}
            rows.append(self._model(**inputs).logits[:, self._columns])
        return torch.cat(rows)

    def _encode(self, given: str, claims: Sequence[str]) -> Mapping[str, list[list[int]]]:
        return self._tokenizer(
            [given] * len(claims), claims, padding=True, split_special_tokens=True, verbose=False
        )


def _reading(question: Question, logits: torch.Tensor) -> Reading:
    if len(logits) > 1:  # The options compete.
        return Reading(tuple(logits[:, 0].softmax(0).tolist()))
    follows, contradicts, *_ = logits[0].softmax(0).tolist()
    # What the text leaves open counts for both sides. Left out, it would turn 2% into a certainty.
    holds = (1 + follows - contradicts) / 2
    fails = 1 - holds
    only_no_is_described = bool(question.descriptions[1])
    return Reading((fails, holds) if only_no_is_described else (holds, fails))


entailment_models: ModelCache[EntailmentModel] = ModelCache(EntailmentModel)
