"""A judge's file: a zip of one JSON header and arrays of numbers, none of which can hold code."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import ZipFile, ZipInfo

import numpy as np
from pydantic import BaseModel, ValidationError

from agentic._files import replacing
from agentic.errors import ConfigError
from agentic.providers.learned.classifier import Classifier, Vocabulary
from agentic.providers.local.source import Source
from agentic.questions import Question

_VERSION = 1
_HEADER = "learned.json"
_ARRAYS = {"terms": "<i8", "rarity": "<f4", "by_vector": "<f4", "by_term": "<f4", "bias": "<f4"}


@dataclass(frozen=True)
class SavedJudge:
    """All that a `Learned` is."""

    model: Source
    model_digest: str | None
    classifiers: Mapping[Question, Classifier]


class _Format(BaseModel):
    version: int


class _Header(_Format):
    model: str
    found_in: Literal["folder", "hub"]
    model_digest: str | None
    questions: list[tuple[Question, str]]
    """Each with its classifier's digest."""


def write(path: Path, judge: SavedJudge) -> None:
    """Replace `path` whole, or not at all. The same judge gives the same bytes."""
    header = _Header(
        version=_VERSION,
        model=str(judge.model),
        found_in="folder" if isinstance(judge.model, Path) else "hub",
        model_digest=judge.model_digest,
        questions=[(question, known.digest) for question, known in judge.classifiers.items()],
    )
    try:
        with replacing(path) as file, ZipFile(file, "w") as archive:
            archive.writestr(ZipInfo(_HEADER), header.model_dump_json(indent=2))
            for number, known in enumerate(judge.classifiers.values()):
                arrays = vars(known) | vars(known.vocabulary)
                for name, dtype in _ARRAYS.items():
                    data = arrays[name].astype(dtype).tobytes()
                    archive.writestr(ZipInfo(f"{number}/{name}"), data)
    except OSError as error:
        raise ConfigError(f"can't save the judge to {path}: {error.strerror}") from error


def read(path: Path) -> SavedJudge:
    """The judge in `path`. The zip's checksums show any damage."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise ConfigError(f"can't load a judge from {path}: {error.strerror}") from error
    try:
        with file, ZipFile(file) as archive:
            text = archive.read(_HEADER)
            if (version := _Format.model_validate_json(text).version) != _VERSION:
                raise ConfigError(
                    f"{path} has version {version} of the format, and this release reads version "
                    f"{_VERSION}: upgrade agentic, or learn again"
                )
            header = _Header.model_validate_json(text)
            classifiers = {
                question: _classifier(archive, number, len(question.labels), digest)
                for number, (question, digest) in enumerate(header.questions)
            }
    except ConfigError:
        raise
    except Exception as error:  # A damaged zip raises errors of many kinds.
        cause = "its header is not valid" if isinstance(error, ValidationError) else error
        raise ConfigError(
            f"{path} is damaged, or was not written by `Learned.save` ({cause}): restore it, or "
            "learn again"
        ) from error
    model = Path(header.model) if header.found_in == "folder" else header.model
    return SavedJudge(model, header.model_digest, classifiers)


def _classifier(archive: ZipFile, number: int, options: int, digest: str) -> Classifier:
    terms, rarity, by_vector, by_term, bias = arrays = [
        np.frombuffer(archive.read(f"{number}/{name}"), dtype) for name, dtype in _ARRAYS.items()
    ]
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("a weight is not a number")
    return Classifier(
        digest,
        Vocabulary(terms, rarity.reshape(len(terms))),
        by_vector.reshape(-1, options),
        by_term.reshape(len(terms), options),
        bias.reshape(options),
    )
