"""Durable runs across machines, on Temporal. This needs the `temporal` extra."""

from agentic.errors import needs_extra

with needs_extra("temporal"):
    from agentic.durable.temporal.client import Temporal

__all__ = ["Temporal"]
