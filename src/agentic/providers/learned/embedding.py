"""A text as a vector and as tokens, by a sentence embedding model on onnxruntime."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

from agentic.errors import ConfigError
from agentic.providers.learned.files import model_files
from agentic.providers.local.source import Source

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.int64]

# Small embedding models are trained on short texts, and attention costs the square of the length.
_CHUNK_TOKENS = 254
# The tokenizer holds the GIL, so a long text reaches it in pieces that end between words.
_PIECES = re.compile(r".{1,4000}(?=\s|\Z)|.{4000}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Embedded:
    """What a classifier knows of one text."""

    vector: Floats
    """Of length 1."""
    tokens: Integers


class Embedder:
    """A loaded embedding model, which several threads may use at once."""

    def __init__(self, network: Path, tokenizer: Path) -> None:
        weights, vocabulary = network.read_bytes(), tokenizer.read_bytes()
        self.digest: str = sha256(sha256(weights).digest() + vocabulary).hexdigest()
        self._tokenizer = Tokenizer.from_str(vocabulary.decode())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text stays text.
        sample = self._tokenizer.encode("a", add_special_tokens=True)
        own = [place for place, special in enumerate(sample.special_tokens_mask) if not special]
        self._opening, self._closing = sample.ids[: own[0]], sample.ids[own[-1] + 1 :]
        options = SessionOptions()
        # A short text is too little work to share. Rows go to several threads instead.
        options.intra_op_num_threads = 1
        self._session = InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name
        self.width: int = len(self._vector(sample.ids))

    def tokenize(self, text: str, check: Callable[[], None] = lambda: None) -> list[int]:
        """All the tokens of `text`. `check` may raise along the way."""
        tokens: list[int] = []
        for piece in _PIECES.findall(text):
            check()
            tokens += self._tokenizer.encode(piece, add_special_tokens=False).ids
        return tokens

    def embed(self, tokens: list[int], check: Callable[[], None] = lambda: None) -> Embedded:
        """The mean over all `tokens`, which are read in chunks. `check` may raise between them."""
        count = max(1, -(-len(tokens) // _CHUNK_TOKENS))
        total = np.zeros(self.width, np.float32)
        for chunk in range(count):
            check()
            total += self._vector(
                tokens[len(tokens) * chunk // count : len(tokens) * (chunk + 1) // count]
            )
        return Embedded(_unit(total), np.array(tokens, np.int64))

    def _vector(self, tokens: list[int]) -> Floats:
        # Never a batch: a quantized network scales its numbers by all the rows that it is given.
        ids = np.array([self._opening + tokens + self._closing], np.int64)
        zeros = np.zeros(ids.shape, np.int64)
        known = {"input_ids": ids, "attention_mask": zeros + 1, "token_type_ids": zeros}
        [states] = self._session.run([self._output], {name: known[name] for name in self._inputs})
        return _unit(states.reshape(-1, states.shape[-1]).sum(axis=0))


def _unit(vector: Floats) -> Floats:
    return vector / (float(vector @ vector) ** 0.5 or 1)


_loaded: dict[Source, Embedder] = {}
_loading = Lock()


def is_loaded(source: Source) -> bool:
    """Whether `embedder_of` would return at once."""
    return source in _loaded


def embedder_of(source: Source, digest: str | None) -> Embedder:
    """The model at `source`, loaded once. `digest` is that of the one it has to be, if any."""
    if source not in _loaded:
        with _loading:
            if source not in _loaded:
                files = model_files(source)
                try:
                    _loaded[source] = Embedder(*files)
                except Exception as error:  # Each file format has its own kind of error.
                    raise ConfigError(f"can't embed text with {source}: {error!r}") from error
    if digest not in (None, _loaded[source].digest):
        raise ConfigError(
            f"this judge learned with another embedding model than the one now at {source}: "
            "name the original in `Learned.load(path, model=...)`, or learn again"
        )
    return _loaded[source]
