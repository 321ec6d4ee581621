"""The models that a runtime can use. Each is imported when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Anthropic",
    "Cascade",
    "Fallback",
    "Jev",
    "Learned",
    "Local",
    "OpenAI",
    "OpenAICompatible",
    "OpenAIDecisions",
    "ServerProfile",
]

BUILT_IN = {
    "anthropic": "Anthropic",
    "openai": "OpenAI",
    "jev": "Jev",
    "decisions": "OpenAIDecisions",
    "compatible": "OpenAICompatible",
    "local": "Local",
}
"""Each provider's class by its module, which is also its name on the command line."""

_OTHERS = {
    "cascade": "Cascade",
    "fallback": "Fallback",
    "learned": "Learned",
    "profiles": "ServerProfile",
}

if TYPE_CHECKING:
    from agentic.providers.anthropic import Anthropic
    from agentic.providers.cascade import Cascade
    from agentic.providers.compatible import OpenAICompatible
    from agentic.providers.decisions import OpenAIDecisions
    from agentic.providers.fallback import Fallback
    from agentic.providers.jev import Jev
    from agentic.providers.learned import Learned
    from agentic.providers.local import Local
    from agentic.providers.openai import OpenAI
    from agentic.providers.profiles import ServerProfile
else:

    def __getattr__(name: str) -> type:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = next(home for home, own in (BUILT_IN | _OTHERS).items() if own == name)
        return getattr(import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
