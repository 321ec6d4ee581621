"""Recording model calls to a file, and replaying them."""

from agentic.recording.recording import Mode
from agentic.recording.store import Store

__all__ = ["Mode", "Store"]
