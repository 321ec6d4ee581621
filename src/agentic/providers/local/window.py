"""How much a model reads. Input past that is refused, never cut."""

from dataclasses import dataclass

from agentic.errors import ContextOverflow

# Ordinary text has about four.
_MAX_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Window:
    """The most tokens that a model takes."""

    size: int

    def check_text(self, text: str) -> None:
        """Refuse text that is far too long, without the wait for its tokens."""
        if len(text) > self.size * _MAX_CHARACTERS_PER_TOKEN:
            raise self._overflow(f"{len(text):,} characters")

    def check_tokens(self, count: int) -> None:
        """Refuse a request of `count` tokens if it doesn't fit."""
        if count > self.size:
            raise self._overflow(f"{count:,} tokens")

    def _overflow(self, length: str) -> ContextOverflow:
        return ContextOverflow(
            f"the request has {length}, and the model reads {self.size:,} tokens: "
            "give the step a part of the input, or a summary of it",
            provider="local",
        )
