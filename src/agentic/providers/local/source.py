"""Where a model's files are: in a folder, or on the Hugging Face Hub."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from agentic.errors import ConfigError

Source: TypeAlias = Path | str
"""A folder, or a name on the Hub."""

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def source_of(model: object, keyword: str) -> Source:
    """Read a user's setting. A string is a folder if there is one, or if it can't be a name."""
    if not isinstance(model, str | Path) or not model:
        raise ConfigError(f"`{keyword}` is a model's name or its folder, but got {model!r}")
    if isinstance(model, str) and _HUB_NAME.fullmatch(model) and not os.path.isdir(model):
        return model
    return Path(model)


def source_faults(source: Source) -> list[str]:
    """What is wrong with `source`, as far as that shows without a download."""
    if isinstance(source, str) or (source.expanduser() / "config.json").is_file():
        return []
    return [
        f"there is no model in the folder {source}: expected a config.json, as `save_pretrained` "
        "writes it. Give that folder, or a name such as `owner/model`"
    ]
