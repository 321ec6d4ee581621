"""A judge that learns its questions from examples, in this process."""

from agentic.providers.learned.provider import Learned

__all__ = ["Learned"]
