"""Finding an embedding model's files, in a folder or on the Hugging Face Hub."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agentic.errors import ConfigError, Unavailable
from agentic.providers.local.source import Source

# Each file by the names that it goes by. A quantized network is three times as fast.
_NETWORK = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json",)


def model_files(source: Source) -> tuple[Path, Path]:
    """The network and the tokenizer. They are downloaded if this is a name's first use."""
    return _find(source, _NETWORK), _find(source, _TOKENIZER)


def _find(source: Source, names: Sequence[str]) -> Path:
    if isinstance(source, Path):
        found = next((source / name for name in names if (source / name).is_file()), None)
    else:
        found = _download(source, names)
    if found is None:
        raise ConfigError(
            f"{source} has no {' or '.join(names)}: `Learned` takes the name or the folder of an "
            "embedding model in ONNX format, such as Xenova/all-MiniLM-L6-v2"
        )
    return found


def _download(model: str, names: Sequence[str]) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError

    try:
        for name in names:
            with suppress(FileNotFoundError):
                return Path(hf_hub_download(model, name, local_files_only=True))
        for name in names:
            with suppress(RemoteEntryNotFoundError):
                found = hf_hub_download(model, name, local_files_only=False)
                print(f"Downloaded {model}/{name} from the Hugging Face Hub", file=sys.stderr)
                return Path(found)
    except RepositoryNotFoundError as error:
        raise ConfigError(
            f"{model} is not a folder, and the Hugging Face Hub shows no model of that name: "
            "check it, or set HF_TOKEN for a private one"
        ) from error
    except Exception as error:  # The Hub's client lets its transports' errors through.
        raise Unavailable(f"can't download {model}: {error}", provider="learned") from error
    return None
