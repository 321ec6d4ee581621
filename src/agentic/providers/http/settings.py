"""The settings that every HTTP provider has."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, ClassVar, Protocol
from urllib.parse import urlsplit

from pydantic import SecretStr
from pydantic_core import PydanticSerializationError, from_json, to_json

from agentic.errors import ConfigError

if TYPE_CHECKING:
    import httpx

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
# Any header might hold a credential, except these, which switch a provider's features.
FEATURE_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta", "typesafe-danger-zone")
_OWN_FIELDS = {"model", "messages", "input", "stream", "state", "questions", "assets"}


class SdkClient(Protocol):
    """An async client of the `anthropic` or `openai` package, those for clouds included."""

    max_retries: int

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Service:
    """Where an API lives, and what belongs to it."""

    name: str
    path: str
    base_url: str = ""
    base_url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    sdk: str = ""
    """The package whose clients speak it."""


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """Who to ask, and how to reach them."""

    service: ClassVar[Service]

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
        self._require(self.api_key is None or type(self.api_key) is SecretStr, "text in `api_key`")
        # Copies, so that what was checked is what is sent.
        object.__setattr__(self, "headers", self._checked_headers())
        object.__setattr__(self, "extra_body", self._checked_body())
        self._require(_is_name(self.model), "`model` to be the name of a model")
        self._require_number("timeout", above=0)
        self._require_number("retries", above=-1, whole=True)
        self._require_number("backoff", above=0)
        if self.concurrency is not None:
            self._require_number("concurrency", above=0, whole=True)
        if self.rate is not None:
            self._require_number("rate", above=0)
        if self.client is not None:
            self._check_client()
        if not self._official and (self.base_url is not None or not self.service.base_url):
            self._url()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @property
    def _official(self) -> bool:
        """Whether the client is an SDK's, and so has its own key and address."""
        return hasattr(self.client, "max_retries")

    @property
    def _key_variables(self) -> tuple[str, ...]:
        return self.service.key_variables

    def _key(self) -> str:
        """The key, if there is one to send. Raises `ConfigError` if one is missing or unusable."""
        if self._official or "authorization" in self.headers:
            return ""
        if isinstance(self.api_key, SecretStr):
            source, key = "`api_key`", self.api_key.get_secret_value().strip()
        else:
            found = ((name, self.environment.get(name, "").strip()) for name in self._key_variables)
            source, key = next((pair for pair in found if pair[1]), ("", ""))
        if not key and self._key_variables:
            remedy = "set " + " or ".join(self._key_variables) + ", or pass `api_key`"
            raise ConfigError(f"{self} has no key: {'`api_key` is empty' if source else remedy}")
        if not _HEADER_VALUE.fullmatch(key):
            raise ConfigError(f"{source} has a character that no key has: copy the key again")
        return key

    def _base_url(self) -> str:
        variable = self.service.base_url_variable
        return self.base_url or self.environment.get(variable, "").strip() or self.service.base_url

    def _url(self) -> str:
        """Where requests go. Raises `ConfigError`, without quoting it, if the base is no URL."""
        source = "`base_url`" if self.base_url is not None else self.service.base_url_variable
        wanted = f"{source or '`base_url`'} to be an http:// or https:// address"
        try:
            url = urlsplit(str(self._base_url()))
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            url, valid = urlsplit(""), False
        self._require(bool(valid) and url.geturl().isprintable() and " " not in url.netloc, wanted)
        self._require("@" not in url.netloc, f"credentials in `api_key` or `headers`, not {source}")
        base, path = url.path.rstrip("/"), self.service.path
        if path.startswith("/v1/"):
            base = base.removesuffix("/v1")  # Some APIs count it as part of the base.
        return url._replace(path=base + path, fragment="").geturl()

    def _check_client(self) -> None:
        packages = {kind.__module__.partition(".")[0] for kind in type(self.client).__mro__}
        sdk = self.service.sdk
        if self._official:
            fits = sdk in packages and hasattr(self.client, "__aenter__")
        else:
            fits = "httpx" in packages and hasattr(self.client, "aclose")
        kinds = "an `httpx.AsyncClient`" + (f" or an async client of `{sdk}`" if sdk else "")
        self._require(fits, f"`client` to be {kinds}, but got {type(self.client).__name__}")
        self._require(
            not self._official or (self.api_key is None and self.base_url is None),
            "`api_key` and `base_url` to be set on the SDK's client, and not beside it",
        )

    def _checked_headers(self) -> dict[str, str]:
        for name, value in self.headers.items():
            self._require(bool(_HEADER_NAME.fullmatch(name)), "plain names in `headers`")
            fits = type(value) is str and _HEADER_VALUE.fullmatch(value.strip())
            self._require(bool(fits), f"the header {name} to be one line of ASCII text")
        return {name.lower(): value.strip() for name, value in self.headers.items()}

    def _checked_body(self) -> object:
        taken = ", ".join(sorted(_OWN_FIELDS.intersection(self.extra_body)))
        self._require(not taken, f"`extra_body` to leave {taken} alone")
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
        self._require(fits, f"`{name}` to be {wanted}, but got {value!r}")

    def _require(self, holds: bool, what: str) -> None:
        if not holds:
            raise ConfigError(f"{type(self).__name__} needs {what}")


def _is_name(model: object) -> bool:
    return isinstance(model, str) and bool(model.strip())
