"""Picking providers from the keys that are set."""

import os
from pathlib import Path

from dotenv import dotenv_values

from agentic.errors import ConfigError
from agentic.providers.anthropic import Anthropic
from agentic.providers.http.endpoint import HttpProvider
from agentic.providers.jev import Jev
from agentic.providers.openai import OpenAI
from agentic.runtime.provider import SystemOne, SystemTwo


def models_from_env() -> tuple[SystemOne | None, SystemTwo | None]:
    """System One and System Two, or `None` where no key allows one.

    Variables come from the environment and then from `.env` in the working directory, which is not
    copied into the environment. System Two is Claude, or else GPT. System One is Jev, or else that.
    """
    variables = environment()

    def has_key(kind: type[HttpProvider]) -> bool:
        return any(variables.get(name, "").strip() for name in kind.service.key_variables)

    llm = next((kind(environment=variables) for kind in (Anthropic, OpenAI) if has_key(kind)), None)
    if not has_key(Jev):
        return llm, llm
    model = variables.get("TYPESAFE_DEFAULT_MODEL", "").strip() or Jev.model
    return Jev(model, environment=variables), llm


def environment() -> dict[str, str]:
    """The environment's variables, over those of `.env` in the working directory."""
    return {**_dotenv(Path(".env")), **os.environ}


def _dotenv(path: Path) -> dict[str, str]:
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        problem = "it is not UTF-8, so save it as that"  # The error itself holds the file's keys.
    except OSError as error:
        problem = str(error.strerror)
    else:
        return {name: value for name, value in values.items() if value is not None}
    raise ConfigError(f"{path.absolute()} can't be read: {problem}")
