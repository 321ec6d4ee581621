"""What the command line says of an evaluation."""

from pathlib import Path
from typing import Literal, NamedTuple


class EvalOptions(NamedTuple):
    """The options that only `eval` has."""

    label: str
    label_type: str | None
    score: str | None
    repeat: int
    acts: tuple[str, ...]
    save: Path | None
    html: Path | None
    against: Path | None
    precision: float | None
    confidence: float | None
    of: Literal["yes", "chosen"] | None
