"""Fetching a model's files and reading them, once for the life of the process."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import tqdm
from transformers.utils.logging import set_tqdm_hook

from agentic.errors import ConfigError, Unavailable
from agentic.providers.local.source import Source
from agentic.providers.local.worker import Caller

M = TypeVar("M")

# Repositories often hold the same weights in several formats. This one can't carry code.
_WANTED = ["*.json", "*.txt", "*.jinja", "*.model", "model*.safetensors"]
_UNWANTED = ["*/*"]


class ModelCache(Generic[M]):
    """The models of one kind that have been loaded. Only the worker thread uses it."""

    def __init__(self, load: Callable[[Path], M]) -> None:
        self._load = load
        self._loaded: dict[Source, M] = {}

    def get(self, source: Source, caller: Caller) -> M:
        """The model from `source`, which is downloaded and loaded if this is its first use."""
        if isinstance(source, Path):
            source = source.expanduser().resolve()
        if source not in self._loaded:
            folder = source if isinstance(source, Path) else _fetch(source, caller)
            caller.check()
            try:
                with _no_progress_bar():
                    self._loaded[source] = self._load(folder)
            except Exception as error:  # Each file format has its own kind of error.
                raise ConfigError(f"can't use the model {source}: {error}") from error
        return self._loaded[source]


def _fetch(name: str, caller: Caller) -> Path:
    class Bar(tqdm):
        def update(self, n: float | None = 1) -> bool | None:
            caller.check()
            return super().update(n)

    def snapshot(*, cached: bool) -> Path:
        return Path(
            snapshot_download(
                name,
                allow_patterns=_WANTED,
                ignore_patterns=_UNWANTED,
                local_files_only=cached,
                tqdm_class=Bar,
            )
        )

    with suppress(LocalEntryNotFoundError):
        return snapshot(cached=True)
    print(f"Downloading {name} from the Hugging Face Hub, this once", file=sys.stderr)
    try:
        return snapshot(cached=False)
    except RepositoryNotFoundError as error:
        raise ConfigError(
            f"{name} is neither a folder nor a model that you can read on the Hugging Face Hub: "
            "check the name, and set HF_TOKEN if it is private or gated"
        ) from error
    except Exception as error:  # The Hub's client lets its transports' errors through.
        raise Unavailable(f"can't download {name}: {error}", provider="local") from error


@contextmanager
def _no_progress_bar() -> Generator[None]:
    # Reading weights takes a moment, and its bar would be written into logs too.
    previous = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)
