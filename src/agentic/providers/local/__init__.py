"""Models that run in this process, with no key."""

from agentic.providers.local.provider import Local

__all__ = ["Local"]
