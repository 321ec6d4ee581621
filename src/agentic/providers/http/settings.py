"""The settings that every HTTP provider has."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Protocol

from pydantic import SecretStr
from pydantic_core import PydanticSerializationError, from_json, to_json

from agentic.errors import ConfigError

if TYPE_CHECKING:
    import httpx

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[ -~]*")
# Any header might hold a credential, except these, which switch a provider's features.
FEATURE_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta", "typesafe-danger-zone")
_OWN_FIELDS = {"model", "messages", "input", "stream", "state", "questions", "assets"}


class SdkClient(Protocol):
    """An async client of the `anthropic` or `openai` package, those for clouds included."""

    max_retries: int

    async def close(self) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class HttpSettings:
    """The keyword arguments of every HTTP provider. They are checked when it is made."""

    model: str
    _: KW_ONLY
    api_key: str | SecretStr | None = field(default=None, repr=False)
    """By default, read from the provider's environment variable when a call is made."""
    base_url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    """Sent with every request."""
    extra_body: Mapping[str, object] = field(default_factory=dict[str, object], repr=False)
    """Laid over every request: objects merge, lists join, and `None` removes a field."""
    timeout: float = 900
    """Seconds to wait for a whole reply or, in a stream, for its next event."""
    retries: int = 5
    """How many times a transient fault is retried."""
    backoff: float = 0.5
    """Seconds before the first retry, at most. It doubles each time, up to 8."""
    concurrency: int | None = None
    """The most requests in flight, across all the runs that share this provider."""
    rate: float | None = None
    """The most requests a second, across all the runs that share this provider."""
    client: httpx.AsyncClient | SdkClient | None = field(default=None, repr=False)
    """Your own client, which is left open."""
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    """Where the variables for the key and the base URL are looked up."""

    def __post_init__(self) -> None:
        if isinstance(self.api_key, str):
            object.__setattr__(self, "api_key", SecretStr(self.api_key))
        require(self, self.api_key is None or type(self.api_key) is SecretStr, "text in `api_key`")
        # Copies, so that what was checked is what is sent.
        object.__setattr__(self, "headers", self._checked_headers())
        object.__setattr__(self, "extra_body", self._checked_body())
        require(
            self,
            is_text(self.model) and bool(self.model.strip()),
            "`model` to be the name of a model",
        )
        self._require_number("timeout", above=0)
        self._require_number("retries", above=-1, whole=True)
        self._require_number("backoff", above=0)
        if self.concurrency is not None:
            self._require_number("concurrency", above=0, whole=True)
        if self.rate is not None:
            self._require_number("rate", above=0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def _checked_headers(self) -> dict[str, str]:
        for name, value in self.headers.items():
            require(self, bool(_HEADER_NAME.fullmatch(name)), "plain names in `headers`")
            fits = type(value) is str and HEADER_VALUE.fullmatch(value.strip())
            require(self, bool(fits), f"the header {name} to be one line of ASCII text")
        return {name.lower(): value.strip() for name, value in self.headers.items()}

    def _checked_body(self) -> object:
        taken = ", ".join(sorted(_OWN_FIELDS.intersection(self.extra_body)))
        require(self, not taken, f"`extra_body` to leave {taken} alone")
        try:
            return from_json(to_json(dict(self.extra_body)), allow_inf_nan=False)
        except (PydanticSerializationError, ValueError) as error:
            raise ConfigError(
                f"{type(self).__name__} needs JSON in `extra_body`: {error}"
            ) from None

    def _require_number(self, name: str, *, above: int, whole: bool = False) -> None:
        value = getattr(self, name)
        fits = type(value) in ((int,) if whole else (int, float)) and above < value < float("inf")
        wanted = f"a whole number from {above + 1}" if whole else f"a number above {above}"
        require(self, fits, f"`{name}` to be {wanted}, but got {value!r}")


def require(provider: HttpSettings, holds: bool, what: str) -> None:
    """Raise a `ConfigError` that says `what` the provider needs, unless it `holds`."""
    if not holds:
        raise ConfigError(f"{type(provider).__name__} needs {what}")


def is_text(setting: object) -> bool:
    """For a caller that no type checker has seen."""
    return isinstance(setting, str)
