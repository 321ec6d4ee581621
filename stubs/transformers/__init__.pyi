from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, type_check_only

import torch

class Cache:
    @property
    def is_croppable(self) -> bool: ...
    @property
    def is_sliding(self) -> list[bool]: ...
    def crop(self, tokens_to_remove: int) -> None: ...

class PreTrainedConfig:
    # An architecture adds attributes of its own. Text models have these.
    id2label: dict[int, str]
    max_position_embeddings: int
    vocab_size: int
    def get_text_config(self) -> PreTrainedConfig: ...

class GenerationConfig:
    eos_token_id: int | list[int] | None

class PreTrainedTokenizerFast:
    chat_template: str | dict[str, str] | None
    model_max_length: int
    def __call__(
        self,
        text: Sequence[str],
        text_pair: Sequence[str] = ...,
        *,
        add_special_tokens: bool = ...,
        padding: bool = ...,
        verbose: bool = ...,
        **kwargs: bool,
    ) -> Mapping[str, list[list[int]]]: ...
    def apply_chat_template(
        self,
        conversation: Sequence[object],
        *,
        tools: Sequence[object] | None,
        add_generation_prompt: bool,
        tokenize: Literal[False],
        **kwargs: object,
    ) -> str: ...
    def get_added_vocab(self) -> dict[str, int]: ...

# The auto classes give a different class for each architecture. These stand for what those share.

@type_check_only
class CausalOutput:
    logits: torch.Tensor
    cache: Cache

@type_check_only
class CausalModel:
    config: PreTrainedConfig
    generation_config: GenerationConfig
    def __call__(
        self, input_ids: torch.Tensor, *, cache: Cache | None, use_cache: bool, logits_to_keep: int
    ) -> CausalOutput: ...

@type_check_only
class ClassifierOutput:
    logits: torch.Tensor

@type_check_only
class Classifier:
    def __call__(self, **inputs: torch.Tensor) -> ClassifierOutput: ...

class AutoConfig:
    @classmethod
    def from_pretrained(cls, folder: Path, /, **kwargs: bool) -> PreTrainedConfig: ...

class AutoTokenizer:
    @classmethod
    def from_pretrained(cls, folder: Path, /, **kwargs: bool) -> PreTrainedTokenizerFast: ...

class AutoModelForCausalLM:
    @classmethod
    def from_pretrained(cls, folder: Path, /, **kwargs: torch.dtype | bool) -> CausalModel: ...

class AutoModelForSequenceClassification:
    @classmethod
    def from_pretrained(cls, folder: Path, /, **kwargs: torch.dtype | bool) -> Classifier: ...
