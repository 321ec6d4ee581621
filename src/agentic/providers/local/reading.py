"""Running a model over tokens, without reading again what the last request had too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from transformers import Cache

from agentic.providers.local.worker import Caller

if TYPE_CHECKING:
    from transformers import CausalModel

# A prompt is read this many tokens at a time, so that a cancelled call stops soon.
_STRIDE = 128


class TokenReader:
    """A model, and its key-value cache of the tokens that it read last."""

    def __init__(self, model: "CausalModel") -> None:
        self._model = model
        self._tokens: list[int] = []
        self._cache: Cache | None = None

    def rewind(self, prompt: Sequence[int]) -> int:
        """Forget all that `prompt` doesn't start with, and give the number of tokens left."""
        pairs = enumerate(zip(self._tokens, prompt[:-1], strict=False))
        shared = min(len(self._tokens), len(prompt) - 1)  # The last is read for its logits.
        shared = next((at for at, (old, new) in pairs if old != new), shared)
        if surplus := len(self._tokens) - shared:
            cache = self._cache
            # A recurrent or a sliding layer has lost what it would have to go back to.
            if shared and cache is not None and cache.is_croppable and not any(cache.is_sliding):
                cache.crop(-surplus)
            else:
                self._cache, shared = None, 0
            del self._tokens[shared:]
        return shared

    def read(self, tokens: Sequence[int], caller: Caller) -> torch.Tensor:
        """Read on, and give the logits of the next token."""
        logits = torch.tensor([])
        for start in range(0, len(tokens), _STRIDE):
            caller.check()
            piece, cache, read = tokens[start : start + _STRIDE], self._cache, self._tokens
            self._cache, self._tokens = None, []  # A pass that fails leaves a cache half written.
            output = self._model(
                torch.tensor([list(piece)]), cache=cache, use_cache=True, logits_to_keep=1
            )
            read += piece
            self._cache, self._tokens, logits = output.cache, read, output.logits[0, -1]
        return logits
