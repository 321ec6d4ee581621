"""Picking providers from the keys that are set."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from agentic import providers
from agentic.errors import ConfigError
from agentic.runtime.provider import SystemOne, SystemTwo


def models_from_env() -> tuple[SystemOne | None, SystemTwo | None]:
    """System One and System Two, or `None` where no key allows one.

    Variables come from the environment and then from `.env` in the working directory, which is not
    copied into the environment. System Two is Claude, or else GPT. System One is Jev, or else that.
    """
    variables = environment()
    found: list[Any] = []  # What each can do is known only from its methods.
    # A key of OpenAI's doesn't show that its account may use `OpenAIDecisions`.
    for kind in providers.Anthropic, providers.OpenAI, providers.Jev:
        service = kind.service
        if any(variables.get(key, "").strip() for key in service.key_variables):
            model = variables.get(service.model_variable, "").strip() or kind.model
            found.append(partial(kind, model, environment=variables))
    llm = next((make() for make in found if hasattr(make.func, "turn")), None)
    return next((make() for make in found if not hasattr(make.func, "turn")), llm), llm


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
