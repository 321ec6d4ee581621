"""The undocumented parts of a core schema: its metadata, and the functions that pydantic adds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import WithJsonSchema

from agentic._pydantic.generating import Core

_FUNCTIONS = ("pydantic_js_functions", "pydantic_js_annotation_functions")
_EXTRA = "pydantic_js_extra"


def schema_updates(core: Mapping[str, Any]) -> Mapping[str, Any]:
    """The JSON Schema keywords that a `Field` puts on `core`, such as its description."""
    updates: Mapping[str, Any] = core.get("metadata", {}).get("pydantic_js_updates", {})
    return updates


def schema_extra(core: Mapping[str, Any]) -> Any:
    """The `json_schema_extra` on `core`: a dict, a function or None."""
    return core.get("metadata", {}).get(_EXTRA)


def with_schema_extra(core: Core, extra: object) -> Core:
    """`core` with another `json_schema_extra`."""
    return core | {"metadata": core["metadata"] | {_EXTRA: extra}}


def users_schema_hooks(core: Core) -> Iterator[Callable[..., object]]:
    """The functions that edit the JSON Schema of `core`. Pydantic's own only repeat it."""
    for key in _FUNCTIONS:
        for hook in core.get("metadata", {}).get(key, ()):
            if not is_pydantics(hook) or isinstance(
                getattr(hook, "__self__", None), WithJsonSchema
            ):
                yield hook


def is_pydantics(function: object) -> bool:
    """Whether pydantic itself wrote `function`."""
    return str(getattr(function, "__module__", "")).partition(".")[0] == "pydantic"


def checks_a_bound(core: Core) -> bool:
    """Whether `core` is pydantic's check of a bound, after a validator or on a union."""
    is_bound = is_pydantics(getattr(_function(core), "func", None))
    return core["type"] == "function-after" and (is_bound or _calls(core, "forbid_inf_nan_check"))


def checks_a_text_rule(core: Core) -> bool:
    """Whether `core` is the step of a chain in which pydantic applies a pattern or the like."""
    return _calls(core, "_apply_constraint_with_incompatibility_info")


def makes_a_secret(core: Core, secrets: tuple[type, ...]) -> bool:
    """Whether the function of `core` wraps a value in one of `secrets`."""
    maker = _function(core)
    if isinstance(maker, type):
        return issubclass(maker, secrets)
    return _calls(core, "validate_secret_value")  # that of `Secret[T]`


def _function(core: Core) -> object:
    return core.get("function", {}).get("function")


def _calls(core: Core, name: str) -> bool:
    return getattr(_function(core), "__name__", "") == name
