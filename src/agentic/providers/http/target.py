"""Where a provider's requests go, and the credentials that go with them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qsl, urlsplit

from pydantic import SecretStr

from agentic.errors import ConfigError
from agentic.providers.http.settings import FEATURE_HEADERS, HEADER_VALUE, HttpSettings, require

_SDK_SECRETS = ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token")
_OPEN_HEADERS = (*FEATURE_HEADERS, "accept", "connection", "content-", "user-agent", "x-stainless")
_LONGEST_MESSAGE = 1000
_SHORTEST_SECRET = 8  # Below this it is a stand-in, such as "none", that real words contain.


@dataclass(frozen=True)
class Service:
    """Where an API lives, and what belongs to it."""

    name: str
    path: str
    base_url: str = ""
    base_url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    model_variable: str = ""
    """Names the model that `Runtime.from_env()` picks."""
    sdk: str = ""
    """The package whose clients speak it."""


class Target:
    """A service as one provider's settings reach it. Variables are read anew for each call."""

    def __init__(self, service: Service, settings: HttpSettings) -> None:
        self.service: Service = service
        self.is_official: bool = hasattr(settings.client, "max_retries")
        """Whether the client is an SDK's, and so has its own key and address."""
        self._settings = settings
        if settings.client is not None:
            self._check_client()
        if not self.is_official and (settings.base_url is not None or not service.base_url):
            self.url()

    def key(self) -> str:
        """The key, if there is one to send. Raises `ConfigError` if one is missing or unusable."""
        settings, variables = self._settings, self.service.key_variables
        if self.is_official or "authorization" in settings.headers:
            return ""
        if isinstance(settings.api_key, SecretStr):
            source, key = "`api_key`", settings.api_key.get_secret_value().strip()
        else:
            found = ((name, settings.environment.get(name, "").strip()) for name in variables)
            source, key = next((pair for pair in found if pair[1]), ("", ""))
        if not key and variables:
            remedy = "set " + " or ".join(variables) + ", or pass `api_key`"
            problem = "`api_key` is empty" if source else remedy
            raise ConfigError(f"{settings} has no key: {problem}")
        if not HEADER_VALUE.fullmatch(key):
            raise ConfigError(f"{source} has a character that no key has: copy the key again")
        return key

    def base_url(self) -> str:
        """From the settings, the environment or the service, in that order."""
        settings, variable = self._settings, self.service.base_url_variable
        return (
            settings.base_url
            or settings.environment.get(variable, "").strip()
            or self.service.base_url
        )

    def other_host(self) -> str:
        """The host that stands in for the service's own, if one does."""
        if not self.service.base_url:
            return ""
        client = self._settings.client
        url = getattr(client, "base_url", "") if self.is_official else self.base_url()
        return _other_host(str(url), self.service.base_url)

    def url(self, other: str = "") -> str:
        """Where requests go, or an `other` path and query of the API.

        Raises `ConfigError`, without quoting it, if the base is no URL.
        """
        is_given = self._settings.base_url is not None
        source = "`base_url`" if is_given else self.service.base_url_variable
        wanted = f"{source or '`base_url`'} to be an http:// or https:// address"
        try:
            url = urlsplit(str(self.base_url()))
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            url, valid = urlsplit(""), False
        self._require(bool(valid) and url.geturl().isprintable() and " " not in url.netloc, wanted)
        self._require("@" not in url.netloc, f"credentials in `api_key` or `headers`, not {source}")
        path, _, query = (other or self.service.path).partition("?")
        base, query = url.path.rstrip("/"), "&".join(filter(None, (url.query, query)))
        if path.startswith("/v1/"):
            base = base.removesuffix("/v1")  # Some APIs count it as part of the base.
        return url._replace(path=base + path, query=query, fragment="").geturl()

    def redacted(self, quoted: str) -> str:
        """A server's words as one short printable line, without any credential that they echo."""
        for secret in self._credentials():
            if isinstance(secret, str) and len(secret) >= _SHORTEST_SECRET:
                quoted = quoted.replace(secret, "[secret]")
        line = " ".join(quoted[:_LONGEST_MESSAGE].split())
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)

    def _credentials(self) -> Iterator[object]:
        """All that may be one: the key, and what is in the query and the headers."""
        query, client = urlsplit(self.base_url()).query, self._settings.client
        yield from (self.key(), query, *(value for _, value in parse_qsl(query)))
        yield from (getattr(client, name, "") for name in _SDK_SECRETS)
        own = getattr(client, "default_headers" if self.is_official else "headers", {})
        for name, value in *self._settings.headers.items(), *own.items():
            if isinstance(value, str) and not name.lower().startswith(_OPEN_HEADERS):
                yield from (value, value.rpartition(" ")[2])

    def _check_client(self) -> None:
        settings, sdk = self._settings, self.service.sdk
        client = settings.client
        packages = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
        if self.is_official:
            fits = sdk in packages and hasattr(client, "__aenter__")
        else:
            fits = "httpx" in packages and hasattr(client, "aclose")
        kinds = "an `httpx.AsyncClient`" + (f" or an async client of `{sdk}`" if sdk else "")
        self._require(fits, f"`client` to be {kinds}, but got {type(client).__name__}")
        self._require(
            not self.is_official or (settings.api_key is None and settings.base_url is None),
            "`api_key` and `base_url` to be set on the SDK's client, and not beside it",
        )

    def _require(self, holds: bool, what: str) -> None:
        require(self._settings, holds, what)


@lru_cache(maxsize=64)
def _other_host(url: str, usual: str) -> str:
    host = host_of(url) or ""
    is_domain = "." in host and host[-1].isalpha()  # No price list has any other.
    return host if is_domain and host != host_of(usual) else ""


def host_of(url: object) -> str | None:
    """The host in `url`, or None if it is no address."""
    try:
        return urlsplit(str(url or "")).hostname
    except ValueError:
        return None
