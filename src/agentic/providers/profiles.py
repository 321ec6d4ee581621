"""How the services that speak Chat Completions differ, as data."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any, Literal, get_type_hints
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from agentic.errors import ConfigError
from agentic.providers.attachments import IMAGES_AND_PDF

_IMAGES = tuple(kind for kind in IMAGES_AND_PDF if kind.startswith("image/"))


@dataclass(frozen=True, kw_only=True)
class ServerProfile:
    """What a Chat Completions server takes. The defaults suit llama.cpp, vLLM and most others.

    ```python
    OpenAICompatible("m", base_url=url, profile=ServerProfile(response_format="json_object"))
    ```
    """

    response_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    """How the answer is asked for. The schema is in the prompt, and is checked here, either way."""
    json_schema_models: tuple[str, ...] = ()
    """The models that take `json_schema` in any case, by how their names start."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    stream_options: bool = True
    """Whether a stream has to be asked for its usage."""
    strict_tools: bool = True
    """Whether a tool may be marked `strict`."""
    tool_refs: bool = False
    """Whether a tool's schema may use `$ref`. If not, its types are written out in place."""
    user_after_tool: bool = False
    """Whether a user's message may follow a tool's. If not, an assistant's goes between."""
    required_thoughts: Literal["none", "reasoning_content", "thought_signature"] = "none"
    """What it wants with each earlier turn. One that another model wrote gets a stand-in."""
    media_types: tuple[str, ...] = IMAGES_AND_PDF
    """The attachments that it takes, besides text."""
    documents: Literal["file", "file_or_url", "document_url"] = "file"
    """The part that holds a document. The last two take an address as well as bytes."""
    logprobs: bool = True
    """Whether a judgement asks for log probabilities. If not, the model states its own numbers."""
    truncates: bool = False
    """Whether it cuts a long prompt as Ollama does. A reply that Ollama signs is checked anyway."""
    extra_body: Mapping[str, Any] = field(default_factory=dict[str, Any], hash=False)
    """Sent with every request, under the provider's own `extra_body`."""

    def __post_init__(self) -> None:
        for name, adapter in _FIELD_TYPES.items():
            try:
                adapter.validate_python(getattr(self, name), strict=True)
            except ValidationError as error:
                raise ConfigError(f"ServerProfile's `{name}`: {error.errors()[0]['msg']}") from None
        try:
            json.dumps(dict(self.extra_body), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"ServerProfile needs JSON in `extra_body`: {error}") from None
        object.__setattr__(self, "extra_body", deepcopy(dict(self.extra_body)))


_FIELD_TYPES = {name: TypeAdapter[Any](it) for name, it in get_type_hints(ServerProfile).items()}

_PROFILES: Mapping[str, ServerProfile] = {
    "openai": ServerProfile(
        max_tokens_field="max_completion_tokens",
        tool_refs=True,
        user_after_tool=True,
    ),
    "openrouter": ServerProfile(
        documents="file_or_url",
        extra_body={
            "provider": {"require_parameters": True},  # Or a route may drop the schema.
            # Or a prompt that is too long for a small model loses its middle.
            "plugins": [{"id": "context-compression", "enabled": False}],
            "transforms": [],
        },
    ),
    "groq": ServerProfile(
        response_format="json_object",
        json_schema_models=("openai/gpt-oss",),
        max_tokens_field="max_completion_tokens",
        stream_options=False,
        strict_tools=False,
        user_after_tool=True,
        media_types=_IMAGES,
        logprobs=False,
    ),
    "deepseek": ServerProfile(
        response_format="json_object",
        user_after_tool=True,
        required_thoughts="reasoning_content",
        media_types=_IMAGES,
    ),
    "mistral": ServerProfile(
        stream_options=False, strict_tools=False, documents="document_url", logprobs=False
    ),
    "gemini": ServerProfile(
        strict_tools=False,
        required_thoughts="thought_signature",
        media_types=(*IMAGES_AND_PDF, "image/heic", "image/heif"),
        logprobs=False,
    ),
    "ollama": ServerProfile(truncates=True, media_types=_IMAGES),
    "vllm": ServerProfile(),
    "llama.cpp": ServerProfile(),
}
_ADDRESSES = {
    "api.openai.com:*": "openai",
    "*.api.openai.com:*": "openai",
    "*.openai.azure.com:*": "openai",
    "openrouter.ai:*": "openrouter",
    "*.openrouter.ai:*": "openrouter",
    "api.groq.com:*": "groq",
    "api.deepseek.com:*": "deepseek",
    "*.mistral.ai:*": "mistral",
    "generativelanguage.googleapis.com:*": "gemini",
    "ollama.com:*": "ollama",
    "*:11434": "ollama",
}
_UNKNOWN = ServerProfile()


def profile_of(chosen: ServerProfile | str | None, base_url: object) -> ServerProfile:
    """The profile that was chosen, or else the one for the address."""
    if isinstance(chosen, ServerProfile):
        return chosen
    if chosen is None:
        address = _address(str(base_url))
        known = (_PROFILES[name] for form, name in _ADDRESSES.items() if fnmatch(address, form))
        return next(known, _UNKNOWN)
    if type(chosen) is not str or chosen not in _PROFILES:
        raise ConfigError(
            f"OpenAICompatible needs `profile` to be a ServerProfile or one of "
            f"{', '.join(_PROFILES)}, but got {chosen!r}"
        )
    return _PROFILES[chosen]


def changes(profile: ServerProfile) -> dict[str, object]:
    """The fields that aren't at their defaults, so that a new field changes no recording's key."""
    return {name: it for name, it in vars(profile).items() if it != getattr(_UNKNOWN, name)}


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        return f"{(parts.hostname or '').rstrip('.')}:{parts.port}"
    except ValueError:  # The endpoint reports it.
        return ""
